"""Plans backward passes for drivers/programs/scattering.pxi, whose cost is flat in the window."""

from collections.abc import Sequence
from itertools import product
from math import prod
from operator import mul
from typing import Any

from acl_ops._backends.cpu.drivers.programs import FoldProgram, ScatterProgram
from acl_ops._backends.cpu.planning.pointwise import elementwise
from acl_ops._backends.cpu.planning.tiling import cuts, ports
from acl_ops._backends.cpu.planning.tiling.axis import EDGES, reduced_axis
from acl_ops._backends.cpu.planning.tiling.cuts import Cut
from acl_ops._backends.cpu.planning.tiling.placement import (
    NO_ADVANCE,
    Array,
    Placement,
    Step,
    even_step,
)
from acl_ops._backends.cpu.planning.tiling.scratch import Scratch
from acl_ops._backends.cpu.records.structs import BYTE_VALUES, WINDOW_AXES, Box, Folding, Scattering
from acl_ops._core import dtypes
from acl_ops._core.geometry import index_weights
from acl_ops._core.pipeline.adjoints import BorderAdjoint, ChoiceAdjoint
from acl_ops._core.planes import Extent
from acl_ops._core.task import Task

#: The size of a tile's sums. They are touched at random, so they should stay in a small L2.
_TILE_BYTES = 128 << 10
#: A tile is at least so many windows long on each axis. One that crosses its edge is read twice.
_SIDE_IN_SPANS = 8
#: Scattering one gradient takes about as long as copying so many bytes.
_BYTES_PER_WINDOW = 32
#: Neither a gradient nor an index is wider.
_WIDEST_ITEM = 8


def choice(task: Task[ChoiceAdjoint], arrays: Sequence[Array]) -> list[Step]:
    slopes, indices, result = arrays
    place, axes = _placed(task, [result, slopes, indices])
    lane = dtypes.working_float(result.dtype)
    size, tile = dtypes.ITEMSIZE[lane], _tile(place.whole, axes, dtypes.ITEMSIZE[lane])
    has_bytes = indices.dtype == "uint8"
    index_lane = "uint8" if has_bytes else "int64"
    all_ports = [
        ports.port(place, 0, size, ports.conversion(lane, result.dtype)),
        ports.port(place, 1, size, ports.conversion(slopes.dtype, lane)),
        ports.port(
            place, 2, dtypes.ITEMSIZE[index_lane], ports.conversion(indices.dtype, index_lane)
        ),
    ]

    margins = [cut.window.span - 1 if has_bytes else 0 for cut in axes]
    sides = [length + 2 * margin for length, margin in zip(tile, [*margins, 0], strict=True)]
    steps = [prod(sides[axis + 1 :]) for axis in range(WINDOW_AXES)]
    of_op = index_weights(task.windows, indices.dtype)
    weights = [0 if cut.number is None else of_op[cut.number] for cut in axes]
    scratch, columns = Scratch(), axes[2].window
    windows_in_row = min((tile.columns + columns.span) // columns.stride + 1, columns.outputs)
    row_bytes = max(windows_in_row, tile.columns) * tile.channels * _WIDEST_ITEM
    plan = Scattering(
        axes=[reduced_axis(cut.window) for cut in axes],
        weights=weights,
        digit_axes=sorted(range(WINDOW_AXES), key=lambda axis: axes[axis].significance),
        has_byte_indices=has_bytes,
        taps=_taps(axes, weights, steps) if has_bytes else [0] * BYTE_VALUES,
        sums=scratch.take(prod(sides) * size),
        corner=sum(map(mul, margins, steps)),
        steps=steps,
        staged=scratch.take_series(row_bytes, 2),
        spare=scratch.take(row_bytes),
    )
    cost = task.outputs[0].nbytes + task.inputs[0].size * _BYTES_PER_WINDOW
    program = ScatterProgram(place.tiling(all_ports, tile, scratch, cost, NO_ADVANCE), plan=plan)
    return [place.step(program, f"scatter {lane}", all_ports)]


def _taps(axes: Sequence[Cut], weights: Sequence[int], steps: Sequence[int]) -> list[int]:
    """The table `Scattering.taps`. A byte that names no tap has the first, for a gradient of 0."""
    table = [0] * BYTE_VALUES
    for cells in product(*(range(0, cut.window.span, cut.window.dilation) for cut in axes)):
        table[sum(map(mul, cells, weights)) % BYTE_VALUES] = sum(map(mul, cells, steps))
    return table


def _tile(whole: Box, axes: Sequence[Cut], size: int) -> Box:
    """Shorten the slowest axes first, as memory streams best in whole rows."""
    lengths = list(whole)
    for place, cut in enumerate(axes):
        fitting = _TILE_BYTES * lengths[place] // (prod(lengths) * size)
        halo = max(cut.window.span - cut.window.stride, 0)
        lengths[place] = even_step(lengths[place], max(fitting, _SIDE_IN_SPANS * halo))
    return Box(*lengths)


def border(task: Task[BorderAdjoint], arrays: Sequence[Array]) -> list[Step]:
    """Copy the gradients of the input's own cells, and then add those of their copies."""
    bordered, result = arrays
    pairs = zip(task.op.axes, task.windows, strict=True)
    corner = sum(window.before * bordered.strides[axis] for axis, window in pairs)
    interior = bordered._replace(offset=bordered.offset + corner)
    copying = elementwise.copy(task.outputs[0].shape, interior, result)
    if not task.op.border.copies:
        return [copying]
    place, axes = _placed(task, [result, bordered])
    tile = place.whole._replace(planes=1) if axes[0].number is None else place.whole
    all_ports = [ports.port(place, number, result.itemsize) for number in range(2)]
    plan = Folding(axes=[reduced_axis(x.window) for x in axes], edge=EDGES[task.op.border.mode])
    cost = (task.inputs[0].size - task.outputs[0].size) * _BYTES_PER_WINDOW
    program = FoldProgram(place.tiling(all_ports, tile, Scratch(), cost, NO_ADVANCE), plan=plan)
    return [copying, Step(program, "fold border", set())]


def _placed(task: Task[Any], arrays: Sequence[Array]) -> tuple[Placement, list[Cut]]:
    """The arrays in the memory order of the first, which is the result, and their three axes."""
    (*axes, channels), outer = cuts.arranged(task, task.outputs[0].shape, arrays)
    extents = (Extent(cut.window.length, cut.strides) for cut in (*axes, channels))
    return Placement(arrays, outer, *extents), axes
