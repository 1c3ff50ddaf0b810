"""Reducing the windows along one axis, in a number of steps that grows as log(window)."""

from collections.abc import Callable
from math import gcd
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from acl_ops._backends.array_api import borders
from acl_ops._backends.array_api.space import Array, Space
from acl_ops._core.geometry import Window, index_weights
from acl_ops._core.pipeline.pooling import Pool
from acl_ops._core.task import Task

#: Arrays that are reduced together, such as values and their indices.
Bundle: TypeAlias = tuple[Array, ...]
#: An associative function of an earlier and a later bundle.
Combine: TypeAlias = Callable[[Bundle, Bundle], Bundle]
#: Reduces the windows along one axis. A window whose size is symbolic is the whole axis.
Along: TypeAlias = Callable[[Bundle, int, Window], Bundle]


def cell_indices(space: Space, task: Task[Pool], ndim: int) -> Array:
    """The index of each input cell, ready to broadcast. One of "uint8" still has its high bits."""
    dtype = task.op.index_dtype
    counting = "int32" if dtype == "uint8" else space.widest_integer
    lines = zip(task.op.axes, task.windows, index_weights(task.windows, dtype), strict=True)
    return sum(
        weight * space.along(space.arange(window.length, counting), axis, ndim)
        for axis, window, weight in lines
    )


def by_shortcut(space: Space, op: Pool, x: Array) -> Array | None:
    """Pool through the space's shortcut: at once, or else the later axes before the first."""
    if space.shortcut is None:
        return None
    if results := space.shortcut(op, x):
        return results[0]
    if len(op.axes) == 1 or op.footprint:
        return None
    x = by_shortcut(space, op.over(slice(1, None)), x)
    return None if x is None else by_shortcut(space, op.over(slice(1)), x)


def reduce_all(
    space: Space, task: Task[Pool], bundle: Bundle, along: Along, *, idempotent: bool = False
) -> Bundle:
    """The last axis goes first, so that cells are combined in row-major order."""
    border = task.op.border
    for axis, window in zip(task.op.axes[::-1], task.windows[::-1], strict=True):
        if border:
            bundle = tuple(borders.extend(space, x, axis, window, border) for x in bundle)
            window = borders.inside(window)
        bundle = reduce_axis(space, bundle, axis, window, along, idempotent=idempotent)
    return bundle


def reduce_axis(
    space: Space, bundle: Bundle, axis: int, window: Window, along: Along, *, idempotent: bool
) -> Bundle:
    """Apply `along`, also to windows whose size or stride a graph computes as it runs.

    The number of halvings would depend on those, so each window's cells are gathered along a new
    axis, which is then reduced as a whole. `idempotent` is as for `reduce`.
    """
    is_whole = window.size is window.length and isinstance(window.outputs, int)
    if is_whole or (isinstance(window.size, int) and isinstance(window.stride, int)):
        return along(bundle, axis, window)
    xp, starts = space.xp, space.arange(window.outputs) * window.stride
    cells = starts[:, None] + space.arange(window.size)[None, :] * window.dilation

    def gathered(x: Array) -> Array:
        x = _pad_for_any_length(space, x, axis, window, idempotent)
        x = xp.take(x, xp.reshape(cells, (-1,)), axis=axis)
        return xp.reshape(x, (*x.shape[:axis], *cells.shape, *x.shape[axis + 1 :]))

    reduced = along(tuple(map(gathered, bundle)), axis + 1, Window(window.size, 1, window.size))
    return tuple(x[(*[slice(None)] * (axis + 1), 0, ...)] for x in reduced)


def reduce(
    space: Space, bundle: Bundle, axis: int, window: Window, combine: Combine, *, idempotent: bool
) -> Bundle:
    """Combine each window's input cells in order.

    Unless repeating a cell is harmless (`idempotent`), combining with 0 must be.
    """
    if window.is_symbolic:
        bundle = tuple(_pad_for_any_length(space, x, axis, window, idempotent) for x in bundle)
        return _reduce_by_halving(space, bundle, axis, 0, window, combine)
    window = window.trimmed()
    before, after = max(window.before, 0), window.after
    if before + after > 4 * (window.length + window.outputs):
        return _reduce_by_gathering(space, bundle, axis, window, combine)
    if idempotent:
        bundle = tuple(_pad_by_repeating(space, x, axis, window) for x in bundle)
    else:
        bundle = tuple(space.pad(x, axis, before, after, 0) for x in bundle)
    return _reduce_by_halving(space, bundle, axis, before - window.before, window, combine)


