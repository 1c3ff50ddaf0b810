// A copy of a few bytes, without the call that memcpy would make.
#pragma once

#include <cstddef>
#include <cstring>

// Copies `size` bytes, from 1 to twice `Piece`, as two pieces that may overlap.
template <int Piece>
inline __attribute__((always_inline)) void short_copy(void* to, const void* from, ptrdiff_t size) {
  if constexpr (Piece > 1) {
    if (size < Piece) return short_copy<Piece / 2>(to, from, size);
    memcpy((char*)to + size - Piece, (const char*)from + size - Piece, Piece);
  }
  memcpy(to, from, Piece);
}
