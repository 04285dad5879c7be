"""For GPUs: makes each thread run several work-items in step.

Their loads overlap, what they have in common is computed once, and a barrier holds fewer warps.

Before:  x = a[i];  barrier;  b[i] = x
After:   x0 = a[i];  x1 = a[i + 64];  barrier;  b[i] = x0;  b[i + 64] = x1
"""

from __future__ import annotations

from collections.abc import Sequence

from ndrange.analysis.shapes import GROUP
from ndrange.analysis.structure import Break, If, Loop, Node, Retire, descendants, has_barrier, structure
from ndrange.analysis.uniformity import Uniformity
from ndrange.ir import I64, TRUE, Block, Builder, Const, Function, Instr, Param, Value, ops
from ndrange.ir.clone import clone_function

_MOST_INSTRUCTIONS = 700
_MOST_CARRIED = 4  # values that each item keeps in registers around a loop
_MOST_FORKS = 4  # each makes three copies of its code
_UNSUITABLE = frozenset({ops.ALLOCA, ops.CALL, ops.PAUSE, ops.POLL, ops.FENCE, ops.ATOMIC_LOAD, ops.ATOMIC_CAS})

Names = dict[Value, Value]  # one item's values in the new code


def coarsened(kernel: Function, dim: int, threads: int, items: int) -> Function | None:
    """A kernel for `threads` threads along `dim`, each with `items` items that far apart; None if unsuitable."""
    nodes = structure(kernel := clone_function(kernel))
    if nodes is None:
        return None
    shapes = Uniformity(nodes, 1, 2, 1, lambda instr: _is_id(instr, dim))
    everything = list(descendants(nodes))
    if len(everything) > _MOST_INSTRUCTIONS or not all(_suits(node, shapes) for node in everything):
        return None
    if _parts_ways(everything, shapes):
        return None
    result = Function(kernel.name, [Block(kernel.params)], signature=kernel.signature, location=kernel.location)
    jam = _Jam(Builder(result), shapes, dim, threads, items)
    jam.run(nodes, jam.items)
    jam.builder.emit(ops.RETURN)
    return result


def _is_id(instr: Instr, dim: int) -> bool:
    return instr.op in (ops.LOCAL_ID, ops.GLOBAL_ID) and instr.attrs["dim"] == dim


def _suits(node: Node, shapes: Uniformity) -> bool:
    """The items of one thread must agree on their way around loops and to barriers, and never wait for each other."""
    if isinstance(node, Instr):
        waits = node.op.converges and node.op is not ops.BARRIER
        return not (waits or node.op in _UNSUITABLE or node.attrs.get("volatile"))
    if isinstance(node, Loop):
        return sum(shapes[param].level != GROUP for param in node.params) <= _MOST_CARRIED
    if isinstance(node, If):
        leaves = any(isinstance(part, Retire) for part in descendants([node]))
        return shapes.same_for_group(node.test) or not (leaves or has_barrier(node))
    return shapes.same_for_group(node.test)


def _parts_ways(nodes: list[Node], shapes: Uniformity) -> bool:
    """Whether the items of a thread would often take turns at global memory, which is slower than a thread each."""
    loaded: set[Value] = set()
    forks = 0
    for node in nodes:
        if isinstance(node, Instr) and (node.op is ops.LOAD or not loaded.isdisjoint(node.args)):
            loaded.add(node)
        elif isinstance(node, If) and not shapes.same_for_group(node.test):
            loads = sum(isinstance(part, Instr) and _gains_in_step(part) for part in descendants([node]))
            forks += bool(loads)
            if forks > _MOST_FORKS or (loads > 1 and node.test in loaded):
                return True
    return False


