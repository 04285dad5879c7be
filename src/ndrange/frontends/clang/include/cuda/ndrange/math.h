// The math API, and the intrinsics for floats. They overload the host's functions, so they come before <cmath>.
#pragma once

#include <ndrange/base.h>

#define INFINITY (__builtin_inff())
#define NAN (__builtin_nanf(""))
#define HUGE_VALF (__builtin_inff())
#define HUGE_VAL (__builtin_inf())
#define M_E 2.7182818284590452354
#define M_LN2 0.69314718055994530942
#define M_LOG2E 1.4426950408889634074
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440

#ifdef __NDRANGE_FAST_MATH__
#define __ND_FAST "native_"
#else
#define __ND_FAST
#endif

// Defines `namef`, and `name` for float and for double. Its parameters and its result are written in terms of `_T`.
#define __ND_FOR(_Type, name, _Result, parameters, ...)                                                                \
    __ND_DEVICE _Result(_Type) name parameters(_Type) { using _T = _Type; return __VA_ARGS__; }
#define __ND_REAL(name, ...)                                                                                           \
    __ND_FOR(float, name##f, __VA_ARGS__) __ND_FOR(float, name, __VA_ARGS__) __ND_FOR(double, name, __VA_ARGS__)
#define __ND_SAME(_T) _T
#define __ND_VOID(_T) void
#define __ND_INT(_T) int
#define __ND_LONG(_T) long
#define __ND_LONG_LONG(_T) long long
#define __ND_X(_T) (_T x)
#define __ND_XY(_T) (_T x, _T y)
#define __ND_XYZ(_T) (_T x, _T y, _T z)
#define __ND_XYZW(_T) (_T x, _T y, _T z, _T w)
#define __ND_X_N(_T) (_T x, int n)
#define __ND_X_LONG(_T) (_T x, long n)
#define __ND_N_X(_T) (int n, _T x)
#define __ND_X_OUT(_T) (_T x, _T *out)
#define __ND_X_COUNT(_T) (_T x, int *out)
#define __ND_XY_COUNT(_T) (_T x, _T y, int *out)
#define __ND_X_PAIR(_T) (_T x, _T *sine, _T *cosine)
#define __ND_SIDES(_T) (int count, const _T *sides)

// As in C++, integers and mixed arguments are taken as doubles.
#define __ND_UNARY(name, ...)                                                                                          \
    __ND_REAL(name, __ND_SAME, __ND_X, __nd<_T>(__VA_ARGS__, x))                                                       \
    template <class _X> __ND_DEVICE __ndrange::only_if<__is_integral(_X), double> name(_X x) { return name(double(x)); }
#define __ND_BINARY(name, words)                                                                                       \
    __ND_REAL(name, __ND_SAME, __ND_XY, __nd<_T>(words, x, y))                                                         \
    template <class _X, class _Y>                                                                                      \
    __ND_DEVICE __ndrange::only_if<__is_arithmetic(_X) && __is_arithmetic(_Y), double> name(_X x, _Y y) {              \
        return name(double(x), double(y));                                                                             \
    }
#define __ND_MATH(name) __ND_UNARY(name, "math." #name)
#define __ND_QUICK(name)                                                                                               \
    __ND_UNARY(name, "math." __ND_FAST #name)                                                                          \
    __ND_DEVICE float __##name##f(float x) { return __nd<float>("math.native_" #name, x); }

__ND_MATH(acos) __ND_MATH(acosh) __ND_MATH(asin) __ND_MATH(asinh) __ND_MATH(atan) __ND_MATH(atanh)
__ND_MATH(cosh) __ND_MATH(sinh) __ND_MATH(tanh) __ND_MATH(cospi) __ND_MATH(sinpi)
__ND_MATH(cbrt) __ND_MATH(rcbrt) __ND_MATH(exp2) __ND_MATH(expm1) __ND_MATH(log1p) __ND_MATH(logb) __ND_MATH(round)
__ND_MATH(erf) __ND_MATH(erfc) __ND_MATH(erfcinv) __ND_MATH(erfcx) __ND_MATH(erfinv)
__ND_MATH(normcdf) __ND_MATH(normcdfinv) __ND_MATH(lgamma) __ND_MATH(tgamma)
__ND_MATH(j0) __ND_MATH(j1) __ND_MATH(y0) __ND_MATH(y1) __ND_MATH(cyl_bessel_i0) __ND_MATH(cyl_bessel_i1)
__ND_QUICK(cos) __ND_QUICK(sin) __ND_QUICK(tan)
__ND_QUICK(exp) __ND_QUICK(exp10) __ND_QUICK(log) __ND_QUICK(log2) __ND_QUICK(log10)
__ND_UNARY(sqrt, "op.sqrt") __ND_UNARY(rsqrt, "op.rsqrt") __ND_UNARY(fabs, "op.fabs")
__ND_UNARY(ceil, "op.ceil") __ND_UNARY(floor, "op.floor") __ND_UNARY(trunc, "op.ftrunc")
__ND_UNARY(rint, "op.rint") __ND_UNARY(nearbyint, "op.rint")

__ND_BINARY(atan2, "math.atan2") __ND_BINARY(fdim, "math.fdim") __ND_BINARY(fmod, "math.fmod")
__ND_BINARY(hypot, "math.hypot") __ND_BINARY(rhypot, "math.rhypot") __ND_BINARY(nextafter, "math.nextafter")
__ND_BINARY(pow, "math.pow") __ND_BINARY(remainder, "math.remainder")
__ND_BINARY(copysign, "op.copysign") __ND_BINARY(fmax, "op.fmax") __ND_BINARY(fmin, "op.fmin")
__ND_DEVICE float pow(float x, int n) { return __nd<float>("math.pown", x, n); }
__ND_DEVICE double pow(double x, int n) { return __nd<double>("math.pown", x, n); }

__ND_REAL(fma, __ND_SAME, __ND_XYZ, __nd<_T>("op.fma", x, y, z))
template <class _X, class _Y, class _Z>
__ND_DEVICE __ndrange::only_if<__is_arithmetic(_X) && __is_arithmetic(_Y) && __is_arithmetic(_Z), double>
fma(_X x, _Y y, _Z z) {
    return fma(double(x), double(y), double(z));
}
__ND_REAL(norm3d, __ND_SAME, __ND_XYZ, __nd<_T>("math.hypot", x, y, z))
__ND_REAL(rnorm3d, __ND_SAME, __ND_XYZ, __nd<_T>("math.rhypot", x, y, z))
__ND_REAL(norm4d, __ND_SAME, __ND_XYZW, __nd<_T>("math.hypot", x, y, z, w))
__ND_REAL(rnorm4d, __ND_SAME, __ND_XYZW, __nd<_T>("math.rhypot", x, y, z, w))
__ND_REAL(norm, __ND_SAME, __ND_SIDES, __nd<_T>("cuda.floats.norm", count, sides))
__ND_REAL(rnorm, __ND_SAME, __ND_SIDES, _T(1) / norm(count, sides))
__ND_REAL(jn, __ND_SAME, __ND_N_X, __nd<_T>("math.jn", n, x))
__ND_REAL(yn, __ND_SAME, __ND_N_X, __nd<_T>("math.yn", n, x))
__ND_REAL(ldexp, __ND_SAME, __ND_X_N, __nd<_T>("math.ldexp", x, n))
__ND_REAL(scalbn, __ND_SAME, __ND_X_N, __nd<_T>("math.ldexp", x, n))
__ND_REAL(scalbln, __ND_SAME, __ND_X_LONG, __nd<_T>("math.ldexp", x, n))
__ND_REAL(frexp, __ND_SAME, __ND_X_COUNT, __nd<_T>("frexp", x, out))
__ND_REAL(modf, __ND_SAME, __ND_X_OUT, __nd<_T>("modf", x, out))
__ND_REAL(remquo, __ND_SAME, __ND_XY_COUNT, __nd<_T>("remquo", x, y, out))
__ND_REAL(sincos, __ND_VOID, __ND_X_PAIR, void(*sine = __nd<_T>("sincos", x, cosine)))
__ND_REAL(sincospi, __ND_VOID, __ND_X_PAIR, void((*sine = sinpi(x), *cosine = cospi(x))))
__ND_REAL(ilogb, __ND_INT, __ND_X, x != x ? -__INT_MAX__ - 1 : __nd<int>("math.ilogb", x))
__ND_REAL(lrint, __ND_LONG, __ND_X, __nd<long>("op.fptosi", rint(x)))
__ND_REAL(lround, __ND_LONG, __ND_X, __nd<long>("op.fptosi", round(x)))
__ND_REAL(llrint, __ND_LONG_LONG, __ND_X, lrint(x))
__ND_REAL(llround, __ND_LONG_LONG, __ND_X, lround(x))
__ND_DEVICE float nanf(const char *) { return NAN; }
__ND_DEVICE double nan(const char *) { return NAN; }

#define __ND_TEST(name)                                                                                                \
    __ND_DEVICE bool name(float x) { return __nd<bool>("relational." #name, x); }                                      \
    __ND_DEVICE bool name(double x) { return __nd<bool>("relational." #name, x); }                                     \
    template <class _X> __ND_DEVICE __ndrange::only_if<__is_integral(_X), bool> name(_X x) { return name(double(x)); }
__ND_TEST(isfinite) __ND_TEST(isinf) __ND_TEST(isnan) __ND_TEST(isnormal) __ND_TEST(signbit)
__ND_DEVICE int __isnanf(float x) { return isnan(x); }
__ND_DEVICE int __isinff(float x) { return isinf(x); }
__ND_DEVICE int __finitef(float x) { return isfinite(x); }
__ND_DEVICE float abs(float x) { return fabs(x); }
__ND_DEVICE double abs(double x) { return fabs(x); }

__ND_DEVICE float __fdividef(float x, float y) { return __nd<float>("math.native_divide", x, y); }
__ND_DEVICE float fdividef(float x, float y) { return x / y; }
__ND_DEVICE float __powf(float x, float y) { return __nd<float>("math.native_powr", x, y); }
__ND_DEVICE float __exp2f(float x) { return __nd<float>("math.native_exp2", x); }
__ND_DEVICE float __tanhf(float x) { return tanhf(x); }
__ND_DEVICE void __sincosf(float x, float *sine, float *cosine) { *sine = __sinf(x), *cosine = __cosf(x); }
__ND_DEVICE float __saturatef(float x) { return fminf(x > 0 ? x : 0, 1); }
__ND_DEVICE float __frsqrt_rn(float x) { return __nd<float>("cuda.floats.rsqrt_nearest", x); }

// These never fuse with a neighbour.
#define __ND_ROUNDED(prefix, _T, mode)                                                                                 \
    __ND_DEVICE _T prefix##add_##mode(_T x, _T y) { return __nd<_T>("cuda.floats.add " #mode, x, y); }                 \
    __ND_DEVICE _T prefix##sub_##mode(_T x, _T y) { return __nd<_T>("cuda.floats.add " #mode, x, -y); }                \
    __ND_DEVICE _T prefix##mul_##mode(_T x, _T y) { return __nd<_T>("cuda.floats.mul " #mode, x, y); }                 \
    __ND_DEVICE _T prefix##div_##mode(_T x, _T y) { return __nd<_T>("cuda.floats.div " #mode, x, y); }                 \
    __ND_DEVICE _T prefix##rcp_##mode(_T x) { return __nd<_T>("cuda.floats.div " #mode, _T(1), x); }                   \
    __ND_DEVICE _T prefix##sqrt_##mode(_T x) { return __nd<_T>("cuda.floats.sqrt " #mode, x); }
#define __ND_CONVERT(name, _From, _To, words) __ND_DEVICE _To name(_From x) { return __nd<_To>("convert_" words, x); }
#define __ND_WITH_INTEGER(_F, name, _I, word, mode, rounding)                                                          \
    __ND_CONVERT(__##_F##2##name##_##mode, _F, _I, #word "_sat_" #rounding)                                            \
    __ND_CONVERT(__##name##2##_F##_##mode, _I, _F, #_F "_" #rounding)
#define __ND_WITH_INTEGERS(_F, ...)                                                                                    \
    __ND_WITH_INTEGER(_F, int, int, int, __VA_ARGS__)                                                                  \
    __ND_WITH_INTEGER(_F, uint, unsigned, uint, __VA_ARGS__)                                                           \
    __ND_WITH_INTEGER(_F, ll, long long, long, __VA_ARGS__)                                                            \
    __ND_WITH_INTEGER(_F, ull, unsigned long long, ulong, __VA_ARGS__)
#define __ND_MODE(mode, rounding)                                                                                      \
    __ND_ROUNDED(__f, float, mode)                                                                                     \
    __ND_ROUNDED(__d, double, mode)                                                                                    \
    __ND_FOR(float, __fmaf_##mode, __ND_SAME, __ND_XYZ, __nd<_T>("cuda.floats.fma " #mode, x, y, z))                   \
    __ND_FOR(float, __fmaf_ieee_##mode, __ND_SAME, __ND_XYZ, __fmaf_##mode(x, y, z))                                   \
    __ND_FOR(double, __fma_##mode, __ND_SAME, __ND_XYZ, __nd<_T>("cuda.floats.fma " #mode, x, y, z))                   \
    __ND_CONVERT(__double2float_##mode, double, float, "float_" #rounding)                                             \
    __ND_WITH_INTEGERS(float, mode, rounding)                                                                          \
    __ND_WITH_INTEGERS(double, mode, rounding)
__ND_MODE(rn, rte) __ND_MODE(rz, rtz) __ND_MODE(ru, rtp) __ND_MODE(rd, rtn)

#define __ND_BITS(name, _From, _To) __ND_DEVICE _To name(_From x) { return __nd<_To>("op.bitcast", x); }
__ND_BITS(__float_as_int, float, int) __ND_BITS(__int_as_float, int, float)
__ND_BITS(__float_as_uint, float, unsigned) __ND_BITS(__uint_as_float, unsigned, float)
__ND_BITS(__double_as_longlong, double, long long) __ND_BITS(__longlong_as_double, long long, double)
__ND_DEVICE int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
__ND_DEVICE int __double2loint(double x) { return __double_as_longlong(x); }
__ND_DEVICE double __hiloint2double(int high, int low) {
    return __longlong_as_double(__ndrange::u64(high) << 32 | unsigned(low));
}
