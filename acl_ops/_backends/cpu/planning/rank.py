"""Adds the steps for a tile's medians and majorities, and for their indices.

They work on keys: signed integers that are ordered as the cells are.
"""

import math
from collections.abc import Sequence

import numpy as np

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.planning.reduce import lane_types, totals
from acl_ops._backends.cpu.planning.reduce.validity import Validity, mark
from acl_ops._backends.cpu.planning.tiling import ports, sampling
from acl_ops._backends.cpu.planning.tiling.builder import Converted, TileBuilder, TileView
from acl_ops._backends.cpu.planning.tiling.sampling import TapRun
from acl_ops._backends.cpu.records.constants import (
    BINS,
    SWEPT_COLUMNS,
    BetweenConstants,
    LocateConstants,
)
from acl_ops._backends.cpu.records.structs import WINDOW_AXES
from acl_ops._core import dtypes
from acl_ops._core.geometry import index_weights
from acl_ops._core.pipeline.pooling import Pool
from acl_ops._core.statistics import MAX, MEDIAN
from acl_ops._core.task import Task

#: By the size of a key, the most taps for which ranking a vector of windows beats ranking each
#: by itself. A median's time grows with taps times bits, and its counts must fit a lane. A
#: majority's grows with the square of the taps.
_MOST_TAPS_OF_MEDIAN = {1: 255, 2: 4096, 4: 1024, 8: 27}
_MOST_TAPS_OF_MAJORITY = {1: 81, 2: 400, 4: 225, 8: 81}
#: The window sizes at which `sweeping` is quicker than either way. Its counts have 16 bits.
_SWEPT_TAPS = range(100, 1 << 16)
#: Rows of fewer windows leave too many lanes idle to rank by vectors, unless windows are small.
_LEAST_IN_A_ROW, _SMALL_WINDOW = 4, 27
#: By the size of a key, the most cells of a window that is copied whole. A larger one overlaps no
#: other and outweighs its histogram, into which it is counted a chunk at a time.
_MOST_COPIED_CELLS = {1: 1 << 16, 2: 1 << 18}
#: Up to so many taps, `_locate` lists them all, so that a vector can hold strided windows.
_MOST_LISTED_TAPS = 1024


def suits_histograms(task: Task[Pool]) -> bool:
    """Whether a median or majority can take its windows in chunks, by adding up histograms."""
    cells = math.prod(window.size for window in task.windows)
    is_large = cells > _MOST_COPIED_CELLS.get(task.inputs[0].itemsize, math.inf)
    return is_large and not task.op.indices


def values_and_indices(
    validity: Validity, task: Task[Pool], target: TileView, indices: Sequence[TileView]
) -> None:
    """Fill the target with medians or majorities, and any `indices` with those of their cells."""
    is_median = task.op.statistic is MEDIAN
    if is_median and not indices and _filter(validity, target):
        return
    keys = validity.keys(MAX)
    if not validity.is_complete:
        lowest = dtypes.integer_range(keys.dtype)[0]
        keys = mark(
            validity.tile, keys, validity.valid, lowest, validity.tile.like(keys, keys.dtype)
        )
    if is_median:
        chosen = _ranked(validity, keys, "median", _MOST_TAPS_OF_MEDIAN)
        _midpoint(validity, chosen[0], chosen[1], target)
    else:
        chosen = _ranked(validity, keys, "majority", _MOST_TAPS_OF_MAJORITY)
        _unkey(validity.tile, chosen[0], target)
    if indices:
        _locate(validity, task, keys, chosen, indices)


