// Integer functions and intrinsics, with those that treat a word as two halves or four bytes.
#pragma once

#include <ndrange/vectors.h>

#define __ND_ORDERED(_T, smaller, larger)                                                                              \
    __ND_BOTH _T min(_T x, _T y) { return smaller(x, y); }                                                             \
    __ND_BOTH _T max(_T x, _T y) { return larger(x, y); }
#define __ND_WHOLE(_T) __ND_ORDERED(_T, __builtin_elementwise_min, __builtin_elementwise_max)
__ND_WHOLE(int) __ND_WHOLE(unsigned) __ND_WHOLE(long) __ND_WHOLE(unsigned long)
__ND_WHOLE(long long) __ND_WHOLE(unsigned long long)
__ND_ORDERED(float, __builtin_fminf, __builtin_fmaxf)
__ND_ORDERED(double, __builtin_fmin, __builtin_fmax)

#define __ND_EXTREME(name)                                                                                             \
    template <class _X, class _Y,                                                                                      \
              class = __ndrange::only_if<__is_arithmetic(_X) && __is_arithmetic(_Y) && !__is_same(_X, _Y)>>            \
    __ND_BOTH auto name(_X x, _Y y) {                                                                                  \
        return name(decltype(x + y)(x), decltype(x + y)(y));                                                           \
    }                                                                                                                  \
    __ND_BOTH unsigned u##name(unsigned x, unsigned y) { return name(x, y); }                                          \
    __ND_BOTH long long ll##name(long long x, long long y) { return name(x, y); }                                      \
    __ND_BOTH unsigned long long ull##name(unsigned long long x, unsigned long long y) { return name(x, y); }
__ND_EXTREME(min) __ND_EXTREME(max)

#define __ND_ONE(_Result, name, _T, words) __ND_DEVICE _Result name(_T x) { return __nd<_T>(words, x); }
#define __ND_TWO(_T, name, words) __ND_DEVICE _T name(_T x, _T y) { return __nd<_T>(words, x, y); }
#define __ND_THREE(_T, name, words) __ND_DEVICE _T name(_T x, _T y, _T z) { return __nd<_T>(words, x, y, z); }

__ND_ONE(int, abs, int, "abs") __ND_ONE(long, abs, long, "abs") __ND_ONE(long long, abs, long long, "abs")
__ND_ONE(long, labs, long, "abs") __ND_ONE(long long, llabs, long long, "abs")
__ND_ONE(int, __clz, int, "op.clz") __ND_ONE(int, __clzll, long long, "op.clz")
__ND_ONE(int, __popc, unsigned, "op.popcount") __ND_ONE(int, __popcll, unsigned long long, "op.popcount")
__ND_ONE(unsigned, __brev, unsigned, "op.reverse_bits")
__ND_ONE(unsigned long long, __brevll, unsigned long long, "op.reverse_bits")
__ND_DEVICE int __ffs(int x) { return x ? __nd<int>("op.ctz", x) + 1 : 0; }
__ND_DEVICE int __ffsll(long long x) { return x ? __nd<long long>("op.ctz", x) + 1 : 0; }
__ND_DEVICE unsigned __fns(unsigned mask, unsigned base, int offset) {
    return __nd<unsigned>("cuda.bits.nth_set", mask, base, offset);
}

__ND_TWO(int, __mulhi, "op.smulhi") __ND_TWO(unsigned, __umulhi, "op.umulhi")
__ND_TWO(long long, __mul64hi, "op.smulhi") __ND_TWO(unsigned long long, __umul64hi, "op.umulhi")
__ND_TWO(int, __mul24, "cuda.bits.mul24") __ND_TWO(unsigned, __umul24, "cuda.bits.mul24")
__ND_TWO(int, __hadd, "hadd") __ND_TWO(unsigned, __uhadd, "hadd")
__ND_TWO(int, __rhadd, "rhadd") __ND_TWO(unsigned, __urhadd, "rhadd")
__ND_DEVICE unsigned __sad(int x, int y, unsigned z) { return __nd<int>("abs_diff", x, y) + z; }
__ND_DEVICE unsigned __usad(unsigned x, unsigned y, unsigned z) { return __nd<unsigned>("abs_diff", x, y) + z; }

__ND_DEVICE unsigned __byte_perm(unsigned x, unsigned y, unsigned selector) {
    return __nd<unsigned>("cuda.bits.permute", x, y, selector & 0x7777);
}
__ND_THREE(unsigned, __funnelshift_l, "cuda.bits.funnel l wrap")
__ND_THREE(unsigned, __funnelshift_lc, "cuda.bits.funnel l clamp")
__ND_THREE(unsigned, __funnelshift_r, "cuda.bits.funnel r wrap")
__ND_THREE(unsigned, __funnelshift_rc, "cuda.bits.funnel r clamp")

#define __ND_DOT(name, _T, _Left, _Right, words)                                                                       \
    __ND_THREE(_T, name, words)                                                                                        \
    __ND_DEVICE _T name(_Left x, _Right y, _T z) { return name(__ndrange::bits<_T>(x), __ndrange::bits<_T>(y), z); }
