// Cooperative groups: the grid, a block, tiles, and any set of a warp's lanes.
#pragma once

#include <ndrange/device.h>

namespace cooperative_groups {

// A block or some lanes of a warp. The grid is not one: a kernel that could wait for it needs a cooperative launch.
class thread_group {
  public:
    __ND_DEVICE thread_group(unsigned size, unsigned rank, unsigned mask)
        : __size(size), __rank(rank), __mask(mask), __is_block(false) {}
    __ND_DEVICE thread_group(unsigned size, unsigned rank) : __size(size), __rank(rank), __mask(0), __is_block(true) {}

    __ND_DEVICE unsigned thread_rank() const { return __rank; }
    __ND_DEVICE unsigned num_threads() const { return __size; }
    __ND_DEVICE unsigned size() const { return __size; }
    __ND_DEVICE void sync() const { __is_block ? __syncthreads() : __syncwarp(__mask); }

    unsigned __size, __rank, __mask;
    bool __is_block;
};

class thread_block : public thread_group {
  public:
    __ND_DEVICE thread_block() : thread_group(num_threads(), thread_rank()) {}

    static __ND_DEVICE unsigned thread_rank() { return __nd<long>("collectives.linear_local_id"); }
    static __ND_DEVICE unsigned num_threads() { return __nd<long>("collectives.group_size"); }
    static __ND_DEVICE unsigned size() { return num_threads(); }
    static __ND_DEVICE void sync() { __syncthreads(); }
    static __ND_DEVICE dim3 group_index() { return blockIdx; }
    static __ND_DEVICE dim3 thread_index() { return threadIdx; }
    static __ND_DEVICE dim3 dim_threads() { return blockDim; }
    static __ND_DEVICE dim3 group_dim() { return blockDim; }
};

class grid_group {
    using u64 = __ndrange::u64;

  public:
    static __ND_DEVICE bool is_valid() { return true; }
    static __ND_DEVICE void sync() { __nd<void>("collectives.grid_barrier"); }
    static __ND_DEVICE u64 block_rank() { return (u64(blockIdx.z) * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }
    static __ND_DEVICE u64 num_blocks() { return u64(gridDim.x) * gridDim.y * gridDim.z; }
    static __ND_DEVICE u64 thread_rank() { return block_rank() * thread_block::size() + thread_block::thread_rank(); }
    static __ND_DEVICE u64 num_threads() { return num_blocks() * thread_block::size(); }
    static __ND_DEVICE u64 size() { return num_threads(); }
    static __ND_DEVICE dim3 block_index() { return blockIdx; }
    static __ND_DEVICE dim3 dim_blocks() { return gridDim; }
    static __ND_DEVICE dim3 group_dim() { return gridDim; }
};

// What tiles and coalesced groups share. `Group` maps ranks to lanes and back.
template <class _Group> class __lanes : public thread_group {
    __ND_DEVICE const _Group &self() const { return static_cast<const _Group &>(*this); }
    unsigned __meta_size, __meta_rank;

  public:
    __ND_DEVICE __lanes(unsigned size, unsigned rank, unsigned mask, unsigned meta_size, unsigned meta_rank)
        : thread_group(size, rank, mask), __meta_size(meta_size), __meta_rank(meta_rank) {}

    __ND_DEVICE void sync() const { __syncwarp(__mask); }
    __ND_DEVICE unsigned meta_group_size() const { return __meta_size; }
    __ND_DEVICE unsigned meta_group_rank() const { return __meta_rank; }
    __ND_DEVICE int any(int vote) const { return __any_sync(__mask, vote); }
    __ND_DEVICE int all(int vote) const { return __all_sync(__mask, vote); }
    __ND_DEVICE unsigned ballot(int vote) const { return self().__ranks(__ballot_sync(__mask, vote)); }
    template <class _T> __ND_DEVICE unsigned match_any(_T value) const {
        return self().__ranks(__match_any_sync(__mask, value));
    }
    template <class _T> __ND_DEVICE unsigned match_all(_T value, int &agree) const {
        return self().__ranks(__match_all_sync(__mask, value, &agree));
    }
};

} // namespace cooperative_groups

#include <ndrange/wide_tiles.h>

namespace cooperative_groups {

template <unsigned _Size, class _Parent = void, bool _IsWide = (_Size > 32)>
class thread_block_tile : public __lanes<thread_block_tile<_Size, _Parent>> {
    static_assert(_Size && !(_Size & (_Size - 1)), "a tile's size must be a power of two");
    static __ND_DEVICE unsigned first() { return __ndrange::lane() & -_Size; }

