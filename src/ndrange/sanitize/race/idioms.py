"""Recognises accesses that need fewer checks than others of their kind."""

from __future__ import annotations

from ndrange.ir import Block, Instr, Value, ops
from ndrange.ir.graph import Graph
from ndrange.ir.nodes import made_by


def first_guesses(graph: Graph) -> set[Instr]:
    """The loads that give a compare-and-swap on their own address its expected value.

    CUDA has no atomic load, so its manual starts such loops with a plain one. A stale value costs only another trip.
    """
    incoming: dict[Value, list[Value]] = {}
    for block, edges in graph.incoming.items():
        for position, param in enumerate(block.params):
            incoming[param] = [edge.args[position] for _, edge in edges]
    guesses = set()
    for swap in (instr for block in graph.order for instr in block.instrs if instr.op is ops.ATOMIC_CAS):
        values = [swap.args[1]]
        for value in values:
            sources = value.args if made_by(value, ops.BITCAST, ops.PTR_TO_INT) else incoming.get(value, [])
            values += [source for source in sources if source not in values]
        guesses |= {value for value in values if made_by(value, ops.LOAD) and value.args[0] is swap.args[0]}
    return guesses


def observed_updates(graph: Graph) -> dict[Block, frozenset[Value]]:
    """For each block, the addresses of the atomic updates whose results decide that it runs."""
    observed = {graph.order[0]: frozenset[Value]()}
    for block in graph.order[1:]:
        observed[block] = observed[graph.dominator[block]]
        branch = graph.dominator[block].terminator
        if len(graph.incoming[block]) == 1 and branch.op is ops.BRANCH:
            observed[block] |= _compared_updates(branch.args[0], branch.edges[0].block is block)
    return observed


def _compared_updates(test: Value, outcome: bool) -> set[Value]:
    """The addresses of the updates whose results must have one value for `test` to come out so."""
    if made_by(test, ops.AND if outcome else ops.OR):
        return _compared_updates(test.args[0], outcome) | _compared_updates(test.args[1], outcome)
    sides = list(test.args) if made_by(test, ops.EQ if outcome else ops.NE) else []
    for side in sides:
        if made_by(side, ops.ADD, ops.SUB, ops.SEXT, ops.ZEXT, ops.TRUNC):
            sides += side.args
    return {side.args[0] for side in sides if made_by(side, ops.ATOMIC_UPDATE, ops.ATOMIC_CAS)}


def overwritten_loads(graph: Graph, original: set[Instr]) -> set[Instr]:
    """The loads in statements such as `a[i] += x`. What races with one races with the store on the same line too."""
    found = set()
    for block in graph.order:
        loads: dict[Value, Instr] = {}
        for instr in filter(original.__contains__, block.instrs):
            if instr.op is ops.LOAD:
                loads[instr.args[0]] = instr
            elif instr.op is ops.STORE and (load := loads.get(instr.args[0])) and load.type is instr.args[1].type:
                lines = {each.location[:2] if each.location else None for each in (load, instr)}
                found |= {load} if len(lines) == 1 else set()
            elif instr.op.converges or instr.op is ops.CALL or "order" in instr.attrs:
                loads.clear()
    return found
