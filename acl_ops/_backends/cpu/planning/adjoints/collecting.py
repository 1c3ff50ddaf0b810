"""Plans backward passes in which each cell visits its windows: drivers/programs/collecting.pxi."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.drivers.programs import TAP_BYTES, CollectProgram
from acl_ops._backends.cpu.planning.reduce import means
from acl_ops._backends.cpu.planning.tiling import ports
from acl_ops._backends.cpu.planning.tiling.axis import EDGES, reduced_axis
from acl_ops._backends.cpu.planning.tiling.images import Image, Weights, oriented
from acl_ops._backends.cpu.planning.tiling.placement import NO_ADVANCE, Array, Step, even_step
from acl_ops._backends.cpu.planning.tiling.scratch import Scratch, round_up
from acl_ops._backends.cpu.records.constants import Kernel, StretchConstants
from acl_ops._backends.cpu.records.structs import MOST_STREAMS, Box, Collecting, Edge, Share
from acl_ops._core import dtypes
from acl_ops._core.geometry import Window, index_weights
from acl_ops._core.gradients.correlations import CorrelateAdjoint
from acl_ops._core.pipeline.adjoints import ChoiceAdjoint, SumAdjoint
from acl_ops._core.planes import Extent
from acl_ops._core.task import Task

#: The size of a tile's cells. With its windows beside it, it then about fills an L1 cache.
_TILE_BYTES = 16 << 10
#: Memory streams best in whole rows, so only longer ones than these are cut.
_ROW_BYTES = 24 << 10
#: A tile is at least so many halos each way, so that few windows are staged twice.
_SIDE_IN_HALOS = 4
#: Up to this stride, a kernel call for each phase of wide pixels beats stretching their rows.
_MOST_PHASES = 4

_KERNELS = {
    Share.IF_CHOSEN: "chosen",
    Share.WHOLE: "plain",
    Share.IF_HELD: "masked",
    Share.WEIGHTED: "weighted",
}
_SMOOTHING, _DIFFERENCE = (1.0, 2.0, 1.0), (-1.0, 0.0, 1.0)
#: The weights of the differences along a row, then of those down a column.
_SOBEL_WEIGHTS = [
    down * along
    for downs, alongs in [(_SMOOTHING, _DIFFERENCE), (_DIFFERENCE, _SMOOTHING)]
    for down in downs
    for along in alongs
]


class _Rule(NamedTuple):
    """How a window's gradient reaches its cells. The fields are as in Collecting."""

    share: Share
    division: means.Means | None = None
    edge: Edge = Edge.CONSTANT


def choice(task: Task[ChoiceAdjoint], arrays: Sequence[Array]) -> list[Step]:
    weights = Weights(*index_weights(task.windows, task.inputs[1].dtype))
    return [_plan(_image(task, arrays, weights), _Rule(Share.IF_CHOSEN))]


def total(task: Task[SumAdjoint], arrays: Sequence[Array]) -> list[Step]:
    image, division = _image(task, arrays, None), None
    if task.op.divides:
        division = means.of_floats(_lane(image), image.rows, image.columns, task.op.count_padding)
    return [_plan(image, _Rule(Share.WHOLE, division))]


def sobel(task: Task[CorrelateAdjoint], arrays: Sequence[Array]) -> list[Step]:
    of_gx, of_gy, result = arrays
    image, swapped = oriented(task, task.windows, [result, of_gx, of_gy], None)
    if swapped:
        image, _ = oriented(task, task.windows, [result, of_gy, of_gx], None)
    return [_plan(image, _Rule(Share.WEIGHTED, edge=EDGES[task.op.of.border.mode]))]


def _image(task: Task[Any], arrays: Sequence[Array], weights: Weights | None) -> Image:
    """The image in the result's memory order.

    A plane that is one window becomes one row if it can.
    """
    image, _ = oriented(task, task.windows, [arrays[-1], *arrays[:-1]], weights)
    place, rows, columns, weights = image
    if not (rows.is_global and columns.is_global and image.is_one_line):
        return image
    cells = rows.length * columns.length
    place = place._replace(
        rows=place.rows._replace(length=1), columns=Extent(cells, place.columns.strides)
    )
    return Image(place, Window(1, 1), Window(cells, 1, cells), weights)


def _lane(image: Image) -> str:
    return dtypes.working_float(image.place.arrays[0].dtype)


