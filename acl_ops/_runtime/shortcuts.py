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


def repeat(operator: Operator, inputs: tuple[Any, ...], options: tuple[Any, ...], out: Any) -> Any:
    """Run a call just like one that was remembered, or return None."""
    if (key := _key(operator, inputs, options, out)) is None or profiling.open_profiles:
        return None
    try:
        seen, job = _jobs[key]
    except (KeyError, TypeError):
        return None
    if not same_options(options, seen):
        return None
    if out is None:
        results = job.run_fresh(inputs)
    elif (results := job.run_into(inputs, _as_tuple(out))) is None:
        return None
    return results[0] if len(results) == 1 else tuple.__new__(operator.pair, results)


def remember(
    operator: Operator, inputs: tuple[Any, ...], options: tuple[Any, ...], out: Any, task: Task
) -> None:
    """Keep the job of a call that succeeded with no `backend`."""
    key = _key(operator, inputs, options, out)
    if key is not None and task.outputs[0].shape and task.outputs[0].size and cpu.takes(task):
        job = cpu.job_for(task, inputs, None if out is None else _as_tuple(out))
        _jobs.keep(key, (options, job))


def _as_tuple(out: Any) -> tuple[Any, ...]:
    return tuple(out) if isinstance(out, tuple) else (out,)


def _key(operator: Operator, inputs: tuple[Any, ...], options: tuple[Any, ...], out: Any) -> Any:
    key: tuple[Any, ...] = (operator, options, len(inputs), isinstance(out, tuple))
    for x in inputs if out is None else inputs + _as_tuple(out):
        if type(x) is not ndarray:
            return None
        key += (x.dtype, x.shape, x.strides)
    return key
