"""Fills a TileProgram's first buffers. This alone makes borders for any window."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from acl_ops._backends.cpu.kernels.calls cimport Block, block, row_at
from acl_ops._backends.cpu.kernels.watch cimport Watch, stops_before
from acl_ops._backends.cpu.records.structs cimport (
    ABSENT, AXES, CELLS, CONSTANT, COUNTS, INDICES, REFLECT, REPLICATE, WRAP, Box, Buffer, TilePlan,
    Edge, FedAxis, Feed, ReducedAxis
)


# Where a TileProgram is along each axis: its tile's first output, and the chunk of its window.
cdef struct Position:
    Py_ssize_t output[<int>AXES]
    Py_ssize_t chunk[<int>AXES]


cdef enum:
    # More than an ordinary tile has, yet few enough to fill within milliseconds of Ctrl-C.
    MOST_PLACES_AT_ONCE = 1 << 20


# In the order in which they prevail over each other, where axes differ.
cdef enum Content:
    COPIES
    BORDER
    NOTHING


# Neighbouring places along one axis of a buffer. Copies begin with `cell`.
cdef struct CellRun:
    Content content
    Py_ssize_t count
    Py_ssize_t cell
    # Whether the copies go on through the input (1), back through it (-1), or stay on that cell.
    Py_ssize_t direction


cdef inline Py_ssize_t original(Edge edge, Py_ssize_t cell, Py_ssize_t length) noexcept nogil:
    if edge == REPLICATE or length == 1:
        return 0 if cell < 0 else length - 1
    cdef Py_ssize_t repeats = edge == REFLECT
    cdef Py_ssize_t period = length if edge == WRAP else 2 * (length - 1 + repeats)
    cell %= period
    cell += period if cell < 0 else 0
    return cell if cell < length else period - repeats - cell


cdef inline void copy_border(
    CellRun* run, Edge edge, Py_ssize_t length, Py_ssize_t step
) noexcept nogil:
    """Turn a run of places outside the input into the copies that it begins with."""
    cdef Py_ssize_t first = original(edge, run.cell, length)
    cdef Py_ssize_t following = original(edge, run.cell + 1, length)
    run.content, run.cell = COPIES, first
    if edge == REPLICATE or length == 1:
        run.direction = 0
    elif edge != WRAP and following == first:
        run.count = 1
    elif edge != WRAP and following < first:
        run.direction, run.count = -1, min(run.count, first // step + 1)
    else:
        run.count = min(run.count, (length - first + step - 1) // step)


cdef CellRun run_at(
    const TilePlan* plan, const Position* position, int number, Py_ssize_t place
) noexcept nogil:
    cdef const FedAxis* axis = &plan.axes[number]
    cdef const ReducedAxis* window = &axis.window
    cdef Py_ssize_t output = position.output[number], step = 1, tap, stop
    cdef CellRun run
    run.content, run.count, run.direction = NOTHING, axis.places - place, 1
    run.cell = start_of(window, output) + place
    if axis.taps:
        output, step, tap = output + place // axis.taps, window.dilation, place % axis.taps
        run.count = axis.taps - tap
        tap += position.chunk[number] * axis.taps
        if plan.edge == ABSENT:
            tap += taps_below(window, output, 0)
        if tap >= window.size:
            return run
        run.count = min(run.count, window.size - tap)
        run.cell = start_of(window, output) + tap * step
    if run.cell >= window.length + window.after:
        return run
    stop = 0 if run.cell < 0 else window.length + window.after * (run.cell >= window.length)
    run.count = min(run.count, (stop - run.cell + step - 1) // step)
    if 0 <= run.cell < window.length:
        run.content = COPIES
    elif plan.edge == CONSTANT:
        run.content = BORDER
    elif plan.edge != ABSENT:
        copy_border(&run, plan.edge, window.length, step)
    return run


cdef inline void number_row(int64_t* line, Box box, int64_t first, int64_t step) noexcept nogil:
    cdef Py_ssize_t column, channel
    if box.channels == 1:  # The compiler vectorises only the innermost loop.
        for column in range(box.columns):
            line[column] = first + column * step
        return
    for column in range(box.columns):
        for channel in range(box.channels):
            line[column * box.channels + channel] = first + column * step


cdef void fill_box(
    const Feed* feed, Content content, Py_ssize_t first, Bounds source, Box box, Block cells,
    Block target
) noexcept nogil:
    """`first` is the first cell's offset, or its index. `cells` has the steps from there."""
    cdef Py_ssize_t size = feed.port.itemsize, length = box.columns * box.channels
    cdef Py_ssize_t plane, row
    cdef Buffer no_spare
    cdef char* line
    if content == COPIES and feed.supply == CELLS:
        no_spare.offset = no_spare.size = 0
        cells.data = source.origin + first
        read(&feed.port, cells, source.end, box, target, NULL, no_spare, NULL)
        return
    for plane in range(box.planes):
        for row in range(box.rows):
            line = row_at(target, plane, row)
            if content != COPIES and (plane or row):
                memcpy(line, target.data, length * size)
            elif content != COPIES:
                repeat(line, &feed.border if content == BORDER else &feed.nothing, size, length)
            elif feed.supply == INDICES:
                number_row(
                    <int64_t*>line, box, first + plane * cells.plane + row * cells.row,
                    feed.port.strides.column
                )
            else:
                memset(line, 0, length * size)


