// Transposes a square of vectors in registers.
#pragma once

#include "memory.h"

namespace simd {

// Lane `i` of one of two rows that lie `gap` apart, after they have swapped the runs of `gap` lanes
// that lie off the diagonal. The lanes of the lower row are numbered after those of the upper.
template <class T> constexpr int lane_after_swap(int i, int gap, bool is_lower) {
  return (i & gap ? LANES<T> + i - gap : i) + (is_lower ? gap : 0);
}

template <int Gap, class T, int... I>
SIMD_INLINE void swap_runs(Vec<T>& upper, Vec<T>& lower, std::integer_sequence<int, I...>) {
  auto a = upper.raw, b = lower.raw;
  upper.raw = __builtin_shufflevector(a, b, lane_after_swap<T>(I, Gap, false)...);
  lower.raw = __builtin_shufflevector(a, b, lane_after_swap<T>(I, Gap, true)...);
}

// `square` is as many vectors as each has lanes. Cython cannot pass an array of them as such.
template <class T, int Gap = 1> SIMD_INLINE void transpose(T* lane, void* square) {
  if constexpr (Gap < LANES<T>) {
    Vec<T>* rows = static_cast<Vec<T>*>(square);
#pragma GCC unroll 16
    for (int row = 0; row < LANES<T>; row++)
      if (!(row & Gap))
        swap_runs<Gap>(rows[row], rows[row + Gap], std::make_integer_sequence<int, LANES<T>>());
    transpose<T, 2 * Gap>(lane, square);
  }
}

}  // namespace simd
