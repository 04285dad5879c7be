"""Gives each way into a short block its own copy, if the block's accesses go where that way says.

Optimisers merge the like endings of branches, and lanes that came by different ways would then need a gather.

Before:  if first: at = i - n  elif last: at = i + n  else: goto on;    x = a[at]
After:   if first: x = a[i - n]  elif last: x = a[i + n]
"""

from __future__ import annotations

from ndrange.ir import Block, Function, Value, ops
from ndrange.ir.clone import clone_blocks
from ndrange.ir.graph import Graph
from ndrange.passes.simplify import simplify

_MOST_INSTRS, _MOST_WAYS = 16, 3
_ACCESSES = (ops.LOAD, ops.STORE)


def split_joins(function: Function) -> None:
    graph = Graph(function)
    # A block that dominates no other passes its values on only along its edges.
    joins = [block for block in graph.order if not graph.children[block] and _is_worth_copying(block, graph)]
    joins = [block for block in joins if not any(source in joins for source, _ in graph.incoming[block])]
    for block in joins:
        for _, edge in graph.incoming[block][1:]:
            edge.block = clone_blocks([block], {})[block]
            function.blocks.append(edge.block)
    if joins:
        simplify(function)


def _is_worth_copying(block: Block, graph: Graph) -> bool:
    body = block.instrs[:-1]
    if len(body) > _MOST_INSTRS or not 1 < len(graph.incoming[block]) <= _MOST_WAYS:
        return False
    if not all(instr.op.pure or instr.op in _ACCESSES for instr in body) or block.terminator.op is not ops.JUMP:
        return False
    if graph.index[block.successors[0]] <= graph.index[block]:  # a loop keeps its one way back
        return False
    chosen: set[Value] = set(block.params)
    chosen.update(instr for instr in body if instr.op.pure and not chosen.isdisjoint(instr.args))
    return any(instr.op in _ACCESSES and instr.args[0] in chosen for instr in body)
