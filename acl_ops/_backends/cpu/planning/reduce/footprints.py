"""Adds the steps for a tile's extremes under a footprint.

A chord of the footprint is covered by two chords whose length is a power of two, and the extremes
of all those come from doubling shorter ones.
"""

import numpy as np

from acl_ops._backends.cpu.planning.reduce import lane_types
from acl_ops._backends.cpu.planning.reduce.lane_types import Reduction
from acl_ops._backends.cpu.planning.tiling import ports, sampling
from acl_ops._backends.cpu.planning.tiling.builder import TileBuilder, TileView
from acl_ops._backends.cpu.records.constants import ExtremeConstants
from acl_ops._core.footprints import Chord, Footprint, footprint_of
from acl_ops._core.statistics import Extreme

#: A doubling's two loads and its store take about as long as so many taps.
_TAPS_PER_DOUBLING = 4


def extremes(
    tile: TileBuilder, statistic: Extreme, footprint: Footprint, cells: TileView, target: TileView
) -> TileView:
    """Fill the target with the extremes, and return it. `cells` must lie in a buffer."""
    how = lane_types.extreme(cells.dtype, statistic, omit_nan=False)
    if how.converts:
        cells = tile.copy(cells, tile.like(cells, how.lane), how.streams[0].convert)
    chords = footprint_of(tile.in_memory_order(footprint.cells)).chords()
    steps = [
        window.dilation * step for window, step in zip(tile.windows, cells.strides, strict=False)
    ]
    doublings = min(
        range(max(s.length for s in chords).bit_length()), key=lambda n: _cost(chords, n)
    )

    # All have the same strides, so that a tap is an offset from the first.
    levels, gap = [cells], cells.strides[1] - cells.shape[2] * cells.strides[2]
    for level in range(doublings):
        width = cells.shape[2] - ((2 << level) - 1) * tile.windows[2].dilation
        shape = *cells.shape[:2], width, cells.shape[3]
        levels.append(tile.new(cells.shape, cells.dtype, per_chunk=True, gap=gap))
        shorter, longer = (x._replace(shape=shape) for x in levels[-2:])
        _sample(tile, "doubling", how, shorter, longer, {0, steps[2] << level})
    taps = set()
    for first, length in chords:
        level = min(length.bit_length() - 1, doublings)
        start = tile.distance(cells, levels[level]) + int(np.dot(first, steps))
        last = length - (1 << level)
        taps |= {start + at * steps[2] for at in (*range(0, last, 1 << level), last)}

    made = target if how.writing is ports.ABSENT else tile.like(target, how.lane)
    _sample(tile, f"taps {how.name}", how, sampling.first_cells(cells, tile.windows), made, taps)
    return target if made is target else tile.copy(made, target, how.writing)


def _sample(
    tile: TileBuilder, name: str, how: Reduction, source: TileView, target: TileView, taps: set[int]
) -> None:
    """Add the kernel over these taps, which are ordered as ExtremeConstants asks.

    That order goes by whether a tap has others a row above and a row below it.
    """
    above, below = ({tap for tap in taps if tap + n * source.strides[1] in taps} for n in (-1, 1))
    inner, lowest, lone, highest = above & below, above - below, taps - above - below, below - above
    constants = ExtremeConstants(shared=len(above), lower_first=len(inner))
    kernel = ports.kernel("sampled", f"extreme {how.name}", constants)
    offsets = [tap for kind in (inner, lowest, lone, highest) for tap in sorted(kind)]
    sampling.sample(tile, name, kernel, [source], [target], offsets)


def _cost(chords: list[Chord], doublings: int) -> int:
    """The time of a window after so many doublings, counted in taps."""
    taps = (-(-length // (1 << min(length.bit_length() - 1, doublings))) for _, length in chords)
    return sum(taps) + _TAPS_PER_DOUBLING * doublings
