"""Plans Correlate: Sobel by a stencil, and other weights a factor at a time."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.planning import stencils
from acl_ops._backends.cpu.planning.reduce.validity import Validity, mark
from acl_ops._backends.cpu.planning.tiling import cuts, ports, sampling
from acl_ops._backends.cpu.planning.tiling.builder import TileBuilder, TileView
from acl_ops._backends.cpu.planning.tiling.cuts import TilingLimits
from acl_ops._backends.cpu.planning.tiling.placement import Array, Step
from acl_ops._backends.cpu.planning.weighted import lanes
from acl_ops._backends.cpu.records.constants import LONGEST_RUN, STRIP_VECTORS, TERMS_IN_TURN
from acl_ops._core import dtypes
from acl_ops._core.geometry import Border, Window
from acl_ops._core.pipeline.correlate import Correlate, working_dtype
from acl_ops._core.task import Task
import os

_ROWS = int(os.environ.get("ROWS", 16))
_INT = int(os.environ.get("INT", 1))
_CB = float(os.environ.get("CB", .5))

#: Taps along a row share their loads only if a pixel has at most so many channels. More may be cut
#: between tiles, and the order of a sum must not depend on its tile.
_MOST_SHARING_CHANNELS = 4
#: Taps that lie side by side in fours take half a load each. Runs take fewer from this length on.
_LEAST_RUN, _NEIGHBOURS, _FLOAT_BYTES = 3, 4, 4


def plan(task: Task[Correlate], arrays: Sequence[Array]) -> list[Step]:
    op = task.op
    if stencils.takes_sobel(task):
        return stencils.sobel(task, arrays)
    if op.is_sobel:
        cell_bytes = sum(array.itemsize for array in arrays) + 2 * op.has_missing_cells
        limits = TilingLimits(cell_bytes, may_rearrange=False, may_chunk=False)
    else:
        task, lane = lanes.with_two_long_axes(task, arrays[0]), working_dtype(task)
        limits = TilingLimits(
            int(_CB * 2 * dtypes.ITEMSIZE[lane]),
            may_rearrange=False,
            may_chunk=False,
            prefers_interior=bool(_INT),
            rows=_ROWS,
        )
    steps = []
    for region in cuts.regions(task, arrays, limits):
        add_steps(tile := TileBuilder(region, arrays, op.border), task)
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
    factors = [tile.in_memory_order(factor.cells) for factor in task.op.filters[0]]
    factors.sort(key=lambda weights: weights.shape, reverse=True)
    waiting = set(range(len(tile.windows)))
    for weights in factors:
        is_last = weights is factors[-1]
        own = {axis for axis in waiting if is_last or weights.shape[axis] > 1}
        waiting -= own
        windows = [
            window if axis in own else Window(cells.shape[axis], cells.shape[axis])
            for axis, window in enumerate(tile.windows)
        ]
        firsts, offsets = sampling.side_by_side(tile, cells, windows)
        cells = target if is_last and target.dtype == lane else tile.like(firsts, lane)
        _weigh(tile, weights, np.reshape(offsets, weights.shape), firsts, cells)
    if cells is not target:
        tile.copy(cells, target, lanes.rounding(lane, target.dtype))


def _weigh(
    tile: TileBuilder,
    weights: NDArray[np.float64],
    offsets: NDArray[Any],
    firsts: TileView,
    target: TileView,
) -> None:
    """Add the kernel for one factor, whose taps lie at these offsets from the windows' `firsts`."""
    (_, rows, columns, channels), vector = firsts.shape, isa.vector_bytes()
    planes_of, rows_of, columns_of = taps = np.nonzero(weights)
    # The order of the terms depends on the weights alone, so that any tiling gives the same bits.
    if is_tall := weights.shape[1] > 1:
        stride = tile.cuts[1].window.stride
        order = np.lexsort((rows_of, rows_of % stride, columns_of, planes_of))
    else:
        pixel = channels * firsts.itemsize
        are_neighbours = pixel == _FLOAT_BYTES and weights.shape[2] * pixel < _LEAST_RUN * vector
        shares = channels <= _MOST_SHARING_CHANNELS and not are_neighbours
        order = np.lexsort((columns_of, columns_of * pixel % vector * shares, planes_of))
    is_narrow = columns * channels * firsts.itemsize < STRIP_VECTORS * vector
    goes_down = rows >= STRIP_VECTORS and (is_tall or is_narrow)
    name = f"weigh_{'down' if goes_down else 'along'} {firsts.dtype}"
    sampling.sample(
        tile,
        name,
        ports.kernel("filters", name),
        [firsts],
        [target],
        _runs(offsets[taps][order].tolist(), firsts.strides[1] if goes_down else vector, firsts.dtype),
        reads=len(order) // 4 + 1,  # A copy takes as long as about four terms.
        weights=weights[taps][order].astype(firsts.dtype).tobytes(),
    )


def _runs(offsets: Sequence[int], step: int, lane: str) -> list[int]:
    """The table of kernels/weighted/filters.pxi for taps in this order."""
    table: list[int] = []
    for number, offset in enumerate(offsets):
        if number and number % TERMS_IN_TURN == 0:
            table += [0, 0]
        if table and 0 < table[-1] < LONGEST_RUN and offset == table[-2] + table[-1] * step:
            table[-1] += 1
        else:
            table += [offset, 1]
        if lane == "float32" and table[-2 * _NEIGHBOURS :] == [
            entry for back in range(_NEIGHBOURS)[::-1] for entry in (offset - back * _FLOAT_BYTES, 1)
        ]:
            table[1 - 2 * _NEIGHBOURS :] = [-_NEIGHBOURS]
    return table
