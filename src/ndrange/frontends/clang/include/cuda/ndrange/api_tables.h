// The runtime API's errors and device attributes. The numbers are NVIDIA's.
#pragma once

// Each with its name, its number and its description.
#define __ND_ERRORS(_X)                                                                                                \
    _X(cudaSuccess, 0, "no error")                                                                                     \
    _X(cudaErrorInvalidValue, 1, "invalid argument")                                                                   \
    _X(cudaErrorMemoryAllocation, 2, "out of memory")                                                                  \
    _X(cudaErrorInitializationError, 3, "initialization error")                                                        \
    _X(cudaErrorCudartUnloading, 4, "driver shutting down")                                                            \
    _X(cudaErrorInvalidConfiguration, 9, "invalid configuration argument")                                             \
    _X(cudaErrorInvalidPitchValue, 12, "invalid pitch argument")                                                       \
    _X(cudaErrorInvalidSymbol, 13, "invalid device symbol")                                                            \
    _X(cudaErrorInvalidHostPointer, 16, "invalid host pointer")                                                        \
    _X(cudaErrorInvalidDevicePointer, 17, "invalid device pointer")                                                    \
    _X(cudaErrorInvalidMemcpyDirection, 21, "invalid copy direction for memcpy")                                       \
    _X(cudaErrorInsufficientDriver, 35, "the driver is too old")                                                       \
    _X(cudaErrorDevicesUnavailable, 46, "the device is busy or unavailable")                                           \
    _X(cudaErrorMissingConfiguration, 52, "the launch has no configuration")                                           \
    _X(cudaErrorInvalidDeviceFunction, 98, "invalid device function")                                                  \
    _X(cudaErrorNoDevice, 100, "no CUDA-capable device is detected")                                                   \
    _X(cudaErrorInvalidDevice, 101, "invalid device ordinal")                                                          \
    _X(cudaErrorInvalidKernelImage, 200, "device kernel image is invalid")                                             \
    _X(cudaErrorNoKernelImageForDevice, 209, "no kernel image is available for execution on the device")               \
    _X(cudaErrorECCUncorrectable, 214, "uncorrectable ECC error encountered")                                          \
    _X(cudaErrorUnsupportedLimit, 215, "limit is not supported on this architecture")                                  \
    _X(cudaErrorDeviceAlreadyInUse, 216, "the device is in use by another thread")                                     \
    _X(cudaErrorPeerAccessUnsupported, 217, "peer access is not supported between these two devices")                  \
    _X(cudaErrorOperatingSystem, 304, "a call to the operating system failed")                                         \
    _X(cudaErrorInvalidResourceHandle, 400, "invalid resource handle")                                                 \
    _X(cudaErrorIllegalState, 401, "the operation cannot be performed in the present state")                           \
    _X(cudaErrorSymbolNotFound, 500, "named symbol not found")                                                         \
    _X(cudaErrorNotReady, 600, "device not ready")                                                                     \
    _X(cudaErrorIllegalAddress, 700, "an illegal memory access was encountered")                                       \
    _X(cudaErrorLaunchOutOfResources, 701, "too many resources requested for launch")                                  \
    _X(cudaErrorLaunchTimeout, 702, "the launch timed out and was terminated")                                         \
    _X(cudaErrorPeerAccessAlreadyEnabled, 704, "peer access is already enabled")                                       \
    _X(cudaErrorPeerAccessNotEnabled, 705, "peer access has not been enabled")                                         \
    _X(cudaErrorSetOnActiveProcess, 708, "cannot set while device is active in this process")                          \
    _X(cudaErrorAssert, 710, "device-side assert triggered")                                                           \
    _X(cudaErrorHostMemoryAlreadyRegistered, 712, "the memory is already registered")                                  \
    _X(cudaErrorHostMemoryNotRegistered, 713, "the memory is not registered")                                          \
    _X(cudaErrorIllegalInstruction, 715, "an illegal instruction was encountered")                                     \
    _X(cudaErrorMisalignedAddress, 716, "misaligned address")                                                          \
    _X(cudaErrorLaunchFailure, 719, "unspecified launch failure")                                                      \
    _X(cudaErrorCooperativeLaunchTooLarge, 720, "too many blocks in cooperative launch")                               \
    _X(cudaErrorNotPermitted, 800, "operation not permitted")                                                          \
    _X(cudaErrorNotSupported, 801, "operation not supported")                                                          \
    _X(cudaErrorStreamCaptureUnsupported, 900, "operation not permitted when stream is capturing")                     \
    _X(cudaErrorStreamCaptureInvalidated, 901, "operation failed due to a previous error during capture")              \
    _X(cudaErrorStreamCaptureMerge, 902, "operation would merge two captures")                                         \
    _X(cudaErrorStreamCaptureUnmatched, 903, "capture was not ended in the same stream as it began")                   \
    _X(cudaErrorStreamCaptureUnjoined, 904, "capturing stream has unjoined work")                                      \
    _X(cudaErrorStreamCaptureIsolation, 905, "dependency created on uncaptured work in another stream")                \
    _X(cudaErrorStreamCaptureImplicit, 906, "the legacy stream would depend on a capturing stream")                    \
    _X(cudaErrorCapturedEvent, 907, "the event was last recorded in a capturing stream")                               \
    _X(cudaErrorGraphExecUpdateFailure, 910, "the graphs differ in more than their parameters")                        \
    _X(cudaErrorUnknown, 999, "unknown error")

