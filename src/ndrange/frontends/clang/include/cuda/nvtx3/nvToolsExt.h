// NVTX's marks and ranges. They do nothing, as they do under NVIDIA's runtime when no profiler listens.
#pragma once

typedef unsigned long nvtxRangeId_t;

#define __ND_NVTX static __inline__ __attribute__((unused))
__ND_NVTX void nvtxMarkA(const char *__text) { (void)__text; }
__ND_NVTX int nvtxRangePushA(const char *__text) { return (void)__text, -2; }
__ND_NVTX int nvtxRangePop(void) { return -2; }
__ND_NVTX nvtxRangeId_t nvtxRangeStartA(const char *__text) { return (void)__text, 0; }
__ND_NVTX void nvtxRangeEnd(nvtxRangeId_t __range) { (void)__range; }
#undef __ND_NVTX

#define nvtxMark nvtxMarkA
#define nvtxRangePush nvtxRangePushA
#define nvtxRangeStart nvtxRangeStartA
