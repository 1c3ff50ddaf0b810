"""The operators in an array's own namespace.

Only the array API standard's functions are used. Nothing is written in place and no
branch depends on a value, so libraries can differentiate, batch and compile all of it.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acl_ops._backends.array_api import adjoints, elementwise, extremes, polar, pooling, sobel
from acl_ops._backends.array_api.space import Array, Space
from acl_ops._core.errors import BackendError
from acl_ops._core.op import Op
from acl_ops._core.ops.adjoints import ChoiceAdjoint, PolarAdjoint, SobelAdjoint, SumAdjoint
from acl_ops._core.ops.filters import Cross, Morphology, Sobel
from acl_ops._core.ops.pointwise import Floor, Logical, Polar
from acl_ops._core.ops.pooling import Pool
from acl_ops._core.report import Report
from acl_ops._core.task import Arrays, Task

__all__ = ["IMPLEMENTATIONS", "Space", "describe_run", "run", "run_on_host_arrays"]

#: Each implementation takes a Space, a task and its inputs, and returns the results in any dtype.
IMPLEMENTATIONS: dict[type[Op], Callable[..., Sequence[Array]]] = {
    Floor: elementwise.floor,
    Logical: elementwise.logical,
    Polar: polar.polar,
    Pool: pooling.pool,
    Morphology: pooling.morphology,
    Cross: extremes.cross,
    Sobel: sobel.sobel,
    ChoiceAdjoint: adjoints.choice,
    SumAdjoint: adjoints.total,
    SobelAdjoint: adjoints.sobel,
    PolarAdjoint: adjoints.of_polar,
}


def run(
    space: Space, task: Task[Any], inputs: Sequence[Array], report: Report | None = None
) -> Arrays:
    """Return new arrays, which share no memory with the inputs."""
    if (implementation := IMPLEMENTATIONS.get(type(task.op))) is None:
        raise BackendError(f"backend='array_api' has no {type(task.op).__name__}")
    describe_run(space, report)
    if space.shortcut and not task.is_empty and (quick := space.shortcut(task.op, inputs[0])):
        return tuple(quick)
    results: Sequence[Array]
    # Namespaces built on NumPy would warn of the infinities and NaN that are our answers.
    with np.errstate(all="ignore"):
        if task.windows and task.is_empty:
            # Made from the input, so that a backward pass finds its way through.
            results = [space.xp.reshape(inputs[0], shape) for shape, _ in task.outputs]
        else:
            results = implementation(space, task, *inputs)
        # Slices and broadcasts are views. What has no windows makes new arrays, or passes one on.
        return tuple(
            space.xp.astype(
                result,
                space.dtype(wanted.dtype),
                copy=bool(task.windows) or any(result is x for x in inputs),
            )
            for result, wanted in zip(results, task.outputs, strict=True)
        )


def run_on_host_arrays(
    task: Task[Any], inputs: Arrays, outs: Arrays, report: Report | None
) -> None:
    """Compute with NumPy's functions, and copy the results into `outs`."""
    results = run(Space(np), task, [_clean(x) for x in inputs], report)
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
