"""Queues, which run work in order, and events, which are positions in them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ndrange.adapters.protocol import Stream
from ndrange.errors import UnsupportedError
from ndrange.runtime.allocation import Allocation, Loan
from ndrange.runtime.channel import Channel, Position
from ndrange.runtime.device import Context, Device, find_device
from ndrange.runtime.resource import Resource


class Event(Resource):
    """The end of some work. It costs the device nothing until it is used, and then covers all work queued by then."""

    # The native launcher makes events without calling `__init__`.
    __slots__ = ("__dict__", "queue")
    _start: Position | None = None
    _end: Position | None = None
    _closed = False

    def __init__(self, queue: Queue, start: Position | None = None, end: Position | None = None) -> None:
        self.queue = queue
        self._start, self._end = start, end

    def _channel(self) -> Channel | None:
        """None if the queue is closed, which finished its work."""
        if self._closed:
            raise ValueError("the event is closed")
        return self.queue.channel

    def _position(self, channel: Channel) -> Position:
        if self._end is None:
            with channel.lock:
                self._end = self._end or Position(channel)
        return self._end

    def wait(self) -> None:
        """Wait for the work, and raise the fault if there was one."""
        if channel := self._channel():
            if self._end is not None:
                self._end.marker.synchronize()
            if self._end is None or channel.fault or not channel.report.is_empty():
                channel.wait()

    @property
    def done(self) -> bool:
        channel = self._channel()
        return channel is None or self._position(channel).marker.is_done()

    @property
    def duration(self) -> float:
        """The seconds that the device spent on the work, after waiting for it."""
        self.wait()
        if self._start is None or self._end is None:
            raise ValueError("only the events of a `Queue(profile=True)` have a duration")
        return self._end.marker.seconds_since(self._start.marker)

    @property
    def native_handle(self) -> int:
        return self._position(self._channel() or self.queue.open_channel()).marker.handle

    def precede(self, queue: Queue) -> None:
        """Hold the later work of `queue` until this event."""
        channel = self._channel()
        if channel is None or queue is self.queue:
            return
        position = self._position(channel)
        if queue.device.backend != self.queue.device.backend:
            position.marker.synchronize()
            return
        waiter = queue.open_channel()
        with waiter.lock:
            waiter.stream.wait_for(position.marker)

    def close(self) -> None:
        self._closed, self._start, self._end = True, None, None


class Queue(Resource):
    """Runs launches, copies and fills on one device, in order."""

    __slots__ = ("__weakref__", "channel", "context", "device", "profile")

    def __init__(
        self,
        device: Device | str | None = None,
        *,
        context: Context | None = None,
        profile: bool = False,
        sanitize: str | None = None,
    ) -> None:
        if sanitize or os.environ.get("NDRANGE_SANITIZE"):
            raise UnsupportedError("this version of ndrange has no sanitizers")
        if context is not None and not isinstance(context, Context):
            raise TypeError(f"`context` must be a Context, not a `{type(context).__name__}`")
        self.device = context.devices[0] if context and device is None else find_device(device)
        self.context = context or self.device.default_context
        if self.device not in self.context.devices:
            raise ValueError(f"{self.device} is not a device of {self.context}")
        self.profile = profile
        self.channel: Channel | None = Channel(self.device)
        self.open_channel()

    def open_channel(self) -> Channel:
        channel = self.channel
        if channel is None:
            raise ValueError("the queue is closed")
        if self.context.closed:
            raise ValueError("the queue's context is closed")
        return channel

    @property
    def native_handle(self) -> int:
        return self.open_channel().stream.handle

    def wait(self) -> None:
        """Wait for all work so far, write out what it printed, and raise its first fault."""
        self.open_channel().wait()

    def copy(self, target: Any, source: Any, *, wait_for: Iterable[Event] = ()) -> Event:
        """Copy between arrays of one shape and dtype. If either is the host's, the copy has ended on return."""
        from ndrange.runtime import transfer

        return transfer.copy(self, target, source, checked_events(wait_for))

    def fill(self, target: Any, value: Any, *, wait_for: Iterable[Event] = ()) -> Event:
        """Set each element of an array to `value`."""
        from ndrange.runtime import transfer

        return transfer.fill(self, target, value, checked_events(wait_for))

    def submit(
        self,
        work: Callable[[Stream], object],
        allocations: Iterable[Allocation] = (),
        wait_for: Sequence[Event] = (),
        *,
        blocking: bool = False,
    ) -> Event:
        """The way of all work to the device. If `blocking`, wait for it before another thread can take its fault."""
        channel = self.open_channel()
        held = [allocation.admit(self.context, self.device, channel) for allocation in allocations]
        loans = [memory for memory in held if isinstance(memory, Loan)]
        lenders = {loan.stream for loan in loans}
        for event in wait_for:
            event.precede(self)
        with channel.lock:
            stream = channel.stream
            for lender in filter(None, lenders):
                self.device.adapter.order_streams(lender, stream.handle)
            start = Position(channel, timed=True) if self.profile else None
            work(stream)
            event = Event(self, start, Position(channel, timed=True) if self.profile else None)
            if blocking or None in lenders:
                channel.wait()
            elif loans:
                channel.retain(loans)
                for lender in filter(None, lenders):
                    self.device.adapter.order_streams(stream.handle, lender)
        return event

    def close(self) -> None:
        """Wait, as `wait` does, and give up the stream."""
        if channel := self.channel:
            with channel.lock:
                self.channel = None
                channel.wait()

    def __repr__(self) -> str:
        return f"<Queue on {self.device}{', closed' if self.channel is None else ''}>"


def checked_events(events: Event | Iterable[Event]) -> Sequence[Event]:
    listed = tuple(events) if isinstance(events, Iterable) else (events,)
    for event in listed:
        if not isinstance(event, Event):
            raise TypeError(f"`wait_for` takes events, not a `{type(event).__name__}`")
    return listed


_default_queues: dict[Device | None, Queue] = {}


def default_queue(device: Device | str | None = None) -> Queue:
    """The queue used when none is named: on `device`, else on `NDRANGE_DEVICE`, else the first GPU, else the CPU."""
    key = None if device is None else find_device(device)
    queue = _default_queues.get(key)
    if queue is not None and queue.channel is not None and not queue.context.closed:
        return queue
    if queue is not None:
        _default_queues.pop(key, None)
    return _default_queues.setdefault(key, Queue(key) if key else default_queue(find_device(None)))


def checked_queue(queue: Queue | None) -> Queue:
    if queue is None:
        return default_queue()
    if not isinstance(queue, Queue):
        raise TypeError(f"`queue` must be a Queue, not a `{type(queue).__name__}`")
    return queue
