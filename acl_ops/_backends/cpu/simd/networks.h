// Sorting networks on vectors. Their sizes are constants, so the compiler keeps what it can in
// registers, and drops each comparison that no wanted output depends on.
#pragma once

#include "memory.h"

namespace simd {

// GCC would copy a whole one through memory, unless it is told to go vector by vector.
template <class T, int N> struct Line {
  Vec<T> at[N];
  Line() = default;
  SIMD_INLINE Line(const Line& other) { *this = other; }
  SIMD_INLINE void operator=(const Line& other) {
#pragma GCC unroll 64
    for (int i = 0; i < N; i++) at[i].raw = other.at[i].raw;
  }
};

template <int Start, int Step, int Count, class T, int N>
SIMD_INLINE Line<T, Count> part(const Line<T, N>& line) {
  Line<T, Count> taken;
#pragma GCC unroll 64
  for (int i = 0; i < Count; i++) taken.at[i] = line.at[Start + i * Step];
  return taken;
}

// Batcher's odd-even merge of two sorted lines of any lengths.
template <class T, int M, int N>
SIMD_INLINE Line<T, M + N> merged(const Line<T, M>& a, const Line<T, N>& b) {
  if constexpr (M == 1 && N == 1) {
    Line<T, 2> both;
    both.at[0] = smaller(a.at[0], b.at[0]);
    both.at[1] = larger(a.at[0], b.at[0]);
    return both;
  } else {
    constexpr int EVENS = (M + 1) / 2 + (N + 1) / 2, ODDS = M / 2 + N / 2;
    Line<T, EVENS> even = merged(part<0, 2, (M + 1) / 2>(a), part<0, 2, (N + 1) / 2>(b));
    Line<T, ODDS> odd;
    if constexpr (M == 1) odd = part<1, 2, N / 2>(b);
    else if constexpr (N == 1) odd = part<1, 2, M / 2>(a);
    else odd = merged(part<1, 2, M / 2>(a), part<1, 2, N / 2>(b));
    Line<T, M + N> all;
    all.at[0] = even.at[0];
    all.at[M + N - 1] = EVENS == ODDS ? odd.at[ODDS - 1] : even.at[EVENS - 1];
#pragma GCC unroll 64
    for (int i = 0; i < (EVENS == ODDS ? ODDS - 1 : ODDS); i++) {
      all.at[2 * i + 1] = smaller(odd.at[i], even.at[i + 1]);
      all.at[2 * i + 2] = larger(odd.at[i], even.at[i + 1]);
    }
    return all;
  }
}

template <class T, int N> SIMD_INLINE Line<T, N> sorted(const Line<T, N>& line) {
  if constexpr (N == 1) return line;
  else return merged(sorted(part<0, 1, N / 2>(line)), sorted(part<N / 2, 1, N - N / 2>(line)));
}

// The keys of each lane's lower and upper cells, and its greatest.
template <class T> struct Chosen { Vec<T> low, high, greatest; };

// Of `taps` keys, at most N: those with `lower` and with `upper` others after them in sorted order.
// `upper` is `lower` or one less, and `lower` is at most `deepest`, or just that if `is_uniform`.
template <int N, class T>
SIMD_INLINE Chosen<T> at_depths(const T* source, const ptrdiff_t* offsets, ptrdiff_t taps,
                                Vec<T> lower, Vec<T> upper, ptrdiff_t deepest, bool is_uniform) {
  Line<T, N> line;
#pragma GCC unroll 64
  for (int i = 0; i < N; i++)
    line.at[i] = i < taps ? load((const T*)((const char*)source + offsets[i]))
                          : splat(std::numeric_limits<T>::min());
  line = sorted(line);
  Chosen<T> chosen{line.at[N - 1], line.at[N - 1], line.at[N - 1]};
#pragma GCC unroll 64
  for (int depth = 1; depth < N; depth++) {
    if (depth > deepest) break;
    Vec<T> own = line.at[N - 1 - depth], next = line.at[N - depth];
    chosen.low = is_uniform ? own : select(lower == T(depth), own, chosen.low);
    chosen.high = is_uniform ? next : select(lower == T(depth), next, chosen.high);
  }
  chosen.high = select(upper == lower, chosen.low, chosen.high);
  return chosen;
}
template <class T>
SIMD_INLINE Chosen<T> at_depths(int size, const T* source, const ptrdiff_t* offsets,
                                ptrdiff_t taps, Vec<T> lower, Vec<T> upper, ptrdiff_t deepest,
                                bool is_uniform) {
  if (size == 4) return at_depths<4>(source, offsets, taps, lower, upper, deepest, is_uniform);
  if (size == 9) return at_depths<9>(source, offsets, taps, lower, upper, deepest, is_uniform);
  return at_depths<27>(source, offsets, taps, lower, upper, deepest, is_uniform);
}

// A row's taps in order. `nans` gets the lanes that have a NaN, which would upset that order.
template <int Side, class T>
SIMD_INLINE Line<T, Side> sorted_row(const char* source, ptrdiff_t step, Bytes& nans) {
  Line<T, Side> line;
#pragma GCC unroll 8
  for (int i = 0; i < Side; i++) line.at[i] = load((const T*)(source + i * step));
  Vec<T> seen{};
#pragma GCC unroll 8
  for (int i = 0; i < Side; i += 2)
    seen = with_nans_of(seen, line.at[i], line.at[i + 1 < Side ? i + 1 : i]);
  nans = as<uint8_t>(seen);
  return sorted(line);
}

// The medians of Side x Side windows down one column of vectors, for an even number of rows.
// Each row is sorted once, and two windows merge the rows that they share once.
template <int Side, class T>
SIMD_INLINE void medians_down(const char* source, ptrdiff_t pitch, ptrdiff_t step, T* target,
                              ptrdiff_t down, ptrdiff_t rows, ptrdiff_t count) {
  // Of the shared cells, only so many in the middle can be a median.
  constexpr int SHARED = Side * (Side - 1), FIRST = (SHARED - Side - 1) / 2;
  Line<T, Side> row[Side + 1];
  Bytes nans[Side + 1];
#pragma GCC unroll 8
  for (int i = 0; i < Side - 1; i++) row[i] = sorted_row<Side, T>(source + i * pitch, step, nans[i]);
  Line<T, 2 * Side> upper;
  if constexpr (Side == 5) upper = merged(row[1], row[2]);
  for (source += (Side - 1) * pitch; rows > 0; rows -= 2, source += 2 * pitch) {
    row[Side - 1] = sorted_row<Side, T>(source, step, nans[Side - 1]);
    row[Side] = sorted_row<Side, T>(source + (rows > 1) * pitch, step, nans[Side]);
    Line<T, 2 * Side> lower = merged(row[Side - 2], row[Side - 1]);
    Line<T, Side + 1> shared;
    Bytes shared_nans = nans[1] | nans[2];
    if constexpr (Side == 5) {
      shared = part<FIRST, 1, Side + 1>(merged(upper, lower));
      shared_nans = shared_nans | nans[3] | nans[4];
      upper = lower;
    } else {
      shared = part<FIRST, 1, Side + 1>(lower);
    }
#pragma GCC unroll 2
    for (int own = 0; own <= Side; own += Side) {
      Vec<T> median = shared.at[Side];
#pragma GCC unroll 8
      for (int i = 0; i < Side; i++)
        median = smaller(median, larger(shared.at[i], row[own].at[Side - 1 - i]));
      if constexpr (IS_FLOAT<T>) median = as<T>(as<uint8_t>(median) | shared_nans | nans[own]);
      // Hardware does not fetch ahead in so many rows at once.
      __builtin_prefetch((char*)target + 256);
      __builtin_prefetch(source + (own ? pitch : 0) + 256);
      if (!own || rows > 1) store_as(target, median, count);
      target = (T*)((char*)target + down);
    }
#pragma GCC unroll 8
    for (int i = 0; i < Side - 1; i++) row[i] = row[i + 2], nans[i] = nans[i + 2];
  }
}
template <class T>
SIMD_INLINE void medians_down(int side, const char* source, ptrdiff_t pitch, ptrdiff_t step,
                              T* target, ptrdiff_t down, ptrdiff_t rows, ptrdiff_t count) {
  if (side == 3) medians_down<3>(source, pitch, step, target, down, rows, count);
  else medians_down<5>(source, pitch, step, target, down, rows, count);
}

}  // namespace simd
