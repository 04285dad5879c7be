"""Queues, which run work in order. `Queue.submit` is the one way of all work to a device."""

from __future__ import annotations

import functools
import time
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from ndrange.adapters.protocol import Advice, Stream
from ndrange.runtime.allocation import Loan, Memory
from ndrange.runtime.channel import Channel, task
from ndrange.runtime.commands import Command, HostTask, Mark
from ndrange.runtime.context import Context, shared_context
from ndrange.runtime.device import Device, find_device
from ndrange.runtime.event import Event, checked_events
from ndrange.runtime.options import read_flag
from ndrange.runtime.pool import with_room
from ndrange.runtime.resource import Resource, read_handle

if TYPE_CHECKING:
    from ndrange.runtime.graph import Graph

_exported: weakref.WeakValueDictionary[int, Queue] = weakref.WeakValueDictionary()


class Queue(Resource):
    """Runs launches, copies, fills and host tasks on one device, in order."""

    __slots__ = ("__weakref__", "_anchor", "channel", "context", "device", "profile")

    def __init__(
        self,
        device: Device | str | None = None,
        *,
        context: Context | None = None,
        profile: bool = False,
        sanitize: str | None = None,
    ) -> None:
        self.device, self.context = _device_and_context(device, context, sanitize)
        self._open(with_room(self.device.adapter.create_stream), profile)

    @classmethod
    def from_native(
        cls,
        handle: int,
        device: Device | str | None = None,
        *,
        owned: bool = False,
        context: Context | None = None,
        profile: bool = False,
    ) -> Queue:
        """Wrap a stream of the device's driver. If it is `owned`, it is destroyed with the result."""
        queue, known = cls.__new__(cls), _exported.get(read_handle(handle))
        if known is not None and (channel := known.channel) is not None:
            queue.device, queue.context = _device_and_context(device or known.device, context or known.context, None)
            if (queue.device, queue.context) != (known.device, known.context):
                raise ValueError(f"the handle is that of a queue on {known.device}, in {known.context}")
            queue._open(channel, profile)
        else:
            queue.device, queue.context = _device_and_context(device, context, None)
            queue._open(queue.device.adapter.adopt_stream(handle, owned), profile)
        return queue

    def _open(self, source: Stream | Channel, profile: bool) -> None:
        layers = self.context.layers
        channel = source if isinstance(source, Channel) else Channel(source, layers)
        self.channel: Channel | None = channel
        # Held from outside, a busy channel is never collected in one garbage cycle with the memory that it uses.
        self._anchor = weakref.finalize(self, id, channel)
        self._anchor.atexit = False
        self.profile = read_flag(profile, "profile") or any(layer.needs_times for layer in layers)
        if self.profile:
            channel.start_clock()
        for layer in layers:
            layer.opened(self)

    def open_channel(self) -> Channel:
        channel = self.channel
        if channel is None:
            raise ValueError("the queue is closed")
        if self.context.closed:
            raise ValueError("the queue's context is closed")
        return channel

    @property
    def native_handle(self) -> int:
        """The driver's stream. What is still queued on the host, behind a host task or an event, is not in it yet."""
        handle = self.open_channel().stream.handle
        _exported[handle] = self
        return handle

    def wait(self) -> None:
        """Wait for all work so far, write out what it printed, and raise its first fault."""
        channel = self.open_channel()
        if channel.recording is not None:
            raise ValueError("a queue cannot be waited for while it records")
        channel.wait()

    def copy(self, target: Any, source: Any, *, wait_for: Iterable[Event] = ()) -> Event:
        """Copy between arrays of one shape and dtype. If either is NumPy's, the copy has ended on return."""
        return _transfer().copy(self, target, source, checked_events(wait_for))  # type: ignore[no-any-return]

    def fill(self, target: Any, value: Any, *, wait_for: Iterable[Event] = ()) -> Event:
        """Set each element of an array to `value`; or repeat `bytes` of any length over a contiguous one."""
        return _transfer().fill(self, target, value, checked_events(wait_for))  # type: ignore[no-any-return]

    def prefetch(self, array: Any, *, to_host: bool = False, wait_for: Iterable[Event] = ()) -> Event:
        """Move shared memory to the device, or to the host, ahead of its use. Other memory stays where it is."""
        return self.submit(_transfer().prefetch(array, to_host), checked_events(wait_for))

    def advise(self, array: Any, *advice: Advice, wait_for: Iterable[Event] = ()) -> Event:
        """Tell how shared memory will be used. Hints that are not in `device.properties.advice` do nothing."""
        return self.submit(_transfer().advise(self, array, advice), checked_events(wait_for))

    def host_task(self, function: Callable[..., object], /, *arguments: Any, wait_for: Iterable[Event] = ()) -> Event:
        """Call `function(*arguments)` on another thread, in its turn. What it raises is raised by the next wait."""
        if not callable(function):
            raise TypeError(f"a host task must be callable, not a `{type(function).__name__}`")
        return self._exactly(self.submit(HostTask(functools.partial(function, *arguments)), checked_events(wait_for)))

    def mark(self, *, wait_for: Iterable[Event] = ()) -> Event:
        """An event for exactly the work so far and `wait_for`, for which later work waits too."""
        return self._exactly(self.submit(Mark(), checked_events(wait_for)))

    def _exactly(self, event: Event) -> Event:
        if self.open_channel().recording is None:
            event.position()
        return event

    def record(self) -> Graph:
        """Keep the work that follows in a graph, and run none of it, until the graph's `with` block or `finish()`."""
        from ndrange.runtime.graph import Graph

        graph = Graph(self)
        graph.include(self)
        return graph

    def submit(self, command: Command, wait_for: Sequence[Event] = ()) -> Event:
        """Into the graph that is being recorded, or else through the context's layers to the device."""
        channel = self.open_channel()
        if (graph := channel.recording) is not None:
            return graph.add(self, command, wait_for)
        if not channel.layers:
            return self._dispatch(channel, command, wait_for)
        for allocation in command.allocations:
            allocation.hold()
            allocation.check(self, command.only_copies)
        proceed: Callable[[Command, Sequence[Event]], Event] = functools.partial(self._dispatch, channel)
        for layer in reversed(channel.layers):
            proceed = functools.partial(layer.submit, self, proceed=proceed)
        return proceed(command, wait_for)

    def _dispatch(self, channel: Channel, command: Command, wait_for: Sequence[Event]) -> Event:
        held = [allocation.admit(self, channel, command.only_copies) for allocation in command.allocations]
        for position in [event.position() for event in wait_for]:
            channel.follow(position)
        if command.follows_pointers:
            self.context.pool.roam(channel)
        loans = [memory for memory in held if isinstance(memory, Loan)]
        if not (loans or command.blocking):
            with channel.lock:
                return self._enter(channel, command, held)
        return channel.without_backlog(lambda: self._enter_with_borrowed(channel, command, held, loans))

    def _enter_with_borrowed(
        self, channel: Channel, command: Command, held: Sequence[Memory | Loan], loans: Sequence[Loan]
    ) -> Event:
        """The lock stays held through a wait, so that no other thread takes the work's fault."""
        lenders = {loan.stream for loan in loans}
        for lender in filter(None, lenders):
            self.device.adapter.order_streams(lender, channel.stream.handle)
        try:
            event = self._enter(channel, command, held)
            if command.blocking or None in lenders:
                channel.wait()
                return event
            channel.retain(loans)
        except KeyboardInterrupt:
            channel.in_flight.add(command)  # the work may go on, and its memory must last
            raise
        for lender in filter(None, lenders):
            self.device.adapter.order_streams(channel.stream.handle, lender)
        return event

    def _enter(self, channel: Channel, command: Command, held: Sequence[Memory | Loan]) -> Event:
        if channel.wants_mark and not command.blocking:
            channel.mark()
        event = Event(self)
        if self.profile:
            event.submitted_at, event.clock, event.start = time.perf_counter(), channel.clock, channel.mark(timed=True)
        command.enter(self, channel)
        if channel.backlog is not None:
            channel.perform(lambda stream: held)  # a task that is ahead in the backlog must not be given this memory
        event.ticket = channel.ticket
        if self.profile or task.channel is channel:
            event.end = channel.mark(self.profile)
        return event

    def close(self) -> None:
        """Wait, as `wait` does, and give up the stream."""
        if channel := self.channel:
            try:
                channel.wait()
            finally:
                for layer in channel.layers:
                    layer.closed(self)
                self.channel = None
                self._anchor.detach()

    def __repr__(self) -> str:
        return f"<Queue on {self.device}{', closed' if self.channel is None else ''}>"


