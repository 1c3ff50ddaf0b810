"""Plans weighted sums: Sobel's by a stencil, and any others a tap at a time."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from acl_ops._backends.cpu.planning import stencils
from acl_ops._backends.cpu.planning.reduce.validity import Validity, mark
from acl_ops._backends.cpu.planning.tiling import cuts, ports, sampling
from acl_ops._backends.cpu.planning.tiling.builder import TileBuilder, TileView
from acl_ops._backends.cpu.planning.tiling.cuts import TilingLimits
from acl_ops._backends.cpu.planning.tiling.placement import Array, Step
from acl_ops._core import dtypes
from acl_ops._core.geometry import Border, Window
from acl_ops._core.pipeline.correlate import Correlate, Filter
from acl_ops._core.task import Task


def plan(task: Task[Correlate], arrays: Sequence[Array]) -> list[Step]:
    op = task.op
    if stencils.takes_sobel(task):
        return stencils.sobel(task, arrays)
    cell_bytes = sum(array.itemsize for array in arrays) + 2 * op.has_missing_cells
    limits = TilingLimits(cell_bytes, may_rearrange=False, may_chunk=False)
    steps = []
    for region in cuts.regions(task, arrays, limits):
        add_steps(tile := TileBuilder(region, arrays, op.border), task)
        steps.append(tile.step())
    return steps


def add_steps(tile: TileBuilder, task: Task[Correlate]) -> None:
    """Add the steps for one tile's results."""
    op, source, result = task.op, task.inputs[0].dtype, task.outputs[0].dtype
    lane = result if result == "int16" else dtypes.working_float(result)
    results = [tile.at_outputs(1 + number) for number in range(len(task.outputs))]
    validity = Validity(tile, op.cell_rule, source, in_place=False)
    made = [tile.like(y, lane) if op.has_missing_cells else y for y in results]
    if op.is_sobel:
        _sobel(tile, op, validity.cells, made)
    else:
        cells = validity.cells
        cells = cells if source == lane else tile.copy(cells, tile.like(cells, lane))
        made = [y if y.dtype == lane else tile.like(y, lane) for y in made]
        for factors, target in zip(op.filters, made, strict=True):
            _weigh(tile, factors, cells, target)
    present = validity.present() if op.has_missing_cells else None
    for values, target in zip(made, results, strict=True):
        if present:
            mark(tile, values, present, math.nan, target)
        elif values is not target:
            tile.copy(values, target)


def _sobel(tile: TileBuilder, op: Correlate, cells: TileView, targets: list[TileView]) -> None:
    """Run the stencil on the tile, whose cells have their border already."""
    numbers = [cut.number for cut in tile.cuts]
    axes, padding = (numbers.index(0), numbers.index(1)), ((0, 0), (0, 0))
    inner = Correlate(
        axes=axes, filters=op.filters, border=Border("valid"), padding=padding, dtype=op.dtype
    )
    windows = tuple(tile.windows[axis] for axis in axes)
    task = Task(inner, (cells.operand,), tuple(y.operand for y in targets), windows)
    tile.run(partial(stencils.sobel, task), cells, *targets)


def _weigh(tile: TileBuilder, factors: Filter, cells: TileView, target: TileView) -> None:
    """Apply a filter's weights one after the other, each to what the last has left of the tile."""
    name = f"weigh {cells.dtype}"
    for number, factor in enumerate(factors, 1):
        weights = tile.in_memory_order(factor.cells)
        pairs = zip(cells.shape, weights.shape, strict=False)
        windows = [Window(length, length - side + 1, side) for length, side in pairs]
        firsts = sampling.first_cells(cells, windows)
        made = target if number == len(factors) else tile.like(firsts, cells.dtype)
        # A filter of zeros still needs a tap.
        used = np.flatnonzero(weights) if weights.any() else [0]
        taps = np.take(sampling.offsets(cells, windows), used).tolist()
        table = weights.ravel()[used].astype(cells.dtype).tobytes()
        sampling.sample(
            tile, name, ports.kernel("weighted", name), [firsts], [made], taps, weights=table
        )
        cells = made
