# How drivers call kernels. All strides and steps are in bytes.
from libc.stdint cimport int64_t, uint8_t

from acl_ops._backends.cpu.kernels.lookahead cimport Lookahead


cdef enum:
    WIDEST_VECTOR = 64


# A function's address and its constants. Each function says which of them it reads.
cdef struct Kernel:
    size_t function
    uint8_t table[WIDEST_VECTOR]
    Py_ssize_t source_step
    Py_ssize_t target_step
    int64_t integers[3]
    double reals[3]


cdef struct Block:
    char* data
    Py_ssize_t row
    Py_ssize_t plane


# The work of a row function: `length` elements of each operand, none touched beyond that.
cdef struct Row:
    char* targets[2]
    char* sources[2]
    Py_ssize_t length
    int64_t first_index
    # For kernels/elementwise.pyx: whether to fetch ahead, and to store past the caches.
    bint prefetched
    bint streamed


# The work of a block function: `size` bytes of each target row. A window's first tap is
# in sources[0], and its others lie `step` apart from sources[1] on.
cdef struct Rows:
    Block targets[2]
    Block sources[3]
    Py_ssize_t planes
    Py_ssize_t rows
    Py_ssize_t size
    Py_ssize_t taps
    Py_ssize_t step
    # For the sources, and for the targets. A kernel with only one to serve takes the first.
    Lookahead* ahead


# Fused kernels have further pointer arguments, which select their types and are never read.
ctypedef void (*RowFunction)(const Kernel*, const Row*) noexcept nogil
ctypedef void (*BlockFunction)(const Kernel*, const Rows*) noexcept nogil


cdef inline Block block(char* data, Py_ssize_t row, Py_ssize_t plane) noexcept nogil:
    cdef Block made
    made.data, made.row, made.plane = data, row, plane
    return made


cdef inline Block moved(Block rows, Py_ssize_t offset) noexcept nogil:
    return block(rows.data + offset, rows.row, rows.plane)


cdef inline void join_planes(Rows* work) noexcept nogil:
    """See a window kernel's planes as further rows where they can be: that loop is tighter."""
    if work.rows == 1:
        work.targets[0].row = work.targets[0].plane
        work.sources[0].row, work.sources[1].row = work.sources[0].plane, work.sources[1].plane
    elif (
        work.targets[0].plane != work.rows * work.targets[0].row
        or work.sources[0].plane != work.rows * work.sources[0].row
        or work.sources[1].plane != work.rows * work.sources[1].row
    ):
        return
    work.planes, work.rows = 1, work.planes * work.rows


cdef inline char* row_at(Block rows, Py_ssize_t plane, Py_ssize_t row) noexcept nogil:
    return rows.data + plane * rows.plane + row * rows.row
