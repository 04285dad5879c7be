"""NVIDIA's GPUs, through the driver alone. The names and numbers are those of `cuda.h`."""

from __future__ import annotations

from ctypes import c_int

from ndrange.adapters.gpu.adapter import GpuAdapter, spell_version
from ndrange.adapters.gpu.driver import Api, Driver
from ndrange.adapters.protocol import Adapter, Advice
from ndrange.compiler.artifacts import Target
from ndrange.compiler.targets import CUDA_CHIPS
from ndrange.errors import DeviceError

OLDEST_DRIVER = 11080  # the first that reads PTX 7.8

SYMBOLS = {
    "initialize": "cuInit",
    "error_name": "cuGetErrorName",
    "error_text": "cuGetErrorString",
    "device_count": "cuDeviceGetCount",
    "device": "cuDeviceGet",
    "device_name": "cuDeviceGetName",
    "device_memory": "cuDeviceTotalMem_v2",
    "device_attribute": "cuDeviceGetAttribute",
    "retain_context": "cuDevicePrimaryCtxRetain",
    "release_context": "cuDevicePrimaryCtxRelease_v2",
    "driver_version": "cuDriverGetVersion",
    "memory_info": "cuMemGetInfo_v2",
    "get_limit": "cuCtxGetLimit",
    "set_limit": "cuCtxSetLimit",
    "current_context": "cuCtxGetCurrent",
    "set_context": "cuCtxSetCurrent",
    "allocate_device": "cuMemAlloc_v2",
    "allocate_host": "cuMemHostAlloc",
    "allocate_shared": "cuMemAllocManaged",
    "free": "cuMemFree_v2",
    "free_host": "cuMemFreeHost",
    "register_host": "cuMemHostRegister_v2",
    "unregister_host": "cuMemHostUnregister",
    "pointer_attribute": "cuPointerGetAttribute",
    "copy": "cuMemcpyAsync",
    "copy_rows": "cuMemcpy2DAsync_v2",
    # These two take a device's number. Their `_v2`, which takes a struct, came with version 12.2.
    "prefetch": "cuMemPrefetchAsync",
    "advise": "cuMemAdvise",
    "fill_1": "cuMemsetD8Async",
    "fill_2": "cuMemsetD16Async",
    "fill_4": "cuMemsetD32Async",
    "create_stream": "cuStreamCreate",
    "query_stream": "cuStreamQuery",
    "wait_for_event": "cuStreamWaitEvent",
    "destroy_stream": "cuStreamDestroy_v2",
    "create_event": "cuEventCreate",
    "record_event": "cuEventRecord",
    "query_event": "cuEventQuery",
    "elapsed_time": "cuEventElapsedTime",
    "destroy_event": "cuEventDestroy_v2",
    "begin_capture": "cuStreamBeginCapture_v2",
    "end_capture": "cuStreamEndCapture",
    "instantiate_graph": "cuGraphInstantiateWithFlags",
    "destroy_graph": "cuGraphDestroy",
    "launch_graph": "cuGraphLaunch",
    "destroy_executable": "cuGraphExecDestroy",
    "load_module": "cuModuleLoadDataEx",
    "unload_module": "cuModuleUnload",
    "get_function": "cuModuleGetFunction",
    "function_attribute": "cuFuncGetAttribute",
    "parameter_info": "cuFuncGetParamInfo",
    "set_function_attribute": "cuFuncSetAttribute",
    "occupancy": "cuOccupancyMaxActiveBlocksPerMultiprocessor",
    "launch": "cuLaunchKernel",
    "launch_cooperative": "cuLaunchCooperativeKernel",
}

CONSTANTS = {
    # CUdevice_attribute
    "max_threads": 1,
    "max_block_x": 2,
    "max_block_y": 3,
    "max_block_z": 4,
    "max_grid_x": 5,
    "max_grid_y": 6,
    "max_grid_z": 7,
    "max_shared": 8,
    "warp_size": 10,
    "max_pitch": 11,
    "multiprocessors": 16,
    "concurrent_kernels": 31,
    "unified_addressing": 41,
    "version_major": 75,
    "version_minor": 76,
    "managed_memory": 83,
    "concurrent_managed_access": 89,
    "registered_in_place": 91,
    "cooperative_launch": 95,
    "max_shared_opt_in": 97,
    # CUfunction_attribute
    "function_max_threads": 0,
    "function_shared_bytes": 1,
    "function_private_bytes": 3,
    "function_max_dynamic_shared": 8,
    # CUlimit
    "limit_stack_size": 0,
    # CUjit_option
    "jit_error_log": 5,
    "jit_error_log_bytes": 6,
    # CUpointer_attribute
    "pointer_device": 9,
    # Flags
    "host_flags": 3,  # portable and mapped
    "shared_flags": 1,  # attached globally
    "stream_non_blocking": 1,
    "event_disable_timing": 2,
    "capture_relaxed": 2,
    "memory_unified": 4,
    "host_device": -1,
    # Less than the 512 KiB of a thread's local memory, of which the driver needs some.
    "most_private_bytes": 511 << 10,
    # CUresult
    "invalid_value": 1,
    "out_of_memory": 2,
    "not_found": 500,
    "not_ready": 600,
}

FAULTS = frozenset({226, 700, 702, 710, 714, 715, 716, 717, 718, 719})

ADVICE = {
    Advice.READ_MOSTLY: (1, False),
    Advice.CLEAR_READ_MOSTLY: (2, False),
    Advice.PREFERRED_LOCATION: (3, False),
    Advice.PREFERRED_LOCATION_HOST: (3, True),
    Advice.CLEAR_PREFERRED_LOCATION: (4, False),
    Advice.ACCESSED_BY_DEVICE: (5, False),
    Advice.ACCESSED_BY_HOST: (5, True),
    Advice.CLEAR_ACCESSED_BY_DEVICE: (6, False),
    Advice.CLEAR_ACCESSED_BY_HOST: (6, True),
}


def _capability(driver: Driver, device: int) -> int:
    numbers = (CONSTANTS["version_major"], CONSTANTS["version_minor"])
    major, minor = (int(driver.get("device_attribute", c_int, number, device)) for number in numbers)
    return 10 * major + minor


def _target(driver: Driver, device: int) -> Target:
    """A chip that is newer than our compiler runs the PTX of an earlier one."""
    capability = _capability(driver, device)
    return Target("cuda", f"sm_{max(chip for chip in CUDA_CHIPS if chip <= capability)}")


API = Api("cuda", "libcuda.so.1", SYMBOLS, CONSTANTS, FAULTS, _target, "NVIDIA", ADVICE)


def discover() -> list[Adapter]:
    """What could run no kernel is left out, so that it does not become the default device."""
    driver = Driver(API)
    if (version := driver.get("driver_version", c_int)) < OLDEST_DRIVER:
        raise DeviceError(f"the driver is for CUDA {spell_version(version)}; {spell_version(OLDEST_DRIVER)} is needed")
    found = [GpuAdapter(driver, index) for index in range(driver.get("device_count", c_int))]
    usable: list[Adapter] = [each for each in found if _capability(driver, each.handle) >= CUDA_CHIPS[0]]
    if found and not usable:
        raise DeviceError(f"{found[0].properties.model} is older than compute capability {CUDA_CHIPS[0] / 10}")
    return usable
