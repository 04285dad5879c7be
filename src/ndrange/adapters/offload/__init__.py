"""NVIDIA's and AMD's GPUs through LLVM's liboffload, with the code that the CUDA and HIP devices run."""

from __future__ import annotations

from ctypes import c_uint32, c_uint64

from ndrange.adapters.offload.library import CONSTANTS, Dimensions, Library
from ndrange.adapters.offload.stream import OffloadFunction, OffloadStream
from ndrange.adapters.protocol import Adapter, Function, MemoryKind, Properties
from ndrange.compiler.artifacts import Compiled, Target
from ndrange.compiler.targets import AMD_CHIPS
from ndrange.errors import DeviceError

# The library does not tell NVIDIA's chips apart. The driver compiles this PTX for any later one.
_ANY_CUDA = Target("cuda", "sm_70")
_KINDS = {"host": "OL_ALLOC_TYPE_HOST", "device": "OL_ALLOC_TYPE_DEVICE", "shared": "OL_ALLOC_TYPE_MANAGED"}


def discover() -> list[Adapter]:
    library = Library()
    backends = {device: library.backend_of(device) for device in library.devices()}
    targets = {device: target for device, backend in backends.items() if (target := _target(library, device, backend))}
    if not targets:
        raise DeviceError("liboffload finds no supported GPU, and its host device runs no kernels")
    host = next(device for device, backend in backends.items() if backend == CONSTANTS["OL_PLATFORM_BACKEND_HOST"])
    return [OffloadAdapter(library, index, device, host, targets[device]) for index, device in enumerate(targets)]


def _target(library: Library, device: int, backend: int) -> Target | None:
    if backend == CONSTANTS["OL_PLATFORM_BACKEND_AMDGPU"]:
        chip = library.device_text(device, "NAME")
        return Target("hip", chip) if chip in AMD_CHIPS else None
    return _ANY_CUDA if backend == CONSTANTS["OL_PLATFORM_BACKEND_CUDA"] else None


class OffloadAdapter(Adapter):
    def __init__(self, library: Library, index: int, device: int, host: int, target: Target) -> None:
        self._library, self._device, self._host, self._target = library, device, host, target
        chip, info = AMD_CHIPS.get(target.processor), library.device_info
        largest_group = info(device, "MAX_WORK_GROUP_SIZE", c_uint32)
        self.properties = Properties(
            backend="offload",
            index=index,
            kind="gpu",
            model=library.device_text(device, "PRODUCT_NAME"),
            compute_units=info(device, "NUM_COMPUTE_UNITS", c_uint32),
            memory_bytes=info(device, "GLOBAL_MEM_SIZE", c_uint64),
            local_memory_bytes=chip.local_bytes if chip else info(device, "WORK_GROUP_LOCAL_MEM_SIZE", c_uint64),
            max_group_size=largest_group,
            max_local_size=info(device, "MAX_WORK_GROUP_SIZE_PER_DIMENSION", Dimensions),
            max_groups=((2**32 - 1) // largest_group if chip else 2**31 - 1, 65535, 65535),
            max_parameter_bytes=4096,
            sub_group_sizes=chip.sub_group_sizes if chip else (32,),
            shares_host_memory=False,
            platform=f"LLVM Offload for {'AMDGPU' if chip else 'CUDA'}",
            vendor=library.device_text(device, "VENDOR"),
            driver_version=library.device_text(device, "DRIVER_VERSION"),
            concurrent_queues=not chip,
            peer_memory=False,  # a queue fills only the memory of its own device
            untested=bool(chip),
        )

    @property
    def target(self) -> Target:
        return self._target

    @property
    def handle(self) -> int:
        return self._device

    def allocate(self, nbytes: int, kind: MemoryKind) -> int:
        return self._library.create("olMemAlloc", self._device, CONSTANTS[_KINDS[kind]], nbytes)

    def free(self, address: int, kind: MemoryKind) -> None:
        self._library.release("olMemFree", address)

    def load(self, compiled: Compiled) -> OffloadFunction:
        return OffloadFunction(self._library, self._device, compiled)

    def create_stream(self) -> OffloadStream:
        return OffloadStream(self, self._library, self._host)

    def module_of(self, function: Function) -> int:
        assert isinstance(function, OffloadFunction)
        return function.program
