"""Graphs, by capture or node by node. An executable one runs its nodes one after another, in a valid order."""

from __future__ import annotations

import graphlib
from collections.abc import Sequence

from ndrange.compat.programs.api import copies
from ndrange.compat.programs.api.calls import Code, Failure, api, load_words, require, store
from ndrange.compat.programs.api.launches import launch_work
from ndrange.compat.programs.api.order import Capture, Graph, Kind, Node, Work
from ndrange.compat.programs.api.session import Session
from ndrange.compat.programs.api.streams import host_work
from ndrange.runtime import graph as runtime
from ndrange.runtime.allocation import FreedError
from ndrange.runtime.event import Event
from ndrange.runtime.queue import Queue

_TOPOLOGY_CHANGED, _TYPE_CHANGED = 2, 3  # `cudaGraphExecUpdateResult`


class Instance:
    """A `cudaGraphExec_t`. It keeps the work that the nodes had when it was made."""

    def __init__(self, graph: Graph) -> None:
        self.shape, self.kinds = _shape(graph), [node.kind for node in graph.nodes]
        self.positions = {node: position for position, node in enumerate(graph.nodes)}
        self._order = list(graphlib.TopologicalSorter(dict(enumerate(self.shape))).static_order())
        self._recordings: dict[Queue, runtime.Graph] = {}
        self._latest: Event | None = None
        self.take(graph)

    def take(self, graph: Graph) -> None:
        self._works, self._temporaries = [node.work for node in graph.nodes], list(graph.temporaries)
        self._recordings.clear()

    def replace(self, position: int, work: Work) -> None:
        self._works[position] = work
        self._recordings.clear()

    def submit(self, queue: Queue) -> None:
        for position in self._order:
            self._works[position](queue)

    def recording(self, queue: Queue) -> runtime.Graph:
        """One for each queue, since only on its own does it run natively."""
        if queue not in self._recordings:
            with queue.record() as recording:
                self.submit(queue)
            self._recordings = {each: kept for each, kept in self._recordings.items() if each.channel}
            self._recordings[queue] = recording
        return self._recordings[queue]

    def launch(self, queue: Queue) -> None:
        """It never overlaps an earlier launch of itself."""
        earlier = [self._latest] if self._latest and self._latest.queue is not queue else []
        self._latest = self.recording(queue).run(wait_for=earlier)


def _shape(graph: Graph) -> list[list[int]]:
    positions = {node: position for position, node in enumerate(graph.nodes)}
    return [[positions[earlier] for earlier in node.after] for node in graph.nodes]


def _graph(session: Session, handle: int) -> Graph:
    return session.lookup(handle, Graph, Code.InvalidValue)


def _instance(session: Session, handle: int) -> Instance:
    return session.lookup(handle, Instance, Code.InvalidValue)


def _handle_of(session: Session, node: Node) -> int:
    node.handle = node.handle or session.new_handle(node)
    return node.handle


def _nodes(session: Session, graph: Graph, handles: int, count: int) -> list[Node]:
    nodes = [session.lookup(handle, Node, Code.InvalidValue) for handle in load_words(handles, count)]
    require(all(node in graph.nodes for node in nodes))
    return nodes


@api
def cudaStreamBeginCapture(session: Session, handle: int, mode: int) -> None:
    stream = session.streams[handle]
    require(stream is not session.streams.legacy, Code.StreamCaptureUnsupported)
    require(stream.capture is None, Code.IllegalState)
    stream.capture, stream.frontier = Capture([stream]), []


@api
def cudaStreamEndCapture(session: Session, handle: int, result: int) -> None:
    stream = session.streams[handle]
    if (capture := stream.capture) is None:
        raise Failure(Code.IllegalState)
    require(stream is capture.streams[0], Code.StreamCaptureUnmatched)
    while capture.streams:
        capture.streams.pop().capture = None
    store(result, "q", 0)
    require(not capture.is_invalid, Code.StreamCaptureInvalidated)
    followed = {*stream.frontier, *(earlier for node in capture.graph.nodes for earlier in node.after)}
    require(followed.issuperset(capture.graph.nodes), Code.StreamCaptureUnjoined)
    store(result, "q", session.new_handle(capture.graph))


@api
def cudaStreamIsCapturing(session: Session, handle: int, result: int) -> None:
    capture = session.streams[handle].capture
    store(result, "i", 0 if capture is None else 1 + capture.is_invalid)


@api
def cudaGraphCreate(session: Session, result: int, flags: int) -> None:
    require(result and not flags)
    store(result, "q", session.new_handle(Graph()))


@api
def cudaGraphClone(session: Session, result: int, handle: int) -> None:
    graph = _graph(session, handle)
    nodes = [Node(node.kind, node.work, []) for node in graph.nodes]
    for node, after in zip(nodes, _shape(graph), strict=True):
        node.after = [nodes[position] for position in after]
    store(result, "q", session.new_handle(Graph(dict.fromkeys(nodes), list(graph.temporaries))))


@api
def cudaGraphDestroy(session: Session, handle: int) -> None:
    for node in _graph(session, handle).nodes:
        if node.handle:
            del session.handles[node.handle]
    del session.handles[handle]


