from libcpp.vector cimport vector

from acl_ops._backends.cpu.drivers.staging cimport Box, Port
from acl_ops._backends.cpu.kernels.calls cimport Block
from acl_ops._backends.cpu.kernels.lookahead cimport Lookahead


cdef enum:
    MOST_ARRAYS = 4
    # The first bytes of a thread's scratch memory are a program's own, and start as zeros.
    STATE_BYTES = 2048


cdef enum:
    FOR_INPUT
    FOR_RESULT
    FOR_NEITHER


cdef struct OuterAxis:
    Py_ssize_t length
    Py_ssize_t strides[MOST_ARRAYS]


# Where the next tile's data lies, if the first and the last array go on in a straight line.
cdef struct Advance:
    # As in Lookahead; 0 not to fetch ahead.
    Py_ssize_t paces[2]
    # Result row or column `i` first needs input `i * stride + offset`, beyond its neighbour's.
    Py_ssize_t row_stride
    Py_ssize_t row_offset
    Py_ssize_t column_stride


# A piece of the result that one thread makes while its data is in cache.
cdef struct Tile:
    # Each array at the tile's first plane, row 0 and column 0; and the bounds of its memory.
    char* origins[MOST_ARRAYS]
    char* starts[MOST_ARRAYS]
    char* ends[MOST_ARRAYS]
    Py_ssize_t row
    Py_ssize_t column
    Box box
    # Whether this thread's last tile was the one just above.
    bint follows
    # For the input, for the result, and for passes that serve neither.
    Lookahead* ahead


cdef class Program:
    cdef vector[Port] ports
    cdef vector[int] arrays
    cdef vector[OuterAxis] outer
    cdef Box whole
    cdef Box step
    cdef bint rows_first
    cdef Box counts
    cdef Py_ssize_t tiles
    cdef Advance advance
    cdef Py_ssize_t cost
    cdef Py_ssize_t scratch_bytes

    cdef void run_tile(self, const Tile* tile, char* scratch) noexcept nogil


cdef inline Block part_of(
    const Port* port, char* origin, Py_ssize_t row, Py_ssize_t column
) noexcept nogil:
    cdef Block part
    part.data = origin + row * port.strides.row + column * port.strides.column
    part.row, part.plane = port.strides.row, port.strides.plane
    return part
