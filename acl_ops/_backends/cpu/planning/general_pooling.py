"""Plans any pooling: with missing cells, a border, a footprint or three axes, and in any mode.

Several programs run on each tile, and most are tuned poolings. Unless they can take the tile's
padding, its input is staged with its border, so that the windows hold none.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from acl_ops._backends.cpu.planning.compose import mending
from acl_ops._backends.cpu.planning.rank import blocks, ranks, selection
from acl_ops._backends.cpu.planning.reduce import indices, moments, tile_pooling, totals
from acl_ops._backends.cpu.planning.reduce.validity import Validity, mark
from acl_ops._backends.cpu.planning.tiling import cuts, ports
from acl_ops._backends.cpu.planning.tiling.builder import TileBuilder, TileView
from acl_ops._backends.cpu.planning.tiling.cuts import TilingLimits
from acl_ops._backends.cpu.planning.tiling.placement import Array, Step
from acl_ops._core import dtypes
from acl_ops._core.pipeline.pooling import Pool, Rank
from acl_ops._core.statistics import Count, Extreme, Quantile, Ranked, Spread, Total
from acl_ops._core.task import Task

#: Sums under a footprint keep about so many times as much, for runs of several lengths.
_LEVELS_OF_RUNS = 2
#: A ranked window that may lack cells has its own count, and the depths of two ranks.
_GUIDE_BYTES = 20


def pool(
    task: Task[Pool], arrays: Sequence[Array], scaling: mending.Scaling | None = None
) -> list[Step]:
    """Plan a TileProgram for each region of the result.

    With a `scaling` the results have been made already, and the steps correct them.
    """
    op = task.op
    # In a tile without padding, all windows have one count.
    counts_cells = isinstance(op.statistic, Spread | Quantile) or bool(
        op.footprint and (op.statistic.divides or op.least_count)
    )
    limits = TilingLimits(
        _cell_bytes(task, arrays[0]),
        may_rearrange=op.footprint is None,
        may_chunk=op.footprint is None
        and (not isinstance(op.statistic, Ranked) or selection.suits_histograms(task)),
        may_pad=isinstance(op.statistic, Extreme | Total | Count)
        and not (op.border or op.footprint or op.indices),
        least_places=_least_places(task, arrays),
        prefers_interior=ranks.reads_in_place(task, arrays[0])
        or (counts_cells and not (op.border or op.has_missing_cells)),
    )
    steps = []
    for region in cuts.regions(task, arrays, limits):
        add_steps(tile := TileBuilder(region, arrays, op), task, scaling)
        steps.append(tile.step())
    return steps


def _least_places(task: Task[Pool], arrays: Sequence[Array]) -> int:
    if isinstance(task.op.statistic, Spread):
        return moments.least_places(task.windows)
    if not isinstance(task.op, Rank) or selection.suits_histograms(task):
        return 0
    (*_, channels), _ = cuts.arranged(task, task.inputs[0].shape, arrays)
    return blocks.least_places(task.windows, channels.outputs)


def _cell_bytes(task: Task[Pool], source: Array) -> int:
    """Roughly the bytes that a tile's buffers take for each input cell.

    Those hold the cells and a copy of them, their validity, and the statistic's partial results.
    """
    op, size = task.op, task.inputs[0].itemsize
    if _has_running_sums(task, source):
        return 2 * size
    made = 0
    if isinstance(op.statistic, Spread):
        made = 32 if 8 in (size, task.outputs[0].itemsize) else 16
    elif isinstance(op.statistic, Total | Count):
        made = 4 * max(size, 4) // math.prod(window.stride for window in task.windows)
    elif op.footprint or isinstance(op.statistic, Ranked):
        made = 2 * size
    if op.footprint and isinstance(op.statistic, Total | Count | Spread):
        made *= _LEVELS_OF_RUNS
    for_validity = 2 if op.has_missing_cells else 0
    lacks_cells = op.has_missing_cells or (not op.border and any(w.is_padded for w in task.windows))
    if isinstance(op, Rank) and lacks_cells:
        made += _GUIDE_BYTES // math.prod(window.stride for window in task.windows)
    for_indices = 48 if op.indices else 0
    return 2 * size + for_validity + made + for_indices


def _has_running_sums(task: Task[Pool], source: Array) -> bool:
    """Whether running sums are likely to make the result in one pass. This only sizes tiles."""
    op, windows = task.op, task.windows
    most_bytes = 2 if isinstance(op.statistic, Total) and not op.statistic.squares else 1
    return (
        isinstance(op.statistic, Total | Spread)
        and source.dtype in dtypes.INTEGERS
        and source.itemsize <= most_bytes
        and task.outputs[0].dtype != "float64"
        and not (op.has_missing_cells or op.footprint)
        and len(windows) == 2
        and any(source.strides[axis] == source.itemsize for axis in op.axes)
        and all(w.stride == w.dilation == 1 and (op.border or not w.is_padded) for w in windows)
    )


def add_steps(tile: TileBuilder, task: Task[Any], scaling: mending.Scaling | None = None) -> None:
    """Add the steps for one tile's values, then for their marks, their indices and their mask."""
    op, inputs = task.op, range(len(task.inputs))
    target, *others = map(tile.at_outputs, range(len(inputs), len(task.operands)))
    validity = Validity(tile, op, task.inputs[0].dtype)
    is_marked = totals.marks_missing_results(op) or (
        isinstance(op.statistic, Spread) and moments.marks_missing_results(validity, target.dtype)
    )
    can_be_missing = op.least_count > (validity.common_count or 0)
    is_marked_later = can_be_missing and (scaling or not is_marked)
    values = tile.like(target, target.dtype) if is_marked_later else target
    if scaling:
        mending.mend(scaling, validity, target, values)
    elif isinstance(op, Rank):
        ranks.values_and_indices(validity, task, values, others if op.indices else [])
    else:
        _BY_STATISTIC[type(op.statistic)](validity, op.statistic, values)
    present = None
    if is_marked_later:
        present = validity.present()
        if op.holes.keep and op.has_missing_cells:
            cells, *mask = map(tile.at_outputs, inputs)
            valid = validity.sift(cells, mask[0] if mask else None)
            tile.map("and", ports.kernel("elementwise", "and"), [valid, present], [valid])
            present = valid
        mark(tile, values, present, op.filler(target.dtype), target)
    if op.indices and isinstance(op.statistic, Extreme):
        indices.of_extremes(validity, task, present, others[0])
    if op.masked:
        present = present or validity.present()
        tile.map("not", ports.kernel("elementwise", "not"), [present], [others[-1]])


def _extremes(validity: Validity, statistic: Extreme, target: TileView) -> None:
    tile = validity.tile
    cells = validity.filled(statistic.identity(validity.dtype), in_place=tile.footprint is None)
    tile_pooling.pool(tile, statistic, cells, target)


_BY_STATISTIC: dict[type, Callable[[Validity, Any, TileView], None]] = {
    Extreme: _extremes,
    Total: totals.total,
    Count: totals.count,
    Spread: moments.spread,
}
