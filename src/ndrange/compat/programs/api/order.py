"""Streams: the rules of the default stream, and where work goes during a capture."""

from __future__ import annotations

import enum
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from ndrange.compat.programs.api.calls import Code, Failure
from ndrange.compiler.forks import new_lock
from ndrange.runtime.context import Context
from ndrange.runtime.event import Event
from ndrange.runtime.queue import Queue

Work = Callable[[Queue], object]  # gives itself to a queue, any number of times

_LEGACY, _PER_THREAD = 1, 2


class Kind(enum.IntEnum):
    """`cudaGraphNodeType`."""

    KERNEL, COPY, FILL, HOST, GRAPH, EMPTY = range(6)


@dataclass(eq=False)
class Node:
    kind: Kind
    work: Work
    after: list[Node]
    handle: int = 0


@dataclass(eq=False)
class Graph:
    nodes: dict[Node, None] = field(default_factory=dict)  # an ordered set
    temporaries: list[object] = field(default_factory=list)  # memory that lasts as long as the graph

    def add(self, kind: Kind, work: Work, after: Iterable[Node]) -> Node:
        node = Node(kind, work, list(after))
        self.nodes[node] = None
        return node


@dataclass(eq=False)
class Capture:
    streams: list[Stream]  # it began on the first
    graph: Graph = field(default_factory=Graph)
    is_invalid: bool = False

    def spoil(self, code: Code) -> Failure:
        self.is_invalid = True
        return Failure(code)


class Stream:
    """A blocking stream and the legacy one each follow the other's earlier work. `behind` has those with news."""

    __slots__ = ("behind", "capture", "flags", "followers", "frontier", "queue")

    def __init__(self, context: Context, flags: int) -> None:
        self.queue, self.flags = Queue(context=context), flags
        self.followers: tuple[Stream, ...] = ()
        self.behind: set[Stream] = set()
        self.capture: Capture | None = None
        self.frontier: list[Node] = []  # what the next captured work comes after

    def enqueue(self, kind: Kind, work: Work) -> None:
        if self.capture is None:
            try:
                work(self.ready())
            finally:
                self.announce()
        elif self.capture.is_invalid:
            raise Failure(Code.StreamCaptureInvalidated)
        else:
            self.frontier = [self.capture.graph.add(kind, work, self.frontier)]

    def ready(self) -> Queue:
        """The queue, for work that cannot be captured, once it follows all that it must."""
        if self.capture is not None:
            raise self.capture.spoil(Code.StreamCaptureUnsupported)
        for other in self.followers:
            if other.capture is not None:
                raise other.capture.spoil(Code.StreamCaptureImplicit)
        for other in tuple(self.behind):
            self.behind.discard(other)
            self.queue.mark(wait_for=[other.queue.mark()])
        return self.queue

    def announce(self) -> None:
        for other in self.followers:
            other.behind.add(self)


class Streams:
    def __init__(self, context: Context, handles: dict[int, Any], is_per_thread: bool) -> None:
        self._context, self._handles = context, handles
        self.legacy = handles[_LEGACY] = Stream(context, 0)
        self._all = [self.legacy]
        self._retired: list[tuple[Stream, Event]] = []
        self._of_threads: dict[int, Stream] = {}
        self._lock = new_lock()
        if not is_per_thread:
            handles[0] = self.legacy

    def all(self) -> list[Stream]:
        return self._all.copy()

    def create(self, flags: int) -> Stream:
        stream = Stream(self._context, flags)
        with self._lock:
            self._all.append(stream)
            if not flags:
                stream.followers, stream.behind = (self.legacy,), {self.legacy}
                self.legacy.followers += (stream,)
        return stream

    def retire(self, stream: Stream) -> None:
        """The program has destroyed it. Its work goes on."""
        with self._lock:
            self._retired.append((stream, stream.queue.mark()))

    def idle_retired(self) -> list[Stream]:
        """Those that may now be destroyed. Each is returned once."""
        with self._lock:
            idle = [stream for stream, end in self._retired if end.position().is_done()]
            self._retired[:] = [each for each in self._retired if each[0] not in idle]
        return idle

    def destroy(self, stream: Stream) -> None:
        """Requires that its work has ended."""
        with self._lock:
            self._all.remove(stream)
            self.legacy.followers = tuple(other for other in self.legacy.followers if other is not stream)
            self.legacy.behind.discard(stream)
        stream.queue.close()

    def __getitem__(self, handle: int) -> Stream:
        stream = self._handles.get(handle)
        if type(stream) is Stream:
            return stream
        if handle not in (0, _PER_THREAD):
            raise Failure(Code.InvalidResourceHandle)
        if (thread := threading.get_ident()) not in self._of_threads:
            self._of_threads[thread] = self.create(0)
        return self._of_threads[thread]
