"""Events, which come in pools and are used again and again."""

from __future__ import annotations

import ctypes
import weakref
from collections import deque
from ctypes import byref, c_void_p
from time import perf_counter

from ndrange.adapters.level_zero import api
from ndrange.adapters.level_zero.driver import WAIT_NANOSECONDS, Device
from ndrange.adapters.polling import wait_until
from ndrange.adapters.protocol import ALLOCATION_ALIGNMENT, Marker

POOL_SIZE = 64


class Events:
    """Each event has a word of host memory for a time. Pools last as long as the process."""

    def __init__(self, device: Device) -> None:
        self.device, self._free = device, deque[tuple[int, int]]()

    def take(self) -> LevelZeroMarker:
        """Its event is free again once nothing refers to the marker. Streams do while they signal it or wait for it."""
        while True:
            try:
                handle, time = self._free.popleft()
                break
            except IndexError:
                self._add_pool()
        if not self.device.counts_events:  # those need no reset, and take none
            self.device.loader.call("EventHostReset", handle)
        marker = LevelZeroMarker(self.device, handle, time)
        weakref.finalize(marker, self._free.append, (handle, time)).atexit = False
        return marker

    def _add_pool(self) -> None:
        device, create, host = self.device, self.device.loader.create, api.EVENT_SCOPE_FLAG_HOST
        counting = api.new("event_pool_counter_based_exp_desc", flags=api.EVENT_POOL_COUNTER_BASED_EXP_FLAG_IMMEDIATE)
        extension = counting if device.counts_events else None
        description = api.new("event_pool_desc", extension, flags=api.EVENT_POOL_FLAG_HOST_VISIBLE, count=POOL_SIZE)
        pool = create("EventPoolCreate", device.context, description, 1, byref(c_void_p(device.handle)))
        times = create(
            "MemAllocHost", device.context, api.new("host_mem_alloc_desc"), 8 * POOL_SIZE, ALLOCATION_ALIGNMENT
        )
        for index in range(POOL_SIZE):
            event = create("EventCreate", pool, api.new("event_desc", index=index, signal=host, wait=host))
            self._free.append((event, times + 8 * index))


class LevelZeroMarker(Marker):
    def __init__(self, device: Device, handle: int, time: int) -> None:
        self.device, self.handle, self.time, self.made = device, handle, time, perf_counter()

    def is_done(self) -> bool:
        return self.device.loader.is_done("EventHostSynchronize", self.handle)

    def synchronize(self) -> None:
        wait_until(lambda: self.device.loader.is_done("EventHostSynchronize", self.handle, WAIT_NANOSECONDS))

    def seconds_since(self, earlier: Marker) -> float:
        """The clock wraps around within an hour or so. That of the host tells how often it did."""
        assert isinstance(earlier, LevelZeroMarker)
        start, end = (ctypes.c_uint64.from_address(marker.time).value for marker in (earlier, self))
        tick = self.device.general.timerResolution / 1e9
        period: int = 1 << self.device.general.timestampValidBits
        ticks = (end - start) % period
        return float(tick * (ticks + period * round(((self.made - earlier.made) / tick - ticks) / period)))

    def close(self) -> None:
        """See `Events.take`."""
