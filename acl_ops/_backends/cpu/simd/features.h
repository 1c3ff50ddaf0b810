// Asks the CPU itself: __builtin_cpu_supports needs a library that clang-cl does not link.
#pragma once

#ifdef __x86_64__
#include <cpuid.h>

inline bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

// Whether the operating system saves those registers when it switches threads.
inline bool are_saved(unsigned registers) {
  unsigned saved;
  asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  return has_all(saved, registers);
}

inline bool has_extensions(unsigned wanted) {
  unsigned a, b, c, d;
  return __get_cpuid_count(7, 0, &a, &b, &c, &d) && has_all(b, wanted);
}

inline bool is_amd() {
  unsigned a, b, c, d;
  return __get_cpuid(0, &a, &b, &c, &d) && b == signature_AMD_ebx;
}

inline bool has_avx2() {
  constexpr unsigned XMM_AND_YMM = 0x06;
  unsigned a, b, c, d;
  return __get_cpuid(1, &a, &b, &c, &d) && has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C) &&
         are_saved(XMM_AND_YMM) && has_extensions(bit_AVX2);
}

inline bool has_avx512() {
#ifdef __APPLE__
  constexpr unsigned MASKS_AND_ZMM = 0;  // macOS starts to save them when a thread first uses one.
#else
  constexpr unsigned MASKS_AND_ZMM = 0xe0;
#endif
  return has_avx2() && are_saved(MASKS_AND_ZMM) &&
         has_extensions(bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL);
}

#else
inline bool is_amd() { return false; }
inline bool has_avx2() { return false; }
inline bool has_avx512() { return false; }
#endif
