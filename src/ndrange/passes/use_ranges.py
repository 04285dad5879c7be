"""Spends what range analysis proves: removes tests and checks, marks arithmetic that cannot wrap, picks the cheaper of
the signed and unsigned operations, and narrows 64-bit arithmetic to 32 bits.

Before:  %j = add i64 %i, 1;  check (ult %j, 256)       where 0 <= %i < 255
After:   %j = sext (add nsw i32 (trunc %i), 1)
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ndrange.analysis import intervals
from ndrange.analysis.ranges import Ranges
from ndrange.ir import I1, I32, I64, Block, Builder, Const, Function, Instr, Op, Value, make, ops
from ndrange.passes.rewrite import rewrite

_WHEN_NOT_NEGATIVE = {ops.ZEXT: ops.SEXT, ops.UITOFP: ops.SITOFP, ops.SDIV: ops.UDIV, ops.SREM: ops.UREM}
_WHEN_NOT_NEGATIVE |= {ops.ULT: ops.SLT, ops.ULE: ops.SLE}
_NARROWABLE = frozenset(
    {ops.ADD, ops.SUB, ops.MUL, ops.SDIV, ops.SREM, ops.AND, ops.OR, ops.XOR, ops.SMIN, ops.SMAX, ops.UMIN, ops.UMAX}
    | {ops.EQ, ops.NE, ops.SLT, ops.SLE, ops.ULT, ops.ULE, ops.SELECT, ops.SITOFP, ops.BOUNDED}
)


def use_ranges(function: Function, given: Mapping[Value, intervals.Interval] | None = None) -> None:
    """Leaves casts and constants for `simplify`."""
    ranges = Ranges(function, given)
    narrow: set[Value] = set()
    changes: list[tuple[Instr, Op, list[Value], bool]] = []
    for instr in ranges.walk():
        operands = [ranges.of(arg) for arg in instr.args]
        op = _cheaper_op(instr, operands)
        args = [_constant_if_known(arg, known) for arg, known in zip(instr.args, operands, strict=True)]
        changes.append((instr, op, args, ranges.never_wraps(instr)))
        if _fits_32_bits(instr, op, operands, ranges.of(instr)):
            narrow.add(instr)
    replacements: dict[Value, Value] = {
        instr: same for instr, *_ in changes if (same := _constant_if_known(instr, ranges.of(instr))) != instr
    }
    for instr, op, args, never_wraps in changes:
        instr.op, instr.args = op, args
        if never_wraps:
            instr.attrs = {"nsw": True}
    function.substitute(replacements)
    rewrite(function, lambda builder, instr: _narrowed(builder, instr) if instr in narrow else None)
    small = [p for block in function.blocks[1:] for p in block.params if p.type is I64]
    _narrow_params(function, {param for param in small if intervals.fits(ranges.of(param), I32)}, ops.SEXT)
    _narrow_params(function, _only_cut({param for param in small if param.type is I64}, function), ops.ZEXT)


def _only_cut(params: set[Value], function: Function) -> set[Value]:
    """Those of which just the low half is used, as LLVM's optimiser leaves many a counter."""
    for instr in function.instrs() if params else ():
        if not (instr.op is ops.TRUNC and instr.type is I32):
            params.difference_update(instr.uses())
    return params


def narrow_counters(function: Function) -> None:
    """For GPUs: a counter that steps past a 31-bit limit still fits in 32 bits, without a sign."""
    ranges, narrow = Ranges(function), dict[Value, Op]()

    def fits(value: Value) -> bool:
        return value.type is I64 and ranges.of(value)[0] >= 0 and ranges.of(value)[1] < 1 << 32

    for instr in ranges.walk():
        if instr.op is ops.ADD and all(map(fits, (instr, *instr.args))):
            narrow[instr] = ops.ADD
        elif (
            instr.op is ops.SLT
            and fits(instr.args[0])
            and instr.args[1].type is I64
            and ranges.of(instr.args[1])[1] < 1 << 32
        ):
            narrow[instr] = ops.ULT
    counters: set[Value] = {param for block in function.blocks[1:] for param in block.params if fits(param)}

    def lower(builder: Builder, instr: Instr) -> Value | None:
        if instr not in narrow or instr.args[0] not in counters:
            return None
        counter, other = instr.args
        other = other if instr.op is ops.ADD else builder.emit(ops.SMAX, other, Const(I64, 0))
        result = builder.emit(narrow[instr], *(builder.emit(ops.TRUNC, arg, type=I32) for arg in (counter, other)))
        return builder.resize(result, instr.type, signed=False)

    rewrite(function, lower)
    _narrow_params(function, counters, ops.ZEXT)


def _constant_if_known(value: Value, known: intervals.Interval) -> Value:
    return Const(value.type, known[0]) if known[0] == known[1] and value.type.kind == "int" else value


def _cheaper_op(instr: Instr, operands: list[intervals.Interval]) -> Op:
    if not operands or instr.args[0].type.kind != "int" or instr.args[0].type is I1:
        return instr.op
    if instr.op is ops.LSHR and operands[0][0] >= 0:
        return ops.ASHR  # which keeps a run of consecutive values whole even where idle lanes are negative
    if instr.op is ops.ULT and not isinstance(instr.args[1], Const):
        return instr.op  # so that LLVM can merge the bounds checks of one index
    return _WHEN_NOT_NEGATIVE.get(instr.op, instr.op) if min(operands)[0] >= 0 else instr.op


def _fits_32_bits(instr: Instr, op: Op, operands: list[intervals.Interval], result: intervals.Interval) -> bool:
    if not instr.args or instr.args[-1].type is not I64 or (instr.type is I64 and not intervals.fits(result, I32)):
        return False
    if op is ops.BOUNDED or (op is ops.AND and result[0] >= 0):
        return True
    if not all(intervals.fits(operand, I32) for operand in operands):
        return False
    if op in (ops.SHL, ops.ASHR):
        return operands[1][0] >= 0 and operands[1][1] < 32
    return min(operands)[0] >= 0 if op in (ops.UDIV, ops.UREM) else op in _NARROWABLE


def _narrowed(builder: Builder, instr: Instr) -> Value:
    promise = {} if instr.op is ops.AND else {"nsw": True}
    args = [builder.emit(ops.TRUNC, arg, type=I32, **promise) if arg.type is I64 else arg for arg in instr.args]
    attrs = instr.attrs
    if instr.op is ops.BOUNDED:
        low, high = intervals.meet(intervals.whole(I32), (attrs["low"], attrs["high"]))
        attrs = {"low": low, "high": high}
    result = builder.emit(instr.op, *args, type=I32 if instr.type is I64 else instr.type, **attrs)
    return builder.emit(ops.SEXT, result, type=I64) if instr.type is I64 else result


def _narrow_params(function: Function, params: set[Value], extend: Op) -> None:
    widened = {param: make(extend, param, type=I64) for param in params}
    function.substitute(widened)
    for block in function.blocks if params else ():
        block.instrs[:0] = [widened[param] for param in block.params if param in params]
        for edge in block.terminator.edges:
            pairs = zip(edge.block.params, edge.args, strict=True)
            edge.args = [_truncate_at_end(block, value, extend) if param in params else value for param, value in pairs]
    for param in params:
        param.type = I32


def _truncate_at_end(block: Block, value: Value, extend: Op) -> Value:
    promise: dict[str, Any] = {"nsw": True} if extend is ops.SEXT else {}
    block.instrs.insert(-1, make(ops.TRUNC, value, type=I32, location=block.terminator.location, **promise))
    return block.instrs[-2]
