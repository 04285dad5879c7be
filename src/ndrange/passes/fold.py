"""Local rewrites of one instruction, indexed by op. `simplify` applies them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

from ndrange.analysis.pointers import base_and_offset
from ndrange.ir import FALSE, I1, I32, I64, TRUE, Const, Instr, Op, Param, Type, Value, Variable, const, ops
from ndrange.ir.nodes import made_by


class Emit(Protocol):
    def __call__(self, op: Op, *args: Value, type: Type | None = None, **attrs: Any) -> Value:
        """Add an instruction before the one being folded, and return what it simplifies to."""


Rule = Callable[[Instr, Emit], Value | None]
_RULES: dict[Op, list[Rule]] = {}

_INVERSE = {ops.EQ: ops.NE, ops.NE: ops.EQ, ops.FEQ: ops.FNE, ops.FNE: ops.FEQ}
_INVERSE_SWAPPED = {ops.SLT: ops.SLE, ops.SLE: ops.SLT, ops.ULT: ops.ULE, ops.ULE: ops.ULT}
_EXTREMES = {
    **dict.fromkeys((ops.SLT, ops.SLE), (ops.SMIN, ops.SMAX)),
    **dict.fromkeys((ops.ULT, ops.ULE), (ops.UMIN, ops.UMAX)),
}


def fold(instr: Instr, emit: Emit) -> Value | None:
    """A simpler value to use in place of `instr`, if there is one."""
    op, args = instr.op, instr.args
    if op.evaluate and all(type(arg) is Const for arg in args):
        numbers = [arg.number for arg in args if isinstance(arg, Const)]
        return const(instr.type, op.evaluate(instr.type, args[0].type, *numbers))
    if op.commutes and (type(args[0]) is Const or (type(args[1]) is Param and type(args[0]) is not Param)):
        args.reverse()
    for rule in _RULES.get(op, ()):
        if (simpler := rule(instr, emit)) is not None:
            return simpler
    return None


def _rule(*candidates: Op) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        for op in candidates:
            _RULES.setdefault(op, []).append(rule)
        return rule

    return register


def _no_wrap(holds: object) -> dict[str, Any]:
    return {"nsw": True} if holds else {}


@_rule(ops.ADD, ops.SUB, ops.OR, ops.XOR, ops.SHL, ops.LSHR, ops.ASHR, ops.PTR_ADD, ops.UMAX)
def _zero_is_neutral(instr: Instr, _: Emit) -> Value | None:
    a, b = instr.args
    return a if isinstance(b, Const) and b.bits == 0 else None


@_rule(ops.MUL, ops.AND, ops.OR, ops.SDIV, ops.SREM)
def _special_constants(instr: Instr, _: Emit) -> Value | None:
    a, b = instr.args
    if not isinstance(b, Const):
        return None
    if instr.op is ops.AND:
        return b if b.bits == 0 else a if b.signed == -1 else None
    if instr.op is ops.OR:
        return b if b.signed == -1 else None
    if instr.op is ops.SREM:
        return Const(a.type, 0) if b.bits == 1 else None
    return a if b.bits == 1 else b if b.bits == 0 and instr.op is ops.MUL else None


@_rule(ops.AND, ops.OR, ops.SMIN, ops.SMAX, ops.UMIN, ops.UMAX, ops.SUB, ops.XOR, ops.EQ, ops.NE, *_INVERSE_SWAPPED)
def _equal_operands(instr: Instr, _: Emit) -> Value | None:
    if instr.args[0] is not instr.args[1]:
        return None
    if instr.op in (ops.EQ, ops.SLE, ops.ULE):
        return TRUE
    return Const(instr.type, 0) if instr.op in (ops.SUB, ops.XOR, ops.NE, ops.SLT, ops.ULT) else instr.args[0]


@_rule(ops.SUB)
def _subtraction(instr: Instr, emit: Emit) -> Value | None:
    a, b = instr.args
    if isinstance(b, Const):
        negated = Const(b.type, -b.bits)
        return emit(ops.ADD, a, negated, **_no_wrap(instr.attrs.get("nsw") and negated != b))
    if made_by(a, ops.ADD) and b in a.args:
        return a.args[a.args[0] is b]
    return None


@_rule(ops.SUB)
def _remainder_by_hand(instr: Instr, emit: Emit) -> Value | None:
    """People and LLVM write `i - i / n * n`. Only a remainder is known to lie below `n`.

    They differ if `n` is zero, which every language forbids or tests for first.
    """
    whole, product = instr.args
    for quotient, divisor in (product.args, product.args[::-1]) if made_by(product, ops.MUL) else ():
        if made_by(quotient, ops.SDIV, ops.UDIV) and quotient.args == [whole, divisor]:
            return emit(ops.SREM if quotient.op is ops.SDIV else ops.UREM, whole, divisor)
    return None


@_rule(ops.ADD, ops.MUL, ops.AND, ops.OR, ops.XOR)
def _gather_constants(instr: Instr, emit: Emit) -> Value | None:
    inner, second = instr.args
    if not (isinstance(second, Const) and made_by(inner, instr.op) and isinstance(first := inner.args[1], Const)):
        return None
    assert instr.op.evaluate
    exact = instr.op.evaluate(instr.type, instr.type, first.signed, second.signed)
    both = Const(instr.type, exact)
    keeps_promise = instr.attrs.get("nsw") and inner.attrs.get("nsw") and both.signed == exact
    return emit(instr.op, inner.args[0], both, **_no_wrap(keeps_promise))


@_rule(ops.PTR_ADD)
def _gather_offsets(instr: Instr, emit: Emit) -> Value | None:
    inner, second = instr.args
    if isinstance(second, Const) and made_by(inner, ops.PTR_ADD) and isinstance(first := inner.args[1], Const):
        return emit(ops.PTR_ADD, inner.args[0], Const(I64, first.bits + second.bits))
    return None


@_rule(ops.SHL, ops.UDIV, ops.UREM)
def _powers_of_two(instr: Instr, emit: Emit) -> Value | None:
    a, b = instr.args
    if not isinstance(b, Const):
        return None
    if instr.op is ops.SHL:
        return emit(ops.MUL, a, Const(a.type, 1 << b.bits % a.type.bits))
    if b.bits.bit_count() != 1:
        return None
    if instr.op is ops.UDIV:
        return emit(ops.LSHR, a, Const(a.type, b.bits.bit_length() - 1))
    return emit(ops.AND, a, Const(a.type, b.bits - 1))


@_rule(ops.UDIV, ops.UREM)
def _shifted_one(instr: Instr, emit: Emit) -> Value | None:
    a, b = instr.args
    if not (made_by(b, ops.SHL) and b.args[0] == Const(b.type, 1)):
        return None
    if instr.op is ops.UDIV:
        return emit(ops.LSHR, a, b.args[1])
    return emit(ops.AND, a, emit(ops.ADD, b, Const(b.type, -1)))


@_rule(ops.XOR)
def _negated_comparison(instr: Instr, emit: Emit) -> Value | None:
    test, flip = instr.args
    if flip == TRUE and made_by(test, *_INVERSE):
        return emit(_INVERSE[test.op], *test.args)
    if flip == TRUE and made_by(test, *_INVERSE_SWAPPED):
        return emit(_INVERSE_SWAPPED[test.op], *reversed(test.args))
    return None


@_rule(ops.EQ, ops.NE)
def _equality_of_extended(instr: Instr, emit: Emit) -> Value | None:
    a, b = instr.args
    if a.type is I1 and isinstance(b, Const):
        return a if (b == TRUE) == (instr.op is ops.EQ) else emit(ops.XOR, a, TRUE)
    if not made_by(a, ops.ZEXT, ops.SEXT):
        return None
    narrow = a.args[0]
    if made_by(b, a.op) and b.args[0].type is narrow.type:
        return emit(instr.op, narrow, b.args[0])
    if isinstance(b, Const):
        cut = Const(narrow.type, b.bits)
        fits = cut.bits == b.bits if a.op is ops.ZEXT else cut.signed == b.signed
        return emit(instr.op, narrow, cut) if fits else Const(I1, instr.op is ops.NE)
    return None


@_rule(ops.AND, ops.OR, ops.XOR)
def _logic_on_extended_truths(instr: Instr, emit: Emit) -> Value | None:
    a, b = instr.args
    if made_by(a, ops.ZEXT) and made_by(b, ops.ZEXT) and a.args[0].type is I1 and b.args[0].type is I1:
        return emit(ops.ZEXT, emit(instr.op, a.args[0], b.args[0]), type=instr.type)
    return None


@_rule(ops.TRUNC, ops.ZEXT, ops.SEXT)
def _cast_of_cast(instr: Instr, emit: Emit) -> Value | None:
    inner = instr.args[0]
    if not made_by(inner, ops.TRUNC, ops.ZEXT, ops.SEXT):
        return None
    source = inner.args[0]
    if instr.op is ops.TRUNC:
        if source.type is instr.type:
            return source
        return emit(ops.TRUNC if source.type.bits > instr.type.bits else inner.op, source, type=instr.type)
    return emit(inner.op, source, type=instr.type) if inner.op in (ops.ZEXT, instr.op) else None


@_rule(ops.TRUNC)
def _truncated_arithmetic(instr: Instr, emit: Emit) -> Value | None:
    """C's `i += get_global_size(0)` widens `i` only to cut the sum back."""
    wide = instr.args[0]
    if "nsw" in instr.attrs or not made_by(wide, ops.ADD, ops.SUB, ops.MUL):
        return None
    if not any(made_by(arg, ops.SEXT, ops.ZEXT) and arg.args[0].type is instr.type for arg in wide.args):
        return None
    return emit(wide.op, *(emit(ops.TRUNC, arg, type=instr.type) for arg in wide.args))


