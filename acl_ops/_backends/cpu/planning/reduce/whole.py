"""Plans windows that are whole planes, for drivers/programs/whole.pxi."""

from math import prod

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.drivers.programs import ChunksProgram, PlanesProgram
from acl_ops._backends.cpu.planning.reduce.lane_types import Reduction
from acl_ops._backends.cpu.planning.reduce.means import Means
from acl_ops._backends.cpu.planning.tiling import ports
from acl_ops._backends.cpu.planning.tiling.images import Image
from acl_ops._backends.cpu.planning.tiling.placement import (
    NO_ADVANCE,
    Array,
    Placement,
    Step,
    even_step,
)
from acl_ops._backends.cpu.planning.tiling.scratch import Scratch
from acl_ops._backends.cpu.records.constants import LINE_OF_TOTALS, FoldConstants, Kernel
from acl_ops._backends.cpu.records.structs import Box, WholePlanes
from acl_ops._core import dtypes
from acl_ops._core.planes import Extent

#: The size of a chunk that is reduced in place: enough to hide the cost of a tile, and yet to be
#: searched for an index in a hundredth of the time that a megapixel takes.
_CHUNK_BYTES = 64 << 10
#: Short planes that are read in place share a tile, and its division, up to so many chunks' bytes.
_CHUNKS_IN_TILE = 4
#: The size of a chunk of staged lanes, which are read straight back from L1.
_STAGE_BYTES = 16 << 10
#: Rows this long are reduced in place one by one, even with gaps between them.
_LONG_ROW_BYTES = 2 << 10
#: Smaller planes would leave most lanes idle. The engine takes several of them to a vector.
_LEAST_CELLS = 9
#: With channels, a plane must repay setting up and halving a line of totals.
_LEAST_PIXELS, _LEAST_PLANE_BYTES = 32, 2 * LINE_OF_TOTALS
#: With channels, the chunks' totals are a fair part of the input. They may take this much.
_ROOM_FOR_TOTALS = 512 << 10
#: No number here is wider.
_WIDEST_ITEM = 8


