"""The inside of a queue: its stream, its order, and what work in flight must keep alive.

Work is counted in tickets. All that is submitted between two marks or waits shares one, so an event costs the device
nothing until it is used. What a stream cannot wait for by itself, such as a host task or another back end's event,
starts a backlog: later work collects there, and a thread passes it on in order.

The stream is closed when the last reference to its channel goes, so no thread can lose it in the middle of a call.
Ctrl-C may strike after any call, so there is never a bare `acquire` before a `try`.
"""

from __future__ import annotations

import atexit
import bisect
import contextlib
import functools
import math
import operator
import os
import sys
import threading
import time
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from ndrange.adapters.polling import wait_until
from ndrange.adapters.protocol import Stream
from ndrange.errors import DeviceError
from ndrange.runtime import pool
from ndrange.runtime.position import PASSED, Position, pass_channel_positions, pass_user_positions
from ndrange.runtime.reports import Report
from ndrange.runtime.resource import start_thread

if TYPE_CHECKING:
    from ndrange.runtime.graph import Graph
    from ndrange.runtime.layers import Layer

Backlog = deque[Callable[[], object]]
Result = TypeVar("Result")

MAX_KEPT_IN_FLIGHT = 256
POSITIONS_BEFORE_PRUNING = 8
SECONDS_AFTER_INTERRUPT = 0.5  # for which a program that Ctrl-C has ended waits for its work

_channels: weakref.WeakSet[Channel] = weakref.WeakSet()
_ticket_of = operator.attrgetter("ticket")


class _Task(threading.local):
    channel: Channel | None = None  # whose backlog this thread works off


task = _Task()


