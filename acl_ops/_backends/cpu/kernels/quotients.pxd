# Integer means that a double could round to a false tie.
from libc.stdint cimport int64_t

from acl_ops._backends.cpu.kernels.vectors cimport Real
from acl_ops._backends.cpu.records.constants cimport AvoidConstants


cdef inline int64_t exact_quotient(int64_t total, int64_t divisor) noexcept nogil:
    """Rounded half to even. The divisor is positive."""
    cdef int64_t mean = total // divisor, rest = total % divisor
    if rest < 0:
        mean, rest = mean - 1, rest + divisor
    return mean + (2 * rest + (mean & 1) > divisor)


cdef inline Real off_nodata(Real value, AvoidConstants avoid) noexcept nogil:
    """The value, unless it could round to `nodata`: then the neighbour on its side of that."""
    cdef Real below = <Real>avoid.below, above = <Real>avoid.above
    cdef Real neighbour = below if value < <Real>avoid.nodata else above
    return neighbour if (below < value) & (value < above) else value
