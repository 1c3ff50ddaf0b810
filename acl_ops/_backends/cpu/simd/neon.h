// AArch64's Advanced SIMD.
#pragma once

#define VECTOR_BYTES 16
#include <arm_neon.h>

#include "portable.h"

namespace simd {

#define NEON_EXTREME(T, name, instruction)                                       \
  template <> SIMD_INLINE Vec<T> name(Vec<T> a, Vec<T> b) { return {instruction(a.raw, b.raw)}; } \
  template <> SIMD_INLINE Vec<T> name##3(Vec<T> a, Vec<T> b, Vec<T> c) { return name(name(a, b), c); }
#define NEON_FLOAT(T, suffix)                                                     \
  NEON_EXTREME(T, maximum, vmaxq_##suffix)                                        \
  NEON_EXTREME(T, minimum, vminq_##suffix)                                        \
  template <> SIMD_INLINE Vec<T> multiply_add(Vec<T> a, Vec<T> b, Vec<T> c) {     \
    return {vfmaq_##suffix(c.raw, a.raw, b.raw)};                                 \
  }                                                                               \
  template <> SIMD_INLINE Vec<T> root(Vec<T> v) { return {vsqrtq_##suffix(v.raw)}; }       \
  template <> SIMD_INLINE Vec<T> round_down(Vec<T> v) { return {vrndmq_##suffix(v.raw)}; } \
  template <> SIMD_INLINE bool all_of(Mask<Signed<sizeof(T)>> mask) {              \
    return vminvq_u32(as<uint32_t>(mask).raw);                                    \
  }
NEON_FLOAT(float, f32)
NEON_FLOAT(double, f64)

template <> SIMD_INLINE Bytes load_low<8>(const void* from) {
  return {vcombine_u8(vld1_u8((const uint8_t*)from), vdup_n_u8(0))};
}

#define NEON_UNITS(size, bits)                                                        \
  template <> SIMD_INLINE Bytes permute_units<size>(Bytes v, Bytes table) {           \
    return {vqtbl1q_u8(v.raw, table.raw)};                                            \
  }                                                                                   \
  template <> SIMD_INLINE Bytes alternate_units<size, false>(Bytes a, Bytes b) {      \
    return as<uint8_t>(vuzp1q_u##bits(as<uint##bits##_t>(a).raw, as<uint##bits##_t>(b).raw)); \
  }                                                                                   \
  template <> SIMD_INLINE Bytes alternate_units<size, true>(Bytes a, Bytes b) {       \
    return as<uint8_t>(vuzp2q_u##bits(as<uint##bits##_t>(a).raw, as<uint##bits##_t>(b).raw)); \
  }
NEON_UNITS(1, 8) NEON_UNITS(2, 16) NEON_UNITS(4, 32) NEON_UNITS(8, 64)

// Widths change by one doubling or halving at a time.
#define NEON_STEP(wide, narrow)                                                              \
  template <> SIMD_INLINE Vec<int##wide##_t> extend<int##wide##_t, int##narrow##_t>(Bytes v) { \
    return as<int##wide##_t>(vmovl_s##narrow(vget_low_s##narrow(as<int##narrow##_t>(v).raw))); \
  }                                                                                          \
  template <> SIMD_INLINE Vec<int##wide##_t> extend<int##wide##_t, uint##narrow##_t>(Bytes v) { \
    return as<int##wide##_t>(vmovl_u##narrow(vget_low_u##narrow(as<uint##narrow##_t>(v).raw))); \
  }                                                                                          \
  template <> SIMD_INLINE Bytes shrink<uint##narrow##_t>(Vec<int##wide##_t> v) {             \
    return alternate_units<narrow / 8, false>(as<uint8_t>(v), as<uint8_t>(v));               \
  }
#define NEON_STEPS(wide, middle, narrow)                                                     \
  template <> SIMD_INLINE Vec<int##wide##_t> extend<int##wide##_t, int##narrow##_t>(Bytes v) { \
    return extend<int##wide##_t, int##middle##_t>(as<uint8_t>(extend<int##middle##_t, int##narrow##_t>(v))); \
  }                                                                                          \
  template <> SIMD_INLINE Vec<int##wide##_t> extend<int##wide##_t, uint##narrow##_t>(Bytes v) { \
    return extend<int##wide##_t, int##middle##_t>(as<uint8_t>(extend<int##middle##_t, uint##narrow##_t>(v))); \
  }                                                                                          \
  template <> SIMD_INLINE Bytes shrink<uint##narrow##_t>(Vec<int##wide##_t> v) {             \
    return shrink<uint##narrow##_t>(as<int##middle##_t>(shrink<uint##middle##_t>(v)));       \
  }
NEON_STEP(16, 8) NEON_STEP(32, 16) NEON_STEP(64, 32)
NEON_STEPS(32, 16, 8) NEON_STEPS(64, 32, 16) NEON_STEPS(64, 32, 8)

template <> SIMD_INLINE Vec<double> extend<double, float>(Bytes v) {
  return {vcvt_f64_f32(vget_low_f32(as<float>(v).raw))};
}
template <> SIMD_INLINE Bytes shrink<float>(Vec<double> v) {
  return as<uint8_t>(vcombine_f32(vcvt_f32_f64(v.raw), vdup_n_f32(0)));
}
template <> SIMD_INLINE Vec<float> from_float16(Bytes v) {
  return {vcvt_f32_f16(vreinterpret_f16_u8(vget_low_u8(v.raw)))};
}
template <> SIMD_INLINE Bytes to_float16(Vec<float> v) {
  return {vcombine_u8(vreinterpret_u8_f16(vcvt_f16_f32(v.raw)), vdup_n_u8(0))};
}

}  // namespace simd
