// The runtime API, with the standard headers that nvcc includes along with it.
#pragma once

#include <ndrange/device.h>

#include <cuda_runtime_api.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <cmath>
#include <cstdlib>
#include <new>

// nvcc gives the host these too.
template <int = 0> inline float rsqrtf(float x) { return 1 / sqrtf(x); }
template <int = 0> inline double rsqrt(double x) { return 1 / sqrt(x); }

template <class _T> cudaError_t cudaMalloc(_T **p, size_t bytes) { return cudaMalloc((void **)p, bytes); }
template <class _T> cudaError_t cudaMallocHost(_T **p, size_t bytes, unsigned flags = 0) {
    return cudaHostAlloc((void **)p, bytes, flags);
}
template <class _T> cudaError_t cudaHostAlloc(_T **p, size_t bytes, unsigned flags) {
    return cudaHostAlloc((void **)p, bytes, flags);
}
template <class _T> cudaError_t cudaHostGetDevicePointer(_T **p, void *host, unsigned flags) {
    return cudaHostGetDevicePointer((void **)p, host, flags);
}
template <class _T> cudaError_t cudaMallocManaged(_T **p, size_t bytes, unsigned flags = cudaMemAttachGlobal) {
    return cudaMallocManaged((void **)p, bytes, flags);
}
template <class _T> cudaError_t cudaMallocPitch(_T **p, size_t *pitch, size_t width, size_t height) {
    return cudaMallocPitch((void **)p, pitch, width, height);
}
template <class _T> cudaError_t cudaMallocAsync(_T **p, size_t bytes, cudaStream_t stream) {
    return cudaMallocAsync((void **)p, bytes, stream);
}
inline cudaError_t cudaEventCreate(cudaEvent_t *event, unsigned flags) {
    return cudaEventCreateWithFlags(event, flags);
}

// CUDA 13 names a place by a location, and earlier releases by a device's number.
inline cudaMemLocation __ndrange_location(int device) {
    return {device == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice, device};
}
inline cudaError_t cudaMemAdvise(const void *p, size_t bytes, cudaMemoryAdvise advice, int device) {
    return cudaMemAdvise(p, bytes, advice, __ndrange_location(device));
}
inline cudaError_t cudaMemPrefetchAsync(const void *p, size_t bytes, int device, cudaStream_t stream = 0) {
    return cudaMemPrefetchAsync(p, bytes, __ndrange_location(device), 0, stream);
}
inline cudaError_t cudaGraphInstantiate(cudaGraphExec_t *made, cudaGraph_t graph, cudaGraphNode_t *, char *, size_t) {
    return cudaGraphInstantiate(made, graph, 0);
}

template <class _T>
cudaError_t cudaMemcpyToSymbol(const _T &symbol, const void *from, size_t bytes, size_t offset = 0,
                               cudaMemcpyKind kind = cudaMemcpyHostToDevice) {
    return cudaMemcpyToSymbol((const void *)&symbol, from, bytes, offset, kind);
}
template <class _T>
cudaError_t cudaMemcpyFromSymbol(void *to, const _T &symbol, size_t bytes, size_t offset = 0,
                                 cudaMemcpyKind kind = cudaMemcpyDeviceToHost) {
    return cudaMemcpyFromSymbol(to, (const void *)&symbol, bytes, offset, kind);
}
template <class _T>
cudaError_t cudaMemcpyToSymbolAsync(const _T &symbol, const void *from, size_t bytes, size_t offset = 0,
                                    cudaMemcpyKind kind = cudaMemcpyHostToDevice, cudaStream_t stream = 0) {
    return cudaMemcpyToSymbolAsync((const void *)&symbol, from, bytes, offset, kind, stream);
}
template <class _T>
cudaError_t cudaMemcpyFromSymbolAsync(void *to, const _T &symbol, size_t bytes, size_t offset = 0,
                                      cudaMemcpyKind kind = cudaMemcpyDeviceToHost, cudaStream_t stream = 0) {
    return cudaMemcpyFromSymbolAsync(to, (const void *)&symbol, bytes, offset, kind, stream);
}
template <class _T> cudaError_t cudaGetSymbolAddress(void **p, const _T &symbol) {
    return cudaGetSymbolAddress(p, (const void *)&symbol);
}
template <class _T> cudaError_t cudaGetSymbolSize(size_t *bytes, const _T &symbol) {
    return cudaGetSymbolSize(bytes, (const void *)&symbol);
}

template <class _F>
cudaError_t cudaLaunchKernel(_F *kernel, dim3 grid, dim3 block, void **args, size_t shared = 0,
                             cudaStream_t stream = 0) {
    return cudaLaunchKernel((const void *)kernel, grid, block, args, shared, stream);
}
template <class _F>
cudaError_t cudaLaunchCooperativeKernel(_F *kernel, dim3 grid, dim3 block, void **args, size_t shared = 0,
                                        cudaStream_t stream = 0) {
    return cudaLaunchCooperativeKernel((const void *)kernel, grid, block, args, shared, stream);
}
template <class _F> cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, _F *kernel) {
    return cudaFuncGetAttributes(attributes, (const void *)kernel);
}
template <class _F> cudaError_t cudaFuncSetAttribute(_F *kernel, cudaFuncAttribute attribute, int value) {
    return cudaFuncSetAttribute((const void *)kernel, attribute, value);
}
template <class _F> cudaError_t cudaFuncSetCacheConfig(_F *kernel, cudaFuncCache config) {
    return cudaFuncSetCacheConfig((const void *)kernel, config);
}
template <class _F>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, _F *kernel, int threads, size_t shared) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, (const void *)kernel, threads, shared);
}
template <class _F>
cudaError_t cudaOccupancyMaxPotentialBlockSize(int *blocks, int *threads, _F *kernel, size_t shared = 0,
                                               int limit = 0) {
    return cudaOccupancyMaxPotentialBlockSize(blocks, threads, (const void *)kernel, shared, limit);
}
