"""A module of SPIR-V with its one kernel."""

from __future__ import annotations

import ctypes
from ctypes import byref, c_size_t, c_uint32, c_void_p

from ndrange.adapters import rounds
from ndrange.adapters.arguments import KernelTable
from ndrange.adapters.level_zero import api
from ndrange.adapters.level_zero.driver import Device, check
from ndrange.adapters.protocol import Adapter
from ndrange.compiler.artifacts import Compiled
from ndrange.errors import DeviceError, UnsupportedError

_ANY_MEMORY = (
    api.KERNEL_INDIRECT_ACCESS_FLAG_HOST
    | api.KERNEL_INDIRECT_ACCESS_FLAG_DEVICE
    | api.KERNEL_INDIRECT_ACCESS_FLAG_SHARED
)


def build_options(device: Device) -> str:
    options = ["-ze-opt-greater-than-4GB-buffer-required"] * (device.memory_bytes > 1 << 32)
    is_exact = device.module.fp32flags & api.DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT
    return " ".join(options + ["-ze-fp32-correctly-rounded-divide-sqrt"] * bool(is_exact))


class LevelZeroFunction:
    def __init__(self, adapter: Adapter, device: Device, compiled: Compiled) -> None:
        self._adapter, self._device, self._loader, self._compiled = adapter, device, device.loader, compiled
        self.call, self.private_bytes = compiled.call, compiled.private_bytes
        self.max_group_size = adapter.properties.max_group_size
        self.module = _build(device, compiled.code)
        try:
            self.handle = self._create_kernel()
        except DeviceError:
            self._loader.release("ModuleDestroy", self.module)
            raise
        self.table = KernelTable(self.handle, self.call, compiled.threads or compiled.tile)

    def _create_kernel(self) -> int:
        loader, compiled = self._loader, self._compiled
        kernel = loader.create("KernelCreate", self.module, api.new("kernel_desc", pKernelName=compiled.entry.encode()))
        try:
            loader.call("KernelSetGroupSize", kernel, *(compiled.threads or compiled.tile))
            if self.call.indirect:
                loader.call("KernelSetIndirectAccess", kernel, _ANY_MEMORY)
        except DeviceError:
            loader.release("KernelDestroy", kernel)
            raise
        return kernel

    def resident_groups(self, local_memory: int) -> int:
        """The driver's answer depends on a kernel's arguments, so the one that launches use is left alone."""
        if not self._device.cooperates:
            return rounds.resident_groups(self.call, self._adapter)
        kernel, count = self._create_kernel(), c_uint32()
        try:
            if self.call.dynamic_local:
                self._loader.call(
                    "KernelSetArgumentValue", kernel, len(self.call.arguments), max(local_memory, 1), None
                )
            self._loader.call("KernelSuggestMaxCooperativeGroupCount", kernel, byref(count))
        finally:
            self._loader.release("KernelDestroy", kernel)
        return count.value

    def close(self) -> None:
        self._loader.release("KernelDestroy", self.handle)
        self._loader.release("ModuleDestroy", self.module)


def _build(device: Device, code: bytes) -> int:
    loader, options, module, log = device.loader, build_options(device), c_void_p(), c_void_p()
    description = api.new(
        "module_desc",
        format=api.MODULE_FORMAT_IL_SPIRV,
        inputSize=len(code),
        pInputModule=code,
        pBuildFlags=options.encode(),
    )
    status = loader.function("ModuleCreate")(
        device.context, device.handle, byref(description), byref(module), byref(log)
    )
    try:
        if status and log:
            loader.call("ModuleBuildLogGetString", log, byref(size := c_size_t()), None)
            loader.call("ModuleBuildLogGetString", log, byref(size), text := ctypes.create_string_buffer(size.value))
            if reason := text.value.decode(errors="replace"):
                raise UnsupportedError(f"the driver refused the kernel, with the options {options!r}:\n{reason}")
    finally:
        if log:
            loader.release("ModuleBuildLogDestroy", log)
    check(status, "zeModuleCreate")
    return module.value or 0
