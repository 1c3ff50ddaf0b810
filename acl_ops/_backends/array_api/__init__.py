"""The operators in an array's own namespace.

Only the array API standard's functions are used. Nothing is written in place and no
branch depends on a value, so libraries can differentiate, batch and compile all of it.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acl_ops._backends.array_api import elementwise, extremes, polar, sobel, sums
from acl_ops._backends.array_api.space import Array, Space
from acl_ops._core.report import Report
from acl_ops._core.tasks import Elementwise, Floor, Logical, Morphology, Polar, Pool, Sobel, Task

__all__ = ["Space", "describe_run", "run", "run_on_host_arrays"]


def _pool(space: Space, task: Pool, x: Array) -> Sequence[Array]:
    return (extremes.pool if task.mode in ("max", "min") else sums.pool)(space, task, x)


_OPERATORS: dict[type, Callable[..., Sequence[Array]]] = {
    Floor: elementwise.floor,
    Logical: elementwise.logical,
    Polar: polar.polar,
    Pool: _pool,
    Morphology: extremes.morphology,
    Sobel: sobel.sobel,
}


def run(space: Space, task: Task, inputs: Sequence[Array]) -> tuple[Array, ...]:
    """Return new arrays, which share no memory with the inputs."""
    results: Sequence[Array]
    if task.outputs[0].size or isinstance(task, Elementwise):
        # Namespaces built on NumPy would warn of the infinities and NaN that are our answers.
        with np.errstate(all="ignore"):
            results = _OPERATORS[type(task)](space, task, *inputs)
    else:
        # Made from the input, so that a backward pass finds its way through.
        results = [space.xp.reshape(inputs[0], shape) for shape, _ in task.outputs]
    with np.errstate(all="ignore"):
        return tuple(
            space.xp.astype(result, space.dtype(wanted.dtype), copy=True)
            for result, wanted in zip(results, task.outputs, strict=True)
        )


def run_on_host_arrays(
    task: Task, inputs: Sequence[NDArray[Any]], outs: Sequence[NDArray[Any]], report: Report | None
) -> None:
    """Compute with NumPy's functions, and copy the results into `outs`."""
    space = Space(np)
    for out, result in zip(outs, run(space, task, [_clean(x) for x in inputs]), strict=True):
        np.copyto(out, result.reshape(out.shape))
    if report:
        describe_run(space, report)
        report.copied_bytes += sum(out.nbytes for out in outs)


def describe_run(space: Space, report: Report) -> None:
    report.backend = "array_api"
    report.kernel = space.xp.__name__.removeprefix("array_api_compat.")


def _clean(x: NDArray[Any]) -> NDArray[Any]:
    """Give bools the bytes 0 and 1, and 0-d arrays an axis, without which they turn scalar."""
    x = np.atleast_1d(x)
    return x.view(np.uint8) != 0 if x.dtype == np.bool_ else x
