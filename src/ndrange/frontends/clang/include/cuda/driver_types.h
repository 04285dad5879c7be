// The types and constants of the runtime API, for C and C++. The numbers are NVIDIA's.
#pragma once

#include <ndrange/api_tables.h>
#include <ndrange/vectors.h>

#define __DRIVER_TYPES_H__ // programs test for it
#define CUDART_VERSION 12080
#define CUDART_CB
#define CUDARTAPI

#define __ND_ENUMERATOR(name, number, more) name = number,
typedef enum cudaError { __ND_ERRORS(__ND_ENUMERATOR) } cudaError_t;
typedef enum cudaDeviceAttr { __ND_ATTRIBUTES(__ND_ENUMERATOR) } cudaDeviceAttr;
#undef __ND_ENUMERATOR

typedef struct CUstream_st *cudaStream_t;
typedef struct CUevent_st *cudaEvent_t;
typedef struct CUgraph_st *cudaGraph_t;
typedef struct CUgraphExec_st *cudaGraphExec_t;
typedef struct CUgraphNode_st *cudaGraphNode_t;
typedef struct CUmemPoolHandle_st *cudaMemPool_t;
typedef struct cudaArray *cudaArray_t;
typedef void (*cudaHostFn_t)(void *__data);
typedef void (*cudaStreamCallback_t)(cudaStream_t __stream, cudaError_t __status, void *__data);

#define cudaStreamLegacy ((cudaStream_t)1)
#define cudaStreamPerThread ((cudaStream_t)2)
#define cudaCpuDeviceId (-1)
#define cudaInvalidDeviceId (-2)

#define cudaStreamDefault 0
#define cudaStreamNonBlocking 1
#define cudaEventDefault 0
#define cudaEventBlockingSync 1
#define cudaEventDisableTiming 2
#define cudaEventRecordDefault 0
#define cudaEventWaitDefault 0
#define cudaHostAllocDefault 0
#define cudaHostAllocPortable 1
#define cudaHostAllocMapped 2
#define cudaHostAllocWriteCombined 4
#define cudaHostRegisterDefault 0
#define cudaHostRegisterPortable 1
#define cudaHostRegisterMapped 2
#define cudaHostRegisterReadOnly 8
#define cudaMemAttachGlobal 1
#define cudaMemAttachHost 2
#define cudaMemAttachSingle 4
#define cudaDeviceScheduleAuto 0
#define cudaDeviceScheduleSpin 1
#define cudaDeviceScheduleYield 2
#define cudaDeviceScheduleBlockingSync 4
#define cudaDeviceBlockingSync 4
#define cudaDeviceScheduleMask 7
#define cudaDeviceMapHost 8
#define cudaDeviceLmemResizeToMax 16
#define cudaOccupancyDefault 0
#define cudaOccupancyDisableCachingOverride 1

#define __ND_ENUM(name, ...) typedef enum name { __VA_ARGS__ } name;
__ND_ENUM(cudaMemcpyKind, cudaMemcpyHostToHost, cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost,
          cudaMemcpyDeviceToDevice, cudaMemcpyDefault)
__ND_ENUM(cudaMemoryType, cudaMemoryTypeUnregistered, cudaMemoryTypeHost, cudaMemoryTypeDevice, cudaMemoryTypeManaged)
__ND_ENUM(cudaMemoryAdvise, cudaMemAdviseSetReadMostly = 1, cudaMemAdviseUnsetReadMostly,
          cudaMemAdviseSetPreferredLocation, cudaMemAdviseUnsetPreferredLocation, cudaMemAdviseSetAccessedBy,
          cudaMemAdviseUnsetAccessedBy)
__ND_ENUM(cudaMemLocationType, cudaMemLocationTypeInvalid, cudaMemLocationTypeDevice, cudaMemLocationTypeHost,
          cudaMemLocationTypeHostNuma, cudaMemLocationTypeHostNumaCurrent)
__ND_ENUM(cudaMemPoolAttr, cudaMemPoolReuseFollowEventDependencies = 1, cudaMemPoolReuseAllowOpportunistic,
          cudaMemPoolReuseAllowInternalDependencies, cudaMemPoolAttrReleaseThreshold, cudaMemPoolAttrReservedMemCurrent,
          cudaMemPoolAttrUsedMemCurrent = 7)
