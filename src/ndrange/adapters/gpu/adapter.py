"""The adapter for a GPU, over a `Driver`."""

from __future__ import annotations

import contextlib
import copy
import ctypes
import functools
import math
import struct
import weakref
from collections.abc import Callable
from ctypes import c_float, c_int, c_size_t, c_void_p

from ndrange.adapters.gpu import native
from ndrange.adapters.gpu.driver import Api, DeviceContext, Driver
from ndrange.adapters.jit import Records, load_native
from ndrange.adapters.polling import wait_until
from ndrange.adapters.protocol import (
    Adapter,
    Advice,
    Function,
    Marker,
    MemoryKind,
    Properties,
    Recording,
    Rows,
    Shortcut,
    Stream,
)
from ndrange.compiler.artifacts import Compiled, Size, Target
from ndrange.errors import DeviceError, UnsupportedError
from ndrange.ir import abi

LOG_BYTES = 1 << 14

# A `CUDA_MEMCPY2D`: the source's memory type, address and pitch, then the target's, then the width and the height.
ROWS = struct.Struct("<" + "16xi4x8xQ8xQ" * 2 + "QQ")


def discover(api: Api) -> list[Adapter]:
    driver = Driver(api)
    return [GpuAdapter(driver, index) for index in range(driver.get("device_count", c_int))]


def _is_done(context: DeviceContext, query: str, handle: int) -> bool:
    status = context.status(query, handle)
    if status != context.driver.constants["not_ready"]:
        context.driver.check(status, query)
    return not status


def _wait(context: DeviceContext, query: str, handle: int) -> None:
    wait_until(lambda: _is_done(context, query, handle))


@functools.cache
def _native_submit() -> int:
    return load_native({native.submit: 2})[0]


class GpuFunction:
    offsets: tuple[int, ...] = (0,)  # of its parameters in a launch's block

    def __init__(self, adapter: GpuAdapter, compiled: Compiled) -> None:
        self._adapter, self._context, self.threads = adapter, adapter.context, compiled.threads or compiled.tile
        self._code = compiled.code  # HIP goes on reading it
        self._context.unload_retired()
        self.module = self._load(compiled.code)
        self.handle: int = self._context.get("get_function", c_void_p, self.module, compiled.entry.encode())
        self._describe()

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
            self._dynamic_limit = self._adapter.properties.local_memory_bytes - self._attribute("function_shared_bytes")
            self._context.call("set_function_attribute", self.handle, attribute, self._dynamic_limit)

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


class GpuMarker(Marker):
    def __init__(self, context: DeviceContext, handle: int, owned: bool = True) -> None:
        self._context, self.handle, self._owned = context, handle, owned

    @classmethod
    def place(cls, context: DeviceContext, stream: int, timed: bool) -> GpuMarker:
        flags = 0 if timed else context.driver.constants["event_disable_timing"]
        marker = cls(context, context.get("create_event", c_void_p, flags))
        context.call("record_event", marker.handle, stream)
        return marker

    def is_of(self, driver: Driver) -> bool:
        return self._context.driver is driver

    def is_done(self) -> bool:
        return _is_done(self._context, "query_event", self.handle)

    def synchronize(self) -> None:
        _wait(self._context, "query_event", self.handle)

    def seconds_since(self, earlier: Marker) -> float:
        return float(self._context.get("elapsed_time", c_float, earlier.handle, self.handle)) / 1000

    def close(self) -> None:
        if self._owned:
            self._context.release("destroy_event", self.handle)


class GpuRecording(Recording):
    """An executable graph."""

    def __init__(self, context: DeviceContext, handle: int, stream: int, owned: bool = True) -> None:
        self._context, self.handle, self._stream, self._owned = context, handle, stream, owned

    def replay(self) -> None:
        self._context.call("launch_graph", self.handle, self._stream)

    def close(self) -> None:
        if self._owned:
            self._context.release("destroy_executable", self.handle)


