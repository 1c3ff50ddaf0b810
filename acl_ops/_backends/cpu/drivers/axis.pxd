from acl_ops._backends.cpu.drivers.staging cimport Box, Numbering, Port
from acl_ops._backends.cpu.kernels.calls cimport Block, Kernel
from acl_ops._backends.cpu.kernels.lookahead cimport Lookahead


cdef enum:
    MOST_TAPS = 16
    MOST_LEVELS = 24


# As geometry.Window. The windows from `inner_first` up to `inner_stop` hold no padding.
cdef struct Axis:
    Py_ssize_t length
    Py_ssize_t size
    Py_ssize_t stride
    Py_ssize_t dilation
    Py_ssize_t before
    Py_ssize_t after
    Py_ssize_t inner_first
    Py_ssize_t inner_stop
    # 2 ** levels neighbouring windows share what they have in common.
    int levels


# What a reduction along an axis works on. A cell is a row of `source`, of `size` bytes.
cdef struct Cells:
    const Kernel* kernel
    # The kernel that reads `source`. If it is another, it widens, and takes no partial results.
    const Kernel* reader
    Lookahead* ahead
    Block source
    Py_ssize_t planes
    Py_ssize_t size
    # Joins each window that holds padding, unless NULL.
    char* constant
    # Buffers of `buffer_bytes` each: four for each quartering of a long window, one a level.
    char* parts
    char* cores
    Py_ssize_t buffer_bytes
    # Unless NULL, cells are read through this port into `stage`, a few at a time.
    const Port* port
    char* end
    Box box
    char* stage
    char* spare
    const Numbering* numbering


# The cells common to the latest window and ever fewer neighbours. `data` is NULL for none.
cdef struct Cores:
    Block levels[MOST_LEVELS]


cdef void reduce_axis(
    const Axis* axis, const Cells* cells, Py_ssize_t first, Py_ssize_t stop, Block target,
    Cores* cores, bint resume
) noexcept nogil


cdef inline Py_ssize_t start_of(const Axis* axis, Py_ssize_t output) noexcept nogil:
    return output * axis.stride - axis.before


cdef inline Py_ssize_t end_of(const Axis* axis, Py_ssize_t output) noexcept nogil:
    return start_of(axis, output) + (axis.size - 1) * axis.dilation + 1


cdef inline Py_ssize_t taps_below(
    const Axis* axis, Py_ssize_t output, Py_ssize_t cell
) noexcept nogil:
    """How many of a window's taps lie before a cell."""
    cdef Py_ssize_t distance = max(cell - start_of(axis, output), 0)
    if axis.dilation > 1:
        distance = (distance + axis.dilation - 1) // axis.dilation
    return min(distance, axis.size)
