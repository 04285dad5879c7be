"""Work in order: on an immediate in-order command list, or on older drivers as one short list for each command."""

from __future__ import annotations

import contextlib
import ctypes
import functools
from collections import deque
from collections.abc import Iterator
from ctypes import byref, c_void_p

from ndrange.adapters.arguments import Submit, load_submit, submit_now
from ndrange.adapters.jit import Records
from ndrange.adapters.level_zero import api, native
from ndrange.adapters.level_zero.driver import WAIT_NANOSECONDS, Device, check
from ndrange.adapters.level_zero.events import Events, LevelZeroMarker
from ndrange.adapters.level_zero.function import LevelZeroFunction
from ndrange.adapters.polling import wait_until
from ndrange.adapters.protocol import Adapter, Advice, Function, Marker, Shortcut, Stream
from ndrange.adapters.rounds import launch_in_rounds
from ndrange.compiler.artifacts import Size
from ndrange.ir import abi

ADVICE = {
    Advice.READ_MOSTLY: api.MEMORY_ADVICE_SET_READ_MOSTLY,
    Advice.CLEAR_READ_MOSTLY: api.MEMORY_ADVICE_CLEAR_READ_MOSTLY,
    Advice.PREFERRED_LOCATION: api.MEMORY_ADVICE_SET_PREFERRED_LOCATION,
    Advice.CLEAR_PREFERRED_LOCATION: api.MEMORY_ADVICE_CLEAR_PREFERRED_LOCATION,
    Advice.NON_ATOMIC_MOSTLY: api.MEMORY_ADVICE_SET_NON_ATOMIC_MOSTLY,
    Advice.CLEAR_NON_ATOMIC_MOSTLY: api.MEMORY_ADVICE_CLEAR_NON_ATOMIC_MOSTLY,
    Advice.BIAS_CACHED: api.MEMORY_ADVICE_BIAS_CACHED,
    Advice.BIAS_UNCACHED: api.MEMORY_ADVICE_BIAS_UNCACHED,
}
_NO_EVENTS = (None, 0, None)


@functools.cache
def _native_submit() -> tuple[int, Submit]:
    return load_submit(native.submit)


class _ImmediateList:
    def __init__(self, device: Device) -> None:
        self._loader = device.loader
        flags, mode = api.COMMAND_QUEUE_FLAG_IN_ORDER, api.COMMAND_QUEUE_MODE_ASYNCHRONOUS
        description = api.new("command_queue_desc", ordinal=device.ordinal, flags=flags, mode=mode)
        self.handle = self._loader.create("CommandListCreateImmediate", device.context, device.handle, description)

    def open(self) -> contextlib.AbstractContextManager[int]:
        return contextlib.nullcontext(self.handle)

    def is_idle(self, nanoseconds: int = 0) -> bool:
        return self._loader.is_done("CommandListHostSynchronize", self.handle, nanoseconds)

    def close(self) -> None:
        self._loader.release("CommandListDestroy", self.handle)


class _QueuedLists:
    """A barrier orders each list after the queue's earlier ones, and a fence tells when it is free again."""

    def __init__(self, device: Device) -> None:
        self._device, self._loader, self._used = device, device.loader, deque[tuple[int, int]]()
        description = api.new("command_queue_desc", ordinal=device.ordinal, mode=api.COMMAND_QUEUE_MODE_ASYNCHRONOUS)
        self.handle = self._loader.create("CommandQueueCreate", device.context, device.handle, description)

    @contextlib.contextmanager
    def open(self) -> Iterator[int]:
        loader, device = self._loader, self._device
        if self._used and loader.is_done("FenceHostSynchronize", self._used[0][1]):
            commands, fence = self._used.popleft()
            loader.call("CommandListReset", commands)
            loader.call("FenceReset", fence)
        else:
            description = api.new("command_list_desc", commandQueueGroupOrdinal=device.ordinal)
            commands = loader.create("CommandListCreate", device.context, device.handle, description)
            fence = loader.create("FenceCreate", self.handle, api.new("fence_desc"))
        try:
            loader.call("CommandListAppendBarrier", commands, *_NO_EVENTS)
            yield commands
            loader.call("CommandListClose", commands)
            loader.call("CommandQueueExecuteCommandLists", self.handle, 1, byref(c_void_p(commands)), fence)
        except BaseException:
            self._destroy(commands, fence)
            raise
        self._used.append((commands, fence))

    def is_idle(self, nanoseconds: int = 0) -> bool:
        return self._loader.is_done("CommandQueueSynchronize", self.handle, nanoseconds)

    def _destroy(self, commands: int, fence: int) -> None:
        self._loader.release("CommandListDestroy", commands)
        self._loader.release("FenceDestroy", fence)

    def close(self) -> None:
        for commands, fence in self._used:
            self._destroy(commands, fence)
        self._loader.release("CommandQueueDestroy", self.handle)


