// What C++ adds to the runtime API: typed pointers, symbols and kernels, and the signatures of CUDA 11 and 13.
#pragma once

#include <cuda_runtime_api.h>

// It leaves no trace in the line table, so a call is known by the program's own line.
#define __ND_OVERLOAD inline __attribute__((always_inline, nodebug)) cudaError_t

template <class _T> __ND_OVERLOAD cudaMalloc(_T **p, size_t bytes) { return cudaMalloc((void **)p, bytes); }
template <class _T> __ND_OVERLOAD cudaMallocHost(_T **p, size_t bytes, unsigned flags = 0) {
    return cudaHostAlloc((void **)p, bytes, flags);
}
template <class _T> __ND_OVERLOAD cudaHostAlloc(_T **p, size_t bytes, unsigned flags) {
    return cudaHostAlloc((void **)p, bytes, flags);
}
template <class _T> __ND_OVERLOAD cudaHostGetDevicePointer(_T **p, void *host, unsigned flags) {
    return cudaHostGetDevicePointer((void **)p, host, flags);
}
template <class _T> __ND_OVERLOAD cudaMallocManaged(_T **p, size_t bytes, unsigned flags = cudaMemAttachGlobal) {
    return cudaMallocManaged((void **)p, bytes, flags);
}
template <class _T> __ND_OVERLOAD cudaMallocPitch(_T **p, size_t *pitch, size_t width, size_t height) {
    return cudaMallocPitch((void **)p, pitch, width, height);
}
template <class _T> __ND_OVERLOAD cudaMallocAsync(_T **p, size_t bytes, cudaStream_t stream) {
    return cudaMallocAsync((void **)p, bytes, stream);
}
template <class _T> __ND_OVERLOAD cudaMallocAsync(_T **p, size_t bytes, cudaMemPool_t pool, cudaStream_t stream) {
    return cudaMallocFromPoolAsync((void **)p, bytes, pool, stream);
}
template <class _T>
__ND_OVERLOAD cudaMallocFromPoolAsync(_T **p, size_t bytes, cudaMemPool_t pool, cudaStream_t stream) {
    return cudaMallocFromPoolAsync((void **)p, bytes, pool, stream);
}
__ND_OVERLOAD cudaEventCreate(cudaEvent_t *event, unsigned flags) { return cudaEventCreateWithFlags(event, flags); }

__ND_OVERLOAD cudaMemAdvise(const void *p, size_t bytes, cudaMemoryAdvise advice, cudaMemLocation location) {
    return cudaMemAdvise_v2(p, bytes, advice, location);
}
__ND_OVERLOAD cudaMemPrefetchAsync(const void *p, size_t bytes, cudaMemLocation location, unsigned flags,
                                   cudaStream_t stream = 0) {
    return cudaMemPrefetchAsync_v2(p, bytes, location, flags, stream);
}
__ND_OVERLOAD cudaGraphInstantiate(cudaGraphExec_t *made, cudaGraph_t graph, cudaGraphNode_t *, char *, size_t) {
    return cudaGraphInstantiate(made, graph, 0);
}
__ND_OVERLOAD cudaGraphExecUpdate(cudaGraphExec_t made, cudaGraph_t graph, cudaGraphNode_t *node,
                                  cudaGraphExecUpdateResult *result) {
    cudaGraphExecUpdateResultInfo info = {};
    cudaError_t status = cudaGraphExecUpdate(made, graph, &info);
    if (node) *node = info.errorNode;
    if (result) *result = info.result;
    return status;
}

template <class _T>
__ND_OVERLOAD cudaMemcpyToSymbol(const _T &symbol, const void *from, size_t bytes, size_t offset = 0,
                                 cudaMemcpyKind kind = cudaMemcpyHostToDevice) {
    return cudaMemcpyToSymbol((const void *)&symbol, from, bytes, offset, kind);
}
template <class _T>
__ND_OVERLOAD cudaMemcpyFromSymbol(void *to, const _T &symbol, size_t bytes, size_t offset = 0,
                                   cudaMemcpyKind kind = cudaMemcpyDeviceToHost) {
    return cudaMemcpyFromSymbol(to, (const void *)&symbol, bytes, offset, kind);
}
template <class _T>
__ND_OVERLOAD cudaMemcpyToSymbolAsync(const _T &symbol, const void *from, size_t bytes, size_t offset = 0,
                                      cudaMemcpyKind kind = cudaMemcpyHostToDevice, cudaStream_t stream = 0) {
    return cudaMemcpyToSymbolAsync((const void *)&symbol, from, bytes, offset, kind, stream);
}
template <class _T>
__ND_OVERLOAD cudaMemcpyFromSymbolAsync(void *to, const _T &symbol, size_t bytes, size_t offset = 0,
                                        cudaMemcpyKind kind = cudaMemcpyDeviceToHost, cudaStream_t stream = 0) {
    return cudaMemcpyFromSymbolAsync(to, (const void *)&symbol, bytes, offset, kind, stream);
}
template <class _T> __ND_OVERLOAD cudaGetSymbolAddress(void **p, const _T &symbol) {
    return cudaGetSymbolAddress(p, (const void *)&symbol);
}
template <class _T> __ND_OVERLOAD cudaGetSymbolSize(size_t *bytes, const _T &symbol) {
    return cudaGetSymbolSize(bytes, (const void *)&symbol);
}

