"""PyTorch tensors."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext
from functools import cache, partial
from itertools import count
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd import forward_ad
from torch.utils._python_dispatch import _disable_current_modes, _get_current_dispatch_mode_stack

from acl_ops._backends import array_api, cpu
from acl_ops._backends.array_api import aten
from acl_ops._backends.array_api.space import Shortcut
from acl_ops._core import dtypes, geometry, layout, overlap
from acl_ops._core.gradients import gradient_of
from acl_ops._core.lazy import importing
from acl_ops._core.op import Op
from acl_ops._core.operand import Operand
from acl_ops._core.pipeline.lowering import Composite, lower
from acl_ops._core.report import Report
from acl_ops._core.task import Arrays, Task, unchecked_task
from acl_ops._runtime.arrays import routing
from acl_ops._runtime.arrays.library import LibraryKind, MakeResults, check_same_device
from acl_ops._runtime.arrays.routing import Memory
from acl_ops._runtime.arrays.torch import addresses, distributed, options
from acl_ops._runtime.arrays.torch.addresses import PLAIN_TYPES
from acl_ops._runtime.arrays.torch.autograd import Differentiated
from acl_ops._runtime.kind import Call, Policy, Prepared, Run, type_name
from acl_ops._runtime.operators import Request

if TYPE_CHECKING:
    from acl_ops._core.pipeline.pointwise import Arithmetic

_is_jit_tracing = torch._C._is_tracing
is_transforming = torch._C._are_functorch_transforms_active
_count_dispatch_modes = torch._C._len_torch_dispatch_stack


def _is_recording() -> bool:
    """Whether `torch.func`, a tracer or a dispatch mode has to see every operation."""
    return bool(is_transforming() or _is_jit_tracing() or _count_dispatch_modes())


def _is_only_observed() -> bool:
    """Whether dispatch modes are on, and all are like `FlopCounterMode`: they make no graph."""
    if not _count_dispatch_modes():
        return False
    return not any(hasattr(mode, "_mode_key") for mode in _get_current_dispatch_mode_stack())


def _dtype_settings() -> Hashable:
    return torch.get_default_dtype(), torch._C._is_any_autocast_enabled()


def _gradient_settings() -> Hashable:
    return torch.is_grad_enabled(), _dtype_settings()


def _may_have_tangents() -> bool:
    return forward_ad._current_level >= 0


class TorchKind(LibraryKind):
    inverts_divisors = True

    def suited_to(self, x: Any) -> "TorchKind":
        # Apple's GPUs lack float64, and so do Intel's Arc and integrated ones.
        lacks = x.is_mps or (x.is_xpu and not torch.xpu.get_device_properties(x.device).has_fp64)
        return _WITHOUT_DOUBLES if lacks else self

    def signature(self, arrays: Arrays) -> Hashable:
        # `_is_recording() or _may_have_tangents()`, at half the cost.
        if is_transforming() or _is_jit_tracing() or _count_dispatch_modes():
            return None
        if forward_ad._current_level >= 0:
            return None
        facts: tuple[Any, ...] = ()
        for x in arrays:
            if type(x) not in PLAIN_TYPES or x.is_neg():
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
        dtype = getattr(torch, dtypes.narrowed(dtypes.name_of(value.dtype), self.lacking))
        return torch.full((), value.item(), dtype=dtype, device=like.device)

    def cast(self, x: Any, like: Any) -> Any:
        return x.to(like.dtype)

    def describe(self, x: Any) -> Operand:
        return addresses.describe(x)

    def request(self, call: Call) -> Request:
        request, lengths = super().request(call), enumerate(call.inputs[0].shape)
        request.free_axes = [axis for axis, length in lengths if not isinstance(length, int)]
        request.has_free_options = isinstance(call.options, options.Examples)
        return request

    def check_readable(self, option: Any) -> None:
        if not _is_recording():
            addresses.check_held((option,))

    def likeness(self, x: Any) -> Hashable:
        if _is_recording() or _may_have_tangents() or type(x) not in PLAIN_TYPES or x.is_neg():
            return None
        if (x.requires_grad and torch.is_grad_enabled()) or x.layout is not torch.strided:
            return None
        if x.is_nested or not (x.is_cpu or x.is_cuda) or x.dtype not in addresses.DTYPE_NAMES:
            return None
        return x.dtype, x.device, torch.get_default_dtype(), torch._C._is_any_autocast_enabled()

    def settings_reader(self, x: Any) -> Callable[[], Hashable]:
        if x.requires_grad:
            return _gradient_settings
        # On the CPU, autocast changes none of the steps that fuse.
        return _dtype_settings if x.is_cuda else torch.get_default_dtype

    def sample(self, like: Any, ndim: int, dtype: str | None = None) -> Any:
        return like.new_zeros((0,) * ndim, dtype=getattr(torch, dtype) if dtype else like.dtype)

    def agrees_on(self, op: "Arithmetic", operands: Sequence[Operand | None], like: Any) -> bool:
        is_scalar = [not (x and x.shape) for x in operands]
        if op.function == "divide" and like.is_cuda and is_scalar[1]:
            return False  # See `reciprocal`.
        # Whether it rounds such an operand to 16 bits first differs between devices and versions.
        rounds = op.function in ("add", "subtract", "multiply", "divide")
        return not (rounds and op.dtype in dtypes.SHORT_FLOATS and any(is_scalar))

    def reciprocal(self, number: Any, like: Any) -> Any:
        if not like.is_cuda or np.iscomplexobj(number) or not 1e-30 < abs(number) < 1e30:
            return None
        dtype, factor = torch.result_type(like, 1.0), 1 / float(number)
        if dtype is not torch.float32:
            return factor if dtype is torch.float64 else None
        # Some versions round the number before they invert it.
        factor, rounded = (dtypes.nearest(x, "float32") for x in (factor, float(number)))
        return factor if factor == dtypes.nearest(1 / rounded, "float32") else None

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
        if _is_recording() or any(type(out) not in PLAIN_TYPES for out in outs):
            return  # These have no addresses, and `copy_` makes its own checks.
        addresses.check_unfrozen(outs)
        addresses.check_held(outs)
        if not outs[0].is_meta:
            overlap.check_separate([*map(addresses.placed, outs)])

    def memory(self, arrays: Arrays) -> Memory:
        if _is_recording():
            return Memory(obstacle="it is being traced or transformed")
        if any(type(x) not in PLAIN_TYPES for x in arrays):
            return Memory(obstacle="a subclass may change what its memory means")
        return memory_by_device(arrays)

    def prepare_call(self, call: Call) -> Prepared:
        if not (_is_recording() and options.is_computed(call.options)):
            return super().prepare_call(call)
        computed = options.GraphOptions(call)
        _, task, outs, _ = self.validate(call._replace(options=computed.values()))
        policy = Policy(call.backend, caller=call.operator.name)
        self.choose_backend(task, call.inputs + (outs or ()), policy.backend)

        def make(inputs: Arrays, report: Report | None) -> Arrays:
            inputs = computed.checked(inputs[0]), *inputs[1:]
            if task.is_empty or not (windows := computed.windows(task, inputs[0])):
                return self.compute(task, policy, inputs, report)
            return self._compute(task, inputs, report, None, windows)

        return Prepared(self.assigning(task, make), task.operands)

    def prepare(self, task: Task[Any], inputs: Arrays, outs: Arrays | None, policy: Policy) -> Run:
        tensors = inputs + (outs or ())
        if task.windows and distributed.is_distributed(inputs[0]):
            self.choose_backend(task, tensors, policy.backend)
            return self.assigning(task, partial(distributed.run_on_shards, self, task, policy))
        if not (_needs_gradient(task, tensors) and self._trains_on_kernels(task, tensors, policy)):
            return super().prepare(task, inputs, outs, policy)
        primitive = self.sole_primitive(task) if isinstance(task.op, Composite) else task
        if primitive and gradient_of(primitive.op) and not task.is_empty:
            return self.assigning(task, self.differentiated(primitive, inputs, policy))
        return self.assigning(task, partial(self.run_in_steps, task, policy))

    def sole_primitive(self, task: Task[Composite]) -> Task[Any] | None:
        """The task of the one stage that a Composite lowers to, if it has no others."""
        pipeline = lower(task)
        first, *others = pipeline.stages
        is_whole = (first.sources, first.targets) == ((*pipeline.inputs,), pipeline.results)
        return first.task if is_whole and not others else None

    def _trains_on_kernels(self, task: Task[Any], tensors: Arrays, policy: Policy) -> bool:
        """Whether autograd is given our backward Ops, for the task or for any of its steps."""
        if policy.backend:
            return self.choose_backend(task, tensors, policy.backend) != "array_api"
        # Checkpointing repeats the forward pass, and needs the same tensors saved whether a mode
        # watches or not. The mode still sees the array-API steps of both halves.
        with _disable_current_modes() if _is_only_observed() else nullcontext():
            memory = self.memory(tensors)
        return (
            _has_backward_kernels(task) and _choose(task, memory, None, tensors[0]) != "array_api"
        )

    def choose_backend(self, task: Task[Any], arrays: Arrays, forced: str | None) -> str:
        if forced == "array_api":
            return forced
        if task.windows and distributed.is_distributed(arrays[0]):
            arrays = (arrays[0].to_local(),)
        memory = self.memory(arrays)
        if memory.place and _needs_gradient(task, arrays) and not _has_backward_kernels(task):
            memory = Memory(obstacle="it requires grad, and this call has no backward kernels")
        return _choose(task, memory, forced, arrays[0])

    def prepare_kernels(
        self, task: Task[Any], inputs: Arrays, outs: Arrays | None, policy: Policy
    ) -> Run:
        return addresses.prepare(task, inputs + (outs or ()), policy)

    def differentiated(self, task: Task[Any], inputs: Arrays, policy: Policy) -> MakeResults:
        return Differentiated(self, task, inputs, policy).run

    def run_in_steps(
        self, task: Task[Any], policy: Policy, inputs: Arrays, report: Report | None
    ) -> Arrays:
        """Run a Composite's window stages on our kernels, and its pointwise ones in PyTorch."""

        def shortcut(op: Op, x: Any) -> Arrays | None:
            if isinstance(op, Composite):
                return None
            return self.run(unchecked_task(op, [self.describe(x)]), (x,), None, policy, report)

        addresses.check_held(inputs)
        return self._compute(task, inputs, report, shortcut)

    def compute(
        self, task: Task[Any], policy: Policy, inputs: Arrays, report: Report | None
    ) -> Arrays:
        if not _is_recording():
            addresses.check_held(inputs)
        is_native = (_is_jit_tracing() or is_exporting()) and not policy.backend
        # Before 2.13, exporting PyTorch's own pooling ties a length to its remainder by the stride.
        if is_native and any(isinstance(inputs[0].shape[a], torch.SymInt) for a in task.op.axes):
            is_native = torch.__version__ >= "2.13"
        return self._compute(task, inputs, report, aten.shortcut if is_native else None)

    def _compute(
        self,
        task: Task[Any],
        inputs: Arrays,
        report: Report | None,
        shortcut: Shortcut | None,
        windows: tuple[geometry.Window, ...] | None = None,
    ) -> Arrays:
        x, order = inputs[0], addresses.order_of(task, inputs)
        lengths = [x.shape[axis] for axis in task.op.axes]
        if windows:
            task = task._replace(windows=windows)
        elif not (task.is_empty or all(isinstance(length, int) for length in lengths)):
            task = task._replace(windows=tuple(map(task.op.window, count(), lengths)))
        space = array_api.Space(
            _namespace(),
            x.device,
            self.lacking,
            differentiable=x.requires_grad or _may_have_tangents() or _is_recording(),
            orders_unsigned=False,
            shortcut=shortcut,
            can_upload=not _is_capturing(x),
            add_at=_add_at,
        )
        # Kernels keep the input's dtype under autocast, which would also refuse our padding.
        with torch._C._DisableAutocast():
            return tuple(_in_order(order, y) for y in array_api.run(space, task, inputs, report))

    def waits(self, x: Any) -> bool:
        return bool(x.is_cpu)

    def assign(self, out: Any, result: Any) -> None:
        out.copy_(result)