def suits(image: Image, how: Reduction) -> bool:
    """Whether each window is a whole plane that `plan` takes faster than the engine."""
    place, rows, columns, weights = image
    if not all(w._replace(stride=1).is_global for w in (rows, columns)):
        return False
    cells, pixel = rows.length * columns.length, place.channels.length * how.size
    if place.channels.length == 1:
        return cells >= _LEAST_CELLS
    chunks = cells * pixel // (_STAGE_BYTES if how.converts else _CHUNK_BYTES)
    return (
        # The engine widens narrow dtypes as it adds them.
        how.accumulate is ports.ABSENT
        and not weights
        and image.is_one_line
        and ports.port(place, 0, 0)["packed"]
        and pixel <= LINE_OF_TOTALS // 2
        and cells >= max(_LEAST_PIXELS, _LEAST_PLANE_BYTES // pixel)
        and place.plane_count * len(how.streams) * chunks * pixel <= _ROOM_FOR_TOTALS
    )


def plan(
    image: Image, how: Reduction, division: Means | None, in_place: Kernel | None = None
) -> list[Step]:
    """Reduce each plane in chunks, and merge those in a second pass if there are several.

    The image's arrays are the streams, the values and perhaps the indices. `in_place` reduces the
    input's own dtype, which spares staging it.
    """
    place, streams = image.place, len(how.streams)
    source, results = place.arrays[0], place.arrays[streams:]
    plane, seen = Box(1, image.rows.length, image.columns.length, 1), place
    channels = place.channels.length
    if image.is_one_line:
        plane = Box(1, 1, plane.rows * plane.columns, channels)
    elif plane.columns * source.itemsize <= isa.vector_bytes() // 2:
        plane = Box(1, 1, plane.rows, plane.columns)
        seen = place._replace(
            columns=place.rows, channels=place.columns._replace(length=plane.channels)
        )
    name = f"{'whole' if channels == 1 else 'interleaved'} {how.name}"
    merge = ports.kernel("whole", name, _identity(how))
    readers = [
        ports.port(seen, i, source.itemsize) if in_place else ports.port(seen, i, how.size, *stream)
        for i, stream in enumerate(how.streams)
    ]
    row_bytes = plane.columns * readers[0]["lane_size"]
    is_staged = not all(map(ports.is_direct, readers)) or (
        plane.rows > 1 and row_bytes < _LONG_ROW_BYTES
    )
    most = (_STAGE_BYTES if is_staged else _CHUNK_BYTES) // readers[0]["lane_size"]
    height = min(plane.rows, most // (plane.columns * plane.channels)) if is_staged else 1
    width = min(plane.columns, max(most // plane.channels, 1))
    chunk = Box(1, max(height, 1), width, plane.channels)
    chunks = -(-plane.rows // chunk.rows) * -(-plane.columns // chunk.columns)
    room = most if is_staged else most * _CHUNKS_IN_TILE
    planes = even_step(place.planes.length, room // prod(chunk) if chunks == 1 else 1)

    scratch, tile = Scratch(), Box(planes, 1, 1, channels)
    staged = planes * prod(chunk) if is_staged else 0
    numbers = planes * channels
    record = WholePlanes(
        reduce=in_place or merge,
        merge=merge,
        find=ports.kernel("whole", f"find {how.lane}") if results[1:] else ports.ABSENT,
        lane_size=how.size,
        streams=streams,
        plane=plane._asdict(),
        chunk=chunk._asdict(),
        stage=scratch.take(staged * readers[0]["lane_size"]),
        totals=scratch.take_series(numbers * how.size, streams),
        means=scratch.take(numbers * _WIDEST_ITEM),
        indices=scratch.take(planes * _WIDEST_ITEM),
        spare=scratch.take(max(staged * source.itemsize, numbers * _WIDEST_ITEM)),
    )
    averaging = division and division.averaging(how.size, tile, scratch)
    written = dtypes.ITEMSIZE[division.lane] if division else how.size
    writers = [ports.port(place, streams, written, how.writing)]
    writers += [ports.port(place, -1, 8, ports.conversion("int64", y.dtype)) for y in results[1:]]
    cost = place.plane_count * prod(plane) * source.itemsize

    steps, last_ports = [], readers + writers
    if chunks > 1:
        place = _with_temporary(place, how, chunks)
        last_ports.insert(streams, ports.port(place, streams, how.size))
        columns = place.columns._replace(length=chunks)
        first = place._replace(arrays=place.arrays[: streams + 1], columns=columns)
        tiling = first.tiling(last_ports[: streams + 1], tile, scratch, cost, NO_ADVANCE)
        size, cost = place.plane_count * streams * chunks * channels * how.size, cost // chunks
        steps.append(Step(ChunksProgram(tiling, plan=record), "chunks", set(), size))
    tiling = place.tiling(last_ports, tile, scratch, cost, NO_ADVANCE)
    program = PlanesProgram(tiling, plan=record, averaging=averaging)
    return [*steps, place.step(program, name, last_ports)]


def _identity(how: Reduction) -> FoldConstants:
    vector = how.identity * (isa.vector_bytes() // how.size)
    return FoldConstants(identity=ports.as_vector(vector), source_step=0)


def _with_temporary(place: Placement, how: Reduction, chunks: int) -> Placement:
    """Insert the array of the chunks' totals after the streams.

    It has a row for each stream, and a column for each chunk.
    """
    at, number = len(how.streams), max(array.number for array in place.arrays) + 1

    def extended(extent: Extent, stride: int) -> Extent:
        return Extent(extent.length, (*extent.strides[:at], stride, *extent.strides[at:]))

    pixel = place.channels.length * how.size
    batch, stride = [], at * chunks * pixel
    for extent in place.planes, *place.outer:
        batch.append(extended(extent, stride))
        stride *= extent.length
    return Placement(
        arrays=[*place.arrays[:at], Array(number, how.lane, (), native=True), *place.arrays[at:]],
        outer=batch[1:],
        planes=batch[0],
        rows=extended(place.rows, chunks * pixel),
        columns=extended(place.columns, pixel),
        channels=extended(place.channels, how.size),
    )
