"""Reduces windows along one axis, with vectors across it and no padding in memory."""

from acl_ops._backends.cpu.drivers.scratch cimport claim, claim_rows, member
from acl_ops._backends.cpu.kernels.calls cimport (
    Block, BlockFunction, Rows, block, join_planes, moved
)
from acl_ops._backends.cpu.kernels.lookahead cimport Lookahead
from acl_ops._backends.cpu.kernels.watch cimport LEAST_WATCHED_TAPS, Watch, is_stopped
from acl_ops._backends.cpu.records.constants cimport Kernel
from acl_ops._backends.cpu.records.structs cimport (
    MOST_LEVELS, MOST_TAPS, QUARTERS, Box, Buffer, BufferSeries, Port, ReducedAxis
)


# What a reduction along an axis works on. A cell is a row of `source`, of `size` bytes.
cdef struct Cells:
    const Kernel* kernel
    # The kernel that reads `source`. If it is another, it widens, and takes no partial results.
    const Kernel* reader
    Lookahead* ahead
    Watch* watch
    Block source
    Py_ssize_t planes
    Py_ssize_t size
    # Joins each window that holds padding, unless NULL.
    char* constant
    # The buffers here are those of PoolingBuffers.
    char* scratch
    const BufferSeries* parts
    const BufferSeries* cores
    # Unless NULL, cells are read through this port into `stage`, a few at a time.
    const Port* port
    char* end
    Box box
    Buffer stage
    Buffer spare
    const Numbering* numbering


# The cells common to the latest window and ever fewer neighbours. `data` is NULL for none.
cdef struct Cores:
    Block levels[<int>MOST_LEVELS + 1]


cdef inline Py_ssize_t start_of(const ReducedAxis* axis, Py_ssize_t output) noexcept nogil:
    return output * axis.stride - axis.before


cdef inline Py_ssize_t end_of(const ReducedAxis* axis, Py_ssize_t output) noexcept nogil:
    return start_of(axis, output) + (axis.size - 1) * axis.dilation + 1


cdef inline Py_ssize_t taps_below(
    const ReducedAxis* axis, Py_ssize_t output, Py_ssize_t cell
) noexcept nogil:
    """How many of a window's taps lie before a cell."""
    cdef Py_ssize_t distance = max(cell - start_of(axis, output), 0)
    if axis.dilation > 1:
        distance = (distance + axis.dilation - 1) // axis.dilation
    return min(distance, axis.size)


# `windows` windows, `stride` apart, each of `taps` cells `dilation` apart from `cell` on.
cdef struct Span:
    Py_ssize_t cell
    Py_ssize_t taps
    Py_ssize_t dilation
    Py_ssize_t windows
    Py_ssize_t stride


cdef inline void run_on_span(
    const Cells* cells, const Kernel* kernel, Block target, Py_ssize_t rows, Block base,
    Block first, Py_ssize_t taps, Py_ssize_t step
) noexcept nogil:
    cdef Rows work
    work.targets[0], work.ahead = target, cells.ahead
    work.planes, work.rows, work.size, work.step = cells.planes, rows, cells.size, step
    if base.data:
        work.sources[0], work.sources[1], work.taps = base, first, taps + 1
    else:
        work.sources[0], work.sources[1], work.taps = first, moved(first, step), taps
    join_planes(&work)
    (<BlockFunction>kernel.function)(kernel, &work)


cdef void reduce_staged(const Cells* cells, Span span, Block base, Block target) noexcept nogil:
    cdef Block stage = claim_rows(cells.scratch, cells.stage, cells.planes, span.taps, cells.size)
    cdef Block source
    cdef Box box = cells.box
    cdef Numbering numbering
    cdef Py_ssize_t window, cell
    box.rows = span.taps
    for window in range(span.windows):
        cell = span.cell + window * span.stride
        source = moved(cells.source, cell * cells.source.row)
        source.row *= span.dilation
        if cells.numbering:
            numbering = cells.numbering[0]
            numbering.first += cell * numbering.row_step
            numbering.row_step *= span.dilation
        read(cells.port, source, cells.end, box, stage, cells.scratch, cells.spare,
             &numbering if cells.numbering else NULL)
        run_on_span(
            cells, cells.kernel, moved(target, window * target.row), 1, base, stage, span.taps,
            cells.size
        )


cdef inline Block part_rows(const Cells* cells, int number, Py_ssize_t rows) noexcept nogil:
    return claim_rows(cells.scratch, member(cells.parts, number), cells.planes, rows, cells.size)