__ND_ENUM(cudaMemAccessFlags, cudaMemAccessFlagsProtNone, cudaMemAccessFlagsProtRead,
          cudaMemAccessFlagsProtReadWrite = 3)
__ND_ENUM(cudaLimit, cudaLimitStackSize, cudaLimitPrintfFifoSize, cudaLimitMallocHeapSize,
          cudaLimitMaxL2FetchGranularity = 5, cudaLimitPersistingL2CacheSize)
__ND_ENUM(cudaComputeMode, cudaComputeModeDefault, cudaComputeModeExclusive, cudaComputeModeProhibited,
          cudaComputeModeExclusiveProcess)
__ND_ENUM(cudaFuncCache, cudaFuncCachePreferNone, cudaFuncCachePreferShared, cudaFuncCachePreferL1,
          cudaFuncCachePreferEqual)
__ND_ENUM(cudaSharedMemConfig, cudaSharedMemBankSizeDefault, cudaSharedMemBankSizeFourByte,
          cudaSharedMemBankSizeEightByte)
__ND_ENUM(cudaFuncAttribute, cudaFuncAttributeMaxDynamicSharedMemorySize = 8,
          cudaFuncAttributePreferredSharedMemoryCarveout)
__ND_ENUM(cudaSharedCarveout, cudaSharedmemCarveoutDefault = -1, cudaSharedmemCarveoutMaxL1,
          cudaSharedmemCarveoutMaxShared = 100)
__ND_ENUM(cudaAccessProperty, cudaAccessPropertyNormal, cudaAccessPropertyStreaming, cudaAccessPropertyPersisting)
__ND_ENUM(cudaLaunchAttributeID, cudaLaunchAttributeIgnore, cudaLaunchAttributeAccessPolicyWindow,
          cudaLaunchAttributeCooperative, cudaLaunchAttributePriority = 8)
__ND_ENUM(cudaStreamCaptureMode, cudaStreamCaptureModeGlobal, cudaStreamCaptureModeThreadLocal,
          cudaStreamCaptureModeRelaxed)
__ND_ENUM(cudaStreamCaptureStatus, cudaStreamCaptureStatusNone, cudaStreamCaptureStatusActive,
          cudaStreamCaptureStatusInvalidated)
__ND_ENUM(cudaGraphNodeType, cudaGraphNodeTypeKernel, cudaGraphNodeTypeMemcpy, cudaGraphNodeTypeMemset,
          cudaGraphNodeTypeHost, cudaGraphNodeTypeGraph, cudaGraphNodeTypeEmpty)
__ND_ENUM(cudaGraphExecUpdateResult, cudaGraphExecUpdateSuccess, cudaGraphExecUpdateError,
          cudaGraphExecUpdateErrorTopologyChanged, cudaGraphExecUpdateErrorNodeTypeChanged)
#undef __ND_ENUM

#define __ND_STRUCT(name, ...) typedef struct name { __VA_ARGS__ } name;
__ND_STRUCT(cudaMemLocation, cudaMemLocationType type; int id;)
__ND_STRUCT(cudaMemAccessDesc, cudaMemLocation location; cudaMemAccessFlags flags;)
__ND_STRUCT(cudaPointerAttributes, cudaMemoryType type; int device; void *devicePointer, *hostPointer;)
__ND_STRUCT(cudaExtent, size_t width, height, depth;)
__ND_STRUCT(cudaPos, size_t x, y, z;)
__ND_STRUCT(cudaPitchedPtr, void *ptr; size_t pitch, xsize, ysize;)
__ND_STRUCT(cudaHostNodeParams, cudaHostFn_t fn; void *userData;)
__ND_STRUCT(cudaMemsetParams, void *dst; size_t pitch; unsigned value, elementSize; size_t width, height;)
__ND_STRUCT(cudaGraphExecUpdateResultInfo, cudaGraphExecUpdateResult result; cudaGraphNode_t errorNode, errorFromNode;)
#undef __ND_STRUCT