def _pad_by_repeating(space: Space, x: Array, axis: int, window: Window) -> Array:
    """Fill each padding cell with the nearest input cell of the windows that hold it.

    An identity such as -inf would tie with real cells, and take their index and gradient.
    """
    last, dilation = window.length - 1, window.dilation
    parts = [x]
    if window.before > 0:
        nearest = np.arange(-window.before, 0) % dilation
        parts.insert(0, space.take(x, axis, np.minimum(nearest, last)))
    if window.after:
        nearest = last - -np.arange(1, window.after + 1) % dilation
        parts.append(space.take(x, axis, np.maximum(nearest, 0)))
    return space.xp.concat(parts, axis=axis) if len(parts) > 1 else x


def _pad_for_any_length(
    space: Space, x: Array, axis: int, window: Window, idempotent: bool
) -> Array:
    """Pad as `reduce` does, from the first window's start to the last one's end."""
    xp, last, dilation = space.xp, window.length - 1, window.dilation
    cells = space.arange(window.before + window.reach) - window.before
    early, late = cells < 0, cells > last
    nearest = xp.where(early, cells % dilation, cells)
    nearest = xp.where(late, cells - (cells - last + dilation - 1) // dilation * dilation, nearest)
    # A cell that no window holds may have none to stand for it.
    x = xp.take(x, space.put((nearest < 0) | (nearest > last), 0, nearest), axis=axis)
    return x if idempotent else space.put(space.along(early | late, axis, x.ndim), 0, x)


def _reduce_by_halving(
    space: Space, bundle: Bundle, axis: int, first: int, window: Window, combine: Combine
) -> Bundle:
    """Pair up neighbouring taps, which leaves a window of half the size, until one is left.

    Only pairs that some window uses are formed. Sums are pairwise, so they do not drift.
    """
    outputs, size, dilation = window.outputs, window.size, window.dilation
    stride = window.stride if window.is_symbolic or outputs > 1 else 0

    def run(start: int, count: int, step: int) -> Bundle:
        return tuple(space.cells(x, axis, first + start, count, step) for x in bundle)

    tail: Bundle = ()
    while True:
        if size % 2:
            odd = run((size - 1) * dilation, outputs, stride)
            tail = combine(odd, tail) if tail else odd
        size //= 2
        if not size:
            return tail
        step = gcd(stride, 2 * dilation) if size > 1 else max(stride, 1)
        count = ((outputs - 1) * stride + (size - 1) * 2 * dilation) // step + 1
        bundle = combine(run(0, count, step), run(dilation, count, step))
        first, stride, dilation = 0, stride // step, 2 * dilation // step


def _reduce_by_gathering(
    space: Space, bundle: Bundle, axis: int, window: Window, combine: Combine
) -> Bundle:
    """Reduce windows whose padding is far larger than the data, without making the padding.

    Each window joins one run of 2**bit cells for each bit of its count.
    """
    firsts, counts = window.taps_between(0, window.length)

    def select(condition: NDArray[np.bool_], chosen: Bundle, others: Bundle) -> Bundle:
        line = space.along(space.table(condition, "bool"), axis, chosen[0].ndim)
        return tuple(space.xp.where(line, a, b) for a, b in zip(chosen, others, strict=True))

    tail: Bundle = ()
    length = window.length
    for bit in range(int(counts.max()).bit_length()):
        if bit:
            gap = window.dilation << bit - 1
            length -= gap
            earlier, later = (
                tuple(space.cells(x, axis, at, length) for x in bundle) for at in (0, gap)
            )
            bundle = combine(earlier, later)
        higher, lower = np.divmod(counts, 2 << bit)
        used = lower >> bit != 0
        starts = np.where(used, firsts + higher * (2 << bit) * window.dilation, 0)
        run = tuple(space.take(x, axis, starts) for x in bundle)
        if tail:
            run = select(used, select(lower != 1 << bit, combine(run, tail), run), tail)
        tail = run
    return tail
