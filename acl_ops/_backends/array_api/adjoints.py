"""The backward halves of gradients, for where the library must differentiate or batch those."""

import math
from collections.abc import Iterator
from functools import reduce
from operator import add

import numpy as np

from acl_ops._backends.array_api import counts, polar
from acl_ops._backends.array_api.space import Array, Space
from acl_ops._core import dtypes
from acl_ops._core.geometry import Window, index_weights
from acl_ops._core.ops.adjoints import ChoiceAdjoint, PolarAdjoint, SobelAdjoint, SumAdjoint
from acl_ops._core.task import Task


def _holders(space: Space, x: Array, axis: int, window: Window) -> Iterator[Array]:
    """Spread `x`, which has an element for each window, over the cells that the windows hold.

    Each array that it yields has an element for each cell: that of one more of the windows that
    hold the cell, or 0. At stride 1 they come in the order of the taps.
    """
    if window.stride == 1 and window.span <= window.length:
        before, after = window.span - 1 - window.before, window.length + window.before
        x = space.pad(x, axis, max(before, 0), max(after - window.outputs, 0), 0)
        for tap in range(window.size):
            first = max(before, 0) + window.before - tap * window.dilation
            yield space.cells(x, axis, first, window.length)
        return
    if window.is_global:
        yield space.xp.broadcast_to(x, (*x.shape[:axis], window.length, *x.shape[axis + 1 :]))
        return
    cells = np.arange(window.length) + window.before
    last = np.minimum(cells // window.stride, window.outputs - 1)
    for back in range(min(-(-window.span // window.stride), window.outputs)):
        distances = cells - (last - back) * window.stride
        holds = (last >= back) & (distances < window.span) & (distances % window.dilation == 0)
        if holds.any():
            absent = space.along(space.table(~holds, "bool"), axis, x.ndim)
            yield space.put(absent, 0, space.take(x, axis, np.maximum(last - back, 0)))


def choice(space: Space, task: Task[ChoiceAdjoint], slopes: Array, indices: Array) -> list[Array]:
    dtype, own = task.inputs[1].dtype, 0
    counting = "int32" if dtype == "uint8" else dtype
    weights = index_weights(task.windows, dtype)
    pairs = [(space.cast(slopes, dtypes.working_float(task.inputs[0].dtype)), indices)]
    for axis, window, weight in zip(task.op.axes, task.windows, weights, strict=True):
        own = own + weight * space.along(space.arange(window.length, counting), axis, slopes.ndim)
        pairs = [
            moved
            for pair in pairs
            for moved in zip(*(_holders(space, x, axis, window) for x in pair), strict=True)
        ]
    own = space.cast(own & 255 if dtype == "uint8" else own, dtype)
    return [reduce(add, (space.put(chosen != own, 0, share) for share, chosen in pairs))]


def total(space: Space, task: Task[SumAdjoint], slopes: Array) -> list[Array]:
    work = dtypes.working_float(task.inputs[0].dtype)
    x = space.cast(slopes, work)
    if task.op.divides:
        x = x / counts.cells(space, task, task.op.count_padding, work)
    for axis, window in zip(task.op.axes, task.windows, strict=True):
        x = reduce(add, _holders(space, x, axis, window))
    return [x]


def sobel(space: Space, task: Task[SobelAdjoint], of_gx: Array, of_gy: Array) -> list[Array]:
    mode = task.op.border.mode

    def spread(x: Array, number: int, weights: dict[int, int]) -> Array:
        """Spread gradients along one axis, given the weight of each tap that has one."""
        axis, length = task.op.axes[number], task.windows[number].length
        x = reduce(add, (w * space.pad(x, axis, tap, 2 - tap, 0) for tap, w in weights.items()))
        if mode == "valid":
            return x
        inner = space.cells(x, axis, 1, length)
        if mode == "constant":
            return inner
        inset = int(mode == "mirror" and length > 1)
        for outside, cell in (0, inset), (length + 1, length - 1 - inset):
            copy = space.cells(x, axis, outside, 1)
            inner = inner + space.pad(copy, axis, cell, length - 1 - cell, 0)
        return inner

    difference, smoothing = {0: -1, 2: 1}, {0: 1, 1: 2, 2: 1}
    of_gx, of_gy = (
        space.cast(x, dtypes.working_float(task.inputs[0].dtype)) for x in (of_gx, of_gy)
    )
    of_gx, of_gy = spread(of_gx, 0, smoothing), spread(of_gy, 0, difference)
    return [spread(of_gx, 1, difference) + spread(of_gy, 1, smoothing)]


def of_polar(space: Space, task: Task[PolarAdjoint], *inputs: Array) -> list[Array]:
    op, xp = task.op, space.xp
    *slopes, x, y = (
        space.cast(each, dtypes.working_float(task.outputs[0].dtype)) for each in inputs
    )
    origin, x, y = polar.off_origin(space, x, y)
    length = xp.hypot(x, y)
    cosine, sine = x / length, y / length
    of_x = of_y = 0
    if op.norm is not None:
        of_x, of_y = (xp.sign(x), xp.sign(y)) if op.norm == "l1" else (cosine, sine)
        of_x, of_y = slopes[0] * of_x, slopes[0] * of_y
    if op.phase:
        turning = slopes[-1] * (180 / math.pi if op.degrees else 1) / length
        of_x, of_y = of_x - turning * sine, of_y + turning * cosine
    return [space.put(origin, 0, of_x), space.put(origin, 0, of_y)]
