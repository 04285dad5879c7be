// Loads and stores with cache hints, address spaces, and the C and C++ functions that device code has for memory.
#pragma once

#include <ndrange/base.h>

#define __ND_LOAD(name) template <class _T> __ND_DEVICE _T name(const _T *address) { return *address; }
#define __ND_STORE(name) template <class _T> __ND_DEVICE void name(_T *address, __ndrange::as<_T> v) { *address = v; }
__ND_LOAD(__ldg) __ND_LOAD(__ldca) __ND_LOAD(__ldcs) __ND_LOAD(__ldlu)
__ND_STORE(__stwb) __ND_STORE(__stcg) __ND_STORE(__stcs) __ND_STORE(__stwt)
#undef __ND_LOAD
#undef __ND_STORE

// These two pass by the first cache, and programs count on that to see the writes of other blocks.
template <class _T> __ND_DEVICE _T __ldcv(const _T *address) {
    using _Word = __ndrange::word<alignof(_T) < 8 ? alignof(_T) : 8>;
    struct { _Word words[sizeof(_T) / sizeof(_Word)]; } copy;
    for (unsigned i = 0; i < sizeof(_T) / sizeof(_Word); i++) copy.words[i] = ((const volatile _Word *)address)[i];
    return __ndrange::bits<_T>(copy);
}
template <class _T> __ND_DEVICE _T __ldcg(const _T *address) { return __ldcv(address); }

__ND_DEVICE unsigned __isGlobal(const void *address) { return __nd<bool>("op.in_space space=global", address); }
__ND_DEVICE unsigned __isShared(const void *address) { return __nd<bool>("op.in_space space=local", address); }
__ND_DEVICE unsigned __isLocal(const void *address) { return __nd<bool>("op.in_space space=private", address); }

__ND_DEVICE size_t __cvta_generic_to_global(const void *address) { return size_t(address); }
__ND_DEVICE void *__cvta_global_to_generic(size_t address) { return (void *)address; }
__ND_DEVICE size_t __cvta_generic_to_shared(const void *address) {
    size_t offset;
    asm("cvta.to.shared.u64 %0, %1;" : "=l"(offset) : "l"(address));
    return offset;
}
__ND_DEVICE void *__cvta_shared_to_generic(size_t offset) {
    void *address;
    asm("cvta.shared.u64 %0, %1;" : "=l"(address) : "l"(offset));
    return address;
}

__ND_DEVICE void *memcpy(void *to, const void *from, size_t bytes) { return __builtin_memcpy(to, from, bytes); }
__ND_DEVICE void *memset(void *to, int byte, size_t bytes) { return __builtin_memset(to, byte, bytes); }

#ifndef NDRANGE_HEAP_BYTES
#define NDRANGE_HEAP_BYTES (8 << 20)
#endif

namespace __ndrange {

// A template, so that only a program that allocates has a heap.
template <size_t _Bytes> __ND_DEVICE u64 *heap() {
    alignas(16) static u64 words[_Bytes / 8];
    return words;
}

} // namespace __ndrange

__ND_DEVICE void *malloc(size_t bytes) {
    return __nd<void *>("cuda.heap.allocate", __ndrange::heap<NDRANGE_HEAP_BYTES>(), size_t(NDRANGE_HEAP_BYTES), bytes);
}
__ND_DEVICE void free(void *block) {
    __nd<void>("cuda.heap.release", __ndrange::heap<NDRANGE_HEAP_BYTES>(), block);
}

#define __ND_ALLOCATORS(new, delete)                                                                                   \
    __ND_DEVICE void *operator new(size_t bytes) { return malloc(bytes); }                                             \
    __ND_DEVICE void *operator new(size_t, void *place) noexcept { return place; }                                     \
    __ND_DEVICE void operator delete(void *block) noexcept { free(block); }                                            \
    __ND_DEVICE void operator delete(void *block, size_t) noexcept { free(block); }                                    \
    __ND_DEVICE void operator delete(void *, void *) noexcept {}
__ND_ALLOCATORS(new, delete)
__ND_ALLOCATORS(new[], delete[])
#undef __ND_ALLOCATORS
