// All that the extensions ask of the operating system, for Windows and for POSIX.
#pragma once

#include <cstdint>
#include <initializer_list>

#define START_THREAD(body, argument) start_thread<body>(argument)

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#define NOMINMAX 1
#include <windows.h>

#include <process.h>

// A lock, and a condition to sleep on. The C++ library's would need a DLL of the compiler's.
struct Alarm {
  SRWLOCK mutex;
  CONDITION_VARIABLE condition;
  void reset() { InitializeSRWLock(&mutex), InitializeConditionVariable(&condition); }
  void lock() { AcquireSRWLockExclusive(&mutex); }
  void unlock() { ReleaseSRWLockExclusive(&mutex); }
  void wait() { SleepConditionVariableSRW(&condition, &mutex, INFINITE, 0); }
  void ring() { WakeConditionVariable(&condition); }
};

template <void Body(void*)> bool start_thread(void* argument) {
  return _beginthread(Body, 0, argument) != uintptr_t(-1);
}
inline void yield_core() { SwitchToThread(); }
inline void call_in_forked_child(void (*)()) {}
inline int count_process_cpus() { return 0; }

inline int64_t nanoseconds() {
  LARGE_INTEGER ticks, per_second;
  QueryPerformanceCounter(&ticks), QueryPerformanceFrequency(&per_second);
  return int64_t(ticks.QuadPart * (1e9 / per_second.QuadPart));
}
// Good to some milliseconds, and cheap enough to read for every tile.
inline int64_t rough_nanoseconds() { return int64_t(GetTickCount64()) * 1000000; }

#else
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <time.h>

struct Alarm {
  pthread_mutex_t mutex;
  pthread_cond_t condition;
  void reset() { pthread_mutex_init(&mutex, nullptr), pthread_cond_init(&condition, nullptr); }
  void lock() { pthread_mutex_lock(&mutex); }
  void unlock() { pthread_mutex_unlock(&mutex); }
  void wait() { pthread_cond_wait(&condition, &mutex); }
  void ring() { pthread_cond_signal(&condition); }
};

#ifdef __linux__
#include "drivers/affinity.h"
#else
inline int count_process_cpus() { return 0; }
inline void allow_process_cpus(pthread_t) {}
#endif

// The thread takes no asynchronous signals, which are for Python's main thread. It does take those
// that its own instructions raise: blocked, they would kill the process and skip its handlers.
template <void Body(void*)> bool start_thread(void* argument) {
  auto body = [](void* argument) -> void* { return Body(argument), nullptr; };
  pthread_t thread;
  sigset_t asynchronous, callers_signals;
  sigfillset(&asynchronous);
  for (int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS}) {
    sigdelset(&asynchronous, fault);
  }
  pthread_sigmask(SIG_SETMASK, &asynchronous, &callers_signals);
  bool started = !pthread_create(&thread, nullptr, body, argument);
  pthread_sigmask(SIG_SETMASK, &callers_signals, nullptr);
  if (!started) return false;
  allow_process_cpus(thread);
  pthread_detach(thread);
  return true;
}
inline void yield_core() { sched_yield(); }
inline void call_in_forked_child(void (*function)()) { pthread_atfork(nullptr, nullptr, function); }

inline int64_t read_clock(clockid_t clock) {
  timespec time;
  clock_gettime(clock, &time);
  return int64_t(time.tv_sec) * 1000000000 + time.tv_nsec;
}
inline int64_t nanoseconds() { return read_clock(CLOCK_MONOTONIC); }
#ifdef CLOCK_MONOTONIC_COARSE
inline int64_t rough_nanoseconds() { return read_clock(CLOCK_MONOTONIC_COARSE); }
#else
inline int64_t rough_nanoseconds() { return nanoseconds(); }
#endif

#endif
