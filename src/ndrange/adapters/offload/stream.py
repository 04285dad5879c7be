"""liboffload's programs, events and queues."""

from __future__ import annotations

import ctypes
import functools
import math
import threading
from collections import deque
from ctypes import byref, c_bool, c_int64, c_void_p
from typing import Any

import numpy as np

from ndrange.adapters.jit import load_native
from ndrange.adapters.offload.library import CONSTANTS, LaunchSize, Library
from ndrange.adapters.polling import wait_until
from ndrange.adapters.protocol import Adapter, Function, Marker, Stream
from ndrange.compiler.artifacts import Compiled, Size
from ndrange.ir import abi
from ndrange.language.primitives import op, pointer


def stamp(address: Any) -> Any:
    """In the kernel language. Events have no times, so a function in the queue notes the host's."""
    pointer(address, np.int64)[0] = op("clock")
    return address


@functools.cache
def _native_stamp() -> int:
    return load_native({stamp: 1})[0]


class OffloadFunction:
    def __init__(self, library: Library, device: int, compiled: Compiled) -> None:
        self._library, self.threads = library, compiled.threads or compiled.tile
        self.max_group_size, self.private_bytes = math.prod(self.threads), compiled.private_bytes
        # PTX must end in a zero, as `bytes` do.
        self.program = library.create("olCreateProgram", device, compiled.code, len(compiled.code) + 1)
        kind = CONSTANTS["OL_SYMBOL_KIND_KERNEL"]
        self.handle = library.create("olGetSymbol", self.program, compiled.entry.encode(), kind)

    def resident_groups(self, local_memory: int) -> int:
        return 0

    def close(self) -> None:
        self._library.release("olDestroyProgram", self.program)


class OffloadMarker(Marker):
    def __init__(self, stream: OffloadStream, time: c_int64) -> None:
        self.stream, self.time = stream, time
        self.handle = stream.library.create("olCreateEvent", stream.handle)

    def is_done(self) -> bool:
        """The query reads the event's queue, which is closed only when its work has ended."""
        with self.stream.closing:
            query = self.stream.library.query
            return self.stream.closed or bool(query("olGetEventInfo", self.handle, "OL_EVENT_INFO_IS_COMPLETE", c_bool))

    def synchronize(self) -> None:
        wait_until(self.is_done)

    def seconds_since(self, earlier: Marker) -> float:
        assert isinstance(earlier, OffloadMarker)
        return (self.time.value - earlier.time.value) / 1e9

    def close(self) -> None:
        self.stream.library.release("olDestroyEvent", self.handle)


class OffloadStream(Stream):
    def __init__(self, adapter: Adapter, library: Library, host: int) -> None:
        self.adapter, self.library, self._host = adapter, library, host
        self.closing, self.closed = threading.RLock(), False
        self._times: deque[c_int64] = deque()  # kept until they are written
        self.handle = library.create("olCreateQueue", adapter.handle)
        self.control = adapter.allocate(abi.CONTROL.itemsize, "device")
        self.report = adapter.allocate(abi.REPORT.itemsize, "host")
        self.fill(self.control, b"\0", abi.CONTROL.itemsize)
        ctypes.memset(self.report, 0, abi.REPORT.itemsize)

    def copy(self, target: int, source: int, nbytes: int) -> None:
        places = [self.library.owner_of(address) or self._host for address in (target, source)]
        if places == [self._host] * 2:  # which no queue takes
            self.synchronize()
            ctypes.memmove(target, source, nbytes)
        else:
            self.library.call("olMemcpy", self.handle, target, places[0], source, places[1], nbytes)

    def fill(self, target: int, pattern: bytes, count: int) -> None:
        self.library.call("olMemFill", self.handle, target, len(pattern), pattern, len(pattern) * count)

    def launch(self, function: Function, block: bytearray, tiles: Size, local_memory: int, cooperative: bool) -> None:
        assert isinstance(function, OffloadFunction)
        # The size must be the kernel's own, which a code object rounds to words.
        nbytes = abi.align_up(len(block), 4 if self.adapter.target.kind == "hip" else 1)
        arguments, size = bytes(block.ljust(nbytes, b"\0")), LaunchSize(3, tiles, function.threads, local_memory)
        device = self.adapter.handle
        self.library.call("olLaunchKernel", self.handle, device, function.handle, arguments, nbytes, byref(size))

    def mark(self, timed: bool = False) -> Marker:
        time = c_int64()
        while self._times and self._times[0].value:
            self._times.popleft()
        if timed:
            self.library.call("olLaunchHostFunction", self.handle, _native_stamp(), byref(time))
            self._times.append(time)
        return OffloadMarker(self, time)

    def wait_for(self, marker: Marker) -> bool:
        if not (isinstance(marker, OffloadMarker) and marker.stream.adapter is self.adapter):
            return False
        self.library.call("olWaitEvents", self.handle, byref(c_void_p(marker.handle)), 1)
        return True

    def is_idle(self) -> bool:
        return bool(self.library.query("olGetQueueInfo", self.handle, "OL_QUEUE_INFO_EMPTY", c_bool))

    def synchronize(self) -> None:
        wait_until(self.is_idle)

    def close(self) -> None:
        with self.closing:
            self.closed = True
            self.library.release("olDestroyQueue", self.handle)
        self.adapter.free(self.control, "device")
        self.adapter.free(self.report, "host")
