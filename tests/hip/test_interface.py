"""Our symbols, numbers and layouts against HIP's, from ROCM_PATH or the system. ROCm 5 can vouch for all but a few."""

import os
import re
from pathlib import Path

import pytest
from hip.headers import assert_holds, takes

from ndrange.adapters import hip
from ndrange.adapters.gpu.driver import PARAMETERS
from ndrange.adapters.gpu.stream import ROWS
from ndrange.adapters.protocol import Advice

ROOT = Path(os.environ.get("ROCM_PATH") or "/usr")
SINCE_5 = {"error_name", "error_text", "device_properties", "launch_cooperative", "memory_unified"}

ATTRIBUTES = {
    "concurrent_kernels": "ConcurrentKernels",
    "concurrent_managed_access": "ConcurrentManagedAccess",
    "cooperative_launch": "CooperativeLaunch",
    "managed_memory": "ManagedMemory",
    **{f"max_{what}_{axis}": f"Max{what.title()}Dim{axis.upper()}" for what in ("block", "grid") for axis in "xyz"},
    "max_threads": "MaxThreadsPerBlock",
    "max_pitch": "MaxPitch",
    "multiprocessors": "MultiprocessorCount",
    "max_shared": "MaxSharedMemoryPerBlock",
    "max_shared_opt_in": "MaxSharedMemoryPerBlock",
    "unified_addressing": "UnifiedAddressing",
    "warp_size": "WarpSize",
}
NAMES = {
    **{key: f"hipDeviceAttribute{name}" for key, name in ATTRIBUTES.items()},
    "function_max_threads": "HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK",
    "function_shared_bytes": "HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES",
    "function_private_bytes": "HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES",
    "function_max_dynamic_shared": "HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES",
    "jit_error_log": "hipJitOptionErrorLogBuffer",
    "jit_error_log_bytes": "hipJitOptionErrorLogBufferSizeBytes",
    "pointer_device": "HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL",
    "host_flags": "hipHostMallocCoherent | hipHostMallocPortable | hipHostMallocMapped",
    "shared_flags": "hipMemAttachGlobal",
    "stream_non_blocking": "hipStreamNonBlocking",
    "event_disable_timing": "hipEventDisableTiming",
    "memory_unified": "hipMemoryTypeUnified",
    "copy_anywhere": "hipMemcpyDefault",
    "host_device": "hipCpuDeviceId",
    "invalid_value": "hipErrorInvalidValue",
    "out_of_memory": "hipErrorOutOfMemory",
    "not_found": "hipErrorNotFound",
    "not_ready": "hipErrorNotReady",
}
ADVICE = {
    Advice.READ_MOSTLY: "SetReadMostly",
    Advice.CLEAR_READ_MOSTLY: "UnsetReadMostly",
    **dict.fromkeys((Advice.PREFERRED_LOCATION, Advice.PREFERRED_LOCATION_HOST), "SetPreferredLocation"),
    Advice.CLEAR_PREFERRED_LOCATION: "UnsetPreferredLocation",
    **dict.fromkeys((Advice.ACCESSED_BY_DEVICE, Advice.ACCESSED_BY_HOST), "SetAccessedBy"),
    **dict.fromkeys((Advice.CLEAR_ACCESSED_BY_DEVICE, Advice.CLEAR_ACCESSED_BY_HOST), "UnsetAccessedBy"),
}
FAULTS = ("IllegalAddress", "LaunchTimeOut", "Assert", "LaunchFailure")
ROW_FIELDS = (
    "srcMemoryType",
    "srcDevice",
    "srcPitch",
    "dstMemoryType",
    "dstDevice",
    "dstPitch",
    "WidthInBytes",
    "Height",
)


def test_the_header():
    if not (version := ROOT / "include/hip/hip_version.h").exists():
        pytest.skip("needs HIP's headers")
    absent = SINCE_5 if re.search(r"HIP_VERSION_MAJOR 5\b", version.read_text()) else set()
    parameters = {**PARAMETERS, "copy": hip.COPY_PARAMETERS}
    conditions = [takes(symbol, parameters[key]) for key, symbol in hip.SYMBOLS.items() if key not in absent]
    conditions += [f"({NAMES[key]}) == {number}" for key, number in hip.CONSTANTS.items() if key not in absent]
    conditions += [f"hipMemAdvise{ADVICE[advice]} == {number}" for advice, (number, _) in hip.API.advice.items()]
    conditions += [f"hipError{name} == {number}" for name, number in zip(FAULTS, sorted(hip.FAULTS), strict=True)]
    rows = ROWS.pack(*range(1, len(ROW_FIELDS) + 1))
    conditions += [f"offsetof(hip_Memcpy2D, {name}) == {rows.index(mark)}" for mark, name in enumerate(ROW_FIELDS, 1)]
    conditions += [f"sizeof(hip_Memcpy2D) == {ROWS.size}"]
    if not absent:
        conditions += [f"sizeof(hipDeviceProp_tR0600) == {hip.PROPERTIES_BYTES}"]
        conditions += [f"offsetof(hipDeviceProp_tR0600, gcnArchName) == {hip.CHIP_OFFSET}"]
    # Read as C, the header has no overloads.
    preamble = """
        #include <stddef.h>
        #include <stdint.h>
        #include <stdlib.h>
        #include <string.h>
        #include <limits.h>
        #undef __cplusplus
        #define __STDBOOL_H
        #define _WCHAR_T
        #define __HIP_PLATFORM_AMD__
        #include <hip/hip_runtime_api.h>"""
    assert_holds(preamble, ROOT / "include", conditions)


def test_the_library():
    if not (found := [*ROOT.glob("lib/libamdhip64.so.?"), *ROOT.glob("lib/*/libamdhip64.so.?")]):
        pytest.skip("needs HIP's library")
    exported = set(found[0].read_bytes().split(b"\0"))
    missing = {key for key, symbol in hip.SYMBOLS.items() if symbol.encode() not in exported}
    assert missing <= (SINCE_5 if found[0].suffix == ".5" else set())
