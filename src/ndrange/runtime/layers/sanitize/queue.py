"""A queue as the sanitizers see it, and the reading of what its kernels recorded."""

from __future__ import annotations

import sys
import threading
import weakref
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from ndrange.errors import KernelError, OutOfMemoryError, SanitizerError
from ndrange.ir import abi
from ndrange.runtime.allocation import Memory
from ndrange.runtime.array import Array
from ndrange.runtime.channel import Channel
from ndrange.runtime.code import Code
from ndrange.runtime.layers.sanitize.recipe import Recipe
from ndrange.runtime.layout import address_of
from ndrange.runtime.pool import Token
from ndrange.runtime.position import Position
from ndrange.runtime.queue import Queue
from ndrange.runtime.reports import Fault, Report
from ndrange.sanitize.checked import RECORD, Checked
from ndrange.sanitize.checker import Checker, place_in_launch
from ndrange.sanitize.findings import Finding, finding
from ndrange.sanitize.protocol import Launch, Record
from ndrange.sanitize.report import as_error

MOST_UNREAD_LAUNCHES = 1024
_FINDINGS = abi.field_offset(abi.REPORT, "findings") // 8


class Shadow:
    """Any queue of the context may have used it."""

    def __init__(self, memory: Memory, queues: Queues) -> None:
        self.address, self._memory, self._tokens = memory.address, memory, queues.by_token

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if not is_finalizing():
            self._memory.block.users.update(self._tokens.copy())


class Queues:
    def __init__(self, checker: Checker, lock: threading.RLock) -> None:
        self.checker, self.lock = checker, lock
        self.by_token: dict[Token, weakref.ref[CheckedQueue]] = {}

    def open(self, queue: Queue) -> None:
        channel = queue.open_channel()
        for token in [token for token in self.by_token if token() is None]:
            del self.by_token[token]
        if channel.token not in self.by_token:
            channel.report = own = CheckedQueue(queue, self)
            self.by_token[channel.token] = weakref.ref(own)

    def channels(self) -> list[Channel]:
        return [channel for token in self.by_token.copy() if (channel := token())]

    def of(self, queue: Queue) -> CheckedQueue:
        own = queue.open_channel().report
        assert isinstance(own, CheckedQueue)
        own.user = weakref.ref(queue)
        return own

    def of_channel(self, channel: Channel) -> CheckedQueue | None:
        return channel.report if isinstance(channel.report, CheckedQueue) else None

    def recall(self, channel: Channel) -> list[Finding]:
        """Take back the findings that wait to be raised by the channel."""
        if not isinstance(error := channel.fault, SanitizerError):
            return []
        channel.fault = None
        return error.findings


