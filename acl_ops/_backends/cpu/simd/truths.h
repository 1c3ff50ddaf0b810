// Between a mask, and a byte of 0 or 1 for each of its lanes.
#pragma once

#include "memory.h"

namespace simd {

template <class T> SIMD_INLINE Mask<T> load_truths(T*, const uint8_t* from, ptrdiff_t count) {
  return {(load_as((Signed<sizeof(T)>*)nullptr, from, count) != 0).raw};
}

template <class T> SIMD_INLINE void store_truths(uint8_t* to, Mask<T> mask, ptrdiff_t count) {
  store_as(to, tallied(Vec<Signed<sizeof(T)>>{}, mask), count);
}

}  // namespace simd
