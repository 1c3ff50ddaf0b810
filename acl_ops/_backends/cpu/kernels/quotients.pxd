# Integer means that a double could round to a false tie.
from libc.stdint cimport int64_t


cdef inline int64_t exact_quotient(int64_t total, int64_t divisor) noexcept nogil:
    """Rounded half to even. The divisor is positive."""
    cdef int64_t mean = total // divisor, rest = total % divisor
    if rest < 0:
        mean, rest = mean - 1, rest + divisor
    return mean + (2 * rest + (mean & 1) > divisor)
