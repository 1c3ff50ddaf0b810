"""Plans whatever a basic Op lacks: missing cells, borders, footprints, three axes, more modes.

Several programs run on each tile, and most are those of basic Ops. Unless they can take the tile's
padding, its input is staged with its border, so that the windows hold none.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from acl_ops._backends.cpu.planning import rank
from acl_ops._backends.cpu.planning.compose import mending
from acl_ops._backends.cpu.planning.reduce import (
    footprints,
    moments,
    stencils,
    tile_pooling,
    totals,
)
from acl_ops._backends.cpu.planning.reduce.validity import Validity, mark
from acl_ops._backends.cpu.planning.tiling import cuts, ports
from acl_ops._backends.cpu.planning.tiling.builder import TileBuilder, TileView
from acl_ops._backends.cpu.planning.tiling.cuts import TilingLimits
from acl_ops._backends.cpu.planning.tiling.placement import Array, Step
from acl_ops._core import dtypes
from acl_ops._core.geometry import Border, index_weights
from acl_ops._core.ops.filters import Sobel
from acl_ops._core.ops.pooling import Pool
from acl_ops._core.statistics import MAX, Count, Extreme, Majority, Median, Ranked, Spread, Total
from acl_ops._core.task import Task


def pool(
    task: Task[Pool],
    arrays: Sequence[Array],
    kept: Sequence[Array] = (),
    scaling: mending.Scaling | None = None,
) -> list[Step]:
    """Plan any pooling, as a TileProgram for each region of the result.

    `kept` are the cells and any mask for `holes.keep`, unless they are the inputs. With a `scaling`
    the results have been made already, and the steps correct them.
    """
    op, inputs = task.op, len(task.inputs)
    is_spread = isinstance(op.statistic, Spread)
    limits = TilingLimits(
        _cell_bytes(task, arrays[0]),
        may_rearrange=op.footprint is None,
        may_chunk=op.footprint is None
        and (not isinstance(op.statistic, Ranked) or rank.suits_histograms(task)),
        may_pad=isinstance(op.statistic, Extreme | Total | Count)
        and not (op.border or op.footprint or op.indices),
        least_places=moments.least_places(task.windows) if is_spread else 0,
        prefers_interior=is_spread and not (op.border or op.has_missing_cells),
    )
    own = range(len(arrays), len(arrays) + inputs) if kept else range(inputs)
    steps = []
    for region in cuts.regions(task, [*arrays, *kept], limits):
        tile = TileBuilder(region, [*arrays, *kept], op.border)
        results = [tile.at_outputs(port) for port in range(inputs, len(arrays))]
        _summarise(task, Validity(tile, op, task.inputs[0].dtype), results, own, scaling)
        steps.append(tile.step())
    return steps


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
    for_validity = 2 if op.has_missing_cells else 0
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
        and not op.has_missing_cells
        and len(windows) == 2
        and any(source.strides[axis] == source.itemsize for axis in op.axes)
        and all(w.stride == w.dilation == 1 and (op.border or not w.is_padded) for w in windows)
    )


def _summarise(
    task: Task[Pool],
    validity: Validity,
    results: list[TileView],
    own: Sequence[int],
    scaling: mending.Scaling | None,
) -> None:
    """Add the steps for one tile's values, then for their marks, their indices and their mask.

    `own` has the numbers of the arrays that `holes.keep` looks at.
    """
    op, tile, target = task.op, validity.tile, results[0]
    is_marked = totals.marks_missing_results(op) or (
        isinstance(op.statistic, Spread) and moments.marks_missing_results(validity, target.dtype)
    )
    is_marked_later = op.least_count and (scaling or not is_marked)
    values = tile.like(target, target.dtype) if is_marked_later else target
    if scaling:
        mending.mend(scaling, validity, target, values)
    else:
        _BY_STATISTIC[type(op.statistic)](validity, op.statistic, values)
    present = None
    if is_marked_later:
        present = validity.present()
        if op.holes.keep and op.has_missing_cells:
            cells, *mask = map(tile.at_outputs, own)
            valid = validity.sift(cells, mask[0] if mask else None)
            tile.map("and", ports.kernel("elementwise", "and"), [valid, present], [valid])
            present = valid
        mark(tile, values, present, op.filler(target.dtype), target)
    if op.indices:
        assert isinstance(op.statistic, Extreme)
        weights = index_weights(task.windows, "int64")
        rank.indices(validity, op.statistic, weights, present, results[1])
    if op.masked:
        present = present or validity.present()
        tile.map("not", ports.kernel("elementwise", "not"), [present], [results[-1]])


def _extremes(validity: Validity, statistic: Extreme, target: TileView) -> None:
    tile, op = validity.tile, validity.op
    assert isinstance(op, Pool)
    cells = validity.filled(statistic.identity(validity.dtype), in_place=op.footprint is None)
    if op.footprint is None:
        tile_pooling.pool(tile, statistic, cells, target)
        return
    footprints.extremes(tile, statistic, op.footprint, cells, target)
    if op.least_count:
        found = tile.like(target, "uint8")
        validity.any_valid = footprints.extremes(tile, MAX, op.footprint, validity.valid, found)


_BY_STATISTIC: dict[type, Callable[[Validity, Any, TileView], None]] = {
    Extreme: _extremes,
    Total: totals.total,
    Count: totals.count,
    Spread: moments.spread,
    Median: rank.median,
    Majority: rank.majority,
}


def sobel(task: Task[Sobel], arrays: Sequence[Array]) -> list[Step]:
    """Plan Sobel with missing cells or a wrapping border."""
    source, rule = arrays[0], task.op.cell_rule
    # Its own kernel finds the missing cells as floats, in which integers as wide run together.
    lane = dtypes.working_float(arrays[1].dtype)
    is_rounded = source.dtype in dtypes.INTEGERS and source.itemsize >= dtypes.ITEMSIZE[lane]
    if not (task.op.wraps or is_rounded):
        return stencils.sobel(task, arrays)
    border = None if task.op.border.mode == "valid" else task.op.border
    limits = TilingLimits(
        source.itemsize + 2 * arrays[1].itemsize + 2, may_rearrange=False, may_chunk=False
    )
    steps = []
    for region in cuts.regions(task, arrays, limits):
        tile = TileBuilder(region, arrays, border)
        validity, results = Validity(tile, rule, source.dtype), [*map(tile.at_outputs, (1, 2))]
        numbers = [cut.number for cut in tile.cuts]
        plain = Sobel(axes=(numbers.index(0), numbers.index(1)), border=Border("valid"))
        dtype = "int16" if source.itemsize == 1 else arrays[1].dtype
        made = [tile.like(y, dtype) for y in results] if rule.has_missing_cells else results
        windows = tuple(tile.windows[axis] for axis in plain.axes)
        inner = Task(plain, (validity.cells.operand,), tuple(y.operand for y in made), windows)
        tile.run(partial(stencils.sobel, inner), validity.cells, *made)
        if rule.has_missing_cells:
            present = validity.present()
            for values, result in zip(made, results, strict=True):
                mark(tile, values, present, math.nan, result)
        steps.append(tile.step())
    return steps
