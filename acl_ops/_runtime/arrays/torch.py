"""PyTorch tensors."""

from collections.abc import Hashable
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd import forward_ad

from acl_ops._backends import array_api
from acl_ops._core import dtypes, layout, overlap
from acl_ops._core.operand import Operand
from acl_ops._core.report import Report
from acl_ops._core.task import Arrays, Task
from acl_ops._runtime.arrays import routing, torch_memory
from acl_ops._runtime.arrays.library import LibraryKind, check_same_device
from acl_ops._runtime.arrays.routing import Memory
from acl_ops._runtime.kind import Policy, Run, type_name

_DTYPE_NAMES = {getattr(torch, name): name for name in dtypes.ITEMSIZE}
_PLAIN_TYPES = (Tensor, torch.nn.Parameter)

_is_jit_tracing = torch._C._is_tracing
_is_transforming = torch._C._are_functorch_transforms_active
_count_dispatch_modes = torch._C._len_torch_dispatch_stack


def _is_recording() -> bool:
    """Whether `torch.func`, a tracer or a dispatch mode has to see every operation."""
    return bool(_is_transforming() or _is_jit_tracing() or _count_dispatch_modes())


def _may_have_tangents() -> bool:
    return forward_ad._current_level >= 0


class TorchKind(LibraryKind):
    def suited_to(self, x: Any) -> "TorchKind":
        return _WITHOUT_DOUBLES if x.is_mps else self

    def signature(self, arrays: Arrays) -> Hashable:
        # `_is_recording() or _may_have_tangents()`, at half the cost.
        if _is_transforming() or _is_jit_tracing() or _count_dispatch_modes():
            return None
        if forward_ad._current_level >= 0:
            return None
        facts: tuple[Any, ...] = ()
        for x in arrays:
            if type(x) not in _PLAIN_TYPES or x.is_neg():
                return None
            needs_grad = x.requires_grad and torch.is_grad_enabled()
            facts += x.dtype, x.shape, x.stride(), x.device, x.layout, needs_grad
        return facts

    def accept(self, inputs: Arrays) -> Arrays:
        for x in inputs:
            _check_dense("an input", x)
            check_same_device("another input", x.device, inputs[0].device)
        # Kernels read memory, where a lazy negation has not happened.
        return tuple(x.resolve_neg() if x.is_neg() else x for x in inputs)

    def constant(self, value: NDArray[Any], like: Any) -> Any:
        dtype = getattr(torch, self.narrowed(dtypes.name_of(value.dtype)))
        return torch.full((), value.item(), dtype=dtype, device=like.device)

    def cast(self, x: Any, like: Any) -> Any:
        return x.to(like.dtype)

    def describe(self, x: Any) -> Operand:
        shape = x.shape
        if type(x) not in _PLAIN_TYPES or _is_jit_tracing():
            shape = map(_example_length, shape)
        return Operand(tuple(shape), _DTYPE_NAMES.get(x.dtype) or str(x.dtype))

    def check_out_type(self, out: Any) -> None:
        if not isinstance(out, Tensor):
            raise TypeError(f"out must be a torch.Tensor, like the input, got {type_name(out)}")
        _check_dense("out", out)

    def check_writable(self, outs: Arrays, inputs: Arrays) -> None:
        for out in outs:
            check_same_device("out", out.device, inputs[0].device)
            base = out._base if out._is_view() else out
            if base.requires_grad and base.is_leaf and torch.is_grad_enabled():
                raise ValueError(
                    "out is a leaf that requires grad, or a view of one; "
                    "write to it under torch.no_grad()"
                )
        if _is_recording() or any(type(out) not in _PLAIN_TYPES for out in outs):
            return  # These have no addresses, and `copy_` makes its own checks.
        torch_memory.check_unfrozen(outs)
        if not outs[0].is_meta:
            overlap.check_separate([*map(torch_memory.placed, outs)])

    def memory(self, arrays: Arrays) -> Memory:
        if _is_recording():
            return Memory(obstacle="it is being traced or transformed")
        for x in arrays:
            if type(x) not in _PLAIN_TYPES:
                return Memory(obstacle="a subclass may change what its memory means")
            if x.requires_grad and torch.is_grad_enabled():
                return Memory(obstacle="it requires grad")
            if _may_have_tangents() and forward_ad.unpack_dual(x).tangent is not None:
                return Memory(obstacle="it carries a tangent")
            if x.is_neg():
                return Memory(obstacle="out is lazily negated")
            if not x.is_cuda and (not x.is_cpu or x.dtype is torch.bfloat16):
                return Memory(obstacle=f"there are no kernels for {x.dtype} on {x.device}")
        if arrays[0].is_cpu:
            return routing.HOST
        return routing.ROCM if torch.version.hip else routing.CUDA

    def prepare_kernels(
        self, task: Task[Any], inputs: Arrays, outs: Arrays | None, policy: Policy
    ) -> Run:
        return torch_memory.prepare(task, inputs + (outs or ()), policy)

    def compute(self, task: Task[Any], inputs: Arrays, report: Report | None) -> Arrays:
        import array_api_compat.torch

        x = inputs[0]
        for axis in task.op.axes:
            int(x.shape[axis])  # Tells a compiler that the graph is for this length alone.
        space = array_api.Space(
            array_api_compat.torch,
            x.device,
            self.lacking,
            differentiable=x.requires_grad or _may_have_tangents() or _is_recording(),
            orders_unsigned=False,
        )
        return tuple(
            _in_order_of(task, inputs, y) for y in array_api.run(space, task, inputs, report)
        )

    def waits(self, x: Any) -> bool:
        return bool(x.is_cpu)

    def assign(self, out: Any, result: Any) -> None:
        out.copy_(result)


def _check_dense(name: str, x: Any) -> None:
    if x.layout is not torch.strided or x.is_nested:
        kind = "nested" if x.is_nested else x.layout
        raise TypeError(f"{name} is a {kind} tensor; pass a dense one, such as to_dense() gives")


def _example_length(length: Any) -> int:
    """A symbolic length's present value, read without tying the graph to it."""
    if isinstance(length, torch.SymInt) and length.node.hint is not None:
        return int(length.node.hint)
    return int(length)


def _in_order_of(task: Task[Any], inputs: Arrays, result: Any) -> Any:
    """Give a result the memory order of the inputs, channels-last for instance."""
    if all(x.is_contiguous() for x in inputs):
        return result.contiguous()
    order = layout.result_order(task, ([*map(_example_length, x.stride())] for x in inputs))
    return result.permute(order).contiguous().permute(layout.inverse(order))


KIND = TorchKind()
_WITHOUT_DOUBLES = TorchKind(frozenset({"float64"}))
