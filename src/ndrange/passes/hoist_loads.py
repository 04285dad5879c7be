"""Lifts loads of a fixed address out of loops. LLVM does this for scalars, but not for masked loads and gathers.

If the loop also stores to that address, as when it sums into memory, the value is carried in a register instead.

Before:  while i < n: total += a[k] * b[i]
After:   if i < n: x = a[k]
         while i < n: total += x * b[i]
"""

from __future__ import annotations

from ndrange.analysis.loops import Loop, Loops
from ndrange.analysis.pointers import WRITERS, Origins
from ndrange.ir import TRUE, Block, Builder, Function, Instr, Param, Value, Variable, make, ops
from ndrange.ir.graph import Graph
from ndrange.ir.nodes import made_by


def hoist_loads(function: Function, disjoint: bool) -> bool:
    """Works on innermost loops. `disjoint` is the launch's fact. Leaves allocas; returns whether it did."""
    loops, changed = Loops(Graph(function)), False
    candidates = [loop for loop in loops.all if not loop.children and len(loop.entries) == 1]
    origins = Origins(function) if candidates else None
    for loop in candidates:
        assert origins is not None
        changed |= _Hoister(function, loop, origins, disjoint).run()
    return changed


class _Hoister:
    def __init__(self, function: Function, loop: Loop, origins: Origins, disjoint: bool) -> None:
        self.function, self.loop = function, loop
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
        test, first = self._first_loads()
        loads = [i for i in first if i.op is ops.LOAD and self.loop.is_fixed(i.args[0]) and self._is_undisturbed(i)]
        if loads:
            checks = [instr for instr in first[: first.index(loads[-1])] if instr.op is ops.CHECK]
            self._hoist(test, checks, list({(load.args[0], load.type): load for load in loads}.values()))
        return bool(loads)

    def _first_loads(self) -> tuple[tuple[Value, bool], list[Instr]]:
        """The loads and fixed checks that the first trip surely makes, if the header's test comes out as given."""
        header = self.loop.header
        loads, goes_on = self._loads_before_check(header)
        inner = [target for target in header.successors if target in self.loop.blocks]
        if (
            any(self.loop.is_fixed(load.args[0]) for load in loads)
            or not goes_on
            or len(inner) != 1
            or header.terminator.op is not ops.BRANCH
            or inner[0] is header
        ):
            return (TRUE, True), loads
        if not all(instr.op.pure for instr in header.instrs[:-1]):
            return (TRUE, True), []
        return (header.terminator.args[0], inner[0] is header.successors[0]), self._loads_before_check(inner[0])[0]

    def _loads_before_check(self, block: Block) -> tuple[list[Instr], bool]:
        loads: list[Instr] = []
        for instr in block.instrs:
            if instr.op is ops.CHECK and not all(map(self.loop.is_fixed, instr.args)):
                return loads, False
            if instr.op in (ops.LOAD, ops.CHECK):
                loads.append(instr)
        return loads, True

    def _is_same_place(self, instr: Instr, load: Instr) -> bool:
        type = instr.type if instr.op is ops.LOAD else instr.args[1].type if instr.op is ops.STORE else None
        return type is load.type and instr.args[0] is load.args[0]

    def _is_undisturbed(self, load: Instr) -> bool:
        writers = (instr for instr in self.instrs if instr.op in WRITERS and not self._is_same_place(instr, load))
        return not any(self._may_overlap(writer.args[0], load.args[0]) for writer in writers)

    def _may_overlap(self, first: Value, second: Value) -> bool:
        def is_own_object(origin: Value) -> bool:
            return (isinstance(origin, Variable) and origin.size > 0) or made_by(origin, ops.ALLOCA)

        def may_be_same(a: Value, b: Value) -> bool:
            if {a.type.space, b.type.space} in ({"global", "local"}, {"global", "private"}, {"local", "private"}):
                return False
            if a is b or not all(is_own_object(each) or isinstance(each, Param) for each in (a, b)):
                return True
            return isinstance(a, Param) and isinstance(b, Param) and not (self.disjoint and self.function.signature)

        return any(may_be_same(a, b) for a in self.origins.of(first) for b in self.origins.of(second))

    def _hoist(self, guard: tuple[Value, bool], checks: list[Instr], loads: list[Instr]) -> None:
        entry, header = self.loop.entries[0][1], self.loop.header
        builder = Builder(self.function)
        start, fetch, enter = (builder.new_block() for _ in range(3))
        first_trip: dict[Value, Value] = dict(zip(header.params, entry.args, strict=True))

        def early(value: Value) -> Value:
            if value in self.inside and value not in first_trip:
                assert isinstance(value, Instr)
                builder.location = value.location
                first_trip[value] = builder.emit(value.op, *map(early, value.args), type=value.type, **value.attrs)
            return first_trip.get(value, value)

        builder.block = start
        builder.branch(early(guard[0]), *((fetch, enter) if guard[1] else (enter, fetch)))
        builder.block = fetch
        for check in checks:
            args = list(map(early, check.args))
            fetch.instrs.append(make(ops.CHECK, *args, location=check.location, **check.attrs))
            check.args = [TRUE, *check.args[1:]]
        for load in loads:
            slot = make(ops.ALLOCA, size=load.type.size, align=load.type.size)
            start.instrs[:0] = [slot, make(ops.FORGET, slot)]
            builder.emit(ops.STORE, slot, early(load), align=load.type.size)
            self._redirect(load, slot)
        builder.jump(enter)
        builder.block = enter
        builder.jump(header, *entry.args)
        entry.block, entry.args = start, []

    def _redirect(self, load: Instr, slot: Instr) -> None:
        accesses = {instr for instr in self.instrs if self._is_same_place(instr, load)}
        for block in self.loop.blocks:
            for position, instr in reversed(list(enumerate(block.instrs))):
                if instr in accesses and instr.op is ops.STORE:
                    block.instrs.insert(position, make(ops.STORE, slot, instr.args[1], align=load.type.size))
                elif instr in accesses:
                    instr.args = [slot]
