"""Streams, events and host functions."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass, field

from ndrange.compat.programs.api.calls import Code, Failure, api, require, store
from ndrange.compat.programs.api.order import Capture, Kind, Node, Stream, Work
from ndrange.compat.programs.api.session import Session
from ndrange.runtime.event import Event
from ndrange.runtime.position import Position
from ndrange.runtime.queue import Queue

_NON_BLOCKING, _BLOCKING_SYNC, _DISABLE_TIMING = 1, 1, 2


@dataclass(eq=False)
class Record:
    """A `cudaEvent_t`, as it was last recorded: in a queue, or in a capture."""

    is_timed: bool
    event: Event | None = None
    time: Position | None = None
    capture: Capture | None = None
    frontier: list[Node] = field(default_factory=list)

    def real(self) -> Event | None:
        if self.capture is not None and self.capture.streams:
            raise self.capture.spoil(Code.CapturedEvent)
        return self.event


@api
def cudaStreamCreateWithPriority(session: Session, result: int, flags: int, priority: int) -> None:
    require(result and flags in (0, _NON_BLOCKING))
    store(result, "q", session.new_handle(session.streams.create(flags)))


@api
def cudaStreamDestroy(session: Session, handle: int) -> None:
    stream = session.lookup(handle, Stream)
    require(stream is not session.streams.legacy, Code.InvalidResourceHandle)
    if stream.capture is not None:
        raise stream.capture.spoil(Code.StreamCaptureUnsupported)
    del session.handles[handle]
    session.streams.retire(stream)
    for idle in session.streams.idle_retired():
        session.synchronize([idle])
        session.streams.destroy(idle)


@api
def cudaStreamGetFlags(session: Session, handle: int, result: int) -> None:
    store(result, "I", session.streams[handle].flags)


@api
def cudaStreamSynchronize(session: Session, handle: int) -> None:
    queue = session.streams[handle].ready()
    with session.waiting():
        queue.wait()


@api
def cudaStreamQuery(session: Session, handle: int) -> None:
    _query(session, session.streams[handle].ready().mark())


def _query(session: Session, event: Event) -> None:
    require(event.done, Code.NotReady)
    with session.waiting():
        event.wait()


@api
def cudaStreamWaitEvent(session: Session, handle: int, event: int, flags: int) -> None:
    stream, record = session.streams[handle], session.lookup(event, Record)
    require(flags == 0)
    if record.capture is not None and record.capture.streams:
        _join(stream, record.capture, record.frontier)
    elif (earlier := record.event) is not None:
        if stream.capture is not None:
            raise stream.capture.spoil(Code.StreamCaptureIsolation)
        stream.enqueue(Kind.EMPTY, lambda queue: queue.mark(wait_for=[earlier]))


def _join(stream: Stream, capture: Capture, frontier: list[Node]) -> None:
    if stream.capture is None:
        stream.capture, stream.frontier = capture, []
        capture.streams.append(stream)
    elif stream.capture is not capture:
        raise stream.capture.spoil(Code.StreamCaptureMerge)
    stream.frontier = list(dict.fromkeys(stream.frontier + frontier))


def host_work(session: Session, function: int, *arguments: int) -> Work:
    require(function)
    call = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * len(arguments))(function)

    def run(queue: Queue) -> None:
        session.symbols.fetch_managed(queue)
        call(*arguments)
        session.symbols.send_managed(queue)

    return lambda queue: queue.host_task(run, queue)


@api
def cudaLaunchHostFunc(session: Session, handle: int, function: int, data: int) -> None:
    session.streams[handle].enqueue(Kind.HOST, host_work(session, function, data))


@api
def cudaStreamAddCallback(session: Session, handle: int, function: int, data: int, flags: int) -> None:
    require(flags == 0)
    session.streams[handle].ready()
    session.streams[handle].enqueue(Kind.HOST, host_work(session, function, handle, 0, data))


@api
def cudaEventCreateWithFlags(session: Session, result: int, flags: int) -> None:
    require(result and not flags & ~(_BLOCKING_SYNC | _DISABLE_TIMING))
    store(result, "q", session.new_handle(Record(is_timed=not flags & _DISABLE_TIMING)))


@api
def cudaEventDestroy(session: Session, event: int) -> None:
    session.lookup(event, Record)
    del session.handles[event]


@api
def cudaEventRecord(session: Session, event: int, handle: int) -> None:
    stream, record = session.streams[handle], session.lookup(event, Record)
    record.capture, record.frontier, record.event, record.time = stream.capture, stream.frontier, None, None
    if stream.capture is None:
        queue = stream.ready()
        if record.is_timed:  # a profiling queue would time every launch too
            record.time = queue.open_channel().mark(timed=True)
        record.event = queue.mark()
        stream.announce()


@api
def cudaEventQuery(session: Session, event: int) -> None:
    if (real := session.lookup(event, Record).real()) is not None:
        _query(session, real)


@api
def cudaEventSynchronize(session: Session, event: int) -> None:
    if (real := session.lookup(event, Record).real()) is not None:
        with session.waiting():
            real.wait()


@api
def cudaEventElapsedTime(session: Session, result: int, first: int, second: int) -> None:
    start, end = session.lookup(first, Record).time, session.lookup(second, Record).time
    if start is None or end is None:
        raise Failure(Code.InvalidResourceHandle)
    require(start.is_done() and end.is_done(), Code.NotReady)
    store(result, "f", 1000 * end.seconds_since(start))
