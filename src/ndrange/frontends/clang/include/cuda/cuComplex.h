// Complex numbers as pairs.
#pragma once

#include <ndrange/device.h>

#define __ND_COMPLEX(name, _T, f)                                                                                      \
    typedef _T##2 name;                                                                                                \
    __ND_BOTH name make_##name(_T real, _T imaginary) { return {real, imaginary}; }                                    \
    __ND_BOTH _T cuCreal##f(name z) { return z.x; }                                                                    \
    __ND_BOTH _T cuCimag##f(name z) { return z.y; }                                                                    \
    __ND_BOTH name cuConj##f(name z) { return {z.x, -z.y}; }                                                           \
    __ND_BOTH name cuCadd##f(name a, name b) { return {a.x + b.x, a.y + b.y}; }                                        \
    __ND_BOTH name cuCsub##f(name a, name b) { return {a.x - b.x, a.y - b.y}; }                                        \
    __ND_BOTH name cuCmul##f(name a, name b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }                \
    __ND_BOTH name cuCfma##f(name a, name b, name c) { return cuCadd##f(cuCmul##f(a, b), c); }                         \
    __ND_BOTH name cuCdiv##f(name a, name b) {                                                                         \
        _T scale = __builtin_fabs##f(b.x) + __builtin_fabs##f(b.y);                                                    \
        name unit = {b.x / scale, b.y / scale}, top = cuCmul##f({a.x / scale, a.y / scale}, cuConj##f(unit));          \
        _T bottom = unit.x * unit.x + unit.y * unit.y;                                                                 \
        return {top.x / bottom, top.y / bottom};                                                                       \
    }                                                                                                                  \
    template <int = 0> __ND_BOTH _T cuCabs##f(name z) { return hypot##f(z.x, z.y); }
__ND_COMPLEX(cuFloatComplex, float, f)
__ND_COMPLEX(cuDoubleComplex, double, )
#undef __ND_COMPLEX

typedef cuFloatComplex cuComplex;
__ND_BOTH cuComplex make_cuComplex(float real, float imaginary) { return {real, imaginary}; }
__ND_BOTH cuDoubleComplex cuComplexFloatToDouble(cuFloatComplex z) { return {z.x, z.y}; }
__ND_BOTH cuFloatComplex cuComplexDoubleToFloat(cuDoubleComplex z) { return {float(z.x), float(z.y)}; }
