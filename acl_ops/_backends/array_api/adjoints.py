"""The backward halves of gradients, for where the library must differentiate or batch those."""

import math
from collections.abc import Iterator
from functools import reduce
from operator import add

import numpy as np

from acl_ops._backends.array_api import counts, polar
from acl_ops._backends.array_api.space import Array, Space
from acl_ops._core import dtypes
from acl_ops._core.geometry import Window, index_weights, place_weights
from acl_ops._core.operand import Shape
from acl_ops._core.pipeline.adjoints import (
    BorderAdjoint,
    ChoiceAdjoint,
    PolarAdjoint,
    SumAdjoint,
    have_few_holders,
)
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
        if holds.any() or not back:
            absent = space.along(space.table(~holds, "bool"), axis, x.ndim)
            yield space.put(absent, 0, space.take(x, axis, np.maximum(last - back, 0)))


def choice(space: Space, task: Task[ChoiceAdjoint], slopes: Array, indices: Array) -> list[Array]:
    if not have_few_holders(task.windows):
        return [_scattered_choices(space, task, slopes, indices)]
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


def _scattered_choices(
    space: Space, task: Task[ChoiceAdjoint], slopes: Array, indices: Array
) -> Array:
    """Take each index apart into a cell along each axis, and add the gradient there."""
    rest, starts = space.cast(indices, space.widest_integer), [0] * len(task.windows)
    weights = index_weights(task.windows, task.inputs[1].dtype)
    if task.inputs[1].dtype == "uint8":
        *weights, period = place_weights(task.windows)
        for number, (axis, window) in enumerate(zip(task.op.axes, task.windows, strict=True)):
            line = space.arange(window.outputs) * window.stride - window.before
            starts[number] = space.along(line, axis, slopes.ndim)
            rest = (rest - starts[number] * weights[number]) % period
    places = {}
    for axis, window, start, weight in zip(
        task.op.axes, task.windows, starts, weights, strict=True
    ):
        cells, rest = start + rest // weight, rest % weight
        # A window that chose no cell has a gradient of 0, but may have any index.
        places[axis] = space.put((cells < 0) | (cells >= window.length), 0, cells)
    work = dtypes.working_float(task.inputs[0].dtype)
    return _scattered(space, space.cast(slopes, work), task.outputs[0].shape, places)


def total(space: Space, task: Task[SumAdjoint], slopes: Array) -> list[Array]:
    work = dtypes.working_float(task.inputs[0].dtype)
    x = space.cast(slopes, work)
    if task.op.divides:
        x = x / counts.cells(space, task, task.op.count_padding, work)
    for axis, window in zip(task.op.axes, task.windows, strict=True):
        x = reduce(add, _holders(space, x, axis, window))
    return [x]


def border(space: Space, task: Task[BorderAdjoint], slopes: Array) -> list[Array]:
    xp, x = space.xp, slopes
    for axis, window in zip(task.op.axes, task.windows, strict=True):
        inner = space.cells(x, axis, window.before, window.length)
        ends = (0, window.before), (window.before + window.length, window.after)
        if task.op.border.copies and window.is_padded:
            copies = xp.concat([space.cells(x, axis, *end) for end in ends if end[1]], axis=axis)
            cells = np.concatenate([np.arange(count) + at - window.before for at, count in ends])
            originals = task.op.border.originals(cells, window.length)
            places = space.along(space.table(originals, space.widest_integer), axis, x.ndim)
            inner = inner + _scattered(space, copies, inner.shape, {axis: places})
        x = inner
    return [x]


def _scattered(space: Space, x: Array, shape: Shape, places: dict[int, Array]) -> Array:
    """An array of this shape, to which each element of `x` is added.

    An element keeps its place along each axis, unless `places` has another.
    """
    xp = space.xp
    flat: Array = 0
    for axis, length in enumerate(shape):
        own = space.along(space.arange(x.shape[axis]), axis, x.ndim)
        flat = flat * length + places.get(axis, own)
    flat, x = (xp.reshape(each, (-1,)) for each in (xp.broadcast_to(flat, x.shape), x))
    return xp.reshape(space.add_at(x, flat, math.prod(shape)), shape)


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
