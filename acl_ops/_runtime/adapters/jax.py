"""JAX arrays and tracers."""

from typing import Any, NoReturn

import jax
import numpy as np
from numpy.typing import NDArray

from acl_ops._backends import array_api
from acl_ops._core.report import Report
from acl_ops._core.tasks import Operand, Task
from acl_ops._runtime.adapters import foreign, host
from acl_ops._runtime.adapters.base import Adapter, Arrays

#: JAX adopts host memory without a copy only at a multiple of this.
_ALIGNMENT = 64

# One program a task: outside `jit`, JAX would compile each step on its own.
_compiled_run: Any = jax.jit(array_api.run, static_argnums=(0, 1))


class JaxAdapter(foreign.ForeignAdapter):
    def suited_to(self, x: Any) -> Adapter:
        return self if jax.dtypes.canonicalize_dtype(np.int64) == np.int64 else _WITHOUT_64_BITS

    def accept(self, inputs: Arrays) -> Arrays:
        # JAX itself moves an array that is committed to no device.
        if len(inputs) == 2 and all(map(_is_committed, inputs)):
            foreign.check_same_device("the second input", inputs[1].devices(), inputs[0].devices())
        return inputs

    def constant(self, value: NDArray[Any], like: Any) -> Any:
        return jax.numpy.asarray(value)

    def check_out_type(self, out: Any) -> NoReturn:
        raise TypeError("out cannot be used with JAX arrays, which are immutable; use the result")

    def check_writable(self, outs: Arrays, inputs: Arrays) -> NoReturn:
        self.check_out_type(outs)

    def obstacle(self, arrays: Arrays) -> str | None:
        for x in arrays:
            if isinstance(x, jax.core.Tracer):
                return "it is being traced"
            device, *others = x.devices()
            if others:
                return "it is spread over several devices"
            if device.platform != "cpu" or x.dtype == jax.numpy.bfloat16:
                return f"there are no kernels for JAX's {x.dtype} on {device}"
        return None

    def run_on_host(
        self,
        task: Task,
        inputs: Arrays,
        outs: Arrays | None,
        backend: str,
        report: Report | None,
        threads: int,
    ) -> Arrays:
        results = tuple(map(_aligned_empty, task.outputs))
        host.ADAPTER.run(task, tuple(map(np.asarray, inputs)), results, backend, report, threads)
        like = next(filter(_is_committed, inputs), inputs[0])
        (device,) = like.devices()
        with jax.default_device(device):
            return tuple(jax.device_put(results, device if like.committed else None))

    def run_in_namespace(self, task: Task, inputs: Arrays, report: Report | None) -> Arrays:
        space = array_api.Space(jax.numpy, missing=self.missing, differentiable=True)
        if report:
            array_api.describe_run(space, report)
        return tuple(_compiled_run(space, task, inputs))


def _is_committed(x: Any) -> bool:
    return not isinstance(x, jax.core.Tracer) and bool(x.committed)


def _aligned_empty(result: Operand) -> NDArray[Any]:
    memory = np.empty(result.nbytes + _ALIGNMENT, np.uint8)
    return np.ndarray(result.shape, result.dtype, memory, -memory.ctypes.data % _ALIGNMENT)


ADAPTER = JaxAdapter()
_WITHOUT_64_BITS = JaxAdapter(foreign.WIDE)
