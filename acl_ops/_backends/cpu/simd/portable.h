// Every vector operation, in the compiler's generic vector extensions.
//
// The header of an instruction set defines VECTOR_BYTES, includes this one, and
// specialises the operations under "Primitives" that its hardware does better.
//
// These headers move bytes with __builtin_memcpy. Under _FORTIFY_SOURCE=3, which is the default of
// Ubuntu's compiler, memcpy would make a call for each vector that it stores on the stack.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include "short_copy.h"

#ifndef VECTOR_BYTES
#define VECTOR_BYTES 16
#endif
#define SIMD_INLINE inline __attribute__((always_inline))

namespace simd {

// Element types that exist in memory only.
struct float16 { uint16_t bits; };
struct bfloat16 { uint16_t bits; };
struct boolean { uint8_t byte; };
struct byte_pair { uint8_t bytes[2]; };  // Reads as their sum.

template <class T, int Bytes = VECTOR_BYTES> struct Register {
  typedef T type __attribute__((vector_size(Bytes)));
};
template <int Size> using Unsigned =
    std::conditional_t<Size == 1, uint8_t,
    std::conditional_t<Size == 2, uint16_t, std::conditional_t<Size == 4, uint32_t, uint64_t>>>;
template <int Size> using Signed = std::make_signed_t<Unsigned<Size>>;

template <class T> struct Vec { typename Register<T>::type raw; };
template <class T> struct Mask { typename Register<Signed<sizeof(T)>>::type raw; };
using Bytes = Vec<uint8_t>;

template <class T> constexpr ptrdiff_t LANES = VECTOR_BYTES / sizeof(T);
template <class T> constexpr bool IS_FLOAT = std::is_floating_point_v<T>;

// Cython cannot name a fused type in a template's brackets, so a `T*` argument with no
// name only says which type is meant.
template <class T> SIMD_INLINE ptrdiff_t lanes(T*) { return LANES<T>; }

template <class T> SIMD_INLINE T lowest(T*) { return std::numeric_limits<T>::lowest(); }

// The same bits as another type. `V` is a Vec, a Mask or an intrinsic's register.
template <class T, class V> SIMD_INLINE Vec<T> as(V v) {
  static_assert(sizeof v == VECTOR_BYTES);
  Vec<T> result;
  __builtin_memcpy(&result, &v, VECTOR_BYTES);
  return result;
}
template <class T, class S> SIMD_INLINE Vec<T> bits_as(T*, Vec<S> v) { return as<T>(v); }

template <class T> SIMD_INLINE Vec<T> splat(T value) {
  return {value - typename Register<T>::type{}};
}
template <class T> SIMD_INLINE Vec<T> lane_numbers() {
  Vec<T> numbers{};
  for (int i = 0; i < LANES<T>; i++) numbers.raw[i] = T(i);
  return numbers;
}

#define SIMD_OPERATOR(op, Result)                                               \
  template <class T> SIMD_INLINE Result<T> operator op(Vec<T> a, Vec<T> b) {    \
    return {(decltype(Result<T>::raw))(a.raw op b.raw)};                        \
  }                                                                             \
  template <class T>                                                            \
  SIMD_INLINE Result<T> operator op(Vec<T> a, std::common_type_t<T> b) { return a op splat(b); }
SIMD_OPERATOR(+, Vec) SIMD_OPERATOR(-, Vec) SIMD_OPERATOR(*, Vec) SIMD_OPERATOR(/, Vec)
SIMD_OPERATOR(&, Vec) SIMD_OPERATOR(|, Vec) SIMD_OPERATOR(^, Vec)
SIMD_OPERATOR(<, Mask) SIMD_OPERATOR(>, Mask) SIMD_OPERATOR(>=, Mask)
SIMD_OPERATOR(==, Mask) SIMD_OPERATOR(!=, Mask)
#undef SIMD_OPERATOR

template <class T> SIMD_INLINE Vec<T> operator-(Vec<T> a) { return {-a.raw}; }
template <class T> SIMD_INLINE Vec<T> operator<<(Vec<T> a, int bits) { return {a.raw << bits}; }
template <class T> SIMD_INLINE Vec<T> operator>>(Vec<T> a, int bits) { return {a.raw >> bits}; }
template <class T> SIMD_INLINE Mask<T> operator&(Mask<T> a, Mask<T> b) { return {a.raw & b.raw}; }
template <class T> SIMD_INLINE Mask<T> operator|(Mask<T> a, Mask<T> b) { return {a.raw | b.raw}; }

template <class T> SIMD_INLINE Vec<T> select(Mask<T> mask, Vec<T> yes, Vec<T> no) {
  return {mask.raw ? yes.raw : no.raw};
}
template <class T> SIMD_INLINE Vec<T> or_zero(Mask<T> mask, Vec<T> v) {
  return select(mask, v, Vec<T>{});
}
template <class T> SIMD_INLINE Vec<T> unless(Mask<T> mask, Vec<T> v) {
  return or_zero(Mask<T>{~mask.raw}, v);
}
// One more in each lane of the mask, which as a number is -1.
template <class T, class S> SIMD_INLINE Vec<T> tallied(Vec<T> counts, Mask<S> mask) {
  return counts - as<T>(mask);
}
template <class T> SIMD_INLINE Mask<T> first_lanes(T*, ptrdiff_t count) {
  using Index = Signed<sizeof(T)>;
  return {(lane_numbers<Index>() < Index(count)).raw};
}
template <class T> SIMD_INLINE Vec<T> absolute(Vec<T> v) {
  using Bits = Signed<sizeof(T)>;
  if constexpr (IS_FLOAT<T>) return as<T>(as<Bits>(v) & std::numeric_limits<Bits>::max());
  else return {v.raw < 0 ? -v.raw : v.raw};
}
// 1, with the sign bit of a float.
template <class T> SIMD_INLINE Vec<T> unit_like(Vec<T> v) {
  return as<T>((as<uint8_t>(v) & as<uint8_t>(splat(T(-0.0)))) | as<uint8_t>(splat(T(1))));
}

// Adding this leaves a small float, rounded half to even, in the low bits of the sum.
template <class T> constexpr T ROUNDER = sizeof(T) == 4 ? 0x1.8p23 : 0x1.8p52;
template <class T> SIMD_INLINE T rounder(T*) { return ROUNDER<T>; }

// ---- Primitives

// Each byte of the mask has all its bits or none.
template <class = void> SIMD_INLINE Bytes blend(Bytes mask, Bytes yes, Bytes no) {
  return {(mask.raw & yes.raw) | (~mask.raw & no.raw)};
}

// These two give `b` where either is NaN.
template <class T> SIMD_INLINE Vec<T> larger(Vec<T> a, Vec<T> b) {
  return {a.raw > b.raw ? a.raw : b.raw};
}
template <class T> SIMD_INLINE Vec<T> smaller(Vec<T> a, Vec<T> b) {
  return {a.raw < b.raw ? a.raw : b.raw};
}

// `v`, with NaN in the lanes where `a` or `b` has one.
template <class T> SIMD_INLINE Vec<T> with_nans_of(Vec<T> v, Vec<T> a, Vec<T> b) {
  if constexpr (IS_FLOAT<T>) return as<T>(as<uint8_t>(v) | as<uint8_t>((a != a) | (b != b)));
  return v;
}

// For a float that is compared twice. Otherwise GCC loads it twice, most often across two lines.
template <class T> SIMD_INLINE void keep_in_register(Vec<T>& v) {
#ifdef X86
  if constexpr (IS_FLOAT<T>) asm("" : "+v"(v.raw));
#endif
}

// These four propagate NaN.
template <class T> SIMD_INLINE Vec<T> maximum(Vec<T> a, Vec<T> b) {
  keep_in_register(a), keep_in_register(b);
  return with_nans_of(larger(a, b), a, b);
}
template <class T> SIMD_INLINE Vec<T> minimum(Vec<T> a, Vec<T> b) {
  keep_in_register(a), keep_in_register(b);
  return with_nans_of(smaller(a, b), a, b);
}
template <class T> SIMD_INLINE Vec<T> maximum3(Vec<T> a, Vec<T> b, Vec<T> c) {
  keep_in_register(a), keep_in_register(b);
  return with_nans_of(larger(larger(a, b), c), a, b);
}
template <class T> SIMD_INLINE Vec<T> minimum3(Vec<T> a, Vec<T> b, Vec<T> c) {
  keep_in_register(a), keep_in_register(b);
  return with_nans_of(smaller(smaller(a, b), c), a, b);
}

template <class T> SIMD_INLINE Vec<T> multiply_add(Vec<T> a, Vec<T> b, Vec<T> c) {
  return a * b + c;
}

// The squares of each two neighbours, added.
template <class = void> SIMD_INLINE Vec<int32_t> paired_squares(Vec<int16_t> v) {
  Vec<int32_t> even = as<int32_t>(v) << 16 >> 16, odd = as<int32_t>(v) >> 16;
  return even * even + odd * odd;
}

template <class T> SIMD_INLINE Vec<T> root(Vec<T> v) {
  for (int i = 0; i < LANES<T>; i++)
    v.raw[i] = sizeof(T) == 4 ? __builtin_sqrtf(v.raw[i]) : __builtin_sqrt(v.raw[i]);
  return v;
}

template <class T> SIMD_INLINE Vec<T> round_down(Vec<T> v) {
  constexpr T always_whole = sizeof(T) == 4 ? 0x1p23 : 0x1p52;
  Bytes sign = as<uint8_t>(v) & as<uint8_t>(splat(T(-0.0)));
  Vec<T> nearest = as<T>(as<uint8_t>(absolute(v) + always_whole - always_whole) | sign);
  return select(absolute(v) < always_whole, nearest - or_zero(nearest > v, splat(T(1))), v);
}

template <class T> SIMD_INLINE bool all_of(Mask<T> mask) {
  uint64_t all = ~uint64_t(0);
  for (int i = 0; i < LANES<uint64_t>; i++) all &= as<uint64_t>(mask).raw[i];
  return all == ~uint64_t(0);
}

// Loads and stores of a vector's first `size` bytes, which touch no other memory.
// `load_first` zeroes the other bytes, and `load_low` leaves them undefined.
template <int Size> SIMD_INLINE Bytes load_low(const void* from) {
  Bytes v{};
  __builtin_memcpy(&v, from, Size);
  return v;
}
template <class = void> SIMD_INLINE Bytes load_first(const void* from, ptrdiff_t size) {
  Bytes v{};
  short_copy<VECTOR_BYTES / 2>(&v, from, size);
  return v;
}
template <class = void> SIMD_INLINE void store_first(void* to, Bytes v, ptrdiff_t size) {
  short_copy<VECTOR_BYTES / 2>(to, &v, size);
}

// A store to an aligned address that bypasses the cache, and the fence that must follow.
template <class = void> SIMD_INLINE void store_past_cache(void* to, Bytes v) {
  __builtin_memcpy(to, &v, VECTOR_BYTES);
}
template <class = void> SIMD_INLINE void store_fence() {}

// A vector in parts of `Size` bytes, each of which lies at an offset of its own.
template <int Size> SIMD_INLINE Bytes load_parts(const char* from, const ptrdiff_t* offsets) {
  Bytes v;
  for (int i = 0; i < VECTOR_BYTES / Size; i++)
    __builtin_memcpy((char*)&v.raw + i * Size, from + offsets[i], Size);
  return v;
}

// Byte `i` of the result is byte `table[i]` of `v`. The table moves whole units of `Size` bytes.
template <int Size> SIMD_INLINE Bytes permute_units(Bytes v, Bytes table) {
  Vec<Unsigned<Size>> units = as<Unsigned<Size>>(v), moved{};
  for (int i = 0; i < VECTOR_BYTES / Size; i++) moved.raw[i] = units.raw[table.raw[i * Size] / Size];
  return as<uint8_t>(moved);
}

// The same within each *span* of so many bytes, where that is quicker. Its table counts from there.
#ifndef SPAN_BYTES
#define SPAN_BYTES VECTOR_BYTES
#endif
template <int Size> SIMD_INLINE Bytes permute_spans(Bytes v, Bytes table) {
  return permute_units<Size>(v, table);
}

// The even or odd units of `a`, then those of `b`, in an order that `restore_order` undoes.
template <int Size, bool Odd> SIMD_INLINE Bytes alternate_units(Bytes a, Bytes b) {
  using U = Unsigned<Size>;
  Vec<U> picked{};
  for (int i = 0; i < LANES<U>; i++)
    picked.raw[i] = as<U>(2 * i < LANES<U> ? a : b).raw[(2 * i + Odd) % LANES<U>];
  return as<uint8_t>(picked);
}
template <class = void> SIMD_INLINE Bytes restore_order(Bytes v) { return v; }

// Converts the first lanes of `v`, which hold `S`, to as many of the wider `T` as fit.
template <class T, class S> SIMD_INLINE Vec<T> extend(Bytes v) {
  typename Register<S, LANES<T> * sizeof(S)>::type low;
  __builtin_memcpy(&low, &v, sizeof low);
  return {__builtin_convertvector(low, typename Register<T>::type)};
}

// Converts to the narrower `D` in the first lanes. Integers keep their low bits.
template <class D, class T> SIMD_INLINE Bytes shrink(Vec<T> v) {
  auto low = __builtin_convertvector(v.raw, typename Register<D, LANES<T> * sizeof(D)>::type);
  return load_low<sizeof low>(&low);
}

template <class = void> SIMD_INLINE Vec<float> from_float16(Bytes v) {
  Vec<int32_t> bits = extend<int32_t, uint16_t>(v), size = (bits & 0x7fff) << 13;
  Vec<int32_t> finite = as<int32_t>(as<float>(size) * 0x1p112f);
  return as<float>(select(size >= 0x7c00 << 13, size | 0x7f800000, finite) | (bits & 0x8000) << 16);
}

template <class = void> SIMD_INLINE Bytes to_float16(Vec<float> v) {
  Vec<float> size = smaller(splat(65536.0f), absolute(v));
  // Adding 2**13 times a number's power of two rounds it to float16's eleven bits.
  Vec<float> lift = larger(as<float>(as<int32_t>(size) & 0x7f800000), splat(0x1p-14f)) * 0x1p13f;
  Vec<int32_t> bits = (as<int32_t>((size + lift - lift) * 0x1p-112f) >> 13) & 0x7fff;
  return shrink<uint16_t>(bits | ((as<int32_t>(v) >> 16) & 0x8000));
}

}  // namespace simd
