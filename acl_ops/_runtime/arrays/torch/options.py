"""Options that a traced or exported graph computes, such as `kernel_size=x.shape[2:]`.

A graph follows a pooling's size, stride and padding, and the size to resample to. It holds any
other option as a constant, and raises if it is run with another value.
"""

import warnings
from contextlib import AbstractContextManager
from functools import cache
from inspect import signature
from numbers import Integral
from typing import Any

import torch
from torch._subclasses import FakeTensor
from torch.jit._trace import TracerWarning

from acl_ops._core.geometry import Window
from acl_ops._core.task import Task
from acl_ops._runtime.arrays.torch.addresses import example_length
from acl_ops._runtime.kind import Call

_OF_POOLING = ("kernel_size", "stride", "padding")
_CHANGED = (
    "a size or an array among the options, such as a footprint, has changed since the graph was "
    "made; make it again, or pass a list, for which torch.compile recompiles by itself"
)


class Examples(tuple[Any, ...]):
    """Options as they are while a graph is made, which computes some of them anew as it runs."""


class GraphOptions:
    """The options of a call on tensors that a tracer is recording."""

    def __init__(self, call: Call) -> None:
        parameters = signature(call.operator.function).parameters.values()
        names = [each.name for each in parameters if each.kind is not each.POSITIONAL_ONLY]
        self._given = dict(zip(names, call.options, strict=False))
        followed = _followable(self._given)
        leaves = _leaves([self._given[name] for name in followed])
        is_followed = is_computed(leaves) and not any(isinstance(x, FakeTensor) for x in leaves)
        self._followed = followed if is_followed else ()

    def values(self) -> tuple[Any, ...]:
        """The options as they are now, for validation."""
        values = (_value(x, name in self._followed) for name, x in self._given.items())
        return Examples(values) if self._followed else tuple(values)

    def windows(self, task: Task[Any], x: Any) -> tuple[Window, ...] | None:
        """The task's windows in the graph's own terms, unless its options are constants."""
        if not self._followed:
            return None
        if "size" in self._followed:
            return self._resampling(task, x)
        size, stride, padding = (self._given[name] for name in _OF_POOLING)
        windows = []
        for number, (axis, example) in enumerate(zip(task.op.axes, task.windows, strict=True)):
            ends = _item(padding, number)
            window = example._replace(
                length=x.shape[axis],
                size=_item(size, number),
                stride=_item(size if stride is None else stride, number),
                before=_item(ends, 0),
                after=_item(ends, 1),
            )
            room = window.before + window.length + window.after - window.span
            window = window._replace(outputs=room // window.stride + 1)
            # `int` makes an exported graph assert each value.
            if isinstance(window.length, int):
                window = Window._make([*map(int, window[:-1]), None])
            windows.append(window)
        return tuple(windows)

    def _resampling(self, task: Task[Any], x: Any) -> tuple[Window, ...]:
        windows = []
        for number, (axis, example) in enumerate(zip(task.op.axes, task.windows, strict=True)):
            assert example.spacing
            size = _item(self._given["size"], number)
            windows.append(Window(x.shape[axis], size, spacing=example.spacing._replace(size=size)))
        return tuple(windows)

    def checked(self, x: Any) -> Any:
        """`x`, after steps that raise if an option that the graph holds as a constant changes."""
        for name, option in self._given.items():
            for given in () if name in self._followed else _leaves(option):
                if isinstance(given, FakeTensor):
                    check_unchanged(given, _real(given).tolist())
                elif isinstance(given, torch.Tensor) and torch._C._is_tracing():
                    with _unwarned():
                        known = torch.tensor(given.tolist(), dtype=given.dtype)
                    x = _scripted_check()(x, given, known, _CHANGED)
        return x


def _followable(given: dict[str, Any]) -> tuple[str, ...]:
    """The options that a graph can follow."""
    if "size" in given:
        return ("size",)
    if "kernel_size" not in given or given["ceil_mode"]:
        return ()
    is_named = isinstance(given["padding"], str) or isinstance(given["kernel_size"], str)
    # The stages that make a border for each axis hold their options as constants.
    is_mixed = len({*map(str, _leaves(given["border"]))}) > 1
    return () if is_named or is_mixed else _OF_POOLING


def is_computed(option: Any) -> bool:
    """Whether a graph that is being made has the option, or part of it, among its values."""
    kinds = torch.Tensor if torch._C._is_tracing() else torch.SymInt | FakeTensor
    return any(isinstance(leaf, kinds) for leaf in _leaves(option))


def check_unchanged(given: Any, value: Any) -> None:
    """Add a step to a compiled or exported graph that raises unless a tensor holds `value`."""
    known = torch.tensor(value, dtype=given.dtype, device=given.device)
    torch._assert_async(((given == known) | (given.isnan() & known.isnan())).all(), _CHANGED)


@cache
def _scripted_check() -> Any:
    """A scripted function that raises if an option has changed.

    `torch.jit.trace` drops a step that has no result, so this one passes `x` on.
    """
    return torch.jit.CompilationUnit("""
def check(x: Tensor, given: Tensor, known: Tensor, message: str) -> Tensor:
    here = given.cpu()
    if here.shape != known.shape or not torch.allclose(here, known, 0.0, 0.0, True):
        raise ValueError(message)
    return x
""").check


def _leaves(option: Any) -> list[Any]:
    if isinstance(option, tuple | list):
        return [leaf for item in option for leaf in _leaves(item)]
    return [option]


def _item(option: Any, number: int) -> Any:
    """One item of a sequence, or the value that stands for all of them."""
    is_sequence = isinstance(option, tuple | list | range) or getattr(option, "ndim", 0) > 0
    item = option[number] if is_sequence else option
    return int(item) if isinstance(item, Integral) else item


def _value(option: Any, is_followed: bool) -> Any:
    if isinstance(option, tuple | list):
        return tuple(_value(item, is_followed) for item in option)
    if isinstance(option, FakeTensor):
        return _real(option).tolist()
    if isinstance(option, torch.SymInt):
        return example_length(option) if is_followed else option
    # ONNX has no step that raises, so there PyTorch's warning of a constant has to stay.
    if isinstance(option, torch.Tensor) and (is_followed or not torch.onnx.is_in_onnx_export()):
        with _unwarned():
            return option.tolist()
    return option


def _unwarned() -> AbstractContextManager[None]:
    """The tracer warns of each value that is read, but the graph follows or checks these."""
    return warnings.catch_warnings(action="ignore", category=TracerWarning)


def _real(fake: Any) -> Any:
    """The tensor that `torch.export` replaced by this one, which has no values."""
    if fake.constant is not None:
        return fake.constant
    converter = fake.fake_mode.fake_tensor_converter.meta_converter
    for real, number in converter.describer.lookup_tensor.items():
        if converter.tensor_memo.get(number) is fake and not isinstance(real, FakeTensor):
            return real
    raise TypeError(
        f"an option, such as a footprint, is a tensor of shape {tuple(fake.shape)} that the "
        "exported model computes; compute it beforehand, and keep it in a buffer or a list"
    )
