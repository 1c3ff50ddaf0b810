// Typed loads, stores and shuffles, built on the primitives of the instruction set in ISA_HEADER.
#pragma once

#include ISA_HEADER

namespace simd {

// Cython emits every combination of fused types, the senseless and unreferenced ones too.
[[noreturn]] inline void unused_combination() { __builtin_trap(); }

template <class T>
constexpr bool IS_SHORT_FLOAT = std::is_same_v<T, float16> || std::is_same_v<T, bfloat16>;

// No access here needs alignment.
template <class T> SIMD_INLINE T read(const T* from) {
  T value;
  __builtin_memcpy(&value, (const char*)from, sizeof value);
  return value;
}
template <class T> SIMD_INLINE void write(T* to, T value) {
  __builtin_memcpy((char*)to, &value, sizeof value);
}

template <class T> SIMD_INLINE Vec<T> load(const T* from) {
  typename Register<T>::type raw;
  __builtin_memcpy(&raw, (const char*)from, VECTOR_BYTES);
  return {raw};
}
template <class T> SIMD_INLINE void store(T* to, Vec<T> v) {
  __builtin_memcpy((char*)to, &v.raw, VECTOR_BYTES);
}
template <class T> SIMD_INLINE void store_bytes(T* to, Vec<T> v, ptrdiff_t size) {
  if (size == VECTOR_BYTES) store(to, v);
  else store_first(to, as<uint8_t>(v), size);
}
template <class T> SIMD_INLINE void stream(T* to, Vec<T> v) { store_past_cache(to, as<uint8_t>(v)); }

template <class T, class S> SIMD_INLINE Vec<T> widen(Bytes v) {
  if constexpr (std::is_same_v<S, boolean>) {
    return widen<T, uint8_t>(smaller(v, splat(uint8_t(1))));
  } else if constexpr (std::is_same_v<S, byte_pair>) {
    return widen<T, uint16_t>(as<uint8_t>((as<uint16_t>(v) & 0xff) + (as<uint16_t>(v) >> 8)));
  } else if constexpr (std::is_same_v<S, float16>) {
    return widen<T, float>(as<uint8_t>(from_float16(v)));
  } else if constexpr (std::is_same_v<S, bfloat16>) {
    return widen<T, float>(as<uint8_t>(extend<int32_t, uint16_t>(v) << 16));
  } else if constexpr (IS_FLOAT<T> == IS_FLOAT<S>) {
    if constexpr (sizeof(T) == sizeof(S)) return as<T>(v);
    else return extend<T, S>(v);
  } else if constexpr (sizeof(T) == 4 && !std::is_same_v<S, uint32_t>) {
    return {__builtin_convertvector(widen<int32_t, S>(v).raw, typename Register<T>::type)};
  } else if constexpr (sizeof(S) < sizeof(T)) {
    return as<T>(widen<int64_t, S>(v) + as<int64_t>(splat(ROUNDER<T>))) - ROUNDER<T>;
  } else {
    // Few instruction sets convert these. Both words are exact, so their sum rounds once.
    using Whole = Signed<sizeof(T)>;
    constexpr int bits = 4 * sizeof(T);
    constexpr S unit = S(1) << bits;
    Vec<Whole> offset = as<Whole>(splat(ROUNDER<T>));
    Vec<T> high = as<T>(as<Whole>(as<S>(v) >> bits) + offset) - ROUNDER<T>;
    Vec<T> low = as<T>(as<Whole>(as<S>(v) & (unit - 1)) + offset) - ROUNDER<T>;
    return high * T(unit) + low;
  }
}

template <class T, class S> SIMD_INLINE Vec<T> converted(T*, Vec<S> v) {
  return widen<T, S>(as<uint8_t>(v));
}

// Loads `count` elements, at most a vector of `T`, and converts them.
template <class T, class S> SIMD_INLINE Vec<T> load_as(T*, const S* from, ptrdiff_t count) {
  constexpr bool from_float = IS_FLOAT<S> || IS_SHORT_FLOAT<S>;
  if constexpr (sizeof(S) > sizeof(T) || (from_float && !IS_FLOAT<T>)) unused_combination();
  else if (count != LANES<T>) return widen<T, S>(load_first(from, count * sizeof(S)));
  else if constexpr (sizeof(S) == sizeof(T)) return widen<T, S>(load((const uint8_t*)from));
  else return widen<T, S>(load_low<LANES<T> * sizeof(S)>(from));
}

// Rounds half to even. That could carry out of a NaN, so those become all ones.
SIMD_INLINE Bytes to_bfloat16(Vec<float> v) {
  Vec<int32_t> bits = as<int32_t>(v), rounded = bits + 0x7fff + ((bits >> 16) & 1);
  return shrink<uint16_t>((rounded >> 16) | as<int32_t>(v != v));
}

// Converts, and stores the first `count` elements.
template <class D, class T> SIMD_INLINE void store_as(D* to, Vec<T> v, ptrdiff_t count) {
  Bytes low;
  if constexpr (std::is_same_v<D, float16> && std::is_same_v<T, float>) low = to_float16(v);
  else if constexpr (IS_SHORT_FLOAT<D> && std::is_same_v<T, float>) low = to_bfloat16(v);
  else if constexpr (IS_SHORT_FLOAT<D> || sizeof(D) > sizeof(T)) unused_combination();
  else if constexpr (sizeof(D) == sizeof(T)) low = as<uint8_t>(v);
  else low = shrink<D>(v);
  if (count == LANES<T>) __builtin_memcpy((char*)to, &low.raw, LANES<T> * sizeof(D));
  else store_first(to, low, count * sizeof(D));
}

template <class T> SIMD_INLINE Vec<T> permute(Vec<T> v, Bytes table) {
  return as<T>(permute_units<(sizeof(T) < 4 ? sizeof(T) : 4)>(as<uint8_t>(v), table));
}
template <class T> SIMD_INLINE Vec<T> evens(Vec<T> a, Vec<T> b) {
  return as<T>(alternate_units<sizeof(T), false>(as<uint8_t>(a), as<uint8_t>(b)));
}
template <class T> SIMD_INLINE Vec<T> odds(Vec<T> a, Vec<T> b) {
  return as<T>(alternate_units<sizeof(T), true>(as<uint8_t>(a), as<uint8_t>(b)));
}
template <class T> SIMD_INLINE Vec<T> in_order(Vec<T> v) {
  return as<T>(restore_order(as<uint8_t>(v)));
}

template <int Shift, int... I>
SIMD_INLINE Vec<uint32_t> words_from(Vec<uint32_t> a, Vec<uint32_t> b,
                                     std::integer_sequence<int, I...>) {
  return {__builtin_shufflevector(a.raw, b.raw, (I + Shift)...)};
}
// A vector's worth of `a` and then `b`, from byte `Start` on. Every instruction set shuffles words
// well.
template <int Start, class T> SIMD_INLINE Vec<T> bytes_from(Vec<T> a, Vec<T> b) {
  constexpr auto words = std::make_integer_sequence<int, LANES<uint32_t>>();
  constexpr int bits = Start % 4 * 8;
  Vec<uint32_t> low = words_from<Start / 4>(as<uint32_t>(a), as<uint32_t>(b), words);
  if constexpr (bits == 0)
    return as<T>(low);
  else
    return as<T>(low >> bits | words_from<Start / 4 + 1>(as<uint32_t>(a), as<uint32_t>(b), words)
                                   << (32 - bits));
}
// Brings the second of two parts of `size` bytes, a constant, to the place of the first.
template <class T, int Size = VECTOR_BYTES / 2>
SIMD_INLINE Vec<T> second_part(Vec<T> v, ptrdiff_t size) {
  if constexpr (Size > 1)
    if (size < Size) return second_part<T, Size / 2>(v, size);
  if constexpr (Size < 4)
    return as<T>(as<uint32_t>(v) >> 8 * Size);
  else
    return bytes_from<Size>(v, v);
}
// Each lane becomes the sum of those up to it.
template <class T, int Gap = sizeof(T)> SIMD_INLINE Vec<T> running_sums(Vec<T> v) {
  if constexpr (Gap == VECTOR_BYTES)
    return v;
  else
    return running_sums<T, 2 * Gap>(v + bytes_from<VECTOR_BYTES - Gap>(Vec<T>{}, v));
}
template <class T> SIMD_INLINE Vec<T> last_in_all(Vec<T> v) {
  return splat(T(v.raw[LANES<T> - 1]));
}
template <class T> SIMD_INLINE T first_lane(Vec<T> v) { return v.raw[0]; }
template <class T> SIMD_INLINE bool any_of(Mask<T> mask) {
  return !all_of(Mask<int32_t>{(as<int32_t>(mask) == 0).raw});
}

// 16-bit floats as integers in the same order, and back. `turn` brings all NaNs to one end.
SIMD_INLINE Vec<int16_t> ordered(Vec<int16_t> v, int16_t turn) {
  return (v ^ ((v >> 15) & 0x7fff)) + turn;
}
SIMD_INLINE Vec<int16_t> unordered(Vec<int16_t> v, int16_t turn) { return ordered(v - turn, 0); }

// The larger of each two-lane number, whose odd lane is the more significant.
SIMD_INLINE Vec<int64_t> larger_pair(Vec<int64_t> a, Vec<int64_t> b) {
  Bytes even = lane_numbers<uint8_t>() & 0xf7, odd = even | 8;
  Vec<int64_t> greater = as<int64_t>(a > b);
  Vec<int64_t> wins = greater | (as<int64_t>(a == b) & permute(greater, even));
  return select(permute(wins, odd) < 0, a, b);
}

}  // namespace simd
