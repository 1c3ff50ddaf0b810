"""Chooses the kernel that finds each window's keys, and tells it which ones are wanted."""

import math
from collections.abc import Callable
from typing import NamedTuple

from acl_ops._backends.cpu.planning.rank import blocks, exchanges
from acl_ops._backends.cpu.planning.reduce.validity import Validity
from acl_ops._backends.cpu.planning.tiling import ports, sampling
from acl_ops._backends.cpu.planning.tiling.builder import Converted, TileBuilder, TileView
from acl_ops._backends.cpu.planning.tiling.sampling import TapRun, overlap_of
from acl_ops._backends.cpu.records.constants import Choice, PositionConstants
from acl_ops._core import dtypes
from acl_ops._core.pipeline.pooling import Pool, Rank
from acl_ops._core.positions import MIDDLE
from acl_ops._core.statistics import MAJORITY
from acl_ops._core.task import Task

#: By the size of a key, the most taps for which ranking a vector of windows beats ranking each
#: by itself. A quantile's time grows with taps times bits, and its counts must fit a lane. A
#: majority's grows with the square of the taps.
_MOST_TAPS_OF_QUANTILE = {1: 255, 2: 4096, 4: 1024, 8: 27}
_MOST_TAPS_OF_MAJORITY = {1: 81, 2: 400, 4: 225, 8: 81}
#: The same, for windows that can share the sorting of a block.
_MOST_SHARED_TAPS_OF_QUANTILE = {1: 99, 2: 81, 4: 27, 8: 27}
_MOST_SHARED_TAPS_OF_MAJORITY = {1: 48, 2: 40, 4: 36, 8: 25}
#: They can if so many of them hold each cell.
_LEAST_SHARERS = 8
#: The most taps for which a listed network beats all those ways: if four rows of windows or more
#: share it, and if not. Fewer than the least have a network that stays in registers.
_MOST_LISTED_TAPS = {1: 200, 2: 400, 4: 225, 8: 100}
_MOST_LISTED_TAPS_OF_FEW_ROWS = {1: 0, 2: 60, 4: 48, 8: 0}
_LEAST_LISTED_TAPS = 28
#: Rows of fewer windows leave too many lanes idle to rank by vectors, unless windows are small.
_LEAST_IN_A_ROW, _SMALL_WINDOW = 4, 27
#: By the size of a key, the most cells of a window that is copied whole. A larger one that overlaps
#: no other outweighs its histogram, into which it is counted a chunk at a time.
_MOST_COPIED_CELLS = {1: 1 << 16, 2: 1 << 18}


class Selected(NamedTuple):
    """What a tile's windows chose. kernels/rank/selection.pxi has the terms."""

    choice: Choice
    #: The keys of a majority or of a quantile's lower cell, and of any upper one.
    keys: list[TileView]
    #: The counts of a majority or the two depths of a quantile, unless all windows are full.
    guides: list[TileView]
    #: A quantile's remainder in every window, or else 0 and a view of each one's.
    remainder: int = 0
    remainders: TileView | None = None


def suits_histograms(task: Task[Pool]) -> bool:
    """Whether a Rank can take its windows in chunks, by adding up histograms."""
    cells = math.prod(window.size for window in task.windows)
    is_large = cells > _MOST_COPIED_CELLS.get(task.inputs[0].itemsize, math.inf)
    is_apart = all(w.outputs == 1 or 2 * w.stride >= w.span for w in task.windows)
    return is_large and is_apart and not task.op.indices


def select(validity: Validity, op: Rank, keys: TileView) -> Selected:
    """Add the steps that find each window's keys. Missing cells have the lowest."""
    way = _way(validity, op, keys.itemsize)
    selected = _wanted(
        validity, op, keys.dtype, f"u{keys.dtype}" if way is _by_vectors else "int64"
    )
    way(validity.tile, keys, selected)
    return selected


def _way(
    validity: Validity, op: Rank, size: int
) -> Callable[[TileBuilder, TileView, Selected], None]:
    tile, taps, is_majority = validity.tile, validity.most, op.statistic is MAJORITY
    if tile.has_chunks:
        return _by_histograms
    is_shared = math.prod(overlap_of(window).run for window in tile.windows) >= _LEAST_SHARERS
    if is_shared:
        most = _MOST_SHARED_TAPS_OF_MAJORITY if is_majority else _MOST_SHARED_TAPS_OF_QUANTILE
    else:
        most = _MOST_TAPS_OF_MAJORITY if is_majority else _MOST_TAPS_OF_QUANTILE
    fills_lanes = math.prod(tile.shape[2:]) >= _LEAST_IN_A_ROW or taps <= _SMALL_WINDOW
    is_full = validity.is_complete and not (is_majority or op.gives_remainders)
    # Wide keys whose windows share no block have no quick way besides.
    lists_many = exchanges.shared_rows(tile) >= 4 or (size > 2 and not is_shared)
    most_listed = (_MOST_LISTED_TAPS if lists_many else _MOST_LISTED_TAPS_OF_FEW_ROWS)[size]
    if fills_lanes and is_full and _LEAST_LISTED_TAPS <= taps <= most_listed:
        return _by_exchanges
    if fills_lanes and taps <= most[size]:
        return _by_vectors
    return _by_blocks if is_shared or tile.footprint else _one_at_a_time


