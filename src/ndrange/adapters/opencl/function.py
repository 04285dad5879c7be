"""Builds a kernel's code with the driver, and keeps what a slow driver made of it."""

from __future__ import annotations

import contextlib
import ctypes
import dataclasses
import hashlib
from ctypes import byref, c_char_p, c_size_t, c_void_p

from ndrange.adapters import rounds
from ndrange.adapters.arguments import KernelTable
from ndrange.adapters.opencl import api
from ndrange.adapters.opencl.device import Device
from ndrange.adapters.opencl.driver import check
from ndrange.adapters.opencl.memory import Memory
from ndrange.adapters.protocol import Adapter, RetargetError
from ndrange.compiler import cache
from ndrange.compiler.artifacts import Compiled
from ndrange.compiler.targets import host_target
from ndrange.errors import DeviceError, UnsupportedError

_NOT_VECTORIZED = b""  # in the cache, in place of a binary


class OpenCLFunction:
    def __init__(self, adapter: Adapter, memory: Memory, compiled: Compiled) -> None:
        self._device, self._platform, self.call = memory.device, memory.platform, compiled.call
        self._memory, self._compiled, self.private_bytes = memory, compiled, compiled.private_bytes
        self._tables: dict[tuple[int, ...], KernelTable] = {}  # by the offsets of the arguments that are null
        self._handles: list[int] = []
        self._adapter, self.program = adapter, _build(self._device, compiled)
        try:
            self.table = self._create_kernel()
        except DeviceError:
            self.close()
            raise
        self.handle = self._handles[0]
        # Each local size has its own code, so the driver's answer for this one says nothing of the others.
        self.max_group_size = self._device.number(api.DEVICE_MAX_WORK_GROUP_SIZE)

    def _create_kernel(self) -> KernelTable:
        compiled = self._compiled
        self._handles.append(handle := self._platform.create("clCreateKernel", self.program, compiled.entry.encode()))
        if self.call.indirect:
            self._memory.allow_indirect_access(handle)
        return KernelTable(handle, self.call, compiled.threads or compiled.tile, reports=bool(compiled.sites))

    def table_for(self, block: bytearray) -> KernelTable:
        """With `fixed_nulls`, each pattern of null pointers has a kernel object of its own."""
        if "fixed_nulls" not in self._device.features:
            return self.table
        nulls = tuple(
            at for at, size, is_pointer in self.call.arguments if is_pointer and not any(block[at : at + size])
        )
        if not nulls:
            return self.table
        self.table.command_word = None  # the native launcher knows only that one
        return self._tables.get(nulls) or self._tables.setdefault(nulls, self._create_kernel())

    def resident_groups(self, local_memory: int) -> int:
        """Intel's CPU runtime 2026.2 has `cl_intel_concurrent_dispatch`, but hangs with the groups that it allows."""
        return rounds.resident_groups(self.call, self._adapter) if self._adapter.properties.cooperative else 0

    def close(self) -> None:
        for handle in self._handles:
            self._platform.release("clReleaseKernel", handle)
        self._platform.release("clReleaseProgram", self.program)


def _build(device: Device, compiled: Compiled) -> int:
    options = device.build_options + " -cl-denorms-are-zero" * compiled.call.flush_subnormals
    if "slow_builds" not in device.features:
        return _from_code(device, compiled.code, options)
    platform, driver = device.platform, [device.text(query) for query in (api.DEVICE_NAME, api.DRIVER_VERSION)]
    key = cache.make_key("opencl", hashlib.sha256(compiled.code).digest(), driver, options, host_target())
    if binary := cache.load(key):
        with contextlib.suppress(DeviceError, UnsupportedError):  # two builds of a driver may give one version
            return _from_binary(device, binary, options)
    if binary != _NOT_VECTORIZED:
        program = _from_code(device, compiled.code, options)
        must_be_vectorized = compiled.call.has_lanes and "fragile_lanes" in device.features
        if not (must_be_vectorized and "not vectorized" in _log(device, program)):
            cache.store(key, _binary(device, program))
            return program
        platform.release("clReleaseProgram", program)
        cache.store(key, _NOT_VECTORIZED)
    features = (name for name in device.target.features.split(",") if not name.startswith("lanes_"))
    raise RetargetError(dataclasses.replace(device.target, features=",".join(features)))


def _binary(device: Device, program: int) -> bytes:
    buffer = ctypes.create_string_buffer(device.platform.number("clGetProgramInfo", program, api.PROGRAM_BINARY_SIZES))
    place = c_void_p(ctypes.addressof(buffer))
    device.platform.call("clGetProgramInfo", program, api.PROGRAM_BINARIES, ctypes.sizeof(place), byref(place), None)
    return buffer.raw


def _log(device: Device, program: int) -> str:
    return device.platform.text("clGetProgramBuildInfo", program, device.handle, api.PROGRAM_BUILD_LOG)


def _from_binary(device: Device, binary: bytes, options: str) -> int:
    pieces = byref(c_void_p(device.handle)), byref(c_size_t(len(binary))), byref(c_char_p(binary))
    program = device.platform.create("clCreateProgramWithBinary", device.context, 1, *pieces, None)
    return _finish(device, program, options)


def _from_code(device: Device, code: bytes, options: str) -> int:
    create = device.platform.create
    if "il" in device.features:
        return _finish(device, create("clCreateProgramWithIL", device.context, code, len(code)), options)
    return _finish(device, create("clCreateProgramWithSource", device.context, 1, byref(c_char_p(code)), None), options)


def _finish(device: Device, program: int, options: str) -> int:
    platform = device.platform
    if status := platform.function("clBuildProgram")(program, 0, None, options.encode(), None, None):
        log = _log(device, program)
        platform.release("clReleaseProgram", program)
        if log:
            raise UnsupportedError(f"{platform.name} refused the kernel, with the options {options!r}:\n{log}")
        check(status, "clBuildProgram")
    return program
