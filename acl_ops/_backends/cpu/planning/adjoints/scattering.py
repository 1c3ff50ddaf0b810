"""Plans backward passes for drivers/programs/scattering.pxi, whose cost is flat in the window."""

from collections.abc import Sequence
from math import prod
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
from acl_ops._backends.cpu.records.structs import WINDOW_AXES, Box, Folding, Scattering
from acl_ops._core import dtypes
from acl_ops._core.geometry import index_weights, place_weights
from acl_ops._core.pipeline.adjoints import BorderAdjoint, ChoiceAdjoint
from acl_ops._core.planes import Extent
from acl_ops._core.task import Task

#: The size of a tile's sums. They are touched at random, so they should stay in a small L2.
_TILE_BYTES = 128 << 10
#: A tile is at least so many windows long on each axis. One that crosses its edge is read twice.
_SIDE_IN_SPANS = 8
#: Scattering one gradient takes about as long as copying so many bytes.
_BYTES_PER_WINDOW = 32
#: The weight of a digit that is always 0, since no index is as large.
_UNREACHED = 1 << 52


def choice(task: Task[ChoiceAdjoint], arrays: Sequence[Array]) -> list[Step]:
    slopes, indices, result = arrays
    place, axes = _placed(task, [result, slopes, indices])
    lane = dtypes.working_float(result.dtype)
    size, tile = dtypes.ITEMSIZE[lane], _tile(place.whole, axes, dtypes.ITEMSIZE[lane])
    all_ports = [
        ports.port(place, 0, size, ports.conversion(lane, result.dtype)),
        ports.port(place, 1, size, ports.conversion(slopes.dtype, lane)),
        ports.port(place, 2, 8, ports.conversion(indices.dtype, "int64")),
    ]

    digits = sorted(range(WINDOW_AXES), key=lambda axis: axes[axis].significance)
    idle = WINDOW_AXES - len(task.windows)
    weights = index_weights(task.windows, indices.dtype)
    is_relative = indices.dtype == "uint8"
    *within, period = place_weights(task.windows) if is_relative else (*weights, _UNREACHED)
    scratch, columns = Scratch(), axes[2].window
    row_bytes = min((tile.columns + columns.span) // columns.stride + 1, columns.outputs) * 8
    row_bytes *= tile.channels
    plan = Scattering(
        axes=[reduced_axis(cut.window) for cut in axes],
        start_weights=[0] * idle + [weight % period * is_relative for weight in weights],
        index_mask=period - 1,
        digit_axes=digits,
        digit_weights=[_UNREACHED] * idle + within,
        is_relative=[1] * idle + [int(is_relative)] * len(weights),
        sums=scratch.take(prod(tile) * size),
        staged=scratch.take_series(row_bytes, 2),
        spare=scratch.take(max(row_bytes, tile.columns * tile.channels * size)),
    )
    cost = task.outputs[0].nbytes + task.inputs[0].size * _BYTES_PER_WINDOW
    program = ScatterProgram(place.tiling(all_ports, tile, scratch, cost, NO_ADVANCE), plan=plan)
    return [place.step(program, f"scatter {lane}", all_ports)]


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
