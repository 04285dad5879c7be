"""Lifts loads of a fixed address out of loops. LLVM does this for scalars, but not for masked loads and gathers.

If the loop also stores to that address, as when it sums into memory, the value is carried in a register, and stored
once at the end.

Before:  while i < n: total += a[k] * b[i]
After:   if i < n: x = a[k]
         while i < n: total += x * b[i]
"""

from __future__ import annotations

from collections.abc import Container

from ndrange.analysis.loops import Loop, Loops
from ndrange.analysis.pointers import (
    ACCESSES,
    WRITERS,
    Origins,
    addresses,
    lie_apart,
    may_be_an_argument,
    spaces_differ,
)
from ndrange.ir import TRUE, Block, Builder, Edge, Function, Instr, Op, Param, Value, Variable, make, ops
from ndrange.ir.clone import clone_value
from ndrange.ir.graph import Graph
from ndrange.ir.nodes import made_by


def hoist_loads(function: Function, disjoint: bool) -> bool:
    """Works on innermost loops. `disjoint` is the launch's fact. Leaves allocas; returns whether it did."""
    loops = Loops(Graph(function))
    candidates = [loop for loop in loops.all if not loop.children and len(loop.entries) == 1]
    if not candidates or not loops.reducible:
        return False
    origins = Origins(function)
    changes = [_Hoister(function, loops.graph, loop, origins, disjoint).run() for loop in candidates]
    return any(changes)