def _wanted(validity: Validity, op: Rank, dtype: str, lane: str) -> Selected:
    """The buffers for keys of this dtype, and the guides in these lanes."""
    tile, taps, is_majority = validity.tile, validity.most, op.statistic is MAJORITY
    rank, remainder = op.position.among(taps)
    choice = Choice(
        is_majority=is_majority,
        has_nans=validity.dtype in dtypes.FLOATS and not op.omit_nan,
        lower_depth=taps - 1 - rank,
        upper_depth=taps - 1 - rank - (remainder != 0),
    )
    low = tile.new(tile.shape, dtype)
    if validity.is_complete and not op.gives_remainders:
        has_upper = remainder and not is_majority
        return Selected(choice, [low, tile.like(low, dtype)] if has_upper else [low], [], remainder)
    counts = validity.counts("uint32" if lane == "int64" and taps < 1 << 31 else lane)
    if is_majority:
        return Selected(choice, [low], [tile.buffered(counts, lane)])
    depths = [tile.like(low, lane) for _ in range(2)]
    remainders = None if op.position == MIDDLE else tile.like(low, "int32")
    constants = PositionConstants(numerator=op.position[0], denominator=op.position[1])
    kernel = ports.kernel("positions", f"position {counts.itemsize}", constants)
    made: list[TileView | Converted] = [Converted(x, counts.dtype) for x in depths]
    made += [remainders] if remainders else []
    tile.map("position", kernel, [counts], made)
    # The upper cell is the lower one unless there is a remainder, so the middle's may always be 1.
    return Selected(choice, [low, tile.like(low, dtype)], depths, int(not remainders), remainders)


def _by_vectors(tile: TileBuilder, keys: TileView, selected: Selected) -> None:
    firsts, offsets = sampling.side_by_side(tile, keys, tile.windows)
    taps = sampling.under_footprint(tile, offsets)
    name = f"{'majority' if selected.choice['is_majority'] else 'quantile'} {keys.dtype}"
    sampling.sample(
        tile,
        name,
        ports.kernel("selection", name),
        [firsts, *selected.guides],
        selected.keys,
        taps[taps >= 0].tolist(),
        choice=selected.choice,
    )


def _by_exchanges(tile: TileBuilder, keys: TileView, selected: Selected) -> None:
    exchanges.rank(tile, keys, selected.keys, selected.choice)


def _by_blocks(tile: TileBuilder, keys: TileView, selected: Selected) -> None:
    blocks.rank(tile, keys, selected.guides, selected.keys, selected.choice)


def _one_at_a_time(tile: TileBuilder, keys: TileView, selected: Selected) -> None:
    planes, rows, columns = tile.windows
    if keys.itemsize == 1:
        family, name, spare = "histograms", "counting", 0
    else:
        cells = planes.size * rows.size * columns.size
        family, name, spare = "selection", f"gathering {keys.dtype}", cells * keys.itemsize
    sampling.sample(
        tile,
        name,
        ports.kernel(family, name),
        [sampling.first_cells(keys, tile.windows), *selected.guides],
        selected.keys,
        sampling.offsets(keys, (planes, rows)),
        TapRun(columns.size, columns.dilation * keys.strides[2]),
        selected.choice,
        spare,
    )


def _by_histograms(tile: TileBuilder, keys: TileView, selected: Selected) -> None:
    """Add each chunk of a window to its histogram, and read the keys off that at the end."""
    planes, rows, columns = tile.windows
    *pixels, channels = tile.shape
    whole = tile.zeros((*pixels, channels * 256**keys.itemsize), "int64")
    # A Sampling has an element for each window. These kernels take it for a whole histogram.
    strides = *whole.strides[:2], channels * whole.itemsize, whole.itemsize
    histograms = whole._replace(shape=tile.shape, strides=strides)

    firsts, taps = sampling.first_cells(keys, tile.windows), sampling.offsets(keys, (planes, rows))
    run = TapRun(columns.size, columns.dilation * keys.strides[2])
    kernel = ports.kernel("histograms", f"tally {keys.dtype}")
    sampling.sample(tile, "histograms", kernel, [firsts], [histograms], taps, run)
    sampling.sample(
        tile,
        "histograms",
        ports.kernel("histograms", f"summarise {keys.dtype}"),
        [histograms, *selected.guides],
        selected.keys,
        [0],
        TapRun(math.prod(cut.local.size * cut.chunks for cut in tile.cuts)),
        selected.choice,
        reads=1,
    )
