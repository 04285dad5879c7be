"""An in-order command queue, and its events."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import struct
import threading
from ctypes import byref, c_int32, c_void_p

import numpy as np

from ndrange.adapters.arguments import Submit, load_submit, submit_now
from ndrange.adapters.jit import Records
from ndrange.adapters.opencl import api, native
from ndrange.adapters.opencl.device import Device
from ndrange.adapters.opencl.driver import check
from ndrange.adapters.opencl.function import OpenCLFunction
from ndrange.adapters.opencl.memory import Memory
from ndrange.adapters.polling import wait_until
from ndrange.adapters.protocol import Adapter, Function, Marker, Shortcut, Stream
from ndrange.adapters.rounds import launch_in_rounds
from ndrange.compiler.artifacts import Size
from ndrange.ir import abi

LONGEST_TRANSFER = 1 << 30  # NVIDIA's driver 580 cuts the length of a fill to 32 bits, and reports success
_REPORT_HEAD = abi.field_offset(abi.REPORT, "printed") + 8  # enough to tell whether there is anything to read


@functools.cache
def _native_submit() -> tuple[int, Submit]:
    return load_submit(native.submit)


class OpenCLMarker(Marker):
    def __init__(self, device: Device, handle: int, owned: bool = True) -> None:
        self.device, self.handle, self._owned = device, handle, owned

    def is_done(self) -> bool:
        status, name = c_int32(), api.EVENT_COMMAND_EXECUTION_STATUS
        self.device.platform.call("clGetEventInfo", self.handle, name, 4, byref(status), None)
        check(min(status.value, 0), "work on the device, most likely a kernel that faulted,")
        return not status.value

    def synchronize(self) -> None:
        """Polling would take a core from a CPU's kernels."""
        if self.device.kind != "cpu":
            wait_until(self.is_done)
        self.device.platform.call("clWaitForEvents", 1, byref(c_void_p(self.handle)))

    def seconds_since(self, earlier: Marker) -> float:
        number = self.device.platform.number
        start, end = (number("clGetEventProfilingInfo", m.handle, api.PROFILING_COMMAND_END) for m in (earlier, self))
        return (end - start) / 1e9

    def close(self) -> None:
        if self._owned:
            self.device.platform.release("clReleaseEvent", self.handle)


