// The copy behind each `memcpy_async`. A thread has done its share when it returns.
#pragma once

#include <ndrange/device.h>

namespace cuda {

template <size_t _Align> struct aligned_size_t {
    static constexpr size_t align = _Align;
    size_t value;
    __ND_BOTH constexpr explicit aligned_size_t(size_t bytes) : value(bytes) {}
    __ND_BOTH constexpr operator size_t() const { return value; }
};

} // namespace cuda

namespace __ndrange {

template <class _T> constexpr size_t alignment_of = alignof(_T);
template <> constexpr size_t alignment_of<void> = 1;
template <size_t _Align> constexpr size_t alignment_of<cuda::aligned_size_t<_Align>> = _Align;

struct alone {
    static __ND_DEVICE unsigned thread_rank() { return 0; }
    static __ND_DEVICE unsigned size() { return 1; }
};

template <class _Group, class _T, class _Size>
__ND_DEVICE void copy(const _Group &group, _T *to, const void *from, _Size size) {
    constexpr size_t align = __is_class(_Size) ? alignment_of<_Size> : alignment_of<_T>, step = align < 16 ? align : 16;
    struct alignas(step) _Piece { char bytes[step]; };
    size_t bytes = size, pieces = bytes / step;
    for (size_t i = group.thread_rank(); i < pieces; i += group.size()) ((_Piece *)to)[i] = ((const _Piece *)from)[i];
    if (bytes % step && group.thread_rank() == 0)
        memcpy((_Piece *)to + pieces, (const _Piece *)from + pieces, bytes % step);
}

} // namespace __ndrange
