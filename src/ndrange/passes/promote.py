"""Moves private variables into SSA values, and back."""

from __future__ import annotations

from collections.abc import Collection

from ndrange.ir import I1, I8, Block, Builder, Function, Instr, Param, Type, Undef, Value, make, ops
from ndrange.ir.graph import Graph, reverse_postorder
from ndrange.passes.simplify import simplify
from ndrange.passes.split_allocas import split_allocas


def promote_variables(function: Function) -> None:
    """Also simplifies. It repeats, since a variable's address may sit in another variable."""
    function.blocks = reverse_postorder(function)
    if slots := split_allocas(function):
        _Promotion(function, slots).run()
    simplify(function)
    while slots := split_allocas(function):
        _Promotion(function, slots).run()
        simplify(function)


def demote_values(function: Function, values: Collection[Value]) -> None:
    """Route `values` through new allocas wherever another block uses them, so that blocks can be copied or entered."""
    slots = {value: make(ops.ALLOCA, size=_stored(value).size, align=_stored(value).size) for value in values}
    builder = Builder(function)

    def save(value: Value) -> None:
        stored = builder.resize(value, I8, signed=False) if value.type is I1 else value
        builder.emit(ops.STORE, slots[value], stored, align=stored.type.size)
        local[value] = value

    def restore(value: Value) -> Value:
        if value in slots and value not in local:
            stored = builder.emit(ops.LOAD, slots[value], type=_stored(value), align=_stored(value).size)
            local[value] = builder.resize(stored, I1, signed=False) if value.type is I1 else stored
        return local.get(value, value)

    for block in function.blocks:
        local: dict[Value, Value] = {}
        instrs, block.instrs, builder.block = block.instrs, [], block
        for param in block.params:
            if param in slots:
                save(param)
        for instr in instrs:
            builder.location = instr.location
            instr.args = [restore(value) for value in instr.args]
            for edge in instr.edges:
                edge.args = [restore(value) for value in edge.args]
            block.instrs.append(instr)
            if instr in slots:
                save(instr)
    function.blocks[0].instrs[:0] = slots.values()


def _stored(value: Value) -> Type:
    return I8 if value.type is I1 else value.type


class _Promotion:
    """Cytron's construction, for the slots that some block reads before it writes them."""

    def __init__(self, function: Function, slots: list[Instr]) -> None:
        self.function = function
        self.graph = Graph(function)
        self.slots: set[Value] = set(slots)
        self.joined: dict[Block, list[Value]] = {block: [] for block in function.blocks}
        self.types: dict[Value, Type] = {}

    def run(self) -> None:
        writers: dict[Value, dict[Block, None]] = {slot: {} for slot in self.slots}
        for block in self.function.blocks:
            for instr in block.instrs:
                if instr.args and (slot := instr.args[0]) in self.slots:
                    if instr.op is not ops.LOAD:
                        writers[slot][block] = None
                    elif block not in writers[slot]:
                        self.types[slot] = instr.type
        frontiers = self._frontiers()
        for slot in self.types:
            waiting = list(writers[slot])
            while waiting:
                for join in frontiers[waiting.pop()]:
                    if self.joined[join][-1:] != [slot]:
                        self.joined[join].append(slot)
                        waiting.append(join)
        self._rename()

    def _frontiers(self) -> dict[Block, dict[Block, None]]:
        frontiers: dict[Block, dict[Block, None]] = {block: {} for block in self.graph.order}
        for block in self.graph.order:
            for runner, _ in self.graph.incoming[block]:
                while runner is not self.graph.dominator[block] and block not in frontiers[runner]:
                    frontiers[runner][block] = None
                    runner = self.graph.dominator[runner]
        return frontiers

    def _rename(self) -> None:
        replacements: dict[Value, Value] = {}
        current: dict[Value, Value | None] = {}
        shadowed: list[dict[Value, Value | None]] = []

        def assign(slot: Value, value: Value | None) -> None:
            shadowed[-1].setdefault(slot, current.get(slot))
            current[slot] = value

        for block, entering in self.graph.walk():
            if not entering:
                current.update(shadowed.pop())
                continue
            shadowed.append({})
            for slot in self.joined[block]:
                block.params.append(Param(self.types[slot]))
                assign(slot, block.params[-1])
            kept = []
            for instr in block.instrs:
                if not (instr.args and instr.args[0] in self.slots):
                    kept.append(instr)
                elif instr.op is ops.LOAD:
                    replacements[instr] = current.get(instr.args[0]) or Undef(instr.type)
                else:
                    assign(instr.args[0], instr.args[1] if instr.op is ops.STORE else None)
            block.instrs = kept
            for edge in block.terminator.edges:
                edge.args = edge.args + [current.get(s) or Undef(self.types[s]) for s in self.joined[edge.block]]
        self.function.substitute(replacements)
