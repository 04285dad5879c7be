// The tiles of cooperative_groups.h that hold several warps, which meet at counters in shared memory.
#pragma once

namespace cooperative_groups {

// A tile of `size` threads that starts at thread `first` counts its arrivals at `(1024 + first) / size`.
struct __tile_memory {
    unsigned arrivals[32];
    __ndrange::u64 values[32][4];
};
__ND_DEVICE __tile_memory &__tiles() {
    __shared__ __tile_memory memory;
    return memory;
}

// Older GPUs need the program to provide that memory.
template <unsigned _Threads = 1024> struct block_tile_memory {};
template <unsigned _Threads> __ND_DEVICE thread_block this_thread_block(block_tile_memory<_Threads> &) { return {}; }

template <unsigned _Size> class __wide_tile {
    static_assert(_Size <= 1024 && !(_Size & (_Size - 1)), "a tile's size must be a power of two, and at most 1024");
    static constexpr unsigned __warps = _Size / 32;
    static __ND_DEVICE unsigned __warp() { return thread_block::thread_rank() / 32; }
    unsigned __meta_size, __meta_rank;

  public:
    __ND_DEVICE __wide_tile(unsigned meta_size, unsigned meta_rank) : __meta_size(meta_size), __meta_rank(meta_rank) {}

    static __ND_DEVICE unsigned thread_rank() { return thread_block::thread_rank() % _Size; }
    static __ND_DEVICE constexpr unsigned num_threads() { return _Size; }
    static __ND_DEVICE constexpr unsigned size() { return _Size; }
    __ND_DEVICE unsigned meta_group_size() const { return __meta_size; }
    __ND_DEVICE unsigned meta_group_rank() const { return __meta_rank; }

    static __ND_DEVICE void sync() {
        if (thread_block::size() == _Size) return __syncthreads();
        unsigned *arrivals = &__tiles().arrivals[(32 + __warp()) / __warps];
        __syncwarp();
        if (__ndrange::lane() == 0) {
            __threadfence_block();
            unsigned round = atomicAdd_block(arrivals, 1) / __warps;
            while (atomicAdd_block(arrivals, 0) / __warps == round) {}
            __threadfence_block();
        }
        __syncwarp();
    }

    // Folds the values that the tile's warps `first` to `end - 1` have in `lane`. Requires at least one.
    template <class _T, class _Combine>
    static __ND_DEVICE _T __fold(_T value, unsigned lane, unsigned first, unsigned end, _Combine &&combine) {
        auto &values = __tiles().values;
        static_assert(sizeof(_T) <= sizeof values[0], "a tile of several warps exchanges at most 32 bytes");
        if (__ndrange::lane() == lane) __builtin_memcpy(values[__warp()], &value, sizeof(_T));
        sync();
        _T result = value;
        for (unsigned warp = first; warp < end; warp++) {
            __builtin_memcpy(&value, values[(__warp() & -__warps) + warp], sizeof(_T));
            result = warp == first ? value : combine(result, value);
        }
        sync();
        return result;
    }

    // As in CUDA, all threads must name the same rank.
    template <class _T> __ND_DEVICE _T shfl(_T value, unsigned rank) const {
        return __fold(value, rank % 32, rank % _Size / 32, rank % _Size / 32 + 1, [](_T a, _T) { return a; });
    }
    __ND_DEVICE int any(int vote) const {
        return __fold(__any_sync(~0u, vote), 0, 0, __warps, [](int a, int b) { return a | b; });
    }
    __ND_DEVICE int all(int vote) const { return !any(!vote); }
};

} // namespace cooperative_groups
