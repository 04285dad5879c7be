"""What a program may ask about its device. One that is not CUDA's is described as compute capability 8.0."""

from __future__ import annotations

from typing import Any

from ndrange.compat.programs.api.calls import Code, always, api, load_text, require, store
from ndrange.compat.programs.api.session import Session
from ndrange.errors import UnsupportedError
from ndrange.runtime.device import Device
from ndrange.sanitize import STACK_GROWTH

MAX_THREADS = 1024
MAX_BLOCK = (1024, 1024, 64)
MAX_GRID = (2**31 - 1, 65535, 65535)
DEFAULT_SHARED_BYTES = 48 << 10
THREADS_PER_UNIT, BLOCKS_PER_UNIT = 2048, 32

_MOST_SHARED_BYTES = 227 << 10
_LARGEST_STACK = 512 << 10
_STACK_SIZE, _HEAP_SIZE = 0, 2
_LIMITS = {_STACK_SIZE: 1 << 10, 1: 8 << 20, _HEAP_SIZE: 8 << 20, 5: 64, 6: 0}  # by `cudaLimit`

# Parts of the API that we lack, whatever the device has.
_ABSENT = (
    "cooperativeMultiDeviceLaunch", "memoryPoolSupportedHandleTypes", "clusterLaunch", "ipcEventSupported",
    "streamPrioritiesSupported",
)  # fmt: skip


def most_shared_bytes(device: Device) -> int:
    return min(device.properties.local_memory_bytes, _MOST_SHARED_BYTES)


def _attributes(device: Device) -> dict[str, int]:
    """By the member of `cudaDeviceProp`; the others are 0. Clocks, widths and caches are nominal."""
    properties, shared = device.properties, most_shared_bytes(device)
    is_host, has_shared = properties.shares_host_memory, "shared" in properties.memory_kinds
    return {
        "major": 8,
        "warpSize": 32,
        "multiProcessorCount": properties.compute_units,
        "maxThreadsPerBlock": min(MAX_THREADS, properties.max_group_size),
        **{f"maxThreadsDim[{axis}]": min(MAX_BLOCK[axis], properties.max_local_size[axis]) for axis in range(3)},
        **{f"maxGridSize[{axis}]": min(MAX_GRID[axis], properties.max_groups[axis]) for axis in range(3)},
        "maxThreadsPerMultiProcessor": THREADS_PER_UNIT,
        "maxBlocksPerMultiProcessor": BLOCKS_PER_UNIT,
        "sharedMemPerBlock": min(DEFAULT_SHARED_BYTES, shared),
        **dict.fromkeys(("sharedMemPerBlockOptin", "sharedMemPerMultiprocessor"), shared),
        **dict.fromkeys(("totalConstMem", "regsPerBlock", "regsPerMultiprocessor"), 1 << 16),
        **dict.fromkeys(("clockRate", "memoryClockRate"), 1_000_000),  # in kHz; `clock` counts nanoseconds
        "memoryBusWidth": 64,
        "l2CacheSize": 1 << 20,
        "memPitch": 2**31 - 1,
        "textureAlignment": 512,
        "texturePitchAlignment": 32,
        "singleToDoublePrecisionPerfRatio": 2,
        "cooperativeLaunch": properties.cooperative,
        **dict.fromkeys(("concurrentKernels", "deviceOverlap", "asyncEngineCount"), properties.concurrent_queues),
        **dict.fromkeys(("canMapHostMemory", "unifiedAddressing", "memoryPoolsSupported"), 1),
        "managedMemory": has_shared,
        **dict.fromkeys(("concurrentManagedAccess", "pageableMemoryAccess", "hostNativeAtomicSupported"), is_host),
        **dict.fromkeys(("directManagedMemAccessFromHost", "pageableMemoryAccessUsesHostPageTables"), is_host),
        **dict.fromkeys(("hostRegisterSupported", "canUseHostPointerForRegisteredMem"), is_host),
    }


@always
def read_attribute(session: Session, result: int, number: int, member_name: int) -> None:
    device, member = session.device, load_text(member_name)
    if member == "totalGlobalMem":
        value = device.properties.memory_bytes
    elif device.backend == "cuda" and member not in _ABSENT:
        adapter: Any = device.adapter
        value = adapter.numbered_attribute(number)
    else:
        value = _attributes(device).get(member, 0)
    store(result, "q", value)


@always
def describe_device(session: Session, name: int, architecture: int, capacity: int) -> None:
    for address, text in (
        (name, session.device.properties.model),
        (architecture, session.device.adapter.target.processor),
    ):
        store(address, f"{capacity - 1}sx", text.encode())


@api
def cudaDeviceGetLimit(session: Session, result: int, limit: int) -> None:
    require(limit in _LIMITS, Code.UnsupportedLimit)
    store(result, "q", session.limits.get(limit, _LIMITS[limit]))


@api
def cudaDeviceSetLimit(session: Session, limit: int, value: int) -> None:
    """The heap's size is compiled in."""
    require(limit in _LIMITS, Code.UnsupportedLimit)
    if limit == _STACK_SIZE:
        require(0 <= value <= _LARGEST_STACK)
        growth = STACK_GROWTH if session.context.sanitizers else 1
        session.device.adapter.reserve_stack(min(value * growth, _LARGEST_STACK))
    if limit == _HEAP_SIZE:
        _check_heap(session, value)
    session.limits[limit] = value


def _check_heap(session: Session, nbytes: int) -> None:
    for program in session.programs.values():
        for symbol, place in program.unit.variables.places.items():
            if symbol.startswith("_ZZN9__ndrange4heap") and place.size < nbytes:
                raise UnsupportedError(f"the heap's size is set when compiling: run with -DNDRANGE_HEAP_BYTES={nbytes}")


@api
def cudaDeviceSynchronize(session: Session) -> None:
    for stream in session.streams.all():
        if stream.capture is not None:
            raise stream.capture.spoil(Code.StreamCaptureUnsupported)
    session.synchronize()
