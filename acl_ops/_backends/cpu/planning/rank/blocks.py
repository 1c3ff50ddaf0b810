"""Plans the blocks in which overlapping windows are ranked: see kernels/rank/ordinals.pxi."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acl_ops._backends.cpu.planning.tiling import ports, sampling
from acl_ops._backends.cpu.planning.tiling.builder import TileBuilder, TileView
from acl_ops._backends.cpu.planning.tiling.placement import even_step
from acl_ops._backends.cpu.planning.tiling.sampling import TapRun, overlap_of
from acl_ops._backends.cpu.records.constants import (
    LEAST_ORDINAL_BYTES,
    ORDINAL_BYTES,
    SWEPT_COLUMN_BYTES,
    BlockAxis,
    Choice,
    OrdinalsConstants,
)
from acl_ops._core import layout
from acl_ops._core.geometry import Window

#: A block's results reach so many halos along each axis. A longer one sorts each cell less often,
#: but its windows are sparser sets, in which an answer has further to move.
_SIDE_IN_HALOS = 4
#: A block has so many results at least, since each digit of its sort walks 256 buckets.
_LEAST_RESULTS = 900
#: Bytes are always swept, and need no sort. So many columns' histograms fill a third of a small L2.
_SWEPT_COLUMNS = 320
#: A sweep's counts have 16 bits. With shorter sides than this, a window's edges cost less.
_MOST_SWEPT_TAPS, _LEAST_SWEPT_SIDE = (1 << 16) - 1, 4
#: The cost of a result, in the reads of a cell that take as long, besides that of its edges.
_READS_PER_RESULT = 256
#: A tile grows to hold a whole block, until its buffers take a few MB.
_MOST_PLACES_FOR_BLOCK = 1 << 16


def least_places(windows: Sequence[Window], channels: int) -> int:
    """How many cells a tile needs so that its blocks can have their best size."""
    places = math.prod(_SIDE_IN_HALOS * max(w.span - w.stride, 0) + w.span for w in windows)
    return min(places * channels, _MOST_PLACES_FOR_BLOCK)


def rank(
    tile: TileBuilder,
    keys: TileView,
    guides: Sequence[TileView],
    targets: Sequence[TileView],
    choice: Choice,
) -> None:
    """Add the kernel that fills the targets with the keys that each window chooses."""
    windows, may_sweep = tile.windows, _may_sweep(tile)
    cells = tile.footprint.cells if tile.footprint else np.ones([w.size for w in windows], bool)
    counts = _results_per_block(windows, always_sweeps=may_sweep and keys.itemsize == 1)
    overlaps = [*map(overlap_of, windows)]
    sides = [
        (n - 1) * each.taps_apart + w.size
        for n, each, w in zip(counts, overlaps, windows, strict=True)
    ]
    pitches = layout.dense_strides(tuple(sides), 1, range(3))

    lists, axes = [_offsets(cells, pitches)], []
    for axis, (window, overlap, count) in enumerate(zip(windows, overlaps, counts, strict=True)):
        edges = _edges(cells, axis, overlap.taps_apart) if count > 1 else [cells[:0]] * 2
        lists += [_offsets(edge, pitches) for edge in edges]
        axes.append(
            BlockAxis(
                outputs=window.outputs,
                per_block=count,
                size=window.size,
                windows_apart=overlap.windows_apart,
                taps_apart=overlap.taps_apart,
                edge=len(lists[-1]),
            )
        )
    travel = sorted((2, 1, 0), key=lambda axis: axes[axis]["edge"] or math.inf)
    constants = OrdinalsConstants(axes=axes, travel=travel, may_sweep=may_sweep)

    spare = math.prod(sides) * (ORDINAL_BYTES + keys.itemsize) + LEAST_ORDINAL_BYTES
    pairs = [*zip(windows, keys.strides, strict=False)]
    sampling.sample(
        tile,
        "ordinals",
        ports.kernel("ordinals", f"ordinals {keys.dtype}", constants),
        [*map(_as_one_plane, [sampling.first_cells(keys, windows), *guides])],
        [*map(_as_one_plane, targets)],
        taps=[w.dilation * step for w, step in pairs] + [w.stride * step for w, step in pairs],
        run=TapRun(len(lists[0])),
        choice=choice,
        spare_bytes=spare + ((sides[2] + 1) * SWEPT_COLUMN_BYTES if may_sweep else 0),
        reads=_READS_PER_RESULT + 2 * axes[travel[0]]["edge"],
        weights=np.concatenate(lists).tobytes(),
    )


def _may_sweep(tile: TileBuilder) -> bool:
    planes, rows, columns = tile.windows
    height = planes.size * rows.size
    return (
        tile.footprint is None
        and all(overlap_of(window).taps_apart == 1 for window in tile.windows)
        and min(height, columns.size, columns.outputs) >= _LEAST_SWEPT_SIDE
        and height * columns.size <= _MOST_SWEPT_TAPS
    )


def _results_per_block(windows: Sequence[Window], always_sweeps: bool) -> list[int]:
    """Along each axis. Windows that share no cell along it go to different blocks."""
    overlaps = [*map(overlap_of, windows)]
    least = round(_LEAST_RESULTS ** (1 / max(sum(each.run > 1 for each in overlaps), 1)))
    counts = []
    for axis, (window, overlap) in enumerate(zip(windows, overlaps, strict=True)):
        most = max(_SIDE_IN_HALOS * (overlap.run - 1), least) if overlap.run > 1 else 1
        if always_sweeps and overlap.run > 1:
            most = max(most, _SWEPT_COLUMNS - window.size) if axis == 2 else window.outputs
        counts.append(even_step(-(-window.outputs // overlap.windows_apart), most))
    return counts


def _edges(cells: NDArray[np.bool_], axis: int, taps: int) -> list[NDArray[np.bool_]]:
    """The cells that leave a window as it moves so many taps on, and those that enter it."""
    before, after = (
        np.pad(cells, [ends if own == axis else (0, 0) for own in range(3)])
        for ends in ((0, taps), (taps, 0))
    )
    return [before & ~after, after & ~before]


def _offsets(cells: NDArray[np.bool_], pitches: Sequence[int]) -> NDArray[Any]:
    return np.asarray(np.argwhere(cells) @ np.array(pitches), np.int32)


def _as_one_plane(view: TileView) -> TileView:
    """A view that one call of a kernel gets whole. Its rows are right only if it has no gaps."""
    planes, rows, *rest = view.shape
    return view._replace(shape=(1, planes * rows, *rest))
