"""Adds the steps for a tile's extremes and sums under a footprint, whose rows are *chords*.

A *level* is a buffer that has, at each place, the reduction of a run of so many cells. Each is made
from shorter ones, and a window then reads a few runs for each of its chords.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from acl_ops._backends.cpu.planning.reduce import lane_types
from acl_ops._backends.cpu.planning.reduce.lane_types import Reduction
from acl_ops._backends.cpu.planning.tiling import ports, sampling
from acl_ops._backends.cpu.planning.tiling.builder import Converted, TileBuilder, TileView
from acl_ops._backends.cpu.records.constants import ExtremeConstants
from acl_ops._core import dtypes
from acl_ops._core.footprints import Chord, Footprint
from acl_ops._core.statistics import Extreme, Statistic

#: A level's store, and the room that it takes in the cache, cost about as much as so many taps.
_TAPS_PER_LEVEL = 6
#: More levels would outgrow the cache, and save little.
_MOST_LEVELS = 5
#: Besides powers of two, so many of the commonest lengths of chords are tried as levels.
_TRIED_LENGTHS = 6

#: Adds a kernel from some views to others. Its table has each tap's offset in each of the first.
Combine: TypeAlias = Callable[[Sequence[TileView], list[int], Sequence[TileView]], None]


class Runs(NamedTuple):
    """The levels from which a footprint's chords are put together."""

    #: Their lengths, from 1 upward.
    lengths: tuple[int, ...]
    #: Whether runs may overlap, since to repeat a cell is harmless.
    may_overlap: bool

    def covering(self, length: int) -> list[tuple[int, int]]:
        """The level and the first cell of each run that makes up a chord, longest first."""
        runs, first = [], 0
        for level, own in reversed([*enumerate(self.lengths)]):
            runs += [(level, start) for start in range(first, length - own + 1, own)]
            first += (length - first) // own * own
            if self.may_overlap and 0 < first < length:
                return [*runs, (level, length - own)]
        return runs

    def cost(self, chords: Counter[int]) -> int:
        """The time of a window that has so many chords of each length, counted in taps."""
        made = (len(self.shorter(n).covering(own)) for n, own in enumerate(self.lengths) if n)
        taps = (count * len(self.covering(length)) for length, count in chords.items())
        return sum(taps) + sum(_TAPS_PER_LEVEL + each for each in made)

    def shorter(self, level: int) -> "Runs":
        return self._replace(lengths=self.lengths[:level])


@lru_cache
def best_runs(footprint: Footprint, may_overlap: bool) -> tuple[Runs, int]:
    """Add the level that saves most, for as long as one does. Also returns their cost."""
    chords = Counter(chord.length for chord in footprint.chords())
    tried = {1 << bit for bit in range(max(chords).bit_length())}
    tried |= {length for length, _ in chords.most_common(_TRIED_LENGTHS)}
    best = Runs((1,), may_overlap)
    for _ in range(_MOST_LEVELS):
        longer = (Runs(tuple(sorted({*best.lengths, n})), may_overlap) for n in sorted(tried))
        if (better := min(longer, key=lambda runs: runs.cost(chords))) == best:
            break
        best = better
    return best, best.cost(chords)


def by_runs(
    tile: TileBuilder,
    runs: Runs,
    cells: Sequence[TileView],
    combine: Combine,
    targets: Sequence[TileView],
) -> None:
    """Reduce the tile's windows into the targets. With several levels, `cells` are buffers."""
    assert tile.footprint
    dilations, levels = [window.dilation for window in tile.windows], [cells]

    def table(runs: Runs, chords: Sequence[Chord]) -> list[int]:
        # All levels have the same strides, so that a tap is an offset from the first.
        starts = [[*map(tile.distance, cells, level)] for level in levels]
        steps = np.multiply([x.strides[:3] for x in cells], dilations).T
        taps = np.array([
            (level, plane, row, first + start)
            for (plane, row, first), length in chords
            for level, start in runs.covering(length)
        ])  # fmt: skip
        offsets: list[int] = (np.take(starts, taps[:, 0], 0) + taps[:, 1:] @ steps).ravel().tolist()
        return offsets

    for level, length in enumerate(runs.lengths[1:], 1):
        planes, rows, columns, channels = cells[0].shape
        shape = planes, rows, columns - (length - 1) * dilations[2], channels
        levels.append([*map(tile.beside, cells)])
        sources, made = ([x._replace(shape=shape) for x in side] for side in (cells, levels[-1]))
        combine(sources, table(runs.shorter(level), [Chord((0, 0, 0), length)]), made)
    firsts = [sampling.first_cells(x, tile.windows) for x in cells]
    combine(firsts, table(runs, tile.footprint.chords()), targets)


def pool(tile: TileBuilder, statistic: Statistic, source: TileView, target: TileView) -> TileView:
    """Fill the target with extremes or sums, and return it."""
    assert tile.footprint
    combine: Combine
    if isinstance(statistic, Extreme):
        how = lane_types.extreme(source.dtype, statistic, omit_nan=False)
        if how.converts:
            source = tile.copy(source, tile.like(source, how.lane), how.streams[0].convert)
        lane, writing, combine = how.lane, how.writing, partial(_extremes, tile, how)
        cells = tile.buffered(source, source.dtype)
    else:
        lane = _lane_of_sums(source.dtype, target.dtype)
        writing, combine = ports.conversion(lane, target.dtype), partial(_sums, tile)
        cells = _squares(tile, source, lane) if statistic.squares else tile.buffered(source, lane)
    made = target if writing is ports.ABSENT else tile.like(target, lane)
    runs, _ = best_runs(tile.footprint, may_overlap=isinstance(statistic, Extreme))
    by_runs(tile, runs, [cells], combine, [made])
    return target if made is target else tile.copy(made, target, writing)


def _lane_of_sums(source: str, result: str) -> str:
    if result in dtypes.FLOATS:
        return dtypes.working_float(result, source if source in dtypes.FLOATS else result)
    return f"int{8 * max(dtypes.ITEMSIZE[result], dtypes.ITEMSIZE[source], 2)}"


def _squares(tile: TileBuilder, cells: TileView, lane: str) -> TileView:
    made = tile.like(cells, lane)
    tile.map(
        "square", ports.kernel("finishing", f"square {lane}"), [Converted(cells, lane)], [made]
    )
    return made


def _sums(
    tile: TileBuilder, sources: Sequence[TileView], taps: list[int], targets: Sequence[TileView]
) -> None:
    name = f"total {sources[0].dtype}"
    sampling.sample(tile, name, ports.kernel("sampled", name), sources, targets, taps)


def _extremes(
    tile: TileBuilder,
    how: Reduction,
    sources: Sequence[TileView],
    table: list[int],
    targets: Sequence[TileView],
) -> None:
    """Add the kernel over these taps, which are ordered as ExtremeConstants asks.

    That order goes by whether a tap has others a row above and a row below it.
    """
    taps, pitch = {*table}, sources[0].strides[1]
    above, below = ({tap for tap in taps if tap + n * pitch in taps} for n in (-1, 1))
    inner, lowest, lone, highest = above & below, above - below, taps - above - below, below - above
    constants = ExtremeConstants(shared=len(above), lower_first=len(inner))
    kernel = ports.kernel("sampled", f"extreme {how.name}", constants)
    offsets = [tap for kind in (inner, lowest, lone, highest) for tap in sorted(kind)]
    sampling.sample(tile, f"taps {how.name}", kernel, sources, targets, offsets)
