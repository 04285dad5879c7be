// Complex numbers as pairs.
#pragma once

#include <cuda_runtime.h>
#include <math.h>

typedef float2 cuFloatComplex, cuComplex;
typedef double2 cuDoubleComplex;

#define __ND_COMPLEX_FUNCTION static __ND_BOTH
#define __ND_COMPLEX(_C, _T, f, make)                                                                                  \
    __ND_COMPLEX_FUNCTION _C make(_T __x, _T __y) { return __ND_MAKE(_C){__x, __y}; }                                  \
    __ND_COMPLEX_FUNCTION _T cuCreal##f(_C a) { return a.x; }                                                          \
    __ND_COMPLEX_FUNCTION _T cuCimag##f(_C a) { return a.y; }                                                          \
    __ND_COMPLEX_FUNCTION _T cuCabs##f(_C a) { return hypot##f(a.x, a.y); }                                            \
    __ND_COMPLEX_FUNCTION _C cuConj##f(_C a) { return make(a.x, -a.y); }                                               \
    __ND_COMPLEX_FUNCTION _C cuCadd##f(_C a, _C b) { return make(a.x + b.x, a.y + b.y); }                              \
    __ND_COMPLEX_FUNCTION _C cuCsub##f(_C a, _C b) { return make(a.x - b.x, a.y - b.y); }                              \
    __ND_COMPLEX_FUNCTION _C cuCmul##f(_C a, _C b) { return make(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }      \
    __ND_COMPLEX_FUNCTION _C cuCfma##f(_C a, _C b, _C c) { return cuCadd##f(cuCmul##f(a, b), c); }                     \
    __ND_COMPLEX_FUNCTION _C cuCdiv##f(_C a, _C b) {                                                                   \
        _T scale = fabs##f(b.x) + fabs##f(b.y); /* keeps the squares in range */                                       \
        _C unit = make(b.x / scale, b.y / scale), top = cuCmul##f(make(a.x / scale, a.y / scale), cuConj##f(unit));    \
        _T norm = unit.x * unit.x + unit.y * unit.y;                                                                   \
        return make(top.x / norm, top.y / norm);                                                                       \
    }
__ND_COMPLEX(cuFloatComplex, float, f, make_cuFloatComplex)
__ND_COMPLEX(cuDoubleComplex, double, , make_cuDoubleComplex)

#define make_cuComplex make_cuFloatComplex
__ND_COMPLEX_FUNCTION cuDoubleComplex cuComplexFloatToDouble(cuComplex a) { return make_cuDoubleComplex(a.x, a.y); }
__ND_COMPLEX_FUNCTION cuComplex cuComplexDoubleToFloat(cuDoubleComplex a) { return make_cuComplex(a.x, a.y); }
#undef __ND_COMPLEX
#undef __ND_COMPLEX_FUNCTION
