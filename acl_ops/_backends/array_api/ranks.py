"""Quantiles and majorities, by sorting each window's cells."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from acl_ops._backends.array_api import integers
from acl_ops._backends.array_api.sample import ArraySample
from acl_ops._backends.array_api.space import Array, Space
from acl_ops._backends.array_api.windows import cell_indices
from acl_ops._core import dtypes
from acl_ops._core.geometry import Window
from acl_ops._core.operand import replaced
from acl_ops._core.pipeline.pooling import Rank
from acl_ops._core.statistics import MIN, Quantile

#: Windows are sorted in batches of about so many cells.
_MOST_CELLS = 1 << 24


class _Lineup(NamedTuple):
    """Each window's cells along a last axis, which the methods keep with length 1."""

    space: Space
    #: The cells in row-major order. Those that are not valid have the greatest value.
    cells: Array
    ranked: Array
    valid: Array
    count: Array
    #: Whether it matters which of equal cells is taken.
    has_gradient: bool

    def places(self) -> Array:
        """The numbers from 0 along the last axis, ready to broadcast."""
        ndim = self.cells.ndim
        return self.space.along(self.space.arange(self.cells.shape[-1]), ndim - 1, ndim)

    def at(self, rank: Array) -> Array:
        """The cell of this rank in stable order."""
        if self.has_gradient:
            return _pick(self.space, self.cells, self.place_of(rank))
        return _pick(self.space, self.ranked, rank)

    def place_of(self, rank: Array) -> Array:
        """Where in its window the cell of this rank in stable order is."""
        space, xp = self.space, self.space.xp
        value = _pick(space, self.ranked, rank)
        equals = self.valid & (self.cells == value)
        counting = space.dtype(space.widest_integer)
        turns = xp.cumulative_sum(xp.astype(equals, counting), axis=-1, dtype=counting)
        is_chosen = equals & (turns == rank + 1 - _count(space, self.cells < value))
        return xp.max(space.put(~is_chosen, 0, self.places()), axis=-1, keepdims=True)

    def commonest(self) -> Array:
        """The rank of the first cell of the first longest run of equal ones."""
        space, xp = self.space, self.space.xp
        ranks, line = self.places(), space.arange(self.ranked.shape[-1])
        previous = xp.take(self.ranked, space.put(line == 0, 0, line - 1), axis=-1)
        is_start = ((self.ranked != previous) | (ranks == 0)) & (ranks < self.count)
        starts = xp.sort(xp.where(is_start, ranks, self.count), axis=-1, stable=False)
        count = xp.broadcast_to(self.count, (*starts.shape[:-1], 1))
        lengths = xp.concat([starts[..., 1:], count], axis=-1) - starts
        is_longest = lengths == xp.max(lengths, axis=-1, keepdims=True)
        return xp.min(xp.where(is_longest, starts, count), axis=-1, keepdims=True)


def pool(sample: ArraySample) -> list[Array]:
    """The quantiles or majorities, and then any indices and remainders."""
    return _in_batches(sample, sample.order.enter(sample.x), sample.task.windows)


def _in_batches(sample: ArraySample, x: Array, windows: Sequence[Window]) -> list[Array]:
    axes = sample.task.op.axes
    if any(window.is_symbolic for window in windows):
        return _of_windows(sample, x, windows)
    has_all_taps = sample.task.op.footprint is not None
    lengths = [w.outputs * (w.size if has_all_taps else min(w.size, w.length)) for w in windows]
    cells = math.prod(n for n in replaced(x.shape, axes, lengths) if isinstance(n, int))
    number = max(range(len(axes)), key=lambda number: windows[number].outputs)
    whole = windows[number]
    if cells <= _MOST_CELLS or whole.outputs == 1:
        return _of_windows(sample, x, windows)
    half = whole.outputs // 2
    later = whole._replace(outputs=whole.outputs - half, before=-whole.start(half))
    halves = [
        _in_batches(sample, x, replaced(windows, [number], [part]))
        for part in (whole._replace(outputs=half), later)
    ]
    return [sample.space.xp.concat(pair, axis=axes[number]) for pair in zip(*halves, strict=True)]


