"""Order, predecessors and dominators of a function's blocks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ndrange.ir.nodes import Block, Edge, Function, Value


def reverse_postorder(function: Function) -> list[Block]:
    """The reachable blocks, each before its successors except along back edges."""
    entry = function.blocks[0]
    order, seen, stack = [], {entry}, [(entry, entry.successors)]
    while stack:
        block, waiting = stack[-1]
        if not waiting:
            order.append(block)
            stack.pop()
        elif (successor := waiting.pop()) not in seen:
            seen.add(successor)
            stack.append((successor, successor.successors))
    return order[::-1]


class Graph:
    """A snapshot of the reachable control flow; stale once an edge changes."""

    def __init__(self, function: Function) -> None:
        self.order = reverse_postorder(function)
        self.index = {block: position for position, block in enumerate(self.order)}
        self.incoming: dict[Block, list[tuple[Block, Edge]]] = {block: [] for block in self.order}
        for block in self.order:
            for edge in block.terminator.edges:
                self.incoming[edge.block].append((block, edge))
        self.dominator = self._immediate_dominators()
        self.children: dict[Block, list[Block]] = {block: [] for block in self.order}
        for block in self.order[1:]:
            self.children[self.dominator[block]].append(block)
        self._entered: dict[Block, int] = {}
        self._left: dict[Block, int] = {}
        for time, (block, entering) in enumerate(self.walk()):
            (self._entered if entering else self._left)[block] = time

    def dominates(self, first: Block, second: Block) -> bool:
        return self._entered[first] <= self._entered[second] < self._left[first]

    def only_way_in(self, block: Block) -> tuple[Block, Edge] | None:
        """The one edge that enters `block` from outside what it dominates, if there is just one."""
        ways = [(source, edge) for source, edge in self.incoming[block] if not self.dominates(block, source)]
        return ways[0] if len(ways) == 1 else None

    def leading_to(self, goals: Iterable[Block], start: Block | None = None) -> set[Block]:
        """`goals`, and the blocks on paths to them, back as far as `start`."""
        found: set[Block] = set()
        waiting = list(goals)
        while waiting:
            if (block := waiting.pop()) not in found:
                found.add(block)
                if block is not start:
                    waiting.extend(source for source, _ in self.incoming[block])
        return found

    def walk(self) -> Iterator[tuple[Block, bool]]:
        """Visit the dominator tree: each block with True on the way down, and with False on the way back."""
        stack = [(self.order[0], True)]
        while stack:
            block, entering = stack.pop()
            yield block, entering
            if entering:
                stack.append((block, False))
                stack.extend((child, True) for child in reversed(self.children[block]))

    def _immediate_dominators(self) -> dict[Block, Block]:
        """Cooper, Harvey and Kennedy's iteration."""
        dominator, index, changed = {self.order[0]: self.order[0]}, self.index, True
        while changed:
            changed = False
            for block in self.order[1:]:
                common, *others = (source for source, _ in self.incoming[block] if source in dominator)
                passed = set()  # below `common`; without them, a join of many paths would take quadratic time
                for other in others:
                    while other is not common and other not in passed:
                        if index[other] > index[common]:
                            passed.add(other)
                            other = dominator[other]
                        else:
                            common = dominator[common]
                if dominator.get(block) is not common:
                    dominator[block], changed = common, True
        return dominator


def passed_values(blocks: Iterable[Block]) -> dict[Value, list[Value]]:
    """For each block parameter, what the edges out of `blocks` pass to it."""
    passed: dict[Value, list[Value]] = {}
    for block in blocks:
        for edge in block.terminator.edges:
            for param, value in zip(edge.block.params, edge.args, strict=True):
                passed.setdefault(param, []).append(value)
    return passed
