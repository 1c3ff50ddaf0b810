"""What the runtime knows of an operator, and validation that is remembered."""

import sys
import warnings
from collections.abc import Callable
from operator import is_
from types import FrameType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acl_ops._core.cache import Cache
from acl_ops._core.tasks import Operand, Task

BY_NAME: dict[str, "Operator"] = {}

_IMMUTABLE = (int, float, str, type(None), type, np.dtype, np.generic)


class Request:
    """What a task builder is told besides the options, and its way to warn the caller."""

    def __init__(self, inputs: tuple[Operand, ...], out_dtype: str | None) -> None:
        self.inputs = inputs
        self.out_dtype = out_dtype
        self.warning: str | None = None


class Operator:
    """Registers a public function with the builder of its task.

    `build` takes a Request, then the function's options in the order of its signature.
    `pair` is the named tuple for two results. `scalar` makes a 0-d array of a
    scalar, given the other input's dtype.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        build: Callable[..., Task],
        *,
        pair: Any = None,
        scalar: Callable[[Any, str | None], NDArray[Any]] | None = None,
    ) -> None:
        self.name = function.__name__
        self.function = function
        self.build = build
        self.pair = pair
        self.scalar = scalar
        BY_NAME[self.name] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self.name,)


def _named(name: str) -> Operator:
    return BY_NAME[name]


_tasks: Cache[Any, tuple[tuple[Any, ...], Task]] = Cache()


def task_for(
    operator: Operator, inputs: tuple[Operand, ...], options: tuple[Any, ...], out_dtype: str | None
) -> tuple[Task, bool]:
    """Validate a call. Also say whether an equal call may skip this: not if it warned."""
    key = (operator, inputs, options, out_dtype)
    try:
        seen, task = _tasks[key]
        if same_options(options, seen):
            return task, True
    except (KeyError, TypeError):
        pass
    request = Request(inputs, out_dtype)
    task = operator.build(request, *options)
    if request.warning:
        warnings.warn(request.warning, UserWarning, stacklevel=_depth_in_package())
    repeatable = not request.warning and _is_immutable(options)
    if repeatable:
        _tasks.keep(key, (options, task))
    return task, repeatable


def same_options(options: tuple[Any, ...], equal: tuple[Any, ...]) -> bool:
    """Whether equal options have the same types too, since 3 is valid where 3.0 is not."""
    return all(map(is_, options, equal)) or all(
        type(a) is type(b) and (type(a) is not tuple or same_options(a, b))
        for a, b in zip(options, equal, strict=True)
    )


def _is_immutable(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_immutable, value))
    return isinstance(value, _IMMUTABLE)


def _depth_in_package() -> int:
    frame: FrameType | None = sys._getframe(1)
    depth = 1
    while frame and frame.f_globals.get("__name__", "").startswith("acl_ops."):
        frame, depth = frame.f_back, depth + 1
    return depth
