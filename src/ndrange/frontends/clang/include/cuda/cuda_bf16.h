// Floats of 16 bits with the range of `float`: the upper half of one.
#pragma once

#include <cuda_fp16.h>

namespace __ndrange {

// `near`, or its neighbour if that is odd and `excess`, the exact value less `near`, points to it. Rounding the result
// to fewer bits gives what rounding the exact value would.
template <class _T> __ND_BOTH constexpr float to_odd(float near, _T excess) {
    unsigned word = bits<unsigned>(near);
    bool moves = (excess < 0 || excess > 0) && !(word & 1);
    return bits<float>(moves ? word + ((excess < 0) == (word >> 31) ? 1 : -1) : word);
}

template <class _T> __ND_BOTH constexpr float to_odd(_T x) {
    if constexpr (__is_same(_T, float) || sizeof(_T) < 4) {
        return x;
    } else if constexpr (__is_integral(_T) && sizeof(_T) == 8) {
        bool is_large = (x >> 53) != 0 && (x >> 53) != _T(-1);
        return to_odd(double(is_large ? x & ~_T(2047) | (x & 2047 ? 2048 : 0) : x));
    } else {
        return to_odd(float(x), double(x) - float(x));
    }
}

// Adds `increment` below the bits that are kept.
__ND_BOTH constexpr unsigned short upper_half(float x, unsigned increment) {
    return x != x ? 0x7FFF : (bits<unsigned>(x) + increment) >> 16;
}
__ND_BOTH constexpr unsigned short bfloat_rte(float x) { return upper_half(x, 0x7FFF + (bits<unsigned>(x) >> 16 & 1)); }
__ND_BOTH constexpr unsigned short bfloat_rtz(float x) { return upper_half(x, 0); }
__ND_BOTH constexpr unsigned short bfloat_rtp(float x) { return upper_half(x, x > 0 ? 0xFFFF : 0); }
__ND_BOTH constexpr unsigned short bfloat_rtn(float x) { return upper_half(x, x < 0 ? 0xFFFF : 0); }

} // namespace __ndrange

struct __nv_bfloat16_raw { unsigned short x; };

struct __nv_bfloat16 {
    unsigned short __bits;

    __nv_bfloat16() = default;
    template <class _T, class = __ndrange::only_if<__is_arithmetic(_T)>>
    __ND_BOTH constexpr __nv_bfloat16(_T x) : __bits(__ndrange::bfloat_rte(__ndrange::to_odd(x))) {}
    __ND_BOTH constexpr explicit __nv_bfloat16(__half x) : __nv_bfloat16(float(x)) {}
    __ND_BOTH constexpr __nv_bfloat16(__nv_bfloat16_raw raw) : __bits(raw.x) {}
    __ND_BOTH constexpr operator __nv_bfloat16_raw() const { return {__bits}; }
    __ND_BOTH constexpr operator float() const { return __value(); }
    __ND_BOTH constexpr float __value() const { return __ndrange::bits<float>(unsigned(__bits) << 16); }
    __ND_VOLATILE(__nv_bfloat16, __bits)
};

namespace __ndrange {

// The product is exact in a double, which has room for its exponent too.
__ND_DEVICE __nv_bfloat16 fused(__nv_bfloat16 a, __nv_bfloat16 b, __nv_bfloat16 c) {
#pragma clang fp contract(off)
    double product = double(a.__value()) * b.__value(), sum = product + c.__value(), part = sum - product;
    double lost = (product - (sum - part)) + (c.__value() - part);
    return to_odd(float(sum), (sum - float(sum)) + lost);
}

} // namespace __ndrange

__ND_DEVICE __nv_bfloat16 atomicAdd(__nv_bfloat16 *address, __nv_bfloat16 value) {
    __nv_bfloat16 old, seen;
    seen.__bits = __nd<unsigned short>("op.atomic_load order=relaxed scope=device", &address->__bits);
    do {
        old = seen;
        seen.__bits = atomicCAS(&address->__bits, old.__bits, __nv_bfloat16(old.__value() + value.__value()).__bits);
    } while (seen.__bits != old.__bits);
    return old;
}

#define __ND_H __nv_bfloat16
#define __ND_H2 __nv_bfloat162
#define __ND_NAME(before, after) before##bfloat16##after
#define __ND_ROUND(x, mode) __nv_bfloat16_raw{__ndrange::bfloat_##mode(__ndrange::to_odd(x))}
#include <ndrange/small_float.h>

__ND_BOTH __nv_bfloat162 __bfloat162bfloat162(__nv_bfloat16 x) { return {x, x}; }

typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;

#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7F80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7FFF)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7F7F)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3F80)
#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0)
