"""AMD's GPUs, through the HIP runtime of ROCm 6 or 7. The names and numbers are those of `hip_runtime_api.h`.

This has never run on an AMD GPU.
"""

from __future__ import annotations

import ctypes
import os
from ctypes import c_int, c_size_t, c_void_p
from dataclasses import replace

from ndrange.adapters import cuda
from ndrange.adapters.gpu.adapter import GpuAdapter
from ndrange.adapters.gpu.driver import Api, Driver
from ndrange.adapters.protocol import Adapter
from ndrange.compiler.artifacts import Target
from ndrange.compiler.targets import AMD_CHIPS
from ndrange.errors import DeviceError

# Left out: stream capture, which in ROCm 6 would run a cooperative launch instead of recording it; and the registering
# of host memory, which the device may see at another address.
SYMBOLS = {
    "initialize": "hipInit",
    "error_name": "hipDrvGetErrorName",
    "error_text": "hipDrvGetErrorString",
    "device_count": "hipGetDeviceCount",
    "device": "hipDeviceGet",
    "device_name": "hipDeviceGetName",
    "device_memory": "hipDeviceTotalMem",
    "device_attribute": "hipDeviceGetAttribute",
    "device_properties": "hipGetDevicePropertiesR0600",
    "retain_context": "hipDevicePrimaryCtxRetain",
    "release_context": "hipDevicePrimaryCtxRelease",
    "driver_version": "hipDriverGetVersion",
    "memory_info": "hipMemGetInfo",
    "current_context": "hipCtxGetCurrent",
    "set_context": "hipCtxSetCurrent",
    "allocate_device": "hipMalloc",
    "allocate_host": "hipHostMalloc",
    "allocate_shared": "hipMallocManaged",
    "free": "hipFree",
    "free_host": "hipHostFree",
    "pointer_attribute": "hipPointerGetAttribute",
    "copy": "hipMemcpyAsync",
    "copy_rows": "hipMemcpyParam2DAsync",
    "prefetch": "hipMemPrefetchAsync",
    "advise": "hipMemAdvise",
    "fill_1": "hipMemsetD8Async",
    "fill_2": "hipMemsetD16Async",
    "fill_4": "hipMemsetD32Async",
    "create_stream": "hipStreamCreateWithFlags",
    "query_stream": "hipStreamQuery",
    "wait_for_event": "hipStreamWaitEvent",
    "destroy_stream": "hipStreamDestroy",
    "create_event": "hipEventCreateWithFlags",
    "record_event": "hipEventRecord",
    "query_event": "hipEventQuery",
    "elapsed_time": "hipEventElapsedTime",
    "destroy_event": "hipEventDestroy",
    "launch_graph": "hipGraphLaunch",
    "destroy_executable": "hipGraphExecDestroy",
    "load_module": "hipModuleLoadDataEx",
    "unload_module": "hipModuleUnload",
    "get_function": "hipModuleGetFunction",
    "function_attribute": "hipFuncGetAttribute",
    "set_function_attribute": "hipFuncSetAttribute",
    "occupancy": "hipModuleOccupancyMaxActiveBlocksPerMultiprocessor",
    "launch": "hipModuleLaunchKernel",
    "launch_cooperative": "hipModuleLaunchCooperativeKernel",
}