class Channel:
    """`lock` is held for each call on the stream but `synchronize` and `is_idle`."""

    __slots__ = (
        "__weakref__", "_drained", "_leaders", "_positions", "_retained", "backlog", "clock", "fault", "finished",
        "in_flight", "layers", "lock", "recording", "report", "stream", "ticket", "token", "wants_mark",
    )  # fmt: skip

    def __init__(self, stream: Stream, layers: Sequence[Layer] = ()) -> None:
        self.stream, self.layers = stream, layers
        self.report = Report(stream)
        self.lock = threading.RLock()
        self.ticket, self.finished = 1, 0  # that of the next work, and the latest known to have ended
        self.wants_mark = False  # somebody may ask for the work so far, and should not get the next work with it
        self.fault: Exception | None = None  # seen, and not yet raised
        self.in_flight: set[object] = set()  # code that may be running, and commands whose wait was cut short
        self.backlog: Backlog | None = None
        self.recording: Graph | None = None
        self.clock: tuple[Position, float] | None = None
        self._drained = PASSED  # the end of the latest backlog
        self._leaders: set[Position] = set()  # of other channels, for which the backlog has yet to wait
        self._positions: deque[Position] = deque()
        self._retained: deque[tuple[Position, object]] = deque()
        self.token = weakref.ref(self)
        _channels.add(self)

    @property
    def is_held(self) -> bool:
        """Whether work must go to the backlog. That of a host task on this channel counts as part of the task."""
        return self.backlog is not None and task.channel is not self

    def perform(self, work: Callable[[Stream], object]) -> None:
        """Give the stream to `work` in its turn. Requires the lock."""
        if self.backlog is not None and self.is_held:
            self.backlog.append(functools.partial(self._perform_now, work))
        else:
            work(self.stream)

    def _perform_now(self, work: Callable[[Stream], object]) -> None:
        with self.lock:
            work(self.stream)

    def hold_for(self, step: Callable[[], object]) -> None:
        """Keep later work back until `step`, which may block, has returned."""
        if task.channel is self:
            step()
            return
        with self.lock:
            self.mark()  # earlier events must not come to stand for what may never end
            if self.backlog is None:
                backlog, drained = Backlog(), Position(self.token, pending=True)
                start_thread("ndrange queue", self._work_off, backlog, drained)
                self.backlog, self._drained = backlog, drained
            self.backlog.append(step)

    def _work_off(self, backlog: Backlog, drained: Position) -> None:
        task.channel = self
        while self._take_step(backlog):
            pass
        task.channel = None
        drained.place()

    def _take_step(self, backlog: Backlog) -> bool:
        with self.lock:
            if not backlog:
                if self.backlog is backlog:  # it is not if Ctrl-C struck while this thread was being started
                    self.backlog = None
                return False
            step = backlog.popleft()
        try:
            step()
        except BaseException as error:
            self.fault = self.fault or (error if isinstance(error, Exception) else RuntimeError(repr(error)))
        return True

    def without_backlog(self, action: Callable[[], Result]) -> Result:
        """Call `action` with the lock, at a time when work can go straight to the stream."""
        while True:
            with self.lock:
                if not self.is_held:
                    return action()
            self._drained.synchronize()

    def _unless_busy(self, action: Callable[[], object]) -> bool:
        """Call `action` with the lock, or return False if another thread has it."""
        taken: list[bool] = []
        try:
            taken += map(self.lock.acquire, [False])  # which notes the answer before Ctrl-C can strike
            if taken[0]:
                action()
        finally:
            if True in taken:
                self.lock.release()
        return taken[0]

    def mark(self, timed: bool = False) -> Position:
        """The end of the work so far."""
        with self.lock:
            position = Position(self.token, self.ticket, pending=self.is_held)
            self.perform(functools.partial(_place, position, timed))
            if task.channel is not self:
                self.ticket, self.wants_mark = self.ticket + 1, False
                self._positions.append(position)
                while len(self._positions) > POSITIONS_BEFORE_PRUNING and self._positions[0].is_done():
                    self.finished = max(self.finished, self._positions.popleft().ticket)
        return position

    def known_position(self, ticket: int) -> Position | None:
        """The first that covers a ticket."""
        if ticket <= self.finished:
            return PASSED
        positions = self._positions
        if not positions:
            return None
        with self.lock:
            index = bisect.bisect_left(positions, ticket, key=_ticket_of)
            if ticket <= self.finished:
                return PASSED
            return positions[index] if index < len(positions) else None

    def position(self, ticket: int) -> Position:
        return self.known_position(ticket) or self.mark()

    def has_finished(self, ticket: int) -> bool:
        """May err towards False. It takes no lock, so a finalizer may ask."""
        try:
            return ticket <= self.finished or (self.backlog is None and self.stream.is_idle())
        except DeviceError:  # a lost device runs nothing more
            return True

    def finishes_by(self, deadline: float) -> bool:
        wait_until(lambda: self.has_finished(self.ticket) or time.monotonic() > deadline)
        return self.has_finished(self.ticket)

    def follow(self, position: Position) -> None:
        """Hold later work until `position`, without blocking."""
        if position.token is self.token:
            return
        with self.lock:
            if not self.is_held and position.marker is not None and self.stream.wait_for(position.marker):
                return
        if not position.is_done():
            self._leaders.add(position)
            self.hold_for(functools.partial(self._await_leader, position))

    def _await_leader(self, position: Position) -> None:
        try:
            position.synchronize()
        finally:
            self._leaders.discard(position)

    def interrupt(self) -> None:
        """For a Ctrl-C that no stream saw: stop the kernels so far, and those of other channels that they wait for."""
        channels = [self]
        for channel in channels:
            leaders = (position.token and position.token() for position in channel._leaders.copy())
            channels += {leader for leader in leaders if leader and leader not in channels}
        for channel in channels:
            channel.stream.stop()  # first without the lock, which may be held until a kernel ends
        for channel in channels:
            with channel.lock:
                channel.stream.stop()
                channel.perform(operator.methodcaller("resume"))

    def start_clock(self) -> None:
        """Tie the device's times to `time.perf_counter`."""
        if self.clock is None:
            self.stream.synchronize()
            (origin := self.mark(timed=True)).synchronize()
            self.clock = origin, time.perf_counter()

    def retain(self, value: object) -> None:
        """Keep `value` until the work so far is done. Requires the lock."""
        while self._retained and self._retained[0][0].is_done():
            self._retained.popleft()
        self._retained.append((self.mark(), value))

    def note(self, running: object) -> None:
        """Keep code that the stream has been given, until the next wait."""
        self.in_flight.add(running)
        if len(self.in_flight) > MAX_KEPT_IN_FLIGHT:
            self.collect()

    def collect(self) -> None:
        """Finish the stream's work, write out what it printed, and hold its first fault for `raise_fault`."""
        with self.lock:
            self.stream.synchronize()
            if not self.report.is_empty():
                fault = self.report.take()
                self.fault = self.fault or fault
            self.in_flight.clear()
            self._retained.clear()

    def raise_fault(self) -> None:
        with self.lock:
            self.collect()
            try:
                if self.fault:
                    raise self.fault
            finally:
                self.fault = None

    def wait(self) -> None:
        ticket = self.ticket
        self.ticket += 1
        if self.backlog is None:
            self.stream.synchronize()
            self.finished = ticket
        elif self.is_held:
            self.mark().synchronize()
            self.finished = ticket
        else:
            self.stream.synchronize()
        if pool.surplus:
            pool.return_surplus()
        for layer in self.layers:
            layer.waited(self, None)
        if self.fault or not self.report.is_empty():
            self.raise_fault()
        elif self.in_flight or self._retained:
            self._unless_busy(self._collect_if_idle)

    def _collect_if_idle(self) -> None:
        if self.stream.is_idle() and self.report.is_empty():
            self.collect()

    def flush(self) -> None:
        """A last `wait`, for when nobody is there to catch its errors."""
        if self.backlog is None and not self._unless_busy(lambda: None):
            return  # another thread is waiting in a launch
        try:
            with contextlib.suppress(DeviceError):
                self.wait()
        except Exception as fault:
            what = "a kernel that faulted" if hasattr(fault, "work_item") else "work that failed"
            warnings.warn(f"nothing waited for {what}:\n{fault}", RuntimeWarning, stacklevel=1)

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:  # `sys` may be gone by then
        if not is_finalizing() and hasattr(self, "token"):
            self.flush()
            self.stream.close()