typedef struct cudaMemcpy3DParms {
    cudaArray_t srcArray;
    cudaPos srcPos;
    cudaPitchedPtr srcPtr;
    cudaArray_t dstArray;
    cudaPos dstPos;
    cudaPitchedPtr dstPtr;
    cudaExtent extent;
    cudaMemcpyKind kind;
} cudaMemcpy3DParms;

typedef struct cudaKernelNodeParams {
    void *func;
    dim3 gridDim, blockDim;
    unsigned sharedMemBytes;
    void **kernelParams, **extra;
} cudaKernelNodeParams;

typedef struct cudaAccessPolicyWindow {
    void *base_ptr;
    size_t num_bytes;
    float hitRatio;
    cudaAccessProperty hitProp, missProp;
} cudaAccessPolicyWindow;

typedef union cudaLaunchAttributeValue {
    cudaAccessPolicyWindow accessPolicyWindow;
    int cooperative, priority;
} cudaLaunchAttributeValue;

typedef struct cudaLaunchAttribute {
    cudaLaunchAttributeID id;
    cudaLaunchAttributeValue val;
} cudaLaunchAttribute;

typedef struct cudaLaunchConfig_t {
    dim3 gridDim, blockDim;
    size_t dynamicSmemBytes;
    cudaStream_t stream;
    cudaLaunchAttribute *attrs;
    unsigned numAttrs;
} cudaLaunchConfig_t;

#define cudaStreamAttrID cudaLaunchAttributeID
#define cudaStreamAttrValue cudaLaunchAttributeValue
#define cudaStreamAttributeAccessPolicyWindow cudaLaunchAttributeAccessPolicyWindow

typedef struct cudaFuncAttributes {
    size_t sharedSizeBytes, constSizeBytes, localSizeBytes;
    int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, maxDynamicSharedSizeBytes, preferredShmemCarveout;
} cudaFuncAttributes;

typedef struct cudaDeviceProp {
    char name[256], gcnArchName[256];
    size_t totalGlobalMem, totalConstMem, memPitch, textureAlignment, texturePitchAlignment;
    size_t sharedMemPerBlock, sharedMemPerBlockOptin, sharedMemPerMultiprocessor, reservedSharedMemPerBlock;
    int major, minor, warpSize, multiProcessorCount, computeMode, kernelExecTimeoutEnabled, computePreemptionSupported;
    int maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3], maxThreadsPerMultiProcessor, maxBlocksPerMultiProcessor;
    int regsPerBlock, regsPerMultiprocessor, clockRate, memoryClockRate, memoryBusWidth;
    int singleToDoublePrecisionPerfRatio;
    int l2CacheSize, persistingL2CacheMaxSize, accessPolicyMaxWindowSize, globalL1CacheSupported, localL1CacheSupported;
    int integrated, canMapHostMemory, unifiedAddressing, managedMemory, concurrentManagedAccess;
    int pageableMemoryAccess, pageableMemoryAccessUsesHostPageTables, directManagedMemAccessFromHost;
    int hostNativeAtomicSupported, hostRegisterSupported, canUseHostPointerForRegisteredMem;
    int memoryPoolsSupported, memoryPoolSupportedHandleTypes, ipcEventSupported;
    int concurrentKernels, deviceOverlap, asyncEngineCount, streamPrioritiesSupported;
    int cooperativeLaunch, cooperativeMultiDeviceLaunch, clusterLaunch;
    int ECCEnabled, tccDriver, isMultiGpuBoard, multiGpuBoardGroupID, pciDomainID, pciBusID, pciDeviceID;
} cudaDeviceProp;

__ND_CONSTEXPR cudaExtent make_cudaExtent(size_t __width, size_t __height, size_t __depth) {
    return __ND_MAKE(cudaExtent){__width, __height, __depth};
}
__ND_CONSTEXPR cudaPos make_cudaPos(size_t __x, size_t __y, size_t __z) { return __ND_MAKE(cudaPos){__x, __y, __z}; }
__ND_CONSTEXPR cudaPitchedPtr make_cudaPitchedPtr(void *__address, size_t __pitch, size_t __width, size_t __height) {
    return __ND_MAKE(cudaPitchedPtr){__address, __pitch, __width, __height};
}
