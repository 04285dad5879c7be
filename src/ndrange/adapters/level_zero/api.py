"""The part of Level Zero that the adapter uses. The names and numbers are those of `ze_api.h`, without `ze`."""

from __future__ import annotations

import ctypes
from ctypes import c_char, c_char_p, c_size_t, c_uint8, c_uint32, c_uint64, c_void_p
from typing import Any

# A letter for each parameter; see `adapters.symbols`.
FUNCTIONS = {
    "Init": "u",
    "DriverGet": "pp",
    "DriverGetApiVersion": "pp",
    "DriverGetProperties": "pp",
    "DriverGetExtensionProperties": "ppp",
    "DeviceGet": "ppp",
    "DeviceGetProperties": "pp",
    "DeviceGetComputeProperties": "pp",
    "DeviceGetModuleProperties": "pp",
    "DeviceGetMemoryProperties": "ppp",
    "DeviceGetMemoryAccessProperties": "pp",
    "DeviceGetCommandQueueGroupProperties": "ppp",
    "ContextCreate": "ppp",
    "CommandQueueCreate": "pppp",
    "CommandQueueDestroy": "p",
    "CommandQueueExecuteCommandLists": "pupp",
    "CommandQueueSynchronize": "pb",
    "CommandListCreate": "pppp",
    "CommandListCreateImmediate": "pppp",
    "CommandListDestroy": "p",
    "CommandListClose": "p",
    "CommandListReset": "p",
    "CommandListHostSynchronize": "pb",
    "CommandListAppendBarrier": "ppup",
    "CommandListAppendWriteGlobalTimestamp": "pppup",
    "CommandListAppendMemoryCopy": "pppzpup",
    "CommandListAppendMemoryFill": "pppzzpup",
    "CommandListAppendMemoryPrefetch": "ppz",
    "CommandListAppendMemAdvise": "pppzu",
    "CommandListAppendLaunchKernel": "ppppup",
    "CommandListAppendLaunchCooperativeKernel": "ppppup",
    "FenceCreate": "ppp",
    "FenceDestroy": "p",
    "FenceHostSynchronize": "pb",
    "FenceReset": "p",
    "EventPoolCreate": "ppupp",
    "EventCreate": "ppp",
    "EventHostSynchronize": "pb",
    "EventHostReset": "p",
    "MemAllocShared": "pppzzpp",
    "MemAllocDevice": "ppzzpp",
    "MemAllocHost": "ppzzp",
    "MemFree": "pp",
    "ModuleCreate": "ppppp",
    "ModuleDestroy": "p",
    "ModuleBuildLogDestroy": "p",
    "ModuleBuildLogGetString": "ppp",
    "KernelCreate": "ppp",
    "KernelDestroy": "p",
    "KernelSetGroupSize": "puuu",
    "KernelSetArgumentValue": "puzp",
    "KernelSetIndirectAccess": "pu",
    "KernelSuggestMaxCooperativeGroupCount": "pp",
}


def _words(names: str) -> list[tuple[str, Any]]:
    return [(name, c_uint32) for name in names.split()]


# Each starts with `stype` and `pNext`; here are its type's number and its other fields.
STRUCTURES: dict[str, tuple[int, list[tuple[str, Any]]]] = {
    "driver_properties": (0x1, [("uuid", c_uint8 * 16), *_words("driverVersion")]),
    "device_properties": (
        0x3,
        [
            *_words("type vendorId deviceId flags subdeviceId coreClockRate"),
            ("maxMemAllocSize", c_uint64),
            *_words("maxHardwareContexts maxCommandQueuePriority numThreadsPerEU physicalEUSimdWidth"),
            *_words("numEUsPerSubslice numSubslicesPerSlice numSlices"),
            ("timerResolution", c_uint64),
            *_words("timestampValidBits kernelTimestampValidBits"),
            ("uuid", c_uint8 * 16),
            ("name", c_char * 256),
        ],
    ),
    "device_compute_properties": (
        0x4,
        [
            *_words("maxTotalGroupSize maxGroupSizeX maxGroupSizeY maxGroupSizeZ"),
            *_words("maxGroupCountX maxGroupCountY maxGroupCountZ maxSharedLocalMemory numSubGroupSizes"),
            ("subGroupSizes", c_uint32 * 8),
        ],
    ),
    "device_module_properties": (
        0x5,
        [
            *_words("spirvVersionSupported flags fp16flags fp32flags fp64flags maxArgumentsSize printfBufferSize"),
            ("nativeKernelSupported", c_uint8 * 16),
        ],
    ),
    "command_queue_group_properties": (
        0x6,
        [*_words("flags"), ("maxMemoryFillPatternSize", c_size_t), *_words("numQueues")],
    ),
    "device_memory_properties": (
        0x7,
        [*_words("flags maxClockRate maxBusWidth"), ("totalSize", c_uint64), ("name", c_char * 256)],
    ),
    "device_memory_access_properties": (
        0x8,
        [
            *_words("hostAllocCapabilities deviceAllocCapabilities sharedSingleDeviceAllocCapabilities"),
            *_words("sharedCrossDeviceAllocCapabilities sharedSystemAllocCapabilities"),
        ],
    ),
    "context_desc": (0xD, _words("flags")),
    "command_queue_desc": (0xE, _words("ordinal index flags mode priority")),
    "command_list_desc": (0xF, _words("commandQueueGroupOrdinal flags")),
    "event_pool_desc": (0x10, _words("flags count")),
    "event_desc": (0x11, _words("index signal wait")),
    "fence_desc": (0x12, _words("flags")),
    "device_mem_alloc_desc": (0x15, _words("flags ordinal")),
    "host_mem_alloc_desc": (0x16, _words("flags")),
    "module_desc": (
        0x1B,
        [
            *_words("format"),
            ("inputSize", c_size_t),
            *[(name, c_char_p) for name in ("pInputModule", "pBuildFlags", "pConstants")],
        ],
    ),
    "kernel_desc": (0x1D, [*_words("flags"), ("pKernelName", c_char_p)]),
    "relaxed_allocation_limits_exp_desc": (0x20001, _words("flags")),
    "event_pool_counter_based_exp_desc": (0x20014, _words("flags")),
}
LAYOUTS: dict[str, Any] = {
    name: type(name, (ctypes.Structure,), {"_fields_": [("stype", c_uint32), ("pNext", c_void_p), *fields]})
    for name, (_, fields) in STRUCTURES.items()
}


