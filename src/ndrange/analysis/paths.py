"""What lies on the paths between two kinds of place in a function."""

from __future__ import annotations

from ndrange.ir import Block, Function, Instr, Value, ops
from ndrange.ir.graph import Graph


def live_across(function: Function, states: set[Block]) -> list[Value]:
    """The values that must last through the start of one of the `states`."""
    graph = Graph(function)
    homes = {value: block for block in graph.order for value in (*block.params, *block.instrs)}
    users: dict[Value, list[Block]] = {}
    for block in graph.order:
        for value in (value for instr in block.instrs for value in instr.uses() if value in homes):
            users.setdefault(value, []).append(block)

    def crosses(value: Value, waiting: list[Block]) -> bool:
        seen = {homes[value]}
        while waiting:
            if (block := waiting.pop()) not in seen:
                if block in states:
                    return True
                seen.add(block)
                waiting += [source for source, _ in graph.incoming[block]]
        return False

    return [value for value, blocks in users.items() if crosses(value, blocks)]


def barriers_after_checks(kernel: Function) -> set[Instr]:
    """Those that may be the first that a faulting item misses."""
    barriers: set[Instr] = set()
    reached: set[Block] = set()
    waiting = [(block, False) for block in kernel.blocks]
    while waiting:
        block, may_have_faulted = waiting.pop()
        for instr in block.instrs:
            if instr.op is ops.BARRIER and may_have_faulted:
                barriers.add(instr)
            if instr.op in (ops.BARRIER, ops.CHECK, ops.POLL):
                may_have_faulted = instr.op is not ops.BARRIER
        if may_have_faulted:
            waiting += [(successor, True) for successor in block.successors if successor not in reached]
            reached.update(block.successors)
    return barriers
