// The built-in vector types, with CUDA's alignments.
#pragma once

#include <ndrange/keywords.h>

#ifdef __cplusplus
#define __ND_MAKE(_T)
#else
#define __ND_MAKE(_T) (_T)
#endif

#define __ND_VECTORS(name, _T)                                                                                         \
    typedef struct name##1 { _T x; } name##1;                                                                          \
    typedef struct __align__(2 * sizeof(_T)) name##2 { _T x, y; } name##2;                                             \
    typedef struct name##3 { _T x, y, z; } name##3;                                                                    \
    typedef struct __align__(sizeof(_T) < 4 ? 4 * sizeof(_T) : 16) name##4 { _T x, y, z, w; } name##4;                 \
    __ND_CONSTEXPR name##1 make_##name##1(_T x) { return __ND_MAKE(name##1){x}; }                                      \
    __ND_CONSTEXPR name##2 make_##name##2(_T x, _T y) { return __ND_MAKE(name##2){x, y}; }                             \
    __ND_CONSTEXPR name##3 make_##name##3(_T x, _T y, _T z) { return __ND_MAKE(name##3){x, y, z}; }                    \
    __ND_CONSTEXPR name##4 make_##name##4(_T x, _T y, _T z, _T w) { return __ND_MAKE(name##4){x, y, z, w}; }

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

typedef struct dim3 {
    unsigned x, y, z;
#ifdef __cplusplus
    __ND_BOTH constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
    __ND_BOTH constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
    __ND_BOTH constexpr operator uint3() const { return {x, y, z}; }
#endif
} dim3;
