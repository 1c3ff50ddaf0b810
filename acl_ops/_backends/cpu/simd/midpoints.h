// The means of unsigned integers, without wider lanes.
#pragma once

#include "memory.h"

namespace simd {

// Halves are rounded up.
template <class T> SIMD_INLINE Vec<T> midpoint(Vec<T> a, Vec<T> b) {
#ifdef X86
  if constexpr (sizeof(T) == 1) return as<T>(X86(avg_epu8)(whole(a), whole(b)));
  if constexpr (sizeof(T) == 2) return as<T>(X86(avg_epu16)(whole(a), whole(b)));
#endif
  return (a | b) - ((a ^ b) >> 1);
}

// Rounded half to even. Each midpoint of an odd sum is too high: the last by a half, and the others
// by a quarter each. So the result is one less from three quarters on, or from a half if it is odd.
template <class T> SIMD_INLINE Vec<T> mean_of_four(Vec<T> a, Vec<T> b, Vec<T> c, Vec<T> d) {
  Vec<T> first = midpoint(a, b), second = midpoint(c, d), mean = midpoint(first, second);
  Vec<T> one = a ^ b, other = c ^ d, last = first ^ second;
  return mean - (((last & (one | other | mean)) | (one & other & mean)) & 1);
}

}  // namespace simd
