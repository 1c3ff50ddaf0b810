"""Global pooling of a plane that fits no buffer, from the poolings of its two halves."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acl_ops._core import dtypes
from acl_ops._core.geometry import Window
from acl_ops._core.tasks import Operand, Pool

Arrays = Sequence[NDArray[Any]]


def pool(
    task: Pool, x: NDArray[Any], outs: Arrays, run: Callable[[Pool, Arrays, Arrays], None]
) -> None:
    """`x` is one plane. `run` fills the outputs of a smaller task."""
    plane = np.moveaxis(x, task.axes, (0, 1)).reshape(task.rows.length, task.columns.length)
    # Every cell of the first half comes before all of the second, which settles ties.
    halves = np.array_split(plane, 2, axis=0 if len(plane) > 1 else 1)
    result = task.outputs[0].dtype

    def pooled(half: NDArray[Any], mode: str, *kinds: str) -> list[Any]:
        results = [np.empty((1, 1), kind) for kind in kinds]
        rows, columns = (Window(length, 1, length) for length in half.shape)
        source = Operand(half.shape, task.inputs[0].dtype)
        outputs = tuple(Operand((1, 1), kind) for kind in kinds)
        run(Pool((source,), outputs, (0, 1), rows, columns, mode, task.omit_nan), [half], results)
        return [each[0, 0] for each in results]

    if task.mode in ("max", "min"):
        first, second = (
            pooled(half, task.mode, *(y.dtype for y in task.outputs)) for half in halves
        )
        second[1:] = [index + halves[0].size for index in second[1:]]
        winner = second if _beats(task, second[0], first[0]) else first
        for out, value in zip(outs, winner, strict=True):
            out[...] = value
    elif task.mode == "avg" and result in dtypes.INTEGERS:
        total = sum(int(pooled(half, "sum", "int64")[0]) for half in halves)
        outs[0][...] = round(Fraction(total, plane.size))
    else:
        partial = "float32" if dtypes.ITEMSIZE[result] == 2 else result
        values = np.array([pooled(half, task.mode, partial)[0] for half in halves])
        with np.errstate(all="ignore"):
            outs[0][...] = values.sum() if task.mode == "sum" else _mean(task, values, halves)


def _beats(task: Pool, b: Any, a: Any) -> bool:
    if a != a or b != b:
        return bool(b == b if task.omit_nan else a == a)
    return bool(b > a if task.mode == "max" else b < a)


def _mean(task: Pool, means: NDArray[Any], halves: Arrays) -> Any:
    counts = np.array([np.count_nonzero(x == x) if task.omit_nan else x.size for x in halves])
    power = 2 if task.mode == "rms" else 1
    terms = means.astype(np.float64) ** power * (counts / counts.sum())
    return terms[counts > 0].sum() ** (1 / power) if counts.any() else np.nan
