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
  __builtin_memcpy((char*)to, &pack, PACK_BYTES);
}

// A vector of the packs that lie so many bytes from `from`.
template <class T> SIMD_INLINE Vec<T> load_packs(const T* from, const void* offsets) {
  return as<T>(load_parts<PACK_BYTES>((const char*)from, (const ptrdiff_t*)offsets));
}

// The same of spans, each shuffled by its part of the table.
template <class T> SIMD_INLINE Vec<T> load_spans(const T* from, const void* offsets, Bytes table) {
  Bytes spans = load_parts<SPAN_BYTES>((const char*)from, (const ptrdiff_t*)offsets);
  return as<T>(permute_spans<(sizeof(T) < 4 ? sizeof(T) : 4)>(spans, table));
}

}  // namespace simd
