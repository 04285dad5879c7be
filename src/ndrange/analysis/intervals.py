"""Signed interval arithmetic for the integer operations. An `i1` counts 0 to 1 here, as a truth value."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ndrange.ir import I1, Const, Instr, Op, Type, ops
from ndrange.ir.types import INT

Interval = tuple[int, int]  # inclusive

NEVER: Interval = (0, 0)
ALWAYS: Interval = (1, 1)
MAYBE: Interval = (0, 1)
_WHOLE = {type: MAYBE if type is I1 else (-(1 << bits - 1), (1 << bits - 1) - 1) for bits, type in INT.items()}


def whole(type: Type) -> Interval:
    return _WHOLE.get(type, MAYBE)


def of_constant(constant: Const) -> Interval:
    number = constant.bits if constant.type is I1 else constant.signed
    return number, number


def fits(interval: Interval, type: Type) -> bool:
    low, high = _WHOLE[type]
    return low <= interval[0] and interval[1] <= high


def join(a: Interval, b: Interval) -> Interval:
    return min(a[0], b[0]), max(a[1], b[1])


def meet(a: Interval, b: Interval) -> Interval:
    """An empty meet means dead code, where any answer will do."""
    low, high = max(a[0], b[0]), min(a[1], b[1])
    return (low, high) if low <= high else a


def _corners(function: Callable[[int, int], int], a: Interval, b: Interval) -> Interval:
    values = [function(x, y) for x in a for y in b]
    return min(values), max(values)


def _ones(*intervals: Interval) -> int:
    """The smallest run of low one-bits that covers every magnitude."""
    return (1 << max(max(high, ~low) for low, high in intervals).bit_length()) - 1


def _and(a: Interval, b: Interval) -> Interval:
    tops = [high for low, high in (a, b) if low >= 0]
    return (0, min(tops)) if tops else (~_ones(a, b), _ones(a, b))


def _or(a: Interval, b: Interval) -> Interval:
    return (max(a[0], b[0]) if min(a[0], b[0]) >= 0 else ~_ones(a, b), _ones(a, b))


def _xor(a: Interval, b: Interval) -> Interval:
    return (0 if min(a[0], b[0]) >= 0 else ~_ones(a, b), _ones(a, b))


def _divide(a: Interval, b: Interval) -> Interval:
    if b[0] < 0:
        return -max(-a[0], a[1]), max(-a[0], a[1])
    return _corners(lambda x, y: abs(x) // (y or 1) * (1 if x >= 0 else -1), a, b)


def _remainder(a: Interval, b: Interval) -> Interval:
    largest = max(-b[0], b[1], 1) - 1
    return max(min(a[0], 0), -largest), min(max(a[1], 0), largest)


def _less(a: Interval, b: Interval) -> Interval:
    return ALWAYS if a[1] < b[0] else NEVER if a[0] >= b[1] else MAYBE


def _less_or_equal(a: Interval, b: Interval) -> Interval:
    return _less(a, (b[0] + 1, b[1] + 1))


def _equal(a: Interval, b: Interval) -> Interval:
    return NEVER if a[1] < b[0] or b[1] < a[0] else ALWAYS if a[0] == a[1] and a == b else MAYBE


def negate(truth: Interval) -> Interval:
    return 1 - truth[1], 1 - truth[0]


_SIGNED: dict[Op, Callable[[Interval, Interval], Interval]] = {
    ops.ADD: lambda a, b: (a[0] + b[0], a[1] + b[1]),
    ops.SUB: lambda a, b: (a[0] - b[1], a[1] - b[0]),
    ops.MUL: lambda a, b: _corners(int.__mul__, a, b),
    ops.SDIV: _divide,
    ops.SREM: _remainder,
    ops.AND: _and,
    ops.OR: _or,
    ops.XOR: _xor,
    ops.SMIN: lambda a, b: (min(a[0], b[0]), min(a[1], b[1])),
    ops.SMAX: lambda a, b: (max(a[0], b[0]), max(a[1], b[1])),
    ops.SLT: _less,
    ops.SLE: _less_or_equal,
    ops.EQ: _equal,
    ops.NE: lambda a, b: negate(_equal(a, b)),
}
SIGNED_TWIN = {
    ops.UDIV: ops.SDIV,
    ops.UREM: ops.SREM,
    ops.UMIN: ops.SMIN,
    ops.UMAX: ops.SMAX,
    ops.ULT: ops.SLT,
    ops.ULE: ops.SLE,
}


def _unsigned(interval: Interval, type: Type) -> Interval:
    low, high = interval
    return interval if low >= 0 else (type.wrap(low), type.wrap(high)) if high < 0 else (0, type.wrap(-1))


def unwrapped(instr: Instr, operands: Sequence[Interval]) -> Interval | None:
    """What an integer instruction would yield if its result had all the bits it needs; None if nothing is known."""
    op, type = instr.op, instr.args[0].type
    if op is ops.SELECT:
        test, a, b = operands
        return a if test == ALWAYS else b if test == NEVER else join(a, b)
    if type.kind != "int":
        return None
    if op.evaluate and all(low == high for low, high in operands) and op not in (ops.ADD, ops.SUB, ops.MUL, ops.TRUNC):
        return of_constant(Const(instr.type, int(op.evaluate(instr.type, type, *(type.wrap(x) for x, _ in operands)))))
    if len(operands) == 1:
        return _unary(instr, operands[0])
    if len(operands) != 2 or (type is I1 and op not in (ops.AND, ops.OR, ops.XOR, ops.EQ, ops.NE)):
        return None
    a, b = operands
    if op in _SIGNED:
        return _SIGNED[op](a, b)
    if op in SIGNED_TWIN:
        return _SIGNED[SIGNED_TWIN[op]](_unsigned(a, type), _unsigned(b, type))
    counts = b if b[0] >= 0 and b[1] < type.bits else (0, type.bits - 1)
    if op is ops.SHL:
        return _corners(int.__lshift__, a, counts)
    if op in (ops.ASHR, ops.LSHR):
        return _corners(int.__rshift__, a if op is ops.ASHR else _unsigned(a, type), counts)
    return None


def _unary(instr: Instr, a: Interval) -> Interval | None:
    op, source = instr.op, instr.args[0].type
    if op is ops.SEXT:
        return (-a[1], -a[0]) if source is I1 else a
    if op is ops.ZEXT:
        return _unsigned(a, source)
    if op is ops.BOUNDED:
        return meet((instr.attrs["low"], instr.attrs["high"]), a)
    return a if op is ops.TRUNC else (0, source.bits) if op in (ops.CLZ, ops.CTZ, ops.POPCOUNT) else None


def transfer(instr: Instr, operands: Sequence[Interval]) -> Interval:
    """The values that an integer instruction can yield."""
    exact = unwrapped(instr, operands) if instr.op.pure and operands else None
    if exact is not None and fits(exact, instr.type):
        return exact
    return meet(whole(instr.type), exact) if exact is not None and instr.attrs.get("nsw") else whole(instr.type)
