// IEEE half floats.
#pragma once

#include <ndrange/device.h>

// As templates, these leave the type trivially copyable.
#define __ND_VOLATILE(_T, member)                                                                                      \
    template <int = 0> __ND_BOTH _T(const volatile _T &other) : member(other.member) {}                                \
    template <int = 0> __ND_BOTH _T &operator=(const volatile _T &other) { return member = other.member, *this; }      \
    template <int = 0> __ND_BOTH void operator=(_T other) volatile { member = other.member; }                          \
    __ND_BOTH operator float() const volatile { return _T(*this).__value(); }

struct __half_raw { unsigned short x; };

struct __half {
    _Float16 __x;

    __half() = default;
    template <class _T, class = __ndrange::only_if<__is_arithmetic(_T)>> __ND_BOTH constexpr __half(_T x) : __x(x) {}
    __ND_BOTH constexpr __half(__half_raw raw) : __x(__ndrange::bits<_Float16>(raw)) {}
    __ND_BOTH constexpr operator __half_raw() const { return __ndrange::bits<__half_raw>(__x); }
    __ND_BOTH constexpr operator float() const { return __x; }
    __ND_BOTH constexpr _Float16 __value() const { return __x; }
    __ND_VOLATILE(__half, __x)
};

namespace __ndrange {
__ND_DEVICE __half fused(__half a, __half b, __half c) { return __nd<_Float16>("op.fma", a.__x, b.__x, c.__x); }
} // namespace __ndrange

__ND_DEVICE __half atomicAdd(__half *address, __half value) {
    return __nd<_Float16>("op.atomic_update update=fadd order=relaxed scope=device", address, value.__x);
}

#define __ND_H __half
#define __ND_H2 __half2
#define __ND_NAME(before, after) before##half##after
#define __ND_ROUND(x, mode) __nd<_Float16>("convert_half_" #mode, x)
#include <ndrange/small_float.h>

__ND_BOTH __half2 __half2half2(__half x) { return {x, x}; }

typedef __half half, __nv_half;
typedef __half2 half2, __nv_half2;

#define CUDART_INF_FP16 __ushort_as_half(0x7C00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7FFF)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7BFF)
#define CUDART_ONE_FP16 __ushort_as_half(0x3C00)
#define CUDART_ZERO_FP16 __ushort_as_half(0)