def _choose(task: Task[Any], memory: Memory, forced: str | None, x: Any) -> str:
    # OpenCL finishes some sums in NumPy, which may not know bfloat16.
    is_opencl = memory is routing.HOST and (forced == "opencl" or cpu.isa.current == "none")
    if is_opencl and any(each.dtype == "bfloat16" for each in task.inputs):
        memory = Memory(obstacle="only the CPU kernels take its bfloat16")
    return routing.choose(task, memory, forced, x)


def _check_dense(name: str, x: Any) -> None:
    if x.layout is not torch.strided or x.is_nested:
        kind = "nested" if x.is_nested else x.layout
        raise TypeError(f"{name} is a {kind} tensor; pass a dense one, such as to_dense() gives")


@cache
def _namespace() -> Any:
    with importing:
        import array_api_compat.torch

    replacements = {
        # The wrapper would compare a symbolic length.
        "arange": torch.arange,
        # An older wrapper assigns through masks, which waits for the device.
        "clip": torch.clamp,
        # `is_grads_batched` lacks the first, and the legacy ONNX exporter the others.
        "concat": lambda tensors, axis: torch.cat(tensors, axis),
        "take_along_axis": lambda x, indices, axis: x.gather(axis, indices),
        "sort": lambda x, axis, stable: x.sort(axis).values,
    }
    return SimpleNamespace(**vars(array_api_compat.torch) | replacements)


