// The copy behind each `memcpy_async`. A thread has done its share when it returns.
#pragma once

#include <ndrange/device.h>

namespace cuda {

template <size_t Align> struct aligned_size_t {
    static constexpr size_t align = Align;
    size_t value;
    __ND_BOTH constexpr explicit aligned_size_t(size_t bytes) : value(bytes) {}
    __ND_BOTH constexpr operator size_t() const { return value; }
};

} // namespace cuda

namespace __ndrange {

template <class T> constexpr size_t alignment_of = alignof(T);
template <> constexpr size_t alignment_of<void> = 1;
template <size_t Align> constexpr size_t alignment_of<cuda::aligned_size_t<Align>> = Align;

struct alone {
    static __ND_DEVICE unsigned thread_rank() { return 0; }
    static __ND_DEVICE unsigned size() { return 1; }
};

template <class Group, class T, class Size> __ND_DEVICE void copy(const Group &group, T *to, const void *from, Size size) {
    constexpr size_t align = __is_class(Size) ? alignment_of<Size> : alignment_of<T>, step = align < 16 ? align : 16;
    struct alignas(step) Piece { char bytes[step]; };
    size_t bytes = size, pieces = bytes / step;
    for (size_t i = group.thread_rank(); i < pieces; i += group.size()) ((Piece *)to)[i] = ((const Piece *)from)[i];
    if (bytes % step && group.thread_rank() == 0) memcpy((Piece *)to + pieces, (const Piece *)from + pieces, bytes % step);
}

} // namespace __ndrange
