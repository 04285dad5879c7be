// CUDA's keywords, and the one function through which these headers reach the compiler.
#pragma once

#define __CUDACC__ 1
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 8
#define __CUDACC_EXTENDED_LAMBDA__ 1
#define __NDRANGE__ 1

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((device))
#define __grid_constant__
#define __forceinline__ __inline__ __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
#define __launch_bounds__(threads, ...) __attribute__((launch_bounds(threads)))
#define __maxnreg__(count)

#define __ND_DEVICE __device__ inline __attribute__((nodebug))
#define __ND_BOTH __host__ __ND_DEVICE

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef long clock_t;
typedef unsigned int uint;
typedef unsigned short ushort;
#ifndef NULL
#define NULL __null
#endif

// Emits what `words` names, applied to `operands`. The first word is one of
//   op.NAME          an operation of the IR; further words are its attributes, as `key=value`
//   MODULE.FUNCTION  a function of ndrange.library; further words are its compile-time arguments
//   NAME             an OpenCL built-in
// A constant string among the operands is one more word. The strings must be written at the call, or be `constexpr`.
template <class Result, class... Operands> __host__ __device__ Result __nd(const char *words, Operands... operands);

namespace __ndrange {

using u64 = unsigned long long;

#ifdef __HIPCC__
using lanes = u64;
#else
using lanes = unsigned;
#endif

template <bool, class Then, class Else> struct choice { using type = Then; };
template <class Then, class Else> struct choice<false, Then, Else> { using type = Else; };
template <bool Condition, class Then, class Else> using choose = typename choice<Condition, Then, Else>::type;

template <bool, class> struct condition {};
template <class T> struct condition<true, T> { using type = T; };
template <bool Condition, class T = void> using only_if = typename condition<Condition, T>::type;

// Keeps a parameter out of deduction, so that its argument is converted.
template <class T> using as = typename condition<true, T>::type;

template <size_t Bytes>
using word = choose<Bytes == 1, unsigned char, choose<Bytes == 2, unsigned short, choose<Bytes == 4, unsigned, u64>>>;

template <class To, class From> __ND_BOTH constexpr To bits(From value) { return __builtin_bit_cast(To, value); }

} // namespace __ndrange