def _add_at(values: Any, places: Any, length: int) -> Any:
    return values.new_zeros(length).index_add(0, places, values)


def memory_by_device(tensors: Arrays) -> Memory:
    """The kind of memory that ordinary tensors have, or what keeps kernels from it."""
    for x in tensors:
        if _may_have_tangents() and forward_ad.unpack_dual(x).tangent is not None:
            return Memory(obstacle="it carries a tangent")
        if x.is_neg():
            return Memory(obstacle="out is lazily negated")
        if x.device.type not in ("cpu", "cuda"):
            return Memory(obstacle=f"there are no kernels for {x.device}")
    if tensors[0].device.type == "cpu":
        return routing.HOST
    return routing.ROCM if torch.version.hip else routing.CUDA


def _needs_gradient(task: Task[Any], tensors: Arrays) -> bool:
    is_wanted = torch.is_grad_enabled() and any(x.requires_grad for x in tensors)
    return is_wanted and task.outputs[0].dtype in dtypes.FLOATS


def _has_backward_kernels(task: Task[Any]) -> bool:
    """Whether a task has backward kernels, of its own or of the stages that it is made of."""
    has_stages = isinstance(task.op, Composite) and bool(task.windows)
    return (has_stages or gradient_of(task.op) is not None) and not task.is_piece


def _is_capturing(x: Any) -> bool:
    """Whether steps on `x` go into a CUDA graph. A compiler's stand-in needs no GPU."""
    return bool(
        x.is_cuda and torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()
    )


def is_exporting() -> bool:
    # Before PyTorch 2.7 nothing tells the two apart, and an exported graph must not need us.
    asks: Callable[[], bool] = getattr(torch.compiler, "is_exporting", _is_recording)
    return asks()


def _in_order(order: Sequence[int], result: Any) -> Any:
    """Give a result the memory order of the inputs, channels-last for instance."""
    if list(order) == sorted(order):
        return result.contiguous()
    return result.permute(order).contiguous().permute(layout.inverse(order))


KIND = TorchKind()
_WITHOUT_DOUBLES = TorchKind(frozenset({"float64"}))
