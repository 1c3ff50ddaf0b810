// The primitives that AVX2 and AVX-512 spell alike. X86(name) is the intrinsic of full width.
#pragma once

#include <immintrin.h>

#include "portable.h"

namespace simd {

using Whole = Register<long long>::type;
template <class T> SIMD_INLINE Whole whole(Vec<T> v) { return (Whole)v.raw; }

// A vector that starts with a narrower register; the rest is undefined.
template <class Low> SIMD_INLINE Bytes from_low(Low low) {
#if VECTOR_BYTES == 32
  return as<uint8_t>(_mm256_castsi128_si256(low));
#else
  if constexpr (sizeof low == 16) return as<uint8_t>(_mm512_castsi128_si512(low));
  else return as<uint8_t>(_mm512_castsi256_si512(low));
#endif
}

// The first `Size` bytes of `v`, in the narrowest register that holds them.
template <int Size> SIMD_INLINE auto low_part(Bytes v) {
  typename Register<long long, (Size > 16 ? 32 : 16)>::type low;
  __builtin_memcpy(&low, &v.raw, sizeof low);
  return low;
}

#define X86_FLOAT(T, suffix)                                                       \
  template <> SIMD_INLINE Vec<T> larger(Vec<T> a, Vec<T> b) {                      \
    return {X86(max_##suffix)(a.raw, b.raw)};                                      \
  }                                                                                \
  template <> SIMD_INLINE Vec<T> smaller(Vec<T> a, Vec<T> b) {                     \
    return {X86(min_##suffix)(a.raw, b.raw)};                                      \
  }                                                                                \
  template <> SIMD_INLINE Vec<T> multiply_add(Vec<T> a, Vec<T> b, Vec<T> c) {      \
    return {X86(fmadd_##suffix)(a.raw, b.raw, c.raw)};                             \
  }                                                                                \
  template <> SIMD_INLINE Vec<T> root(Vec<T> v) { return {X86(sqrt_##suffix)(v.raw)}; } \
  template <> SIMD_INLINE Vec<T> round_down(Vec<T> v) { return {X86(floor_##suffix)(v.raw)}; }
X86_FLOAT(float, ps)
X86_FLOAT(double, pd)

template <> SIMD_INLINE Vec<int32_t> paired_squares(Vec<int16_t> v) {
  return as<int32_t>(X86(madd_epi16)(whole(v), whole(v)));
}

template <> SIMD_INLINE Bytes load_low<4>(const void* from) {
  int bits;
  __builtin_memcpy(&bits, from, 4);
  return from_low(_mm_cvtsi32_si128(bits));
}
template <> SIMD_INLINE Bytes load_low<8>(const void* from) { return from_low(_mm_loadu_si64(from)); }
template <> SIMD_INLINE Bytes load_low<16>(const void* from) {
  return from_low(_mm_loadu_si128((const __m128i*)from));
}

template <> SIMD_INLINE void store_fence() { _mm_sfence(); }

#define X86_EXTEND(to, from)                                                        \
  template <> SIMD_INLINE Vec<int##to##_t> extend<int##to##_t, int##from##_t>(Bytes v) { \
    return as<int##to##_t>(X86(cvtepi##from##_epi##to)(low_part<VECTOR_BYTES * from / to>(v))); \
  }                                                                                 \
  template <> SIMD_INLINE Vec<int##to##_t> extend<int##to##_t, uint##from##_t>(Bytes v) { \
    return as<int##to##_t>(X86(cvtepu##from##_epi##to)(low_part<VECTOR_BYTES * from / to>(v))); \
  }
X86_EXTEND(16, 8) X86_EXTEND(32, 8) X86_EXTEND(64, 8)
X86_EXTEND(32, 16) X86_EXTEND(64, 16) X86_EXTEND(64, 32)

template <> SIMD_INLINE Vec<double> extend<double, float>(Bytes v) {
  return {X86(cvtps_pd)((Register<float, VECTOR_BYTES / 2>::type)low_part<VECTOR_BYTES / 2>(v))};
}
template <> SIMD_INLINE Bytes shrink<float>(Vec<double> v) {
  return from_low((Register<long long, VECTOR_BYTES / 2>::type)X86(cvtpd_ps)(v.raw));
}
template <> SIMD_INLINE Vec<float> from_float16(Bytes v) {
  return {X86(cvtph_ps)(low_part<VECTOR_BYTES / 2>(v))};
}
template <> SIMD_INLINE Bytes to_float16(Vec<float> v) {
  return from_low(X86(cvtps_ph)(v.raw, _MM_FROUND_TO_NEAREST_INT));
}

// These work within each 16 bytes, which leaves the 8-byte runs of `a` and `b` interleaved.
#define X86_ALTERNATE(size, even, odd)                                                       \
  template <> SIMD_INLINE Bytes alternate_units<size, false>(Bytes a, Bytes b) { return as<uint8_t>(even); } \
  template <> SIMD_INLINE Bytes alternate_units<size, true>(Bytes a, Bytes b) { return as<uint8_t>(odd); }
X86_ALTERNATE(1, X86(packus_epi16)(whole(as<uint16_t>(a) & 0xff), whole(as<uint16_t>(b) & 0xff)),
              X86(packus_epi16)(whole(as<uint16_t>(a) >> 8), whole(as<uint16_t>(b) >> 8)))
X86_ALTERNATE(2, X86(packus_epi32)(whole(as<uint32_t>(a) & 0xffff), whole(as<uint32_t>(b) & 0xffff)),
              X86(packus_epi32)(whole(as<uint32_t>(a) >> 16), whole(as<uint32_t>(b) >> 16)))
X86_ALTERNATE(4, X86(shuffle_ps)(as<float>(a).raw, as<float>(b).raw, 0x88),
              X86(shuffle_ps)(as<float>(a).raw, as<float>(b).raw, 0xdd))
X86_ALTERNATE(8, X86(unpacklo_epi64)(whole(a), whole(b)), X86(unpackhi_epi64)(whole(a), whole(b)))

}  // namespace simd
