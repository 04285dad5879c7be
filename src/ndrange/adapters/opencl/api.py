"""The part of OpenCL that the adapter uses. The names and numbers are those of Khronos's headers, without `CL_`."""

from __future__ import annotations

# By their places in the table that each object of an installable client driver starts with.
# For the letters, see `adapters.symbols`.
CORE = {
    "clGetPlatformInfo": (1, "puzpp:i"),
    "clGetDeviceIDs": (2, "pbupp:i"),
    "clGetDeviceInfo": (3, "puzpp:i"),
    "clCreateContext": (4, "pupppp:p"),
    "clReleaseContext": (7, "p:i"),
    "clCreateCommandQueue": (9, "ppbp:p"),
    "clReleaseCommandQueue": (11, "p:i"),
    "clGetCommandQueueInfo": (12, "puzpp:i"),
    "clCreateBuffer": (14, "pbzpp:p"),
    "clReleaseMemObject": (18, "p:i"),
    "clCreateProgramWithSource": (26, "puppp:p"),
    "clCreateProgramWithBinary": (27, "puppppp:p"),
    "clReleaseProgram": (29, "p:i"),
    "clBuildProgram": (30, "pupppp:i"),
    "clGetProgramInfo": (32, "puzpp:i"),
    "clGetProgramBuildInfo": (33, "ppuzpp:i"),
    "clCreateKernel": (34, "ppp:p"),
    "clReleaseKernel": (37, "p:i"),
    "clSetKernelArg": (38, "puzp:i"),
    "clWaitForEvents": (41, "up:i"),
    "clGetEventInfo": (42, "puzpp:i"),
    "clReleaseEvent": (44, "p:i"),
    "clGetEventProfilingInfo": (45, "puzpp:i"),
    "clFlush": (46, "p:i"),
    "clFinish": (47, "p:i"),
    "clEnqueueReadBuffer": (48, "ppuzzpupp:i"),
    "clEnqueueWriteBuffer": (49, "ppuzzpupp:i"),
    "clEnqueueCopyBuffer": (50, "pppzzzupp:i"),
    "clEnqueueNDRangeKernel": (59, "ppupppupp:i"),
    "clEnqueueFillBuffer": (102, "pppzzzupp:i"),
    "clEnqueueMarkerWithWaitList": (105, "pupp:i"),
    "clEnqueueBarrierWithWaitList": (106, "pupp:i"),
    "clGetExtensionFunctionAddressForPlatform": (107, "pp:p"),
    "clSVMAlloc": (126, "pbzu:p"),
    "clSVMFree": (127, "pp:v"),
    "clEnqueueSVMMemcpy": (129, "puppzupp:i"),
    "clEnqueueSVMMemFill": (130, "pppzzupp:i"),
    "clSetKernelArgSVMPointer": (134, "pup:i"),
    "clSetKernelExecInfo": (135, "puzp:i"),
    "clCreateProgramWithIL": (138, "ppzp:p"),
}

EXTENSIONS = {
    "clHostMemAllocINTEL": "ppzup:p",
    "clDeviceMemAllocINTEL": "pppzup:p",
    "clSharedMemAllocINTEL": "pppzup:p",
    "clMemFreeINTEL": "pp:i",
    "clSetKernelArgMemPointerINTEL": "pup:i",
    "clEnqueueMemFillINTEL": "pppzzupp:i",
    "clEnqueueMemcpyINTEL": "puppzupp:i",
}

PLATFORM_NAME = 0x0902

