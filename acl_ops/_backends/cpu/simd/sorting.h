// Sorts by comparison, and the counting of bits.
#pragma once

#include <algorithm>
#include <cstdint>

namespace simd {

inline int bit_count(uint64_t word) { return __builtin_popcountll(word); }
inline int bit_length(uint64_t word) { return word ? 64 - __builtin_clzll(word) : 0; }
inline int first_bit(uint64_t word) { return __builtin_ctzll(word); }

// The place of the set bit that has `rank` others below it. It has no branch to mispredict.
inline int bit_of_rank(uint64_t word, int rank) {
  constexpr uint64_t ONES = 0x0101010101010101, TOPS = ONES << 7;
  // How many bytes, whose values rise, are at most `rank`.
  auto at_most = [&](uint64_t sums) { return bit_count(((rank * ONES | TOPS) - sums) & TOPS); };
  uint64_t sums = word - (word >> 1 & 0x55 * ONES);
  sums = (sums & 0x33 * ONES) + (sums >> 2 & 0x33 * ONES);
  sums = ((sums + (sums >> 4)) & 0x0f * ONES) * ONES;
  int skipped = 8 * at_most(sums);
  rank -= sums << 8 >> skipped & 0xff;
  // Each bit of that byte goes to a byte of its own.
  uint64_t bits = (((word >> skipped & 0xff) * ONES & 0x8040201008040201) + 0x7f * ONES) >> 7 & ONES;
  return skipped + at_most(bits * ONES);
}

// Sorts items by the keys of their cells, whose numbers are their low 32 bits.
template <class T> void sort_by_keys(uint64_t* first, uint64_t* last, const T* keys) {
  auto is_less = [keys](uint64_t a, uint64_t b) { return keys[uint32_t(a)] < keys[uint32_t(b)]; };
  if (!std::is_sorted(first, last, is_less)) std::sort(first, last, is_less);
}

// A sort that can be given up half way, for windows so large that one takes seconds.
// Leaves `*middle` in its sorted place, or every cell if that is null. False if it was stopped.
template <class T, class Watch> bool sort_watched(T* first, T* middle, T* last, Watch* watch) {
  // Sorting fewer cells takes under 50 ms, and so many comparisons about one.
  constexpr int LEAST_WATCHED_CELLS = 1 << 19, COMPARISONS_UNWATCHED = 1 << 16;
  auto sort_by = [&](auto is_less) {
    if (middle) std::nth_element(first, middle, last, is_less);
    else std::sort(first, last, is_less);
    return true;
  };
  if (!watch || last - first < LEAST_WATCHED_CELLS) return sort_by([](T a, T b) { return a < b; });

  struct Stopped {};
  unsigned comparisons = 0;
  try {
    return sort_by([&](T a, T b) {
      if (++comparisons % COMPARISONS_UNWATCHED == 0 && watch->is_stopped(watch)) throw Stopped();
      return a < b;
    });
  } catch (Stopped) {
    return false;
  }
}

}  // namespace simd
