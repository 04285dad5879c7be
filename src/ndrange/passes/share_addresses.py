"""Derives an address from an earlier one that lies a constant away, which saves arithmetic and reveals neighbours.

Before:  load (ptr_add %a, (mul (sext %i), 4));  load (ptr_add %a, (mul (sext (add nsw %i, 1)), 4))
After:   %p = ptr_add %a, (mul (sext %i), 4);  load %p;  load (ptr_add %p, 4)
"""

from __future__ import annotations

from collections.abc import Hashable

from ndrange.analysis.sums import as_sum
from ndrange.ir import Builder, Function, Value, ops
from ndrange.ir.graph import Graph


def share_addresses(function: Function) -> None:
    """Only an address that was accessed serves, since only then are the promises in it known to hold."""
    anchors: dict[Hashable, tuple[Value, int]] = {}
    depths: list[int] = []
    builder = Builder(function)
    for block, entering in Graph(function).walk():
        if not entering:
            for _ in range(len(anchors) - depths.pop()):
                anchors.popitem()
            continue
        depths.append(len(anchors))
        instrs, block.instrs, builder.block = block.instrs, [], block
        for instr in instrs:
            if instr.op in (ops.LOAD, ops.STORE):
                terms, offset = as_sum((instr.args[0], 1))
                if len(terms) > 1:
                    anchor, start = anchors.setdefault(frozenset(terms.items()), (instr.args[0], offset))
                    builder.location = instr.location
                    instr.args[0] = builder.offset(anchor, offset - start)
            block.instrs.append(instr)
