// Reductions over a tile or a coalesced group. Every thread receives the result.
#pragma once

#include <cooperative_groups/scan.h>

namespace cooperative_groups {

template <unsigned _Size, class _Parent, class _T, class _Combine>
__ND_DEVICE auto reduce(const thread_block_tile<_Size, _Parent> &tile, _T first, _Combine &&combine) {
    decltype(combine(first, first)) value = first;
    if constexpr (_Size > 32) {
        return tile.__fold(reduce(tiled_partition<32>(tile), value, combine), 0, 0, _Size / 32, combine);
    } else {
        for (unsigned step = _Size / 2; step > 0; step /= 2) value = combine(value, tile.shfl_xor(value, step));
        return value;
    }
}

template <class _T, class _Combine>
__ND_DEVICE auto reduce(const coalesced_group &group, _T first, _Combine &&combine) {
    decltype(combine(first, first)) value = first;
    return __shfl_sync(group.__mask, inclusive_scan(group, value, combine), 31 - __clz(group.__mask));
}

} // namespace cooperative_groups
