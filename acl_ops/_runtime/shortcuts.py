"""Ways round the general path for plain NumPy arrays, where a call costs more than small work."""

from typing import Any

from numpy import ndarray

from acl_ops._backends import cpu
from acl_ops._core.cache import Cache
from acl_ops._core.tasks import Task
from acl_ops._runtime import profiling
from acl_ops._runtime.operators import Operator, same_options

#: floor and the logical functions on contiguous arrays. Each returns None to decline.
contiguous = cpu.contiguous_calls(profiling.open_profiles)

_jobs: Cache[Any, tuple[tuple[Any, ...], Any]] = cpu.isa_cache()


def repeat(operator: Operator, inputs: tuple[Any, ...], options: tuple[Any, ...]) -> Any:
    """Run a call just like one that was remembered, or return None."""
    if (key := _key(operator, inputs, options)) is None or profiling.open_profiles:
        return None
    try:
        seen, job = _jobs[key]
    except (KeyError, TypeError):
        return None
    if not same_options(options, seen):
        return None
    results = job.run_fresh(inputs)
    return results[0] if len(results) == 1 else tuple.__new__(operator.pair, results)


def remember(
    operator: Operator, inputs: tuple[Any, ...], options: tuple[Any, ...], task: Task
) -> None:
    """Keep the job of a call that had no `out` and no `backend`."""
    key = _key(operator, inputs, options)
    result = task.outputs[0]
    if key is not None and result.shape and result.size and cpu.takes(task):
        _jobs.keep(key, (options, cpu.job_for(task, inputs, None)))


def _key(operator: Operator, inputs: tuple[Any, ...], options: tuple[Any, ...]) -> Any:
    x, y = inputs[0], inputs[-1]
    if type(x) is not ndarray or type(y) is not ndarray:
        return None
    if len(inputs) == 1:
        return operator, options, x.dtype, x.shape, x.strides
    return operator, options, x.dtype, x.shape, x.strides, y.dtype, y.shape, y.strides
