from libc.stdint cimport int64_t

from acl_ops._backends.cpu.drivers.structs cimport Box, Buffer, Port
from acl_ops._backends.cpu.kernels.calls cimport Block


cdef extern from "simd/short_copy.h" nogil:
    void copy_up_to_32 "short_copy<16>"(void*, const void*, Py_ssize_t)


# For a `convert` that ranks: the first row's index, the step to the next, and each cell's offset.
cdef struct Numbering:
    int64_t first
    int64_t row_step
    char* offsets


cdef void read(
    const Port* port, Block source, char* end, Box box, Block target, char* scratch, Buffer spare,
    const Numbering* numbering
) noexcept nogil
cdef void write(
    const Port* port, Block source, Box box, Block target, char* scratch, Buffer spare
) noexcept nogil
cdef void number_columns(
    char* offsets, Py_ssize_t word, Py_ssize_t first, Box box, int64_t weight
) noexcept nogil
cdef void repeat(
    char* target, const void* unit, Py_ssize_t unit_size, Py_ssize_t count
) noexcept nogil


cdef inline bint is_direct(const Port* port) noexcept nogil:
    """Whether a kernel can work in the array's own memory."""
    return port.packed and not port.convert.function and not port.adjust.function
