"""Sum, average and RMS pooling."""

import math
from functools import partial

from acl_ops._backends.array_api import integers, windows
from acl_ops._backends.array_api.space import Array, Space, working_float
from acl_ops._backends.array_api.windows import Bundle
from acl_ops._core import dtypes
from acl_ops._core.tasks import Pool


def pool(space: Space, task: Pool, x: Array) -> list[Array]:
    source, result = task.inputs[0].dtype, task.outputs[0].dtype
    total = partial(_window_sums, space, task)
    if result in dtypes.INTEGERS:
        if task.mode == "sum":
            return [total(space.cast(x, space.widest_integer))]
        return [_rounded_mean(space, task, x)]

    # The squares of wide integers would overflow float32.
    wide = "float32" if "float64" in space.missing else dtypes.float_for(source)
    work = working_float(wide, result)
    present = None
    if source in dtypes.FLOATS or task.mode == "rms":
        x = space.cast(x, work)
        if task.omit_nan:
            present = ~space.xp.isnan(x)
            x = space.put(~present, 0, x)
        sums = total(x * x if task.mode == "rms" else x)
    else:
        digits = integers.split(space, x, source, _most_cells(task))
        sums = integers.to_float(space, digits.summed(total), work)
    if task.mode == "sum":
        return [sums]

    if present is None:
        mean = sums / _divisor(space, task, work)
    else:
        counts = total(space.cast(present, integers.counting_dtype(space, _most_cells(task))))
        empty, divisor = counts == 0, space.cast(counts, work)
        if task.count_padding:
            divisor = divisor + _padding_area(space, task, work)
        mean = sums / space.put(empty, 1, divisor)
    if task.mode == "rms":
        # The root's slope at 0 is infinite, and would reach the gradient as NaN.
        zero = mean == 0
        mean = space.put(zero, 0, space.xp.sqrt(space.put(zero, 1, mean)))
    return [mean if present is None else space.put(empty, math.nan, mean)]


def _window_sums(space: Space, task: Pool, x: Array) -> Array:
    for axis, window in zip(task.axes, (task.rows, task.columns), strict=True):
        (x,) = windows.reduce(space, (x,), axis, window, _add, idempotent=False)
    return x


def _add(earlier: Bundle, later: Bundle) -> Bundle:
    return (earlier[0] + later[0],)


def _rounded_mean(space: Space, task: Pool, x: Array) -> Array:
    largest = task.rows.size * task.columns.size if task.count_padding else _most_cells(task)
    digits = integers.split(space, x, task.inputs[0].dtype, _most_cells(task), largest)
    sums = digits.summed(partial(_window_sums, space, task))
    return integers.divide_to_nearest(space, sums, _divisor(space, task, digits.dtype))


def _most_cells(task: Pool) -> int:
    return math.prod(min(window.size, window.length) for window in (task.rows, task.columns))


def _divisor(space: Space, task: Pool, dtype: str) -> Array:
    rows, columns = (
        _cell_counts(space, task, side, dtype, True, task.count_padding) for side in (0, 1)
    )
    return rows * columns


def _padding_area(space: Space, task: Pool, dtype: str) -> Array:
    """Added up from its parts, since the difference of two large areas would cancel."""

    def count(side: int, inside: bool, padding: bool) -> Array:
        return _cell_counts(space, task, side, dtype, inside, padding)

    whole_rows = count(0, False, True) * count(1, True, True)
    return whole_rows + count(0, True, False) * count(1, False, True)


def _cell_counts(
    space: Space, task: Pool, side: int, dtype: str, inside: bool, padding: bool
) -> Array:
    """The rows (side 0) or columns of each window that are inside the input, padding, or both."""
    window = (task.rows, task.columns)[side]
    counts = inside * windows.input_cells(window) + padding * windows.padding_cells(window)
    if counts.min() == counts.max():
        counts = counts[:1]
    return space.along(space.table(counts, dtype), task.axes[side], len(task.inputs[0].shape))
