"""A GPU's streams, events and executable graphs."""

from __future__ import annotations

import contextlib
import copy
import ctypes
import functools
import struct
import weakref
from collections.abc import Callable
from ctypes import c_float, c_void_p
from typing import TYPE_CHECKING

from ndrange.adapters.gpu import native
from ndrange.adapters.gpu.driver import DeviceContext, Driver
from ndrange.adapters.gpu.function import GpuFunction
from ndrange.adapters.jit import Records, load_native
from ndrange.adapters.polling import wait_until
from ndrange.adapters.protocol import (
    Advice,
    Function,
    Marker,
    Recording,
    Rows,
    Shortcut,
    Stream,
)
from ndrange.compiler.artifacts import Size
from ndrange.errors import OutOfMemoryError
from ndrange.ir import abi

if TYPE_CHECKING:
    from ndrange.adapters.gpu.adapter import GpuAdapter

# A `CUDA_MEMCPY2D`: the source's memory type, address and pitch, then the target's, then the width and the height.
ROWS = struct.Struct("<" + "16xi4x8xQ8xQ" * 2 + "QQ")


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
        self.control = self.report = 0  # which a driver frees harmlessly
        try:
            self.control = adapter.allocate(abi.CONTROL.itemsize, "device")
            self.report = adapter.allocate(abi.REPORT.itemsize, "host")
        except OutOfMemoryError:
            self.close()
            raise
        self.fill(self.control, b"\0", abi.CONTROL.itemsize)
        ctypes.memset(self.report, 0, abi.REPORT.itemsize)

    def copy(self, target: int, source: int, nbytes: int) -> None:
        self._context.call("copy", target, source, nbytes, self.handle)

    def copy_rows(self, target: int, source: int, nbytes: int, rows: Rows) -> None:
        unified = self._constants["memory_unified"]
        request = ROWS.pack(unified, source, rows.source_pitch, unified, target, rows.target_pitch, nbytes, rows.count)
        status = self._context.status("copy_rows", request, self.handle)
        if status != self._constants["invalid_value"]:
            self._context.driver.check(status, "copy_rows")
            return
        for row in range(rows.count):  # a driver may refuse pitches that it did not choose
            self.copy(target + row * rows.target_pitch, source + row * rows.source_pitch, nbytes)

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