class OpenCLStream(Stream):
    """Where the host cannot see the device's memory, `report` is a copy, whose head is fetched before each wait."""

    def __init__(self, adapter: Adapter, memory: Memory, handle: int, owned: bool = True) -> None:
        self._memory, self._device, self._platform = memory, memory.device, memory.platform
        self._adapter, self.handle, self._owned = adapter, handle, owned
        self._copy = None if "host" in memory.kinds else np.zeros(abi.REPORT.itemsize, np.uint8)
        self.control = memory.allocate(abi.CONTROL.itemsize, "device")
        self._report = memory.allocate(abi.REPORT.itemsize, "host" if self._copy is None else "device")
        self.report = self._report if self._copy is None else self._copy.ctypes.data
        self._state = self._native_state()
        self._counts = self._state.all.view(np.int64)[abi.field_offset(native.STREAM, "submitted") // 8 :].data
        self._finished, self._probe = 0, (0, OpenCLMarker(self._device, 0, owned=False))
        self._lock = threading.RLock()
        # A wait for a short kernel is mostly ctypes, which is quickest with nothing to convert.
        self._finish, self._queue = ctypes.CFUNCTYPE(c_int32)(self._platform.address("clFinish")), c_void_p(handle)
        self.fill(self.control, b"\0", abi.CONTROL.itemsize)
        if self._copy is None:
            ctypes.memset(self.report, 0, abi.REPORT.itemsize)
        else:
            self.fill(self._report, b"\0" * 4, abi.REPORT.itemsize // 4)

    def _native_state(self) -> Records:
        memory, address = self._memory, self._platform.address
        return Records(
            native.STREAM,
            queue=self.handle,
            allocations=memory.allocations.address,
            report=self._report,
            set_value=address("clSetKernelArg"),
            set_pointer=address(memory.pointer_setter) if memory.pointer_setter else 0,
            set_information=address("clSetKernelExecInfo") if self._device.version >= (2, 0) else 0,
            enqueue=address("clEnqueueNDRangeKernel"),
            flush=address("clFlush"),
        )

    def _start(self) -> None:
        self._counts[0] += 1
        self._platform.call("clFlush", self.handle)

    def copy(self, target: int, source: int, nbytes: int) -> None:
        for start in range(0, nbytes, LONGEST_TRANSFER):
            self._memory.copy(self.handle, target + start, source + start, min(nbytes - start, LONGEST_TRANSFER))
        self._start()

    def fill(self, target: int, pattern: bytes, count: int) -> None:
        for start in range(0, nbytes := count * len(pattern), LONGEST_TRANSFER):
            self._memory.fill(self.handle, target + start, pattern, min(nbytes - start, LONGEST_TRANSFER))
        self._start()

    def launch(self, function: Function, block: bytearray, tiles: Size, local_memory: int, cooperative: bool) -> None:
        assert isinstance(function, OpenCLFunction)
        self._platform.require_parent()
        struct.pack_into("<Q", block, abi.field_offset(abi.HEADER, "report"), self._report)
        submit = functools.partial(self._submit, function, tiles, local_memory)
        if function.call.workspace:
            launch_in_rounds(self._adapter, self, submit, function.call, block, tiles, local_memory)
        else:
            submit(self._memory.translate(function.call, block))

    def _submit(self, function: OpenCLFunction, tiles: Size, local_memory: int, block: bytearray) -> None:
        table = function.table_for(block)
        self.check(submit_now(_native_submit()[1], self._state.address, table, block, tiles, local_memory))

    def shortcut(self) -> Shortcut | None:
        return Shortcut(_native_submit()[0], self._state.address) if self._memory.pointer_setter else None

    def check(self, status: int) -> None:
        self._platform.require_parent()
        check(-status, "a launch")

    def fetch_report(self, nbytes: int) -> None:
        if self._copy is not None:
            self.copy(self.report, self._report, max(nbytes, _REPORT_HEAD))
            self.fill(self._report, b"\0", nbytes)
            self.synchronize()

    def _fetch_report_head(self) -> None:
        if self._copy is not None:
            with self._lock:
                if self._counts[1]:
                    self._counts[1] = 0
                    self.copy(self.report, self._report, _REPORT_HEAD)

    def mark(self, timed: bool = False) -> OpenCLMarker:
        self._fetch_report_head()
        self._platform.call("clEnqueueMarkerWithWaitList", self.handle, 0, None, byref(event := c_void_p()))
        self._platform.call("clFlush", self.handle)
        return OpenCLMarker(self._device, event.value or 0)

    def wait_for(self, marker: Marker) -> bool:
        if not (isinstance(marker, OpenCLMarker) and marker.device is self._device):
            return False
        self._platform.call("clEnqueueBarrierWithWaitList", self.handle, 1, byref(c_void_p(marker.handle)), None)
        self._start()
        return True

    def is_idle(self) -> bool:
        """A queue cannot be asked, so a marker is."""
        with self._lock:
            self._fetch_report_head()
            submitted, (covered, marker) = self._counts[0], self._probe
            if submitted == self._finished:
                return True
            if covered != submitted:
                self._probe = submitted, self.mark()
                marker.close()
            return self._probe[1].is_done()

    def synchronize(self) -> None:
        if self._copy is not None:
            self._fetch_report_head()
        submitted = self._counts[0]
        if self._device.kind != "cpu":
            with contextlib.closing(self.mark()) as marker:
                marker.synchronize()
        elif self._platform.forked or (status := self._finish(self._queue)):
            self._platform.require_parent()
            check(status, "clFinish")
        self._finished = submitted

    def close(self) -> None:
        self._probe[1].close()
        if self._owned:
            self._platform.release("clReleaseCommandQueue", self.handle)
        self._memory.free(self.control)
        self._memory.free(self._report)
