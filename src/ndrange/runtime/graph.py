"""Graphs: work that is recorded once and run many times.

A graph is a list of commands, in the order in which they were recorded. Where it can, it runs them as one native
recording; else, and always in a context with layers, it submits them one by one.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from ndrange.adapters.protocol import Recording, Stream
from ndrange.errors import UnsupportedError
from ndrange.runtime.channel import Channel
from ndrange.runtime.commands import Command, Mark
from ndrange.runtime.event import Event, checked_events
from ndrange.runtime.queue import Queue, checked_queue
from ndrange.runtime.resource import Resource, read_handle, when_collected

_exported: weakref.WeakValueDictionary[int, Graph] = weakref.WeakValueDictionary()


class Node(Event):
    """What a recorded call returns. It names the work for `Graph.update` and `wait_for`, and never happens itself."""

    def __init__(self, queue: Queue, graph: Graph, index: int) -> None:
        super().__init__(queue)
        self.graph, self.index = graph, index

    def _channel(self) -> NoReturn:
        raise ValueError("the event stands for recorded work, which has not run; use the event of `graph.run()`")


class _Native:
    """Owns a recording and the code that it runs. Queues hold it while it may be running."""

    def __init__(self, recording: Recording, commands: Sequence[Command]) -> None:
        self.recording, self._variants = recording, [getattr(command, "variant", None) for command in commands]
        when_collected(self, recording.close)


class Replay(Command):
    name, is_recordable = "graph", False

    def __init__(self, recording: Recording, commands: Sequence[Command]) -> None:
        self.native = _Native(recording, commands)
        self.allocations = list({allocation: None for command in commands for allocation in command.allocations})
        self.follows_pointers = any(command.follows_pointers for command in commands)
        self.only_copies = True  # each command's own rule was applied when it was recorded

    def enter(self, queue: Queue, channel: Channel) -> None:
        def work(stream: Stream) -> None:
            try:
                self.native.recording.replay()
            finally:
                channel.note(self.native)

        channel.perform(work)


class Graph(Resource):
    """Made by `Queue.record`. It keeps the arrays of its work alive."""

    def __init__(self, queue: Queue) -> None:
        queue.open_channel()
        self.queue, self.context = queue, queue.context
        self._commands: list[Command] | None = []
        self._recorders: list[Channel] = []
        self._predecessors: list[Event] = []
        self._replay: Replay | None = None
        self._is_foreign = False
        for layer in self.context.layers:
            layer.opened(self)

    @classmethod
    def from_native(cls, handle: int, queue: Queue | None = None, *, owned: bool = False) -> Graph:
        """Wrap an executable graph of the driver's, to run on `queue`. If `owned`, it is destroyed with the result."""
        known = _exported.get(read_handle(handle))
        if known is not None and known._replay and known._replay.native.recording.handle == handle:
            graph = cls(known.queue)
            graph._commands, graph._predecessors = list(known.commands), known._predecessors
            graph._replay, graph._is_foreign = known._replay, known._is_foreign
            return graph
        graph = cls(checked_queue(queue))
        recording = graph.queue.device.adapter.adopt_recording(handle, graph.queue.open_channel().stream, owned)
        graph._replay, graph._is_foreign = Replay(recording, ()), True
        graph._replay.follows_pointers = True  # nothing is known of the memory that it uses
        return graph

    @property
    def commands(self) -> list[Command]:
        if self._commands is None:
            raise ValueError("the graph is closed")
        return self._commands

    def __len__(self) -> int:
        return len(self.commands)

    def __bool__(self) -> bool:
        return True

    def include(self, queue: Queue) -> None:
        """Record the work of a queue on the same device too, until `finish`."""
        channel = self._check_queue(queue).open_channel()
        with channel.lock:
            if channel.recording not in (None, self) or self._is_foreign:
                raise ValueError("the queue is already recording" if channel.recording else "the graph is the driver's")
            channel.recording, self._replay = self, None
            self._recorders.append(channel)

    def finish(self) -> None:
        """End the recording."""
        while self._recorders:
            self._recorders.pop().recording = None

    def _check_queue(self, queue: Queue) -> Queue:
        if (checked_queue(queue).device, queue.context) != (self.queue.device, self.context):
            raise ValueError(f"the graph needs a queue on {self.queue.device}, in its own context")
        return queue

    def _check(self, command: Command) -> None:
        if command.blocking:
            raise TypeError("a graph cannot take NumPy arrays, which it would use after the call; use `nd.asarray`")
        for allocation in command.allocations:
            allocation.hold()
            allocation.check(self.queue, command.only_copies)

    def add(self, queue: Queue, command: Command, wait_for: Sequence[Event]) -> Node:
        self._check(command)
        outside = [event for event in wait_for if not (isinstance(event, Node) and event.graph is self)]
        for event in outside:
            event.position()
        with self.queue.open_channel().lock:
            self._predecessors += [_twin(event) for event in outside]
            self.commands.append(command)
            return Node(queue, self, len(self.commands) - 1)

    def update(self, node: Event | int, /, *arguments: Any, **keywords: Any) -> None:
        """Give a recorded launch new arguments. `node` is its event or its index. Sizes that are not given stay."""
        commands = self.commands
        index = node.index if isinstance(node, Node) and node.graph is self else node
        if isinstance(index, bool) or not isinstance(index, int):
            raise TypeError("expected the event that this graph's recording returned for a launch, or its index")
        if not 0 <= index < len(commands):
            raise ValueError(f"the graph has {len(commands)} commands, so none is number {index}")
        if (origin := commands[index].origin) is None:
            raise ValueError(f"only a launch can be updated, and number {index} is a {commands[index].name}")
        if "queue" in keywords or "wait_for" in keywords:
            raise TypeError("an update cannot change `queue` or `wait_for`")
        kernel, earlier = origin
        replaced = ("global_size", "num_groups") if keywords.keys() & {"global_size", "num_groups"} else ()
        kept = {name: value for name, value in earlier.items() if name not in replaced}
        command = kernel.prepare(arguments, kept | keywords, self._own_queue())
        self._check(command)
        commands[index], self._replay = command, None

    def _own_queue(self) -> Queue:
        if self.queue.channel is None and not self._is_foreign:
            self.queue, self._replay = self.context.default_queue(self.queue.device), None
        return self.queue

    def _native(self) -> Replay | None:
        commands, channel = list(self.commands), self._own_queue().open_channel()
        if self._replay is None and not channel.layers and all(command.is_recordable for command in commands):

            def work(stream: Stream) -> None:
                for command in commands:
                    command.run(stream)

            with channel.lock:
                recording = channel.stream.record(work)
            self._replay = None if recording is None else Replay(recording, commands)
        return self._replay

    def run(self, queue: Queue | None = None, *, wait_for: Iterable[Event] = ()) -> Event:
        """Submit the work, to the queue that recorded it unless another is given."""
        commands, events = self.commands, (*checked_events(wait_for), *self._predecessors)
        if self._recorders:
            raise ValueError("the graph is still being recorded")
        queue = self._own_queue() if queue is None else self._check_queue(queue)
        channel = queue.open_channel()
        is_home = channel is self.queue.channel and channel.recording is None
        if is_home and (replay := self._replay or self._native()):
            return queue.submit(replay, events)
        if self._is_foreign:
            raise UnsupportedError("a graph of the driver's runs only on the queue that it was wrapped for")
        for command in commands:
            self._check(command)
        first, *rest = commands or [Mark()]
        start = event = queue.submit(first, events)
        for command in rest:
            event = queue.submit(command)
        event.start, event.submitted_at = start.start, start.submitted_at
        return event

    @property
    def native_handle(self) -> int:
        """The driver's executable graph, good until the next update."""
        if self._recorders:
            raise ValueError("the graph is still being recorded")
        if (replay := self._native()) is None:
            raise UnsupportedError(
                "no native graph: it has a host task or a hint, layers watch it, or the driver has none"
            )
        _exported[replay.native.recording.handle] = self
        return replay.native.recording.handle

    def close(self) -> None:
        self.finish()
        if self._commands is not None:
            self._commands, self._replay, self._predecessors = None, None, []
            for layer in self.context.layers:
                layer.closed(self)

    def __exit__(self, *exception: object) -> None:
        """The block of a recording finishes it. Any other block, or one that fails, closes the graph."""
        if self._recorders and exception[0] is None:
            self.finish()
        else:
            self.close()

    def __repr__(self) -> str:
        state = "closed" if self._commands is None else f"{len(self._commands)} commands"
        return f"<Graph on {self.queue.device}, {state}>"


def _twin(event: Event) -> Event:
    """One that outlasts the closing of the original."""
    twin = Event(event.queue, event.ticket)
    vars(twin).update(vars(event))
    return twin
