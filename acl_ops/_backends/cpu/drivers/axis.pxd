from acl_ops._backends.cpu.drivers.staging cimport Numbering
from acl_ops._backends.cpu.drivers.structs cimport (
    MOST_LEVELS, Box, Buffer, BufferSeries, Port, ReducedAxis
)
from acl_ops._backends.cpu.kernels.calls cimport Block
from acl_ops._backends.cpu.kernels.constants cimport Kernel
from acl_ops._backends.cpu.kernels.lookahead cimport Lookahead
from acl_ops._backends.cpu.kernels.watch cimport Watch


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


cdef void reduce_axis(
    const ReducedAxis* axis, const Cells* cells, Py_ssize_t first, Py_ssize_t stop, Block target,
    Cores* cores, bint resume
) noexcept nogil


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
