// Sixteen bins of a histogram, whatever the size of a vector is.
#pragma once

#include "memory.h"

namespace simd {

struct Bins {
  typedef Register<uint16_t, 32>::type Counts;
  Counts counts;
};

SIMD_INLINE Bins load_bins(const uint16_t* from) {
  Bins bins;
  memcpy(&bins, from, sizeof bins);
  return bins;
}
SIMD_INLINE void store_bins(uint16_t* to, Bins bins) { memcpy(to, &bins, sizeof bins); }
SIMD_INLINE Bins no_bins() { return {Bins::Counts{}}; }
SIMD_INLINE Bins operator+(Bins a, Bins b) { return {a.counts + b.counts}; }
SIMD_INLINE Bins operator-(Bins a, Bins b) { return {a.counts - b.counts}; }
SIMD_INLINE Bins fuller(Bins a, Bins b) { return {a.counts > b.counts ? a.counts : b.counts}; }
// `count` in the first bin alone.
SIMD_INLINE Bins first_bin(uint16_t count) { return {Bins::Counts{count}}; }

#ifdef X86
SIMD_INLINE uint16_t highest_count(Bins bins) {
  __m256i lacking = (__m256i)~bins.counts;
  __m128i half = _mm_min_epu16(_mm256_castsi256_si128(lacking), _mm256_extracti128_si256(lacking, 1));
  return ~_mm_cvtsi128_si32(_mm_minpos_epu16(half));
}

// The first bin that has at least this count, or else 16.
SIMD_INLINE int first_reaching(Bins bins, uint16_t count) {
  __m256i raised = _mm256_max_epu16((__m256i)bins.counts, _mm256_set1_epi16(count));
  uint32_t reaching = _mm256_movemask_epi8(_mm256_cmpeq_epi16(raised, (__m256i)bins.counts));
  return __builtin_ctzll(reaching | uint64_t(1) << 32) / 2;
}
#else
// The compiler vectorises these loops.
SIMD_INLINE uint16_t highest_count(Bins bins) {
  uint16_t counts[16], most = 0;
  store_bins(counts, bins);
#pragma GCC unroll 1
  for (uint16_t count : counts) most = count > most ? count : most;
  return most;
}

SIMD_INLINE int first_reaching(Bins bins, uint16_t count) {
  constexpr Bins::Counts LATER = {16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1};
  return 16 - highest_count({(Bins::Counts)(bins.counts >= count) & LATER});
}
#endif

}  // namespace simd
