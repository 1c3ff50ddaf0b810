"""The window engine: down the rows of a tile into a buffer that stays in cache, then along them."""

from libcpp.vector cimport vector

from acl_ops._backends.cpu.drivers.scratch cimport claim, claim_rows
from acl_ops._backends.cpu.kernels.calls cimport (
    Block, BlockFunction, Rows, block, join_planes, moved, row_at
)
from acl_ops._backends.cpu.kernels.watch cimport CELLS_UNWATCHED, is_stopped
from acl_ops._backends.cpu.records.structs cimport (
    BY_PIXEL, FILLER_BYTES, FOR_INPUT, FOR_NEITHER, IN_PASSES, MOST_STREAMS, NOT_AT_ALL,
    PASS_BUFFERS, REDUCED_ROWS, RESULT_ROWS, Averaging, Box, Buffer, BufferSeries, Fetch, Pass,
    Pooling, Port, ReducedAxis
)


cdef struct PoolState:
    # The first column of the tiles that the padding and offsets are for, plus one.
    Py_ssize_t column
    Tables tables
    Cores row_cores[<int>MOST_STREAMS]
    Cores column_cores


# The input columns that a tile's windows hold, and the padding before them.
cdef struct Strip:
    Py_ssize_t left
    Py_ssize_t columns
    Py_ssize_t padding
    Py_ssize_t pixel


cdef class PoolProgram(Program):
    """Every port but the last is a stream: the input, read in some way, to be reduced."""

    cdef Pooling plan
    cdef Averaging averaging
    cdef vector[Pass] passes

    def __init__(self, tiling, *, plan, averaging, passes):
        super().__init__(**tiling)
        if not 1 < self.ports.size() <= <size_t>MOST_STREAMS + 1:
            raise ValueError(f"a pooling takes 1 to {MOST_STREAMS} streams, and one result")
        self.state_bytes = sizeof(PoolState)
        self.plan = plan
        self.passes = passes
        if averaging:
            self.averaging = averaging

    cdef void run_tile(self, const Tile* tile, char* scratch) noexcept nogil:
        cdef const Pooling* plan = &self.plan
        cdef const Port* out = &self.ports.back()
        cdef size_t streams = self.ports.size() - 1, stream
        cdef Block result = part_of(out, tile.arrays[streams].origin, tile.row, tile.column)
        cdef Block targets[<int>MOST_STREAMS]
        cdef Block rows, finished
        cdef bint averages = self.averaging.divide.function != 0
        cdef Strip strip = strip_of(&plan.columns, tile, self.ports[0].lane_size)
        cdef PoolState* state = <PoolState*>scratch
        for stream in range(streams):
            targets[stream] = result
            if averages or not is_direct(out):
                targets[stream] = gapless(scratch, plan.buffers.sums[stream], tile.box, strip.pixel)
            if state.column != tile.column + 1:
                state.column = tile.column + 1
                prepare_strip(plan, strip, tile.box, scratch)
            rows = targets[stream]
            if plan.across != NOT_AT_ALL and not plan.rows_ready:
                rows = row_buffer(plan, strip, tile.box, scratch)
            rows = reduce_rows(plan, &self.ports[stream], stream, tile, strip, rows, scratch)
            if plan.across == IN_PASSES:
                run_passes(plan, self.passes, tile, strip, rows, targets[stream], scratch)
            elif plan.across == BY_PIXEL:
                reduce_pixels(plan, tile, strip, rows, targets[stream], scratch)

        if stops_in(tile, strip):
            return
        finished = targets[0]
        if averages:
            finished = result
            if not is_direct(out):
                finished = gapless(
                    scratch, plan.buffers.means, tile.box, out.lane_size * tile.box.channels
                )
            average(
                &self.averaging, tile, scratch, &state.tables, targets[0],
                targets[streams - 1], finished
            )
        if not is_direct(out):
            write(out, finished, tile.box, result, scratch, plan.buffers.spare)


cdef inline Strip strip_of(
    const ReducedAxis* columns, const Tile* tile, Py_ssize_t lane
) noexcept nogil:
    cdef Strip strip
    cdef Py_ssize_t start = start_of(columns, tile.column)
    strip.left = max(start, 0)
    strip.padding = strip.left - start
    strip.columns = min(end_of(columns, tile.column + tile.box.columns - 1), columns.length)
    strip.columns -= strip.left
    strip.pixel = lane * tile.box.channels
    return strip


