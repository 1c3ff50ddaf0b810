"""PyTorch tensors."""

from typing import Any

import numpy as np
import torch
from numpy import ndarray
from numpy.typing import NDArray
from torch import Tensor, from_numpy
from torch.autograd import forward_ad

from acl_ops._backends.array_api import Space
from acl_ops._core import dtypes, layout
from acl_ops._core.report import Report
from acl_ops._core.tasks import Elementwise, Operand, Task
from acl_ops._runtime.adapters import foreign, host
from acl_ops._runtime.adapters.base import Adapter, Arrays, type_name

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


class TorchAdapter(foreign.ForeignAdapter):
    def suited_to(self, x: Any) -> Adapter:
        return _WITHOUT_DOUBLES if x.is_mps else self

    def lend(self, inputs: Arrays) -> Arrays:
        for x in inputs:
            if type(x) is not Tensor or not x.is_cpu or x.requires_grad:
                return ()
        if _may_have_tangents() or _is_recording():
            return ()
        try:
            return (x.numpy(),) if len(inputs) == 1 else (inputs[0].numpy(), x.numpy())
        except (RuntimeError, TypeError):
            return ()  # NumPy has no such dtype or layout.

    def lend_for_writing(self, outs: Arrays) -> Arrays:
        views = self.lend(outs)
        return () if not views or outs[0].is_inference() or outs[-1].is_inference() else views

    def adopt(self, result: Any) -> Any:
        if type(result) is ndarray:
            return from_numpy(result)
        if not isinstance(result, tuple):
            return from_numpy(np.asarray(result))
        first, second = result
        wrap = from_numpy if type(first) is ndarray else self.adopt
        return tuple.__new__(type(result), (wrap(first), wrap(second)))

    def accept(self, inputs: Arrays) -> Arrays:
        for x in inputs:
            _check_dense("an input", x)
        if len(inputs) == 2:
            foreign.check_same_device("the second input", inputs[1].device, inputs[0].device)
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
            foreign.check_same_device("out", out.device, inputs[0].device)
            base = out._base if out._is_view() else out
            if base.requires_grad and base.is_leaf and torch.is_grad_enabled():
                raise ValueError(
                    "out is a leaf that requires grad, or a view of one; "
                    "write to it under torch.no_grad()"
                )
        if _is_recording() or any(type(out) not in _PLAIN_TYPES for out in outs):
            return  # These have no addresses, and `copy_` makes its own checks.
        if not torch.is_inference_mode_enabled() and any(out.is_inference() for out in outs):
            raise ValueError("out is read-only outside torch.inference_mode(); pass a clone of it")
        if outs[0].numel() and not outs[0].is_meta:
            foreign.check_separate_elements(*map(_layout_of, outs))

    def obstacle(self, arrays: Arrays) -> str | None:
        if _is_recording():
            return "it is being traced or transformed"
        for x in arrays:
            if type(x) not in _PLAIN_TYPES:
                return "a subclass may change what its memory means"
            if x.requires_grad and torch.is_grad_enabled():
                return "it requires grad"
            if _may_have_tangents() and forward_ad.unpack_dual(x).tangent is not None:
                return "it carries a tangent"
            if x.is_neg():
                return "out is lazily negated"
            if not x.is_cuda and (not x.is_cpu or x.dtype is torch.bfloat16):
                return f"there are no kernels for {x.dtype} on {x.device}"
        return None

    def on_cuda(self, x: Any) -> bool:
        return bool(x.is_cuda)

    def run_on_host(
        self,
        task: Task,
        inputs: Arrays,
        outs: Arrays | None,
        backend: str,
        report: Report | None,
        threads: int,
    ) -> Arrays:
        views = tuple(x.numpy(force=True) for x in inputs)
        targets = outs and tuple(out.numpy() for out in outs)
        results = host.ADAPTER.run(task, views, targets, backend, report, threads)
        return outs or tuple(map(self.adopt, results))

    def run_in_namespace(self, task: Task, inputs: Arrays, report: Report | None) -> Arrays:
        import array_api_compat.torch

        x = inputs[0]
        if not isinstance(task, Elementwise):
            for axis in task.axes:
                int(x.shape[axis])  # Tells a compiler that the graph is for this length alone.
        space = Space(
            array_api_compat.torch,
            x.device,
            self.missing,
            differentiable=x.requires_grad or _may_have_tangents() or _is_recording(),
            orders_unsigned=False,
        )
        return tuple(
            _in_order_of(inputs, result) for result in foreign.compute(space, task, inputs, report)
        )

    def waits(self, x: Any) -> bool:
        return bool(x.is_cpu)

    def assign(self, out: Any, result: Any) -> None:
        out.copy_(result)

    def note_written(self, outs: Arrays) -> None:
        # Backward then fails, rather than use a saved tensor that has changed.
        for out in outs:
            torch.autograd.graph.increment_version(out)


def _check_dense(name: str, x: Any) -> None:
    if x.layout is not torch.strided or x.is_nested:
        kind = "nested" if x.is_nested else x.layout
        raise TypeError(f"{name} is a {kind} tensor; pass a dense one, such as to_dense() gives")


def _example_length(length: Any) -> int:
    """A symbolic length's present value, read without tying the graph to it."""
    if isinstance(length, torch.SymInt) and length.node.hint is not None:
        return int(length.node.hint)
    return int(length)


def _layout_of(x: Any) -> tuple[int, Any, Any, int]:
    return x.data_ptr(), x.shape, [step * x.itemsize for step in x.stride()], x.itemsize


def _in_order_of(inputs: Arrays, result: Any) -> Any:
    """Give a result the memory order of the inputs, channels-last for instance."""
    if all(x.is_contiguous() for x in inputs):
        return result.contiguous()
    strides = (
        layout.broadcast_strides(
            [*map(_example_length, x.shape)], [*map(_example_length, x.stride())], result.ndim
        )
        for x in inputs
    )
    order = layout.memory_order(*strides)
    return result.permute(order).contiguous().permute([*map(order.index, range(result.ndim))])


ADAPTER = TorchAdapter()
_WITHOUT_DOUBLES = TorchAdapter(frozenset({"float64"}))
