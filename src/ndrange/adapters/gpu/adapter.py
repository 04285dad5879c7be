"""The adapter for a GPU, over a `Driver`."""

from __future__ import annotations

import ctypes
import functools
from ctypes import c_int, c_size_t, c_void_p

from ndrange.adapters.gpu.driver import DeviceContext, Driver
from ndrange.adapters.gpu.function import ForeignFunction, GpuFunction
from ndrange.adapters.gpu.stream import GpuMarker, GpuRecording, GpuStream
from ndrange.adapters.protocol import (
    Adapter,
    Function,
    MemoryKind,
    Properties,
    Stream,
)
from ndrange.compiler.artifacts import Compiled, Size, Target
from ndrange.errors import DeviceError


def spell_version(number: int) -> str:
    return f"{number // 1000}.{number % 1000 // 10}"


class GpuAdapter(Adapter):
    def __init__(self, driver: Driver, index: int) -> None:
        self._driver = driver
        self._handle: int = driver.get("device", c_int, index)
        name, attribute = ctypes.create_string_buffer(256), self.attribute
        driver.call("device_name", name, len(name), self.handle)
        version = driver.get("driver_version", c_int)
        self.pages_on_demand = bool(attribute("concurrent_managed_access"))
        self._pinned: set[int] = set()  # host memory that stands in for shared memory
        self.properties = Properties(
            backend=driver.api.backend,
            index=index,
            kind="gpu",
            model=name.value.decode(errors="replace"),
            compute_units=attribute("multiprocessors"),
            memory_bytes=driver.get("device_memory", c_size_t, self.handle),
            local_memory_bytes=max(attribute("max_shared"), attribute("max_shared_opt_in")),
            max_group_size=attribute("max_threads"),
            max_local_size=(attribute("max_block_x"), attribute("max_block_y"), attribute("max_block_z")),
            max_groups=(attribute("max_grid_x"), attribute("max_grid_y"), attribute("max_grid_z")),
            max_parameter_bytes=4096,
            sub_group_sizes=(attribute("warp_size"),),
            shares_host_memory=False,
            platform=f"{driver.api.vendor} {driver.api.backend.upper()}",
            vendor=driver.api.vendor,
            driver_version=spell_version(version),
            memory_kinds=("device", "host", "shared") if attribute("managed_memory") else ("device", "host"),
            advice=frozenset(driver.api.advice if self.pages_on_demand else ()),
            cooperative=bool(attribute("cooperative_launch")),
            concurrent_queues=bool(attribute("concurrent_kernels")),
            native_graphs="begin_capture" in driver.functions,
            max_pitch=attribute("max_pitch"),
        )

    @property
    def handle(self) -> int:
        return self._handle

    @property
    def context_handle(self) -> int:
        return self.context.handle

    def release_context(self) -> None:
        if not self._driver.forked:
            self._driver.call("release_context", self.handle)

    def attribute(self, name: str) -> int:
        return self.numbered_attribute(self._driver.constants[name])

    def numbered_attribute(self, number: int) -> int:
        return int(self._driver.get("device_attribute", c_int, number, self.handle))

    @functools.cached_property
    def context(self) -> DeviceContext:
        """Made on first use, since it takes time and some of the device's memory."""
        if not self.attribute("unified_addressing"):
            raise DeviceError(f"{self.properties.model} does not share one address space with the host")
        return DeviceContext(self._driver, self.handle)

    @functools.cached_property
    def target(self) -> Target:
        return self._driver.api.target(self._driver, self.handle)

    def allocate(self, nbytes: int, kind: MemoryKind) -> int:
        """Without paging on demand, as on WSL, the host crashes if it touches managed memory while any kernel runs."""
        if kind == "shared" and not self.pages_on_demand:
            self._pinned.add(address := self.allocate(nbytes, "host"))
            return address
        flags = () if kind == "device" else (self._driver.constants[f"{kind}_flags"],)
        return int(self.context.get(f"allocate_{kind}", c_void_p, nbytes, *flags))

    def free(self, address: int, kind: MemoryKind) -> None:
        is_on_host = kind == "host" or address in self._pinned
        self._pinned.discard(address)
        self.context.release("free_host" if is_on_host else "free", address)

    def reserve_stack(self, nbytes: int) -> None:
        limit = self._driver.constants.get("limit_stack_size")
        if limit is not None and self.context.get("get_limit", c_size_t, limit) < nbytes:
            self.context.call("set_limit", limit, nbytes)

    def register(self, address: int, nbytes: int) -> None:
        if "register_host" not in self._driver.functions or not self.attribute("registered_in_place"):
            super().register(address, nbytes)
        self.context.call("register_host", address, nbytes, self._driver.constants["host_flags"])

    def unregister(self, address: int) -> None:
        self.context.release("unregister_host", address)

    def load(self, compiled: Compiled) -> GpuFunction:
        return GpuFunction(self, compiled)

    def free_bytes(self) -> int:
        return int(self.context.get("memory_info", c_size_t, ctypes.byref(c_size_t())))

    def create_handle(self) -> int:
        return int(self.context.get("create_stream", c_void_p, self._driver.constants["stream_non_blocking"]))

    def create_stream(self) -> GpuStream:
        return GpuStream(self, self.create_handle())

    def adopt_stream(self, handle: int, owned: bool) -> GpuStream:
        return GpuStream(self, handle, owned)

    def adopt_marker(self, handle: int, owned: bool) -> GpuMarker:
        return GpuMarker(self.context, handle, owned)

    def adopt_recording(self, handle: int, stream: Stream, owned: bool) -> GpuRecording:
        return GpuRecording(self.context, handle, stream.handle, owned)

    def module_of(self, function: Function) -> int:
        assert isinstance(function, GpuFunction)
        return function.module

    def check_module(self, handle: int) -> None:
        if not handle:
            raise ValueError("the handle of the module is null")

    def find_function(self, module: int, name: str) -> int:
        function = c_void_p()
        status = self.context.status("get_function", ctypes.byref(function), module, name.encode())
        if status == self._driver.constants["not_found"]:
            raise ValueError(f"no kernel {name!r} in the module; one in C++ goes by its mangled name")
        self._driver.check(status, "get_function")
        return function.value or 0

    def unload_module(self, module: int) -> None:
        self.context.release("unload_module", module)

    def adopt_function(self, handle: int, tile: Size, spans: list[tuple[int, int]]) -> GpuFunction:
        return ForeignFunction(self, handle, tile, spans)

    def order_streams(self, first: int, then: int) -> None:
        marker = GpuMarker.place(self.context, first, timed=False)
        try:
            self.context.call("wait_for_event", then, marker.handle, 0)
        finally:
            marker.close()

    def owns(self, address: int) -> bool:
        index, attribute = c_int(-1), self._driver.constants["pointer_device"]
        self._driver.functions["pointer_attribute"](ctypes.byref(index), attribute, address)
        return index.value == self.properties.index