def _add(session: Session, words: Sequence[int], kind: Kind, work: Work) -> None:
    """`words` start with what all the functions that add a node take."""
    result, handle, after, count = words[:4]
    require(result)
    graph = _graph(session, handle)
    store(result, "q", _handle_of(session, graph.add(kind, work, _nodes(session, graph, after, count))))


@api
def cudaGraphAddKernelNode(session: Session, *words: int) -> None:
    _add(session, words, Kind.KERNEL, launch_work(session, words[4:]))


@api
def cudaGraphAddMemcpyNode(session: Session, *words: int) -> None:
    _add(session, words, Kind.COPY, copies.copy_work(session, *copies.read_3d(*words[4:])))


@api
def cudaGraphAddMemcpyNode1D(session: Session, *words: int) -> None:
    target, source, nbytes, kind = words[4:]
    _add(session, words, Kind.COPY, copies.copy_work(session, copies.Box(target), copies.Box(source), (nbytes,), kind))


@api
def cudaGraphAddMemsetNode(session: Session, *words: int) -> None:
    address, pitch, value, size, width, height = words[4:]
    box = copies.Box(address, (pitch if height > 1 else width * size,))
    _add(session, words, Kind.FILL, copies.fill_work(session, box, (height, width * size), value, size))


@api
def cudaGraphAddHostNode(session: Session, *words: int) -> None:
    _add(session, words, Kind.HOST, host_work(session, *words[4:]))


@api
def cudaGraphAddChildGraphNode(session: Session, *words: int) -> None:
    _add(session, words, Kind.GRAPH, Instance(_graph(session, words[4])).submit)


@api
def cudaGraphAddEmptyNode(session: Session, *words: int) -> None:
    _add(session, words, Kind.EMPTY, lambda queue: None)


@api
def cudaGraphAddDependencies(session: Session, handle: int, earlier: int, later: int, count: int) -> None:
    graph = _graph(session, handle)
    for first, then in zip(_nodes(session, graph, earlier, count), _nodes(session, graph, later, count), strict=True):
        require(first not in then.after)
        then.after.append(first)


def _list(session: Session, nodes: Sequence[Node], result: int, count: int) -> None:
    if result:
        (room,) = load_words(count, 1)
        nodes = nodes[:room]
        store(result, f"{room}q", *(_handle_of(session, node) for node in nodes), *[0] * (room - len(nodes)))
    store(count, "q", len(nodes))


@api
def cudaGraphGetNodes(session: Session, handle: int, result: int, count: int) -> None:
    _list(session, list(_graph(session, handle).nodes), result, count)


@api
def cudaGraphGetRootNodes(session: Session, handle: int, result: int, count: int) -> None:
    _list(session, [node for node in _graph(session, handle).nodes if not node.after], result, count)


@api
def cudaGraphNodeGetType(session: Session, handle: int, result: int) -> None:
    store(result, "i", session.lookup(handle, Node, Code.InvalidValue).kind)


def _kernel_node(session: Session, handle: int) -> Node:
    node = session.lookup(handle, Node, Code.InvalidValue)
    require(node.kind is Kind.KERNEL)
    return node


@api
def cudaGraphKernelNodeSetParams(session: Session, handle: int, *words: int) -> None:
    _kernel_node(session, handle).work = launch_work(session, words)


@api
def cudaGraphInstantiate(session: Session, result: int, handle: int, flags: int) -> None:
    require(result)
    store(result, "q", session.new_handle(Instance(_graph(session, handle))))


@api
def cudaGraphExecKernelNodeSetParams(session: Session, handle: int, node: int, *words: int) -> None:
    instance, found = _instance(session, handle), _kernel_node(session, node)
    require(found in instance.positions)
    instance.replace(instance.positions[found], launch_work(session, words))


@api
def cudaGraphExecUpdate(session: Session, handle: int, newer: int, result: int) -> None:
    instance, graph = _instance(session, handle), _graph(session, newer)
    is_retyped = instance.kinds != [node.kind for node in graph.nodes]
    change = _TOPOLOGY_CHANGED if instance.shape != _shape(graph) else _TYPE_CHANGED * is_retyped
    store(result, "iqq", change, 0, 0)
    require(not change, Code.GraphExecUpdateFailure)
    instance.take(graph)


@api
def cudaGraphUpload(session: Session, handle: int, stream: int) -> None:
    _instance(session, handle).recording(session.streams[stream].ready())


@api
def cudaGraphLaunch(session: Session, handle: int, stream_handle: int) -> None:
    instance, stream = _instance(session, handle), session.streams[stream_handle]
    if session.symbols.managed:
        session.symbols.send_managed()
    try:
        stream.enqueue(Kind.GRAPH, instance.launch if stream.capture is None else instance.submit)
    except FreedError:
        raise session.misuse("use-after-free", "the graph uses memory that has been freed") from None


@api
def cudaGraphExecDestroy(session: Session, handle: int) -> None:
    _instance(session, handle)
    del session.handles[handle]