  public:
    __ND_DEVICE thread_block_tile(unsigned meta_size, unsigned meta_rank)
        : thread_block_tile::__lanes(_Size, thread_rank(), ~0u >> (32 - _Size) << first(), meta_size, meta_rank) {}
    template <class _Other>
    __ND_DEVICE thread_block_tile(const thread_block_tile<_Size, _Other> &tile)
        : thread_block_tile(tile.meta_group_size(), tile.meta_group_rank()) {}

    static __ND_DEVICE unsigned thread_rank() { return __ndrange::lane() & (_Size - 1); }
    static __ND_DEVICE constexpr unsigned num_threads() { return _Size; }
    static __ND_DEVICE constexpr unsigned size() { return _Size; }
    static __ND_DEVICE unsigned __ranks(unsigned lanes) { return lanes >> first(); }

    template <class _T> __ND_DEVICE _T shfl(_T value, int rank) const {
        return __shfl_sync(this->__mask, value, rank, _Size);
    }
    template <class _T> __ND_DEVICE _T shfl_up(_T value, unsigned delta) const {
        return __shfl_up_sync(this->__mask, value, delta, _Size);
    }
    template <class _T> __ND_DEVICE _T shfl_down(_T value, unsigned delta) const {
        return __shfl_down_sync(this->__mask, value, delta, _Size);
    }
    template <class _T> __ND_DEVICE _T shfl_xor(_T value, unsigned bits) const {
        return __shfl_xor_sync(this->__mask, value, bits, _Size);
    }
};

template <unsigned _Size, class _Parent> class thread_block_tile<_Size, _Parent, true> : public __wide_tile<_Size> {
  public:
    using __wide_tile<_Size>::__wide_tile;
    __ND_DEVICE thread_block_tile(const __wide_tile<_Size> &tile) : __wide_tile<_Size>(tile) {}
};

class coalesced_group : public __lanes<coalesced_group> {
  public:
    __ND_DEVICE explicit coalesced_group(unsigned mask, unsigned meta_size = 1, unsigned meta_rank = 0)
        : __lanes(__popc(mask), __popc(mask & ((1u << __ndrange::lane()) - 1)), mask, meta_size, meta_rank) {}
    template <unsigned _Size, class _Parent>
    __ND_DEVICE coalesced_group(const thread_block_tile<_Size, _Parent> &tile)
        : coalesced_group(tile.__mask, tile.meta_group_size(), tile.meta_group_rank()) {}

    __ND_DEVICE unsigned __lane(unsigned rank) const { return __fns(__mask, 0, rank + 1); }
    __ND_DEVICE unsigned __ranks(unsigned lanes) const { return __nd<unsigned>("cuda.bits.compress", lanes, __mask); }

