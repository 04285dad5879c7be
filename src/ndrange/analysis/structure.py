"""A reducible control-flow graph as a tree of ifs and loops, which is the form that masks and barriers need.

Where the graph does not nest, an `If` yields flags that say where each item is headed, and later ifs test them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ndrange.analysis import loops as natural
from ndrange.ir import FALSE, I1, TRUE, Block, Edge, Function, Instr, Location, Param, Undef, Value, make, ops
from ndrange.ir.graph import Graph


@dataclass(eq=False)
class Arm:
    nodes: list[Node] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)  # one for each result of the `If`


@dataclass(eq=False)
class If:
    test: Value
    arms: tuple[Arm, Arm]
    results: list[Param]
    location: Location | None


@dataclass(eq=False)
class Break:
    """Stands directly in a loop's body. Items that pass the test leave the loop, with `values` as its results."""

    test: Value
    values: list[Value]
    location: Location | None


@dataclass(eq=False)
class Loop:
    params: list[Param]
    initial: list[Value]
    nodes: list[Node]
    next: list[Value]
    results: list[Param]

    @property
    def breaks(self) -> list[Break]:
        return [node for node in self.nodes if isinstance(node, Break)]


@dataclass(eq=False)
class Retire:
    """Items that pass the test run `nodes`, which hold no barrier, and return; the others go on to a barrier."""

    test: Value
    nodes: list[Node]


Node = Instr | If | Break | Loop | Retire


def children(node: Node) -> list[Node]:
    if isinstance(node, If):
        return node.arms[0].nodes + node.arms[1].nodes
    return node.nodes if isinstance(node, Loop | Retire) else []


def descendants(nodes: Sequence[Node]) -> Iterator[Node]:
    """Every node, in the order of the text."""
    stack = list(nodes)[::-1]
    while stack:
        yield (node := stack.pop())
        if not isinstance(node, Instr):
            stack += children(node)[::-1]


def operands(node: Node) -> list[Value]:
    if isinstance(node, Instr):
        return node.args
    if isinstance(node, If):
        return [node.test, *node.arms[0].values, *node.arms[1].values]
    if isinstance(node, Loop):
        return node.initial + node.next
    return [node.test, *node.values] if isinstance(node, Break) else [node.test]


def results(node: Node) -> Sequence[Value]:
    return [node] if isinstance(node, Instr) else node.results if isinstance(node, If | Loop) else []


def has_barrier(node: Node) -> bool:
    return any(isinstance(part, Instr) and part.op is ops.BARRIER for part in descendants([node]))


def structure(function: Function) -> list[Node] | None:
    """Return None if the graph is irreducible. Otherwise the tree takes over the instructions, spoiling `function`."""
    loops = natural.Loops(Graph(function))
    if not loops.reducible:
        return None
    nodes: list[Node] = []
    _Structurer(loops).enter(function.blocks[0], {}, nodes, None)
    return nodes


class _Route(NamedTuple):
    """The items headed for one block, with its arguments and the values that they carry out of loops."""

    taken: Value
    values: dict[Value, Value]


_Routes = dict[Block | None, _Route]  # None is the return; each running item is on exactly one route


@dataclass
class _Spine:
    """The top level of a loop's body, the only place for a `Break`."""

    loop: natural.Loop
    exits: list[tuple[Break, Block | None, dict[Value, Value]]] = field(default_factory=list)


