// Kernels run in the default floating-point state, so that results depend on neither the
// caller's rounding and flushing modes nor the thread. The caller's state, flags included,
// is put back. <fenv.h> would also save the x87 unit, which costs more than a small call.
//
// `take_flags` returns which of the wanted flags this thread has raised, and lowers them.
#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>

using FloatState = unsigned;

inline FloatState enter_default_floats() {
  constexpr unsigned DEFAULT = 0x1f80, FLAGS = 0x3f;
  unsigned state = _mm_getcsr();
  if ((state & ~FLAGS) != DEFAULT) _mm_setcsr(DEFAULT);
  return state;
}
inline void restore_floats(FloatState state) { _mm_setcsr(state); }

constexpr unsigned OVERFLOWED = _MM_EXCEPT_OVERFLOW, UNDERFLOWED = _MM_EXCEPT_UNDERFLOW;

inline unsigned take_flags(unsigned wanted) {
  unsigned state = _mm_getcsr();
  if (state & wanted) _mm_setcsr(state & ~wanted);
  return state & wanted;
}

#elif defined(__aarch64__)

struct FloatState { uint64_t control, status; };

inline FloatState enter_default_floats() {
  FloatState state;
  asm volatile("mrs %0, fpcr\n mrs %1, fpsr" : "=r"(state.control), "=r"(state.status));
  if (state.control) asm volatile("msr fpcr, xzr");
  return state;
}
inline void restore_floats(FloatState state) {
  if (state.control) asm volatile("msr fpcr, %0" : : "r"(state.control));
  asm volatile("msr fpsr, %0" : : "r"(state.status));
}

constexpr unsigned OVERFLOWED = 1 << 2, UNDERFLOWED = 1 << 3;

inline unsigned take_flags(unsigned wanted) {
  uint64_t status;
  asm volatile("mrs %0, fpsr" : "=r"(status));
  if (status & wanted) asm volatile("msr fpsr, %0" : : "r"(status & ~uint64_t(wanted)));
  return status & wanted;
}

#else
#include <cfenv>

using FloatState = std::fenv_t;

inline FloatState enter_default_floats() {
  FloatState state;
  std::fegetenv(&state);
  std::fesetenv(FE_DFL_ENV);
  return state;
}
inline void restore_floats(FloatState state) { std::fesetenv(&state); }

constexpr unsigned OVERFLOWED = FE_OVERFLOW, UNDERFLOWED = FE_UNDERFLOW;

inline unsigned take_flags(unsigned wanted) {
  unsigned raised = std::fetestexcept(wanted);
  std::feclearexcept(raised);
  return raised;
}

#endif
