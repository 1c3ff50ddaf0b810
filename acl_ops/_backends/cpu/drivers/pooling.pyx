"""The window engine: down the rows of a tile into a buffer that stays in cache, then along them."""

from libc.stdint cimport int64_t, uint8_t
from libcpp.vector cimport vector

from acl_ops._backends.cpu.drivers.averaging cimport Averaging, Tables, average
from acl_ops._backends.cpu.drivers.axis cimport Axis, Cells, Cores, end_of, reduce_axis, start_of
from acl_ops._backends.cpu.drivers.program cimport (
    FOR_INPUT, FOR_NEITHER, Program, Tile, part_of
)
from acl_ops._backends.cpu.drivers.staging cimport (
    Box, Numbering, Port, is_direct, read, repeat, write
)
from acl_ops._backends.cpu.kernels.calls cimport (
    Block, BlockFunction, Kernel, Rows, block, join_planes, moved, row_at
)


# How the rows of the buffer are reduced.
cdef enum Across:
    # Each column is its own window.
    NOT_AT_ALL
    # By `passes`, with vectors along a row that is padded with the identity.
    IN_PASSES
    # As the rows were, with vectors across the channels of a pixel.
    BY_PIXEL


# One kernel call over the tile. Buffers are numbered; 0 is the reduced rows, -1 none or the result.
cdef struct Pass:
    Kernel kernel
    int source
    int target
    # One more tap, at this byte offset in this buffer.
    int base
    Py_ssize_t base_offset
    Py_ssize_t taps
    Py_ssize_t step
    # It makes `first` pixels for the tile's first column, and `further` for each other.
    Py_ssize_t first
    Py_ssize_t further
    # Which of the tile's Lookaheads it serves.
    int fetches


cdef struct Pooling:
    Kernel reduce
    # Unless absent, sums the input where it lies, instead of converting it first.
    Kernel accumulate
    # Unless absent, does both axes at once, where it cannot read outside the array.
    # If it has a divisor, it makes the finished result.
    Kernel square
    Axis rows
    Axis columns
    int across
    # What pads a row: the reduction's identity, or a constant border.
    uint8_t filler[16]
    bint constant
    # Whether the windows along a row tile it exactly, so that rows can be joined.
    bint seamless
    # Whether the rows need no reducing or padding, so that they can be used where they lie.
    bint rows_ready
    # Whether staging takes a whole tile's input at once, rather than a few taps at a time.
    bint stage_whole
    # Rows shorter than a vector, and ready rows, are read this far past their end.
    Py_ssize_t vector_bytes
    Py_ssize_t overread
    # What a row and a column add to an index, or 0 if no index is wanted.
    int64_t row_weight
    int64_t column_weight
    Py_ssize_t pitch
    Py_ssize_t buffer_bytes
    # Offsets in scratch memory.
    Py_ssize_t buffers[4]
    Py_ssize_t sums[2]
    Py_ssize_t cores[3]
    Py_ssize_t means
    Py_ssize_t parts
    Py_ssize_t stage
    Py_ssize_t spare
    Py_ssize_t constants
    Py_ssize_t offsets


cdef struct State:
    # The first column of the tiles that the padding and offsets are for, plus one.
    Py_ssize_t column
    Tables tables
    Cores cores[3]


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

    def __init__(self, *, plan, averaging, passes, **tiling):
        super().__init__(**tiling)
        self.plan = plan
        self.passes = passes
        if averaging:
            self.averaging = averaging

    cdef void run_tile(self, const Tile* tile, char* scratch) noexcept nogil:
        cdef const Pooling* plan = &self.plan
        cdef const Port* out = &self.ports.back()
        cdef Block result = part_of(out, tile.origins[self.ports.size() - 1], tile.row, tile.column)
        cdef Block targets[2]
        cdef Block rows, finished
        cdef bint averages = self.averaging.divide.function != 0
        cdef Strip strip = strip_of(&plan.columns, tile, self.ports[0].lane_size)
        cdef State* state = <State*>scratch
        cdef size_t stream
        if plan.square.reals[0] and run_square(plan, &self.ports[0], tile, result):
            return
        for stream in range(self.ports.size() - 1):
            targets[stream] = result
            if averages or not is_direct(out):
                targets[stream] = gapless(scratch + plan.sums[stream], tile.box, strip.pixel)
            if plan.square.function and run_square(plan, &self.ports[0], tile, targets[0]):
                break
            if state.column != tile.column + 1:
                state.column = tile.column + 1
                prepare_strip(plan, strip, tile.box.channels, scratch)
            rows = targets[stream]
            if plan.across != NOT_AT_ALL:
                rows = row_buffer(plan, strip, tile.box.rows, scratch)
            rows = reduce_rows(plan, &self.ports[stream], stream, tile, strip, rows, scratch)
            if plan.across == IN_PASSES:
                run_passes(plan, self.passes, tile, strip, rows, targets[stream], scratch)
            elif plan.across == BY_PIXEL:
                reduce_pixels(plan, tile, strip, rows, targets[stream], scratch)

        finished = targets[0]
        if averages:
            finished = result
            if not is_direct(out):
                finished = gapless(
                    scratch + plan.means, tile.box, out.lane_size * tile.box.channels
                )
            average(
                &self.averaging, tile, scratch, &state.tables, targets[0],
                targets[self.ports.size() - 2], finished
            )
        if not is_direct(out):
            write(out, finished, tile.box, result, scratch + plan.spare)


