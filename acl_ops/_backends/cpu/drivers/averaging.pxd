from acl_ops._backends.cpu.drivers.axis cimport Axis
from acl_ops._backends.cpu.drivers.program cimport Tile
from acl_ops._backends.cpu.kernels.calls cimport Block, Kernel


cdef struct Averaging:
    # Each may be absent. With a second stream and no `join_halves`, that holds the divisors.
    Kernel join_halves
    Kernel add_padding
    Kernel divide
    Py_ssize_t sum_size
    Py_ssize_t mean_size
    Py_ssize_t divisor_size
    bint counted
    # The divisor of every window, or 0 where they differ.
    double divisor
    bint count_padding
    # The windows before trimming.
    Axis rows
    Axis columns
    # Offsets in scratch memory of two tables each, and the bytes of one.
    Py_ssize_t row_tables
    Py_ssize_t row_table_bytes
    Py_ssize_t column_tables
    Py_ssize_t column_table_bytes


# Which tile the tables were last made for, plus one.
cdef struct Tables:
    Py_ssize_t row
    Py_ssize_t column


cdef void average(
    const Averaging* plan, const Tile* tile, char* scratch, Tables* tables, Block sums,
    Block second, Block target
) noexcept nogil
