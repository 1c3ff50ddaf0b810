# For kernels that take the windows of a Sampling one at a time. Their counts are int64.
from libc.stdint cimport int64_t

from acl_ops._backends.cpu.kernels.calls cimport Sampling, row_at


cdef inline char* window_at(const Sampling* work, Py_ssize_t row, Py_ssize_t at) noexcept nogil:
    cdef Py_ssize_t pixel = at // work.channels, channel = at - pixel * work.channels
    return row_at(work.sources[0], 0, row) + pixel * work.window_step + channel * work.itemsize


cdef inline Py_ssize_t valid_at(const Sampling* work, Py_ssize_t row, Py_ssize_t at) noexcept nogil:
    """At least 1, so that a window of missing cells ranks one of those."""
    if not work.sources[1].data:
        return work.taps * work.run
    return max((<int64_t*>row_at(work.sources[1], 0, row))[at], 1)
