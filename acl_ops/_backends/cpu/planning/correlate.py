"""Plans weighted sums: Sobel's by its own kernels, and any others a tap at a time."""

import math
from collections.abc import Sequence

import numpy as np

from acl_ops._backends.cpu.planning.reduce.onepass import matching as onepass
from acl_ops._backends.cpu.planning.reduce.onepass.program import Recipe
from acl_ops._backends.cpu.planning.reduce.validity import Validity, mark
from acl_ops._backends.cpu.planning.tiling import cuts, ports, sampling
from acl_ops._backends.cpu.planning.tiling.axis import EDGES
from acl_ops._backends.cpu.planning.tiling.builder import TileBuilder, TileView
from acl_ops._backends.cpu.planning.tiling.cuts import TilingLimits
from acl_ops._backends.cpu.planning.tiling.images import oriented
from acl_ops._backends.cpu.planning.tiling.placement import Array, Step
from acl_ops._backends.cpu.records.constants import SparseConstants
from acl_ops._core import dtypes, ranges
from acl_ops._core.geometry import Window
from acl_ops._core.pipeline.correlate import Correlate, Filter
from acl_ops._core.task import Task


class Strength(Correlate):
    """Sobel of bytes with the one result |gx| + |gy|. It exists only inside a fused pass."""


def plan(task: Task[Correlate], arrays: Sequence[Array]) -> list[Step]:
    op = task.op
    is_plain_sobel = op.is_sobel and not (op.has_missing_cells or op.wraps)
    if is_plain_sobel and (step := _sobel_in_one_pass(task, arrays)):
        return [step]
    cell_bytes = sum(array.itemsize for array in arrays) + 2 * op.has_missing_cells
    limits = TilingLimits(cell_bytes, may_rearrange=False, may_chunk=False)
    steps = []
    for region in cuts.regions(task, arrays, limits):
        add_steps(tile := TileBuilder(region, arrays, op.border), task)
        steps.append(tile.step())
    return steps


def _sobel_in_one_pass(task: Task[Correlate], arrays: Sequence[Array]) -> Step | None:
    (source, *results), border = arrays, task.op.border
    if results[0].dtype != "int16":
        return None
    image, swapped = oriented(task, task.windows, arrays, None)
    if swapped:
        image, _ = oriented(task, task.windows, [source, *results[::-1]], None)
    fillers = (dtypes.bytes_of(border.cell, dtype) for dtype in ("int16", source.dtype))
    return onepass.plan_sobel(image, Recipe("sobel", *fillers, edge=EDGES[border.mode]))


def add_steps(tile: TileBuilder, task: Task[Correlate]) -> None:
    """Add the steps for one tile's results."""
    op, source, result = task.op, task.inputs[0].dtype, task.outputs[0].dtype
    lane = result if result == "int16" else dtypes.working_float(result)
    results = [tile.at_outputs(1 + number) for number in range(len(task.outputs))]
    validity = Validity(tile, op.cell_rule, source, in_place=False)
    cells = validity.cells
    if source != lane:
        cells = tile.copy(cells, tile.like(cells, lane))
    # Sobel's kernel finds missing cells itself, unless different ones are the same float.
    is_marked_later = op.has_missing_cells and (not op.is_sobel or ranges.is_rounded(source, lane))
    made = [tile.like(y, lane) if is_marked_later or result != lane else y for y in results]
    if op.is_sobel:
        _sobel(tile, op, cells, made, finds_missing=op.has_missing_cells and not is_marked_later)
    else:
        for factors, target in zip(op.filters, made, strict=True):
            _weigh(tile, factors, cells, target)
    present = validity.present() if is_marked_later else None
    for values, target in zip(made, results, strict=True):
        if present:
            mark(tile, values, present, math.nan, target)
        elif values is not target:
            tile.copy(values, target)


def _sobel(
    tile: TileBuilder, op: Correlate, cells: TileView, targets: list[TileView], finds_missing: bool
) -> None:
    """The kernel's first result is the difference along a row in memory."""
    name, constants = "strength" if isinstance(op, Strength) else "sobel", None
    if finds_missing:
        nodata = math.nan if op.holes.nodata is None else op.holes.nodata
        name, constants = "sparse", SparseConstants(nodata=nodata)
    name, firsts = f"{name} {cells.dtype}", sampling.first_cells(cells, tile.windows)
    targets = targets if tile.cuts[2].number == 1 else targets[::-1]
    sampling.sample(tile, name, ports.kernel("sobel", name, constants), [firsts], targets, [0])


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