// Each with its name, its number and its member of `cudaDeviceProp`.
#define __ND_ATTRIBUTES(_X)                                                                                            \
    _X(cudaDevAttrMaxThreadsPerBlock, 1, maxThreadsPerBlock)                                                           \
    _X(cudaDevAttrMaxBlockDimX, 2, maxThreadsDim[0])                                                                   \
    _X(cudaDevAttrMaxBlockDimY, 3, maxThreadsDim[1])                                                                   \
    _X(cudaDevAttrMaxBlockDimZ, 4, maxThreadsDim[2])                                                                   \
    _X(cudaDevAttrMaxGridDimX, 5, maxGridSize[0])                                                                      \
    _X(cudaDevAttrMaxGridDimY, 6, maxGridSize[1])                                                                      \
    _X(cudaDevAttrMaxGridDimZ, 7, maxGridSize[2])                                                                      \
    _X(cudaDevAttrMaxSharedMemoryPerBlock, 8, sharedMemPerBlock)                                                       \
    _X(cudaDevAttrTotalConstantMemory, 9, totalConstMem)                                                               \
    _X(cudaDevAttrWarpSize, 10, warpSize)                                                                              \
    _X(cudaDevAttrMaxPitch, 11, memPitch)                                                                              \
    _X(cudaDevAttrMaxRegistersPerBlock, 12, regsPerBlock)                                                              \
    _X(cudaDevAttrClockRate, 13, clockRate)                                                                            \
    _X(cudaDevAttrTextureAlignment, 14, textureAlignment)                                                              \
    _X(cudaDevAttrGpuOverlap, 15, deviceOverlap)                                                                       \
    _X(cudaDevAttrMultiProcessorCount, 16, multiProcessorCount)                                                        \
    _X(cudaDevAttrKernelExecTimeout, 17, kernelExecTimeoutEnabled)                                                     \
    _X(cudaDevAttrIntegrated, 18, integrated)                                                                          \
    _X(cudaDevAttrCanMapHostMemory, 19, canMapHostMemory)                                                              \
    _X(cudaDevAttrComputeMode, 20, computeMode)                                                                        \
    _X(cudaDevAttrConcurrentKernels, 31, concurrentKernels)                                                            \
    _X(cudaDevAttrEccEnabled, 32, ECCEnabled)                                                                          \
    _X(cudaDevAttrPciBusId, 33, pciBusID)                                                                              \
    _X(cudaDevAttrPciDeviceId, 34, pciDeviceID)                                                                        \
    _X(cudaDevAttrTccDriver, 35, tccDriver)                                                                            \
    _X(cudaDevAttrMemoryClockRate, 36, memoryClockRate)                                                                \
    _X(cudaDevAttrGlobalMemoryBusWidth, 37, memoryBusWidth)                                                            \
    _X(cudaDevAttrL2CacheSize, 38, l2CacheSize)                                                                        \
    _X(cudaDevAttrMaxThreadsPerMultiProcessor, 39, maxThreadsPerMultiProcessor)                                        \
    _X(cudaDevAttrAsyncEngineCount, 40, asyncEngineCount)                                                              \
    _X(cudaDevAttrUnifiedAddressing, 41, unifiedAddressing)                                                            \
    _X(cudaDevAttrPciDomainId, 50, pciDomainID)                                                                        \
    _X(cudaDevAttrTexturePitchAlignment, 51, texturePitchAlignment)                                                    \
    _X(cudaDevAttrComputeCapabilityMajor, 75, major)                                                                   \
    _X(cudaDevAttrComputeCapabilityMinor, 76, minor)                                                                   \
    _X(cudaDevAttrStreamPrioritiesSupported, 78, streamPrioritiesSupported)                                            \
    _X(cudaDevAttrGlobalL1CacheSupported, 79, globalL1CacheSupported)                                                  \
    _X(cudaDevAttrLocalL1CacheSupported, 80, localL1CacheSupported)                                                    \
    _X(cudaDevAttrMaxSharedMemoryPerMultiprocessor, 81, sharedMemPerMultiprocessor)                                    \
    _X(cudaDevAttrMaxRegistersPerMultiprocessor, 82, regsPerMultiprocessor)                                            \
    _X(cudaDevAttrManagedMemory, 83, managedMemory)                                                                    \
    _X(cudaDevAttrIsMultiGpuBoard, 84, isMultiGpuBoard)                                                                \
    _X(cudaDevAttrMultiGpuBoardGroupID, 85, multiGpuBoardGroupID)                                                      \
    _X(cudaDevAttrHostNativeAtomicSupported, 86, hostNativeAtomicSupported)                                            \
    _X(cudaDevAttrSingleToDoublePrecisionPerfRatio, 87, singleToDoublePrecisionPerfRatio)                              \
    _X(cudaDevAttrPageableMemoryAccess, 88, pageableMemoryAccess)                                                      \
    _X(cudaDevAttrConcurrentManagedAccess, 89, concurrentManagedAccess)                                                \
    _X(cudaDevAttrComputePreemptionSupported, 90, computePreemptionSupported)                                          \
    _X(cudaDevAttrCanUseHostPointerForRegisteredMem, 91, canUseHostPointerForRegisteredMem)                            \
    _X(cudaDevAttrCooperativeLaunch, 95, cooperativeLaunch)                                                            \
    _X(cudaDevAttrCooperativeMultiDeviceLaunch, 96, cooperativeMultiDeviceLaunch)                                      \
    _X(cudaDevAttrMaxSharedMemoryPerBlockOptin, 97, sharedMemPerBlockOptin)                                            \
    _X(cudaDevAttrHostRegisterSupported, 99, hostRegisterSupported)                                                    \
    _X(cudaDevAttrPageableMemoryAccessUsesHostPageTables, 100, pageableMemoryAccessUsesHostPageTables)                 \
    _X(cudaDevAttrDirectManagedMemAccessFromHost, 101, directManagedMemAccessFromHost)                                 \
    _X(cudaDevAttrMaxBlocksPerMultiprocessor, 106, maxBlocksPerMultiProcessor)                                         \
    _X(cudaDevAttrMaxPersistingL2CacheSize, 108, persistingL2CacheMaxSize)                                             \
    _X(cudaDevAttrMaxAccessPolicyWindowSize, 109, accessPolicyMaxWindowSize)                                           \
    _X(cudaDevAttrReservedSharedMemoryPerBlock, 111, reservedSharedMemPerBlock)                                        \
    _X(cudaDevAttrMemoryPoolsSupported, 115, memoryPoolsSupported)                                                     \
    _X(cudaDevAttrMemoryPoolSupportedHandleTypes, 119, memoryPoolSupportedHandleTypes)                                 \
    _X(cudaDevAttrClusterLaunch, 120, clusterLaunch)                                                                   \
    _X(cudaDevAttrIpcEventSupport, 125, ipcEventSupported)
