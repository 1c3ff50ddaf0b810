"""The operators in an array's own namespace.

Only the array API standard's functions are used. Nothing is written in place and no
branch depends on a value, so libraries can differentiate, batch and compile all of it.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acl_ops._backends.array_api import (
    adjoints,
    correlate,
    editions,
    elementwise,
    polar,
    pooling,
    resample,
)
from acl_ops._backends.array_api.space import Array, Space
from acl_ops._core.geometry import Window
from acl_ops._core.op import Op
from acl_ops._core.ops.resizing import AdaptiveExtreme
from acl_ops._core.pipeline.adjoints import BorderAdjoint, ChoiceAdjoint, PolarAdjoint, SumAdjoint
from acl_ops._core.pipeline.correlate import Correlate
from acl_ops._core.pipeline.lowering import Composite, lower
from acl_ops._core.pipeline.pointwise import Arithmetic, Floor, Logical, Polar
from acl_ops._core.pipeline.pooling import Rank, Reduce
from acl_ops._core.pipeline.resample import Gather, Resample
from acl_ops._core.report import Report
from acl_ops._core.task import Arrays, Task

__all__ = ["Space", "describe_run", "run", "run_on_host_arrays"]

#: Each implementation takes a Space, a task and its inputs, and returns the results in any dtype.
_IMPLEMENTATIONS: dict[type[Op], Callable[..., Sequence[Array]]] = {
    Arithmetic: elementwise.arithmetic,
    Floor: elementwise.floor,
    Logical: elementwise.logical,
    Polar: polar.polar,
    Reduce: pooling.pool,
    Rank: pooling.pool,
    Correlate: correlate.correlate,
    Resample: resample.resample,
    Gather: resample.gather,
    ChoiceAdjoint: adjoints.choice,
    SumAdjoint: adjoints.total,
    BorderAdjoint: adjoints.border,
    PolarAdjoint: adjoints.of_polar,
}


def run(
    space: Space, task: Task[Any], inputs: Sequence[Array], report: Report | None = None
) -> Arrays:
    """Return new arrays, which share no memory with the inputs."""
    describe_run(space, report)
    # Namespaces built on NumPy would warn of the infinities and NaN that are our answers.
    with np.errstate(all="ignore"):
        if task.windows and task.is_empty:
            # Made from the input, so that a backward pass finds its way through.
            results = [space.xp.reshape(inputs[0], shape) for shape, _ in task.outputs]
            return _owned(space, task, results, inputs)
        return _run(space, task, inputs)


def _run(space: Space, task: Task[Any], inputs: Sequence[Array]) -> Arrays:
    if space.shortcut and task.windows and (quick := space.shortcut(task.op, inputs[0])):
        return tuple(quick)
    if isinstance(task.op, AdaptiveExtreme) and any(w.is_symbolic for w in task.windows):
        return _owned(space, task, resample.extremes_for_any_length(space, task, *inputs), inputs)
    if isinstance(task.op, Composite):
        return _run_stages(space, task, inputs)
    return _owned(space, task, _IMPLEMENTATIONS[type(task.op)](space, task, *inputs), inputs)


def _owned(
    space: Space, task: Task[Any], results: Sequence[Array], inputs: Sequence[Array]
) -> Arrays:
    """The results in the task's dtypes, and in memory of their own.

    Slices and broadcasts are views. What has no windows makes new arrays, or passes one on.
    """
    return tuple(
        space.xp.astype(
            result,
            space.dtype(wanted.dtype),
            copy=bool(task.windows) or any(result is x for x in inputs),
        )
        for result, wanted in zip(results, task.outputs, strict=True)
    )


def _run_stages(space: Space, task: Task[Composite], inputs: Sequence[Array]) -> Arrays:
    """Run a Composite's stages in turn.

    Each takes its windows from the arrays themselves, whose lengths may be symbolic. So one that is
    a Composite too is lowered only when its turn comes.
    """
    pipeline = lower(task, has_kernel=lambda op: True, lacking=space.lacking)
    arrays = dict(zip(pipeline.inputs, inputs, strict=True))
    for value, number in pipeline.constants.items():
        arrays[value] = elementwise.constant(space, number, pipeline.values[value].dtype)
    for (step, sources, targets), spent in zip(pipeline.stages, pipeline.last_reads(), strict=True):
        given = [arrays[value] for value in sources]
        windows = tuple(_window(task, step.op, axis, given[0]) for axis in step.op.axes)
        arrays |= zip(targets, _run(space, step._replace(windows=windows), given), strict=True)
        for value in spent:
            del arrays[value]
    return tuple(arrays[value] for value in pipeline.results)


def _window(task: Task[Any], stage: Op, axis: int, x: Array) -> Window:
    """The windows of one of a task's stages. A size that a graph computes is in the task's own."""
    window: Window = stage.window(stage.axes.index(axis), x.shape[axis])
    if window.spacing and (own := task.windows[task.op.axes.index(axis)]).is_symbolic:
        window = own
    return window


def run_on_host_arrays(
    task: Task[Any], inputs: Arrays, outs: Arrays, report: Report | None
) -> None:
    """Compute with NumPy's functions, and copy the results into `outs`."""
    results = run(Space(editions.completed(np)), task, [_clean(x) for x in inputs], report)
    for out, result in zip(outs, results, strict=True):
        np.copyto(out, result.reshape(out.shape))
    if report:
        report.copied_bytes += sum(out.nbytes for out in outs)


def describe_run(space: Space, report: Report | None) -> None:
    if report:
        report.backend = "array_api"
        report.kernel = space.xp.__name__.removeprefix("array_api_compat.")


def _clean(x: NDArray[Any]) -> NDArray[Any]:
    """Give bools the bytes 0 and 1, and 0-d arrays an axis, without which they turn scalar."""
    x = np.atleast_1d(x)
    return x.view(np.uint8) != 0 if x.dtype == np.bool_ else x