cdef inline bint stops_in(const Tile* tile, Strip strip) noexcept nogil:
    """Only very wide windows make a tile so wide that it takes long."""
    return strip.columns >= CELLS_UNWATCHED and is_stopped(tile.watch)


cdef inline Block gapless(char* scratch, Buffer buffer, Box box, Py_ssize_t pixel) noexcept nogil:
    return claim_rows(scratch, buffer, box.planes, box.rows, box.columns * pixel)


cdef inline Block row_buffer(
    const Pooling* plan, Strip strip, Box box, char* scratch
) noexcept nogil:
    cdef Py_ssize_t pitch = strip.columns * strip.pixel if plan.seamless else plan.pitch
    cdef Py_ssize_t margin = 0
    cdef Buffer buffer = plan.buffers.passes[<int>REDUCED_ROWS]
    if plan.across == IN_PASSES:
        margin = (strip.padding * strip.pixel + plan.vector_bytes - 1) & -plan.vector_bytes
    return moved(claim_rows(scratch, buffer, box.planes, box.rows, pitch), margin)


cdef inline void fill_with_filler(const Pooling* plan, char* scratch, Buffer buffer) noexcept nogil:
    """The last copy of the filler may end in the slack."""
    cdef Py_ssize_t count = (buffer.size + FILLER_BYTES - 1) // FILLER_BYTES
    repeat(claim(scratch, buffer, buffer.size), plan.filler, FILLER_BYTES, count)


cdef void prepare_strip(const Pooling* plan, Strip strip, Box box, char* scratch) noexcept nogil:
    if plan.across == IN_PASSES and not (plan.seamless or plan.rows_ready):
        fill_with_filler(plan, scratch, plan.buffers.passes[<int>REDUCED_ROWS])
    if plan.constant_border:
        fill_with_filler(plan, scratch, plan.buffers.constants)
    if plan.indexed:
        box.columns = strip.columns
        number_columns(
            index_offsets(plan, strip, scratch), strip.pixel // box.channels, strip.left, box,
            plan.column_weight
        )


cdef inline char* index_offsets(const Pooling* plan, Strip strip, char* scratch) noexcept nogil:
    return claim(scratch, plan.buffers.offsets, strip.columns * strip.pixel)


cdef inline void start_cells(
    Cells* cells, const Pooling* plan, const Tile* tile, Py_ssize_t planes, Py_ssize_t size,
    const BufferSeries* cores, Fetch fetches, char* scratch
) noexcept nogil:
    """Sets all but the source and what staging needs."""
    cells.kernel = cells.reader = &plan.reduce
    cells.planes, cells.size, cells.ahead = planes, size, tile.ahead + <int>fetches
    cells.constant = claim(scratch, plan.buffers.constants, size) if plan.constant_border else NULL
    cells.scratch, cells.parts, cells.cores = scratch, &plan.buffers.parts, cores
    cells.watch = tile.watch
    cells.port = NULL


