// The functions of a 16-bit float and of its pairs. cuda_fp16.h and cuda_bf16.h each include this, having defined
//   __ND_H, __ND_H2      the two types
//   __ND_NAME(a, b)      the word for the type, as in `__float2half_rn`, between `a` and `b`
//   __ND_ROUND(x, mode)  a number, rounded to the type in a directed mode, as OpenCL spells it
// The type has `__value()`, a built-in float in which one operation followed by a conversion rounds correctly.

struct __align__(4) __ND_H2 {
    __ND_H x, y;
    __ND_H2() = default;
    __ND_BOTH constexpr __ND_H2(__ND_H x, __ND_H y) : x(x), y(y) {}
};

__ND_BOTH __ND_H __ND_NAME(__float2, )(float x) { return x; }
__ND_BOTH __ND_H __ND_NAME(__double2, )(double x) { return x; }
__ND_BOTH float __ND_NAME(__, 2float)(__ND_H x) { return x; }
__ND_BOTH short __ND_NAME(__, _as_short)(__ND_H x) { return __ndrange::bits<short>(x); }
__ND_BOTH unsigned short __ND_NAME(__, _as_ushort)(__ND_H x) { return __ndrange::bits<unsigned short>(x); }
__ND_BOTH __ND_H __ND_NAME(__short_as_, )(short x) { return __ndrange::bits<__ND_H>(x); }
__ND_BOTH __ND_H __ND_NAME(__ushort_as_, )(unsigned short x) { return __ndrange::bits<__ND_H>(x); }

