"""A kernel on a GPU: one of ours, with its module, or one that others built."""

from __future__ import annotations

import ctypes
import math
from ctypes import c_int, c_size_t, c_void_p
from typing import TYPE_CHECKING

from ndrange.compiler.artifacts import Compiled, Size
from ndrange.errors import UnsupportedError

if TYPE_CHECKING:
    from ndrange.adapters.gpu.adapter import GpuAdapter

LOG_BYTES = 1 << 14


class GpuFunction:
    offsets: tuple[int, ...] = (0,)  # of its parameters in a launch's block

    def __init__(self, adapter: GpuAdapter, compiled: Compiled) -> None:
        self._adapter, self._context, self.threads = adapter, adapter.context, compiled.threads or compiled.tile
        self._code = compiled.code  # HIP goes on reading it
        self._context.unload_retired()
        self.module = self._load(compiled.code)
        self.handle: int = self._context.get("get_function", c_void_p, self.module, compiled.entry.encode())
        self._describe()
        if self.private_bytes > (most := self._context.driver.constants.get("most_private_bytes", math.inf)):
            self.close()
            needed = f"each item needs {self.private_bytes:,} bytes of private memory"
            raise UnsupportedError(f"{needed}, and the GPU allows {most:,}")

    def _describe(self) -> None:
        self.max_group_size = self._attribute("function_max_threads")
        self.private_bytes = self._attribute("function_private_bytes")
        self._dynamic_limit = self._attribute("function_max_dynamic_shared")

    def _load(self, code: bytes) -> int:
        constants, log, module = self._context.driver.constants, ctypes.create_string_buffer(LOG_BYTES), c_void_p()
        options = (c_int * 2)(constants["jit_error_log"], constants["jit_error_log_bytes"])
        values = (c_void_p * 2)(ctypes.addressof(log), LOG_BYTES)
        status = self._context.status("load_module", ctypes.byref(module), code, len(options), options, values)
        if status and log.value:
            raise UnsupportedError(f"the driver refused the kernel:\n{log.value.decode(errors='replace')}")
        self._context.driver.check(status, "load_module")
        return module.value or 0

    def _attribute(self, name: str) -> int:
        return int(self._context.get("function_attribute", c_int, self._context.driver.constants[name], self.handle))

    def allow(self, local_memory: int) -> None:
        """A function must ask before it takes more than 48 KiB."""
        if local_memory > self._dynamic_limit:
            attribute = self._context.driver.constants["function_max_dynamic_shared"]
            limit = self._adapter.properties.local_memory_bytes - self._attribute("function_shared_bytes")
            self._context.call("set_function_attribute", self.handle, attribute, limit)
            self._dynamic_limit = limit  # only now may another thread launch without asking

    def resident_groups(self, local_memory: int) -> int:
        if not self._adapter.properties.cooperative:
            return 0
        self.allow(local_memory)
        per_unit: int = self._context.get("occupancy", c_int, self.handle, math.prod(self.threads), local_memory)
        return per_unit * self._adapter.properties.compute_units

    def close(self) -> None:
        self._context.retired_modules.append((self.module, self._code))


class ForeignFunction(GpuFunction):
    def __init__(self, adapter: GpuAdapter, handle: int, tile: Size, spans: list[tuple[int, int]]) -> None:
        self._adapter, self._context, self.handle, self.threads = adapter, adapter.context, handle, tile
        self.offsets = tuple(offset for offset, _ in spans)
        self._describe()
        given = [size for _, size in spans]
        if "parameter_info" in self._context.driver.functions and (sizes := self._parameter_sizes()) != given:
            raise ValueError(f"the function's parameters have {sizes} bytes, and those given have {given}")

    def _parameter_sizes(self) -> list[int]:
        sizes: list[int] = []
        offset, size = ctypes.byref(c_size_t()), c_size_t()
        while not self._context.status("parameter_info", self.handle, len(sizes), offset, ctypes.byref(size)):
            sizes.append(size.value)
        return sizes

    def close(self) -> None:
        """It belongs to its module."""
