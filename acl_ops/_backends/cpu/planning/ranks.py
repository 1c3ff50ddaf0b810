"""Medians, majorities and the indices of extremes in a chain. They all work on keys."""

import math
from typing import Any

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.planning import holes, ports, reducing, reductions, totals
from acl_ops._backends.cpu.planning.chain import Chain, Converted, Strip
from acl_ops._backends.cpu.planning.holes import Census
from acl_ops._backends.cpu.records.constants import (
    BINS,
    SWEPT_COLUMNS,
    BetweenConstants,
    IndexConstants,
)
from acl_ops._core import dtypes
from acl_ops._core.statistics import MAX, MIN, Extreme, Majority, Median
from acl_ops._core.task import Task

#: By the size of a key, the most taps for which ranking a vector of windows beats ranking each
#: by itself. A median's time grows with taps times bits, and its counts must fit a lane. A
#: majority's grows with the square of the taps.
_MOST_TAPS_OF_MEDIAN = {1: 255, 2: 4096, 4: 1024, 8: 27}
_MOST_TAPS_OF_MAJORITY = {1: 81, 2: 400, 4: 225, 8: 81}
#: From so many taps on, `sweeping` is quicker than either. Its counts have 16 bits.
_SWEPT_TAPS = range(100, 1 << 16)
#: Rows of fewer windows than this leave too many lanes idle for that, unless windows are small.
_LEAST_IN_A_ROW, _SMALL_WINDOW = 4, 27
#: By the size of a key, the most cells of a window that is copied whole. A larger one overlaps no
#: other and outweighs its histogram, into which it is counted a chunk at a time.
_MOST_COPIED_CELLS = {1: 1 << 16, 2: 1 << 18}


def suits_histograms(task: Task[Any]) -> bool:
    """Whether a median or majority can take its windows in chunks, by adding up histograms."""
    cells = math.prod(window.size for window in task.windows)
    return cells > _MOST_COPIED_CELLS.get(task.inputs[0].itemsize, math.inf)


def median(census: Census, statistic: Median, target: Strip) -> None:
    chain, dtype = census.chain, census.dtype
    if _filter(census, target):
        return
    low, high = _ranked(census, "median", _MOST_TAPS_OF_MEDIAN)
    if (census.common_count or 0) % 2 and target.dtype == dtype:
        _unkey(chain, low, target)
        return
    if dtype not in dtypes.FLOATS:
        nearest = chain.like(low, low.dtype)
        kernel = ports.kernel("finishing", f"between {low.itemsize}", _nodata_key(census))
        chain.map("between", kernel, [low, high], [nearest])
        if target.dtype == dtype:
            _unkey(chain, nearest, target)
            return
    lane = dtypes.working_float(dtypes.float_for(dtype), target.dtype)
    ends = [Converted(_unkey(chain, x, chain.like(x, dtype)), lane) for x in (low, high)]
    kernel = ports.kernel("finishing", f"halfway {lane}", totals.avoiding(census.op, target.dtype))
    chain.map("halfway", kernel, ends, [Converted(target, lane)])


def _nodata_key(census: Census) -> BetweenConstants:
    """For integer cells. The keys of unsigned ones are shifted down into the signed range."""
    dtype, nodata = census.dtype, census.op.holes.nodata
    if nodata is None or dtype == "bool":
        return BetweenConstants(avoids=False, nodata=0)
    shift = 1 << 8 * dtypes.ITEMSIZE[dtype] - 1 if dtype in dtypes.UNSIGNED else 0
    return BetweenConstants(avoids=True, nodata=int(nodata) - shift)


def majority(census: Census, statistic: Majority, target: Strip) -> None:
    (keys,) = _ranked(census, "majority", _MOST_TAPS_OF_MAJORITY)
    _unkey(census.chain, keys, target)


def indices(
    census: Census, statistic: Extreme, weights: list[int], present: Strip | None, target: Strip
) -> None:
    """A result that is not present has the index of its window's first input cell."""
    chain, keys = census.chain, _keys(census, statistic)
    numbers, pairs = chain.indices(weights), chain.like(keys, reducing.PAIRS)
    sources: list[Strip | Converted] = [Converted(keys, "int64"), numbers, census.valid]
    chain.map("pair", ports.kernel("keys", "pair"), sources, [pairs])
    best = reducing.pool(chain, MAX, pairs, chain.new(chain.shape, pairs.dtype))
    unpair = ports.kernel("keys", "index int64 int64", IndexConstants(paired=True))
    found = chain.copy(best, chain.like(best, "int64"), unpair)
    if present is None:
        chain.copy(found, target)
    else:
        sources = [found, present, reducing.pool(chain, MIN, numbers, chain.like(found, "int64"))]
        chain.map("choose", ports.kernel("holes", "choose"), sources, [Converted(target, "int64")])