DEVICE_TYPE = 0x1000
DEVICE_MAX_COMPUTE_UNITS = 0x1002
DEVICE_MAX_WORK_GROUP_SIZE = 0x1004
DEVICE_MAX_WORK_ITEM_SIZES = 0x1005
DEVICE_ADDRESS_BITS = 0x100D
DEVICE_MAX_MEM_ALLOC_SIZE = 0x1010
DEVICE_MAX_PARAMETER_SIZE = 0x1017
DEVICE_SINGLE_FP_CONFIG = 0x101B
DEVICE_GLOBAL_MEM_SIZE = 0x101F
DEVICE_LOCAL_MEM_SIZE = 0x1023
DEVICE_ENDIAN_LITTLE = 0x1026
DEVICE_AVAILABLE = 0x1027
DEVICE_COMPILER_AVAILABLE = 0x1028
DEVICE_NAME = 0x102B
DEVICE_VENDOR = 0x102C
DRIVER_VERSION = 0x102D
DEVICE_PROFILE = 0x102E
DEVICE_VERSION = 0x102F
DEVICE_EXTENSIONS = 0x1030
DEVICE_OPENCL_C_VERSION = 0x103D
DEVICE_MAX_GLOBAL_VARIABLE_SIZE = 0x104D
DEVICE_SVM_CAPABILITIES = 0x1053
DEVICE_IL_VERSION = 0x105B
DEVICE_ATOMIC_MEMORY_CAPABILITIES = 0x1063
DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT = 0x1069
DEVICE_SUB_GROUP_SIZES_INTEL = 0x4108
DEVICE_HOST_MEM_CAPABILITIES_INTEL = 0x4190
DEVICE_DEVICE_MEM_CAPABILITIES_INTEL = 0x4191
DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL = 0x4192

DEVICE_TYPE_CPU = 1 << 1
DEVICE_TYPE_GPU = 1 << 2
DEVICE_TYPE_ACCELERATOR = 1 << 3
FP_FMA = 1 << 5
FP_CORRECTLY_ROUNDED_DIVIDE_SQRT = 1 << 7
DEVICE_SVM_COARSE_GRAIN_BUFFER = 1 << 0
DEVICE_SVM_FINE_GRAIN_BUFFER = 1 << 1
DEVICE_SVM_ATOMICS = 1 << 3
DEVICE_ATOMIC_ORDER_SEQ_CST = 1 << 2
DEVICE_ATOMIC_SCOPE_ALL_DEVICES = 1 << 6

QUEUE_CONTEXT = 0x1090
QUEUE_PROPERTIES = 0x1093
QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE = 1 << 0
QUEUE_PROFILING_ENABLE = 1 << 1

MEM_READ_WRITE = 1 << 0
MEM_SVM_FINE_GRAIN_BUFFER = 1 << 10
MEM_SVM_ATOMICS = 1 << 11

PROGRAM_BINARY_SIZES = 0x1165
PROGRAM_BINARIES = 0x1166
PROGRAM_BUILD_LOG = 0x1183

KERNEL_EXEC_INFO_SVM_PTRS = 0x11B6
KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL = 0x4200
KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL = 0x4201
KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL = 0x4202

EVENT_COMMAND_EXECUTION_STATUS = 0x11D3
EVENT_CONTEXT = 0x11D4
PROFILING_COMMAND_END = 0x1283

ERRORS = {
    -1: "DEVICE_NOT_FOUND",
    -2: "DEVICE_NOT_AVAILABLE",
    -4: "MEM_OBJECT_ALLOCATION_FAILURE",
    -5: "OUT_OF_RESOURCES",
    -6: "OUT_OF_HOST_MEMORY",
    -7: "PROFILING_INFO_NOT_AVAILABLE",
    -11: "BUILD_PROGRAM_FAILURE",
    -14: "EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST",
    -30: "INVALID_VALUE",
    -34: "INVALID_CONTEXT",
    -36: "INVALID_COMMAND_QUEUE",
    -38: "INVALID_MEM_OBJECT",
    -42: "INVALID_BINARY",
    -43: "INVALID_BUILD_OPTIONS",
    -46: "INVALID_KERNEL_NAME",
    -50: "INVALID_ARG_VALUE",
    -51: "INVALID_ARG_SIZE",
    -52: "INVALID_KERNEL_ARGS",
    -54: "INVALID_WORK_GROUP_SIZE",
    -55: "INVALID_WORK_ITEM_SIZE",
    -58: "INVALID_EVENT",
    -59: "INVALID_OPERATION",
    -61: "INVALID_BUFFER_SIZE",
    -63: "INVALID_GLOBAL_WORK_SIZE",
}
