"""Divides a tile of sums by the number of cells in each window."""

from acl_ops._backends.cpu.drivers.axis cimport taps_below
from acl_ops._backends.cpu.drivers.program cimport FOR_RESULT
from acl_ops._backends.cpu.drivers.staging cimport repeat
from acl_ops._backends.cpu.kernels.calls cimport BlockFunction, Rows, block


cdef void fill(char* table, Py_ssize_t size, double value, Py_ssize_t count) noexcept nogil:
    cdef float single = <float>value
    repeat(table, <void*>&single if size == 4 else <void*>&value, size, count)


cdef void count_cells(
    const Averaging* plan, const Axis* axis, Py_ssize_t output, Py_ssize_t count,
    Py_ssize_t channels, char* table, bint padding
) noexcept nogil:
    cdef Py_ssize_t stop = output + count, alike, cells
    while output < stop:
        alike = 1
        if axis.inner_first <= output < axis.inner_stop:
            alike = min(stop, axis.inner_stop) - output
        if padding:
            cells = taps_below(axis, output, axis.length + axis.after)
        else:
            cells = taps_below(axis, output, axis.length) - taps_below(axis, output, 0)
        fill(table, plan.divisor_size, cells, alike * channels)
        table += alike * channels * plan.divisor_size
        output += alike


cdef void make_tables(
    const Averaging* plan, const Tile* tile, char* rows, char* columns, Tables* tables
) noexcept nogil:
    cdef Py_ssize_t size = plan.divisor_size
    cdef int table
    if not tables.row:
        fill(rows, size, 1, 2 * plan.row_table_bytes // size + 1)
        fill(columns, size, plan.divisor or 1, plan.column_table_bytes // size)
    for table in range(0 if plan.divisor else 2 if plan.add_padding.function else 1):
        if tables.row != tile.row + 1:
            count_cells(plan, &plan.rows, tile.row, tile.box.rows, 1,
                        rows + table * plan.row_table_bytes, plan.count_padding and not table)
        if tables.column != tile.column + 1:
            count_cells(plan, &plan.columns, tile.column, tile.box.columns, tile.box.channels,
                        columns + table * plan.column_table_bytes, plan.count_padding and not table)
    tables.row, tables.column = tile.row + 1, tile.column + 1


cdef void average(
    const Averaging* plan, const Tile* tile, char* scratch, Tables* tables, Block sums,
    Block second, Block target
) noexcept nogil:
    """`sums` and `second` have no gaps between their rows."""
    cdef Py_ssize_t length = tile.box.columns * tile.box.channels
    cdef char* rows = scratch + plan.row_tables
    cdef char* columns = scratch + plan.column_tables
    cdef Block one = block(rows + 2 * plan.row_table_bytes, 0, 0)
    cdef Rows work
    make_tables(plan, tile, rows, columns, tables)
    work.planes, work.rows, work.ahead = tile.box.planes, tile.box.rows, tile.ahead + FOR_RESULT
    if plan.divisor and (work.rows == 1 or target.row == length * plan.mean_size):
        length, work.rows = length * work.rows, 1
        if target.plane == length * plan.mean_size:
            length, work.planes = length * work.planes, 1

    work.size = length * plan.sum_size
    if plan.join_halves.function:
        work.targets[0], work.sources[0], work.sources[1] = sums, sums, second
        (<BlockFunction>plan.join_halves.function)(&plan.join_halves, &work)
    work.sources[1] = block(columns, 0, 0)
    work.sources[2] = block(rows, plan.divisor_size, 0)
    if plan.add_padding.function:
        work.targets[0], work.sources[0], work.sources[1] = second, work.sources[1], work.sources[2]
        work.step, work.taps = plan.column_table_bytes, plan.row_table_bytes
        (<BlockFunction>plan.add_padding.function)(&plan.add_padding, &work)
    if plan.counted:
        work.sources[1], work.sources[2] = second, one
    work.targets[0], work.sources[0], work.size = target, sums, length * plan.mean_size
    (<BlockFunction>plan.divide.function)(&plan.divide, &work)
