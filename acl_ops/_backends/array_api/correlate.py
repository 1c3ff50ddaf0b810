"""Weighted sums."""

import math
from functools import reduce
from operator import add, or_

import numpy as np

from acl_ops._backends.array_api import borders
from acl_ops._backends.array_api.order import Order
from acl_ops._backends.array_api.sample import missing_cells
from acl_ops._backends.array_api.space import Array, Space
from acl_ops._core import dtypes
from acl_ops._core.pipeline.correlate import Correlate, Filter, Weights
from acl_ops._core.task import Task


def correlate(space: Space, task: Task[Correlate], x: Array) -> list[Array]:
    op, source, result = task.op, task.inputs[0].dtype, task.outputs[0].dtype
    order = Order(space, source)
    if op.border.mode != "valid":
        cval = op.border.value
        border = op.border._replace(value=None if cval is None else order.enter_number(cval))
        x = order.leave(borders.pad(space, order.enter(x), op.axes, task.windows, border))
    cells = space.cast(x, "int16" if result == "int16" else dtypes.working_float(result))
    if not op.has_missing_cells:
        return [_filtered(space, task, factors, cells) for factors in op.filters]
    lost = missing_cells(order, x, op.holes.nodata, op.omit_nan)
    cells = space.put(lost, 0, cells)
    for axis, window in zip(op.axes, task.windows, strict=True):
        taps = [space.cells(lost, axis, tap, window.outputs) for tap in range(window.size)]
        lost = reduce(or_, taps)
    return [space.put(lost, math.nan, _filtered(space, task, each, cells)) for each in op.filters]


def _filtered(space: Space, task: Task[Correlate], factors: Filter, x: Array) -> Array:
    """Apply a filter to an input that has its border."""
    for weights in factors:
        x = _weighted(space, task, weights, x)
    return x


def _weighted(space: Space, task: Task[Correlate], weights: Weights, x: Array) -> Array:
    """Opposite cells whose weights have one size are added or subtracted first."""

    def tap(number: int) -> Array:
        cells, places = x, np.unravel_index(number, weights.shape)
        for axis, window, side, place in zip(
            task.op.axes, task.windows, weights.shape, places, strict=True
        ):
            cells = space.cells(cells, axis, int(place), window.outputs) if side > 1 else cells
        return cells

    def scaled(weight: float, cells: Array) -> Array:
        return cells if weight == 1 else cells * (int(weight) if weight.is_integer() else weight)

    line, terms = weights.cells.ravel().tolist(), []
    for first in range((len(line) + 1) // 2):
        last = len(line) - 1 - first
        if first < last and abs(line[first]) == abs(line[last]) != 0:
            pair = tap(last) + tap(first) if line[first] == line[last] else tap(last) - tap(first)
            terms.append(scaled(line[last], pair))
        else:
            terms += [scaled(line[at], tap(at)) for at in sorted({first, last}) if line[at]]
    return reduce(add, terms) if terms else space.xp.zeros_like(tap(0))