def _of_windows(sample: ArraySample, x: Array, windows: Sequence[Window]) -> list[Array]:
    space, xp, task, order = sample.space, sample.space.xp, sample.task, sample.order
    cells, valid = _gather(sample, x, windows)
    is_float, has_nan = order.dtype in dtypes.FLOATS, None
    left_out = ~valid
    if is_float and not task.op.omit_nan:
        # Libraries do not agree where NaN sorts.
        has_nan = xp.any(xp.isnan(cells) & valid, axis=-1, keepdims=True)
        left_out = left_out | xp.isnan(cells)
    cells = space.put(left_out, order.enter_number(MIN.identity(order.dtype)), cells)
    ranked, count = xp.sort(cells, axis=-1, stable=False), _count(space, valid)
    lineup = _Lineup(space, cells, ranked, valid, count, is_float and space.differentiable)
    op, remainders = task.op, None
    assert isinstance(op, Rank)
    if isinstance(op.statistic, Quantile):
        gaps = space.put(count == 0, 0, count - 1)
        most = cells.shape[-1] if isinstance(cells.shape[-1], int) else None
        lower, remainders = integers.scaled(space, gaps, *op.position, most)
        upper = lower + space.cast(remainders != 0, space.widest_integer)
        ranks = [lower, upper]
        result = _interpolated(sample, op, lineup.at(lower), lineup.at(upper), remainders)
    else:
        ranks = [lineup.commonest()]
        result = order.leave(lineup.at(ranks[0]))
    results = [result if has_nan is None else space.put(has_nan, math.nan, result)]
    if task.op.indices:
        indices, _ = _gather(sample, cell_indices(space, task, x.ndim), windows)
        indices = xp.broadcast_to(indices, cells.shape)
        results += [_pick(space, indices, lineup.place_of(rank)) for rank in ranks[: op.choices]]
    if op.gives_remainders:
        results.append(xp.broadcast_to(remainders, result.shape))
    return [each[..., 0] for each in results]


def _gather(sample: ArraySample, x: Array, windows: Sequence[Window]) -> tuple[Array, Array]:
    """Each window's cells along a new last axis, and which are valid, ready to broadcast."""
    space, xp, axes, ndim = sample.space, sample.space.xp, sample.task.op.axes, x.ndim
    footprint = sample.task.op.footprint
    taps = [_taps(space, window, keeps_all=footprint is not None) for window in windows]

    def laid_out(table: Array, number: int) -> Array:
        places = axes[number], ndim + number
        index = replaced([None] * (ndim + len(axes)), places, [slice(None)] * 2)
        return table[index]

    def gathered(x: Array) -> Array:
        for axis, (cells, _) in zip(axes, taps, strict=True):
            x = space.take_table(x, axis, cells)
            x = xp.permute_dims(x, (*range(axis + 1), *range(axis + 2, x.ndim), axis + 1))
        return x

    def flattened(x: Array) -> Array:
        x = xp.reshape(x, (*x.shape[:ndim], math.prod(x.shape[ndim:])))
        return space.take(x, ndim, np.flatnonzero(footprint.cells)) if footprint else x

    valid = None if sample.missing is None else gathered(~sample.missing)
    for number, (_, is_input) in enumerate(taps):
        valid = laid_out(is_input, number) if valid is None else valid & laid_out(is_input, number)
    return flattened(gathered(x)), flattened(valid)


def _taps(space: Space, window: Window, keeps_all: bool) -> tuple[Array, Array]:
    """For each window, the cell of every tap, and whether it is input.

    Unless it `keeps_all` in their places, each window begins at its first input cell.
    """
    if keeps_all or window.is_symbolic:
        starts = space.arange(window.outputs) * window.stride - window.before
        cells = starts[:, None] + space.arange(window.size)[None, :] * window.dilation
        is_input = (cells >= 0) & (cells < window.length)
    else:
        firsts, counts = window.taps_between(0, window.length)
        taps = space.arange(max(int(counts.max()), 1))[None, :]
        cells = space.table(firsts, space.widest_integer)[:, None] + taps * window.dilation
        is_input = taps < space.table(counts, space.widest_integer)[:, None]
    return space.put(~is_input, 0, cells), is_input


def _interpolated(
    sample: ArraySample, op: Rank, low: Array, high: Array, remainders: Array
) -> Array:
    """The points so far from the lower cells to the upper ones, in parts of the denominator."""
    space, xp, order = sample.space, sample.space.xp, sample.order
    result, denominator = sample.task.outputs[0].dtype, op.position.denominator
    work = dtypes.working_float(order.dtype, result)
    if order.dtype in dtypes.FLOATS:
        low, high = space.cast(low, work), space.cast(high, work)
        of_low, of_high = (
            space.cast(parts, work) / denominator
            for parts in (denominator - remainders, remainders)
        )
        # An infinity times a weight of 0 would be NaN.
        mixed = low * of_low + space.put(remainders == 0, -0.0, high) * of_high
        # Rounding can take that past close cells. Unlike a clip, this keeps the gradient.
        is_outside = (mixed < low) | (mixed > high)
        return sample.floats_off_nodata(xp.where(is_outside, low + (high - low) * of_high, mixed))
    floor, rest = integers.between(space, low, high, remainders, denominator)
    if result in dtypes.FLOATS:
        return space.cast(order.leave(floor), work) + space.cast(rest, work) / denominator
    is_up = rest + space.cast(floor & 1, space.widest_integer) > denominator - rest
    return sample.integers_off_nodata(order.leave(floor + xp.astype(is_up, floor.dtype)), is_up)


def _count(space: Space, truths: Array) -> Array:
    dtype = space.dtype(space.widest_integer)
    return space.xp.sum(space.cast(truths, "uint8"), axis=-1, dtype=dtype, keepdims=True)


def _pick(space: Space, x: Array, places: Array) -> Array:
    places = space.xp.broadcast_to(places, (*x.shape[:-1], 1))
    return space.xp.take_along_axis(x, places, axis=x.ndim - 1)
