"""The pure operations as C expressions. Integers are held unsigned, and pointers as pointers to bytes."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ndrange.errors import InternalError
from ndrange.ir import F32, F64, I1, I8, I16, I32, I64, Const, Instr, Type, Undef, ops

NUMBERS = {I8: "uchar", I16: "ushort", I32: "uint", I64: "ulong", F32: "float", F64: "double"}

_OPERATORS = {
    ops.ADD: "+", ops.SUB: "-", ops.MUL: "*", ops.SDIV: "/", ops.SREM: "%", ops.UDIV: "/", ops.UREM: "%", ops.AND: "&",
    ops.OR: "|", ops.XOR: "^", ops.SHL: "<<", ops.LSHR: ">>", ops.ASHR: ">>", ops.EQ: "==", ops.NE: "!=", ops.SLT: "<",
    ops.SLE: "<=", ops.ULT: "<", ops.ULE: "<=", ops.FADD: "+", ops.FSUB: "-", ops.FMUL: "*", ops.FDIV: "/",
    ops.FEQ: "==", ops.FNE: "!=", ops.FLT: "<", ops.FLE: "<=",
}  # fmt: skip
_LOGICAL = {ops.AND: "&&", ops.OR: "||", ops.XOR: "!="}
_FUNCTIONS = {
    ops.SMIN: "min", ops.SMAX: "max", ops.UMIN: "min", ops.UMAX: "max", ops.SMULHI: "mul_hi", ops.UMULHI: "mul_hi",
    ops.FTRUNC: "trunc", ops.FNEG: "-",
    **{op: op.name for op in (ops.CLZ, ops.POPCOUNT, ops.FMA, ops.FABS, ops.COPYSIGN, ops.FMIN, ops.FMAX, ops.SQRT)},
    **{op: op.name for op in (ops.RSQRT, ops.FLOOR, ops.CEIL, ops.RINT)},
}  # fmt: skip
_CASTS = (ops.TRUNC, ops.ZEXT, ops.SEXT, ops.FCONVERT, ops.SITOFP, ops.UITOFP, ops.FPTOUI)
_POINTER_CASTS = (ops.PTR_TO_INT, ops.INT_TO_PTR, ops.SPACE_CAST)
_SIGNED = frozenset(
    {ops.SDIV, ops.SREM, ops.ASHR, ops.SLT, ops.SLE, ops.SMIN, ops.SMAX, ops.SMULHI, ops.SEXT, ops.SITOFP}
)


def qualifier(pointer: Type) -> str:
    return "" if pointer.space == "generic" else f"{pointer.space} "


def type_name(type: Type) -> str:
    return f"{qualifier(type)}uchar *" if type.kind == "pointer" else "bool" if type is I1 else NUMBERS[type]


def signed_name(type: Type) -> str:
    return NUMBERS[type].removeprefix("u")


def literal(value: Const | Undef) -> str:
    """An undefined value is zero: the driver's own would let it delete the code around it."""
    type, known = value.type, value if isinstance(value, Const) else Const(value.type, 0)
    if type is I1:
        return "true" if known.bits else "false"
    digits = f"{known.bits}{'ul' if type.bits == 64 else 'u'}"
    if type.kind != "float":
        return digits if type in (I32, I64) else f"({type_name(type)}){digits if known.bits else 0}"
    if math.isfinite(number := float(known.number)):
        return f"({number.hex()}{'f' * (type is F32)})"
    return f"as_{NUMBERS[type]}({digits})"


def expression(instr: Instr, args: Sequence[str]) -> str:
    """What to assign to a variable of the instruction's type."""
    op, type = instr.op, instr.type
    if op in _LOGICAL and type is I1:
        return f"{args[0]} {_LOGICAL[op]} {args[1]}"
    if op in _SIGNED or ("nsw" in instr.attrs and op is not ops.TRUNC):
        args = [f"({signed_name(instr.args[0].type)}){arg}" for arg in args]
    elif op in (ops.MUL, ops.SHL) and type.bits < 32:
        args = [f"(uint){arg}" for arg in args]  # C would promote them to `int`, which may overflow
    if op in _OPERATORS:
        return f"{args[0]} {_OPERATORS[op]} {args[1]}"
    if op in _FUNCTIONS:
        return f"{_FUNCTIONS[op]}({', '.join(args)})"
    if op in _CASTS or op in _POINTER_CASTS:
        return f"({type_name(type)}){args[0]}"
    if op is ops.FPTOSI:
        return f"({signed_name(type)}){args[0]}"
    if op is ops.BITCAST:
        return f"as_{type_name(type)}({args[0]})"
    if op is ops.SELECT:
        return f"{args[0]} ? {args[1]} : {args[2]}"
    if op is ops.IN_SPACE:
        return f"to_{instr.attrs['space']}({args[0]}) != 0"
    raise InternalError(f"OpenCL C has no code for `{op}`")
