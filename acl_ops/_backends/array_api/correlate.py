"""Sums by fixed weights."""

import math
from collections.abc import Sequence
from functools import reduce
from operator import or_

import numpy as np

from acl_ops._backends.array_api import borders
from acl_ops._backends.array_api.order import Order
from acl_ops._backends.array_api.sample import missing_cells
from acl_ops._backends.array_api.space import Array, Space
from acl_ops._core import dtypes
from acl_ops._core.geometry import Border
from acl_ops._core.pipeline.correlate import Correlate, Filter, Weights, working_dtype
from acl_ops._core.task import Task


def correlate(space: Space, task: Task[Correlate], x: Array) -> list[Array]:
    op, source, result = task.op, task.inputs[0].dtype, task.outputs[0].dtype
    order = Order(space, source)
    if op.border.mode != "valid":
        cval = op.border.value
        border = op.border._replace(value=None if cval is None else order.enter_number(cval))
        x = order.leave(borders.pad(space, order.enter(x), op.axes, task.windows, border))
    if op.is_sobel and result == "int16":
        return [_filtered(space, task, each, space.cast(x, result)) for each in op.filters]
    cells = space.cast(x, dtypes.narrowed(working_dtype(task), space.lacking))
    if not op.has_missing_cells:
        return [stored(space, _filtered(space, task, each, cells), result) for each in op.filters]
    lost = missing_cells(order, x, op.holes.nodata, op.omit_nan)
    cells = space.put(lost, 0, cells)
    for axis, window in zip(op.axes, task.windows, strict=True):
        taps = [space.cells(lost, axis, tap, window.outputs) for tap in range(window.size)]
        lost = reduce(or_, taps)
    return [space.put(lost, math.nan, _filtered(space, task, each, cells)) for each in op.filters]


def stored(space: Space, y: Array, dtype: str) -> Array:
    """Sums that a cast to this dtype leaves rounded and saturated."""
    if dtype in dtypes.FLOATS:
        return y
    least, greatest = map(float, dtypes.integer_range(dtype))
    return space.cast(space.xp.round(space.xp.clip(y, least, greatest)), "int32")


def _filtered(space: Space, task: Task[Correlate], factors: Filter, x: Array) -> Array:
    """Apply a filter to an input that has its border."""
    waiting = set(range(len(task.windows)))
    for weights in factors:
        numbers = {number for number, side in enumerate(weights.shape) if side > 1}
        x, waiting = _weighted(space, task, weights, numbers, x), waiting - numbers
    return _tap(space, task, dict.fromkeys(waiting, 0), x)


def _tap(space: Space, task: Task[Correlate], places: dict[int, int], x: Array) -> Array:
    """The cell of each window that has these places along the axes of these numbers."""
    for number, place in places.items():
        window = task.windows[number]
        x = space.cells(x, task.op.axes[number], place, window.outputs, window.stride)
    return x


def _weighted(
    space: Space, task: Task[Correlate], weights: Weights, numbers: set[int], x: Array
) -> Array:
    line, is_sobel = weights.cells.ravel(), task.op.is_sobel
    if space.shortcut and numbers and not is_sobel:
        factor = _of_one_factor(task, weights, sorted(numbers), dtypes.name_of(x.dtype))
        if quick := space.shortcut(factor, x):
            return quick[0]

    def cells(tap: int) -> Array:
        places = np.unravel_index(tap, weights.shape)
        return _tap(space, task, {number: int(places[number]) for number in numbers}, x)

    def term(tap: int) -> Array:
        weight = line[tap].item()
        # Sobel's weights must keep integers whole.
        return cells(tap) if weight == 1 else cells(tap) * (int(weight) if is_sobel else weight)

    def total(taps: Sequence[int]) -> Array:
        """A sum by halves, whose error grows only with the logarithm of the number of taps."""
        if len(taps) == 1:
            return term(taps[0])
        if len(taps) == 2 and abs(weight := line[taps[1]].item()) < 1:
            # XLA would rewrite `a/2 + b/2` as `(a + b)/2`, which can overflow. This rounds alike.
            return term(taps[0]) - cells(taps[1]) * -weight
        half = len(taps) // 2
        return total(taps[:half]) + total(taps[half:])

    taps = np.flatnonzero(line).tolist()
    # The kernels of Sobel add its two outer cells first.
    taps = [taps[1], *taps[::2]] if is_sobel and len(taps) == 3 else taps
    return total(taps) if taps else space.xp.zeros_like(cells(0))


def _of_one_factor(
    task: Task[Correlate], weights: Weights, numbers: list[int], dtype: str
) -> Correlate:
    """The Op that applies a factor along the axes of these numbers, which have their border."""
    return Correlate(
        axes=tuple(task.op.axes[n] for n in numbers),
        filters=((weights._replace(shape=tuple(weights.shape[n] for n in numbers)),),),
        border=Border("valid"),
        padding=((0, 0),) * len(numbers),
        strides=tuple(task.windows[n].stride for n in numbers),
        dtype=dtype,
    )