@functools.cache
def _transfer() -> Any:
    """That module has a kernel, and so depends on this one."""
    from ndrange.runtime import transfer

    return transfer


def _device_and_context(
    device: Device | str | None, context: Context | None, sanitize: str | None
) -> tuple[Device, Context]:
    if context is None:
        found = find_device(device)
        return found, shared_context(found, sanitize)
    if not isinstance(context, Context):
        raise TypeError(f"`context` must be a Context, not a `{type(context).__name__}`")
    if sanitize is not None:
        raise ValueError("give `context` or `sanitize`, not both; a checked context is `Context(sanitize=...)`")
    return context.choose_device(device), context


_default: list[Queue] = []


def default_queue(device: Device | str | None = None) -> Queue:
    """The queue used when none is named: on `device`, else on `NDRANGE_DEVICE`, else the first GPU, else the CPU."""
    if device is not None:
        found = find_device(device)
        return found.default_context.default_queue(found)
    if not _default or _default[0].channel is None or _default[0].context.closed:
        _default[:] = [default_queue(find_device(None))]
    return _default[0]


def forget_default_queue() -> None:
    """Choose the default device anew on its next use."""
    _default.clear()


def checked_queue(queue: Queue | None) -> Queue:
    if queue is None:
        return default_queue()
    if not isinstance(queue, Queue):
        raise TypeError(f"`queue` must be a Queue, not a `{type(queue).__name__}`")
    return queue