class _Hoister:
    def __init__(self, function: Function, graph: Graph, loop: Loop, origins: Origins, disjoint: bool) -> None:
        self.function, self.graph, self.loop = function, graph, loop
        self.origins, self.disjoint = origins, disjoint
        self.inside = set(loop.values())
        self.instrs = [instr for block in loop.blocks for instr in block.instrs]

    def run(self) -> bool:
        orders_memory = (ops.CALL, ops.HOST_CALL, ops.FORGET)
        if any(
            i.op.converges or i.op in orders_memory or "order" in i.attrs or i.attrs.get("volatile")
            for i in self.instrs
        ):
            return False
        guard, sure = self._first_trip()
        sure = [each for instr in sure for each in (*self._reads_for(instr, sure), instr)]
        fixed = (i for i in sure if i.op is ops.LOAD and self.loop.is_fixed(i.args[0]))
        loads = [load for load in fixed if not self._is_disturbed(load, WRITERS)]
        if not loads:
            return False
        checks = [instr for instr in sure[: sure.index(loads[-1])] if instr.op is ops.CHECK]
        loads = list({(load.args[0], load.type): load for load in loads}.values())
        self._hoist(guard, checks, loads, [load for load in loads if self._can_store_late(load, sure, checks)])
        return True

    def _reads_for(self, store: Instr, sure: list[Instr]) -> list[Instr]:
        """A load to stand for a fixed place that the loop only writes, so that this too is stored once."""
        if store.op is not ops.STORE or not self.loop.is_fixed(store.args[0]):
            return []
        load = make(ops.LOAD, store.args[0], type=store.args[1].type, location=store.location, **store.attrs)
        is_read = any(instr.op is ops.LOAD and self._is_same_place(instr, load) for instr in self.instrs)
        if is_read or not self._can_store_late(load, sure, []):
            return []
        self.inside.add(load)
        return [load]

    def _first_trip(self) -> tuple[tuple[Value, bool], list[Instr]]:
        """What the first trip surely runs, if the header's test comes out as given."""
        header, blocks = self.loop.header, list(self.loop.blocks)
        inner = [target for target in header.successors if target in self.loop.blocks]
        only_tests = all(instr.op.pure for instr in header.instrs[:-1]) and header.terminator.op is ops.BRANCH
        if only_tests and len(inner) == 1 and inner[0] is not header:
            return (header.terminator.args[0], inner[0] is header.successors[0]), self._until_doubt(blocks[1:])
        return (TRUE, True), self._until_doubt(blocks)

    def _until_doubt(self, blocks: list[Block]) -> list[Instr]:
        """Those of the blocks on every path around the loop, up to a way out or a check that cannot move."""
        sure: list[Instr] = []
        for block in blocks:
            is_sure = all(self.graph.dominates(block, latch) for latch, _ in self.loop.back_edges)
            for instr in block.instrs:
                if instr.op is ops.CHECK and not (is_sure and all(map(self.loop.is_fixed, instr.args))):
                    return sure
                sure += [instr] * is_sure
            if not all(target in self.loop.blocks for target in block.successors):
                break
        return sure

    def _can_store_late(self, load: Instr, sure: list[Instr], checks: list[Instr]) -> bool:
        """Only a place that is stored to anyway may be, and a fault must find it up to date."""
        is_stored = any(instr.op is ops.STORE and self._is_same_place(instr, load) for instr in sure)
        may_fault = any(instr.op is ops.CHECK and instr not in checks for instr in self.instrs)
        return is_stored and not may_fault and not self._is_disturbed(load, ACCESSES)

    def _is_same_place(self, instr: Instr, load: Instr) -> bool:
        type = instr.type if instr.op is ops.LOAD else instr.args[1].type if instr.op is ops.STORE else None
        return type is load.type and instr.args[0] is load.args[0]

    def _is_disturbed(self, load: Instr, kinds: Container[Op]) -> bool:
        others = (
            i for i in self.instrs if i.op in kinds and not self._is_same_place(i, load) and not lie_apart(i, load)
        )
        return any(self._may_overlap(pointer, load.args[0]) for other in others for pointer in addresses(other))

    def _may_overlap(self, first: Value, second: Value) -> bool:
        def is_own_object(origin: Value) -> bool:
            return (isinstance(origin, Variable) and origin.size > 0) or made_by(origin, ops.ALLOCA)

        def may_be_same(a: Value, b: Value) -> bool:
            if spaces_differ(a.type, b.type):
                return False
            if a is b or not all(is_own_object(each) or isinstance(each, Param) for each in (a, b)):
                return True
            objects = [each for each in (a, b) if not isinstance(each, Param)]
            if len(objects) == 1:
                return may_be_an_argument(objects[0]) or not self.function.signature
            return not objects and not (self.disjoint and self.function.signature)

        return any(may_be_same(a, b) for a in self.origins.of(first) for b in self.origins.of(second))

    def _hoist(self, guard: tuple[Value, bool], checks: list[Instr], loads: list[Instr], late: list[Instr]) -> None:
        entry, header = self.loop.entries[0][1], self.loop.header
        builder = Builder(self.function)
        start, fetch, enter = (builder.new_block() for _ in range(3))
        first_trip: dict[Value, Value] = dict(zip(header.params, entry.args, strict=True))

        def early(value: Value) -> Value:
            return clone_value(builder, value, self.inside, first_trip)

        builder.block = start
        slots = {load: builder.emit(ops.ALLOCA, size=load.type.size, align=load.type.size) for load in loads}
        for slot in slots.values():
            builder.emit(ops.FORGET, slot)
        stores = [(early(load.args[0]), slots[load], load) for load in late]
        runs = early(guard[0]) if guard[1] else builder.emit(ops.XOR, early(guard[0]), TRUE)
        builder.branch(runs, fetch, enter)
        builder.block = fetch
        for check in checks:
            args = list(map(early, check.args))
            fetch.instrs.append(make(ops.CHECK, *args, location=check.location, **check.attrs))
            check.args = [TRUE, *check.args[1:]]
        for load, slot in slots.items():
            builder.emit(ops.STORE, slot, early(load), align=load.type.size)
            self._redirect(load, slot, keeps_stores=load not in late)
        builder.jump(enter)
        builder.block = enter
        builder.jump(header, *entry.args)
        entry.block, entry.args = start, []
        for block in self.loop.blocks if late else ():
            block.terminator.edges = [
                edge if edge.block in self.loop.blocks else _storing_first(builder, edge, runs, stores)
                for edge in block.terminator.edges
            ]

    def _redirect(self, load: Instr, slot: Instr, keeps_stores: bool) -> None:
        accesses = {instr for instr in self.instrs if self._is_same_place(instr, load)}
        for block in self.loop.blocks:
            for position, instr in reversed(list(enumerate(block.instrs))):
                if instr in accesses and instr.op is ops.STORE and keeps_stores:
                    block.instrs.insert(position, make(ops.STORE, slot, instr.args[1], align=load.type.size))
                elif instr in accesses:
                    instr.args = [slot, *instr.args[1:]]


def _storing_first(builder: Builder, edge: Edge, ran: Value, stores: list[tuple[Value, Instr, Instr]]) -> Edge:
    """Each of `stores` is an address, the slot that stands in for it, and a load from it."""
    test, write, onward = (builder.new_block() for _ in range(3))
    builder.block = test
    builder.branch(ran, write, onward)
    builder.block = write
    for pointer, slot, load in stores:
        builder.location = load.location
        value = builder.emit(ops.LOAD, slot, type=load.type, align=load.type.size)
        builder.emit(ops.STORE, pointer, value, align=load.attrs["align"])
    builder.jump(onward)
    builder.block = onward
    builder.emit(ops.JUMP).edges = [edge]  # the same object, since it may be the entry of another loop
    return Edge(test)
