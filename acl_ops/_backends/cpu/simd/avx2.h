// AVX2, with FMA and F16C.
#pragma once

#define VECTOR_BYTES 32
#define SPAN_BYTES 16
#define X86(name) _mm256_##name
#include "x86.h"

namespace simd {

#define AVX2_FLOAT(T, suffix, all_lanes)                                              \
  template <> SIMD_INLINE Vec<T> with_nans_of(Vec<T> v, Vec<T> a, Vec<T> b) {         \
    return {_mm256_or_##suffix(v.raw, _mm256_cmp_##suffix(a.raw, b.raw, _CMP_UNORD_Q))}; \
  }                                                                                   \
  template <> SIMD_INLINE bool all_of(Mask<Signed<sizeof(T)>> mask) {                 \
    return _mm256_movemask_##suffix(as<T>(mask).raw) == all_lanes;                    \
  }
AVX2_FLOAT(float, ps, 0xff)
AVX2_FLOAT(double, pd, 0xf)

template <> SIMD_INLINE Bytes blend(Bytes mask, Bytes yes, Bytes no) {
  return as<uint8_t>(_mm256_blendv_epi8(whole(no), whole(yes), whole(mask)));
}

template <> SIMD_INLINE void store_past_cache(void* to, Bytes v) {
  _mm256_stream_si256((__m256i*)to, whole(v));
}

template <> SIMD_INLINE Bytes load_parts<16>(const char* from, const ptrdiff_t* offsets) {
  return as<uint8_t>(_mm256_loadu2_m128i((const __m128i_u*)(from + offsets[1]),
                                         (const __m128i_u*)(from + offsets[0])));
}

// A byte shuffle cannot cross the middle, so shuffle the vector and its swapped halves.
template <> SIMD_INLINE Bytes permute_units<1>(Bytes v, Bytes table) {
  Bytes crosses = as<uint8_t>((table & 16) != (lane_numbers<uint8_t>() & 16));
  Bytes stays = as<uint8_t>(crosses == 0);
  Whole swapped = _mm256_permute2x128_si256(whole(v), whole(v), 1);
  return as<uint8_t>(_mm256_shuffle_epi8(whole(v), whole(table | crosses)) |
                     _mm256_shuffle_epi8(swapped, whole(table | stays)));
}
template <> SIMD_INLINE Bytes permute_units<2>(Bytes v, Bytes table) {
  return permute_units<1>(v, table);
}
template <> SIMD_INLINE Bytes permute_units<4>(Bytes v, Bytes table) {
  return as<uint8_t>(_mm256_permutevar8x32_epi32(whole(v), whole(as<uint32_t>(table) >> 2)));
}

template <> SIMD_INLINE Bytes permute_spans<1>(Bytes v, Bytes table) {
  return as<uint8_t>(_mm256_shuffle_epi8(whole(v), whole(table)));
}
template <> SIMD_INLINE Bytes permute_spans<4>(Bytes v, Bytes table) {
  return permute_spans<1>(v, table);
}

template <> SIMD_INLINE Bytes restore_order(Bytes v) {
  return as<uint8_t>(_mm256_permute4x64_epi64(whole(v), 0xd8));
}

// Packs the wanted bytes of each half where the other half has none, and joins the halves.
template <int To, int From> SIMD_INLINE Bytes low_bits(Whole v) {
  constexpr int packed = 16 / From * To;
  Bytes table{};
  for (int i = 0; i < 32; i++) {
    int place = i % 16 - i / 16 * packed;
    table.raw[i] = place >= 0 && place < packed ? place / To * From + place % To : 0x80;
  }
  Whole halves = _mm256_shuffle_epi8(v, whole(table));
  return from_low(_mm256_castsi256_si128(halves) | _mm256_extracti128_si256(halves, 1));
}
#define AVX2_SHRINK(to, from)                                                \
  template <> SIMD_INLINE Bytes shrink<uint##to##_t>(Vec<int##from##_t> v) { \
    return low_bits<to / 8, from / 8>(whole(v));                             \
  }
AVX2_SHRINK(8, 16) AVX2_SHRINK(8, 32) AVX2_SHRINK(8, 64)
AVX2_SHRINK(16, 32) AVX2_SHRINK(16, 64) AVX2_SHRINK(32, 64)

}  // namespace simd
