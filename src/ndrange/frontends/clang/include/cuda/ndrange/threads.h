// Where a thread is, and what it does together with others: barriers, fences and the warp functions.
#pragma once

#include <ndrange/base.h>
#include <ndrange/vectors.h>

#define __ND_AXIS(op, axis, dim)                                                                                       \
    static __ND_DEVICE unsigned __##axis() { return __nd<long>("op." #op " dim=" #dim); }                              \
    __declspec(property(get = __##axis)) unsigned axis;
#define __ND_POSITION(name, op)                                                                                        \
    struct __ndrange_##name {                                                                                          \
        __ND_AXIS(op, x, 0) __ND_AXIS(op, y, 1) __ND_AXIS(op, z, 2)                                                    \
        __ND_DEVICE operator uint3() const { return {x, y, z}; }                                                       \
        __ND_DEVICE operator dim3() const { return {x, y, z}; }                                                        \
    };                                                                                                                 \
    static constexpr __device__ __ndrange_##name name{};

__ND_POSITION(threadIdx, local_id)
__ND_POSITION(blockIdx, group_id)
__ND_POSITION(blockDim, local_size)
__ND_POSITION(gridDim, num_groups)
#undef __ND_POSITION
#undef __ND_AXIS

constexpr int warpSize = 32;

namespace __ndrange {

__ND_DEVICE unsigned lane() { return __nd<long>("collectives.lane"); }

// Applies `move` to each word of a value of any type.
template <class _T, class _Move> __ND_DEVICE _T by_words(_T value, _Move move) {
    if constexpr (__is_arithmetic(_T)) {
        return move(value);
    } else {
        using _Word = word<sizeof(_T) % 4 == 0 ? 4 : sizeof(_T) % 2 == 0 ? 2 : 1>;
        _Word words[sizeof(_T) / sizeof(_Word)];
        __builtin_memcpy(words, &value, sizeof(_T));
        for (unsigned i = 0; i < sizeof(_T) / sizeof(_Word); i++) words[i] = move(words[i]);
        __builtin_memcpy(&value, words, sizeof(_T));
        return value;
    }
}

} // namespace __ndrange

// `__syncthreads` is one of clang's own built-ins.
__ND_DEVICE int __syncthreads_count(int vote) { return __nd<int>("collectives.group_sum", int(vote != 0)); }
__ND_DEVICE int __syncthreads_and(int vote) { return __nd<int>("work_group_all", vote); }
__ND_DEVICE int __syncthreads_or(int vote) { return __nd<int>("work_group_any", vote); }
__ND_DEVICE void __syncwarp(__ndrange::lanes mask = ~0u) { __nd<void>("op.sub_group_barrier", __ndrange::u64(mask)); }
__ND_DEVICE void __threadfence_block() { __nd<void>("op.fence order=seq_cst scope=group"); }
__ND_DEVICE void __threadfence() { __nd<void>("op.fence order=seq_cst scope=device"); }
__ND_DEVICE void __threadfence_system() { __nd<void>("op.fence order=seq_cst scope=system"); }

__ND_DEVICE __ndrange::lanes __activemask() { return __nd<__ndrange::u64>("op.active_mask"); }
__ND_DEVICE __ndrange::lanes __nd_path_mask() { return __nd<__ndrange::u64>("op.active_mask rejoins"); }
__ND_DEVICE __ndrange::lanes __ballot_sync(__ndrange::lanes mask, int vote) {
    return __nd<__ndrange::u64>("op.ballot", __ndrange::u64(mask), vote != 0);
}
__ND_DEVICE int __any_sync(__ndrange::lanes mask, int vote) { return __ballot_sync(mask, vote) != 0; }
__ND_DEVICE int __all_sync(__ndrange::lanes mask, int vote) { return __ballot_sync(mask, !vote) == 0; }
__ND_DEVICE int __uni_sync(__ndrange::lanes mask, int vote) { return __all_sync(mask, vote) | !__any_sync(mask, vote); }
__ND_DEVICE __ndrange::lanes __ballot(int vote) { return __ballot_sync(__nd_path_mask(), vote); }
__ND_DEVICE int __any(int vote) { return __any_sync(__nd_path_mask(), vote); }
__ND_DEVICE int __all(int vote) { return __all_sync(__nd_path_mask(), vote); }

// The hardware reads five bits of `lane`. The forms without a mask are those of HIP and of CUDA 8.
#define __ND_SHUFFLE(name, function)                                                                                   \
    template <class _T> __ND_DEVICE _T name##_sync(__ndrange::lanes mask, _T value, int lane, int width = warpSize) {  \
        return __ndrange::by_words(value, [=](auto part) {                                                             \
            return __nd<decltype(part)>("collectives." #function, part, lane & 31, width, __ndrange::u64(mask));       \
        });                                                                                                            \
    }                                                                                                                  \
    template <class _T> __ND_DEVICE _T name(_T value, int lane, int width = warpSize) {                                \
        return name##_sync(__nd_path_mask(), value, lane, width);                                                      \
    }
__ND_SHUFFLE(__shfl, shuffle)
__ND_SHUFFLE(__shfl_up, shuffle_up)
__ND_SHUFFLE(__shfl_down, shuffle_down)
__ND_SHUFFLE(__shfl_xor, shuffle_xor)
#undef __ND_SHUFFLE

template <class _T> __ND_DEVICE __ndrange::lanes __match_any_sync(__ndrange::lanes mask, _T value) {
    using namespace __ndrange;
    return __nd<unsigned>("cuda.warp.match_any", +bits<word<sizeof(_T)>>(value), unsigned(mask));
}
template <class _T> __ND_DEVICE __ndrange::lanes __match_all_sync(__ndrange::lanes mask, _T value, int *agree) {
    *agree = __match_any_sync(mask, value) == __ballot_sync(mask, true);
    return *agree ? mask : 0;
}

#define __ND_REDUCE(name, _T, function)                                                                                \
    __ND_DEVICE _T __reduce_##name##_sync(__ndrange::lanes mask, _T value) {                                           \
        return __nd<_T>("cuda.warp.reduce " #function, value, unsigned(mask));                                         \
    }
__ND_REDUCE(add, int, add) __ND_REDUCE(add, unsigned, add)
__ND_REDUCE(min, int, smin) __ND_REDUCE(min, unsigned, umin)
__ND_REDUCE(max, int, smax) __ND_REDUCE(max, unsigned, umax)
__ND_REDUCE(and, unsigned, and) __ND_REDUCE(or, unsigned, or) __ND_REDUCE(xor, unsigned, xor)
#undef __ND_REDUCE

__ND_DEVICE long long clock64() { return __nd<long long>("cuda.clocks.cycles"); }
__ND_DEVICE clock_t clock() { return unsigned(clock64()); }
__ND_DEVICE void __nanosleep(unsigned nanoseconds) { __nd<void>("cuda.clocks.sleep", nanoseconds); }
__ND_DEVICE void __trap() { __builtin_trap(); }

extern "C" __device__ int printf(const char *format, ...) __attribute__((format(printf, 1, 2)));
