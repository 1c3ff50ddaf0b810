# For kernels that rank the windows of a Sampling one at a time. Their counts and depths are int64.
from libc.stdint cimport int64_t

from acl_ops._backends.cpu.kernels.calls cimport Sampling, row_at


cdef inline char* window_at(const Sampling* work, Py_ssize_t row, Py_ssize_t at) noexcept nogil:
    cdef Py_ssize_t pixel = at // work.channels, channel = at - pixel * work.channels
    return row_at(work.sources[0], 0, row) + pixel * work.window_step + channel * work.itemsize


cdef inline int64_t own_number(
    const Sampling* work, int source, Py_ssize_t result, int64_t common
) noexcept nogil:
    """What a source holds for the result of this row-major number, or without one `common`."""
    return (<int64_t*>work.sources[source].data)[result] if work.sources[source].data else common


cdef inline int64_t lower_depth(const Sampling* work, Py_ssize_t result) noexcept nogil:
    return own_number(work, 1, result, work.choice.lower_depth)


cdef inline int64_t upper_depth(const Sampling* work, Py_ssize_t result) noexcept nogil:
    return own_number(work, 2, result, work.choice.upper_depth)


cdef inline int64_t valid_cells(
    const Sampling* work, Py_ssize_t result, Py_ssize_t taps
) noexcept nogil:
    """For a majority. At least 1, so that a window of missing cells chooses one of those."""
    return max(own_number(work, 1, result, taps), 1)
