"""The driver of backward kernels: each cell collects from the windows that hold it.

Along an axis, a cell's *phase* is its distance from the start of the last window that begins
at or before it. Cells of one phase are held by the windows equally far *back* from that one, so
with zeros in place of missing windows, one list of taps serves them all.
"""

from libc.string cimport memset

from acl_ops._backends.cpu.drivers.scratch cimport claim, claim_rows, member
from acl_ops._backends.cpu.kernels.calls cimport (
    Block, BlockFunction, Rows, Tap, Terms, TermsFunction, block, join_planes, moved, row_at
)
from acl_ops._backends.cpu.records.structs cimport (
    CONSTANT, FOR_NEITHER, IF_CHOSEN, IF_HELD, MIRROR, MOST_STREAMS, WEIGHTED, Averaging, Box,
    Buffer, Collecting, Port, ReducedAxis
)


cdef struct CollectState:
    # The tile that buffers and tables were last made for, each plus one.
    Py_ssize_t row
    Py_ssize_t column
    Tables tables


# A tile along one axis.
cdef struct Side:
    # The cells to make, with any outside the image.
    Py_ssize_t first
    Py_ssize_t count
    # The windows that they look at, and those of them that exist.
    Py_ssize_t first_window
    Py_ssize_t windows
    Py_ssize_t first_real
    Py_ssize_t real


# Where `next_holder` has got to among the windows that hold the cells of one phase.
cdef struct Holder:
    Py_ssize_t tap
    Py_ssize_t back


cdef class CollectProgram(Program):
    """The first port is the result. Then come a gradient, and its indices or a second gradient."""

    cdef Collecting plan
    cdef Averaging averaging

    def __init__(self, tiling, *, plan, averaging):
        super().__init__(**tiling)
        if not 1 < self.ports.size() <= <size_t>MOST_STREAMS + 1:
            raise ValueError(f"collecting takes one result, and 1 to {MOST_STREAMS} sources")
        self.state_bytes = sizeof(CollectState)
        self.plan = plan
        if averaging:
            self.averaging = averaging

    cdef void run_tile(self, const Tile* tile, char* scratch) noexcept nogil:
        cdef const Collecting* plan = &self.plan
        cdef const Port* out = &self.ports[0]
        cdef CollectState* state = <CollectState*>scratch
        cdef Py_ssize_t pixel = out.lane_size * tile.box.channels
        cdef Side rows = side_of(plan, &plan.rows, tile.row, tile.box.rows)
        cdef Side columns = side_of(plan, &plan.columns, tile.column, tile.box.columns)
        cdef Block result = part_of(out, tile.arrays[0].origin, tile.row, tile.column), sums
        cdef Block sources[<int>MOST_STREAMS]
        cdef size_t number, count = self.ports.size() - 1
        if state.column != tile.column + 1:
            prepare_columns(plan, columns, tile.box, out.lane_size, state, scratch)
        # Tiles that differ may begin with the same window, by which `average` knows its tables.
        if state.row and state.row != tile.row + 1:
            state.tables.row = -1 if state.tables.row else 0
        state.row, state.column = tile.row + 1, tile.column + 1

        for number in range(count):
            sources[number] = stage(
                plan, &self.averaging, &self.ports[number + 1], number, tile, rows, columns, scratch
            )
            if plan.stretched.count:
                sources[number] = stretched(
                    plan, sources[number], number, tile.box.planes, rows, columns, pixel, scratch
                )
        sums = result
        if plan.sums.size:
            sums = claim_rows(
                scratch, plan.sums, tile.box.planes, rows.count, columns.count * pixel
            )
        collect(plan, sources, count, sums, tile.box.planes, rows, columns, pixel, scratch)
        if plan.edge != CONSTANT:
            fold(plan, sums, tile.box.planes, rows, columns, pixel, out.lane_size)
        if plan.sums.size:
            sums = moved(sums, (tile.row - rows.first) * sums.row)
            sums = moved(sums, (tile.column - columns.first) * pixel)
            write(out, sums, tile.box, result, scratch, plan.spare)


cdef inline Py_ssize_t last_window(const ReducedAxis* axis, Py_ssize_t cell) noexcept nogil:
    """The last that begins at or before a cell, had windows no end on either side."""
    cdef Py_ssize_t distance = cell + axis.before
    return (distance - (axis.stride - 1 if distance < 0 else 0)) // axis.stride


