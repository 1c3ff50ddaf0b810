// Lets AddressSanitizer tell apart the buffers of one allocation. Other builds compile it away.
#pragma once

#include <cstddef>

#if defined(__SANITIZE_ADDRESS__)
#define SANITIZED 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define SANITIZED 1
#endif
#endif

#ifdef SANITIZED
#include <sanitizer/asan_interface.h>

#include <cstdio>
#include <cstdlib>

// Poison alone would miss a row that steps over it, or one that ends in the slack.
inline void require_room(ptrdiff_t needed, ptrdiff_t room) {
  if (needed <= room) return;
  fprintf(stderr, "scratch overrun: %td needed, and room for %td\n", needed, room);
  __sanitizer_print_stack_trace();
  abort();
}
#else
#define SANITIZED 0
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)(start), (void)(size))
inline void require_room(ptrdiff_t, ptrdiff_t) {}
#endif