class CheckedQueue(Report):
    """Implements `sanitize.protocol.Queue`. It is its channel's report, and so lasts as long."""

    def __init__(self, queue: Queue, queues: Queues) -> None:
        channel = queue.open_channel()
        super().__init__(channel.stream)
        self.queues, self.checker, self.token, self.user = queues, queues.checker, channel.token, weakref.ref(queue)
        self.is_cpu, self.local_memory_bytes = queue.device.kind == "cpu", queue.device.properties.local_memory_bytes
        self.compute_units = queue.device.properties.compute_units
        # By kernel and call, the recipe and the arrays that it is for.
        self.recipes: dict[Code, dict[Hashable, tuple[Recipe, list[weakref.ref[Array]]]]] = {}
        self.stamp: list[object] = []
        self.launches: list[Launch] = []  # whose records have not been read
        self.shared: Position | None = None  # the end of the work that all queues must follow
        self._followed: weakref.WeakSet[Position] = weakref.WeakSet()
        self._records: weakref.WeakKeyDictionary[Checked, Shadow] = weakref.WeakKeyDictionary()
        self._uploads: list[object] = []

    @property
    def is_alone(self) -> bool:
        others = (other for reference in self.queues.by_token.values() if (other := reference()) and other is not self)
        return not any((queue := other.user()) and queue.channel for other in others)

    def allocate(self, nbytes: int) -> Shadow:
        queue = self.user()
        assert queue is not None
        try:
            memory = Memory.allocate(queue, nbytes, "shadow")
        except OutOfMemoryError as error:
            message = f"the sanitizers need {nbytes:,} more bytes of shadow memory, which do not fit on {queue.device}"
            raise OutOfMemoryError(f"{message}; choose fewer sanitizers, or use less data") from error
        return Shadow(memory, self.queues)

    def fill(self, address: int, nbytes: int, byte: int = 0) -> None:
        width = 1 if (address | nbytes) % 4 else 4
        if nbytes:
            self._stream.fill(address, bytes([byte]) * width, nbytes // width)

    def copy(self, target: int, source: int, nbytes: int) -> None:
        if nbytes:
            self._stream.copy(target, source, nbytes)

    def write(self, address: int, data: bytes) -> None:
        self._uploads.append(source := np.frombuffer(data, np.uint8))
        self.copy(address, address_of(source), len(data))

    def read(self, address: int, nbytes: int) -> Any:
        result = np.empty(nbytes, np.uint8)
        self.copy(address_of(result), address, nbytes)
        self._stream.synchronize()
        return result

    def is_idle(self) -> bool:
        return self._stream.is_idle()

    def share(self) -> None:
        self.shared = Position(self.token)
        self.shared.place(self._stream.mark())

    def begin(self, queue: Queue) -> None:
        """Before each command."""
        self.user = weakref.ref(queue)
        for other in [other for reference in self.queues.by_token.values() if (other := reference())]:
            if other is not self and (position := other.shared) and position not in self._followed:
                self._followed.add(position)
                if not (position.marker and self._stream.wait_for(position.marker)):
                    position.synchronize()

    def records(self, checked: Checked) -> int:
        if checked not in self._records:
            self._records[checked] = shadow = self.allocate(len(checked.sites) * RECORD.itemsize)
            self.fill(shadow.address, len(checked.sites) * RECORD.itemsize)
        return self._records[checked].address

    def forget_finished(self) -> None:
        if (self.launches or self._uploads) and self._stream.is_idle() and self.is_empty():
            self._finish()

    def _finish(self) -> None:
        self.launches, self._uploads = [], []
        for sanitizer in self.checker.sanitizers.values():
            sanitizer.finished(self)

    def is_empty(self) -> bool:
        is_quiet = super().is_empty() and not self._words[_FINDINGS] and not self.checker.pending
        return is_quiet and len(self.launches) < MOST_UNREAD_LAUNCHES

    def take(self) -> KernelError | None:
        with self.queues.lock:
            launches, has_records, stop = self.launches, self._words[_FINDINGS], self.fault()
            error = super().take()
            for launch in {launch.checked: launch for launch in launches}.values() if has_records else ():
                self._explain_records(launch)
            if stop:
                error = self._explain_stop(stop, error, launches)
                for sanitizer in self.checker.sanitizers.values():
                    sanitizer.stopped(launches)
            self._finish()
            return self._as_error(error)

    def _explain_records(self, launch: Launch) -> None:
        if shadow := self._records.get(launch.checked):
            sites = launch.checked.sites
            records = self.read(shadow.address, len(sites) * RECORD.itemsize).view(RECORD)
            self.fill(shadow.address, records.nbytes)
            for number in np.flatnonzero(records["count"]).tolist():
                count, work_item, details = (records[name][number].tolist() for name in RECORD.names or ())
                self.checker.explain(Record(sites[number], count, tuple(work_item), details, launch))

    def _explain_stop(self, stop: Fault, error: KernelError | None, launches: list[Launch]) -> KernelError | None:
        if stop.site.kind == "finding":
            kernel, number, *details = stop.details
            launch = next(each for each in launches if self.checker.kernel_number(each.checked) == kernel)
            self.checker.explain(
                Record(launch.checked.sites[number], 1, stop.work_item, details, launch), is_fatal=True
            )
        elif error and error.index is not None:
            message = f"{stop.site.text}: the index is {error.index} and the shape {error.shape}"
            launch = next((each for each in launches if stop.site in each.state["checks"]), launches[-1])
            found = finding("out-of-bounds", message, stop.site.location)
            self.checker.report(place_in_launch(found, launch, stop.work_item), is_fatal=True)
        return error

    def _as_error(self, cause: KernelError | None) -> KernelError | None:
        """Findings wait while the channel has another error to raise."""
        channel = self.token()
        if not self.checker.pending or (channel and channel.fault and not isinstance(channel.fault, SanitizerError)):
            return cause
        findings = self.checker.pending.take()
        for each in [*(self.queues.recall(channel) if channel else ()), *findings]:
            self.checker.pending.add(each)
        error = as_error(self.checker.pending.take())
        if cause and cause.index is None:
            error.add_note(f"\n{cause}")
        elif cause:
            error.index, error.shape = cause.index, cause.shape
        return error
