"""Divides a tile of sums by the number of cells in each window."""

from acl_ops._backends.cpu.drivers.scratch cimport claim
from acl_ops._backends.cpu.kernels.calls cimport Block, BlockFunction, Rows, block
from acl_ops._backends.cpu.records.structs cimport (
    FOR_RESULT, Averaging, Buffer, CellCounts, ReducedAxis
)


# Which tile the tables were last made for, plus one.
cdef struct Tables:
    Py_ssize_t row
    Py_ssize_t column


cdef void fill_table(char* table, Py_ssize_t size, double value, Py_ssize_t count) noexcept nogil:
    cdef float single = <float>value
    repeat(table, <void*>&single if size == 4 else <void*>&value, size, count)


cdef void count_cells(
    const Averaging* plan, const ReducedAxis* axis, Py_ssize_t output, Py_ssize_t count,
    Py_ssize_t channels, bint padding, char* scratch, Buffer buffer
) noexcept nogil:
    cdef char* table = claim(scratch, buffer, count * channels * plan.divisor_size)
    cdef Py_ssize_t stop = output + count, alike, cells
    while output < stop:
        alike = 1
        if axis.inner_first <= output < axis.inner_stop:
            alike = min(stop, axis.inner_stop) - output
        if padding:
            cells = taps_below(axis, output, axis.length + axis.after)
        else:
            cells = taps_below(axis, output, axis.length) - taps_below(axis, output, 0)
        fill_table(table, plan.divisor_size, cells, alike * channels)
        table += alike * channels * plan.divisor_size
        output += alike


cdef inline void fill_buffer(
    char* scratch, Buffer buffer, Py_ssize_t size, double value
) noexcept nogil:
    fill_table(claim(scratch, buffer, buffer.size), size, value, buffer.size // size)


cdef inline void count_tile(
    const Averaging* plan, const Tile* tile, const Tables* tables, bint padding, char* scratch,
    const CellCounts* counts
) noexcept nogil:
    if tables.row != tile.row + 1:
        count_cells(plan, &plan.rows, tile.row, tile.box.rows, 1, padding, scratch, counts.rows)
    if tables.column != tile.column + 1:
        count_cells(plan, &plan.columns, tile.column, tile.box.columns, tile.box.channels, padding,
                    scratch, counts.columns)


cdef void make_tables(
    const Averaging* plan, const Tile* tile, char* scratch, Tables* tables
) noexcept nogil:
    cdef Py_ssize_t size = plan.divisor_size
    if not tables.row:
        fill_buffer(scratch, plan.one, size, 1)
        fill_buffer(scratch, plan.divisors.rows, size, 1)
        fill_buffer(scratch, plan.divisors.columns, size, plan.divisor if plan.uniform else 1)
    if not plan.uniform:
        count_tile(plan, tile, tables, plan.count_padding, scratch, &plan.divisors)
    if plan.add_padding.function:
        count_tile(plan, tile, tables, False, scratch, &plan.inside)
    tables.row, tables.column = tile.row + 1, tile.column + 1


cdef inline void use_counts(
    Block* sources, const CellCounts* counts, Py_ssize_t rows, Py_ssize_t length, Py_ssize_t size,
    char* scratch
) noexcept nogil:
    """As two sources: the columns' numbers, which every row repeats, and then the rows'."""
    sources[0] = block(claim(scratch, counts.columns, length * size), 0, 0)
    sources[1] = block(claim(scratch, counts.rows, rows * size), size, 0)


cdef void average(
    const Averaging* plan, const Tile* tile, char* scratch, Tables* tables, Block sums,
    Block second, Block target
) noexcept nogil:
    """`sums` and `second` have no gaps between their rows."""
    cdef Py_ssize_t length = tile.box.columns * tile.box.channels, size = plan.divisor_size
    cdef Rows work
    make_tables(plan, tile, scratch, tables)
    work.planes, work.rows = tile.box.planes, tile.box.rows
    work.ahead = tile.ahead + <int>FOR_RESULT
    if plan.uniform and (work.rows == 1 or target.row == length * plan.mean_size):
        length, work.rows = length * work.rows, 1
        if target.plane == length * plan.mean_size:
            length, work.planes = length * work.planes, 1

    work.size = length * plan.sum_size
    if plan.join_words.function:
        work.targets[0], work.sources[0], work.sources[1] = sums, sums, second
        (<BlockFunction>plan.join_words.function)(&plan.join_words, &work)
    if plan.add_padding.function:
        work.targets[0] = second
        use_counts(&work.sources[0], &plan.divisors, work.rows, length, size, scratch)
        use_counts(&work.sources[2], &plan.inside, work.rows, length, size, scratch)
        (<BlockFunction>plan.add_padding.function)(&plan.add_padding, &work)
    if plan.counted:
        work.sources[1], work.sources[2] = second, block(claim(scratch, plan.one, size), 0, 0)
    else:
        use_counts(&work.sources[1], &plan.divisors, work.rows, length, size, scratch)
    work.targets[0], work.sources[0], work.size = target, sums, length * plan.mean_size
    (<BlockFunction>plan.divide.function)(&plan.divide, &work)