def _midpoint(validity: Validity, low: TileView, high: TileView, target: TileView) -> None:
    """Fill the target with the means of the cells that have these keys."""
    tile, dtype = validity.tile, validity.dtype
    if (validity.common_count or 0) % 2 and target.dtype == dtype:
        _unkey(tile, low, target)
        return
    if dtype not in dtypes.FLOATS:
        nearest = tile.like(low, low.dtype)
        kernel = ports.kernel("finishing", f"between {low.itemsize}", _nodata_key(validity))
        tile.map("between", kernel, [low, high], [nearest])
        if target.dtype == dtype:
            _unkey(tile, nearest, target)
            return
    lane = dtypes.working_float(dtypes.float_for(dtype), target.dtype)
    ends = [Converted(_unkey(tile, x, tile.like(x, dtype)), lane) for x in (low, high)]
    kernel = ports.kernel(
        "finishing", f"halfway {lane}", totals.avoiding(validity.op, target.dtype)
    )
    tile.map("halfway", kernel, ends, [Converted(target, lane)])


def _nodata_key(validity: Validity) -> BetweenConstants:
    """The key that a median of integers must avoid.

    The keys of unsigned integers are shifted down into the signed range.
    """
    dtype, nodata = validity.dtype, validity.op.holes.nodata
    if nodata is None or dtype == "bool":
        return BetweenConstants(avoids=False, nodata=0)
    shift = 1 << 8 * dtypes.ITEMSIZE[dtype] - 1 if dtype in dtypes.UNSIGNED else 0
    return BetweenConstants(avoids=True, nodata=int(nodata) - shift)


def _locate(
    validity: Validity,
    task: Task[Pool],
    keys: TileView,
    chosen: Sequence[TileView],
    targets: Sequence[TileView],
) -> None:
    """Fill each target with the indices of the cells that have the `chosen` keys."""
    tile, windows = validity.tile, validity.tile.windows
    is_narrow = keys.itemsize <= 4 and targets[0].dtype == "uint8"
    lane = "int32" if is_narrow else "int64"

    def in_lanes(view: TileView) -> TileView:
        return view if view.dtype == lane else tile.copy(view, tile.like(view, lane))

    # The kernel takes both with one table of taps, so both must be new buffers of one dtype.
    numbers = tile.indices(index_weights(task.windows, targets[0].dtype))
    cells = [*map(in_lanes, (keys, numbers))]
    order = sorted(range(WINDOW_AXES), key=lambda axis: tile.cuts[axis].significance)
    if validity.most <= _MOST_LISTED_TAPS:
        (firsts, taps), (first_numbers, _) = (
            sampling.side_by_side(tile, x, windows) for x in cells
        )
        taps = (
            np.reshape(taps, [window.size for window in windows]).transpose(order).ravel().tolist()
        )
        run = TapRun(1)
    else:
        firsts, first_numbers = (sampling.first_cells(x, windows) for x in cells)
        ordered = cells[0]._replace(strides=tuple(cells[0].strides[axis] for axis in order))
        *lines, last = (windows[axis] for axis in order)
        taps, run = (
            sampling.offsets(ordered, lines),
            TapRun(last.size, last.dilation * ordered.strides[2]),
        )
    counts = [] if validity.is_complete else [in_lanes(validity.counts(lane))]
    for number, target in enumerate(targets):
        constants = LocateConstants(is_median=task.op.statistic is MEDIAN, is_upper=number == 1)
        kernel, found = (
            ports.kernel("locating", f"locate {lane}", constants),
            tile.like(target, lane),
        )
        sources = [firsts, first_numbers, in_lanes(chosen[number]), *counts]
        sampling.sample(tile, "locate", kernel, sources, [found], taps, run)
        tile.copy(found, target)


def _filter(validity: Validity, target: TileView) -> bool:
    """Take a 3 x 3 or 5 x 5 median straight from the cells. Returns False if that does not suit."""
    tile, name = validity.tile, f"filter {validity.dtype}"
    side = tile.windows[2].size
    shapes = [(window.size, window.stride, window.dilation) for window in tile.windows]
    is_square = side in (3, 5) and shapes == [(1, 1, 1), (side, 1, 1), (side, 1, 1)]
    if not (is_square and validity.is_complete and target.dtype == validity.dtype):
        return False
    if not isa.has("selection", name):
        return False
    cells = validity.filled(0, in_place=False)
    firsts = sampling.first_cells(cells, tile.windows)
    sampling.sample(
        tile,
        name,
        ports.kernel("selection", name),
        [firsts],
        [target],
        [0] * side,
        TapRun(side, cells.strides[2]),
    )
    return True