#define __ND_FROM(name, _T)                                                                                            \
    __ND_BOTH __ND_H __ND_NAME(__##name##2, _rn)(_T x) { return x; }                                                   \
    __ND_DEVICE __ND_H __ND_NAME(__##name##2, _rz)(_T x) { return __ND_ROUND(x, rtz); }                                \
    __ND_DEVICE __ND_H __ND_NAME(__##name##2, _ru)(_T x) { return __ND_ROUND(x, rtp); }                                \
    __ND_DEVICE __ND_H __ND_NAME(__##name##2, _rd)(_T x) { return __ND_ROUND(x, rtn); }
#define __ND_TO(name, _T, word, mode, rounding)                                                                        \
    __ND_DEVICE _T __ND_NAME(__, 2##name##_##mode)(__ND_H x) {                                                         \
        return __nd<_T>("convert_" #word "_sat_" #rounding, float(x));                                                 \
    }
#define __ND_WHOLE_NUMBER(name, _T, word)                                                                              \
    __ND_FROM(name, _T)                                                                                                \
    __ND_TO(name, _T, word, rn, rte) __ND_TO(name, _T, word, rz, rtz)                                                  \
    __ND_TO(name, _T, word, ru, rtp) __ND_TO(name, _T, word, rd, rtn)
__ND_FROM(float, float)
__ND_WHOLE_NUMBER(short, short, short) __ND_WHOLE_NUMBER(ushort, unsigned short, ushort)
__ND_WHOLE_NUMBER(int, int, int) __ND_WHOLE_NUMBER(uint, unsigned, uint)
__ND_WHOLE_NUMBER(ll, long long, long) __ND_WHOLE_NUMBER(ull, unsigned long long, ulong)

__ND_BOTH __ND_H2 __ND_NAME(make_, 2)(__ND_H x, __ND_H y) { return {x, y}; }
__ND_BOTH __ND_H2 __ND_NAME(__halves2, 2)(__ND_H x, __ND_H y) { return {x, y}; }
__ND_BOTH __ND_H2 __ND_NAME(__floats2, 2_rn)(float x, float y) { return {x, y}; }
__ND_BOTH __ND_H2 __ND_NAME(__float2, 2_rn)(float x) { return {x, x}; }
__ND_BOTH __ND_H2 __ND_NAME(__float22, 2_rn)(float2 v) { return {v.x, v.y}; }
__ND_BOTH float2 __ND_NAME(__, 22float2)(__ND_H2 v) { return {v.x, v.y}; }
__ND_BOTH __ND_H __ND_NAME(__low2, )(__ND_H2 v) { return v.x; }
__ND_BOTH __ND_H __ND_NAME(__high2, )(__ND_H2 v) { return v.y; }
__ND_BOTH __ND_H2 __ND_NAME(__low2, 2)(__ND_H2 v) { return {v.x, v.x}; }
__ND_BOTH __ND_H2 __ND_NAME(__high2, 2)(__ND_H2 v) { return {v.y, v.y}; }
__ND_BOTH __ND_H2 __ND_NAME(__lows2, 2)(__ND_H2 a, __ND_H2 b) { return {a.x, b.x}; }
__ND_BOTH __ND_H2 __ND_NAME(__highs2, 2)(__ND_H2 a, __ND_H2 b) { return {a.y, b.y}; }
__ND_BOTH __ND_H2 __lowhigh2highlow(__ND_H2 v) { return {v.y, v.x}; }
__ND_BOTH float __low2float(__ND_H2 v) { return v.x; }
__ND_BOTH float __high2float(__ND_H2 v) { return v.y; }

// Each defines a function, and the same for pairs.
#define __ND_OF_ONE(where, name, paired, ...)                                                                          \
    where __ND_H name(__ND_H a) { return __VA_ARGS__; }                                                                \
    where __ND_H2 paired(__ND_H2 a) { return {name(a.x), name(a.y)}; }
#define __ND_OF_TWO(where, name, paired, ...)                                                                          \
    where __ND_H name(__ND_H a, __ND_H b) { return __VA_ARGS__; }                                                      \
    where __ND_H2 paired(__ND_H2 a, __ND_H2 b) { return {name(a.x, b.x), name(a.y, b.y)}; }
#define __ND_OF_THREE(name, paired, ...)                                                                               \
    __ND_DEVICE __ND_H name(__ND_H a, __ND_H b, __ND_H c) { return __VA_ARGS__; }                                      \
    __ND_DEVICE __ND_H2 paired(__ND_H2 a, __ND_H2 b, __ND_H2 c) { return {name(a.x, b.x, c.x), name(a.y, b.y, c.y)}; }

#define __ND_COMPOUND(_T, op)                                                                                          \
    __ND_BOTH _T &operator op##=(_T &a, _T b) { return a = a op b; }
#define __ND_ARITHMETIC(name, paired, op)                                                                              \
    __ND_OF_TWO(__ND_BOTH, __h##name, paired, a.__value() op b.__value())                                              \
    __ND_OF_TWO(__ND_BOTH, operator op, operator op, __h##name(a, b))                                                  \
    __ND_OF_TWO(__ND_DEVICE, __h##name##_rn, __h##name##2_rn, __nd<float>("op.f" #name, float(a), float(b)))           \
    __ND_OF_TWO(__ND_DEVICE, __h##name##_sat, __h##name##2_sat, __saturatef(__h##name(a, b)))                          \
    __ND_COMPOUND(__ND_H, op) __ND_COMPOUND(__ND_H2, op)
__ND_ARITHMETIC(add, __hadd2, +) __ND_ARITHMETIC(sub, __hsub2, -)
__ND_ARITHMETIC(mul, __hmul2, *) __ND_ARITHMETIC(div, __h2div, /)

__ND_OF_ONE(__ND_BOTH, __hneg, __hneg2, -a.__value())
__ND_OF_ONE(__ND_BOTH, operator-, operator-, __hneg(a))
__ND_OF_ONE(__ND_BOTH, operator+, operator+, a)
__ND_OF_ONE(__ND_BOTH, __habs, __habs2, __builtin_elementwise_abs(a.__value()))
__ND_OF_TWO(__ND_BOTH, __hmin, __hmin2, min(float(a), float(b)))
__ND_OF_TWO(__ND_BOTH, __hmax, __hmax2, max(float(a), float(b)))
__ND_OF_TWO(__ND_BOTH, __hmin_nan, __hmin2_nan, __builtin_elementwise_minimum(float(a), float(b)))
__ND_OF_TWO(__ND_BOTH, __hmax_nan, __hmax2_nan, __builtin_elementwise_maximum(float(a), float(b)))
__ND_OF_THREE(__hfma, __hfma2, __ndrange::fused(a, b, c))
__ND_OF_THREE(__hfma_sat, __hfma2_sat, __saturatef(__hfma(a, b, c)))
__ND_OF_THREE(__hfma_relu, __hfma2_relu, __hmax_nan(__hfma(a, b, c), __ND_H(0)))
__ND_DEVICE __ND_H2 __hcmadd(__ND_H2 a, __ND_H2 b, __ND_H2 c) {
    return {__hfma(-a.y, b.y, __hfma(a.x, b.x, c.x)), __hfma(a.y, b.x, __hfma(a.x, b.y, c.y))};
}
__ND_BOTH __ND_H &operator++(__ND_H &a) { return a += __ND_H(1); }
__ND_BOTH __ND_H &operator--(__ND_H &a) { return a -= __ND_H(1); }
__ND_BOTH __ND_H operator++(__ND_H &a, int) { __ND_H old = a; return ++a, old; }
__ND_BOTH __ND_H operator--(__ND_H &a, int) { __ND_H old = a; return --a, old; }

#define __ND_FUNCTION(name) __ND_OF_ONE(__ND_DEVICE, h##name, h2##name, name##f(a))
__ND_FUNCTION(sqrt) __ND_FUNCTION(rsqrt) __ND_FUNCTION(sin) __ND_FUNCTION(cos) __ND_FUNCTION(tanh)
__ND_FUNCTION(exp) __ND_FUNCTION(exp2) __ND_FUNCTION(exp10) __ND_FUNCTION(log) __ND_FUNCTION(log2) __ND_FUNCTION(log10)
__ND_FUNCTION(ceil) __ND_FUNCTION(floor) __ND_FUNCTION(rint) __ND_FUNCTION(trunc)
__ND_OF_ONE(__ND_DEVICE, hrcp, h2rcp, 1 / float(a))

// A name that ends in `u` is true for NaN.
#define __ND_COMPARES(name, ...)                                                                                       \
    __ND_BOTH bool __h##name(__ND_H left, __ND_H right) { float a = left, b = right; return __VA_ARGS__; }             \
    __ND_BOTH __ND_H2 __h##name##2(__ND_H2 a, __ND_H2 b) { return {__h##name(a.x, b.x), __h##name(a.y, b.y)}; }        \
    __ND_BOTH bool __hb##name##2(__ND_H2 a, __ND_H2 b) { return __h##name(a.x, b.x) & __h##name(a.y, b.y); }           \
    __ND_BOTH unsigned __h##name##2_mask(__ND_H2 a, __ND_H2 b) {                                                       \
        return __h##name(a.x, b.x) * 0xFFFFu | __h##name(a.y, b.y) * 0xFFFF0000u;                                      \
    }
#define __ND_OPERATOR(name, op, ...)                                                                                   \
    __ND_COMPARES(name, a op b)                                                                                        \
    __ND_BOTH bool operator op(__ND_H a, __ND_H b) { return __h##name(a, b); }                                         \
    __ND_BOTH bool operator op(__ND_H2 a, __ND_H2 b) { return __hb##name##2(a, b); }
__ND_OPERATOR(eq, ==) __ND_OPERATOR(lt, <) __ND_OPERATOR(le, <=) __ND_OPERATOR(gt, >) __ND_OPERATOR(ge, >=)
__ND_OPERATOR(neu, !=) __ND_COMPARES(ne, (a < b) | (a > b)) __ND_COMPARES(equ, !((a < b) | (a > b)))
__ND_COMPARES(ltu, !(a >= b)) __ND_COMPARES(leu, !(a > b)) __ND_COMPARES(gtu, !(a <= b)) __ND_COMPARES(geu, !(a < b))
__ND_BOTH bool __hisnan(__ND_H a) { return a != a; }
__ND_BOTH __ND_H2 __hisnan2(__ND_H2 a) { return __hneu2(a, a); }
__ND_BOTH int __hisinf(__ND_H a) { return __builtin_isinf_sign(float(a)); }

__ND_DEVICE __ND_H2 atomicAdd(__ND_H2 *p, __ND_H2 v) { return {atomicAdd(&p->x, v.x), atomicAdd(&p->y, v.y)}; }

#undef __ND_H
#undef __ND_H2
#undef __ND_NAME
#undef __ND_ROUND