class GpuStream(Stream):
    def __init__(self, adapter: GpuAdapter, handle: int, owned: bool = True) -> None:
        self._adapter, self._context, self.handle, self._owned = adapter, adapter.context, handle, owned
        self._constants = adapter.context.driver.constants
        self.control = adapter.allocate(abi.CONTROL.itemsize, "device")
        self.report = adapter.allocate(abi.REPORT.itemsize, "host")
        self.fill(self.control, b"\0", abi.CONTROL.itemsize)
        ctypes.memset(self.report, 0, abi.REPORT.itemsize)

    def copy(self, target: int, source: int, nbytes: int) -> None:
        self._context.call("copy", target, source, nbytes, self.handle)

    def copy_rows(self, target: int, source: int, nbytes: int, rows: Rows) -> None:
        unified = self._constants["memory_unified"]
        request = ROWS.pack(unified, source, rows.source_pitch, unified, target, rows.target_pitch, nbytes, rows.count)
        self._context.call("copy_rows", request, self.handle)

    def fill(self, target: int, pattern: bytes, count: int) -> None:
        self._context.call(f"fill_{len(pattern)}", target, int.from_bytes(pattern, "little"), count, self.handle)

    def _place(self, is_host: bool) -> int:
        return self._constants["host_device"] if is_host else self._adapter.handle

    def prefetch(self, address: int, nbytes: int, to_host: bool) -> None:
        if self._adapter.pages_on_demand:
            self._context.call("prefetch", address, nbytes, self._place(to_host), self.handle)

    def advise(self, address: int, nbytes: int, advice: Advice) -> None:
        number, is_host = self._context.driver.api.advice[advice]
        self._context.call("advise", address, nbytes, number, self._place(is_host))

    def launch(self, function: Function, block: bytearray, tiles: Size, local_memory: int, cooperative: bool) -> None:
        assert isinstance(function, GpuFunction)
        function.allow(local_memory)
        start = ctypes.addressof(ctypes.c_char.from_buffer(block))
        parameters = (c_void_p * len(function.offsets))(*(start + offset for offset in function.offsets))
        arguments = (function.handle, *tiles, *function.threads, local_memory, self.handle, parameters)
        if cooperative:
            self._context.call("launch_cooperative", *arguments)
        else:
            self._context.call("launch", *arguments, None)

    def shortcut(self) -> Shortcut:
        return Shortcut(_native_submit(), self._native_state.address)

    def shortcut_beside(self, lender: int) -> Shortcut:
        marker = GpuMarker.place(self._context, self.handle, timed=False)
        state = self._make_state(lender=lender, event=marker.handle)
        weakref.finalize(state, marker.close).atexit = False
        return Shortcut(_native_submit(), state.address, owner=state)

    @functools.cached_property
    def _native_state(self) -> Records:
        return self._make_state()

    def _make_state(self, **fields: int) -> Records:
        fields |= {name: self._context.driver.address(name) for name in native.DRIVER_FUNCTIONS}
        return Records(native.STREAM, 1, immortal=False, stream=self.handle, context=self._context.handle, **fields)

    def check(self, status: int) -> None:
        self._context.driver.check(status, "launch")

    def record(self, work: Callable[[Stream], None]) -> Recording | None:
        """Captures on a stream of its own, since a query from another thread would spoil a capture on this one."""
        if not self._adapter.properties.native_graphs:
            return None
        context, recorder, graph = self._context, copy.copy(self), c_void_p()
        with contextlib.ExitStack() as cleanup:
            recorder.handle = self._adapter.create_handle()
            cleanup.callback(context.release, "destroy_stream", recorder.handle)
            context.call("begin_capture", recorder.handle, self._constants["capture_relaxed"])
            try:
                work(recorder)
            finally:
                status = context.status("end_capture", recorder.handle, ctypes.byref(graph))
                if graph.value:
                    cleanup.callback(context.release, "destroy_graph", graph.value)
            context.driver.check(status, "end_capture")
            return GpuRecording(context, context.get("instantiate_graph", c_void_p, graph, 0), self.handle)

    def mark(self, timed: bool = False) -> Marker:
        return GpuMarker.place(self._context, self.handle, timed)

    def wait_for(self, marker: Marker) -> bool:
        if not (isinstance(marker, GpuMarker) and marker.is_of(self._context.driver)):
            return False
        self._context.call("wait_for_event", self.handle, marker.handle, 0)
        return True

    def is_idle(self) -> bool:
        return _is_done(self._context, "query_stream", self.handle)

    def synchronize(self) -> None:
        _wait(self._context, "query_stream", self.handle)

    def close(self) -> None:
        if self._owned:
            self._context.release("destroy_stream", self.handle)
        self._adapter.free(self.control, "device")
        self._adapter.free(self.report, "host")


class GpuAdapter(Adapter):
    def __init__(self, driver: Driver, index: int) -> None:
        self._driver = driver
        self._handle: int = driver.get("device", c_int, index)
        name, attribute = ctypes.create_string_buffer(256), self.attribute
        driver.call("device_name", name, len(name), self.handle)
        version = driver.get("driver_version", c_int)
        self.pages_on_demand = bool(attribute("concurrent_managed_access"))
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
            driver_version=f"{version // 1000}.{version % 1000 // 10}",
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
        flags = () if kind == "device" else (self._driver.constants[f"{kind}_flags"],)
        return int(self.context.get(f"allocate_{kind}", c_void_p, nbytes, *flags))

    def free(self, address: int, kind: MemoryKind) -> None:
        self.context.release("free_host" if kind == "host" else "free", address)

    def reserve_stack(self, nbytes: int) -> None:
        limit = self._driver.constants.get("limit_stack_size")
        if limit is not None and self.context.get("get_limit", c_size_t, limit) < nbytes:
            self.context.call("set_limit", limit, nbytes)

    def register(self, address: int, nbytes: int) -> None:
        if "register_host" not in self._driver.functions:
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