def _upper_half(value: Value, emit: Emit) -> Value | None:
    """Of an `i64` that constants leave with a lower half of zeros."""
    if not (made_by(value, ops.MUL, ops.ADD) and isinstance(constant := value.args[1], Const)) or constant.bits % 2**32:
        return None
    first = emit(ops.TRUNC, value.args[0], type=I32) if value.op is ops.MUL else _upper_half(value.args[0], emit)
    return first and emit(value.op, first, Const(I32, constant.bits >> 32))


@_rule(ops.ASHR)
def _extension_by_shifts(instr: Instr, emit: Emit) -> Value | None:
    """LLVM's optimiser writes `(long)(int)x * 4` as `x << 32 >> 30`, and SPIR-V modules bring that here."""
    wide, count = instr.args
    if wide.type is I64 and isinstance(count, Const) and 0 < count.bits <= 32 and (half := _upper_half(wide, emit)):
        return emit(ops.MUL, emit(ops.SEXT, half, type=I64), Const(I64, 1 << 32 - count.bits), nsw=True)
    return None


@_rule(ops.AND)
def _extension_by_mask(instr: Instr, emit: Emit) -> Value | None:
    """Likewise `(ulong)(uint)(x - 1)` as `x + 0xffffffff & 0xffffffff`."""
    wide, mask = instr.args
    if mask == Const(I64, 2**32 - 1) and made_by(wide, ops.ADD, ops.SEXT):
        return emit(ops.ZEXT, emit(ops.TRUNC, wide, type=I32), type=I64)
    return None


