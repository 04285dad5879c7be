"""Intel's GPUs, through Level Zero. It has run on a test driver under the real loader, and never on such a GPU."""

from __future__ import annotations

import functools
from ctypes import c_void_p

import numpy as np

from ndrange.adapters.jit import Records
from ndrange.adapters.level_zero import api
from ndrange.adapters.level_zero.driver import Device, Loader
from ndrange.adapters.level_zero.events import Events
from ndrange.adapters.level_zero.function import LevelZeroFunction
from ndrange.adapters.level_zero.stream import ADVICE, LevelZeroStream
from ndrange.adapters.protocol import ALLOCATION_ALIGNMENT, Adapter, Function, MemoryKind, Properties
from ndrange.compiler.artifacts import Compiled, Target
from ndrange.errors import DeviceError, OutOfMemoryError
from ndrange.ir import abi

_SPIRV_1_3, _SPIRV_1_4 = 0x10003, 0x10004


def discover() -> list[Adapter]:
    """A device that fails does not hide the others."""
    loader, adapters, reasons = Loader(), list[Adapter](), []
    for driver in loader.list_of("DriverGet", c_void_p):
        for handle in loader.list_of("DeviceGet", c_void_p, driver):
            try:
                if (device := Device(loader, driver, handle)).general.type == api.DEVICE_TYPE_GPU:
                    adapters.append(LevelZeroAdapter(device, len(adapters)))
            except DeviceError as error:
                reasons.append(str(error))
    if reasons and not adapters:
        raise DeviceError("; ".join(reasons))
    return adapters


class LevelZeroAdapter(Adapter):
    def __init__(self, device: Device, index: int) -> None:
        self._device, self._loader, self._events = device, device.loader, Events(device)
        self._memory = Records(np.dtype([("epoch", "i8")]), epoch=1)  # see `arguments.KERNEL`
        general, compute = device.general, device.compute
        version = self._loader.describe("DriverGetProperties", device.driver, "driver_properties").driverVersion
        has_shared = bool(device.access.sharedSingleDeviceAllocCapabilities)
        self.properties = Properties(
            backend="level_zero",
            index=index,
            kind="gpu",
            model=device.name,
            compute_units=general.numSlices * general.numSubslicesPerSlice,
            memory_bytes=device.memory_bytes,
            local_memory_bytes=compute.maxSharedLocalMemory,
            max_group_size=min(compute.maxTotalGroupSize, abi.MAX_GROUP_SIZE),
            max_local_size=(compute.maxGroupSizeX, compute.maxGroupSizeY, compute.maxGroupSizeZ),
            max_groups=(compute.maxGroupCountX, compute.maxGroupCountY, compute.maxGroupCountZ),
            max_parameter_bytes=device.module.maxArgumentsSize,
            sub_group_sizes=(1, 2, 4, 8, 16, 32, 64),
            shares_host_memory=False,
            platform="Level Zero",
            vendor="Intel" if general.vendorId == 0x8086 else f"{general.vendorId:#06x}",
            driver_version=f"{version >> 24}.{version >> 16 & 0xFF}.{version & 0xFFFF}",
            memory_kinds=("device", "host", "shared") if has_shared else ("device", "host"),
            advice=frozenset(ADVICE if has_shared else ()),
            cooperative=True,
            peer_memory=False,
            untested=True,
        )

    @functools.cached_property
    def target(self) -> Target:
        device, module = self._device, self._device.module
        found = {
            "fp16": module.flags & api.DEVICE_MODULE_FLAG_FP16,
            "fp64": module.flags & api.DEVICE_MODULE_FLAG_FP64,
            "fma": module.fp32flags & api.DEVICE_FP_FLAG_FMA,
            "exact_division": module.fp32flags & api.DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT,
            "no_wrap": module.spirvVersionSupported >= _SPIRV_1_4,
            "cooperative": device.cooperates,
        }
        sizes = device.compute.subGroupSizes[: device.compute.numSubGroupSizes]
        lanes = [f"lanes_{size}" for size in sizes if module.spirvVersionSupported >= _SPIRV_1_3]
        features = ["generic", "program_variables", *lanes, *(name for name, holds in found.items() if holds)]
        return Target("spirv", "gpu", features=",".join(sorted(features)))

    @property
    def handle(self) -> int:
        return self._device.handle

    @property
    def context_handle(self) -> int:
        return self._device.context

    def allocate(self, nbytes: int, kind: MemoryKind) -> int:
        device, larger = self._device, None
        if nbytes > device.general.maxMemAllocSize:
            if api.RELAXED_ALLOCATION_LIMITS_EXP_NAME not in device.extensions:
                raise OutOfMemoryError(f"the driver allocates at most {device.general.maxMemAllocSize:,} bytes at once")
            larger = api.new(
                "relaxed_allocation_limits_exp_desc", flags=api.RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE
            )
        if kind == "host":
            on_host = api.new("host_mem_alloc_desc", larger)
            return self._loader.create("MemAllocHost", device.context, on_host, nbytes, ALLOCATION_ALIGNMENT)
        descriptions = [
            api.new("device_mem_alloc_desc", larger),
            *[api.new("host_mem_alloc_desc")] * (kind == "shared"),
        ]
        name = f"MemAlloc{kind.title()}"
        return self._loader.create(name, device.context, *descriptions, nbytes, ALLOCATION_ALIGNMENT, device.handle)

    def free(self, address: int, kind: MemoryKind) -> None:
        self._loader.release("MemFree", self._device.context, address)
        self._memory.fields["epoch"] += 1

    def load(self, compiled: Compiled) -> LevelZeroFunction:
        return LevelZeroFunction(self, self._device, compiled)

    def command_word(self, function: Function) -> int | None:
        assert isinstance(function, LevelZeroFunction)
        return function.table.command_word

    def module_of(self, function: Function) -> int:
        assert isinstance(function, LevelZeroFunction)
        return function.module

    def create_stream(self) -> LevelZeroStream:
        return LevelZeroStream(self, self._events, self._memory.address)
