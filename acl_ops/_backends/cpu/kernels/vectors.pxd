# The vector operations of ../simd, as Cython sees them.
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint32_t


cdef extern from "simd/memory.h" namespace "simd" nogil:
    const Py_ssize_t VECTOR_BYTES "VECTOR_BYTES"

    cdef cppclass float16:
        pass

    cdef cppclass bfloat16:
        pass

    cdef cppclass boolean:
        pass

    cdef cppclass byte_pair:
        pass

    cdef cppclass Mask[T]:
        Mask[T] operator&(Mask[T])
        Mask[T] operator|(Mask[T])

    cdef cppclass Vec[T]:
        Vec[T] operator+(Vec[T])
        Vec[T] operator+(T)
        Vec[T] operator-()
        Vec[T] operator-(Vec[T])
        Vec[T] operator-(T)
        Vec[T] operator*(Vec[T])
        Vec[T] operator*(T)
        Vec[T] operator/(Vec[T])
        Vec[T] operator&(Vec[T])
        Vec[T] operator&(T)
        Vec[T] operator|(Vec[T])
        Vec[T] operator^(Vec[T])
        Vec[T] operator>>(int)
        Vec[T] operator<<(int)
        Mask[T] operator<(T)
        Mask[T] operator>(Vec[T])
        Mask[T] operator>(T)
        Mask[T] operator>=(Vec[T])
        Mask[T] operator==(Vec[T])
        Mask[T] operator==(T)
        Mask[T] operator!=(Vec[T])

    Py_ssize_t lanes[T](T* lane)
    T lowest[T](T* lane)
    T rounder[T](T* lane)
    Vec[T] splat[T](T value)
    Vec[T] bits_as[T, S](T* lane, Vec[S] v)
    Vec[T] converted[T, S](T* lane, Vec[S] v)
    Mask[T] first_lanes[T](T* lane, Py_ssize_t count)
    Vec[T] select[T](Mask[T] mask, Vec[T] yes, Vec[T] no)
    Vec[T] or_zero[T](Mask[T] mask, Vec[T] v)
    Vec[T] unless[T](Mask[T] mask, Vec[T] v)
    Vec[T] tallied[T, S](Vec[T] counts, Mask[S] mask)
    bint all_of[T](Mask[T] mask)
    bint any_of[T](Mask[T] mask)

    Vec[T] absolute[T](Vec[T] v)
    Vec[T] unit_like[T](Vec[T] v)
    Vec[T] root[T](Vec[T] v)
    Vec[T] round_down[T](Vec[T] v)
    Vec[T] multiply_add[T](Vec[T] a, Vec[T] b, Vec[T] c)
    Vec[int32_t] paired_squares(Vec[int16_t] v)
    Vec[T] larger[T](Vec[T] a, Vec[T] b)
    Vec[T] smaller[T](Vec[T] a, Vec[T] b)
    Vec[T] with_nans_of[T](Vec[T] v, Vec[T] a, Vec[T] b)
    Vec[T] maximum[T](Vec[T] a, Vec[T] b)
    Vec[T] minimum[T](Vec[T] a, Vec[T] b)
    Vec[T] maximum3[T](Vec[T] a, Vec[T] b, Vec[T] c)
    Vec[T] minimum3[T](Vec[T] a, Vec[T] b, Vec[T] c)
    Vec[int64_t] larger_pair(Vec[int64_t] a, Vec[int64_t] b)

    Vec[T] permute[T](Vec[T] v, Vec[uint8_t] table)
    Vec[T] evens[T](Vec[T] a, Vec[T] b)
    Vec[T] odds[T](Vec[T] a, Vec[T] b)
    Vec[T] in_order[T](Vec[T] v)
    Vec[T] second_part[T](Vec[T] v, Py_ssize_t size)
    Vec[T] running_sums[T](Vec[T] v)
    Vec[T] last_in_all[T](Vec[T] v)
    T first_lane[T](Vec[T] v)
    Vec[int16_t] ordered(Vec[int16_t] v, int16_t turn)
    Vec[int16_t] unordered(Vec[int16_t] v, int16_t turn)

    T read[T](const T* source)
    void write[T](T* target, T value)
    Vec[T] load[T](const T* source)
    Vec[T] load_as[T, S](T* lane, const S* source, Py_ssize_t count)
    void store[T](T* target, Vec[T] v)
    void store_bytes[T](T* target, Vec[T] v, Py_ssize_t size)
    void store_as[D, T](D* target, Vec[T] v, Py_ssize_t count)
    void stream[T](T* target, Vec[T] v)
    void store_fence()


ctypedef fused Signed:
    int8_t
    int16_t
    int32_t
    int64_t


ctypedef fused Real:
    float
    double


cdef inline Vec[int32_t] paired_sums(Vec[int16_t] v, bint is_signed) noexcept nogil:
    """Each two neighbours, added where they lie."""
    cdef int32_t* lane = NULL
    cdef Vec[uint32_t] both = bits_as(<uint32_t*>NULL, v)
    if is_signed:
        return (bits_as(lane, both << 16) >> 16) + (bits_as(lane, both) >> 16)
    return bits_as(lane, (both & <uint32_t>0xffff) + (both >> 16))


cdef inline size_t misalignment_for(Py_ssize_t row_bytes) noexcept nogil:
    """The address bits worth clearing: a long row repays redoing part of its first vector."""
    return VECTOR_BYTES - 16 if row_bytes > 16 * VECTOR_BYTES else 0
