// A copy of a few bytes, without the call that memcpy would make.
#pragma once

#include <cstddef>

// Copies `size` bytes, from 1 to twice `Chunk`, as two chunks that may overlap.
template <int Chunk>
inline __attribute__((always_inline)) void short_copy(void* to, const void* from, ptrdiff_t size) {
  if constexpr (Chunk > 1) {
    if (size < Chunk) return short_copy<Chunk / 2>(to, from, size);
    __builtin_memcpy((char*)to + size - Chunk, (const char*)from + size - Chunk, Chunk);
  }
  __builtin_memcpy(to, from, Chunk);
}