class _Jam:
    def __init__(self, builder: Builder, shapes: Uniformity, dim: int, threads: int, items: int) -> None:
        self.builder, self.shapes, self.dim, self.threads = builder, shapes, dim, threads
        self.items: list[Names] = [{} for _ in range(items)]
        self.loop_exits: list[tuple[Block, list[Param]]] = []

    def run(self, nodes: Sequence[Node], items: list[Names]) -> None:
        for node in _with_stores_together(nodes):
            if isinstance(node, list):
                for names in items:
                    for instr in node:
                        self._instr(instr, names, items[0])
            elif isinstance(node, Loop):
                self._loop(node, items)
            elif isinstance(node, If):
                self._if(node, items)
            else:
                self._leave(node, items)

    def _instr(self, instr: Instr, names: Names, first: Names) -> None:
        self.builder.location = instr.location
        once = instr.op is ops.BARRIER or (instr.removable and self.shapes[instr].level == GROUP)
        if once and names is not first:
            names[instr] = first[instr]
            return
        args = [names.get(arg, arg) for arg in instr.args]
        names[instr] = self.builder.emit(instr.op, *args, type=instr.type, **instr.attrs)
        if _is_id(instr, self.dim):
            if instr.op is ops.LOCAL_ID:
                names[instr] = self.builder.emit(ops.BOUNDED, names[instr], low=0, high=self.threads - 1)
            position = next(position for position, own in enumerate(self.items) if own is names)
            names[instr] = self.builder.emit(ops.ADD, names[instr], Const(I64, position * self.threads), nsw=True)

    def _carriers(self, param: Param, items: list[Names]) -> list[Names]:
        return items[:1] if self.shapes[param].level == GROUP else items

    def _block_for(self, params: Sequence[Param], items: list[Names]) -> Block:
        return self.builder.new_block(*(param.type for param in params for _ in self._carriers(param, items)))

    def _jump(self, block: Block, params: Sequence[Param], values: Sequence[Value], items: list[Names]) -> None:
        pairs = zip(params, values, strict=True)
        self.builder.jump(
            block, *(names.get(value, value) for param, value in pairs for names in self._carriers(param, items))
        )

    def _enter(self, block: Block, params: Sequence[Param], items: list[Names]) -> None:
        self.builder.block, received = block, iter(block.params)
        for param in params:
            own = [next(received) for _ in self._carriers(param, items)]
            for position, names in enumerate(items):
                names[param] = own[position % len(own)]

    def _fork(self, test: Value) -> tuple[Block, Block]:
        sides = self.builder.new_block(), self.builder.new_block()
        self.builder.branch(test, *sides)
        return sides

    def _if(self, node: If, items: list[Names]) -> None:
        end = self._block_for(node.results, items)
        tests = [names.get(node.test, node.test) for names in items]
        if len(items) == 1 or self.shapes.same_for_group(node.test):
            for side, arm in zip(self._fork(tests[0]), node.arms, strict=True):
                self.builder.block = side
                self.run(arm.nodes, items)
                self._jump(end, node.results, arm.values, items)
        else:
            # Items that all take a side with loads or loops in it stay in step; otherwise they take turns.
            for arm in (arm for arm in node.arms if any(map(_gains_in_step, descendants(arm.nodes)))):
                takes = [test if arm is node.arms[0] else self.builder.emit(ops.XOR, test, TRUE) for test in tests]
                self.builder.block, apart = self._fork(self.builder.all_of(takes))
                self.run(arm.nodes, items)
                self._jump(end, node.results, arm.values, items)
                self.builder.block = apart
            for names in items:
                self._if(node, [names])
            self._jump(end, node.results, node.results, items)
        self._enter(end, node.results, items)

    def _loop(self, loop: Loop, items: list[Names]) -> None:
        head, end = self._block_for(loop.params, items), self._block_for(loop.results, items)
        self._jump(head, loop.params, loop.initial, items)
        self._enter(head, loop.params, items)
        self.loop_exits.append((end, loop.results))
        self.run(loop.nodes, items)
        self.loop_exits.pop()
        self._jump(head, loop.params, loop.next, items)
        self._enter(end, loop.results, items)

    def _leave(self, node: Break | Retire, items: list[Names]) -> None:
        self.builder.block, onward = self._fork(items[0].get(node.test, node.test))
        if isinstance(node, Break):
            self._jump(*self.loop_exits[-1], node.values, items)
        else:
            self.run(node.nodes, items)
            self.builder.emit(ops.RETURN)
        self.builder.block = onward


def _with_stores_together(nodes: Sequence[Node]) -> list[list[Instr] | If | Loop | Break | Retire]:
    """The instructions in runs that each item makes in one go. Only stores that stay neighbours become one wide one."""
    steps: list[list[Instr] | If | Loop | Break | Retire] = []
    for node in nodes:
        if not isinstance(node, Instr):
            steps.append(node)
        elif steps and isinstance(run := steps[-1], list) and run[0].op is ops.STORE and _may_join_stores(node):
            run.append(node)
        else:
            steps.append([node])
    return steps


def _may_join_stores(instr: Instr) -> bool:
    return instr.op.pure or instr.op is ops.STORE


def _gains_in_step(node: Node) -> bool:
    return isinstance(node, Loop) or (
        isinstance(node, Instr) and node.op is ops.LOAD and node.args[0].type.space == "global"
    )
