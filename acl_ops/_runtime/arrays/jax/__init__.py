"""JAX arrays and tracers."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

import jax
import numpy as np
from jax._src.core import trace_state_clean
from numpy.typing import NDArray

from acl_ops._backends import array_api
from acl_ops._core import dtypes
from acl_ops._core.lazy import importing
from acl_ops._core.operand import Operand
from acl_ops._core.report import Report
from acl_ops._core.task import Arrays, Task
from acl_ops._runtime.arrays import numpy, routing
from acl_ops._runtime.arrays.jax.meshes import run_as_spread
from acl_ops._runtime.arrays.jax.namespace import NAMESPACE
from acl_ops._runtime.arrays.library import WIDE, LibraryKind, check_same_device
from acl_ops._runtime.arrays.routing import Memory
from acl_ops._runtime.kind import Policy, Run

if TYPE_CHECKING:
    from acl_ops._core.pipeline.pointwise import Arithmetic

#: JAX adopts host memory without a copy only at a multiple of this.
_ALIGNMENT = 64
_HAS_BUFFER_CALLBACKS = jax.__version_info__ >= (0, 7)


# One program a task: outside `jit`, JAX would compile each step on its own.
@partial(jax.jit, static_argnums=(0, 1))
def _compiled_run(space: array_api.Space, task: Task[Any], inputs: Arrays) -> Arrays:
    def steps(*inputs: Any) -> Arrays:
        return array_api.run(space, task, inputs)

    return run_as_spread(task, steps, *inputs) if task.windows else steps(*inputs)


class JaxKind(LibraryKind):
    def suited_to(self, x: Any) -> "JaxKind":
        return KIND if jax.dtypes.canonicalize_dtype(np.int64) == np.int64 else _WITHOUT_64_BITS

    def signature(self, arrays: Arrays) -> Hashable:
        if any(isinstance(x, jax.core.Tracer) for x in arrays):
            return None
        facts = ((type(x), x.dtype, x.shape, x.sharding, x.committed) for x in arrays)
        return self.suited_to(arrays[0]), *facts

    def accept(self, inputs: Arrays) -> Arrays:
        # JAX itself moves an array that is committed to no device.
        committed = [*filter(_is_committed, inputs)]
        for x in committed[1:]:
            check_same_device("another input", x.devices(), committed[0].devices())
        return inputs

    def constant(self, value: NDArray[Any], like: Any) -> Any:
        return jax.numpy.asarray(value)

    def likeness(self, x: Any) -> Hashable:
        # Kernels' results are never weakly typed. Inside `jit`, all new arrays are tracers.
        if self.memory((x,)) is not routing.HOST or x.weak_type or not trace_state_clean():
            return None
        is_known = self.describe(x).dtype in dtypes.ITEMSIZE
        return (self.suited_to(x), x.dtype, x.sharding) if is_known else None

    def settings_reader(self, x: Any) -> Callable[[], Hashable]:
        return _has_64_bits

    def sample(self, like: Any, ndim: int, dtype: str | None = None) -> Any:
        return jax.device_put(np.zeros((0,) * ndim, dtype or like.dtype), *like.devices())

    def agrees_on(self, op: "Arithmetic", operands: Sequence[Operand | None], like: Any) -> bool:
        # It saturates a float that an integer cannot hold, and may invert a divisor first.
        is_truncation = op.function == "astype" and op.dtype in dtypes.INTEGERS
        # For some shapes XLA makes a product with bools a selection, so NaN * False is 0. A number
        # beside a scalar may be such a bool.
        is_product = op.function == "multiply" and op.dtype in dtypes.FLOATS
        is_scalar = not any(x and x.shape for x in operands)
        may_select = is_product and any(x.dtype == "bool" if x else is_scalar for x in operands)
        return not (is_truncation or may_select or op.function == "divide")

    def check_out_type(self, out: Any) -> NoReturn:
        raise TypeError("out cannot be used with JAX arrays, which are immutable; use the result")

    def memory(self, arrays: Arrays) -> Memory:
        for x in arrays:
            if isinstance(x, jax.core.Tracer):
                return Memory(obstacle="it is being traced")
            device, *others = x.devices()
            if others:
                return Memory(obstacle="it is spread over several devices")
            if device.platform != "cpu":
                return Memory(obstacle=f"there are no kernels for JAX's arrays on {device}")
        return routing.HOST

    def prepare_kernels(
        self, task: Task[Any], inputs: Arrays, outs: Arrays | None, policy: Policy
    ) -> Run:
        like = next(filter(_is_committed, inputs), inputs[0])
        (device,), committed = like.devices(), like.committed

        def run(inputs: Arrays, outs: Arrays | None, report: Report | None) -> Arrays:
            results = tuple(map(_aligned_empty, task.outputs))
            numpy.KIND.run(task, tuple(map(np.asarray, inputs)), results, policy, report)
            with jax.default_device(device):
                return tuple(jax.device_put(results, device if committed else None))

        return run

    def compute(
        self, task: Task[Any], policy: Policy, inputs: Arrays, report: Report | None
    ) -> Arrays:
        space = array_api.Space(NAMESPACE, lacking=self.lacking, differentiable=True)
        array_api.describe_run(space, report)
        # Backward Ops need known sides. For symbolic ones JAX differentiates the steps.
        is_known = not any(window.is_symbolic for window in task.windows)
        is_whole = task.windows and is_known and not (task.is_empty or task.is_piece)
        if policy.backend or not (is_whole and _HAS_BUFFER_CALLBACKS):
            return tuple(_compiled_run(space, task, inputs))
        with importing:
            from acl_ops._runtime.arrays.jax import primitives

        return primitives.run(task, self.lacking, policy.caller, *inputs)


def _has_64_bits() -> bool:
    return bool(jax.config.jax_enable_x64)  # type: ignore[attr-defined]


def _is_committed(x: Any) -> bool:
    return not isinstance(x, jax.core.Tracer) and bool(x.committed)


def _aligned_empty(result: Operand) -> NDArray[Any]:
    memory = np.empty(result.nbytes + _ALIGNMENT, np.uint8)
    return np.ndarray(result.shape, result.dtype, memory, -memory.ctypes.data % _ALIGNMENT)


KIND = JaxKind()
_WITHOUT_64_BITS = JaxKind(WIDE)
