// Moves *packs* of 16 bytes, which are the widest part of a vector that shuffles cheaply.
#pragma once

#include "memory.h"

namespace simd {

constexpr ptrdiff_t PACK_BYTES = 16;

// The other lanes are undefined.
template <class T> SIMD_INLINE Vec<T> load_pack(const T* from) {
  return as<T>(load_low<PACK_BYTES>(from));
}
template <class T> SIMD_INLINE void store_pack(T* to, Vec<T> v) {
  auto words = as<uint64_t>(v).raw;
  auto pack = __builtin_shufflevector(words, words, 0, 1);
  memcpy((char*)to, &pack, PACK_BYTES);
}

template <class Half, int... I>
SIMD_INLINE auto side_by_side(Half low, Half high, std::integer_sequence<int, I...>) {
  return __builtin_shufflevector(low, high, I...);
}

template <class T, int Size>
SIMD_INLINE typename Register<T, Size>::type packs_at(const char* from, const ptrdiff_t* offsets) {
  if constexpr (Size == PACK_BYTES) {
    typename Register<T, Size>::type pack;
    memcpy(&pack, from + *offsets, Size);
    return pack;
  } else {
    return side_by_side(packs_at<T, Size / 2>(from, offsets),
                        packs_at<T, Size / 2>(from, offsets + Size / 2 / PACK_BYTES),
                        std::make_integer_sequence<int, Size / sizeof(T)>());
  }
}

// A vector of the packs that lie so many bytes from `from`.
template <class T> SIMD_INLINE Vec<T> load_packs(const T* from, const void* offsets) {
  return {packs_at<T, VECTOR_BYTES>((const char*)from, (const ptrdiff_t*)offsets)};
}

}  // namespace simd
