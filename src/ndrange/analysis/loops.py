"""The natural loops of a control-flow graph."""

from __future__ import annotations

from dataclasses import dataclass, field

from ndrange.ir import Block, Edge, Instr, Value
from ndrange.ir.graph import Graph


@dataclass(eq=False)
class Loop:
    header: Block
    blocks: dict[Block, None]  # in reverse postorder, with those of inner loops
    back_edges: list[tuple[Block, Edge]]
    entries: list[tuple[Block, Edge]]
    parent: Loop | None = None
    children: list[Loop] = field(default_factory=list)
    _is_fixed: dict[Value, bool | None] = field(default_factory=dict)

    def values(self) -> list[Value]:
        return [value for block in self.blocks for value in (*block.params, *block.instrs)]

    def is_fixed(self, value: Value) -> bool:
        """Whether it is the same on every trip."""
        if not self._is_fixed:
            self._is_fixed = dict.fromkeys(self.values())
        if self._is_fixed.get(value, True) is None:
            is_pure = isinstance(value, Instr) and value.op.pure
            self._is_fixed[value] = isinstance(value, Instr) and is_pure and all(map(self.is_fixed, value.args))
        return bool(self._is_fixed.get(value, True))

    def exiting_blocks(self) -> list[Block]:
        return [block for block in self.blocks if any(target not in self.blocks for target in block.successors)]


class Loops:
    """`all` lists outer loops first. A cycle with several entries is no loop here, and clears `reducible`."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.all: list[Loop] = []
        self.innermost: dict[Block, Loop] = {}
        self.reducible = True
        for block in graph.order:
            incoming = graph.incoming[block]
            retreating = [(source, edge) for source, edge in incoming if graph.index[source] >= graph.index[block]]
            back_edges = [(source, edge) for source, edge in retreating if graph.dominates(block, source)]
            self.reducible &= len(back_edges) == len(retreating)
            if back_edges:
                self._add(block, back_edges)

    def headed_by(self, block: Block) -> Loop | None:
        loop = self.innermost.get(block)
        return loop if loop and loop.header is block else None

    def escaping_values(self) -> dict[Loop, dict[Value, Block]]:
        """For each loop, the values defined in it and used outside it, with their defining blocks."""
        homes = {value: block for block in self.innermost for value in (*block.params, *block.instrs)}
        escaping: dict[Loop, dict[Value, Block]] = {loop: {} for loop in self.all}
        for block in self.graph.order if homes else ():
            for instr in block.instrs:
                for value in instr.uses():
                    loop = self.innermost[homes[value]] if value in homes else None
                    while loop and block not in loop.blocks:
                        escaping[loop][value] = homes[value]
                        loop = loop.parent
        return escaping

    def _add(self, header: Block, back_edges: list[tuple[Block, Edge]]) -> None:
        members = self.graph.leading_to((source for source, _ in back_edges), header)
        entries = [(source, edge) for source, edge in self.graph.incoming[header] if source not in members]
        blocks = dict.fromkeys(sorted(members, key=self.graph.index.__getitem__))
        loop = Loop(header, blocks, back_edges, entries, self.innermost.get(header))
        if loop.parent:
            loop.parent.children.append(loop)
        self.all.append(loop)
        self.innermost.update(dict.fromkeys(blocks, loop))
