"""Pooling where some cells of a window are absent: masked, or in other chunks."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acl_ops._backends.array_api.windows import input_cells, padding_cells
from acl_ops._core import dtypes
from acl_ops._core.tasks import Operand, Pool, Task

#: Runs a task on one NumPy array.
Run = Callable[[Task, NDArray[Any]], tuple[NDArray[Any], ...]]


class Partial(NamedTuple):
    """What is known of each window so far. All three arrays have the result's shape."""

    #: The extreme, the sum, or the sum of squares.
    value: NDArray[Any]
    #: The extreme's index, or how many cells the sum has. None where no result needs it.
    detail: NDArray[Any] | None
    #: Whether the window has an unmasked cell, even a NaN that is omitted.
    present: NDArray[Any]


def identity(mode: str, dtype: str) -> float:
    """The value that wins no max, or no min."""
    least, greatest = (-np.inf, np.inf) if dtype in dtypes.FLOATS else dtypes.integer_range(dtype)
    return least if mode == "max" else greatest


def filled(x: NDArray[Any], mask: NDArray[Any] | None, value: float) -> NDArray[Any]:
    if mask is None:
        return x
    result = x.copy(order="K")
    np.copyto(result, np.array(value, x.dtype), where=mask)
    return result


def measure(
    task: Pool, x: NDArray[Any], mask: NDArray[Any] | None, run: Run, to_merge: bool = False
) -> Partial:
    """Pool the cells of `x` that are not masked."""
    shape = task.outputs[0].shape

    def pooled(cells: NDArray[Any], mode: str, *results: str) -> tuple[NDArray[Any], ...]:
        source = Operand(cells.shape, dtypes.name_of(cells.dtype))
        outputs = tuple(Operand(shape, dtype) for dtype in results)
        omit_nan = task.omit_nan and source.dtype in dtypes.FLOATS
        return run(
            Pool((source,), outputs, task.axes, task.rows, task.columns, mode, omit_nan), cells
        )

    if task.mode in ("max", "min"):
        return _extremes(task, x, mask, pooled)
    present = np.broadcast_to(True, shape) if mask is None else pooled(~mask, "max", "bool")[0]
    terms = filled(x, mask, 0)
    if task.mode == "rms":
        with np.errstate(all="ignore"):
            terms = np.square(terms, dtype=np.float64)
    if to_merge and terms.dtype.kind in "iu" and _sum_dtype(task) == "float64":
        # Python's integers hold these exactly, and windows wider than a chunk are few.
        halves = (terms >> 32).astype(np.int64), (terms & 0xFFFFFFFF).astype(np.int64)
        high, low = (pooled(half, "sum", "int64")[0].astype(object) for half in halves)
        total = high * 2**32 + low
    else:
        (total,) = pooled(terms, "sum", _sum_dtype(task))
    if task.mode == "sum":
        return Partial(total, None, present)
    if task.omit_nan:
        mask = np.isnan(x) if mask is None else np.isnan(x) | mask
    if mask is not None:
        return Partial(total, pooled(~mask, "sum", "int64")[0], present)
    counts = _area(task, input_cells(task.rows), input_cells(task.columns))
    return Partial(total, np.broadcast_to(counts, shape), present)


def _extremes(
    task: Pool,
    x: NDArray[Any],
    mask: NDArray[Any] | None,
    pooled: Callable[..., tuple[NDArray[Any], ...]],
) -> Partial:
    results = [dtype for _, dtype in task.outputs]
    filler = np.nan if task.omit_nan else identity(task.mode, results[0])
    values, *indices = pooled(filled(x, mask, filler), task.mode, *results)
    if mask is None:
        return Partial(values, indices[0] if indices else None, np.broadcast_to(True, values.shape))
    present, *first_present = pooled(~mask, "max", "bool", *results[1:])
    if not indices:
        return Partial(values, None, present)
    # Where the filler won, it tied with every unmasked cell.
    tied = np.isnan(values) if task.omit_nan else values == np.array(filler, values.dtype)
    np.copyto(indices[0], first_present[0], where=tied)
    return Partial(values, indices[0], present)


def _sum_dtype(task: Pool) -> str:
    source, result = task.inputs[0].dtype, task.outputs[0].dtype
    is_narrow_integer = source not in dtypes.FLOATS and dtypes.ITEMSIZE[source] <= 4
    if result in dtypes.INTEGERS or (is_narrow_integer and task.mode != "rms"):
        return "uint64" if source in dtypes.UNSIGNED else "int64"
    return "float64"


def merge(task: Pool, a: Partial, b: Partial) -> Partial:
    """Join what two separate sets of cells say of the same windows."""
    present = a.present | b.present
    if task.mode not in ("max", "min"):
        counts = None if a.detail is None or b.detail is None else a.detail + b.detail
        with np.errstate(all="ignore"):
            return Partial(a.value + b.value, counts, present)

    def beats(one: Partial, other: Partial) -> Any:
        x, y = one.value, other.value
        by_nan = (y != y) & (x == x) if task.omit_nan else (x != x) & (y == y)
        return one.present & (~other.present | by_nan | (x > y if task.mode == "max" else x < y))

    later = beats(b, a)
    indices = None
    if a.detail is not None and b.detail is not None:
        later |= ~beats(a, b) & (b.detail < a.detail)
        indices = np.where(later, b.detail, a.detail)
    return Partial(np.where(later, b.value, a.value), indices, present)


def finish(task: Pool, partial: Partial) -> tuple[NDArray[Any], ...]:
    """The task's results. They mean nothing where no cell is present."""
    value, detail, dtype = partial.value, partial.detail, task.outputs[0].dtype
    if detail is not None and task.mode in ("max", "min"):
        return value, detail
    result = np.empty_like(value, dtype)
    value = value.astype(np.float64) if value.dtype == object else value
    with np.errstate(all="ignore"):
        if detail is not None:
            divisor = detail + _padding_area(task) if task.count_padding else detail
            if dtype in dtypes.INTEGERS:
                value = _divide_to_nearest(value, np.maximum(divisor, 1).astype(value.dtype))
            else:
                value = np.where(detail == 0, np.nan, value / divisor)
        result[...] = np.sqrt(value) if task.mode == "rms" else value
    return (result,)


def _divide_to_nearest(total: NDArray[Any], divisor: NDArray[Any]) -> NDArray[Any]:
    quotient, remainder = np.divmod(total, divisor)
    rounded: NDArray[Any] = quotient + (remainder + (quotient & 1) > divisor - remainder)
    return rounded


def _padding_area(task: Pool) -> Any:
    rows, columns = input_cells(task.rows), input_cells(task.columns)
    padded = _area(task, rows + padding_cells(task.rows), columns + padding_cells(task.columns))
    return padded - _area(task, rows, columns)


def _area(task: Pool, rows: NDArray[Any], columns: NDArray[Any]) -> Any:
    """The outer product of two counts, laid along the task's axes."""
    ndim = len(task.outputs[0].shape)
    rows, columns = (
        counts.reshape([-1 if other == axis else 1 for other in range(ndim)])
        for counts, axis in zip((rows, columns), task.axes, strict=True)
    )
    return rows * columns