class Extension(ctypes.Structure):
    _fields_ = (("name", c_char * 256), ("version", c_uint32))


def new(structure: str, then: Any = None, **fields: Any) -> Any:
    """A structure, which `then` extends."""
    made = LAYOUTS[structure](STRUCTURES[structure][0], then and ctypes.addressof(then), **fields)
    made.extension = then
    return made


EVENT_POOL_COUNTER_BASED_EXP_NAME = "ZE_experimental_event_pool_counter_based"
RELAXED_ALLOCATION_LIMITS_EXP_NAME = "ZE_experimental_relaxed_allocation_limits"

API_VERSION_1_7 = 0x10007
INIT_FLAG_GPU_ONLY = 1
DEVICE_TYPE_GPU = 1
DEVICE_MODULE_FLAG_FP16 = 1
DEVICE_MODULE_FLAG_FP64 = 2
DEVICE_FP_FLAG_FMA = 1 << 5
DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT = 1 << 6
COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE = 1
COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS = 4
COMMAND_QUEUE_FLAG_IN_ORDER = 2
COMMAND_QUEUE_MODE_ASYNCHRONOUS = 2
EVENT_POOL_FLAG_HOST_VISIBLE = 1
EVENT_POOL_COUNTER_BASED_EXP_FLAG_IMMEDIATE = 1
EVENT_SCOPE_FLAG_HOST = 4
RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE = 1
KERNEL_INDIRECT_ACCESS_FLAG_HOST = 1
KERNEL_INDIRECT_ACCESS_FLAG_DEVICE = 2
KERNEL_INDIRECT_ACCESS_FLAG_SHARED = 4
MODULE_FORMAT_IL_SPIRV = 0

MEMORY_ADVICE_SET_READ_MOSTLY = 0
MEMORY_ADVICE_CLEAR_READ_MOSTLY = 1
MEMORY_ADVICE_SET_PREFERRED_LOCATION = 2
MEMORY_ADVICE_CLEAR_PREFERRED_LOCATION = 3
MEMORY_ADVICE_SET_NON_ATOMIC_MOSTLY = 4
MEMORY_ADVICE_CLEAR_NON_ATOMIC_MOSTLY = 5
MEMORY_ADVICE_BIAS_CACHED = 6
MEMORY_ADVICE_BIAS_UNCACHED = 7

RESULT_NOT_READY = 1
ERRORS = {
    0x70000001: "DEVICE_LOST",
    0x70000002: "OUT_OF_HOST_MEMORY",
    0x70000003: "OUT_OF_DEVICE_MEMORY",
    0x70000004: "MODULE_BUILD_FAILURE",
    0x78000001: "UNINITIALIZED",
    0x78000002: "UNSUPPORTED_VERSION",
    0x78000003: "UNSUPPORTED_FEATURE",
    0x78000004: "INVALID_ARGUMENT",
    0x78000005: "INVALID_NULL_HANDLE",
    0x78000007: "INVALID_NULL_POINTER",
    0x78000008: "INVALID_SIZE",
    0x78000009: "UNSUPPORTED_SIZE",
    0x78000011: "INVALID_KERNEL_NAME",
    0x78000013: "INVALID_GROUP_SIZE_DIMENSION",
    0x78000016: "INVALID_KERNEL_ARGUMENT_SIZE",
}
