"""Plans Correlate: Sobel by a stencil, and other weights a factor at a time."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.planning import stencils
from acl_ops._backends.cpu.planning.reduce.validity import Validity, mark
from acl_ops._backends.cpu.planning.tiling import cuts, sampling
from acl_ops._backends.cpu.planning.tiling.builder import TileBuilder, TileView
from acl_ops._backends.cpu.planning.tiling.cuts import TilingLimits
from acl_ops._backends.cpu.planning.tiling.placement import Array, Step
from acl_ops._backends.cpu.planning.weighted import factors, lanes
from acl_ops._backends.cpu.records.constants import STRIP_VECTORS
from acl_ops._core import dtypes
from acl_ops._core.geometry import Border, Window
from acl_ops._core.pipeline.correlate import Correlate, working_dtype
from acl_ops._core.task import Task

#: The halo above and below a tile is only read, or at worst staged. So low, wide tiles do best:
#: they stream, and sum little halo on their left and right.
_TILE_ROWS = 4 * STRIP_VECTORS
#: In shorter rows, the narrow regions at the sides take longer than it does to stage everything.
_LEAST_ROW_FOR_INTERIOR = 512


def plan(task: Task[Correlate], arrays: Sequence[Array]) -> list[Step]:
    op = task.op
    if stencils.takes_sobel(task):
        return stencils.sobel(task, arrays)
    if op.is_sobel:
        cell_bytes = sum(array.itemsize for array in arrays) + 2 * op.has_missing_cells
        limits = TilingLimits(cell_bytes, may_rearrange=False, may_chunk=False)
    else:
        task, lane = lanes.with_two_long_axes(task, arrays[0]), working_dtype(task)
        *_, columns, channels = cuts.arranged(task, task.inputs[0].shape, arrays)[0]
        is_wide = columns.outputs * channels.outputs >= _LEAST_ROW_FOR_INTERIOR
        limits = TilingLimits(
            dtypes.ITEMSIZE[lane],
            may_rearrange=False,
            may_chunk=False,
            prefers_interior=is_wide and arrays[0].dtype == lane,
            rows=_TILE_ROWS,
        )
    steps = []
    for region in cuts.regions(task, arrays, limits):
        add_steps(tile := TileBuilder(region, arrays, op), task)
        steps.append(tile.step())
    return steps


def add_steps(tile: TileBuilder, task: Task[Correlate]) -> None:
    """Add the steps for one tile's results."""
    (_add_sobel if task.op.is_sobel else _add_filter)(tile, task)


def _add_sobel(tile: TileBuilder, task: Task[Correlate]) -> None:
    op, source, result = task.op, task.inputs[0].dtype, task.outputs[0].dtype
    results = [tile.at_outputs(1 + number) for number in range(len(task.outputs))]
    validity = Validity(tile, op.cell_rule, source, in_place=False)
    if not op.has_missing_cells:
        _run_stencil(tile, op, validity.cells, results)
        return
    made = [tile.like(y, dtypes.working_float(result)) for y in results]
    _run_stencil(tile, op, validity.cells, made)
    present = validity.present()
    for values, target in zip(made, results, strict=True):
        mark(tile, values, present, math.nan, target)


def _run_stencil(
    tile: TileBuilder, op: Correlate, cells: TileView, targets: list[TileView]
) -> None:
    """Run the stencil on the tile, whose cells have their border already."""
    numbers = [cut.number for cut in tile.cuts]
    axes, padding = (numbers.index(0), numbers.index(1)), ((0, 0), (0, 0))
    inner = Correlate(
        axes=axes, filters=op.filters, border=Border("valid"), padding=padding, dtype=op.dtype
    )
    windows = tuple(tile.windows[axis] for axis in axes)
    task = Task(inner, (cells.operand,), tuple(y.operand for y in targets), windows)
    tile.run(partial(stencils.sobel, task), cells, *targets)


def _add_filter(tile: TileBuilder, task: Task[Correlate]) -> None:
    """Apply the factors from the slowest axis on, each to what the last has left of the tile."""
    lane, target = working_dtype(task), tile.at_outputs(1)
    # A kernel reads past a row only if that is shorter than a vector.
    is_long = tile.shape[2] * tile.shape[3] * dtypes.ITEMSIZE[lane] >= isa.vector_bytes()
    cells = tile.cells(0, 0, task.op.border.cell, in_place=is_long)
    if cells.dtype != lane or not sampling.is_packed(cells):
        cells = tile.copy(cells, tile.like(cells, lane))
    ordered = [tile.in_memory_order(factor.cells) for factor in task.op.filters[0]]
    ordered.sort(key=lambda weights: weights.shape, reverse=True)
    waiting = set(range(len(tile.windows)))
    for weights in ordered:
        is_last = weights is ordered[-1]
        own = {axis for axis in waiting if is_last or weights.shape[axis] > 1}
        waiting -= own
        windows = [
            window if axis in own else Window(cells.shape[axis], cells.shape[axis])
            for axis, window in enumerate(tile.windows)
        ]
        firsts, offsets = sampling.side_by_side(tile, cells, windows)
        cells = target if is_last and target.dtype == lane else tile.like(firsts, lane)
        factors.weigh(tile, weights, np.reshape(offsets, weights.shape), firsts, cells)
    if cells is not target:
        tile.copy(cells, target, lanes.rounding(lane, target.dtype))
