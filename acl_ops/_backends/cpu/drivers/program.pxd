from libcpp.vector cimport vector

from acl_ops._backends.cpu.drivers.staging cimport Box, Port
from acl_ops._backends.cpu.kernels.calls cimport Block


cdef enum:
    MOST_ARRAYS = 4
    # The first bytes of a thread's scratch memory are a program's own, and start as zeros.
    STATE_BYTES = 2048


cdef struct OuterAxis:
    Py_ssize_t length
    Py_ssize_t strides[MOST_ARRAYS]


# A piece of the result that one thread makes while its data is in cache.
cdef struct Tile:
    # Each array at the tile's first plane, row 0 and column 0, and one past its last byte.
    char* origins[MOST_ARRAYS]
    char* ends[MOST_ARRAYS]
    Py_ssize_t row
    Py_ssize_t column
    Box box
    # Whether this thread's last tile was the one just above.
    bint follows


cdef class Program:
    cdef vector[Port] ports
    cdef vector[int] arrays
    cdef vector[OuterAxis] outer
    cdef Box whole
    cdef Box step
    cdef bint rows_first
    cdef Py_ssize_t tiles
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