def _filter(census: Census, target: Strip) -> bool:
    """Take the common small medians straight from the cells, if this is one."""
    chain, name = census.chain, f"filter {census.dtype}"
    side = chain.windows[2].size
    shapes = [(window.size, window.stride, window.dilation) for window in chain.windows]
    is_square = side in (3, 5) and shapes == [(1, 1, 1), (side, 1, 1), (side, 1, 1)]
    if not (is_square and census.is_complete and target.dtype == census.dtype):
        return False
    if not isa.has("selection", name):
        return False
    cells = census.filled(0, in_place=False)
    firsts = reducing.first_cells(cells, chain.windows)
    reducing.sample(
        chain,
        name,
        ports.kernel("selection", name),
        [firsts],
        [target],
        [0] * side,
        (side, cells.strides[2]),
    )
    return True


def _ranked(census: Census, name: str, most_taps: dict[int, int]) -> list[Strip]:
    """The targets of kernels/rank/selection.pxi."""
    chain, keys, windows = census.chain, _keys(census, MAX), census.chain.windows
    if not census.is_complete:
        lowest = dtypes.integer_range(keys.dtype)[0]
        keys = holes.mark(chain, keys, census.valid, lowest, chain.like(keys, keys.dtype))
    targets = [chain.new(chain.shape, keys.dtype) for _ in range(2 if name == "median" else 1)]
    has_nans = census.dtype in dtypes.FLOATS and not census.op.omit_nan
    if chain.has_chunks:
        _rank_by_histograms(census, keys, targets, has_nans)
        return targets
    fills_lanes = math.prod(chain.shape[2:]) >= _LEAST_IN_A_ROW or census.most <= _SMALL_WINDOW
    planes, rows, columns = windows
    is_filter = planes.size == 1 and all(w.stride == w.dilation == 1 for w in (rows, columns))
    is_swept = (
        keys.itemsize == 1 and is_filter and census.most in _SWEPT_TAPS and columns.outputs > 1
    )
    by_vectors = fills_lanes and census.most <= most_taps[keys.itemsize] and not is_swept
    counts = (
        [] if census.is_complete else [census.counts(f"u{keys.dtype}" if by_vectors else "int64")]
    )

    firsts, taps = reducing.first_cells(keys, windows), reducing.offsets(keys, windows[:2])
    run, spare = (columns.size, columns.dilation * keys.strides[2]), 0
    if by_vectors:
        firsts, taps = reducing.side_by_side(chain, keys, windows)
        name, run = f"{name} {keys.dtype}", (1, 0)
    elif is_swept:
        name, spare = "sweeping", (min(columns.outputs, SWEPT_COLUMNS) + columns.size) * BINS * 2
    elif keys.itemsize == 1:
        name = "counting"
    else:
        name, spare = f"gathering {keys.dtype}", census.most * keys.itemsize
    kernel = ports.kernel("selection", name)
    reducing.sample(chain, name, kernel, [firsts, *counts], targets, taps, run, has_nans, spare)
    return targets


def _rank_by_histograms(census: Census, keys: Strip, targets: list[Strip], has_nans: bool) -> None:
    """Add each chunk of a window to its histogram, and read the targets off that at the end."""
    chain, (planes, rows, columns) = census.chain, census.chain.windows
    *pixels, channels = chain.shape
    whole = chain.zeros((*pixels, channels * 256**keys.itemsize), "int64")
    # A Sampling has an element for each window. These kernels take it for a whole histogram.
    strides = *whole.strides[:2], channels * whole.itemsize, whole.itemsize
    histograms = whole._replace(shape=chain.shape, strides=strides)

    firsts, taps = reducing.first_cells(keys, chain.windows), reducing.offsets(keys, (planes, rows))
    run = columns.size, columns.dilation * keys.strides[2]
    kernel = ports.kernel("histograms", f"accumulate {keys.dtype}")
    reducing.sample(chain, "histograms", kernel, [firsts], [histograms], taps, run)
    sources = [histograms, census.counts("int64")]
    kernel = ports.kernel("histograms", f"summarise {keys.dtype}")
    reducing.sample(chain, "histograms", kernel, sources, targets, [0], has_nans=has_nans)


def _keys(census: Census, order: Extreme) -> Strip:
    """Signed integers, of which the greatest is that extreme, or else NaN."""
    chain, cells = census.chain, census.cells
    keys, dtype = chain.like(cells, f"int{8 * cells.itemsize}"), cells.dtype
    kernel = ports.kernel("keys", f"key {cells.itemsize}", reductions.keying(dtype, order))
    chain.map("key", kernel, [Converted(cells, dtype.replace("bool", "uint8"))], [keys])
    return keys


def _unkey(chain: Chain, keys: Strip, target: Strip) -> Strip:
    kernel = ports.kernel("keys", f"unkey {keys.itemsize}", reductions.keying(target.dtype, MAX))
    chain.map("unkey", kernel, [keys], [target])
    return target
