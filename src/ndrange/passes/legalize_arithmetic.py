"""Spells out the cases that the IR defines and that SPIR-V and OpenCL C leave open.

Afterwards no divisor is zero or overflows, no shift is too wide, each float that becomes an integer fits, an `i1` meets
only `and`, `or`, `xor` and `select`, and pointers are compared and moved as integers.
"""

from __future__ import annotations

from collections import Counter

from ndrange.ir import F16, F32, F64, I1, I32, I64, Builder, Const, Function, Instr, Value, const, ops
from ndrange.ir.nodes import made_by
from ndrange.passes.reinterpret import from_word, to_word
from ndrange.passes.rewrite import rewrite

_ON_TRUTHS = (ops.AND, ops.OR, ops.XOR, ops.SELECT)
_SIGNED = (ops.SEXT, ops.SITOFP, ops.SLT, ops.SLE, ops.SMIN, ops.SMAX)


def fuse_multiplies(function: Function) -> None:
    """Drivers are told to fuse nothing, since they cannot be told what they may."""
    uses = Counter(value for instr in function.instrs() for value in instr.uses())

    def is_loose(instr: Instr) -> bool:
        return bool(instr.attrs.get("contract") or instr.attrs.get("fast")) and instr.type is not F16

    def lower(builder: Builder, instr: Instr) -> Value | None:
        if instr.op not in (ops.FADD, ops.FSUB) or not is_loose(instr):
            return None
        for side, product in sorted(enumerate(instr.args), key=lambda pair: uses[pair[1]]):
            if made_by(product, ops.FMUL) and is_loose(product):
                operands = [*product.args, instr.args[1 - side]]
                if instr.op is ops.FSUB:
                    negated = 0 if side else 2
                    operands[negated] = builder.emit(ops.FNEG, operands[negated])
                return builder.emit(ops.FMA, *operands)
        return None

    rewrite(function, lower)


def divide_in_doubles(function: Function) -> None:
    """For devices whose float32 quotients and roots are not correctly rounded."""

    def lower(builder: Builder, instr: Instr) -> Value | None:
        if instr.op not in (ops.FDIV, ops.SQRT) or instr.type is not F32 or instr.attrs.get("fast"):
            return None
        wide = builder.emit(instr.op, *(builder.emit(ops.FCONVERT, value, type=F64) for value in instr.args))
        return builder.emit(ops.FCONVERT, wide, type=F32)

    rewrite(function, lower)


def legalize_arithmetic(function: Function) -> None:
    for lower in (_shuffle_words, _lower_truths, _lower):
        rewrite(function, lower)


def _shuffle_words(builder: Builder, instr: Instr) -> Value | None:
    if instr.op is not ops.SHUFFLE:
        return None
    mask, value, lane = instr.args
    word = to_word(builder, value, I64 if value.type.bits == 64 else I32)
    return from_word(builder, builder.emit(ops.SHUFFLE, mask, word, lane), value.type)


def _lower_truths(builder: Builder, instr: Instr) -> Value | None:
    if instr.op is ops.TRUNC and instr.type is I1:
        return _lowest_bit(builder, instr.args[0])
    if not (instr.op.pure and instr.args and instr.args[0].type is I1) or instr.op in _ON_TRUTHS:
        return None
    wide = instr.type if instr.op in (ops.ZEXT, ops.SEXT) else I32
    true, false = Const(wide, -1 if instr.op in _SIGNED else 1), Const(wide, 0)
    args = [builder.emit(ops.SELECT, value, true, false) for value in instr.args]
    if instr.op in (ops.ZEXT, ops.SEXT):
        return args[0]
    if instr.op.result != "same":
        return builder.emit(instr.op, *args, type=instr.type)
    return instr.args[0] if instr.op is ops.BOUNDED else _lowest_bit(builder, builder.emit(instr.op, *args))


def _lowest_bit(builder: Builder, value: Value) -> Value:
    return builder.emit(ops.NE, builder.emit(ops.AND, value, Const(value.type, 1)), Const(value.type, 0))


def _lower(builder: Builder, instr: Instr) -> Value | None:
    op, args, type = instr.op, instr.args, instr.type
    if op in (ops.SDIV, ops.SREM, ops.UDIV, ops.UREM):
        args[1] = _safe_divisor(builder, args[0], args[1], signed=op in (ops.SDIV, ops.SREM))
    elif op in (ops.SHL, ops.LSHR, ops.ASHR):
        args[1] = builder.emit(ops.AND, args[1], Const(type, type.bits - 1))
    elif op in (ops.EQ, ops.NE, ops.ULT, ops.ULE) and args[0].type.kind == "pointer":
        instr.args = [builder.emit(ops.PTR_TO_INT, value) for value in args]
    elif op in (ops.FPTOSI, ops.FPTOUI) and not instr.attrs.get("fits"):
        return _saturate(builder, instr)
    elif op is ops.BOUNDED:
        return args[0]
    elif op is ops.CTZ:
        below = builder.emit(ops.ADD, args[0], Const(type, -1))
        return builder.emit(ops.POPCOUNT, builder.emit(ops.AND, below, builder.emit(ops.XOR, args[0], Const(type, -1))))
    elif op is ops.REVERSE_BITS:
        return _reverse_bits(builder, args[0])
    return None


def _safe_divisor(builder: Builder, a: Value, b: Value, signed: bool) -> Value:
    type = b.type
    if isinstance(b, Const) and b.signed not in (0, -1):
        return b
    if not signed:
        return builder.emit(ops.UMAX, b, Const(type, 1))
    is_lowest = builder.emit(ops.EQ, a, Const(type, 1 << type.bits - 1))
    overflows = builder.emit(ops.AND, is_lowest, builder.emit(ops.EQ, b, Const(type, -1)))
    is_bad = builder.emit(ops.OR, builder.emit(ops.EQ, b, Const(type, 0)), overflows)
    return builder.emit(ops.SELECT, is_bad, Const(type, 1), b)


def _saturate(builder: Builder, instr: Instr) -> Value:
    x, type = instr.args[0], instr.type
    x = builder.emit(ops.FCONVERT, x, type=F32) if x.type is F16 else x
    low, end = (-(1 << type.bits - 1), 1 << type.bits - 1) if instr.op is ops.FPTOSI else (0, 1 << type.bits)
    above_low = builder.emit(ops.FLT, const(x.type, float(low)), x)
    inside = builder.emit(ops.AND, above_low, builder.emit(ops.FLT, x, const(x.type, float(end))))
    is_number = builder.emit(ops.FEQ, x, x)
    outside = builder.emit(ops.SELECT, is_number, Const(type, low), Const(type, 0))
    outside = builder.emit(ops.SELECT, above_low, Const(type, end - 1), outside)
    return builder.emit(ops.SELECT, inside, builder.emit(instr.op, x, type=type, fits=True), outside)


def _reverse_bits(builder: Builder, value: Value) -> Value:
    type = value.type
    for step in (1 << power for power in range(type.bits.bit_length() - 1)):
        mask, count = Const(type, ((1 << type.bits) - 1) // ((1 << step) + 1)), Const(type, step)
        down = builder.emit(ops.AND, builder.emit(ops.LSHR, value, count), mask)
        value = builder.emit(ops.OR, down, builder.emit(ops.SHL, builder.emit(ops.AND, value, mask), count))
    return value