cdef inline Block reduce_rows(
    const Pooling* plan, const Port* port, int stream, const Tile* tile, Strip strip, Block target,
    char* scratch
) noexcept nogil:
    """Returns where the reduced rows are: in `target`, or where they were ready."""
    cdef const ReducedAxis* axis = &plan.rows
    cdef Py_ssize_t stop = tile.row + tile.box.rows, size = strip.columns * strip.pixel
    cdef Py_ssize_t top = max(start_of(axis, tile.row), 0)
    cdef Block source = part_of(port, tile.arrays[stream].origin, 0, strip.left), stage
    cdef Cells cells
    cdef Numbering numbering
    start_cells(
        &cells, plan, tile, tile.box.planes, size, &plan.buffers.row_cores[stream],
        FOR_INPUT if stream == 0 else FOR_NEITHER, scratch
    )
    cells.source, cells.box = source, tile.box
    cells.box.rows = min(end_of(axis, stop - 1), axis.length) - top
    cells.box.columns = strip.columns
    cells.end = tile.arrays[stream].end
    cells.stage, cells.spare = plan.buffers.stage, plan.buffers.spare
    cells.numbering = NULL
    if plan.indexed:
        cells.numbering = &numbering
        numbering.first, numbering.row_step = 0, plan.row_weight
        numbering.offsets = index_offsets(plan, strip, scratch)

    source = moved(source, top * source.row)
    cdef Py_ssize_t reach = max(size, plan.vector_bytes)
    if plan.rows_ready:
        reach = size + plan.overread
    if plan.accumulate.function:
        cells.reader = &plan.accumulate
    elif not is_direct(port) or cells.end - last_row(source, cells.box) < reach:
        if plan.stage_whole:
            if plan.stage_row_ends:
                cells.box.columns = plan.columns.length - strip.left
            stage = gapless(scratch, cells.stage, cells.box, strip.pixel)
            numbering.first = top * plan.row_weight
            read(port, source, cells.end, cells.box, stage, scratch, cells.spare, cells.numbering)
            source, cells.source = stage, moved(stage, -top * stage.row)
        else:
            cells.port = port
    if plan.rows_ready:
        return block(source.data, source.row * axis.stride, source.plane)
    cdef Cores* cores = &(<PoolState*>scratch).row_cores[stream]
    reduce_axis(axis, &cells, tile.row, stop, target, cores, tile.follows)
    return target


cdef inline void run_passes(
    const Pooling* plan, const vector[Pass]& passes, const Tile* tile, Strip strip, Block rows,
    Block result, char* scratch
) noexcept nogil:
    cdef Box box = tile.box
    cdef Block buffers[<int>PASS_BUFFERS]
    cdef Block source, target
    cdef Py_ssize_t source_size = strip.columns * strip.pixel, size, pitch
    cdef const Pass* each
    cdef size_t number
    cdef Rows work
    buffers[<int>REDUCED_ROWS] = moved(rows, -strip.padding * strip.pixel)
    for number in range(passes.size()):
        if stops_in(tile, strip):
            return
        each = &passes[number]
        size = (each.first + (box.columns - 1) * each.further) * strip.pixel
        source, target = buffers[each.source], result
        if each.target != RESULT_ROWS:
            pitch = size if plan.seamless else plan.pitch
            target = claim_rows(
                scratch, plan.buffers.passes[each.target], box.planes, box.rows, pitch
            )
            buffers[each.target] = target
        work.planes, work.rows, work.size = box.planes, box.rows, size
        if plan.seamless and (box.rows == 1 or (source.row == source_size and target.row == size)):
            work.rows, work.size = 1, size * box.rows
            if source.plane == source_size * box.rows and target.plane == work.size:
                work.planes, work.size = 1, work.size * box.planes
        work.targets[0], work.taps, work.step = target, each.taps, each.step
        work.ahead = tile.ahead + <int>each.fetches
        if not each.has_base:
            work.sources[0], work.sources[1] = source, moved(source, each.step)
        else:
            work.sources[0], work.sources[1] = moved(buffers[each.base], each.base_offset), source
        join_planes(&work)
        (<BlockFunction>each.kernel.function)(&each.kernel, &work)
        source_size = size


cdef void reduce_pixels(
    const Pooling* plan, const Tile* tile, Strip strip, Block rows, Block result, char* scratch
) noexcept nogil:
    cdef Py_ssize_t planes = tile.box.planes, lines = tile.box.rows, plane
    cdef Cells cells
    if lines == 1:
        planes, lines, rows.row, result.row = 1, planes, rows.plane, result.plane
    elif rows.plane == lines * rows.row and result.plane == lines * result.row:
        planes, lines = 1, planes * lines
    start_cells(
        &cells, plan, tile, lines, strip.pixel, &plan.buffers.column_cores, FOR_NEITHER, scratch
    )
    rows = moved(rows, -strip.left * strip.pixel)
    for plane in range(planes):
        cells.source = block(row_at(rows, plane, 0), strip.pixel, rows.row)
        reduce_axis(
            &plan.columns, &cells, tile.column, tile.column + tile.box.columns,
            block(row_at(result, plane, 0), strip.pixel, result.row),
            &(<PoolState*>scratch).column_cores, False
        )