CONSTANTS = {
    # hipDeviceAttribute_t
    "concurrent_kernels": 8,
    "concurrent_managed_access": 9,
    "cooperative_launch": 10,
    "managed_memory": 24,
    "max_block_x": 26,
    "max_block_y": 27,
    "max_block_z": 28,
    "max_grid_x": 29,
    "max_grid_y": 30,
    "max_grid_z": 31,
    "max_threads": 56,
    "max_pitch": 58,
    "multiprocessors": 63,
    "max_shared": 74,
    "max_shared_opt_in": 74,  # any kernel may have all of it
    "unified_addressing": 85,
    "warp_size": 87,
    # hipFunction_attribute
    "function_max_threads": 0,
    "function_shared_bytes": 1,
    "function_private_bytes": 3,
    "function_max_dynamic_shared": 8,
    # hipJitOption
    "jit_error_log": 5,
    "jit_error_log_bytes": 6,
    # hipPointer_attribute
    "pointer_device": 9,
    # Flags
    "host_flags": 0x40000003,  # coherent, portable and mapped
    "shared_flags": 1,  # attached globally
    "stream_non_blocking": 1,
    "event_disable_timing": 2,
    "memory_unified": 11,
    "copy_anywhere": 4,
    "host_device": -1,
    # hipError_t
    "invalid_value": 1,
    "out_of_memory": 2,
    "not_found": 500,
    "not_ready": 600,
}

FAULTS = frozenset({700, 702, 710, 719})
COPY_PARAMETERS = (c_void_p, c_void_p, c_size_t, c_int, c_void_p)
PROPERTIES_BYTES, CHIP_OFFSET = 1472, 1160  # of a `hipDeviceProp_tR0600`, and of its `gcnArchName`


def _target(driver: Driver, device: int) -> Target:
    """The name goes on with modes, as in `gfx90a:sramecc+:xnack-`. Our code runs in any of them."""
    properties = ctypes.create_string_buffer(PROPERTIES_BYTES)
    driver.call("device_properties", properties, device)
    return Target("hip", ctypes.string_at(ctypes.byref(properties, CHIP_OFFSET)).decode().partition(":")[0])


API = Api("hip", "libamdhip64.so", SYMBOLS, CONSTANTS, FAULTS, _target, "AMD", cuda.ADVICE)


class HipDriver(Driver):
    def __init__(self, api: Api) -> None:
        super().__init__(api)
        self._copy = self.functions["copy"]
        self._copy.argtypes = COPY_PARAMETERS
        self.functions["copy"] = self._copy_anywhere

    def _copy_anywhere(self, target: int, source: int, nbytes: int, stream: int) -> int:
        return int(self._copy(target, source, nbytes, self.constants["copy_anywhere"], stream))


class HipAdapter(GpuAdapter):
    def __init__(self, driver: Driver, index: int) -> None:
        super().__init__(driver, index)
        version, given = driver.get("driver_version", c_int), self.properties
        # A launch counts its items along each axis in 32 bits, whatever the driver says of groups.
        x, y, z = (min(groups, (2**32 - 1) // given.max_group_size) for groups in given.max_groups)
        self.properties = replace(
            given,
            driver_version=f"{version // 10**7}.{version // 10**5 % 100}",
            max_groups=(x, y, z),
            sub_group_sizes=AMD_CHIPS[self.target.processor].sub_group_sizes,
            concurrent_queues=False,  # streams share a few queues of the hardware
            untested=True,
        )


def _find_library() -> str:
    """A copy that PyTorch has loaded answers to one of the first names."""
    installed = os.path.join(os.environ.get("ROCM_PATH") or "/opt/rocm", "lib", API.library)
    reasons = []
    for name in (f"{API.library}.7", f"{API.library}.6", installed):
        try:
            ctypes.CDLL(name)
        except OSError as error:
            reasons.append(str(error))
        else:
            return name
    # One that is there, but lacks a library of its own, says more than those that are absent.
    reason = next((reason for reason in reasons if API.library not in reason), reasons[-1])
    raise DeviceError(f"the HIP runtime of ROCm 6 or 7 cannot be loaded ({reason})")


def discover() -> list[Adapter]:
    driver = HipDriver(replace(API, library=_find_library()))
    chips = [_target(driver, index).processor for index in range(driver.get("device_count", c_int))]
    if chips and not AMD_CHIPS.keys() & chips:
        raise DeviceError(f"{chips[0]} is not among the supported chips, which are {', '.join(AMD_CHIPS)}")
    return [HipAdapter(driver, index) for index, chip in enumerate(chips) if chip in AMD_CHIPS]
