from libc.stdint cimport int64_t

from acl_ops._backends.cpu.kernels.calls cimport Block, Kernel


cdef extern from "simd/short_copy.h" nogil:
    void copy_up_to_32 "short_copy<16>"(void*, const void*, Py_ssize_t)


# Any array is seen as planes of rows of columns of channels.
cdef struct Strides:
    Py_ssize_t plane
    Py_ssize_t row
    Py_ssize_t column
    Py_ssize_t channel


cdef struct Box:
    Py_ssize_t planes
    Py_ssize_t rows
    Py_ssize_t columns
    Py_ssize_t channels


# How an array's elements become the packed lanes that a kernel works on, or the reverse.
cdef struct Port:
    Strides strides
    Py_ssize_t itemsize
    Py_ssize_t lane_size
    # Bytes are reversed in units of this size, unless it is 0.
    Py_ssize_t swap_size
    # Whether each row is native elements with no gap.
    bint packed
    # Whether a kernel that writes the array's own memory stores past the caches.
    bint streamed
    # Each of these may be absent. `adjust` follows `convert`, and only when reading.
    Kernel gather
    Kernel convert
    Kernel adjust


# For a `convert` that ranks: the first row's index, the step to the next, and each cell's offset.
cdef struct Numbering:
    int64_t first
    int64_t row_step
    int64_t* offsets


cdef void read(
    const Port* port, Block source, char* end, Box box, Block target, char* spare,
    const Numbering* numbering
) noexcept nogil
cdef void write(const Port* port, Block source, Box box, Block target, char* spare) noexcept nogil
cdef void repeat(
    char* target, const void* unit, Py_ssize_t unit_size, Py_ssize_t count
) noexcept nogil


cdef inline bint is_direct(const Port* port) noexcept nogil:
    """Whether a kernel can work in the array's own memory."""
    return port.packed and not port.convert.function and not port.adjust.function
