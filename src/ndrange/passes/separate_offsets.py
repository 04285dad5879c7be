"""Moves the constant part of an address to its end, so that neighbouring accesses share the rest.

Before:  ptr_add %a, (mul (sext (add nsw %i, 1)), 4)
After:   ptr_add (ptr_add %a, (mul (sext %i), 4)), 4
"""

from __future__ import annotations

from ndrange.ir import I1, I64, Builder, Const, Function, Instr, Value, ops
from ndrange.ir.nodes import made_by
from ndrange.passes.rewrite import rewrite

_DEEPEST = 8


def separate_offsets(function: Function) -> None:
    """Leaves duplicates for `simplify`."""
    separated: dict[Value, tuple[Value, int]] = {}

    def lower(builder: Builder, instr: Instr) -> Value | None:
        if instr.op is not ops.PTR_ADD:
            return None
        (base, inherited), offset = separated.get(instr.args[0], (instr.args[0], 0)), instr.args[1]
        if isinstance(offset, Const):
            separated[instr] = base, inherited + offset.signed
            return None
        own = _constant_part(offset, _DEEPEST)
        if not (own or inherited):
            return None
        rest = builder.emit(ops.PTR_ADD, base, _variable_part(builder, offset, _DEEPEST))
        separated[instr] = rest, inherited + own
        return builder.offset(rest, inherited + own)

    rewrite(function, lower)


def _distributes(value: Value) -> bool:
    """Whether the 64-bit extension of `value` is the same operation on its extended operands."""
    if made_by(value, ops.SEXT):
        return value.args[0].type is not I1
    if not made_by(value, ops.ADD, ops.MUL):
        return False
    by_constant = isinstance(value.args[1], Const)
    # A narrow sum of two variables stays whole, since gathers are fastest with one narrow index.
    return (by_constant or value.op is ops.ADD) if value.type is I64 else by_constant and "nsw" in value.attrs


def _constant_part(value: Value, depth: int) -> int:
    if isinstance(value, Const):
        return value.signed
    if not (depth and isinstance(value, Instr) and _distributes(value)):
        return 0
    parts = [_constant_part(arg, depth - 1) for arg in value.args]
    return parts[0] * parts[1] if value.op is ops.MUL else sum(parts)


def _variable_part(builder: Builder, value: Value, depth: int) -> Value:
    if isinstance(value, Const):
        return Const(I64, 0)
    if not (isinstance(value, Instr) and _constant_part(value, depth)):
        return builder.resize(value, I64, signed=True)
    parts = [_variable_part(builder, arg, depth - 1) for arg in value.args]
    if value.op is ops.MUL:
        return builder.emit(ops.MUL, parts[0], Const(I64, _constant_part(value.args[1], 0)))
    return builder.emit(ops.ADD, *parts) if value.op is ops.ADD else parts[0]