__ND_DOT(__dp4a, int, char4, char4, "cuda.packed.dot4")
__ND_DOT(__dp4a, unsigned, uchar4, uchar4, "cuda.packed.dot4")
__ND_DOT(__dp2a_lo, int, short2, char4, "cuda.packed.dot2 lo")
__ND_DOT(__dp2a_lo, unsigned, ushort2, uchar4, "cuda.packed.dot2 lo")
__ND_DOT(__dp2a_hi, int, short2, char4, "cuda.packed.dot2 hi")
__ND_DOT(__dp2a_hi, unsigned, ushort2, uchar4, "cuda.packed.dot2 hi")

// `sign` is the letter of the parts' NumPy code.
#define __ND_PARTS(name, function, sign)                                                                               \
    __ND_TWO(unsigned, name##2, "cuda.packed." function " " #sign "2")                                                 \
    __ND_TWO(unsigned, name##4, "cuda.packed." function " " #sign "1")
#define __ND_EITHER_SIGN(name, function) __ND_PARTS(name##s, function, i) __ND_PARTS(name##u, function, u)
#define __ND_COMPARISON(name, test, sign)                                                                              \
    __ND_PARTS(__vcmp##name, "mask " #test, sign) __ND_PARTS(__vset##name, "flag " #test, sign)
#define __ND_ORDER(test) __ND_COMPARISON(test##s, test, i) __ND_COMPARISON(test##u, test, u)
__ND_PARTS(__vadd, "wrapped add", u) __ND_PARTS(__vaddss, "saturated add", i) __ND_PARTS(__vaddus, "saturated add", u)
__ND_PARTS(__vsub, "wrapped sub", u) __ND_PARTS(__vsubss, "saturated sub", i) __ND_PARTS(__vsubus, "saturated sub", u)
__ND_EITHER_SIGN(__vmin, "wrapped min") __ND_EITHER_SIGN(__vmax, "wrapped max")
__ND_EITHER_SIGN(__vabsdiff, "wrapped distance") __ND_EITHER_SIGN(__vsad, "total distance")
__ND_EITHER_SIGN(__vavg, "wrapped mean") __ND_PARTS(__vhaddu, "wrapped half_sum", u)
__ND_COMPARISON(eq, eq, u) __ND_COMPARISON(ne, ne, u) __ND_ORDER(lt) __ND_ORDER(le) __ND_ORDER(gt) __ND_ORDER(ge)

#define __ND_FROM_ZERO(name, function)                                                                                 \
    __ND_DEVICE unsigned name##2(unsigned x) { return __nd<unsigned>("cuda.packed." function " i2", 0u, x); }          \
    __ND_DEVICE unsigned name##4(unsigned x) { return __nd<unsigned>("cuda.packed." function " i1", 0u, x); }
__ND_FROM_ZERO(__vabs, "wrapped distance") __ND_FROM_ZERO(__vabsss, "saturated distance")
__ND_FROM_ZERO(__vneg, "wrapped sub") __ND_FROM_ZERO(__vnegss, "saturated sub")

// The DPX functions. Those with `_relu` give at least zero.
#define __ND_DPX(suffix, _T, add, name, pick)                                                                          \
    __ND_DEVICE _T __vi##name##3_##suffix(_T x, _T y, _T z) { return pick(pick(x, y), z); }                            \
    __ND_DEVICE _T __viadd##name##_##suffix(_T x, _T y, _T z) { return pick(_T(add(x, y)), z); }
#define __ND_RELU(suffix, _T, name, pick, larger)                                                                      \
    __ND_DEVICE _T __vi##name##_##suffix##_relu(_T x, _T y) { return larger(pick(x, y), _T(0)); }                      \
    __ND_DEVICE _T __vi##name##3_##suffix##_relu(_T x, _T y, _T z) {                                                   \
        return larger(__vi##name##3_##suffix(x, y, z), _T(0));                                                         \
    }                                                                                                                  \
    __ND_DEVICE _T __viadd##name##_##suffix##_relu(_T x, _T y, _T z) {                                                 \
        return larger(__viadd##name##_##suffix(x, y, z), _T(0));                                                       \
    }
#define __ND_SUM(x, y) unsigned(x) + unsigned(y)
#define __ND_DPX_ALL(name)                                                                                             \
    __ND_DPX(s32, int, __ND_SUM, name, name)                                                                           \
    __ND_DPX(u32, unsigned, __ND_SUM, name, name)                                                                      \
    __ND_DPX(s16x2, unsigned, __vadd2, name, __v##name##s2)                                                            \
    __ND_DPX(u16x2, unsigned, __vadd2, name, __v##name##u2)                                                            \
    __ND_RELU(s32, int, name, name, max)                                                                               \
    __ND_RELU(s16x2, unsigned, name, __v##name##s2, __vmaxs2)
__ND_DPX_ALL(min) __ND_DPX_ALL(max)