class LevelZeroStream(Stream):
    def __init__(self, adapter: Adapter, events: Events, epoch: int) -> None:
        self._adapter, self._events, self._device, self._loader = adapter, events, events.device, events.device.loader
        self._lists = (_ImmediateList if self._device.is_immediate else _QueuedLists)(self._device)
        self.handle = self._lists.handle
        self._pending = deque[tuple[Marker, Marker | None]]()  # to be signalled, each with what it waits for
        launches = {
            "launch": "Kernel",
            "launch_cooperative": "CooperativeKernel" if self._device.cooperates else "Kernel",
        }
        functions = {field: self._loader.address(f"CommandListAppendLaunch{name}") for field, name in launches.items()}
        set_value = self._loader.address("KernelSetArgumentValue")
        self._state = Records(
            native.STREAM, 1, immortal=False, list=self.handle, epoch=epoch, set_value=set_value, **functions
        )
        self.control = adapter.allocate(abi.CONTROL.itemsize, "device")
        self.report = adapter.allocate(abi.REPORT.itemsize, "host")
        self.fill(self.control, b"\0", abi.CONTROL.itemsize)
        ctypes.memset(self.report, 0, abi.REPORT.itemsize)

    def _append(self, name: str, *arguments: object) -> None:
        with self._lists.open() as commands:
            self._loader.call(f"CommandListAppend{name}", commands, *arguments)

    def copy(self, target: int, source: int, nbytes: int) -> None:
        self._append("MemoryCopy", target, source, nbytes, *_NO_EVENTS)

    def fill(self, target: int, pattern: bytes, count: int) -> None:
        self._append("MemoryFill", target, pattern, len(pattern), count * len(pattern), *_NO_EVENTS)

    def prefetch(self, address: int, nbytes: int, to_host: bool) -> None:
        if not to_host:
            self._append("MemoryPrefetch", address, nbytes)

    def advise(self, address: int, nbytes: int, advice: Advice) -> None:
        self._append("MemAdvise", self._device.handle, address, nbytes, ADVICE[advice])

    def launch(self, function: Function, block: bytearray, tiles: Size, local_memory: int, cooperative: bool) -> None:
        assert isinstance(function, LevelZeroFunction)
        table = function.table

        def submit(block: bytearray) -> None:
            self._loader.require_parent()
            with self._lists.open() as self._state.fields["list"]:
                state, call = self._state.address, _native_submit()[1]
                self.check(submit_now(call, state, table, block, tiles, local_memory, cooperative))

        if function.call.workspace:
            launch_in_rounds(self._adapter, self, submit, function.call, block, tiles, local_memory)
        else:
            submit(block)

    def shortcut(self) -> Shortcut | None:
        return Shortcut(_native_submit()[0], self._state.address) if self._device.is_immediate else None

    def check(self, status: int) -> None:
        check(status, "a launch")

    def _take_marker(self) -> LevelZeroMarker:
        while self._pending and self._pending[0][0].is_done():
            self._pending.popleft()
        return self._events.take()

    def mark(self, timed: bool = False) -> LevelZeroMarker:
        marker = self._take_marker()
        if timed:
            self._append("WriteGlobalTimestamp", marker.time, marker.handle, 0, None)
        else:
            self._append("Barrier", marker.handle, 0, None)
        self._pending.append((marker, None))
        return marker

    def wait_for(self, marker: Marker) -> bool:
        if not (isinstance(marker, LevelZeroMarker) and marker.device is self._device):
            return False
        passed = self._take_marker()
        self._append("Barrier", passed.handle, 1, byref(c_void_p(marker.handle)))
        self._pending.append((passed, marker))
        return True

    def is_idle(self) -> bool:
        return self._lists.is_idle()

    def synchronize(self) -> None:
        wait_until(lambda: self._lists.is_idle(WAIT_NANOSECONDS))

    def close(self) -> None:
        self._lists.close()
        self._pending.clear()
        self._adapter.free(self.control, "device")
        self._adapter.free(self.report, "host")
