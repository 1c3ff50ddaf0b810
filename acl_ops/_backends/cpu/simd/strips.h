// Weighted sums of several vectors at once. Only loops that a pragma unrolls leave those in
// registers, and Cython cannot write one.
#pragma once

#include "memory.h"

namespace simd {

// From vectors of floats that lie three cells apart, the one that lies `Shift` cells from the first.
// No lane leaves its 16 bytes, so this is one cheap shuffle on any instruction set.
template <int Shift, int... I>
SIMD_INLINE Vec<float> between(Vec<float> first, Vec<float> last, std::integer_sequence<int, I...>) {
  return {__builtin_shufflevector(first.raw, last.raw,
                                  (I % 4 < 2 ? I + Shift : LANES<float> + I + Shift - 3)...)};
}

// Each function takes the first `count` sums, a constant. So is a run's `length`.
template <class T> struct Strip {
  static constexpr int MOST = 16;
  Vec<T> sums[MOST];

  SIMD_INLINE void clear(int count) {
#pragma GCC unroll 16
    for (int i = 0; i < count; i++) sums[i] = Vec<T>{};
  }

  // Sum `i` gets `weights[t]` times the vector that lies `i + t` steps from `cells`.
  SIMD_INLINE void add_run(int count, int length, const char* cells, ptrdiff_t step,
                           const T* weights) {
    Vec<T> factors[MOST];
#pragma GCC unroll 16
    for (int tap = 0; tap < length; tap++) factors[tap] = splat(weights[tap]);
#pragma GCC unroll 32
    for (int place = 0; place < count + length - 1; place++) {
      Vec<T> loaded = load((const T*)(cells + place * step));
      if (length > 1) keep_in_register(loaded);
#pragma GCC unroll 16
      for (int tap = 0; tap < length; tap++)
        if (0 <= place - tap && place - tap < count)
          sums[place - tap] = multiply_add(factors[tap], loaded, sums[place - tap]);
    }
  }

  // Sum `i` gets the terms of four neighbouring floats, from `i` steps past `cells` on. Most of
  // their loads would cross a cache line, so half of them are shuffles instead.
  SIMD_INLINE void add_neighbours(int count, const char* cells, ptrdiff_t step, const T* weights) {
    if constexpr (std::is_same_v<T, float>) {
      constexpr auto lanes = std::make_integer_sequence<int, LANES<float>>();
      Vec<T> a = splat(weights[0]), b = splat(weights[1]);
      Vec<T> c = splat(weights[2]), d = splat(weights[3]);
#pragma GCC unroll 16
      for (int i = 0; i < count; i++) {
        const T* own = (const T*)(cells + i * step);
        Vec<T> first = load(own), last = load(own + 3);
        keep_in_register(first), keep_in_register(last);
        sums[i] = multiply_add(b, between<1>(first, last, lanes), multiply_add(a, first, sums[i]));
        sums[i] = multiply_add(d, last, multiply_add(c, between<2>(first, last, lanes), sums[i]));
      }
    }
  }

  SIMD_INLINE void store(int count, T* target, ptrdiff_t step, ptrdiff_t stored) const {
#pragma GCC unroll 16
    for (int i = 0; i < count; i++) store_as((T*)((char*)target + i * step), sums[i], stored);
  }
};

}  // namespace simd
