// Warp-wide matrix products over PTX's `mma`, which is tensor cores on CUDA and shuffles elsewhere.
//
// A fragment is a list of tiles of 8 rows and 4 words, in which lane `4 * row + column` holds one word of each. Rows
// run along M for A, and along N for B. A tile of an accumulator has 8 by 8 elements, two to a lane.
#pragma once

#include <cuda_bf16.h>

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
namespace precision { struct tf32; }
enum layout_t { mem_row_major, mem_col_major };

template <class _Use, int _M, int _N, int _K, class _T, class _Layout = void> struct fragment {
    using element_type = __ndrange::choose<__is_same(_T, precision::tf32), float, _T>;
    using storage_element_type = element_type;
    static_assert(_M * _N == 256 && _M % 8 == 0 && _N % 8 == 0 && _K % 8 == 0 && sizeof(element_type) <= 4,
                  "fragments are 16x16, 32x8 or 8x32, of half, bfloat16, tf32 or bytes, with sums in 16 or 32 bits");

    static constexpr bool __is_sum = __is_same(_Use, accumulator);
    static constexpr int __rows = __is_same(_Use, matrix_b) ? _N : _M, __columns = __is_sum ? _N : _K;
    static constexpr int __run = __is_sum ? 2 : 4 / sizeof(element_type), __across = __columns / (4 * __run);
    static constexpr int num_elements = __rows * __columns / 32, num_storage_elements = num_elements;

    alignas(4) element_type x[num_elements];

    // Where element `i` lies in a matrix whose rows, as tiles count them, are contiguous or not.
    static __ND_DEVICE int __offset(int i, unsigned stride, bool by_rows) {
        int tile = i / __run, lane = __ndrange::lane();
        int row = tile / __across * 8 + lane / 4, column = (tile % __across * 4 + lane % 4) * __run + i % __run;
        return by_rows ? row * int(stride) + column : column * int(stride) + row;
    }

    // Tiles past the last row are zero.
    __ND_DEVICE unsigned __word(int down, int across) const {
        unsigned word = 0;
        if (down < __rows / 8) __builtin_memcpy(&word, x + (down * __across + across) * __run, 4);
        return word;
    }
};

template <class _Fragment> __ND_DEVICE void fill_fragment(_Fragment &f, const typename _Fragment::element_type &value) {
    for (int i = 0; i < f.num_elements; i++) f.x[i] = value;
}

template <class _Use, int _M, int _N, int _K, class _T, class _Layout>
__ND_DEVICE void load_matrix_sync(fragment<_Use, _M, _N, _K, _T, _Layout> &f,
                                  const typename fragment<_Use, _M, _N, _K, _T, _Layout>::element_type *from,
                                  unsigned stride) {
    static_assert(!__is_same(_Use, accumulator), "loading an accumulator takes its layout");
    constexpr bool by_rows = __is_same(_Layout, row_major) == __is_same(_Use, matrix_a);
    struct alignas(4) _Word { unsigned char bytes[4]; };
    __syncwarp();
    for (int i = 0; i < f.num_elements; i += by_rows ? f.__run : 1) {
        if constexpr (by_rows) *(_Word *)(f.x + i) = *(const _Word *)(from + f.__offset(i, stride, true));
        else f.x[i] = from[f.__offset(i, stride, false)];
    }
}

template <int _M, int _N, int _K, class _T>
__ND_DEVICE void load_matrix_sync(fragment<accumulator, _M, _N, _K, _T> &f, const _T *from, unsigned stride,
                                  layout_t layout) {
    __syncwarp();
    for (int i = 0; i < f.num_elements; i++) f.x[i] = from[f.__offset(i, stride, layout == mem_row_major)];
}

template <int _M, int _N, int _K, class _T>
__ND_DEVICE void store_matrix_sync(_T *to, const fragment<accumulator, _M, _N, _K, _T> &f, unsigned stride,
                                   layout_t layout) {
    __syncwarp();
    for (int i = 0; i < f.num_elements; i++) to[f.__offset(i, stride, layout == mem_row_major)] = f.x[i];
    __syncwarp();
}

// Adds to 16 by 8 sums the product of two tiles of A and one of B.
template <class _T, class _Sum> __ND_DEVICE void __multiply(_Sum (&c)[4], unsigned top, unsigned bottom, unsigned b) {
#define __ND_MMA(type, shape, types, constraint)                                                                       \
    if constexpr (__is_same(_T, type))                                                                                 \
        asm("mma.sync.aligned." shape ".row.col." types " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"         \
            : constraint(c[0]), constraint(c[1]), constraint(c[2]), constraint(c[3])                                   \
            : "r"(top), "r"(bottom), "r"(b));
    __ND_MMA(__half, "m16n8k8", "f32.f16.f16.f32", "+f")
    __ND_MMA(__nv_bfloat16, "m16n8k8", "f32.bf16.bf16.f32", "+f")
    __ND_MMA(precision::tf32, "m16n8k4", "f32.tf32.tf32.f32", "+f")
    __ND_MMA(signed char, "m16n8k16", "s32.s8.s8.s32", "+r")
    __ND_MMA(unsigned char, "m16n8k16", "s32.u8.u8.s32", "+r")
#undef __ND_MMA
}

template <int _M, int _N, int _K, class _D, class _T, class _LayoutA, class _LayoutB, class _C>
__ND_DEVICE void
mma_sync(fragment<accumulator, _M, _N, _K, _D> &d, const fragment<matrix_a, _M, _N, _K, _T, _LayoutA> &a,
         const fragment<matrix_b, _M, _N, _K, _T, _LayoutB> &b, const fragment<accumulator, _M, _N, _K, _C> &c) {
    constexpr bool is_whole = __is_same(_T, signed char) || __is_same(_T, unsigned char);
    static_assert(is_whole || __is_same(_T, __half) || __is_same(_T, __nv_bfloat16) || __is_same(_T, precision::tf32),
                  "the factors must be of half, __nv_bfloat16, precision::tf32, signed char or unsigned char");
    using _Sum = __ndrange::choose<is_whole, int, float>;
    for (int tile = 0; tile < (_M + 15) / 16 * (_N / 8); tile++) {
        int down = tile / (_N / 8) * 2, across = tile % (_N / 8), top = 2 * (down * (_N / 8) + across),
            bottom = top + _N / 4;
        _Sum sums[4] = {_Sum(c.x[top]), _Sum(c.x[top + 1])};
        if constexpr (_M > 8) sums[2] = c.x[bottom], sums[3] = c.x[bottom + 1];
        for (int k = 0; k < a.__across; k++)
            __multiply<_T>(sums, a.__word(down, k), a.__word(down + 1, k), b.__word(across, k));
        d.x[top] = sums[0], d.x[top + 1] = sums[1];
        if constexpr (_M > 8) d.x[bottom] = sums[2], d.x[bottom + 1] = sums[3];
    }
}

// Rounds to nearest, halves away from zero.
__ND_DEVICE float __float_to_tf32(float x) {
    return isfinite(x) ? __uint_as_float((__float_as_uint(x) + 0x1000) & ~0x1FFF) : x;
}

} // namespace nvcuda::wmma