def _plan(image: Image, rule: _Rule) -> Step:
    place, lane = image.place, _lane(image)
    size, vector, whole = dtypes.ITEMSIZE[lane], isa.vector_bytes(), place.whole
    pixel, bits = size * whole.channels, f"int{8 * size}"
    rows, columns = image.rows, image.columns
    if rule.share != Share.WEIGHTED:
        rows, columns = _simplified(rows), _simplified(columns)
    by_pixel = pixel > vector and 1 < columns.stride <= _MOST_PHASES
    stretches = columns.stride > 1 and not by_pixel
    is_ragged = stretches and (columns.size % columns.stride or columns.dilation > 1)
    share = Share.IF_HELD if rule.share == Share.WHOLE and is_ragged else rule.share

    result, *sources = place.arrays
    all_ports = [ports.port(place, 0, size, ports.conversion(lane, result.dtype))]
    for number, x in enumerate(sources, 1):
        reading = ports.conversion(x.dtype, lane if x.dtype in dtypes.FLOATS else bits)
        all_ports.append(ports.port(place, number, size, reading))

    width = even_step(whole.columns, max(_ROW_BYTES // pixel, _SIDE_IN_HALOS * _halo(columns)))
    most_rows = max(_TILE_BYTES // (width * pixel), _SIDE_IN_HALOS * _halo(rows))
    height = even_step(whole.rows, most_rows)
    planes = even_step(whole.planes, _TILE_BYTES // (height * width * pixel))
    tile = Box(planes, height, width, whole.channels)
    # A tile that holds a mirrored cell's original reaches two cells further on either side.
    outside = 0 if rule.edge == Edge.CONSTANT else 4
    height, width = height + outside, width + outside
    looked_at = Box(planes, _looked_at(rows, height), _looked_at(columns, width), whole.channels)
    pitch = round_up(looked_at.columns * pixel, vector)
    stretched_pitch = round_up((width + _halo(columns)) * pixel, vector) + 2 * vector

    scratch, lines = Scratch(), planes * looked_at.rows
    keys = {Share.IF_CHOSEN: 1, Share.IF_HELD: columns.most_holders}.get(share, 0)
    is_direct = ports.is_direct(all_ports[0]) and not outside
    gathers = not all(port["packed"] for port in all_ports)
    tile_bytes = planes * height * width * pixel
    weights = image.weights or Weights(0, 0)
    plan = Collecting(
        collect=ports.kernel("collect", f"{_KERNELS[share]} {lane}"),
        copy=ports.kernel("window", f"reduce max {bits}"),
        stretch=_stretch(pixel, columns.stride) if stretches and pixel <= vector else ports.ABSENT,
        share=share,
        rows=reduced_axis(rows),
        columns=reduced_axis(columns),
        by_pixel=by_pixel,
        row_weight=weights.row,
        column_weight=weights.column,
        index_mask=0xFF if sources[-1].dtype == "uint8" else -1,
        weights=_SOBEL_WEIGHTS,
        edge=rule.edge,
        vector_bytes=vector,
        pitch=pitch,
        stretched_pitch=stretched_pitch,
        dense=scratch.take(lines * pitch),
        padded=scratch.take_series(lines * pitch, len(sources)),
        stretched=scratch.take_series(lines * stretched_pitch, len(sources) if stretches else 0),
        keys=scratch.take_series(pixel * (1 if by_pixel else width), keys),
        taps=scratch.take(MOST_STREAMS * rows.most_holders * columns.most_holders * TAP_BYTES),
        sums=scratch.take(0 if is_direct else tile_bytes),
        # An index may be twice as wide as its lane.
        spare=scratch.take(2 * max(lines * pitch, tile_bytes) if gathers else 0),
    )
    averaging = rule.division and rule.division.averaging(size, looked_at, scratch)
    terms = len(sources) * rows.most_holders * columns.most_holders
    cost = place.plane_count * whole.rows * whole.columns * pixel * (2 + terms // 2)
    tiling = place.tiling(all_ports, tile, scratch, cost, NO_ADVANCE)
    program = CollectProgram(tiling, plan=plan, averaging=averaging)
    return place.step(program, f"collect {_KERNELS[share]} {lane}", all_ports)


def _simplified(window: Window) -> Window:
    """Trim a window, and give a lone one a stride of its span, as it overlaps no other."""
    trimmed = window.trimmed()
    return trimmed._replace(stride=trimmed.span) if window.outputs == 1 else trimmed


def _halo(window: Window) -> int:
    """How many cells before the last window that holds a cell the earliest one begins."""
    return (window.span - 1) // window.stride * window.stride


def _looked_at(window: Window, cells: int) -> int:
    """The most windows that so many neighbouring cells look at."""
    return (cells + window.stride - 2 + _halo(window)) // window.stride + 1


def _stretch(pixel: int, stride: int) -> Kernel:
    """The kernel that repeats each pixel of a row `stride` times."""
    fitting = isa.vector_bytes() // pixel
    windows, repeats = max(fitting // stride, 1), min(fitting, stride)
    table = bytes(w * pixel + i for w in range(windows) for i in [*range(pixel)] * repeats)
    constants = StretchConstants(
        table=ports.as_vector(table),
        store_step=len(table),
        target_step=windows * stride * pixel,
        source_step=windows * pixel,
    )
    return ports.kernel("collect", "stretch", constants)
