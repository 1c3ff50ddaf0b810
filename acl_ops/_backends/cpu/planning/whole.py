"""Plans windows that are whole planes of one channel, for drivers/whole.pyx."""

from math import prod

from acl_ops._backends.cpu import isa
from acl_ops._backends.cpu.drivers.whole import ChunksProgram, PlanesProgram
from acl_ops._backends.cpu.planning import ports
from acl_ops._backends.cpu.planning.images import Image
from acl_ops._backends.cpu.planning.means import Means
from acl_ops._backends.cpu.planning.placement import NO_ADVANCE, Array, Placement, Step, even_step
from acl_ops._backends.cpu.planning.reductions import Reduction
from acl_ops._backends.cpu.planning.scratch import Scratch
from acl_ops._backends.cpu.records import Box, FoldConstants, Kernel, WholePlanes
from acl_ops._core import dtypes
from acl_ops._core.planes import Extent

#: Of a chunk that is reduced in place: enough to hide the cost of a tile, and to be searched for
#: an index in a hundredth of the time that a megapixel takes.
_CHUNK_BYTES = 64 << 10
#: Of staged lanes, which are read straight back from L1.
_STAGE_BYTES = 16 << 10
#: Rows this long are reduced in place one by one, even with gaps between them.
_LONG_ROW_BYTES = 2 << 10
#: Smaller planes would leave most lanes idle. The engine takes several of them to a vector.
_LEAST_CELLS = 9
#: No number here is wider.
_WIDEST_ITEM = 8


def suits(image: Image) -> bool:
    _, rows, columns, _ = image
    is_whole = all(w._replace(stride=1).is_global for w in (rows, columns))
    cells = rows.length * columns.length
    return is_whole and image.place.channels.length == 1 and cells >= _LEAST_CELLS


def plan(
    image: Image, how: Reduction, division: Means | None, in_place: Kernel | None = None
) -> list[Step]:
    """The image's arrays are the streams, the values and perhaps the indices.

    `in_place` reduces the input's own dtype, which spares staging it.
    """
    place, streams = image.place, len(how.streams)
    source, results = place.arrays[0], place.arrays[streams:]
    plane, seen = Box(1, image.rows.length, image.columns.length, 1), place
    if image.is_one_line:
        plane = Box(1, 1, plane.rows * plane.columns, 1)
    elif plane.columns * source.itemsize <= isa.vector_bytes() // 2:
        plane = Box(1, 1, plane.rows, plane.columns)
        seen = place._replace(
            columns=place.rows, channels=place.columns._replace(length=plane.channels)
        )
    merge = ports.kernel("whole", f"whole {how.name}", _identity(how))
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
    chunk = Box(1, max(height, 1), min(plane.columns, most // plane.channels), plane.channels)
    chunks = -(-plane.rows // chunk.rows) * -(-plane.columns // chunk.columns)
    planes = even_step(place.planes.length, most // prod(chunk) if chunks == 1 else 1)

    scratch, tile = Scratch(), Box(planes, 1, 1, 1)
    staged = planes * prod(chunk) * is_staged
    record = WholePlanes(
        reduce=in_place or merge,
        merge=merge,
        find=ports.kernel("whole", f"find {how.lane}") if results[1:] else ports.ABSENT,
        lane_size=how.size,
        streams=streams,
        plane=plane._asdict(),
        chunk=chunk._asdict(),
        stage=scratch.take(staged * readers[0]["lane_size"]),
        totals=scratch.take_series(planes * how.size, streams),
        means=scratch.take(planes * _WIDEST_ITEM),
        indices=scratch.take(planes * _WIDEST_ITEM),
        spare=scratch.take(max(staged * source.itemsize, _WIDEST_ITEM)),
    )
    averaging = division and division.averaging(how.size, tile, scratch)
    written = dtypes.ITEMSIZE[division.lane] if division else how.size
    writers = [ports.port(place, streams, written, how.writing)]
    writers += [ports.port(place, -1, 8, ports.conversion("int64", y.dtype)) for y in results[1:]]
    cost, name = place.plane_count * prod(plane) * source.itemsize, f"whole {how.name}"

    steps, last_ports = [], readers + writers
    if chunks > 1:
        place = _with_temporary(place, how, chunks)
        last_ports.insert(streams, ports.port(place, streams, how.size))
        columns = place.columns._replace(length=chunks)
        first = place._replace(arrays=place.arrays[: streams + 1], columns=columns)
        tiling = first.tiling(last_ports[: streams + 1], tile, scratch, cost, NO_ADVANCE)
        size, cost = place.plane_count * streams * chunks * how.size, cost // chunks
        steps.append(Step(ChunksProgram(tiling, plan=record), "chunks", set(), size))
    tiling = place.tiling(last_ports, tile, scratch, cost, NO_ADVANCE)
    program = PlanesProgram(tiling, plan=record, averaging=averaging)
    return [*steps, place.step(program, name, last_ports)]


def _identity(how: Reduction) -> FoldConstants:
    vector = how.identity * (isa.vector_bytes() // how.size)
    return FoldConstants(identity=ports.as_vector(vector), source_step=0)


def _with_temporary(place: Placement, how: Reduction, chunks: int) -> Placement:
    """After the streams: a row for each of them, and a column for each chunk."""
    at, number = len(how.streams), max(array.number for array in place.arrays) + 1

    def extended(extent: Extent, stride: int) -> Extent:
        return Extent(extent.length, (*extent.strides[:at], stride, *extent.strides[at:]))

    batch, stride = [], at * chunks * how.size
    for extent in place.planes, *place.outer:
        batch.append(extended(extent, stride))
        stride *= extent.length
    return Placement(
        arrays=[*place.arrays[:at], Array(number, how.lane, (), native=True), *place.arrays[at:]],
        outer=batch[1:],
        planes=batch[0],
        rows=extended(place.rows, chunks * how.size),
        columns=extended(place.columns, how.size),
        channels=extended(place.channels, how.size),
    )