cdef inline double cells_of(
    const TilePlan* plan, int number, Py_ssize_t output, bint with_padding
) noexcept nogil:
    cdef const ReducedAxis* window = &plan.axes[number].whole_window
    if with_padding:
        return taps_below(window, output, window.length + window.after)
    return taps_below(window, output, window.length) - taps_below(window, output, 0)


cdef void fill_counts(
    const TilePlan* plan, const Feed* feed, const Position* position, double* target
) noexcept nogil:
    """Padding is added up from its parts, since the difference of two large areas would cancel."""
    cdef Py_ssize_t plane, row, column, channels = plan.axes[3].outputs, channel
    cdef double inside[3]
    cdef double padding[3]
    cdef double count, last_inside = -1, last_padding = -1
    cdef Py_ssize_t length = plan.axes[2].outputs * channels
    for plane in range(position.output[0], position.output[0] + plan.axes[0].outputs):
        inside[0] = cells_of(plan, 0, plane, False)
        padding[0] = cells_of(plan, 0, plane, True) - inside[0]
        for row in range(position.output[1], position.output[1] + plan.axes[1].outputs):
            inside[1], count = cells_of(plan, 1, row, False), cells_of(plan, 1, row, True)
            padding[1] = padding[0] * count + inside[0] * (count - inside[1])
            inside[1] *= inside[0]
            if inside[1] == last_inside and padding[1] == last_padding:
                memcpy(target, target - length, length * sizeof(double))
                target += length
                continue
            last_inside, last_padding = inside[1], padding[1]
            for column in range(position.output[2], position.output[2] + plan.axes[2].outputs):
                inside[2], count = cells_of(plan, 2, column, False), cells_of(plan, 2, column, True)
                padding[2] = padding[1] * count + inside[1] * (count - inside[2])
                count = inside[2] * inside[1] * feed.counts_input + padding[2] * feed.counts_padding
                for channel in range(channels):
                    target[channel] = count
                target += channels


cdef void fill_feed(
    const TilePlan* plan, const Feed* feed, const Position* position, Bounds source, char* target,
    Watch* watch
) noexcept nogil:
    """From left to right, since reading may overwrite what follows in the row."""
    if feed.supply == COUNTS:
        fill_counts(plan, feed, position, <double*>target)
        return
    cdef CellRun planes, rows, columns
    cdef Py_ssize_t plane = 0, row, column, first, unwatched = 0
    cdef Box box
    cdef Block steps
    cdef char* corner
    cdef int content
    box.channels = plan.axes[3].outputs
    cdef Py_ssize_t most_columns = max(MOST_PLACES_AT_ONCE // box.channels, 1)
    cdef Py_ssize_t most_rows = max(most_columns // plan.axes[2].places, 1)
    cdef Py_ssize_t most_planes = max(most_rows // plan.axes[1].places, 1)
    while plane < plan.axes[0].places:
        planes, row = run_at(plan, position, 0, plane), 0
        box.planes = min(planes.count, most_planes)
        steps.plane = planes.direction * feed.port.strides.plane
        while row < plan.axes[1].places:
            rows, column = run_at(plan, position, 1, row), 0
            box.rows = min(rows.count, most_rows)
            steps.row = rows.direction * feed.port.strides.row
            while column < plan.axes[2].places:
                columns = run_at(plan, position, 2, column)
                # A row is only read forwards.
                box.columns = min(columns.count, most_columns) if columns.direction == 1 else 1
                if stops_before(
                    watch, box.planes * box.rows * box.columns * box.channels, &unwatched
                ):
                    return
                first = planes.cell * feed.cell.plane + rows.cell * feed.cell.row
                first += columns.cell * feed.cell.column + position.output[3] * feed.cell.channel
                corner = target + plane * feed.place.plane + row * feed.place.row
                content = max(<int>planes.content, <int>rows.content, <int>columns.content)
                fill_box(
                    feed, <Content>content, first, source, box, steps,
                    block(corner + column * feed.place.column, feed.place.row, feed.place.plane)
                )
                column += box.columns
            row += box.rows
        plane += box.planes