cdef void reduce_quarters(
    const Cells* cells, Span span, Block base, Block target, int depth
) noexcept nogil:
    """A tree keeps the rounding error of a sum logarithmic in its length."""
    cdef Py_ssize_t taps = span.taps, quarter = (taps + QUARTERS - 1) // QUARTERS
    cdef int first = depth * QUARTERS, part
    if taps >= LEAST_WATCHED_TAPS and is_stopped(cells.watch):
        return
    for part in range(QUARTERS):
        span.taps = min(quarter, taps - part * quarter)
        reduce_span(
            cells, span, block(NULL, 0, 0), part_rows(cells, first + part, span.windows), depth + 1
        )
        span.cell += quarter * span.dilation
    run_on_span(
        cells, cells.kernel, target, span.windows, base, part_rows(cells, first, span.windows),
        QUARTERS, cells.parts.step
    )


cdef inline void reduce_span(
    const Cells* cells, Span span, Block base, Block target, int depth
) noexcept nogil:
    """`base`, unless its data is NULL, joins the taps. `depth` counts the quarterings so far."""
    cdef Py_ssize_t row = cells.source.row
    if span.taps > MOST_TAPS:
        reduce_quarters(cells, span, base, target, depth)
    elif cells.port and span.taps:
        reduce_staged(cells, span, base, target)
    else:
        run_on_span(
            cells, cells.reader, target, span.windows, base,
            block(cells.source.data + span.cell * row, span.stride * row, cells.source.plane),
            span.taps, span.dilation * row
        )


cdef void reduce_each(
    const ReducedAxis* axis, const Cells* cells, Py_ssize_t output, Py_ssize_t stop, Block target
) noexcept nogil:
    cdef Span span
    cdef Py_ssize_t skipped
    span.dilation, span.stride = axis.dilation, axis.stride
    while output < stop:
        span.cell = start_of(axis, output)
        if axis.inner_first <= output < axis.inner_stop:
            span.windows, span.taps = min(stop, axis.inner_stop) - output, axis.size
        else:
            skipped = taps_below(axis, output, 0)
            span.cell += skipped * axis.dilation
            span.windows, span.taps = 1, taps_below(axis, output, axis.length) - skipped
        reduce_span(cells, span, block(NULL, 0, 0), target, 0)
        target.data += span.windows * target.row
        output += span.windows


cdef void reduce_sharing(
    const ReducedAxis* axis, const Cells* cells, Py_ssize_t output, Block target, Cores* cores,
    bint resume
) noexcept nogil:
    """Reduce one of many windows that overlap widely.

    A group of windows has a core of cells in common. Each half of the group adds cells
    to that core, and so on down to one window. So a cell is read once a level, and only
    one row a level is kept. Nothing is ever subtracted, which would drift and spread NaN.
    """
    cdef Block core = block(NULL, 0, 0), place
    cdef Py_ssize_t count, first, low, high
    cdef Span span
    cdef int level
    span.dilation = span.windows = span.stride = 1
    for level in range(axis.levels, -1, -1):
        count = <Py_ssize_t>1 << level
        first = output & -count
        if resume and first != output:
            core = cores.levels[level]
            continue
        low, high = start_of(axis, first + count - 1), end_of(axis, first)
        if level < axis.levels:
            if first & count:
                low = end_of(axis, first - count)
            else:
                high = start_of(axis, first + 2 * count - 1)
        span.cell = min(max(low, 0), axis.length)
        span.taps = max(min(high, axis.length) - span.cell, 0)
        if span.taps or level == 0:
            place = target
            if level:
                place = block(NULL, 0, cells.size)
                place.data = claim(
                    cells.scratch, member(cells.cores, level - 1), cells.planes * cells.size
                )
            reduce_span(cells, span, core, place, 0)
            core = place
        cores.levels[level] = core


cdef void join_constant(const Cells* cells, Block target, Py_ssize_t rows) noexcept nogil:
    if rows > 0:
        run_on_span(cells, cells.kernel, target, rows, block(cells.constant, 0, 0), target, 1, 0)


cdef void reduce_axis(
    const ReducedAxis* axis, const Cells* cells, Py_ssize_t first, Py_ssize_t stop, Block target,
    Cores* cores, bint resume
) noexcept nogil:
    """Reduce windows `first` to `stop` into the rows of `target`.

    With `resume`, `cores` is as the window before `first` left it.
    """
    cdef Py_ssize_t output
    if axis.levels:
        for output in range(first, stop):
            reduce_sharing(
                axis, cells, output, moved(target, (output - first) * target.row), cores,
                resume or output > first
            )
    else:
        reduce_each(axis, cells, first, stop, target)
    if cells.constant:
        output = min(max(first, axis.inner_stop), stop)
        join_constant(cells, target, min(stop, axis.inner_first) - first)
        join_constant(cells, moved(target, (output - first) * target.row), stop - output)