cdef inline Py_ssize_t phase_of(const ReducedAxis* axis, Py_ssize_t cell) noexcept nogil:
    return cell + axis.before - last_window(axis, cell) * axis.stride


cdef inline Py_ssize_t furthest_back(const ReducedAxis* axis) noexcept nogil:
    return (axis.size - 1) * axis.dilation // axis.stride


cdef inline Py_ssize_t inset_of(const Collecting* plan, const ReducedAxis* axis) noexcept nogil:
    """How far from the edge the cell is that the border copies."""
    return plan.edge == MIRROR and axis.length > 1


cdef Side side_of(
    const Collecting* plan, const ReducedAxis* axis, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    cdef Side side
    cdef Py_ssize_t stop = first + count
    if plan.edge != CONSTANT:
        first = -1 if first <= inset_of(plan, axis) else first
        stop = axis.length + 1 if stop >= axis.length - inset_of(plan, axis) else stop
    side.first, side.count = first, stop - first
    side.first_window = last_window(axis, first) - furthest_back(axis)
    stop = last_window(axis, stop - 1) + 1
    side.windows = stop - side.first_window
    side.first_real = min(max(side.first_window, 0), stop)
    side.real = max(min(stop, axis.outputs) - side.first_real, 0)
    return side


cdef inline bint next_holder(
    const ReducedAxis* axis, Py_ssize_t phase, Holder* holder
) noexcept nogil:
    """Start from a tap of -1. A phase of -1 stands for any, and then gives each `back` once."""
    cdef Py_ssize_t distance = holder.back * axis.stride + max(phase, 0)
    if holder.tap >= 0:
        distance += axis.stride
    holder.tap = distance if axis.dilation == 1 else (distance + axis.dilation - 1) // axis.dilation
    while holder.tap < axis.size:
        distance = holder.tap * axis.dilation
        holder.back = distance if axis.stride == 1 else distance // axis.stride
        if phase < 0 or distance - holder.back * axis.stride == phase:
            return True
        holder.tap += 1
    return False


cdef inline Holder no_holder() noexcept nogil:
    cdef Holder holder
    holder.tap, holder.back = -1, 0
    return holder


cdef void prepare_columns(
    const Collecting* plan, Side columns, Box box, Py_ssize_t lane, CollectState* state,
    char* scratch
) noexcept nogil:
    cdef const ReducedAxis* axis = &plan.columns
    cdef Py_ssize_t pixel = lane * box.channels, number, column, phase, distance
    cdef Holder holder = no_holder()
    cdef Buffer buffer
    cdef char* keys
    cdef bint holds
    state.tables.column = 0
    for number in range(1 if plan.share == IF_CHOSEN else plan.padded.count):
        buffer = member(&plan.padded, number)
        memset(claim(scratch, buffer, buffer.size), 0, buffer.size)
    if plan.share == IF_CHOSEN and not state.column:
        box.columns = plan.keys.first.size // pixel
        keys = claim(scratch, plan.keys.first, box.columns * pixel)
        number_columns(keys, lane, 0, box, plan.column_weight)
    number = 0
    while plan.share == IF_HELD and next_holder(axis, -1, &holder):
        keys = claim(scratch, member(&plan.keys, number), columns.count * pixel)
        phase, number = phase_of(axis, columns.first), number + 1
        for column in range(columns.count):
            distance = holder.back * axis.stride + phase
            holds = distance < axis.size
            if axis.dilation > 1:
                holds = distance % axis.dilation == 0 and distance // axis.dilation < axis.size
            memset(keys + column * pixel, -<int>holds, pixel)
            phase = 0 if phase + 1 == axis.stride else phase + 1


cdef Block stage(
    const Collecting* plan, const Averaging* averaging, const Port* port, size_t number,
    const Tile* tile, Side rows, Side columns, char* scratch
) noexcept nogil:
    """Returns the windows that the tile looks at."""
    cdef Py_ssize_t pixel = port.lane_size * tile.box.channels, size = columns.real * pixel, plane
    cdef Py_ssize_t above = rows.first_real - rows.first_window, below = above + rows.real
    cdef Block padded = claim_rows(
        scratch, member(&plan.padded, number), tile.box.planes, rows.windows, plan.pitch
    )
    cdef Block source = part_of(
        port, tile.arrays[number + 1].origin, rows.first_real, columns.first_real
    )
    cdef Block target = moved(
        padded, above * plan.pitch + (columns.first_real - columns.first_window) * pixel
    )
    cdef Block dense
    cdef bint divides = averaging.divide.function != 0
    cdef Tile real
    cdef Rows work
    if rows.real < rows.windows and not (number and plan.share == IF_CHOSEN):
        for plane in range(tile.box.planes):
            memset(row_at(padded, plane, 0), 0, above * plan.pitch)
            memset(row_at(padded, plane, below), 0, (rows.windows - below) * plan.pitch)
    if not (rows.real and columns.real):
        return padded

    real.row, real.column, real.ahead = rows.first_real, columns.first_real, tile.ahead
    real.box = tile.box
    real.box.rows, real.box.columns = rows.real, columns.real
    # `average` takes rows for gapless where its target is.
    if not is_direct(port) or size < plan.vector_bytes or (divides and size == plan.pitch):
        dense = claim_rows(scratch, plan.dense, real.box.planes, rows.real, size)
        read(port, source, tile.arrays[number + 1].end, real.box, dense, scratch, plan.spare, NULL)
        source = dense
    if divides:
        average(averaging, &real, scratch, &(<CollectState*>scratch).tables, source, source, target)
    else:
        work.planes, work.rows, work.size = real.box.planes, rows.real, size
        work.taps, work.step, work.ahead = 1, 0, tile.ahead + <int>FOR_NEITHER
        work.targets[0], work.sources[0], work.sources[1] = target, source, source
        join_planes(&work)
        (<BlockFunction>plan.copy.function)(&plan.copy, &work)
    return padded


cdef Block stretched(
    const Collecting* plan, Block padded, size_t number, Py_ssize_t planes, Side rows,
    Side columns, Py_ssize_t pixel, char* scratch
) noexcept nogil:
    """Give each cell its last window. Returns where the first cell looks furthest back to."""
    cdef const ReducedAxis* axis = &plan.columns
    cdef Py_ssize_t cells = columns.count + furthest_back(axis) * axis.stride
    cdef Py_ssize_t phase = phase_of(axis, columns.first), line, window, first, stop
    cdef Block target = claim_rows(
        scratch, member(&plan.stretched, number), planes, rows.windows, plan.stretched_pitch
    )
    cdef Rows work
    if not plan.stretch.function:
        for line in range(planes * rows.windows):
            for window in range(columns.windows):
                first = max(window * axis.stride - phase, 0)
                stop = min((window + 1) * axis.stride - phase, cells)
                repeat(
                    row_at(target, 0, line) + first * pixel,
                    row_at(padded, 0, line) + window * pixel, pixel, stop - first
                )
        return target
    # Where a vector holds several windows, the kernel can start only at the first cell of one.
    cdef Py_ssize_t lead = phase * pixel if phase * pixel < plan.vector_bytes else 0
    work.planes, work.rows, work.size = 1, planes * rows.windows, lead + cells * pixel
    work.targets[0], work.sources[0], work.step = target, padded, phase * pixel - lead
    (<BlockFunction>plan.stretch.function)(&plan.stretch, &work)
    return moved(target, lead)


cdef Py_ssize_t list_taps(
    const Collecting* plan, const Block* sources, size_t count, Py_ssize_t row_phase,
    Py_ssize_t column_phase, Py_ssize_t pixel, char* scratch
) noexcept nogil:
    """Of a cell, from its own last window. Returns how many there are."""
    cdef Py_ssize_t step = pixel * (plan.columns.stride if plan.stretched.count else 1)
    cdef Py_ssize_t listed = 0, look
    cdef Holder row = no_holder(), column
    cdef size_t source
    cdef Tap tap
    while next_holder(&plan.rows, row_phase, &row):
        column, look = no_holder(), 0
        while next_holder(&plan.columns, column_phase, &column):
            for source in range(count if plan.share == WEIGHTED else 1):
                tap.key = tap.value = -row.back * sources[0].row - column.back * step
                tap.value += sources[source].data - sources[0].data
                if plan.share == IF_HELD:
                    tap.key = look * plan.keys.step
                tap.weight = 1
                if plan.share == WEIGHTED:
                    tap.weight = plan.weights[(source * 3 + row.tap) * 3 + column.tap]
                if tap.weight:
                    (<Tap*>claim(scratch, plan.taps, (listed + 1) * sizeof(Tap)))[listed] = tap
                    listed += 1
            look += 1
    return listed


cdef void collect(
    const Collecting* plan, const Block* sources, size_t count, Block sums, Py_ssize_t planes,
    Side rows, Side columns, Py_ssize_t pixel, char* scratch
) noexcept nogil:
    """A kernel call makes the rows of one phase, or if `by_pixel` their columns of one phase."""
    cdef Py_ssize_t down = plan.rows.stride, along = plan.columns.stride
    cdef Py_ssize_t row, column, _plane, offset, lines
    cdef Terms work
    work.taps, work.index_mask = <Tap*>(scratch + plan.taps.offset), plan.index_mask
    work.index_offsets = scratch + plan.keys.first.offset
    for row in range(min(down, rows.count)):
        lines = (rows.count - row + down - 1) // down
        for column in range(min(along, columns.count) if plan.by_pixel else 1):
            work.count = list_taps(
                plan, sources, count, phase_of(&plan.rows, rows.first + row),
                phase_of(&plan.columns, columns.first + column) if plan.by_pixel else -1, pixel,
                scratch
            )
            offset = last_window(&plan.columns, columns.first + column) - columns.first_window
            offset *= pixel * (along if plan.stretched.count else 1)
            offset += sources[0].row * (
                last_window(&plan.rows, rows.first + row) - rows.first_window
            )
            work.first_index = (rows.first + row) * plan.row_weight
            work.first_index += (columns.first + column) * plan.column_weight
            work.target = block(row_at(sums, 0, row) + column * pixel, down * sums.row, sums.plane)
            work.values, work.keys = moved(sources[0], offset), moved(sources[count - 1], offset)
            if plan.share == IF_HELD:
                work.keys = block(work.index_offsets, 0, 0)
            if not plan.by_pixel:
                work.planes, work.rows, work.size = planes, lines, columns.count * pixel
                work.plane_step, work.row_step = 0, down * plan.row_weight
                (<TermsFunction>plan.collect.function)(&work)
                continue
            work.planes, work.rows = lines, (columns.count - column + along - 1) // along
            work.plane_step, work.row_step = down * plan.row_weight, along * plan.column_weight
            work.size = pixel
            work.target = block(work.target.data, along * pixel, work.target.row)
            work.values = block(work.values.data, pixel, work.values.row)
            work.keys = block(work.keys.data, pixel, work.keys.row)
            for _plane in range(planes):
                (<TermsFunction>plan.collect.function)(&work)
                work.target.data += sums.plane
                work.values.data += sources[0].plane
                work.keys.data += sources[0].plane


cdef inline void add(char* target, char* source, Py_ssize_t size, Py_ssize_t lane) noexcept nogil:
    cdef Py_ssize_t i
    if lane == 4:
        for i in range(size >> 2):
            (<float*>target)[i] += (<float*>source)[i]
    else:
        for i in range(size >> 3):
            (<double*>target)[i] += (<double*>source)[i]


cdef void fold(
    const Collecting* plan, Block sums, Py_ssize_t planes, Side rows, Side columns,
    Py_ssize_t pixel, Py_ssize_t lane
) noexcept nogil:
    """Add each cell outside the image to the one that it is a copy of."""
    cdef Py_ssize_t inward = (1 + inset_of(plan, &plan.rows)) * sums.row, plane, line
    cdef char* outside
    for plane in range(planes):
        if rows.first < 0:
            outside = row_at(sums, plane, 0)
            add(outside + inward, outside, sums.row, lane)
        if rows.first + rows.count > plan.rows.length:
            outside = row_at(sums, plane, rows.count - 1)
            add(outside - inward, outside, sums.row, lane)
    inward = (1 + inset_of(plan, &plan.columns)) * pixel
    for line in range(planes * rows.count):
        if columns.first < 0:
            outside = row_at(sums, 0, line)
            add(outside + inward, outside, pixel, lane)
        if columns.first + columns.count > plan.columns.length:
            outside = row_at(sums, 0, line + 1) - pixel
            add(outside - inward, outside, pixel, lane)
