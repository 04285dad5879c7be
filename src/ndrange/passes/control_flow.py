"""Clean-up of the control-flow graph: constant branches, empty and unreachable blocks, needless parameters."""

from __future__ import annotations

from collections import Counter

from ndrange.ir import TRUE, Block, Const, Edge, Function, Instr, Undef, Value, Variable, make, ops, resolve
from ndrange.ir.graph import reverse_postorder
from ndrange.ir.nodes import made_by


def clean_control_flow(function: Function) -> bool:
    """Leave the blocks in reverse postorder. Return whether a value was replaced, which may let more fold."""
    replaced = False
    while True:
        for block in function.blocks:
            replaced |= _simplify_branch(block)
        function.blocks = reverse_postorder(function)
        incoming = incoming_edges(function)
        replaced |= _remove_trivial_params(function, incoming)
        replaced |= _merge_chains(function, incoming)
        if not _skip_empty_blocks(function):
            return replaced


def incoming_edges(function: Function) -> dict[Block, list[Edge]]:
    incoming: dict[Block, list[Edge]] = {block: [] for block in function.blocks}
    for block in function.blocks:
        for edge in block.terminator.edges:
            incoming[edge.block].append(edge)
    return incoming


def merge_edges(block: Block, test: Value, first: Edge, second: Edge) -> Edge:
    """One edge for two with the same target, choosing their arguments at the end of `block`."""
    args: list[Value] = []
    for a, b in zip(first.args, second.args, strict=True):
        if a == b or isinstance(b, Undef):
            args.append(a)
        elif isinstance(a, Undef):
            args.append(b)
        else:
            choice = make(ops.SELECT, test, a, b, location=block.terminator.location)
            block.instrs.insert(-1, choice)
            args.append(choice)
    return Edge(first.block, args)


def _simplify_branch(block: Block) -> bool:
    branch = block.terminator
    if branch.op is not ops.BRANCH:
        return False
    test, (first, second) = branch.args[0], branch.edges
    if isinstance(test, Const):
        edge = first if test.bits else second
    elif first.block is second.block:
        edge = merge_edges(block, test, first, second)
    else:
        if made_by(test, ops.XOR) and test.args[1] == TRUE:
            branch.args, branch.edges = [test.args[0]], [second, first]
        return False
    block.instrs[-1] = Instr(ops.JUMP, branch.type, [], {}, branch.location, [edge])
    return first.block is second.block


def _remove_trivial_params(function: Function, incoming: dict[Block, list[Edge]]) -> bool:
    replacements: dict[Value, Value] = {}
    count = -1
    while count != len(replacements):
        count = len(replacements)
        for block in function.blocks[1:]:
            for position in reversed(range(len(block.params))):
                param = block.params[position]
                values = {resolve(edge.args[position], replacements) for edge in incoming[block]} - {param}
                defined = [value for value in values if not isinstance(value, Undef)] or [Undef(param.type)]
                # Only what is available everywhere can stand in for an undefined value.
                if len(defined) == 1 and (len(values) == 1 or isinstance(defined[0], Const | Undef | Variable)):
                    replacements[param] = defined[0]
                    del block.params[position]
                    for edge in incoming[block]:
                        del edge.args[position]
    function.substitute(replacements)
    return bool(replacements)


def _merge_chains(function: Function, incoming: dict[Block, list[Edge]]) -> bool:
    absorbed: set[Block] = set()
    for block in function.blocks:
        while block not in absorbed and block.terminator.op is ops.JUMP and len(incoming[block.successors[0]]) == 1:
            successor = block.successors[0]
            block.instrs[-1:] = successor.instrs
            absorbed.add(successor)
    function.blocks = [block for block in function.blocks if block not in absorbed]
    return bool(absorbed)


def _skip_empty_blocks(function: Function) -> bool:
    """Send each edge past a block that only jumps, or that only branches on a constant the edge passes it."""
    position = {block: index for index, block in enumerate(function.blocks)}
    headers = {
        target for block in function.blocks for target in block.successors if position[target] <= position[block]
    }
    empty = {block for block in function.blocks[1:] if len(block.instrs) == 1 and block.successors} - headers
    if any(block.params for block in empty):
        uses = Counter(value for instr in function.instrs() for value in instr.uses())
        empty = {block for block in empty if all(uses[p] == block.terminator.uses().count(p) for p in block.params)}
    changed = False
    for block in reversed(function.blocks) if empty else ():
        for edge in block.terminator.edges:
            if edge.block in empty and (onward := _onward_edge(edge)):
                edge.block, edge.args, changed = onward.block, onward.args, True
    return changed


def _onward_edge(edge: Edge) -> Edge | None:
    passed: dict[Value, Value] = dict(zip(edge.block.params, edge.args, strict=True))
    terminator = edge.block.terminator
    test = passed.get(terminator.args[0]) if terminator.args else TRUE
    if not isinstance(test, Const):
        return None
    onward = terminator.edges[1 - test.bits]
    return Edge(onward.block, [passed.get(value, value) for value in onward.args])
