"""Gives a loop over a window a counter of its own, so that all items are seen to make as many trips.

Before:  for u in range(x - r, x + r + 1): body(u)
After:   for k in range(2 * r + 1): body(x - r + k)
"""

from __future__ import annotations

from ndrange.analysis.loops import Loop, Loops
from ndrange.analysis.sums import as_sum
from ndrange.ir import I32, I64, Block, Builder, Const, Function, Param, Value, make, ops
from ndrange.ir.graph import Graph
from ndrange.ir.nodes import made_by


def count_from_zero(function: Function) -> bool:
    """Returns whether a loop changed."""
    changes = [_recount(function, loop) for loop in Loops(Graph(function)).all]
    return any(changes)


def _recount(function: Function, loop: Loop) -> bool:
    header, branch = loop.header, loop.header.terminator
    if len(loop.entries) != 1 or len(loop.back_edges) != 1 or branch.op is not ops.BRANCH:
        return False
    if not made_by(test := branch.args[0], ops.SLT, ops.SLE) or test.args[0] not in header.params:
        return False
    (counter, limit), (entry, back) = test.args, (loop.entries[0][1], loop.back_edges[0][1])
    passed = zip(header.params, entry.args, back.args, strict=True)
    start, following = next(values for param, *values in passed if param is counter)
    if not (made_by(following, ops.ADD) and "nsw" in following.attrs):
        return False
    if following.args[0] is not counter or not isinstance(step := following.args[1], Const):
        return False
    terms, constant = as_sum((limit, 1), (start, -1))
    cancelled = as_sum((start, 1))[0].keys() - terms.keys()
    # The distance between two 32-bit numbers is exact in 64 bits.
    if counter.type is not I32 or not (cancelled and loop.is_fixed(limit)) or not all(map(loop.is_fixed, terms)):
        return False
    builder = Builder(function, Block())
    builder.location = branch.location
    length: Value = Const(I64, constant)
    for value, scale in terms.items():
        term = builder.emit(ops.MUL, builder.resize(value, I64, signed=True), Const(I64, scale))
        length = builder.emit(ops.ADD, term, length)
    header.params.append(travelled := Param(I64))
    entry.args.append(Const(I64, 0))
    back.args.append(onward := make(ops.ADD, travelled, Const(I64, step.signed), location=branch.location, nsw=True))
    loop.back_edges[0][0].instrs.insert(-1, onward)
    branch.args = [builder.emit(test.op, travelled, length)]
    header.instrs[-1:-1] = builder.block.instrs
    return True
