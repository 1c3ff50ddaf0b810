// How a one-pass kernel reads, joins and stores its cells. Cython emits every combination of fused
// types, so a recipe is one type, and vectors pass through Cython as plain bytes.
#pragma once

#include "memory.h"

namespace simd {

template <bool Greatest, class Stored> struct Extremes {
  static constexpr bool IS_SHORT = IS_SHORT_FLOAT<Stored>;
  using Source = Stored;
  using Target = Stored;
  using Lane = std::conditional_t<IS_SHORT, int16_t, Stored>;
  static constexpr int16_t NANS = std::is_same_v<Stored, float16> ? 0x3ff : 0x7f;
  static constexpr int16_t TURN = Greatest ? -NANS : NANS;

  static SIMD_INLINE Vec<Lane> take(const char* from) {
    if constexpr (IS_SHORT)
      return ordered(load((const Lane*)from), TURN);
    else
      return load((const Lane*)from);
  }
  static SIMD_INLINE Vec<Lane> join(Vec<Lane> a, Vec<Lane> b) {
    return Greatest ? maximum(a, b) : minimum(a, b);
  }
  static SIMD_INLINE Vec<Lane> join3(Vec<Lane> a, Vec<Lane> b, Vec<Lane> c) {
    return Greatest ? maximum3(a, b, c) : minimum3(a, b, c);
  }
  // What `beats` compares. Floats that are equal must be so here, and so must all NaNs.
  static SIMD_INLINE Vec<Lane> key(Vec<Lane> stored) {
    if constexpr (!IS_SHORT)
      return stored;
    else {
      Vec<Lane> size = stored & 0x7fff, sign = stored >> 15;
      return select(size > 0x7fff - NANS, splat<Lane>(Greatest ? 0x7fff : -0x7fff),
                    (size ^ sign) - sign);
    }
  }
  static SIMD_INLINE Mask<Lane> beats(Vec<Lane> a, Vec<Lane> b) {
    if constexpr (!IS_FLOAT<Lane>)
      return Greatest ? a > b : a < b;
    else
      return {~(Greatest ? b >= a : a >= b).raw & (b == b).raw};
  }
  static SIMD_INLINE void put(char* to, Vec<Lane> v, ptrdiff_t count, double) {
    if constexpr (IS_SHORT) v = unordered(v, TURN);
    store_as((Lane*)to, v, count);
  }
};

template <class From, class To = From> struct Sums {
  using Source = From;
  using Target = To;
  using Lane = std::conditional_t<std::is_same_v<To, double>, double, float>;

  static SIMD_INLINE Vec<Lane> take(const char* from) {
    return load_as((Lane*)nullptr, (const From*)from, LANES<Lane>);
  }
  static SIMD_INLINE Vec<Lane> join(Vec<Lane> a, Vec<Lane> b) { return a + b; }
  static SIMD_INLINE Vec<Lane> join3(Vec<Lane> a, Vec<Lane> b, Vec<Lane> c) { return a + b + c; }
  // A 16-bit result cannot show the rounding of the reciprocal.
  static SIMD_INLINE void put(char* to, Vec<Lane> v, ptrdiff_t count, double divisor) {
    store_as((To*)to, IS_SHORT_FLOAT<To> ? v * Lane(1 / divisor) : v / Lane(divisor), count);
  }
};

#define RECIPE template <class R> SIMD_INLINE
#define TYPED(v) as<typename R::Lane>(v)
RECIPE ptrdiff_t cells_in_vector(R*) { return LANES<typename R::Lane>; }
RECIPE ptrdiff_t source_size(R*) { return sizeof(typename R::Source); }
RECIPE ptrdiff_t target_size(R*) { return sizeof(typename R::Target); }
RECIPE Bytes take(R*, const char* from) { return as<uint8_t>(R::take(from)); }
RECIPE void put(R*, char* to, Bytes v, ptrdiff_t count, double divisor) {
  R::put(to, TYPED(v), count, divisor);
}
RECIPE Bytes joined(R*, Bytes a, Bytes b) { return as<uint8_t>(R::join(TYPED(a), TYPED(b))); }
RECIPE Bytes joined3(R*, Bytes a, Bytes b, Bytes c) {
  return as<uint8_t>(R::join3(TYPED(a), TYPED(b), TYPED(c)));
}
RECIPE Bytes even_cells(R*, Bytes a, Bytes b) { return as<uint8_t>(evens(TYPED(a), TYPED(b))); }
RECIPE Bytes odd_cells(R*, Bytes a, Bytes b) { return as<uint8_t>(odds(TYPED(a), TYPED(b))); }
RECIPE Bytes picked_cells(R*, Bytes v, Bytes table) {
  return as<uint8_t>(permute(TYPED(v), table));
}
// The last cell of `earlier`, and all but the last of `v`.
RECIPE Bytes cells_before(R*, Bytes earlier, Bytes v) {
  return bytes_from<VECTOR_BYTES - sizeof(typename R::Lane)>(earlier, v);
}
// All bits of the cells from `first` up to `stop`.
RECIPE Bytes cells_between(R*, ptrdiff_t first, ptrdiff_t stop) {
  using Lane = typename R::Lane;
  auto below = [](ptrdiff_t n) {
    return as<uint8_t>(first_lanes((Lane*)nullptr, n < 0 ? 0 : n < LANES<Lane> ? n : LANES<Lane>));
  };
  return {below(stop).raw & ~below(first).raw};
}

// The best cell so far as it is stored, its key, and what its tap adds to the window's index.
struct Best {
  Bytes stored, key, offset;
};
#define OFFSET Signed<sizeof(typename R::Lane)>
RECIPE Bytes offsets_of(R*, int64_t offset) { return as<uint8_t>(splat(OFFSET(offset))); }
RECIPE Best candidate(R*, Bytes stored, Bytes offset) {
  return {stored, as<uint8_t>(R::key(TYPED(stored))), offset};
}
RECIPE Best better(R*, Best earlier, Best later) {
  auto wins = R::beats(TYPED(later.key), TYPED(earlier.key));
  auto take = [&](Bytes a, Bytes b) { return as<uint8_t>(select(wins, TYPED(a), TYPED(b))); };
  return {take(later.stored, earlier.stored), take(later.key, earlier.key),
          take(later.offset, earlier.offset)};
}
// Lane `i` belongs to a window whose first tap has the index `first + i * step`.
RECIPE void put_indices(R*, char* to, ptrdiff_t size, Best best, ptrdiff_t count, int64_t first,
                        int64_t step) {
  Vec<OFFSET> offsets = as<OFFSET>(best.offset);
  if (size == 1)
    return store_as((uint8_t*)to, offsets + lane_numbers<OFFSET>() * OFFSET(step) + OFFSET(first),
                    count);
  OFFSET each[LANES<OFFSET>];
  store(each, offsets);
  for (ptrdiff_t i = 0; i < count; i += LANES<int64_t>) {
    Vec<int64_t> indices =
        load_as((int64_t*)nullptr, each + i, LANES<int64_t>) + (first + i * step);
    store_as((int64_t*)to + i, indices + lane_numbers<int64_t>() * step,
             count - i < LANES<int64_t> ? count - i : LANES<int64_t>);
  }
}
#undef OFFSET
#undef TYPED
#undef RECIPE

}  // namespace simd
