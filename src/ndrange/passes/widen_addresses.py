"""Computes in 64 bits the indices that ids lead to, so that a driver's vectorizer can see their strides.

Before:  ptr_add %a, (mul (sext (add nsw (trunc nsw %id), %n)), 4)
After:   ptr_add %a, (mul (add nsw %id, (sext %n)), 4)
"""

from __future__ import annotations

from ndrange.ir import I32, I64, Builder, Const, Function, Instr, Value, ops
from ndrange.ir.nodes import made_by
from ndrange.passes.rewrite import rewrite

_DEEPEST = 8


def widen_addresses(function: Function) -> None:
    """Leaves repeated and unused arithmetic for `simplify`."""

    def lower(builder: Builder, instr: Instr) -> Value | None:
        if instr.op is ops.SEXT and instr.type is I64 and _comes_from_id(instr.args[0], _DEEPEST):
            return _widened(builder, instr.args[0], _DEEPEST)
        return None

    rewrite(function, lower)


def _exact_operands(value: Value) -> list[Value]:
    """The operands of an instruction that gives the same number in any width."""
    is_exact = made_by(value, ops.ADD, ops.SUB, ops.MUL, ops.TRUNC) and "nsw" in value.attrs
    return value.args if isinstance(value, Instr) and (is_exact or value.op is ops.BOUNDED) else []


def _comes_from_id(value: Value, depth: int) -> bool:
    if made_by(value, ops.TRUNC):
        return value.type is I32 and "nsw" in value.attrs and value.args[0].type is I64
    return depth > 0 and any(_comes_from_id(operand, depth - 1) for operand in _exact_operands(value))


def _widened(builder: Builder, value: Value, depth: int) -> Value:
    if isinstance(value, Const):
        return Const(I64, value.signed)
    if not (isinstance(value, Instr) and _comes_from_id(value, depth)):
        return builder.emit(ops.SEXT, value, type=I64)
    if value.op is ops.TRUNC:
        return value.args[0]
    operands = [_widened(builder, operand, depth - 1) for operand in value.args]
    return operands[0] if value.op is ops.BOUNDED else builder.emit(value.op, *operands, nsw=True)