def _place(position: Position, timed: bool, stream: Stream) -> None:
    marker = None
    try:
        marker = stream.mark(timed)
    finally:
        position.place(marker)


def wait_all() -> None:
    """Wait for each queue that is not held back on the host, and then raise the first of their faults."""
    faults = []
    for channel in list(_channels):
        try:
            if not channel.is_held:
                channel.wait()
        except Exception as fault:
            faults.append(fault)
    if faults:
        raise faults[0]


def interrupt_all() -> None:
    for channel in list(_channels):
        channel.interrupt()


def prepare_exit() -> float:
    """Let waits end: nobody is left to complete a user event, or after Ctrl-C to want a kernel's results.

    Returns the time after which to give up on work, since not every device can stop its kernels.
    """
    is_interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt) and not hasattr(sys, "ps1")
    if is_interrupted:
        interrupt_all()
    pass_user_positions()
    return time.monotonic() + (SECONDS_AFTER_INTERRUPT if is_interrupted else math.inf)


@atexit.register
def flush_all() -> None:
    deadline = prepare_exit()
    for channel in list(_channels):
        if deadline == math.inf or channel.finishes_by(deadline):
            channel.flush()


def _forget_threads() -> None:
    """In a forked child. The parent works off the backlogs."""
    pass_channel_positions()
    for channel in list(_channels):
        channel.lock, channel.backlog = threading.RLock(), None
        channel._leaders.clear()


os.register_at_fork(after_in_child=_forget_threads)