    template <class _T> __ND_DEVICE _T shfl(_T value, unsigned rank) const {
        return __shfl_sync(__mask, value, rank ? __lane(rank % __size) : __ffs(__mask) - 1);
    }
    template <class _T> __ND_DEVICE _T shfl_up(_T value, unsigned delta) const {
        return __shfl_sync(__mask, value, __lane(delta <= __rank ? __rank - delta : __rank));
    }
    template <class _T> __ND_DEVICE _T shfl_down(_T value, unsigned delta) const {
        return __shfl_sync(__mask, value, __lane(delta < __size - __rank ? __rank + delta : __rank));
    }
};

__ND_DEVICE grid_group this_grid() { return {}; }
__ND_DEVICE thread_block this_thread_block() { return {}; }
__ND_DEVICE thread_block_tile<1> this_thread() { return {thread_block::size(), thread_block::thread_rank()}; }
__ND_DEVICE coalesced_group coalesced_threads() { return coalesced_group(__activemask()); }

template <unsigned _Size, class _Parent>
__ND_DEVICE thread_block_tile<_Size, _Parent> tiled_partition(const _Parent &parent) {
    static_assert(!__is_same(_Parent, coalesced_group), "give a coalesced group's tiles their size as an argument");
    if constexpr (_Size > 32 && __is_same(_Parent, thread_block)) {
        __syncthreads();
        if (parent.thread_rank() < 32) __tiles().arrivals[parent.thread_rank()] = 0;
        __syncthreads();
    }
    return {(unsigned(parent.size()) + _Size - 1) / _Size, unsigned(parent.thread_rank()) / _Size};
}

__ND_DEVICE coalesced_group tiled_partition(const coalesced_group &parent, unsigned size) {
    unsigned tile = parent.thread_rank() / size;
    return coalesced_group(__match_any_sync(parent.__mask, tile), (parent.size() + size - 1) / size, tile);
}

__ND_DEVICE thread_group tiled_partition(const thread_group &parent, unsigned size) {
    __nd<void>("op.check kind=assert", "message=a tile's size must be a power of two, and at most 32",
               size - 1 < 32 && !(size & (size - 1)));
    unsigned lane = __ndrange::lane();
    unsigned mask = parent.__is_block ? ~0u >> (32 - size) << (lane & -size)
                                      : unsigned(__match_any_sync(parent.__mask, parent.__rank / size));
    return {min(size, parent.__size - (parent.__rank & -size)), parent.__rank & (size - 1), mask};
}
template <unsigned _Size, class _Parent>
__ND_DEVICE thread_group tiled_partition(const thread_block_tile<_Size, _Parent> &parent, unsigned size) {
    return tiled_partition(thread_group(parent), size);
}

template <class _Group, class _Label>
__ND_DEVICE coalesced_group labeled_partition(const _Group &parent, _Label label) {
    unsigned mask = __match_any_sync(parent.__mask, label), first = __ffs(mask) - 1;
    unsigned leaders = __ballot_sync(parent.__mask, __ndrange::lane() == first);
    return coalesced_group(mask, __popc(leaders), __popc(leaders & ((1u << first) - 1)));
}

template <class _Group> __ND_DEVICE coalesced_group binary_partition(const _Group &parent, bool vote) {
    unsigned ayes = __ballot_sync(parent.__mask, vote), noes = __ballot_sync(parent.__mask, !vote);
    return coalesced_group(vote ? ayes : noes, 2, vote);
}

template <class _Group> __ND_DEVICE void sync(const _Group &group) { group.sync(); }
template <class _Group> __ND_DEVICE void synchronize(const _Group &group) { group.sync(); }
template <class _Group> __ND_DEVICE auto thread_rank(const _Group &group) { return group.thread_rank(); }
template <class _Group> __ND_DEVICE auto group_size(const _Group &group) { return group.size(); }

template <class _Group, class _F, class... _A>
__ND_DEVICE void invoke_one(const _Group &group, _F &&function, _A &&...args) {
    if (group.thread_rank() == 0) function(static_cast<_A &&>(args)...);
}

template <class _Group, class _F, class... _A>
__ND_DEVICE auto invoke_one_broadcast(const _Group &group, _F &&function, _A &&...args) {
    decltype(function(static_cast<_A &&>(args)...)) result{};
    if (group.thread_rank() == 0) result = function(static_cast<_A &&>(args)...);
    return group.shfl(result, 0);
}

} // namespace cooperative_groups
