"""Gives each item's private arrays a place in memory shared by its gang.

An array of one element size is interleaved, so that the same index in every lane is one vector access:

Before:  %a = alloca 32;  %p = ptr_add %a, %offset
After:   %p = ptr_add (ptr_add @a, lane * 4), %offset * lanes
"""

from __future__ import annotations

from ndrange.analysis.pointers import base_of
from ndrange.ir import I64, Builder, Const, Function, Instr, Undef, Value, Variable, abi, ops
from ndrange.passes.rewrite import rewrite


def private_bytes(function: Function) -> int:
    return sum(instr.attrs["size"] for instr in function.instrs() if instr.op is ops.ALLOCA)


def place_private(function: Function, lanes: int, items: int) -> None:
    """`items` is how many keep their arrays at once: `lanes`, or with barriers a multiple of it."""
    elements = _element_sizes(function)

    def lower(builder: Builder, instr: Instr) -> Value | None:
        def times(value: Value, factor: int) -> Value:
            return builder.emit(ops.MUL, value, Const(I64, factor), nsw=True)

        if instr.op is ops.PTR_ADD and elements.get(base_of(instr)):
            instr.args = [instr.args[0], times(instr.args[1], lanes)]
        if instr.op is not ops.ALLOCA:
            return Undef(instr.type) if instr.op is ops.FORGET else None
        size, item = abi.align_up(instr.attrs["size"], instr.attrs["align"]), builder.emit(ops.LOCAL_ID, dim=0)
        start: Value = Variable(instr.attrs.get("name", ""), "private", size * items, instr.attrs["align"])
        if items > lanes:
            start = builder.emit(ops.PTR_ADD, start, times(builder.emit(ops.AND, item, Const(I64, -lanes)), size))
        lane = builder.emit(ops.AND, item, Const(I64, lanes - 1))
        return builder.emit(ops.PTR_ADD, start, times(lane, elements.get(instr) or size))

    rewrite(function, lower)


def _element_sizes(function: Function) -> dict[Value, int]:
    """For each alloca, the size of all its accesses; 0 if they differ or its address goes elsewhere."""
    sizes: dict[Value, int] = {}
    for instr in function.instrs():
        for position, value in enumerate(
            instr.uses() if instr.op not in (ops.PTR_ADD, ops.SPACE_CAST, ops.FORGET) else ()
        ):
            base = base_of(value)
            if isinstance(base, Instr) and base.op is ops.ALLOCA:
                size = 0
                if instr.op in (ops.LOAD, ops.STORE) and position == 0:
                    size = (instr if instr.op is ops.LOAD else instr.args[1]).type.size
                    size *= size <= min(instr.attrs["align"], base.attrs["align"])
                sizes[base] = size if sizes.get(base, size) == size else 0
    return sizes
