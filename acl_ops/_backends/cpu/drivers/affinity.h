// The CPUs that a Linux process may use. The kernel keeps a set only for each thread, and a new
// thread inherits its starter's. Under OMP_PROC_BIND, OpenMP narrows the main thread's to one core.
#pragma once

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <cstdlib>
#include <initializer_list>
#include <string>
#include <vector>

// To ask an OpenMP runtime for its places may start it, so it is asked only if it may have bound.
inline bool is_openmp_binding_requested() {
  for (auto name : {"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"}) {
    if (getenv(name)) return true;
  }
  return false;
}

// Wheels bring their own copies of libgomp, libomp and libiomp5, under names with suffixes.
inline std::vector<std::string> loaded_openmp_paths() {
  std::vector<std::string> paths;
  auto collect = [](dl_phdr_info* library, size_t, void* found) {
    std::string path = library->dlpi_name;
    if (path.find("omp", path.rfind('/') + 1) != std::string::npos) {
      static_cast<std::vector<std::string>*>(found)->push_back(path);
    }
    return 0;
  };
  dl_iterate_phdr(collect, &paths);
  return paths;
}

// A runtime divides the CPUs that the process began with into places, and binds the main thread to
// the first. Any other set in `bound` is the program's own choice, which is left as it is.
inline void add_openmp_places(void* runtime, const cpu_set_t& bound, cpu_set_t* cpus) {
  auto count_places = (int (*)())dlsym(runtime, "omp_get_num_places");
  auto count_cpus = (int (*)(int))dlsym(runtime, "omp_get_place_num_procs");
  auto list_cpus = (void (*)(int, int*))dlsym(runtime, "omp_get_place_proc_ids");
  if (!count_places || !count_cpus || !list_cpus) return;
  for (int place = 0; place < count_places(); place++) {
    std::vector<int> numbers(count_cpus(place));
    list_cpus(place, numbers.data());
    cpu_set_t members;
    CPU_ZERO(&members);
    for (int number : numbers) CPU_SET(number, &members);
    if (place == 0 && !CPU_EQUAL(&members, &bound)) return;
    CPU_OR(cpus, cpus, &members);
  }
}

// Those of the main thread and the calling one, before OpenMP bound them. False if the machine has
// more CPUs than a set holds.
inline bool find_process_cpus(cpu_set_t* cpus) {
  cpu_set_t of_main_thread;
  if (sched_getaffinity(getpid(), sizeof(cpu_set_t), &of_main_thread)) return false;
  if (sched_getaffinity(0, sizeof(cpu_set_t), cpus)) return false;
  CPU_OR(cpus, cpus, &of_main_thread);
  bool has_every_cpu = CPU_COUNT(cpus) == sysconf(_SC_NPROCESSORS_ONLN);
  if (has_every_cpu || !is_openmp_binding_requested()) return true;
  for (const std::string& path : loaded_openmp_paths()) {
    if (void* runtime = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
      add_openmp_places(runtime, of_main_thread, cpus);
      dlclose(runtime);
    }
  }
  return true;
}

inline int count_process_cpus() {
  cpu_set_t cpus;
  return find_process_cpus(&cpus) ? CPU_COUNT(&cpus) : 0;
}

// For a thread that the calling one has started. Sandboxes may forbid setting an affinity at all,
// so one that is right already is left alone.
inline void allow_process_cpus(pthread_t thread) {
  cpu_set_t cpus, inherited;
  if (!find_process_cpus(&cpus) || sched_getaffinity(0, sizeof(inherited), &inherited)) return;
  if (!CPU_EQUAL(&cpus, &inherited)) pthread_setaffinity_np(thread, sizeof(cpus), &cpus);
}
