// The atomic functions. All are relaxed; the suffixes `_block` and `_system` choose another scope than the device.
#pragma once

#include <ndrange/vectors.h>

#define __ND_UPDATE(name, _T, update, scope)                                                                           \
    __ND_DEVICE _T name(_T *address, _T value) {                                                                       \
        return __nd<_T>("op.atomic_update order=relaxed update=" #update " scope=" #scope, address, value);            \
    }
#define __ND_INTEGER(suffix, scope, _T, sign)                                                                          \
    __ND_UPDATE(atomicAdd##suffix, _T, add, scope)                                                                     \
    __ND_UPDATE(atomicSub##suffix, _T, sub, scope)                                                                     \
    __ND_UPDATE(atomicExch##suffix, _T, exchange, scope)                                                               \
    __ND_UPDATE(atomicMin##suffix, _T, sign##min, scope)                                                               \
    __ND_UPDATE(atomicMax##suffix, _T, sign##max, scope)                                                               \
    __ND_UPDATE(atomicAnd##suffix, _T, and, scope)                                                                     \
    __ND_UPDATE(atomicOr##suffix, _T, or, scope)                                                                       \
    __ND_UPDATE(atomicXor##suffix, _T, xor, scope)                                                                     \
    __ND_COMPARE(suffix, scope, _T)
#define __ND_COMPARE(suffix, where, _T)                                                                                \
    __ND_DEVICE _T atomicCAS##suffix(_T *address, _T expected, _T value) {                                             \
        return __nd<_T>("op.atomic_cas order=relaxed scope=" #where, address, expected, value);                        \
    }
// The elements of a vector are each atomic by themselves.
#define __ND_ATOMICS(suffix, scope)                                                                                    \
    __ND_INTEGER(suffix, scope, int, s)                                                                                \
    __ND_INTEGER(suffix, scope, unsigned, u)                                                                           \
    __ND_INTEGER(suffix, scope, long long, s)                                                                          \
    __ND_INTEGER(suffix, scope, unsigned long long, u)                                                                 \
    __ND_COMPARE(suffix, scope, unsigned short)                                                                        \
    __ND_UPDATE(atomicInc##suffix, unsigned, wrap_inc, scope)                                                          \
    __ND_UPDATE(atomicDec##suffix, unsigned, wrap_dec, scope)                                                          \
    __ND_UPDATE(atomicAdd##suffix, float, fadd, scope)                                                                 \
    __ND_UPDATE(atomicAdd##suffix, double, fadd, scope)                                                                \
    __ND_UPDATE(atomicExch##suffix, float, exchange, scope)                                                            \
    __ND_DEVICE float2 atomicAdd##suffix(float2 *p, float2 v) {                                                        \
        return {atomicAdd##suffix(&p->x, v.x), atomicAdd##suffix(&p->y, v.y)};                                         \
    }                                                                                                                  \
    __ND_DEVICE float4 atomicAdd##suffix(float4 *p, float4 v) {                                                        \
        return {atomicAdd##suffix(&p->x, v.x), atomicAdd##suffix(&p->y, v.y), atomicAdd##suffix(&p->z, v.z),           \
                atomicAdd##suffix(&p->w, v.w)};                                                                        \
    }

// CUDA lacks a few of these overloads, and programs define them. A template gives way to such a definition.
#pragma push_macro("__ND_DEVICE")
#undef __ND_DEVICE
#define __ND_DEVICE template <int = 0> __device__ inline __attribute__((nodebug))
__ND_ATOMICS(, device)
__ND_ATOMICS(_block, group)
__ND_ATOMICS(_system, system)
#ifdef __HIPCC__
__ND_INTEGER(, device, unsigned long, u)
__ND_UPDATE(atomicExch, double, exchange, device)
__ND_UPDATE(atomicMin, float, fmin, device) __ND_UPDATE(atomicMin, double, fmin, device)
__ND_UPDATE(atomicMax, float, fmax, device) __ND_UPDATE(atomicMax, double, fmax, device)
__ND_UPDATE(unsafeAtomicAdd, float, fadd, device) __ND_UPDATE(unsafeAtomicAdd, double, fadd, device)
#endif
#pragma pop_macro("__ND_DEVICE")

#undef __ND_ATOMICS
#undef __ND_COMPARE
#undef __ND_INTEGER
#undef __ND_UPDATE
