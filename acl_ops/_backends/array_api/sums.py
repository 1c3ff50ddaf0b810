"""Sum, average and RMS pooling."""

import math
from functools import partial, reduce
from operator import mul
from typing import Any

from numpy.typing import NDArray

from acl_ops._backends.array_api import integers, windows
from acl_ops._backends.array_api.space import Array, Space, working_float
from acl_ops._backends.array_api.windows import Bundle
from acl_ops._core import dtypes
from acl_ops._core.ops.pooling import Pool
from acl_ops._core.statistics import Total
from acl_ops._core.task import Task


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
        mean = sums / _divisor(space, task, work)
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
    for axis, window in zip(task.op.axes, task.windows, strict=True):
        (x,) = windows.reduce(space, (x,), axis, window, _add, idempotent=False)
    return x


def _add(earlier: Bundle, later: Bundle) -> Bundle:
    return (earlier[0] + later[0],)


def _rounded_mean(space: Space, task: Task[Pool], x: Array) -> Array:
    largest = (
        math.prod(w.size for w in task.windows) if task.op.count_padding else _most_cells(task)
    )
    digits = integers.split(space, x, task.inputs[0].dtype, _most_cells(task), largest)
    sums = digits.summed(partial(_window_sums, space, task))
    return integers.divide_to_nearest(space, sums, _divisor(space, task, digits.dtype))


def _most_cells(task: Task[Pool]) -> int:
    return math.prod(min(window.size, window.length) for window in task.windows)


def _divisor(space: Space, task: Task[Pool], dtype: str) -> Array:
    counted = (
        _along(
            space,
            task,
            number,
            w.input_counts() + task.op.count_padding * w.padding_counts(),
            dtype,
        )
        for number, w in enumerate(task.windows)
    )
    return reduce(mul, counted)


def _padding_area(space: Space, task: Task[Pool], dtype: str) -> Array:
    """Added up from its parts, since the difference of two large areas would cancel."""
    inside: Array = 1
    padding: Array = 0
    for number, window in enumerate(task.windows):
        within, beyond = (
            _along(space, task, number, counts, dtype)
            for counts in (window.input_counts(), window.padding_counts())
        )
        inside, padding = within * inside, (within + beyond) * padding + beyond * inside
    return padding


def _along(space: Space, task: Task[Pool], number: int, counts: NDArray[Any], dtype: str) -> Array:
    """A count for each window of one axis, ready to broadcast."""
    if counts.min() == counts.max():
        counts = counts[:1]
    return space.along(space.table(counts, dtype), task.op.axes[number], len(task.inputs[0].shape))
