"""Runs several trips of a simple counting loop as one block, so that their loads can start together.

Before:  while i < n: body(i); i += step
After:   while i + 3 * step < n: body(i); body(i + step); body(i + 2 * step); body(i + 3 * step); i += 4 * step
         while i < n: body(i); i += step
"""

from __future__ import annotations

from collections.abc import Callable

from ndrange.analysis.loops import Loop, Loops
from ndrange.ir import Builder, Const, Edge, Function, Instr, Param, Value, ops
from ndrange.ir.graph import Graph
from ndrange.ir.nodes import made_by

_LONGEST_BODY = 96


def unroll_partly(function: Function, factor_for: Callable[[list[Instr]], int]) -> None:
    """`factor_for` chooses the trips in a block, given the instructions of a loop."""
    for loop in Loops(Graph(function)).all:
        if counting := _counting(loop):
            factor = factor_for([instr for block in loop.blocks for instr in block.instrs])
            if factor > 1:
                _unroll(function, loop, *counting, factor)


def _counting(loop: Loop) -> tuple[int, Value, Value] | None:
    """The counter's position, limit and step, for a loop of a pure header and one short block."""
    if len(loop.blocks) != 2 or len(loop.entries) != 1:
        return None
    header, body = loop.blocks
    branch, inside = header.terminator, set(loop.values())
    if branch.op is not ops.BRANCH or branch.edges[0].block is not body or body.terminator.op is not ops.JUMP:
        return None
    if len(body.instrs) > _LONGEST_BODY or any(i.op.converges or i.op is ops.CALL for i in body.instrs):
        return None
    if not (
        all(instr.op.pure for instr in header.instrs[:-1])
        and made_by(test := branch.args[0], ops.SLT, ops.SLE, ops.ULT, ops.ULE)
    ):
        return None
    counter, limit = test.args
    if not (isinstance(counter, Param) and counter in header.params and counter.type.kind == "int"):
        return None
    position = header.params.index(counter)
    following = body.terminator.edges[0].args[position]
    if not (made_by(following, ops.ADD) and following.args[0] is counter and counter.type.bits >= 32):
        return None
    step = following.args[1]
    return (position, limit, step) if _is_fixed(limit, inside) and _is_fixed(step, inside) else None


def _is_fixed(value: Value, inside: set[Value]) -> bool:
    if value not in inside:
        return True
    return isinstance(value, Instr) and value.op.pure and all(_is_fixed(arg, inside) for arg in value.args)


def _unroll(function: Function, loop: Loop, position: int, limit: Value, step: Value, factor: int) -> None:
    (header, body), entry, builder = loop.blocks, loop.entries[0][1], Builder(function)
    inside, type = set(loop.values()), step.type
    head, trips = builder.new_block(*(param.type for param in header.params)), builder.new_block()
    values: dict[Value, Value] = dict(zip(header.params, head.params, strict=True))

    def copy(value: Value) -> Value:
        if value in inside and value not in values:
            assert isinstance(value, Instr)
            args = [copy(arg) for arg in value.args]
            builder.location = value.location
            values[value] = builder.emit(value.op, *args, type=value.type, **value.attrs)
        return values.get(value, value)

    builder.block = head
    # The distance to the limit cannot overflow as an unsigned number, nor can a few small steps.
    is_small = builder.emit(ops.ULT, copy(step), Const(type, 1 << type.bits - 5))
    span = builder.emit(ops.MUL, copy(step), Const(type, factor - 1))
    below = ops.ULT if made_by(header.terminator.args[0], ops.SLT, ops.ULT) else ops.ULE
    has_room = builder.emit(below, span, builder.emit(ops.SUB, copy(limit), head.params[position]))
    goes_on = builder.emit(ops.AND, copy(header.terminator.args[0]), builder.emit(ops.AND, is_small, has_room))
    builder.branch(goes_on, trips, Edge(header, list(head.params)))
    builder.block = trips
    for _ in range(factor):
        for instr in body.instrs[:-1]:
            copy(instr)
        values = dict(zip(header.params, [copy(value) for value in body.terminator.edges[0].args], strict=True))
    builder.jump(head, *values.values())
    entry.block = head
