// CUDA's keywords. Plain C and C++ may use them too, where they mean nothing.
#pragma once

#define __NDRANGE__ 1

#ifdef __CUDA__
#define __CUDACC__ 1
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 8
#define __CUDACC_EXTENDED_LAMBDA__ 1
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __launch_bounds__(threads, ...) __attribute__((launch_bounds(threads)))
#else
#define __host__
#define __device__
#define __global__
#define __shared__
#define __constant__
#define __launch_bounds__(...)
#endif

// The runtime tells managed variables by their section, and keeps the host's copy equal to the device's.
#if defined __CUDA__ && !defined __CUDA_ARCH__
#define __managed__ __attribute__((device, section("ndrange_managed")))
#else
#define __managed__ __device__
#endif

#define __grid_constant__
#define __forceinline__ __inline__ __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
#define __maxnreg__(count)

#define __ND_DEVICE __device__ inline __attribute__((nodebug))
#define __ND_BOTH __host__ __ND_DEVICE

#ifdef __cplusplus
#define __ND_CONSTEXPR __ND_BOTH constexpr
#else
#define __ND_CONSTEXPR static __inline__
#endif

typedef __SIZE_TYPE__ size_t;