@_rule(ops.SITOFP, ops.UITOFP)
def _float_of_extended(instr: Instr, emit: Emit) -> Value | None:
    wide = instr.args[0]
    if not made_by(wide, ops.SEXT, ops.ZEXT) or wide.args[0].type.bits < 32:
        return None
    if wide.op is ops.ZEXT:
        return emit(ops.UITOFP, wide.args[0], type=instr.type)
    return emit(ops.SITOFP, wide.args[0], type=instr.type) if instr.op is ops.SITOFP else None


@_rule(ops.SITOFP, ops.UITOFP, ops.FCONVERT)
def _conversion_of_choice(instr: Instr, emit: Emit) -> Value | None:
    choice = instr.args[0]
    if made_by(choice, ops.SELECT) and all(isinstance(option, Const) for option in choice.args[1:]):
        return emit(
            ops.SELECT, choice.args[0], *(emit(instr.op, option, type=instr.type) for option in choice.args[1:])
        )
    return None


@_rule(ops.FCONVERT)
def _conversion_of_widened(instr: Instr, emit: Emit) -> Value | None:
    inner = instr.args[0]
    if made_by(inner, ops.FCONVERT) and (source := inner.args[0]).type.bits < inner.type.bits:
        return source if source.type is instr.type else emit(ops.FCONVERT, source, type=instr.type)
    return None


