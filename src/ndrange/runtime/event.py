"""Events: the ends of pieces of work."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Literal

from ndrange.errors import UnsupportedError
from ndrange.runtime import callbacks
from ndrange.runtime.channel import Channel
from ndrange.runtime.device import Device, find_device
from ndrange.runtime.options import read_list
from ndrange.runtime.position import PASSED, Position
from ndrange.runtime.resource import Resource, read_handle, when_collected

if TYPE_CHECKING:
    from ndrange.runtime.queue import Queue

_exported: weakref.WeakValueDictionary[int, Position] = weakref.WeakValueDictionary()


class Event(Resource):
    """The end of some work.

    It costs the device nothing until it is used, so it may also cover the launches, copies and fills that its queue was
    given up to then. The events of `Queue.mark`, of host tasks and of a profiling queue are exact.
    """

    # The native launcher makes events without calling `__init__`. Layers may keep attributes of their own here.
    __slots__ = ("__dict__", "queue", "ticket")
    start: Position | None = None
    end: Position | None = None
    submitted_at = 0.0
    clock: tuple[Position, float] | None = None
    _closed = False

    def __init__(self, queue: Queue | None, ticket: int = 0) -> None:
        self.queue, self.ticket = queue, ticket

    @classmethod
    def now(cls, queue: Queue) -> Event:
        """The end of what a queue has been given so far."""
        return queue.mark() if queue.context.layers else cls(queue, queue.open_channel().ticket)

    @classmethod
    def from_native(cls, handle: int, device: Device | str | None = None, *, owned: bool = False) -> Event:
        """Wrap an event of the device's driver. If it is `owned`, it is destroyed with the result."""
        event, known = Event(None), _exported.get(read_handle(handle))
        event.end = known or Position()
        if known is None:
            event.end.place(find_device(device).adapter.adopt_marker(handle, owned))
        return event

    def _channel(self) -> Channel | None:
        """None if there is no queue, or if it is closed, which finished its work."""
        if self._closed:
            raise ValueError("the event is closed")
        return None if self.queue is None else self.queue.channel

    def position(self) -> Position:
        channel, end = self._channel(), self.end
        if end is None:
            self.end = end = PASSED if channel is None else channel.position(self.ticket)
        return end

    def wait(self) -> None:
        """Wait for the work, and raise its queue's fault if there is one."""
        channel = self._channel()
        if channel is None:
            self.position().synchronize()
        elif (position := self.end or channel.known_position(self.ticket)) is None:
            channel.wait()
        else:
            position.synchronize()
            for layer in channel.layers:
                layer.waited(channel, self)
            if channel.fault or not channel.report.is_empty():
                channel.raise_fault()

    @property
    def status(self) -> Literal["queued", "submitted", "complete"]:
        """`queued` is held back on the host, by a host task or an event; `submitted` is with the device."""
        position = self.position()
        if not position.is_done():
            return "submitted" if position.is_placed else "queued"
        if channel := self._channel():
            for layer in channel.layers:
                layer.waited(channel, self)
        return "complete"

    @property
    def done(self) -> bool:
        return self.status == "complete"

    def add_callback(self, function: Callable[[Event], object]) -> None:
        """Call `function(event)` on another thread once the work has ended. The queue does not wait for it."""
        if not callable(function):
            raise TypeError(f"a callback must be callable, not a `{type(function).__name__}`")
        callbacks.call_after(self.position(), functools.partial(self._notify, function))

    def _notify(self, function: Callable[[Event], object]) -> None:
        if self.queue is not None and (channel := self.queue.channel):
            for layer in channel.layers:
                layer.waited(channel, self)
        function(self)

    def _times(self) -> tuple[float, float]:
        self.wait()
        if self.start is None or self.end is None or self.clock is None:
            raise ValueError("only the events of a `Queue(profile=True)` have times")
        origin, seconds = self.clock
        return seconds + self.start.seconds_since(origin), self.end.seconds_since(self.start)

    @property
    def duration(self) -> float:
        """The seconds that the device spent on the work. This and the three times below wait for it."""
        return self._times()[1]

    @property
    def submit_time(self) -> float:
        """When the queue was given the work, on the clock of `time.perf_counter`."""
        self._times()
        return self.submitted_at

    @property
    def start_time(self) -> float:
        return max(self._times()[0], self.submitted_at)  # the two clocks agree only to some microseconds

    @property
    def end_time(self) -> float:
        return self.start_time + self.duration

    @property
    def native_handle(self) -> int:
        position = self.position()
        if not position.is_placed:
            raise ValueError("the event is still queued on the host, so the driver does not know of it yet")
        if position.marker is None:
            if self.queue is None:
                raise UnsupportedError("an event of the host's has no native handle")
            self.end = None
            self.ticket = self.queue.open_channel().ticket
            return self.native_handle
        _exported[position.marker.handle] = position
        return position.marker.handle

    def close(self) -> None:
        self._closed, self.start, self.end = True, None, None

    def __repr__(self) -> str:
        return f"<{type(self).__name__}{f' of {self.queue}' if self.queue else ''}{', closed' * self._closed}>"


class UserEvent(Event):
    """An event that the program completes. Closing it, or dropping it, completes it too, so no queue waits for ever."""

    def __init__(self) -> None:
        super().__init__(None)
        self.end = self._position = Position(pending=True)
        when_collected(self, self._position.place)

    def complete(self) -> None:
        self._channel()
        self._position.place()

    def close(self) -> None:
        self._position.place()
        super().close()


def checked_events(events: Event | Iterable[Event] | None) -> Sequence[Event]:
    if events is None or (type(events) is tuple and not events):
        return ()
    listed = (events,) if isinstance(events, Event) else read_list(events, "wait_for")
    for event in listed:
        if not isinstance(event, Event):
            raise TypeError(f"`wait_for` takes events, not a `{type(event).__name__}`")
        if event._closed:
            raise ValueError("the event is closed")
    return listed
