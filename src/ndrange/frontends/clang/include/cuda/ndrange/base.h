// Basic types, and the one function through which these headers reach the compiler.
// Template parameters here start with an underscore, since programs define macros such as `N` and `T`.
#pragma once

#include <ndrange/keywords.h>

typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef long clock_t;
typedef unsigned int uint;
typedef unsigned short ushort;
typedef unsigned long ulong;

#define INT_MAX __INT_MAX__
#define INT_MIN (-__INT_MAX__ - 1)
#define UINT_MAX (__INT_MAX__ * 2U + 1U)
#ifndef NULL
#define NULL __null
#endif

// Emits what `words` names, applied to `operands`. The first word is one of
//   op.NAME          an operation of the IR; further words are its attributes, as `key=value`
//   MODULE.FUNCTION  a function of ndrange.library; further words are its compile-time arguments
//   NAME             an OpenCL built-in
// A constant string among the operands is one more word. The strings must be written at the call, or be `constexpr`.
template <class _Result, class... _Operands> __host__ __device__ _Result __nd(const char *words, _Operands... operands);

namespace __ndrange {

using u64 = unsigned long long;

#ifdef __HIPCC__
using lanes = u64;
#else
using lanes = unsigned;
#endif

template <bool, class _Then, class _Else> struct choice { using type = _Then; };
template <class _Then, class _Else> struct choice<false, _Then, _Else> { using type = _Else; };
template <bool _Condition, class _Then, class _Else> using choose = typename choice<_Condition, _Then, _Else>::type;

template <bool, class> struct condition {};
template <class _T> struct condition<true, _T> { using type = _T; };
template <bool _Condition, class _T = void> using only_if = typename condition<_Condition, _T>::type;

// Keeps a parameter out of deduction, so that its argument is converted.
template <class _T> using as = typename condition<true, _T>::type;

template <size_t _Bytes>
using word =
    choose<_Bytes == 1, unsigned char, choose<_Bytes == 2, unsigned short, choose<_Bytes == 4, unsigned, u64>>>;

template <class _To, class _From> __ND_BOTH constexpr _To bits(_From value) { return __builtin_bit_cast(_To, value); }

} // namespace __ndrange
