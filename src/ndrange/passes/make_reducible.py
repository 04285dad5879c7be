"""Gives each cycle a single entry. Drivers vectorize no other kind, and PoCL 7.1 crashes on some beside barriers.

Before:  branch %c, ^a, ^b                  where ^a and ^b lead to each other
After:   branch %c, ^head(0), ^head(1)      and so does every other edge to them; ^head branches on its number
"""

from __future__ import annotations

from collections.abc import Iterator

from ndrange.analysis.loops import Loops
from ndrange.ir import I32, Block, Builder, Const, Edge, Function, Undef, Value, ops
from ndrange.ir.graph import Graph


def make_reducible(function: Function) -> None:
    """No value of a cycle reaches one of several entries but as a parameter, so every use stays dominated."""
    graph = Graph(function)
    if Loops(graph).reducible:
        return
    waiting = [graph.order]
    while waiting:
        for cycle in list(_cycles(waiting.pop(), graph)):
            members = set(cycle)
            entries = [block for block in cycle if any(source not in members for source, _ in graph.incoming[block])]
            if len(entries) > 1:
                _join(function, entries, graph)
            for block in entries:
                graph.incoming[block] = []  # the cycles that remain are the inner ones
            waiting.append(cycle)


def _cycles(blocks: list[Block], graph: Graph) -> Iterator[list[Block]]:
    """Kosaraju's strongly connected components, of more than one block."""
    unseen = set(blocks)
    for root in _reverse_postorder(blocks, graph):
        if root in unseen:
            unseen.remove(root)
            found = [root]
            for block in found:
                sources = {source: None for source, _ in graph.incoming[block] if source in unseen}
                unseen.difference_update(sources)
                found += sources
            if len(found) > 1:
                yield found


def _reverse_postorder(blocks: list[Block], graph: Graph) -> list[Block]:
    successors: dict[Block, list[Block]] = {block: [] for block in blocks}
    for block in blocks:
        for source, _ in graph.incoming[block]:
            successors.get(source, []).append(block)
    order, seen = [], set()
    for root in blocks:
        stack = [] if root in seen else [root]
        seen.add(root)
        while stack:
            if not successors[stack[-1]]:
                order.append(stack.pop())
            elif (successor := successors[stack[-1]].pop()) not in seen:
                seen.add(successor)
                stack.append(successor)
    return order[::-1]


def _join(function: Function, entries: list[Block], graph: Graph) -> None:
    builder = Builder(function)
    head = builder.block = builder.new_block(I32, *(param.type for block in entries for param in block.params))
    first = 1
    for number, block in enumerate(entries):
        span = slice(first, first := first + len(block.params))
        for _, edge in graph.incoming[block]:
            args: list[Value] = [Const(I32, number), *(Undef(param.type) for param in head.params[1:])]
            args[span] = edge.args
            edge.block, edge.args = head, args
        if block is entries[-1]:
            builder.jump(block, *head.params[span])
        else:
            is_chosen, onward = builder.emit(ops.EQ, head.params[0], Const(I32, number)), builder.new_block()
            builder.branch(is_chosen, Edge(block, list(head.params[span])), onward)
            builder.block = onward