def _ranked(
    validity: Validity, keys: TileView, name: str, most_taps: dict[int, int]
) -> list[TileView]:
    """Returns the keys of each window's two middle cells, or of its majority.

    `name` is "median" or "majority", and the kernels are those of kernels/rank/selection.pxi.
    """
    tile, windows = validity.tile, validity.tile.windows
    targets = [tile.new(tile.shape, keys.dtype) for _ in range(2 if name == "median" else 1)]
    has_nans = validity.dtype in dtypes.FLOATS and not validity.op.omit_nan
    if tile.has_chunks:
        _rank_by_histograms(validity, keys, targets, has_nans)
        return targets
    fills_lanes = math.prod(tile.shape[2:]) >= _LEAST_IN_A_ROW or validity.most <= _SMALL_WINDOW
    planes, rows, columns = windows
    is_filter = planes.size == 1 and all(w.stride == w.dilation == 1 for w in (rows, columns))
    is_swept = (
        keys.itemsize == 1 and is_filter and validity.most in _SWEPT_TAPS and columns.outputs > 1
    )
    by_vectors = fills_lanes and validity.most <= most_taps[keys.itemsize] and not is_swept
    counts = (
        []
        if validity.is_complete
        else [validity.counts(f"u{keys.dtype}" if by_vectors else "int64")]
    )

    firsts, taps = sampling.first_cells(keys, windows), sampling.offsets(keys, windows[:2])
    run, spare = TapRun(columns.size, columns.dilation * keys.strides[2]), 0
    if by_vectors:
        firsts, taps = sampling.side_by_side(tile, keys, windows)
        name, run = f"{name} {keys.dtype}", TapRun(1)
    elif is_swept:
        name, spare = "sweeping", (min(columns.outputs, SWEPT_COLUMNS) + columns.size) * BINS * 2
    elif keys.itemsize == 1:
        name = "counting"
    else:
        name, spare = f"gathering {keys.dtype}", validity.most * keys.itemsize
    kernel = ports.kernel("selection", name)
    sampling.sample(tile, name, kernel, [firsts, *counts], targets, taps, run, has_nans, spare)
    return targets


def _rank_by_histograms(
    validity: Validity, keys: TileView, targets: list[TileView], has_nans: bool
) -> None:
    """Add each chunk of a window to its histogram, and read the targets off that at the end."""
    tile, (planes, rows, columns) = validity.tile, validity.tile.windows
    *pixels, channels = tile.shape
    whole = tile.zeros((*pixels, channels * 256**keys.itemsize), "int64")
    # A Sampling has an element for each window. These kernels take it for a whole histogram.
    strides = *whole.strides[:2], channels * whole.itemsize, whole.itemsize
    histograms = whole._replace(shape=tile.shape, strides=strides)

    firsts, taps = sampling.first_cells(keys, tile.windows), sampling.offsets(keys, (planes, rows))
    run = TapRun(columns.size, columns.dilation * keys.strides[2])
    kernel = ports.kernel("histograms", f"accumulate {keys.dtype}")
    sampling.sample(tile, "histograms", kernel, [firsts], [histograms], taps, run)
    sources = [histograms, validity.counts("int64")]
    kernel = ports.kernel("histograms", f"summarise {keys.dtype}")
    sampling.sample(tile, "histograms", kernel, sources, targets, [0], has_nans=has_nans)


def _unkey(tile: TileBuilder, keys: TileView, target: TileView) -> TileView:
    """Turn keys back into cells in the target, and return that."""
    kernel = ports.kernel("keys", f"unkey {keys.itemsize}", lane_types.keying(target.dtype, MAX))
    tile.map("unkey", kernel, [keys], [target])
    return target
