# The lane types and operations that windows are reduced with.
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from acl_ops._backends.cpu.kernels.vectors cimport (
    Vec, larger, larger_pair, maximum, maximum3, minimum, minimum3, select, smaller
)


cdef extern from * nogil:
    """
    struct Max; struct Min; struct Sum; struct NanMax; struct NanMin; struct PairMax;
    """
    cdef cppclass Max:
        pass

    cdef cppclass Min:
        pass

    cdef cppclass Sum:
        pass

    cdef cppclass NanMax:
        pass

    cdef cppclass NanMin:
        pass

    cdef cppclass PairMax:
        pass


ctypedef fused Reducer:
    Max
    Min
    Sum
    NanMax
    NanMin
    PairMax


ctypedef fused Lane:
    uint8_t
    int8_t
    uint16_t
    int16_t
    uint32_t
    int32_t
    uint64_t
    int64_t
    float
    double


cdef inline Vec[Lane] join(Reducer* how, Lane* lane, Vec[Lane] a, Vec[Lane] b) noexcept nogil:
    if Reducer is Max:
        return maximum(a, b)
    elif Reducer is Min:
        return minimum(a, b)
    elif Reducer is NanMax:
        return select(b == b, larger(a, b), a)
    elif Reducer is NanMin:
        return select(b == b, smaller(a, b), a)
    elif Reducer is PairMax and Lane is int64_t:
        return larger_pair(a, b)
    else:
        return a + b


cdef inline Vec[Lane] join3(
    Reducer* how, Lane* lane, Vec[Lane] a, Vec[Lane] b, Vec[Lane] c
) noexcept nogil:
    if Reducer is Max:
        return maximum3(a, b, c)
    elif Reducer is Min:
        return minimum3(a, b, c)
    else:
        return join(how, lane, join(how, lane, a, b), c)
