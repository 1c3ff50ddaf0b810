"""Sum, average and RMS pooling."""

import math
from functools import partial, reduce
from operator import mul
from typing import Any

from acl_ops._backends.array_api import integers, windows
from acl_ops._backends.array_api.space import Array, Space, working_float
from acl_ops._backends.array_api.windows import Bundle
from acl_ops._core import dtypes
from acl_ops._core.geometry import Window
from acl_ops._core.ops.pooling import Pool
from acl_ops._core.statistics import SUM, Total
from acl_ops._core.task import Task

#: Taken as the most cells of a whole plane whose size is symbolic: a terabyte of bytes.
_MOST_CELLS_OF_ANY_PLANE = 2**40


def pool(space: Space, task: Task[Pool], x: Array) -> list[Array]:
    source, result = task.inputs[0].dtype, task.outputs[0].dtype
    statistic = task.op.statistic
    assert isinstance(statistic, Total)
    total = partial(_window_sums, space, task)
    if result in dtypes.INTEGERS:
        if not statistic.divides:
            return [total(space.cast(x, space.widest_integer))]
        return [_rounded_mean(space, task, x)]

    # The squares of wide integers would overflow float32.
    wide = "float32" if "float64" in space.lacking else dtypes.float_for(source)
    work = working_float(wide, result)
    present = None
    if source in dtypes.FLOATS or statistic.squares:
        x = space.cast(x, work)
        if task.op.omit_nan:
            present = ~space.xp.isnan(x)
            x = space.put(~present, 0, x)
        sums = total(x * x if statistic.squares else x)
    else:
        digits = integers.split(space, x, source, _most_cells(task))
        sums = integers.to_float(space, digits.summed(total), work)
    if not statistic.divides:
        return [sums]

    if present is None:
        mean = sums / divisors(space, task, work)
    else:
        counts = total(space.cast(present, integers.counting_dtype(space, _most_cells(task))))
        empty, divisor = counts == 0, space.cast(counts, work)
        if task.op.count_padding:
            divisor = divisor + _padding_area(space, task, work)
        mean = sums / space.put(empty, 1, divisor)
    if statistic.squares:
        # The root's slope at 0 is infinite, and would reach the gradient as NaN.
        zero = mean == 0
        mean = space.put(zero, 0, space.xp.sqrt(space.put(zero, 1, mean)))
    return [mean if present is None else space.put(empty, math.nan, mean)]


def _window_sums(space: Space, task: Task[Pool], x: Array) -> Array:
    plain = task.op.but(statistic=SUM, dtype=None, omit_nan=False)
    if (sums := windows.by_shortcut(space, plain, x)) is not None:
        return sums
    for axis, window in zip(task.op.axes, task.windows, strict=True):
        if isinstance(window.size, int):
            (x,) = windows.reduce(space, (x,), axis, window, _add, idempotent=False)
        else:
            x = space.xp.sum(x, axis=axis, dtype=x.dtype, keepdims=True)
    return x


def _add(earlier: Bundle, later: Bundle) -> Bundle:
    return (earlier[0] + later[0],)


def _rounded_mean(space: Space, task: Task[Pool], x: Array) -> Array:
    largest = _most_cells(task, with_padding=task.op.count_padding)
    digits = integers.split(space, x, task.inputs[0].dtype, _most_cells(task), largest)
    sums = digits.summed(partial(_window_sums, space, task))
    return integers.divide_to_nearest(space, sums, divisors(space, task, digits.dtype))


def _most_cells(task: Task[Pool], with_padding: bool = False) -> int:
    if not all(isinstance(window.size, int) for window in task.windows):
        return _MOST_CELLS_OF_ANY_PLANE
    return math.prod(
        w.size if with_padding or w.is_symbolic else min(w.size, w.length) for w in task.windows
    )


def divisors(space: Space, task: Task[Any], dtype: str) -> Array:
    """For a task whose Op has `count_padding`."""
    return reduce(mul, _counts(space, task, task.op.count_padding, dtype))


def _padding_area(space: Space, task: Task[Pool], dtype: str) -> Array:
    """Added up from its parts, since the difference of two large areas would cancel."""
    inside: Array = 1
    padding: Array = 0
    lines = (_counts(space, task, padded, space.widest_integer) for padded in (False, True))
    for within, whole in zip(*lines, strict=True):
        within, beyond = space.cast(within, dtype), space.cast(whole - within, dtype)
        inside, padding = within * inside, (within + beyond) * padding + beyond * inside
    return padding


def _counts(space: Space, task: Task[Any], padded: bool, dtype: str) -> list[Array]:
    """For each axis, how many cells its windows have, ready to broadcast."""
    return [
        space.along(_count_cells(space, window, padded, dtype), axis, len(task.inputs[0].shape))
        for axis, window in zip(task.op.axes, task.windows, strict=True)
    ]


def _count_cells(space: Space, window: Window, padded: bool, dtype: str) -> Array:
    low, high = (-window.before, window.length + window.after) if padded else (0, window.length)
    if not window.is_symbolic:
        counts = window.taps_between(low, high)[1]
        return space.table(counts[:1] if counts.min() == counts.max() else counts, dtype)
    starts = space.arange(window.outputs) * window.stride - window.before
    cells = starts[:, None] + space.arange(window.size) * window.dilation
    counted = space.cast((cells >= low) & (cells < high), space.widest_integer)
    return space.cast(space.xp.sum(counted, axis=1), dtype)