cdef inline Strip strip_of(const Axis* columns, const Tile* tile, Py_ssize_t lane) noexcept nogil:
    cdef Strip strip
    cdef Py_ssize_t start = start_of(columns, tile.column)
    strip.left = max(start, 0)
    strip.padding = strip.left - start
    strip.columns = min(end_of(columns, tile.column + tile.box.columns - 1), columns.length)
    strip.columns -= strip.left
    strip.pixel = lane * tile.box.channels
    return strip


cdef inline Block gapless(char* data, Box box, Py_ssize_t pixel) noexcept nogil:
    return block(data, box.columns * pixel, box.rows * box.columns * pixel)


cdef inline Block row_buffer(
    const Pooling* plan, Strip strip, Py_ssize_t rows, char* scratch
) noexcept nogil:
    cdef Py_ssize_t pitch = strip.columns * strip.pixel if plan.seamless else plan.pitch
    cdef Py_ssize_t margin = 0
    if plan.across == IN_PASSES:
        margin = (strip.padding * strip.pixel + plan.vector_bytes - 1) & -plan.vector_bytes
    return block(scratch + plan.buffers[0] + margin, pitch, pitch * rows)


cdef void prepare_strip(
    const Pooling* plan, Strip strip, Py_ssize_t channels, char* scratch
) noexcept nogil:
    cdef int64_t* offsets = <int64_t*>(scratch + plan.offsets)
    cdef Py_ssize_t column, channel
    if plan.across == IN_PASSES and not (plan.seamless or plan.rows_ready):
        repeat(scratch + plan.buffers[0], plan.filler, 16, plan.buffer_bytes // 16)
    if plan.constant:
        repeat(scratch + plan.constants, plan.filler, 16, plan.pitch // 16 + 1)
    if plan.row_weight:
        for column in range(strip.columns):
            for channel in range(channels):
                offsets[column * channels + channel] = (strip.left + column) * plan.column_weight


cdef inline Cells cells_in(
    const Pooling* plan, const Tile* tile, Block source, Py_ssize_t planes, Py_ssize_t size,
    int user, char* scratch
) noexcept nogil:
    cdef Cells cells
    cells.kernel, cells.source, cells.planes, cells.size = &plan.reduce, source, planes, size
    cells.constant = scratch + plan.constants if plan.constant else NULL
    cells.parts, cells.cores = scratch + plan.parts, scratch + plan.cores[user]
    cells.buffer_bytes = plan.buffer_bytes
    cells.reader = cells.kernel
    cells.ahead = tile.ahead + (FOR_INPUT if user == 0 else FOR_NEITHER)
    cells.port = NULL
    return cells


cdef inline Block reduce_rows(
    const Pooling* plan, const Port* port, int stream, const Tile* tile, Strip strip, Block target,
    char* scratch
) noexcept nogil:
    """Returns where the reduced rows are: in `target`, or where they were ready."""
    cdef const Axis* axis = &plan.rows
    cdef Py_ssize_t stop = tile.row + tile.box.rows, size = strip.columns * strip.pixel
    cdef Py_ssize_t top = max(start_of(axis, tile.row), 0)
    cdef Block source = part_of(port, tile.origins[stream], 0, strip.left), stage
    cdef Cells cells = cells_in(plan, tile, source, tile.box.planes, size, stream, scratch)
    cdef Numbering numbering
    cells.box = tile.box
    cells.box.rows = min(end_of(axis, stop - 1), axis.length) - top
    cells.box.columns = strip.columns
    cells.end = tile.ends[stream]
    cells.stage, cells.spare = scratch + plan.stage, scratch + plan.spare
    cells.numbering = &numbering if plan.row_weight else NULL
    numbering.first, numbering.row_step = 0, plan.row_weight
    numbering.offsets = <int64_t*>(scratch + plan.offsets)

    source = moved(source, top * source.row)
    cdef Py_ssize_t reach = max(size, plan.vector_bytes)
    if plan.rows_ready:
        reach = size + plan.overread
    if plan.accumulate.function:
        cells.reader = &plan.accumulate
    elif not is_direct(port) or cells.end - last_row(source, cells.box) < reach:
        if plan.stage_whole:
            stage = gapless(cells.stage, cells.box, strip.pixel)
            numbering.first = top * plan.row_weight
            read(port, source, cells.end, cells.box, stage, cells.spare, cells.numbering)
            source, cells.source = stage, moved(stage, -top * stage.row)
        else:
            cells.port = port
    if plan.rows_ready:
        return block(source.data, source.row * axis.stride, source.plane)
    cdef Cores* cores = &(<State*>scratch).cores[stream]
    reduce_axis(axis, &cells, tile.row, stop, target, cores, tile.follows)
    return target


cdef inline char* last_row(Block rows, Box box) noexcept nogil:
    """The row of a box that lies highest in memory."""
    return rows.data + max(0, (box.planes - 1) * rows.plane) + max(0, (box.rows - 1) * rows.row)


cdef bint run_square(
    const Pooling* plan, const Port* port, const Tile* tile, Block target
) noexcept nogil:
    """Declines a tile with a row at either end of the array's memory."""
    cdef Rows work
    cdef Block source = part_of(port, tile.origins[0], tile.row, 0)
    cdef bint above = tile.row > 0, below = tile.row + tile.box.rows < plan.rows.length
    cdef Box box = tile.box
    box.rows += above + below
    work.step = port.strides.column
    work.planes, work.rows, work.size = box.planes, tile.box.rows, box.columns * work.step
    work.targets[0], work.sources[1], work.ahead = target, source, tile.ahead
    work.sources[0].data = source.data if above else NULL
    work.sources[2].data = source.data if below else NULL
    source = moved(source, -source.row if above else 0)
    cdef char* last = last_row(source, box)
    cdef char* first = source.data + min(0, (box.planes - 1) * source.plane)
    first += min(0, (box.rows - 1) * source.row)
    if first - tile.starts[0] < work.step or tile.ends[0] - last < work.size + work.step:
        return False
    (<BlockFunction>plan.square.function)(&plan.square, &work)
    return True


cdef inline void run_passes(
    const Pooling* plan, const vector[Pass]& passes, const Tile* tile, Strip strip, Block rows,
    Block result, char* scratch
) noexcept nogil:
    cdef Box box = tile.box
    cdef Block buffers[4]
    cdef Block source, target
    cdef Py_ssize_t source_size = strip.columns * strip.pixel, size, pitch
    cdef const Pass* each
    cdef size_t number
    cdef Rows work
    buffers[0] = moved(rows, -strip.padding * strip.pixel)
    for number in range(passes.size()):
        each = &passes[number]
        size = (each.first + (box.columns - 1) * each.further) * strip.pixel
        source, target = buffers[each.source], result
        if each.target >= 0:
            pitch = size if plan.seamless else plan.pitch
            target = block(scratch + plan.buffers[each.target], pitch, pitch * box.rows)
            buffers[each.target] = target
        work.planes, work.rows, work.size = box.planes, box.rows, size
        if plan.seamless and (box.rows == 1 or (source.row == source_size and target.row == size)):
            work.rows, work.size = 1, size * box.rows
            if source.plane == source_size * box.rows and target.plane == work.size:
                work.planes, work.size = 1, work.size * box.planes
        work.targets[0], work.taps, work.step = target, each.taps, each.step
        work.ahead = tile.ahead + each.fetches
        if each.base < 0:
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
    for plane in range(planes):
        cells = cells_in(
            plan, tile,
            block(row_at(rows, plane, 0) - strip.left * strip.pixel, strip.pixel, rows.row),
            lines, strip.pixel, 2, scratch
        )
        reduce_axis(
            &plan.columns, &cells, tile.column, tile.column + tile.box.columns,
            block(row_at(result, plane, 0), strip.pixel, result.row),
            &(<State*>scratch).cores[2], False
        )
