"""The drivers of windows that are whole planes.

A long plane is cut into chunks, whose size does not depend on the threads, so no sum does either.
One program reduces the chunks into a temporary, and another merges those.
"""

from libc.stdint cimport int64_t

from acl_ops._backends.cpu.drivers.scratch cimport claim_rows, member
from acl_ops._backends.cpu.kernels.calls cimport Block, BlockFunction, Rows, block
from acl_ops._backends.cpu.records.constants cimport Kernel
from acl_ops._backends.cpu.records.structs cimport (
    MOST_STREAMS, Averaging, Box, Buffer, Port, WholePlanes
)


cdef class ChunksProgram(Program):
    """The ports are the streams and the temporary, which has a row for each stream.

    A tile is one column of that, and so one chunk.
    """

    cdef WholePlanes plan

    def __init__(self, tiling, *, plan):
        super().__init__(**tiling)
        self.plan = plan

    cdef void run_tile(self, const Tile* tile, char* scratch) noexcept nogil:
        cdef int streams = self.plan.streams, stream
        cdef Rows work
        for stream in range(streams):
            take_chunk(&self.plan, &self.ports[stream], tile, stream, tile.column, &work, scratch)
            work.targets[0] = part_of(
                &self.ports[streams], tile.arrays[streams].origin, stream, tile.column
            )
            run_on_rows(&self.plan.reduce, &work)


cdef class PlanesProgram(Program):
    """The ports are the streams, the temporary if planes have several chunks, and the results."""

    cdef WholePlanes plan
    cdef Averaging averaging
    cdef Py_ssize_t chunks

    def __init__(self, tiling, *, plan, averaging):
        super().__init__(**tiling)
        self.state_bytes = sizeof(Tables)
        self.plan = plan
        self.chunks = pieces(self.plan.plane.rows, self.plan.chunk.rows)
        self.chunks *= pieces(self.plan.plane.columns, self.plan.chunk.columns)
        if averaging:
            self.averaging = averaging

    cdef void run_tile(self, const Tile* tile, char* scratch) noexcept nogil:
        cdef const WholePlanes* plan = &self.plan
        cdef int streams = plan.streams, first_result = streams + (self.chunks > 1), stream
        cdef const Port* out = &self.ports[first_result]
        cdef Block totals[<int>MOST_STREAMS]
        cdef Block finished, indices
        cdef Rows work
        for stream in range(streams):
            totals[stream] = numbers(scratch, member(&plan.totals, stream), tile, plan.lane_size)
            work.targets[0] = totals[stream]
            if self.chunks == 1:
                take_chunk(plan, &self.ports[stream], tile, stream, 0, &work, scratch)
                run_on_rows(&plan.reduce, &work)
            else:
                work.rows, work.size = 1, tile.box.channels
                work.taps = self.chunks * work.size
                work.sources[0] = part_of(
                    &self.ports[streams], tile.arrays[streams].origin, stream, 0
                )
                run_on_rows(&plan.merge, &work)

        if plan.find.function:
            indices = numbers(scratch, plan.indices, tile, sizeof(int64_t))
            work.targets[0], work.sources[1] = indices, totals[0]
            run_on_rows(&plan.find, &work)
            if self.chunks > 1:
                find_in_chunk(plan, &self.ports[0], tile, <int64_t*>indices.data, &work, scratch)
            put(&self.ports[first_result + 1], indices, tile, first_result + 1, plan, scratch)
        finished = totals[0]
        if self.averaging.divide.function:
            finished = numbers(scratch, plan.means, tile, out.lane_size)
            average(
                &self.averaging, tile, scratch, <Tables*>scratch, totals[0], totals[streams - 1],
                finished
            )
        put(out, finished, tile, first_result, plan, scratch)


cdef inline void run_on_rows(const Kernel* kernel, const Rows* work) noexcept nogil:
    (<BlockFunction>kernel.function)(kernel, work)


cdef inline Block numbers(
    char* scratch, Buffer buffer, const Tile* tile, Py_ssize_t size
) noexcept nogil:
    """A pixel for each plane. Kernels see those as rows."""
    return claim_rows(scratch, buffer, tile.box.planes, 1, size * tile.box.channels)


cdef inline void put(
    const Port* port, Block source, const Tile* tile, int number, const WholePlanes* plan,
    char* scratch
) noexcept nogil:
    write(
        port, source, tile.box, part_of(port, tile.arrays[number].origin, 0, 0), scratch, plan.spare
    )


cdef Py_ssize_t take_chunk(
    const WholePlanes* plan, const Port* port, const Tile* tile, int stream, Py_ssize_t number,
    Rows* work, char* scratch
) noexcept nogil:
    """Make that chunk of each plane a row of the work. Returns the index of its first cell."""
    cdef Py_ssize_t in_row = pieces(plan.plane.columns, plan.chunk.columns)
    cdef Py_ssize_t row = number // in_row * plan.chunk.rows
    cdef Py_ssize_t column = number % in_row * plan.chunk.columns
    cdef Block source = part_of(port, tile.arrays[stream].origin, row, column), stage
    cdef Box box = tile.box
    box.rows = min(plan.chunk.rows, plan.plane.rows - row)
    box.columns = min(plan.chunk.columns, plan.plane.columns - column)
    box.channels = plan.plane.channels
    cdef Py_ssize_t length = box.columns * box.channels
    if plan.stage.size:
        stage = claim_rows(scratch, plan.stage, box.planes, box.rows, length * port.lane_size)
        read(port, source, tile.arrays[stream].end, box, stage, scratch, plan.spare, NULL)
        source = stage
    work.rows, work.taps, work.size = box.planes, box.rows * length, tile.box.channels
    work.sources[0] = block(source.data, source.plane, 0)
    return (row * plan.plane.columns + column) * box.channels


cdef void find_in_chunk(
    const WholePlanes* plan, const Port* port, const Tile* tile, int64_t* index, Rows* work,
    char* scratch
) noexcept nogil:
    """`index` holds the number of the chunk, and receives that of the cell."""
    cdef Py_ssize_t first = take_chunk(plan, port, tile, 0, index[0], work, scratch)
    run_on_rows(&plan.find, work)
    index[0] += first
