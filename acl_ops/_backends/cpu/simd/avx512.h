// AVX-512 F, BW, DQ and VL: what every such CPU since Skylake has.
#pragma once

#define VECTOR_BYTES 64
#define X86(name) _mm512_##name
#include "x86.h"

namespace simd {

#define AVX512_FLOAT(T, suffix, bits)                                               \
  template <> SIMD_INLINE Vec<T> with_nans_of(Vec<T> v, Vec<T> a, Vec<T> b) {       \
    auto either = _mm512_cmp_##suffix##_mask(a.raw, b.raw, _CMP_UNORD_Q);           \
    return {_mm512_mask_mov_##suffix(v.raw, either, splat(T(__builtin_nan(""))).raw)}; \
  }                                                                                 \
  template <> SIMD_INLINE bool all_of(Mask<int##bits##_t> mask) {                   \
    return _mm512_movepi##bits##_mask((Whole)mask.raw) == (1 << LANES<T>) - 1;      \
  }
AVX512_FLOAT(float, ps, 32)
AVX512_FLOAT(double, pd, 64)

template <> SIMD_INLINE Bytes load_low<32>(const void* from) {
  return from_low(_mm256_loadu_si256((const __m256i*)from));
}
// The mask of 0 to 64 bytes. No shift may be by 64.
SIMD_INLINE uint64_t first_bytes(ptrdiff_t size) { return (uint64_t(size < 64) << (size & 63)) - 1; }
template <> SIMD_INLINE Bytes load_first(const void* from, ptrdiff_t size) {
  return as<uint8_t>(_mm512_maskz_loadu_epi8(first_bytes(size), from));
}
template <> SIMD_INLINE void store_first(void* to, Bytes v, ptrdiff_t size) {
  _mm512_mask_storeu_epi8(to, first_bytes(size), whole(v));
}
template <> SIMD_INLINE void store_past_cache(void* to, Bytes v) {
  _mm512_stream_si512((__m512i*)to, whole(v));
}

// A broadcast from memory needs no shuffle unit.
template <> SIMD_INLINE Bytes load_parts<16>(const char* from, const ptrdiff_t* offsets) {
  auto part = [=](int i) { return _mm_loadu_si128((const __m128i_u*)(from + offsets[i])); };
  Whole v = _mm512_mask_broadcast_i32x4(_mm512_castsi128_si512(part(0)), 0x00f0, part(1));
  v = _mm512_mask_broadcast_i32x4(v, 0x0f00, part(2));
  return as<uint8_t>(_mm512_mask_broadcast_i32x4(v, 0xf000, part(3)));
}

template <> SIMD_INLINE Bytes permute_units<4>(Bytes v, Bytes table) {
  return as<uint8_t>(_mm512_permutexvar_epi32(whole(as<uint32_t>(table) >> 2), whole(v)));
}
template <> SIMD_INLINE Bytes permute_units<2>(Bytes v, Bytes table) {
  return as<uint8_t>(_mm512_permutexvar_epi16(whole(as<uint16_t>(table) >> 1), whole(v)));
}
// Without VBMI: fetch the word that holds each even byte, and each odd one, then pick the byte.
template <> SIMD_INLINE Bytes permute_units<1>(Bytes v, Bytes table) {
  Whole for_even = whole(permute_units<2>(v, table));
  Whole for_odd = whole(permute_units<2>(v, as<uint8_t>(as<uint16_t>(table) >> 8)));
  Whole byte = whole((lane_numbers<uint8_t>() & 14) | (table & 1));
  return as<uint8_t>(_mm512_mask_shuffle_epi8(_mm512_shuffle_epi8(for_even, byte),
                                              0xaaaaaaaaaaaaaaaa, for_odd, byte));
}

template <> SIMD_INLINE Bytes restore_order(Bytes v) {
  return as<uint8_t>(_mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), whole(v)));
}

#define AVX512_SHRINK(to, from)                                              \
  template <> SIMD_INLINE Bytes shrink<uint##to##_t>(Vec<int##from##_t> v) { \
    return from_low(_mm512_cvtepi##from##_epi##to(whole(v)));                \
  }
AVX512_SHRINK(8, 16) AVX512_SHRINK(8, 32) AVX512_SHRINK(8, 64)
AVX512_SHRINK(16, 32) AVX512_SHRINK(16, 64) AVX512_SHRINK(32, 64)

}  // namespace simd
