"""The inside of a queue: its stream, its report, and what work in flight must keep alive.

The stream is closed when the last reference to its channel goes, so no thread can lose it in the middle of a call.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import threading
import warnings
import weakref
from collections import deque
from collections.abc import Callable

from ndrange.adapters.protocol import Marker
from ndrange.errors import DeviceError, KernelError
from ndrange.runtime.device import Device
from ndrange.runtime.reports import Report
from ndrange.runtime.resource import when_collected

MAX_VARIANTS_IN_FLIGHT = 256

# Each channel's `variants`. Held from here, they are never collected in one garbage cycle with a busy channel.
_channels: dict[weakref.ref[Channel], set[object]] = {}


class Position:
    """Owns a marker."""

    def __init__(self, channel: Channel, timed: bool = False) -> None:
        self.marker: Marker = channel.stream.mark(timed)
        when_collected(self, self.marker.close)


class Channel:
    """`lock` is held for each call on the stream but `synchronize`."""

    __slots__ = ("__weakref__", "_retained", "fault", "immediate", "lock", "report", "stream", "token", "variants")

    def __init__(self, device: Device) -> None:
        self.stream = device.adapter.create_stream()
        self.report = Report(self.stream)
        self.lock = threading.RLock()
        self.immediate = self.stream.immediate
        self.fault: KernelError | None = None  # read, and not yet raised
        self.variants: set[object] = set()  # that may be running
        self._retained: deque[tuple[Position, object]] = deque()
        self.token = weakref.ref(self)
        _channels[self.token] = self.variants

    def retain(self, value: object) -> None:
        """Keep `value` until the work so far is done."""
        while self._retained and self._retained[0][0].marker.is_done():
            self._retained.popleft()
        self._retained.append((Position(self), value))

    def note_launch(self, variant: object) -> None:
        self.variants.add(variant)
        if self.immediate or len(self.variants) > MAX_VARIANTS_IN_FLIGHT:
            self.collect()

    def collect(self) -> None:
        """Finish all work, write out what it printed, and hold its first fault for `wait`."""
        with self.lock:
            self.stream.synchronize()
            if not self.report.is_empty():
                fault = self.report.take()
                self.fault = self.fault or fault
            self.variants.clear()
            self._retained.clear()

    def wait(self) -> None:
        self.stream.synchronize()
        if self.fault or self.variants or self._retained or not self.report.is_empty():
            with self.lock:
                self.collect()
                try:
                    if self.fault:
                        raise self.fault
                finally:
                    self.fault = None

    def flush(self) -> None:
        """A last `wait`, for when nobody is there to catch its errors."""
        if self.lock.acquire(blocking=False):
            try:
                with contextlib.suppress(DeviceError):
                    self.wait()
            except KernelError as fault:
                warnings.warn(f"nothing waited for a kernel that faulted:\n{fault}", RuntimeWarning, stacklevel=1)
            finally:
                self.lock.release()

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:  # `sys` may be gone by then
        if not is_finalizing() and hasattr(self, "token"):
            self.flush()
            self.stream.close()
            del _channels[self.token]


def _live_channels() -> list[Channel]:
    return [channel for token in _channels.copy() if (channel := token())]


@atexit.register
def _flush_all() -> None:
    for channel in _live_channels():
        channel.flush()


def _renew_locks() -> None:
    """The threads that held them are gone."""
    for channel in _live_channels():
        channel.lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_locks)
