"""Builds a kernel's code with the driver, and keeps what a slow driver made of it."""

from __future__ import annotations

import ctypes
import hashlib
from ctypes import byref, c_char_p, c_size_t, c_void_p

from ndrange.adapters.arguments import KernelTable
from ndrange.adapters.opencl import api
from ndrange.adapters.opencl.device import Device
from ndrange.adapters.opencl.driver import check
from ndrange.adapters.opencl.memory import Memory
from ndrange.compiler import cache
from ndrange.compiler.artifacts import Compiled
from ndrange.compiler.targets import host_target
from ndrange.errors import DeviceError, UnsupportedError

GROUPS_PER_UNIT = 8


class OpenCLFunction:
    def __init__(self, memory: Memory, compiled: Compiled) -> None:
        self._device, self._platform, self.call = memory.device, memory.platform, compiled.call
        self.private_bytes = compiled.private_bytes
        self.program = _build(self._device, compiled.code)
        try:
            self.handle = self._platform.create("clCreateKernel", self.program, compiled.entry.encode())
        except DeviceError:
            self._platform.release("clReleaseProgram", self.program)
            raise
        if self.call.indirect:
            memory.allow_indirect_access(self.handle)
        self.table = KernelTable(
            self.handle, self.call, compiled.threads or compiled.tile, reports=bool(compiled.sites)
        )
        # Each local size has its own code, so the driver's answer for this one says nothing of the others.
        self.max_group_size = self._device.number(api.DEVICE_MAX_WORK_GROUP_SIZE)

    def resident_groups(self, local_memory: int) -> int:
        """OpenCL promises only that one group runs, but a kernel that pauses at its grid barriers needs no more.

        Intel's CPU runtime 2026.2 offers `cl_intel_concurrent_dispatch`, and hangs with as many groups as that allows.
        """
        if "buffers" in self._device.features:
            return 0
        return 1 if self.call.spins else GROUPS_PER_UNIT * self._device.number(api.DEVICE_MAX_COMPUTE_UNITS)

    def close(self) -> None:
        self._platform.release("clReleaseKernel", self.handle)
        self._platform.release("clReleaseProgram", self.program)


def _build(device: Device, code: bytes) -> int:
    if "slow_builds" not in device.features:
        return _from_code(device, code)
    driver = [device.text(query) for query in (api.DEVICE_NAME, api.DRIVER_VERSION)]
    key = cache.make_key("opencl", hashlib.sha256(code).digest(), driver, device.build_options, host_target())
    if binary := cache.load(key):
        pieces = byref(c_void_p(device.handle)), byref(c_size_t(len(binary))), byref(c_char_p(binary))
        return _finish(device, device.platform.create("clCreateProgramWithBinary", device.context, 1, *pieces, None))
    program = _from_code(device, code)
    buffer = ctypes.create_string_buffer(device.platform.number("clGetProgramInfo", program, api.PROGRAM_BINARY_SIZES))
    place = c_void_p(ctypes.addressof(buffer))
    device.platform.call("clGetProgramInfo", program, api.PROGRAM_BINARIES, ctypes.sizeof(place), byref(place), None)
    cache.store(key, buffer.raw)
    return program


def _from_code(device: Device, code: bytes) -> int:
    create = device.platform.create
    if "il" in device.features:
        return _finish(device, create("clCreateProgramWithIL", device.context, code, len(code)))
    return _finish(device, create("clCreateProgramWithSource", device.context, 1, byref(c_char_p(code)), None))


def _finish(device: Device, program: int) -> int:
    platform, options = device.platform, device.build_options
    if status := platform.function("clBuildProgram")(program, 0, None, options.encode(), None, None):
        log = platform.text("clGetProgramBuildInfo", program, device.handle, api.PROGRAM_BUILD_LOG)
        platform.release("clReleaseProgram", program)
        if log:
            raise UnsupportedError(f"{platform.name} refused the kernel, with the options {options!r}:\n{log}")
        check(status, "clBuildProgram")
    return program
