"""Derives an address from an earlier one that lies a constant away, which saves arithmetic and reveals neighbours.

Before:  load (ptr_add %a, (mul (sext %i), 4));  load (ptr_add %a, (mul (sext (add nsw %i, 1)), 4))
After:   %p = ptr_add %a, (mul (sext %i), 4);  load %p;  load (ptr_add %p, 4)
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from ndrange.ir import I1, Builder, Const, Function, Value, ops
from ndrange.ir.graph import Graph
from ndrange.ir.nodes import made_by

_DEEPEST = 12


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
                terms: Counter[Value | None] = Counter()
                _add_terms(terms, instr.args[0], 1, _DEEPEST)
                offset = terms.pop(None, 0)
                if len(terms) > 1:
                    anchor, start = anchors.setdefault(frozenset(terms.items()), (instr.args[0], offset))
                    builder.location = instr.location
                    instr.args[0] = builder.offset(anchor, offset - start)
            block.instrs.append(instr)


def _add_terms(terms: Counter[Value | None], value: Value, scale: int, depth: int) -> None:
    """Add `scale` times `value`, extended to 64 bits. The constant term is under None."""
    if isinstance(value, Const) and value.type.kind == "int":
        terms[None] += scale * value.signed
        return
    if depth and made_by(value, ops.ADD, ops.SUB, ops.PTR_ADD, ops.MUL, ops.SEXT, ops.TRUNC, ops.BOUNDED):
        first, last = value.args[0], value.args[-1]
        exact = value.type.bits == 64 or "nsw" in value.attrs or value.op in (ops.SEXT, ops.BOUNDED)
        if exact and first.type is not I1 and (value.op is not ops.MUL or isinstance(last, Const)):
            _add_terms(
                terms,
                first,
                scale * last.signed if isinstance(last, Const) and value.op is ops.MUL else scale,
                depth - 1,
            )
            if value.op in (ops.ADD, ops.SUB, ops.PTR_ADD):
                _add_terms(terms, last, -scale if value.op is ops.SUB else scale, depth - 1)
            return
    terms[value] += scale
