// What HIP's device code has beyond CUDA's.
#pragma once

#include <ndrange/device.h>

#define __HIP_PLATFORM_NVIDIA__ 1
#define HIP_VERSION_MAJOR 6
#define HIP_VERSION_MINOR 4
#define HIP_VERSION 60400000
#ifdef __CUDA_ARCH__
#define __HIP_DEVICE_COMPILE__ 1
#endif

#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z

__ND_DEVICE unsigned __lane_id() { return __ndrange::lane(); }
__ND_DEVICE long long wall_clock64() { return __nd<long long>("op.clock"); }

namespace __ndrange {

template <class _V> constexpr bool is_vector = false;
#define __ND_VECTOR(name)                                                                                              \
    template <> constexpr bool is_vector<name##1> = true;                                                              \
    template <> constexpr bool is_vector<name##2> = true;                                                              \
    template <> constexpr bool is_vector<name##3> = true;                                                              \
    template <> constexpr bool is_vector<name##4> = true;
__ND_VECTOR(char) __ND_VECTOR(uchar) __ND_VECTOR(short) __ND_VECTOR(ushort) __ND_VECTOR(int) __ND_VECTOR(uint)
__ND_VECTOR(long) __ND_VECTOR(ulong) __ND_VECTOR(longlong) __ND_VECTOR(ulonglong) __ND_VECTOR(float) __ND_VECTOR(double)
#undef __ND_VECTOR

// The vector among two operands, of which the other is the same or a number.
template <class _A, class _B>
using vector_of =
    only_if<is_vector<_A> ? __is_same(_A, _B) || __is_arithmetic(_B) : is_vector<_B> && __is_arithmetic(_A),
            choose<is_vector<_A>, _A, _B>>;

template <class _V, class _A, class _B, class _F> __ND_BOTH _V each(_A a, _B b, _F function) {
    using _T = decltype(_V::x);
    _V result{};
    for (unsigned i = 0; i < sizeof(_V) / sizeof(_T); i++) {
        auto part = [i](auto &operand) {
            if constexpr (__is_class(__typeof__(operand))) return ((_T *)&operand)[i];
            else return _T(operand);
        };
        ((_T *)&result)[i] = function(part(a), part(b));
    }
    return result;
}

} // namespace __ndrange

// HIP's vectors have arithmetic, element by element.
#define __ND_ELEMENTWISE(op)                                                                                           \
    template <class _A, class _B, class _V = __ndrange::vector_of<_A, _B>> __ND_BOTH _V operator op(_A a, _B b) {      \
        return __ndrange::each<_V>(a, b, [](auto x, auto y) { return x op y; });                                       \
    }                                                                                                                  \
    template <class _A, class _B, class = __ndrange::vector_of<_A, _B>> __ND_BOTH _A &operator op##=(_A &a, _B b) {    \
        return a = a op b;                                                                                             \
    }
__ND_ELEMENTWISE(+) __ND_ELEMENTWISE(-) __ND_ELEMENTWISE(*) __ND_ELEMENTWISE(/) __ND_ELEMENTWISE(%)
__ND_ELEMENTWISE(&) __ND_ELEMENTWISE(|) __ND_ELEMENTWISE(^) __ND_ELEMENTWISE(<<) __ND_ELEMENTWISE(>>)
#undef __ND_ELEMENTWISE

template <class _V> __ND_BOTH __ndrange::vector_of<_V, _V> operator-(_V v) {
    return __ndrange::each<_V>(v, v, [](auto x, auto) { return -x; });
}
template <class _V, class = __ndrange::vector_of<_V, _V>> __ND_BOTH bool operator==(_V a, _V b) {
    bool same = true;
    __ndrange::each<_V>(a, b, [&](auto x, auto y) { return same &= x == y; });
    return same;
}
template <class _V, class = __ndrange::vector_of<_V, _V>> __ND_BOTH bool operator!=(_V a, _V b) { return !(a == b); }
