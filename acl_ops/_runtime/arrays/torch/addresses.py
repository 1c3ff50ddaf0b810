"""Runs kernels on the memory of plain tensors, by address.

`Tensor.numpy()` would cost more, and would stop the caller's tensor from ever growing.
"""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from operator import call
from typing import TYPE_CHECKING, Any

import torch
from torch import from_numpy
from torch.autograd.graph import increment_version
from torch.jit._trace import TracerWarning

from acl_ops._core import dtypes, layout
from acl_ops._core.layout import Layout
from acl_ops._core.lazy import importing
from acl_ops._core.operand import Operand
from acl_ops._core.overlap import Placed
from acl_ops._core.report import Report
from acl_ops._core.task import Arrays, Task
from acl_ops._runtime.arrays import host
from acl_ops._runtime.kind import Policy, Run

if TYPE_CHECKING:
    from acl_ops._runtime.arrays.cuda import Allocate

PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
DTYPE_NAMES = {getattr(torch, name): name for name in dtypes.ITEMSIZE}
#: Stands for a length that depends on data, as that of `x[mask]`. It has room for any usual window.
_UNKNOWN_LENGTH = 2**16


def describe(x: Any) -> Operand:
    """A length that is symbolic is given as it is now, without tying a graph to it."""
    if type(x) in PLAIN_TYPES and not torch._C._is_tracing():
        shape = tuple(x.shape)
    else:
        shape = tuple(map(example_length, x.shape))
    return Operand(shape, DTYPE_NAMES.get(x.dtype) or str(x.dtype))


def example_length(length: Any) -> int:
    """The value that a length, or another integer that a graph computes, is validated with."""
    if isinstance(length, torch.SymInt):
        if length.node.hint is not None:
            return int(length.node.hint)
        expression = length.node.expr
        return int(expression.subs(dict.fromkeys(expression.free_symbols, _UNKNOWN_LENGTH)))
    if not isinstance(length, torch.Tensor):
        return int(length)
    with warnings.catch_warnings():
        # It warns that the trace will be for this length alone, but only validation reads it.
        warnings.simplefilter("ignore", TracerWarning)
        return int(length)


def order_of(task: Task[Any], inputs: Arrays) -> tuple[int, ...]:
    """The memory order of new results."""
    strides = ([*map(example_length, x.stride())] for x in inputs)
    return tuple(layout.result_order(task, strides))


def placed(x: Any) -> Placed:
    return Placed(x.data_ptr(), tuple(x.shape), _layout_of(x).strides, x.itemsize)


def check_unfrozen(outs: Arrays) -> None:
    for out in outs:
        if out.is_inference() and not torch.is_inference_mode_enabled():
            raise ValueError("out is read-only outside torch.inference_mode(); pass a clone of it")


def check_held(tensors: Arrays) -> None:
    """PyTorch's own functions crash on a tensor whose storage has shrunk."""
    for x in tensors:
        is_plain = type(x) in PLAIN_TYPES and (x.is_cpu or x.is_cuda)
        if is_plain and torch._C._has_storage(x) and not x._is_zerotensor():
            reach, held = _reach(x), x.untyped_storage().nbytes()
            if reach and x.storage_offset() * x.itemsize + reach > held:
                raise _hollow_error(x, held)


def _reach(x: Any) -> int:
    return layout.byte_range(x.shape, _layout_of(x).strides, x.itemsize)[1]


def _hollow_error(x: Any, held: int) -> ValueError:
    return ValueError(
        f"a tensor of shape {tuple(x.shape)} has a storage of only {held} bytes, as after "
        "resize_; give it its memory back first"
    )


def prepare(task: Task[Any], tensors: Arrays, policy: Policy) -> Run:
    """Make the function that runs a task on `tensors`: the inputs, then any outs."""
    assert policy.backend
    layouts = [*map(_layout_of, tensors)]
    count, addresses_of = len(task.inputs), address_reader(tensors)
    if policy.backend == "cuda":
        with importing:
            from acl_ops._runtime.arrays.cuda import CudaRunner

        launch = CudaRunner(task, layouts, _TorchDevice(tensors[0])).run

        def run(inputs: Arrays, outs: Arrays | None, report: Report | None) -> Arrays:
            addresses = addresses_of(inputs + outs if outs else inputs)
            return tuple(launch([*addresses], inputs[0], report))

    else:
        on_host = host.prepare(task, layouts, policy.backend, policy.threads)
        wraps = [_from_bfloat16 if y.dtype == "bfloat16" else from_numpy for y in task.outputs]

        def run(inputs: Arrays, outs: Arrays | None, report: Report | None) -> Arrays:
            if outs:
                addresses = addresses_of(inputs + outs)
                return on_host(addresses[:count], addresses[count:], report)
            results = on_host(addresses_of(inputs), None, report)
            if len(results) == 1:
                return (wraps[0](results[0]),)
            return tuple(map(call, wraps, results))

    return partial(_run_into, run) if len(tensors) > count else run


def _from_bfloat16(result: Any) -> Any:
    return from_numpy(result.view("uint16")).view(torch.bfloat16)


def _run_into(run: Run, inputs: Arrays, outs: Any, report: Report | None) -> Any:
    check_unfrozen(outs)
    run(inputs, outs, report)
    for out in outs:
        increment_version(out)  # Backward then fails, rather than use a changed saved tensor.
    return outs


def _layout_of(x: Any) -> Layout:
    return Layout(tuple(step * x.itemsize for step in x.stride()))


def address_reader(models: Arrays) -> Callable[[Arrays], tuple[int, ...]]:
    """A function that gives the addresses of tensors that are laid out as `models` are.

    It makes sure that their memory is there.
    """
    sizes = [(x.itemsize, _reach(x)) for x in models]

    def addresses_of(tensors: Arrays) -> tuple[int, ...]:
        addresses: tuple[int, ...] = ()
        for x in tensors:
            itemsize, reach = sizes[len(addresses)]
            held = x.untyped_storage().nbytes() if (address := x.data_ptr()) else 0
            if x.storage_offset() * itemsize + reach > held and reach:
                raise _hollow_error(x, held)
            addresses += (address,)
        return addresses

    return addresses_of


class _TorchDevice:
    def __init__(self, x: Any) -> None:
        self.number: int = x.get_device()
        # What Triton calls: `current_stream()` takes longer than a launch.
        self.stream: Callable[[], int] = partial(torch._C._cuda_getCurrentRawStream, self.number)
        self._first_input = x.shape, x.stride(), x.dtype

    def allocator(self, operand: Operand, order: Sequence[int]) -> "Allocate":
        shape, dtype = operand.shape, getattr(torch, operand.dtype)
        strides, empty_like = layout.dense_strides(shape, 1, order), torch.empty_like

        def allocate(like: Any) -> tuple[Any, int]:
            array = like.new_empty_strided(shape, strides, dtype=dtype)
            return array, array.data_ptr()

        def allocate_alike(like: Any) -> tuple[Any, int]:
            array = empty_like(like)
            return array, array.data_ptr()

        # With no arguments to parse, it takes half the time.
        return allocate_alike if self._first_input == (shape, strides, dtype) else allocate
