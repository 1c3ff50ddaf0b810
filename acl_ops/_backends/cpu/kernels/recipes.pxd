# simd/recipes.h, as Cython sees it.
from libc.stdint cimport int64_t, uint8_t

from acl_ops._backends.cpu.kernels.vectors cimport Vec


cdef extern from "simd/recipes.h" nogil:
    ctypedef struct MaxUint8 "simd::Extremes<true, uint8_t>"
    ctypedef struct MaxInt8 "simd::Extremes<true, int8_t>"
    ctypedef struct MaxUint16 "simd::Extremes<true, uint16_t>"
    ctypedef struct MaxInt16 "simd::Extremes<true, int16_t>"
    ctypedef struct MaxInt32 "simd::Extremes<true, int32_t>"
    ctypedef struct MaxFloat16 "simd::Extremes<true, simd::float16>"
    ctypedef struct MaxBfloat16 "simd::Extremes<true, simd::bfloat16>"
    ctypedef struct MaxFloat32 "simd::Extremes<true, float>"
    ctypedef struct MaxFloat64 "simd::Extremes<true, double>"
    ctypedef struct MinUint8 "simd::Extremes<false, uint8_t>"
    ctypedef struct MinInt8 "simd::Extremes<false, int8_t>"
    ctypedef struct MinUint16 "simd::Extremes<false, uint16_t>"
    ctypedef struct MinInt16 "simd::Extremes<false, int16_t>"
    ctypedef struct MinInt32 "simd::Extremes<false, int32_t>"
    ctypedef struct MinFloat16 "simd::Extremes<false, simd::float16>"
    ctypedef struct MinBfloat16 "simd::Extremes<false, simd::bfloat16>"
    ctypedef struct MinFloat32 "simd::Extremes<false, float>"
    ctypedef struct MinFloat64 "simd::Extremes<false, double>"
    ctypedef struct SumFloat16 "simd::Sums<simd::float16>"
    ctypedef struct SumBfloat16 "simd::Sums<simd::bfloat16>"
    ctypedef struct SumFloat32 "simd::Sums<float>"
    ctypedef struct SumFloat64 "simd::Sums<double>"
    ctypedef struct SumUint8 "simd::Sums<uint8_t, float>"
    ctypedef struct SumUint16 "simd::Sums<uint16_t, float>"


cdef extern from "simd/recipes.h" namespace "simd" nogil:
    Py_ssize_t cells_in_vector[R](R* how)
    Py_ssize_t source_size[R](R* how)
    Py_ssize_t target_size[R](R* how)
    Vec[uint8_t] take[R](R* how, const char* source)
    void put[R](R* how, char* target, Vec[uint8_t] v, Py_ssize_t count, double divisor)
    Vec[uint8_t] joined[R](R* how, Vec[uint8_t] a, Vec[uint8_t] b)
    Vec[uint8_t] joined3[R](R* how, Vec[uint8_t] a, Vec[uint8_t] b, Vec[uint8_t] c)
    Vec[uint8_t] even_cells[R](R* how, Vec[uint8_t] a, Vec[uint8_t] b)
    Vec[uint8_t] odd_cells[R](R* how, Vec[uint8_t] a, Vec[uint8_t] b)
    Vec[uint8_t] picked_cells[R](R* how, Vec[uint8_t] v, Vec[uint8_t] table)
    Vec[uint8_t] cells_before[R](R* how, Vec[uint8_t] earlier, Vec[uint8_t] v)
    Vec[uint8_t] cells_between[R](R* how, Py_ssize_t first, Py_ssize_t stop)
    Vec[uint8_t] blend(Vec[uint8_t] mask, Vec[uint8_t] yes, Vec[uint8_t] no)

    cdef cppclass Best:
        Vec[uint8_t] stored

    Vec[uint8_t] offsets_of[R](R* how, int64_t offset)
    Best candidate[R](R* how, Vec[uint8_t] stored, Vec[uint8_t] offsets)
    Best better[R](R* how, Best earlier, Best later)
    void put_indices[R](
        R* how, char* target, Py_ssize_t size, Best best, Py_ssize_t count, int64_t first,
        int64_t step
    )


ctypedef fused Recipe:
    MaxUint8
    MaxInt8
    MaxUint16
    MaxInt16
    MaxInt32
    MaxFloat16
    MaxBfloat16
    MaxFloat32
    MaxFloat64
    MinUint8
    MinInt8
    MinUint16
    MinInt16
    MinInt32
    MinFloat16
    MinBfloat16
    MinFloat32
    MinFloat64
    SumFloat16
    SumBfloat16
    SumFloat32
    SumFloat64
    SumUint8
    SumUint16
