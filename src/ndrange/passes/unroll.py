"""Unrolls short loops completely, where their length is known.

That turns private arrays into registers, and makes strides, shuffle distances and lane conditions constants.
"""

from __future__ import annotations

from ndrange.analysis import intervals
from ndrange.analysis.intervals import ALWAYS, NEVER, Interval
from ndrange.analysis.loops import Loop, Loops
from ndrange.analysis.pointers import base_of
from ndrange.analysis.ranges import Ranges
from ndrange.ir import Const, Function, Instr, Value, make, ops
from ndrange.ir.clone import clone_blocks
from ndrange.ir.graph import Graph
from ndrange.ir.nodes import made_by
from ndrange.passes.promote import demote_values

_MOST_TRIPS = 64
_BUDGET = 200  # instructions after unrolling
_COLLECTIVE_BUDGET = 450
_ASKED_BUDGET = 1000  # with `#pragma unroll`
_PRIVATE_ARRAY_BUDGET = 4000
_FUNCTION_BUDGET = 12_000
_FREE = frozenset({ops.TRUNC, ops.SEXT, ops.ZEXT, ops.BOUNDED, ops.PTR_ADD, ops.JUMP, ops.FORGET})


def unroll_loops(function: Function) -> bool:
    """Unroll inner loops first, one level a call. Leaves allocas and decided branches; returns whether it did."""
    loops = Loops(Graph(function))
    if not loops.all:
        return False
    ranges = Ranges(function)
    for _ in ranges.walk():
        pass
    room = _FUNCTION_BUDGET - sum(len(block.instrs) for block in function.blocks)
    chosen: dict[Loop, int] = {}
    waiting: set[Loop | None] = set()
    for loop in reversed(loops.all):
        trips = None if loop in waiting else most_trips(loop, loops.graph, ranges.defined)
        if trips is not None and trips * _size(loop) <= min(_budget(loop), room):
            chosen[loop] = trips
            room -= trips * _size(loop)
        if loop in chosen or loop in waiting:
            waiting.add(loop.parent)
    if chosen:
        escaping = loops.escaping_values()
        demote_values(function, [value for loop in chosen for value in escaping[loop]])
    for loop, trips in chosen.items():
        _unroll(function, loop, trips)
    return bool(chosen)


def most_trips(loop: Loop, graph: Graph, defined: dict[Value, Interval]) -> int | None:
    """How often the back edge is taken at most, if some exit is decided on every trip. Runs on intervals."""
    if len(loop.entries) != 1:
        return None
    inside = set(loop.values())
    exits = [
        block.terminator
        for block in loop.exiting_blocks()
        if all(graph.dominates(block, latch) for latch, _ in loop.back_edges)
    ]
    known: dict[Value, Interval] = {}

    def evaluate(value: Value) -> Interval:
        if isinstance(value, Const):
            return intervals.of_constant(value)
        if value not in known:
            if value in inside and isinstance(value, Instr) and value.op.pure and value.type.kind == "int":
                known[value] = intervals.transfer(value, [evaluate(arg) for arg in value.args])
            else:
                known[value] = defined.get(value) or intervals.whole(value.type)
        return known[value]

    counters = {index: param for index, param in enumerate(loop.header.params) if param.type.kind == "int"}
    known = {param: evaluate(loop.entries[0][1].args[index]) for index, param in counters.items()}
    for trips in range(_MOST_TRIPS + 1):
        verdicts = {branch: evaluate(branch.args[0]) for branch in exits}
        exits = [branch for branch, verdict in verdicts.items() if verdict in (ALWAYS, NEVER)]
        if not exits:
            return None
        if any(branch.edges[verdicts[branch] == NEVER].block not in loop.blocks for branch in exits):
            return trips
        passed = {param: [evaluate(edge.args[i]) for _, edge in loop.back_edges] for i, param in counters.items()}
        known = {param: (min(each)[0], max(high for _, high in each)) for param, each in passed.items()}
    return None


def _size(loop: Loop) -> int:
    return sum(instr.op not in _FREE for block in loop.blocks for instr in block.instrs)


def _budget(loop: Loop) -> int:
    dependent: set[Value] = set(loop.header.params)
    hints = (block.terminator.attrs.get("unroll") for block in loop.exiting_blocks())
    asked = next((hint for hint in hints if hint is not None), None)
    budget = _BUDGET if asked in (None, 1) else _ASKED_BUDGET
    for block in loop.blocks:
        for instr in block.instrs:
            if instr.op.pure and not dependent.isdisjoint(instr.args):
                dependent.add(instr)
                if instr.op is ops.PTR_ADD and made_by(base_of(instr), ops.ALLOCA):
                    return _PRIVATE_ARRAY_BUDGET
            elif instr.op.converges:
                budget = max(budget, _COLLECTIVE_BUDGET)
    return budget


def _unroll(function: Function, loop: Loop, trips: int) -> None:
    copies = [clone_blocks(list(loop.blocks), {}) for _ in range(trips + 1)]
    beyond = clone_blocks([loop.header], {})[loop.header]
    beyond.instrs = [make(ops.UNREACHABLE)]
    headers = [*(copy[loop.header] for copy in copies), beyond]
    loop.entries[0][1].block = headers[0]
    for trip, copy in enumerate(copies):
        for latch, _ in loop.back_edges:
            for edge in copy[latch].terminator.edges:
                if edge.block is headers[trip]:
                    edge.block = headers[trip + 1]
        function.blocks += copy.values()
    function.blocks.append(beyond)
