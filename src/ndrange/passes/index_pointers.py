"""Turns a pointer that walks a private array into an offset, so that its loop can be counted and unrolled.

C++ makes such loops for a range `for`, and to construct or fill the elements of an array.

Before:  loop(%p):  %next = ptr_add %p, 4;  branch (eq %next, %array + 16), done, loop(%next)
After:   loop(%i):  %p = ptr_add %array, %i;  branch (eq %i + 4, 16), done, loop(%i + 4)
"""

from __future__ import annotations

from ndrange.analysis.pointers import Origins, base_of
from ndrange.ir import I64, Builder, Const, Function, Instr, Param, Value, make, ops
from ndrange.ir.nodes import made_by
from ndrange.passes.rewrite import rewrite

_COMPARISONS = {ops.EQ: ops.EQ, ops.NE: ops.NE, ops.ULT: ops.SLT, ops.ULE: ops.SLE}


def index_pointers(function: Function) -> None:
    """Runs after `resolve_address_spaces`, which makes such pointers private."""
    arrays = _walkers(function)
    if not arrays:
        return
    pointers: dict[Value, Value] = {}
    for block in function.blocks:
        for place, param in enumerate(block.params):
            if param in arrays:
                block.params[place] = Param(I64)
                pointers[param] = pointer = make(ops.PTR_ADD, arrays[param], block.params[place])
                block.instrs.insert(0, pointer)
    function.substitute(pointers)
    rewrite(function, _use_offsets)


def _walkers(function: Function) -> dict[Value, Value]:
    """The block parameters that are only ever one alloca plus offsets, each with that alloca."""
    params = [param for block in function.blocks[1:] for param in block.params if param.type.space == "private"]
    if not params:
        return {}
    origins = Origins(function)
    found = {param: next(iter(each)) for param in params if len(each := origins.of(param)) == 1}
    arrays: dict[Value, Value] = {param: origin for param, origin in found.items() if made_by(origin, ops.ALLOCA)}
    edges = [edge for block in function.blocks for edge in block.terminator.edges]
    bases = [(p, base_of(arg)) for edge in edges for p, arg in zip(edge.block.params, edge.args, strict=True)]
    while others := {p for p, base in bases if p in arrays and base is not arrays[p] and base not in arrays}:
        arrays = {param: array for param, array in arrays.items() if param not in others}
    return arrays


def _use_offsets(builder: Builder, instr: Instr) -> Value | None:
    for edge in instr.edges:
        pairs = zip(edge.block.params, edge.args, strict=True)
        edge.args = [arg if arg.type is param.type else _offset(builder, arg) for param, arg in pairs]
    if instr.op in _COMPARISONS and instr.args[0].type.kind == "pointer":
        left, right = map(base_of, instr.args)
        if left is right and made_by(left, ops.ALLOCA):
            return builder.emit(_COMPARISONS[instr.op], *(_offset(builder, arg) for arg in instr.args))
    return None


def _offset(builder: Builder, pointer: Value) -> Value:
    if made_by(pointer, ops.PTR_ADD):
        return builder.emit(ops.ADD, _offset(builder, pointer.args[0]), pointer.args[1], nsw=True)
    return _offset(builder, pointer.args[0]) if made_by(pointer, ops.SPACE_CAST) else Const(I64, 0)