class _Structurer:
    def __init__(self, loops: natural.Loops) -> None:
        self.loops, self.graph = loops, loops.graph
        self.escaping = loops.escaping_values()
        self.names: dict[Value, Value] = {}
        self._edge_counts: dict[Block, int] = {}
        self.born: dict[Value, int] = {}
        self.reaches_barrier = self._blocks_before_barriers()
        self.followers: dict[Block | natural.Loop, list[Block]] = {}
        for block in self.graph.order[1:]:
            anchor: Block | natural.Loop = self.graph.dominator[block]
            loop = loops.innermost.get(self.graph.dominator[block])
            while loop and block not in loop.blocks:
                anchor, loop = loop, loop.parent
            self.followers.setdefault(anchor, []).append(block)

    def enter(self, block: Block, values: dict[Value, Value], nodes: list[Node], spine: _Spine | None) -> _Routes:
        """Append `block` and all that it dominates within its loop."""
        if loop := self.loops.headed_by(block):
            return self._follow(loop, self._loop(loop, values, nodes), nodes, spine)
        self.names.update((param, values[param]) for param in block.params if param in values)
        return self._block(block, nodes, spine)

    def _block(self, block: Block, nodes: list[Node], spine: _Spine | None) -> _Routes:
        for instr in block.instrs[:-1]:
            instr.args = [self._name(value) for value in instr.args]
            self._append(nodes, instr)
        last = block.terminator
        if last.op is ops.BRANCH:
            routes = self._branch(block, self._name(last.args[0]), nodes, spine)
        else:
            routes = self._route(block, last.edges[0]) if last.edges else {None: _Route(TRUE, {})}
        return self._follow(block, routes, nodes, spine)

    def _branch(self, block: Block, test: Value, nodes: list[Node], spine: _Spine | None) -> _Routes:
        branch = block.terminator
        for side, edge in enumerate(branch.edges):
            other = branch.edges[1 - side]
            retires = other.block in self.reaches_barrier and self._is_private_ending(edge.block)
            if retires or (spine and edge.block not in spine.loop.blocks):
                leaves = self._negate(test, nodes) if side else test
                if retires:
                    nodes.append(retire := Retire(leaves, []))
                    self.enter(edge.block, self._arguments(edge), retire.nodes, None)
                elif spine:
                    ((target, route),) = self._route(block, edge).items()
                    self._break(spine, target, route._replace(taken=leaves), nodes, branch.location)
                return self._route(block, other)
        start, arms, routes = len(self.born), (Arm(), Arm()), []
        for arm, edge in zip(arms, branch.edges, strict=True):
            if self._forward_edges(edge.block) == 1 and edge.block in self.followers.get(block, ()):
                routes.append(self.enter(edge.block, self._arguments(edge), arm.nodes, None))
            else:
                routes.append(self._route(block, edge))
        return self._merge(If(test, arms, [], branch.location), routes, start, nodes)

    def _follow(
        self, anchor: Block | natural.Loop, routes: _Routes, nodes: list[Node], spine: _Spine | None
    ) -> _Routes:
        for block in self.followers.get(anchor, ()):
            routes = self._break_out(routes, nodes, spine)
            if (route := routes.pop(block, None)) is None:
                continue
            if not routes:
                routes = self.enter(block, route.values, nodes, spine)
                continue
            start, arms = len(self.born), (Arm(), Arm())
            inner = self.enter(block, route.values, arms[0].nodes, None)
            node = If(route.taken, arms, [], block.instrs[0].location)
            routes = self._merge(node, [inner, _settled(routes)], start, nodes)
        return self._break_out(routes, nodes, spine)

    def _loop(self, loop: natural.Loop, values: dict[Value, Value], nodes: list[Node]) -> _Routes:
        start, params, spine = len(self.born), loop.header.params, _Spine(loop)
        node = Loop(params, [values[param] for param in params], [], [], [])
        nodes.append(node)
        for param in params:
            self.born[param] = len(self.born)
        again = self._block(loop.header, node.nodes, spine)[loop.header].values
        node.next = [again[param] for param in params]

        def result(values: list[Value]) -> Value:
            return self._join(values, [leave.values for leave, _, _ in spine.exits], node.results, start)

        keys = dict.fromkeys(key for _, _, carried in spine.exits for key in carried)
        results = {key: result([carried.get(key) or Undef(key.type) for *_, carried in spine.exits]) for key in keys}
        self.names.update((key, results[key]) for key in self.escaping[loop] if key in results)
        routes: _Routes = {}
        for target in dict.fromkeys(target for _, target, _ in spine.exits):
            taken = result([TRUE if goal is target else FALSE for _, goal, _ in spine.exits])
            wanted = (key for _, goal, carried in spine.exits if goal is target for key in carried)
            routes[target] = _Route(taken, {key: results[key] for key in wanted})
        return routes or {None: _Route(TRUE, {})}

    def _break_out(self, routes: _Routes, nodes: list[Node], spine: _Spine | None) -> _Routes:
        if spine:
            for target in [target for target in routes if target not in spine.loop.blocks]:
                self._break(spine, target, routes.pop(target), nodes, None)
        return _settled(routes)

    def _break(
        self, spine: _Spine, target: Block | None, route: _Route, nodes: list[Node], at: Location | None
    ) -> None:
        nodes.append(leave := Break(route.taken, [], at))
        spine.exits.append((leave, target, route.values))

    def _merge(self, node: If, routes: list[_Routes], start: int, nodes: list[Node]) -> _Routes:
        nodes.append(node)

        def result(values: list[Value]) -> Value:
            return self._join(values, [arm.values for arm in node.arms], node.results, start)

        merged: _Routes = {}
        for target in routes[0] | routes[1]:
            both = [side.get(target, _Route(FALSE, {})) for side in routes]
            flags = [route.taken for route in both]
            if flags in ([TRUE, FALSE], [FALSE, TRUE]):
                taken = node.test if flags[0] == TRUE else self._negate(node.test, nodes)
            else:
                taken = result(flags)
            keys = both[0].values | both[1].values
            merged[target] = _Route(taken, {k: result([r.values.get(k) or Undef(k.type) for r in both]) for k in keys})
        return _settled(merged)

    def _join(self, values: list[Value], sides: list[list[Value]], results: list[Param], start: int) -> Value:
        """One value for `values`: itself if it was there before the construct began, else a result."""
        defined = {value for value in values if not isinstance(value, Undef)} or {values[0]}
        if len(defined) == 1 and self.born.get(only := defined.pop(), -1) < start:
            return only
        for side, value in zip(sides, values, strict=True):
            side.append(value)
        results.append(result := Param(values[0].type))
        self.born[result] = len(self.born)
        return result

    def _route(self, source: Block, edge: Edge) -> _Routes:
        if _only_returns(edge.block):
            return {None: _Route(TRUE, {})}
        values, loop = self._arguments(edge), self.loops.innermost.get(source)
        while loop and edge.block not in loop.blocks:
            for value, home in self.escaping[loop].items():
                if self.graph.dominates(home, source):
                    values[value] = self._name(value)
            loop = loop.parent
        return {edge.block: _Route(TRUE, values)}

    def _arguments(self, edge: Edge) -> dict[Value, Value]:
        return {param: self._name(value) for param, value in zip(edge.block.params, edge.args, strict=True)}

    def _name(self, value: Value) -> Value:
        return self.names.get(value, value)

    def _append(self, nodes: list[Node], instr: Instr) -> Instr:
        self.born[instr] = len(self.born)
        nodes.append(instr)
        return instr

    def _negate(self, test: Value, nodes: list[Node]) -> Value:
        return self._append(nodes, make(ops.XOR, test, TRUE, type=I1))

    def _forward_edges(self, block: Block) -> int:
        if block not in self._edge_counts:
            index = self.graph.index
            self._edge_counts[block] = sum(index[source] < index[block] for source, _ in self.graph.incoming[block])
        return self._edge_counts[block]

    def _is_private_ending(self, start: Block) -> bool:
        """Whether the code from `start` to the return has no barrier, and no other way in."""
        if start in self.reaches_barrier or _only_returns(start):
            return start not in self.reaches_barrier
        seen, waiting = {start}, [start]
        while waiting:
            for block in waiting.pop().successors:
                if block not in seen and not _only_returns(block):
                    seen.add(block)
                    waiting.append(block)
        return self._forward_edges(start) == 1 and all(self.graph.dominates(start, block) for block in seen)

    def _blocks_before_barriers(self) -> set[Block]:
        waiting = [block for block in self.graph.order if any(instr.op is ops.BARRIER for instr in block.instrs)]
        found = set(waiting)
        while waiting:
            sources = {source for source, _ in self.graph.incoming[waiting.pop()]} - found
            found |= sources
            waiting += sources
        return found


def _only_returns(block: Block) -> bool:
    return len(block.instrs) == 1 and not block.successors


def _settled(routes: _Routes) -> _Routes:
    """With one route left, every item is on it."""
    return {target: route._replace(taken=TRUE) for target, route in routes.items()} if len(routes) == 1 else routes
