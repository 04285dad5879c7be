// The built-in vector types, with CUDA's alignments.
#pragma once

#include <ndrange/base.h>

#define __ND_VECTORS(name, T)                                                                                          \
    struct name##1 { T x; };                                                                                           \
    struct __align__(2 * sizeof(T)) name##2 { T x, y; };                                                               \
    struct name##3 { T x, y, z; };                                                                                     \
    struct __align__(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };                                    \
    __ND_BOTH constexpr name##1 make_##name##1(T x) { return {x}; }                                                    \
    __ND_BOTH constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }                                            \
    __ND_BOTH constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                                    \
    __ND_BOTH constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

__ND_VECTORS(char, signed char)
__ND_VECTORS(uchar, unsigned char)
__ND_VECTORS(short, short)
__ND_VECTORS(ushort, unsigned short)
__ND_VECTORS(int, int)
__ND_VECTORS(uint, unsigned)
__ND_VECTORS(long, long)
__ND_VECTORS(ulong, unsigned long)
__ND_VECTORS(longlong, long long)
__ND_VECTORS(ulonglong, unsigned long long)
__ND_VECTORS(float, float)
__ND_VECTORS(double, double)
#undef __ND_VECTORS

struct dim3 {
    unsigned x, y, z;
    __ND_BOTH constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
    __ND_BOTH constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
    __ND_BOTH constexpr operator uint3() const { return {x, y, z}; }
};
