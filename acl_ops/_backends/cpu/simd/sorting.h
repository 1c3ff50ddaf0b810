// A sort that can be given up half way, for windows so large that one takes seconds.
#pragma once

#include <algorithm>

namespace simd {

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