@_rule(ops.BITCAST, ops.SPACE_CAST, ops.INT_TO_PTR, ops.PTR_TO_INT)
def _round_trip(instr: Instr, _: Emit) -> Value | None:
    inner = instr.args[0]
    if inner.type is instr.type:
        return inner
    if made_by(inner, ops.BITCAST, ops.SPACE_CAST, ops.INT_TO_PTR, ops.PTR_TO_INT) and inner.args[0].type is instr.type:
        return inner.args[0]
    return Const(instr.type, 0) if inner == Const(inner.type, 0) else None


@_rule(ops.IN_SPACE)
def _known_space(instr: Instr, _: Emit) -> Value | None:
    pointer = instr.args[0]
    if not made_by(pointer, ops.SPACE_CAST):
        return None
    space = pointer.args[0].type.space
    return Const(I1, instr.attrs["space"] == ("global" if space == "constant" else space))


@_rule(ops.SELECT)
def _select(instr: Instr, emit: Emit) -> Value | None:
    test, a, b = instr.args
    if isinstance(test, Const):
        return a if test.bits else b
    if a == b:
        return a
    if made_by(test, ops.XOR) and test.args[1] == TRUE:
        return emit(ops.SELECT, test.args[0], b, a)
    if a == TRUE or (a is test and a.type is I1):
        return emit(ops.OR, test, b)
    if b == FALSE or (b is test and a.type is I1):
        return emit(ops.AND, test, a)
    if a == FALSE:
        return emit(ops.AND, emit(ops.XOR, test, TRUE), b)
    if b == TRUE:
        return emit(ops.OR, emit(ops.XOR, test, TRUE), a)
    if a.type.kind == "int" and made_by(test, *_EXTREMES) and test.args in ([a, b], [b, a]):
        return emit(_EXTREMES[test.op][test.args[0] == b], a, b)
    return None


@_rule(ops.LOAD)
def _load_of_constant(instr: Instr, emit: Emit) -> Value | None:
    variable, offset = base_and_offset(instr.args[0])
    if not isinstance(variable, Variable) or variable.mutable or variable.space in ("local", "private"):
        return None
    end = offset + instr.type.size
    for position, target, addend in variable.pointers:
        if position == offset and instr.type.kind == "pointer" and instr.type.space in (target.space, "generic"):
            return emit(ops.SPACE_CAST, emit(ops.PTR_ADD, target, Const(I64, addend)), type=instr.type)
        if position < end and offset < position + 8:
            return None
    inside = offset >= 0 and end <= variable.size
    return Const(instr.type, int.from_bytes(variable.data[offset:end], "little")) if inside else None


def _position(value: Value) -> tuple[Op, int] | None:
    if made_by(value, ops.TRUNC):
        value = value.args[0]
    return (value.op, value.attrs["dim"]) if made_by(value, *ops.POSITIONS) else None


def _times_local_size(value: Value, factor: Op) -> int | None:
    """The dimension in which `value` is `factor` times the local size."""
    if made_by(value, ops.MUL) and (first := _position(value.args[0])):
        dim = first[1]
        return dim if {first, _position(value.args[1])} == {(factor, dim), (ops.LOCAL_SIZE, dim)} else None
    return None


def _cut_to(type: Type, value: Value, emit: Emit) -> Value:
    return value if type is I64 else emit(ops.TRUNC, value, type=type)


@_rule(ops.ADD)
def _global_id_by_hand(instr: Instr, emit: Emit) -> Value | None:
    """CUDA's `blockIdx * blockDim + threadIdx` does not observe groups, which frees the CPU to ignore them."""
    for start, local in (instr.args, instr.args[::-1]):
        dim = _times_local_size(start, ops.GROUP_ID)
        if dim is not None and _position(local) == (ops.LOCAL_ID, dim):
            position = emit(ops.SUB, emit(ops.GLOBAL_ID, dim=dim), emit(ops.GLOBAL_OFFSET, dim=dim))
            return _cut_to(instr.type, position, emit)
    return None


@_rule(ops.MUL)
def _global_size_by_hand(instr: Instr, emit: Emit) -> Value | None:
    dim = _times_local_size(instr, ops.NUM_GROUPS)
    return None if dim is None else _cut_to(instr.type, emit(ops.GLOBAL_SIZE, dim=dim), emit)