template <class _F>
__ND_OVERLOAD cudaLaunchKernel(_F *kernel, dim3 grid, dim3 block, void **args, size_t shared = 0,
                               cudaStream_t stream = 0) {
    return cudaLaunchKernel((const void *)kernel, grid, block, args, shared, stream);
}
template <class _F>
__ND_OVERLOAD cudaLaunchCooperativeKernel(_F *kernel, dim3 grid, dim3 block, void **args, size_t shared = 0,
                                          cudaStream_t stream = 0) {
    return cudaLaunchCooperativeKernel((const void *)kernel, grid, block, args, shared, stream);
}
template <class... _Parameters>
__ND_OVERLOAD __ndrange_launch(const cudaLaunchConfig_t *config, const void *kernel, _Parameters... arguments) {
    void *args[] = {(void *)&arguments..., nullptr};
    return cudaLaunchKernelExC(config, kernel, args);
}
template <class... _Parameters, class... _Arguments>
__ND_OVERLOAD cudaLaunchKernelEx(const cudaLaunchConfig_t *config, void (*kernel)(_Parameters...),
                                 _Arguments &&...arguments) {
    return __ndrange_launch<_Parameters...>(config, (const void *)kernel, static_cast<_Arguments &&>(arguments)...);
}
template <class _F> __ND_OVERLOAD cudaFuncGetAttributes(cudaFuncAttributes *attributes, _F *kernel) {
    return cudaFuncGetAttributes(attributes, (const void *)kernel);
}
template <class _F> __ND_OVERLOAD cudaFuncSetAttribute(_F *kernel, cudaFuncAttribute attribute, int value) {
    return cudaFuncSetAttribute((const void *)kernel, attribute, value);
}
template <class _F> __ND_OVERLOAD cudaFuncSetCacheConfig(_F *kernel, cudaFuncCache config) {
    return cudaFuncSetCacheConfig((const void *)kernel, config);
}

template <class _F>
__ND_OVERLOAD cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, _F kernel, int threads, size_t shared) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, (const void *)kernel, threads, shared);
}
template <class _F>
__ND_OVERLOAD cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, _F kernel, int threads, size_t shared,
                                                                     unsigned) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, (const void *)kernel, threads, shared);
}

// Each size that is tried is compiled, so this halves the block, and stops at the first that fills a multiprocessor.
template <class _Shared, class _F>
cudaError_t cudaOccupancyMaxPotentialBlockSizeVariableSMem(int *blocks, int *threads, _F kernel, _Shared shared,
                                                           int limit = 0) {
    cudaFuncAttributes attributes;
    cudaDeviceProp device;
    if (cudaError_t status = cudaFuncGetAttributes(&attributes, (const void *)kernel)) return status;
    if (cudaError_t status = cudaGetDeviceProperties(&device, 0)) return status;
    if (!blocks || !threads || limit < 0) return cudaErrorInvalidValue;
    int size = limit && limit < attributes.maxThreadsPerBlock ? limit : attributes.maxThreadsPerBlock;
    *blocks = *threads = 0;
    for (int most = 0; size && most < device.maxThreadsPerMultiProcessor; size = size / 64 * 32) {
        int count;
        cudaError_t status = cudaOccupancyMaxActiveBlocksPerMultiprocessor(&count, kernel, size, shared(size));
        if (status) return status;
        if (count * size > most) most = count * size, *threads = size, *blocks = count * device.multiProcessorCount;
    }
    return cudaSuccess;
}
template <class _F>
cudaError_t cudaOccupancyMaxPotentialBlockSize(int *blocks, int *threads, _F kernel, size_t shared = 0, int limit = 0) {
    return cudaOccupancyMaxPotentialBlockSizeVariableSMem(blocks, threads, kernel, [=](int) { return shared; }, limit);
}

#undef __ND_OVERLOAD
