"""Our kernels as steps of a compiled JAX program, on XLA's own buffers."""

from collections.abc import Callable
from functools import cache, partial
from math import prod
from threading import get_ident
from typing import Any

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from acl_ops._backends import cpu, gpu
from acl_ops._core import layout
from acl_ops._core.errors import BackendError
from acl_ops._core.gradients import backprop_of
from acl_ops._core.gradients.halves import Half
from acl_ops._core.lazy import importing
from acl_ops._core.report import Report
from acl_ops._core.task import Task
from acl_ops._runtime import profiling
from acl_ops._runtime.arrays import numpy
from acl_ops._runtime.kind import Policy

#: On fewer elements XLA is done before it could have called us.
_LEAST_FOR_CPU, _LEAST_FOR_CUDA = 2**12, 2**22
#: XLA takes seconds to compile the steps for a footprint of more cells than this.
_MOST_CELLS_FOR_XLA = 81
#: The compute capabilities, such as 90, for which NVRTC has compiled a kernel.
_compiled_for: set[int] = set()


def for_cpu(task: Task[Any], caller: str) -> Any:
    if not _repays_callback(task, _LEAST_FOR_CPU) or cpu.refusal(task):
        return None

    def run(context: Any, outs: Any, inputs: Any, report: Report | None) -> None:
        sources, targets = tuple(map(np.asarray, inputs)), tuple(map(np.asarray, outs))
        numpy.KIND.run(task, sources, targets, Policy(None), report)

    return _callback(task, caller, run)


def for_cuda(task: Task[Any], caller: str) -> Any:
    """A callback to the CUDA kernels for a half of a gradient that is not linear, or else None.

    For other tasks XLA is as quick, and fuses its neighbours.
    """
    if not isinstance(task.op, Half) or backprop_of(task.op.call).is_linear:
        return None
    # The CUDA array interface has no bfloat16.
    if any(x.dtype == "bfloat16" for x in task.operands):
        return None
    if not _repays_callback(task, _LEAST_FOR_CUDA) or gpu.cuda_refusal(task):
        return None
    with importing:
        from acl_ops._backends.gpu.planning import schedules
        from acl_ops._backends.gpu.runtimes import cuda

    schedule = schedules.schedule(task, layout.dense_layouts(task.operands))
    launcher_on = cache(lambda device: cuda.CudaLauncher(cuda.context(device), schedule))
    # Which GPU runs it is known only then, and a context on any other would take its memory.
    if not _can_compile(partial(cuda.compile_program, schedule.launches[0].program)):
        return None

    def run(context: Any, outs: Any, inputs: Any, report: Report | None) -> None:
        if report:
            report.backend = "cuda"
        addresses = [x.__cuda_array_interface__["data"][0] for x in (*inputs, *outs)]
        launcher_on(inputs[0].__dlpack_device__()[1]).launch(context.stream, addresses, report)

    return _callback(task, caller, run, schedule.scratch_bytes)


def _can_compile(compile_for: Callable[[int], Any]) -> bool:
    """Whether NVRTC serves JAX's GPUs. JAX itself can do without it."""
    for device in jax.local_devices(backend="cuda"):
        if (capability := int(device.compute_capability.replace(".", ""))) not in _compiled_for:
            try:
                compile_for(capability)
            except BackendError:
                return False
            _compiled_for.add(capability)
    return True


def _repays_callback(task: Task[Any], least_size: int) -> bool:
    op = task.op.of if isinstance(task.op, Half) else task.op
    footprint = getattr(op, "footprint", None)
    is_intricate = (
        footprint and not footprint.is_box and prod(footprint.shape) > _MOST_CELLS_FOR_XLA
    )
    return bool(is_intricate) or max(x.size for x in task.operands) >= least_size


def _callback(task: Task[Any], caller: str, run: Callable[..., None], scratch: Any = ()) -> Any:
    """Wrap `run` as a function that XLA calls back.

    `run` takes XLA's context, the results and any `scratch` buffers, the inputs, and a Report.
    """
    thread = get_ident()

    def called(context: Any, outs: Any, *inputs: Any) -> None:
        profiles = profiling.listeners(thread) if profiling.open_profiles else ()
        profiling.run_recorded(caller, task.operands, partial(run, context, outs, inputs), profiles)

    buffers = [*task.outputs, *(((size,), "uint8") for size in scratch)]
    kernels = buffer_callback(called, [jax.ShapeDtypeStruct(*each) for each in buffers])
    return lambda *inputs: kernels(*inputs)[: len(task.outputs)]
