// OpenMP with a team of one thread, which is what ignoring its pragmas gives. `_OPENMP` is not defined.
#pragma once

#include <time.h>

#define __ND_OPENMP static __inline__ __attribute__((unused))
__ND_OPENMP int omp_get_thread_num(void) { return 0; }
__ND_OPENMP int omp_get_num_threads(void) { return 1; }
__ND_OPENMP int omp_get_max_threads(void) { return 1; }
__ND_OPENMP int omp_get_num_procs(void) { return 1; }
__ND_OPENMP int omp_in_parallel(void) { return 0; }
__ND_OPENMP void omp_set_num_threads(int __count) { (void)__count; }
__ND_OPENMP void omp_set_dynamic(int __allowed) { (void)__allowed; }
__ND_OPENMP double omp_get_wtime(void) {
    struct timespec __now;
    clock_gettime(CLOCK_MONOTONIC, &__now);
    return __now.tv_sec + 1e-9 * __now.tv_nsec;
}
#undef __ND_OPENMP
