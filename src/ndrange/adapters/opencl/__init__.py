"""Any OpenCL 1.2 device: through SPIR-V where the driver takes it, and else through OpenCL C."""

from __future__ import annotations

from ndrange.adapters.opencl import api
from ndrange.adapters.opencl.device import Device
from ndrange.adapters.opencl.driver import installed_libraries, load_platforms
from ndrange.adapters.opencl.function import OpenCLFunction
from ndrange.adapters.opencl.memory import memory_of
from ndrange.adapters.opencl.stream import OpenCLMarker, OpenCLStream
from ndrange.adapters.protocol import Adapter, Function, MemoryKind, Properties
from ndrange.compiler.artifacts import Compiled, Target
from ndrange.errors import DeviceError
from ndrange.ir import abi


def discover() -> list[Adapter]:
    """A driver or a device that fails does not hide the others."""
    adapters: list[Adapter] = []
    reasons, seen = [], set()
    for library in installed_libraries():
        try:
            found = [(platform, handle) for platform in load_platforms(library) for handle in platform.devices()]
        except DeviceError as error:
            reasons.append(f"{library}: {error}")
            continue
        reasons += [f"{library}: it lists no device"] * (not found)
        for platform, handle in (pair for pair in found if pair[1] not in seen):
            seen.add(handle)
            try:
                adapters.append(OpenCLAdapter(Device(platform, handle), len(adapters)))
            except DeviceError as error:
                reasons.append(f"{library}: {error}")
    if not adapters:
        raise DeviceError("; ".join(reasons) or "no driver is installed: there is no `.icd` file")
    return adapters


class OpenCLAdapter(Adapter):
    def __init__(self, device: Device, index: int) -> None:
        self._device, self._platform, self._memory = device, device.platform, memory_of(device)
        largest = min(device.number(api.DEVICE_MAX_WORK_GROUP_SIZE), abi.MAX_GROUP_SIZE)
        x, y, z, *_ = (min(size, largest) for size in device.sizes(api.DEVICE_MAX_WORK_ITEM_SIZES))
        self.properties = Properties(
            backend="opencl",
            index=index,
            kind=device.kind,
            model=device.text(api.DEVICE_NAME),
            compute_units=device.number(api.DEVICE_MAX_COMPUTE_UNITS),
            memory_bytes=device.number(api.DEVICE_GLOBAL_MEM_SIZE),
            local_memory_bytes=device.number(api.DEVICE_LOCAL_MEM_SIZE),
            max_group_size=largest,
            max_local_size=(x, y, z),
            # OpenCL has no query for these. They are the least that GPUs have.
            max_groups=(2**31 - 1,) * 3 if device.kind == "cpu" else (2**31 - 1, 65535, 65535),
            max_parameter_bytes=device.number(api.DEVICE_MAX_PARAMETER_SIZE),
            sub_group_sizes=(1, 2, 4, 8, 16, 32, 64),
            shares_host_memory=False,
            platform=device.platform.name.replace("Portable Computing Language", "Portable Computing Language (PoCL)"),
            vendor=device.text(api.DEVICE_VENDOR),
            driver_version=device.text(api.DRIVER_VERSION),
            memory_kinds=self._memory.kinds,
            cooperative="buffers" not in device.features,
            stored_pointers="buffers" not in device.features,
            peer_memory=False,
            untested=device.kind != "cpu" and not device.platform.name.startswith("NVIDIA"),
        )

    @property
    def target(self) -> Target:
        return self._device.target

    @property
    def handle(self) -> int:
        return self._device.handle

    @property
    def context_handle(self) -> int:
        return self._device.context

    def release_context(self) -> None:
        self._platform.release("clReleaseContext", self._device.context)

    def allocate(self, nbytes: int, kind: MemoryKind) -> int:
        return self._memory.allocate(nbytes, kind)

    def free(self, address: int, kind: MemoryKind) -> None:
        self._memory.free(address)

    def load(self, compiled: Compiled) -> OpenCLFunction:
        return OpenCLFunction(self, self._memory, compiled)

    def command_word(self, function: Function) -> int | None:
        assert isinstance(function, OpenCLFunction)
        return function.table.command_word

    def module_of(self, function: Function) -> int:
        assert isinstance(function, OpenCLFunction)
        return function.program

    def create_stream(self) -> OpenCLStream:
        device = self._device
        queue = self._platform.create("clCreateCommandQueue", device.context, device.handle, api.QUEUE_PROFILING_ENABLE)
        return OpenCLStream(self, self._memory, queue)

    def adopt_stream(self, handle: int, owned: bool) -> OpenCLStream:
        self._require_ours("clGetCommandQueueInfo", handle, api.QUEUE_CONTEXT, "queue")
        flags = self._platform.number("clGetCommandQueueInfo", handle, api.QUEUE_PROPERTIES)
        if flags & api.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE:
            raise ValueError(f"the queue {handle:#x} runs out of order")
        return OpenCLStream(self, self._memory, handle, owned)

    def adopt_marker(self, handle: int, owned: bool) -> OpenCLMarker:
        self._require_ours("clGetEventInfo", handle, api.EVENT_CONTEXT, "event")
        return OpenCLMarker(self._device, handle, owned)

    def _require_ours(self, name: str, handle: int, query: int, noun: str) -> None:
        if self._platform.number(name, handle, query) != self._device.context:
            raise ValueError(f"the {noun} {handle:#x} is not of the device's context")
