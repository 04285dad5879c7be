// Scans over a tile or a coalesced group, and the operators that scans and reductions take.
#pragma once

#include <cooperative_groups.h>

namespace cooperative_groups {

#define __ND_COMBINER(name, ...)                                                                                       \
    template <class _T> struct name {                                                                                  \
        __ND_DEVICE _T operator()(_T a, _T b) const { return __VA_ARGS__; }                                            \
    };
__ND_COMBINER(plus, a + b) __ND_COMBINER(less, b < a ? b : a) __ND_COMBINER(greater, a < b ? b : a)
__ND_COMBINER(bit_and, a & b) __ND_COMBINER(bit_or, a | b) __ND_COMBINER(bit_xor, a ^ b)
#undef __ND_COMBINER

template <class _Group, class _T, class _Combine = plus<_T>>
__ND_DEVICE _T inclusive_scan(const _Group &group, _T value, _Combine combine = {}) {
    for (unsigned step = 1; step < 32; step *= 2) {
        if (step >= group.size()) break;
        _T before = group.shfl_up(value, step);
        if (group.thread_rank() >= step) value = combine(before, value);
    }
    return value;
}

template <class _Group, class _T, class _Combine = plus<_T>>
__ND_DEVICE _T exclusive_scan(const _Group &group, _T value, _Combine combine = {}) {
    _T before = group.shfl_up(inclusive_scan(group, value, combine), 1);
    return group.thread_rank() ? before : _T{};
}

template <unsigned _Size, class _Parent, class _T, class _Combine = plus<_T>>
__ND_DEVICE _T inclusive_scan(const thread_block_tile<_Size, _Parent, true> &tile, _T value, _Combine combine = {}) {
    _T own = inclusive_scan(tiled_partition<32>(tile), value, combine);
    _T before = tile.__fold(own, 31, 0, tile.thread_rank() / 32, combine);
    return tile.thread_rank() < 32 ? own : combine(before, own);
}

template <unsigned _Size, class _Parent, class _T, class _Combine = plus<_T>>
__ND_DEVICE _T exclusive_scan(const thread_block_tile<_Size, _Parent, true> &tile, _T value, _Combine combine = {}) {
    _T through = inclusive_scan(tile, value, combine), beside = __shfl_up_sync(~0u, through, 1);
    unsigned warp = tile.thread_rank() / 32;
    _T before = tile.__fold(through, 31, warp - (warp > 0), warp, combine);
    return __ndrange::lane() ? beside : warp ? before : _T{};
}

} // namespace cooperative_groups
