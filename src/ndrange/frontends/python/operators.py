"""Python's operators on numbers, as NumPy 2 defines them for scalars."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ndrange.frontends.python.conversion import cannot_meet, common_type, convert, number, scalar
from ndrange.frontends.python.emitter import Emitter
from ndrange.frontends.python.promotion import BOOL, FLOATING, INT64, NUMPY_BOOL, UINT64, NumberType
from ndrange.frontends.python.values import Array, Scalar, describe, is_literal, known, type_of
from ndrange.ir import FALSE, I64, TRUE, Const, Op, Value, const, ops

# Each product rounds, so only the lowest powers stay within 2 ULP when they are multiplied out.
MAX_MULTIPLIED_POWER, MAX_LOOSE_POWER = 3, 16
MAX_LITERAL_BITS = 1 << 16


class Operator(NamedTuple):
    symbol: str
    verb: str
    fold: Callable[[Any, Any], Any]
    on_integers: Op | None = None
    on_floats: Op | None = None


BINARY: dict[type[ast.AST], Operator] = {
    ast.Add: Operator("+", "add", operator.add, ops.ADD, ops.FADD),
    ast.Sub: Operator("-", "subtract", operator.sub, ops.SUB, ops.FSUB),
    ast.Mult: Operator("*", "multiply", operator.mul, ops.MUL, ops.FMUL),
    ast.Div: Operator("/", "divide", operator.truediv, None, ops.FDIV),
    ast.FloorDiv: Operator("//", "divide", operator.floordiv),
    ast.Mod: Operator("%", "divide", operator.mod),
    ast.Pow: Operator("**", "take a power of", operator.pow),
    ast.LShift: Operator("<<", "shift", operator.lshift),
    ast.RShift: Operator(">>", "shift", operator.rshift),
    ast.BitAnd: Operator("&", "combine", operator.and_, ops.AND),
    ast.BitOr: Operator("|", "combine", operator.or_, ops.OR),
    ast.BitXor: Operator("^", "combine", operator.xor, ops.XOR),
    ast.MatMult: Operator("@", "multiply", operator.matmul),
}
OPERATORS = {entry.symbol: entry for entry in BINARY.values()}
COMPARISONS = {
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_ON_BOOLS = {"+": ops.OR, "*": ops.AND, "&": ops.AND, "|": ops.OR, "^": ops.XOR}
_ALLOWED = {"f": ("+", "-", "*", "/", "//", "%", "**"), "c": ("+", "-", "*", "/", "**")}


def call_library(emit: Emitter, name: str, arguments: Sequence[Scalar], results: Sequence[NumberType]) -> list[Scalar]:
    """Call a function of `ndrange.library` by name. It sees a complex number as two real ones."""
    codes = [argument.type.real.held_dtype.str[1:] for argument in arguments for _ in argument.parts]
    returns = [type.held for type in results for _ in range(2 if type.kind == "c" else 1)]
    values = [part for argument in arguments for part in argument.parts]
    parts = iter(emit.builder.call(f"{name}({','.join(codes)})", values, returns))
    return [Scalar(type, next(parts), next(parts) if type.kind == "c" else None) for type in results]


def binary(emit: Emitter, symbol: str, left: Any, right: Any) -> Any:
    """`left symbol right`, for two numbers."""
    entry, first, second = OPERATORS[symbol], type_of(left), type_of(right)
    if first is None or second is None or symbol == "@":
        has_array = isinstance(left, Array) or isinstance(right, Array)
        hint = "a kernel works on one element at a time; index the array" if has_array else ""
        raise emit.error(f"`{symbol}` does not take {describe(left)} and {describe(right)}", hint)
    if is_literal(left) and is_literal(right) and (folded := _fold(emit, entry, left, right)) is not None:
        return folded
    if first.kind == second.kind == "b" and symbol != "/":
        type = common_type(emit, (left, right))
        if symbol in "&|^" or (type is NUMPY_BOOL and symbol in _ON_BOOLS):
            return Scalar(type, emit.op(_ON_BOOLS[symbol], scalar(emit, left).value, scalar(emit, right).value))
        if type is NUMPY_BOOL:
            raise emit.error(f"`{symbol}` does not take two NumPy bools", "convert one of them with `int()`")
    rules = emit.dialect.promotion
    result = (rules.division if symbol == "/" else rules.arithmetic)(first, second)
    if result is None:
        raise cannot_meet(emit, entry.verb, first, second)
    if result.is_integer:
        return _on_integers(emit, entry, left, right, result)
    if symbol not in _ALLOWED[result.kind]:
        raise emit.error(f"`{symbol}` does not take {first} and {second}")
    if symbol == "**":
        return _float_power(emit, convert(emit, left, result), right)
    if symbol == "/" and result.weak and first.held.kind == second.held.kind == "int":
        _check_divisor(emit, scalar(emit, right).value)
    a, b = convert(emit, left, result), convert(emit, right, result)
    if result.kind == "c":
        return _on_complex(emit, entry, a, b)
    if entry.on_floats is None:
        return call_library(emit, "python.floor_divide" if symbol == "//" else "python.modulo", (a, b), [result])[0]
    return Scalar(result, emit.float_op(entry.on_floats, a.value, b.value))


def _fold(emit: Emitter, entry: Operator, left: Any, right: Any) -> Any:
    """Python's own result, or None where it raises, which leaves the outcome to the rules for run time."""
    if isinstance(left, int) and isinstance(right, int):
        growth = {"<<": right, "**": right * (abs(left).bit_length() - 1)}.get(entry.symbol, 0)
        if growth > MAX_LITERAL_BITS:
            raise emit.error("this integer is too large for any type")
    try:
        return entry.fold(left, right)
    except (ArithmeticError, TypeError, ValueError):
        return None


def _on_integers(emit: Emitter, entry: Operator, left: Any, right: Any, result: NumberType) -> Scalar:
    symbol = entry.symbol
    if symbol == "**":
        return _integer_power(emit, left, right, result)
    if entry.on_integers is not None:
        a, b = convert(emit, left, result), convert(emit, right, result)
        return Scalar(result, emit.op(entry.on_integers, a.value, b.value))
    if symbol in ("<<", ">>"):
        return _shift(emit, symbol, convert(emit, left, result), scalar(emit, right))
    # Cutting an operand down to the result's width would change the quotient, where NumPy would raise.
    exact = result.held is I64 or all(fits(side, result) for side in (left, right))
    a, b = (convert(emit, side, result if exact else INT64) for side in (left, right))
    return convert(emit, Scalar(a.type, _divide(emit, symbol, a, b.value)), result)


def fits(value: Any, type: NumberType) -> bool:
    """Whether converting an integer to `type` is sure to keep its value."""
    low, high = type.limits
    if not isinstance(value := known(value), Scalar):
        return low <= int(value) <= high
    return low <= value.type.limits[0] and value.type.limits[1] <= high


def _check_divisor(emit: Emitter, divisor: Value) -> None:
    if not emit.dialect.trusted:
        emit.check(emit.op(ops.NE, divisor, Const(divisor.type, 0)), "division", "integer division by zero")


def _divide(emit: Emitter, symbol: str, dividend: Scalar, b: Value) -> Value:
    a, held, signed = dividend.value, b.type, dividend.type.signed
    if isinstance(b, Const) and b.bits.bit_count() == 1 and (b.signed > 0 or not signed):
        if symbol == "%":
            return emit.op(ops.AND, a, Const(held, b.bits - 1))
        return emit.op(ops.ASHR if signed else ops.LSHR, a, Const(held, b.bits.bit_length() - 1))
    _check_divisor(emit, b)
    if not signed:
        return emit.op(ops.UREM if symbol == "%" else ops.UDIV, a, b)
    # Truncation overshoots when a remainder is left with the wrong sign. Range analysis can fold each test.
    zero, remainder = Const(held, 0), emit.op(ops.SREM, a, b)
    above, below = emit.op(ops.SLT, zero, remainder), emit.op(ops.SLT, remainder, zero)
    if symbol == "%":
        mended = (emit.op(ops.SELECT, test, emit.op(ops.ADD, remainder, b), remainder) for test in (above, below))
        return emit.op(ops.SELECT, emit.op(ops.SLT, b, zero), *mended)
    overshot = emit.op(ops.SELECT, emit.op(ops.SLT, b, zero), above, below)
    return emit.op(ops.SUB, emit.op(ops.SDIV, a, b), emit.resize(overshot, held, signed=False))


def _shift(emit: Emitter, symbol: str, shifted: Scalar, count: Scalar) -> Scalar:
    """A count that is negative or at least the width shifts every bit out."""
    type, held = shifted.type, shifted.type.held
    compared = max(held, count.type.held, key=lambda width: width.bits)
    amount, last = emit.resize(count.value, compared, signed=count.type.signed), Const(compared, held.bits - 1)
    if symbol == ">>" and type.signed:
        amount = emit.resize(emit.op(ops.UMIN, amount, last), held, signed=False)
        return Scalar(type, emit.op(ops.ASHR, shifted.value, amount))
    value = emit.op(ops.SHL if symbol == "<<" else ops.LSHR, shifted.value, emit.resize(amount, held, signed=False))
    return Scalar(type, emit.op(ops.SELECT, emit.op(ops.ULE, amount, last), value, Const(held, 0)))


def _integer_power(emit: Emitter, base: Any, exponent: Any, result: NumberType) -> Scalar:
    count = known(exponent)
    if not isinstance(count, Scalar):
        if count >= 0:
            return repeated_product(emit, convert(emit, base, result), int(count))
        if result.weak:
            return _float_power(emit, convert(emit, base, FLOATING), count)
        raise emit.error(f"cannot raise {result} to a negative power", "convert the base to a float")
    if count.type.signed:
        positive = emit.op(ops.SLE, Const(count.type.held, 0), count.value)
        emit.check(positive, "assert", "an integer was raised to a negative power; make the base a float")
    arguments = convert(emit, base, result), convert(emit, count, UINT64)
    return call_library(emit, "python.integer_power", arguments, [result])[0]


def _float_power(emit: Emitter, base: Scalar, exponent: Any) -> Scalar:
    type, count = base.type, known(exponent)
    if not isinstance(count, Scalar) and count.imag == 0:
        # Complex powers are products in Python too.
        loose = "fast" in emit.dialect.float_attributes or type.kind == "c"
        if count.real in range((MAX_LOOSE_POWER if loose else MAX_MULTIPLIED_POWER) + 1):
            return repeated_product(emit, base, int(count.real))
        if type.kind == "f" and count in (-1, 0.5):
            if count == -1:
                return Scalar(type, emit.float_op(ops.FDIV, const(type.held, 1), base.value))
            infinity = const(type.held, float("inf"))
            root = emit.op(ops.FABS, emit.float_op(ops.SQRT, base.value))
            is_infinite = emit.op(ops.FEQ, emit.op(ops.FABS, base.value), infinity)
            return Scalar(type, emit.op(ops.SELECT, is_infinite, infinity, root))
    name = "complex.power" if type.kind == "c" else "math.pow"
    return call_library(emit, name, (base, convert(emit, exponent, type)), [type])[0]


def repeated_product(emit: Emitter, base: Scalar, count: int) -> Scalar:
    if count < 2:
        return base if count else convert(emit, 1, base.type)
    half = repeated_product(emit, base, count // 2)
    result = binary(emit, "*", half, half)
    return convert(emit, binary(emit, "*", result, base) if count % 2 else result, base.type)


def _on_complex(emit: Emitter, entry: Operator, left: Scalar, right: Scalar) -> Scalar:
    (a, b), (c, d), apply = left.parts, right.parts, emit.float_op
    if entry.symbol == "/":
        return call_library(emit, "complex.divide", (left, right), [left.type])[0]
    if entry.symbol == "*":
        real = apply(ops.FSUB, apply(ops.FMUL, a, c), apply(ops.FMUL, b, d))
        return Scalar(left.type, real, apply(ops.FADD, apply(ops.FMUL, a, d), apply(ops.FMUL, b, c)))
    assert entry.on_floats is not None
    return Scalar(left.type, apply(entry.on_floats, a, c), apply(entry.on_floats, b, d))


def unary(emit: Emitter, symbol: str, operand: Any) -> Any:
    """`-operand`, `+operand` or `~operand`."""
    type = number(emit, operand)
    if (symbol == "~" and type.kind in "fc") or (symbol != "~" and type is NUMPY_BOOL):
        raise emit.error(f"unary `{symbol}` does not take {type}", "convert it with `int()`")
    if is_literal(operand):
        return ~int(operand) if symbol == "~" else -operand if symbol == "-" else +operand
    if symbol == "~" and not type.weak:
        # Flipping bits cannot overflow, so a narrow integer keeps its type.
        value = scalar(emit, operand)
        ones = (1 << 8 * type.dtype.itemsize) - 1 if type.kind == "u" else -1
        return Scalar(type, emit.op(ops.XOR, value.value, Const(type.held, ones)))
    value = convert(emit, operand, emit.dialect.promotion.arithmetic(type, type) or type)
    if symbol == "+":
        return value
    if not value.type.is_integer:
        return Scalar(value.type, *(emit.op(ops.FNEG, part) for part in value.parts))
    return Scalar(value.type, emit.op(ops.SUB, Const(value.type.held, -1 if symbol == "~" else 0), value.value))


def compare(emit: Emitter, symbol: str, left: Any, right: Any) -> Any:
    """`left symbol right`, for two numbers. Integers compare by value, whatever their types."""
    first, second = number(emit, left), number(emit, right)
    if "c" in (first.kind, second.kind) and symbol not in ("==", "!="):
        raise emit.error("complex numbers have no order", "compare their `abs()` or `.real`")
    if is_literal(left) and is_literal(right):
        return COMPARISONS[symbol](left, right)
    if symbol in (">", ">="):
        symbol, left, right = symbol.replace(">", "<"), right, left
    result = BOOL if first.weak and second.weak else NUMPY_BOOL
    if first.held.kind == second.held.kind == "int":
        return Scalar(result, _compare_integers(emit, symbol, left, right))
    type = common_type(emit, (left, right))
    op = {"==": ops.FEQ, "!=": ops.FNE, "<": ops.FLT, "<=": ops.FLE}[symbol]
    pairs = zip(convert(emit, left, type).parts, convert(emit, right, type).parts, strict=True)
    tests = [emit.op(op, *pair) for pair in pairs]
    return Scalar(result, tests[0] if len(tests) == 1 else emit.op(ops.AND if symbol == "==" else ops.OR, *tests))


def _compare_integers(emit: Emitter, symbol: str, left: Any, right: Any) -> Value:
    own = [type for side in (left, right) if isinstance(side, Scalar) and (type := side.type).kind != "b"]
    for type in (*sorted(own, key=lambda type: type.held.bits), INT64, UINT64):
        if fits(left, type) and fits(right, type):
            return _compare_as(emit, symbol, left, right, type)
    if not isinstance(known(left), Scalar) or not isinstance(known(right), Scalar):
        # The constant lies outside all that the other side can hold, so zero answers for that side.
        constants = [0 if isinstance(side, Scalar) else int(side) for side in map(known, (left, right))]
        return TRUE if COMPARISONS[symbol](*constants) else FALSE
    signed = left if left.type.signed else right
    negative = emit.op(ops.SLT, signed.value, Const(signed.type.held, 0))
    if_negative = COMPARISONS[symbol](*((-1, 0) if signed is left else (0, -1)))
    return emit.op(ops.SELECT, negative, TRUE if if_negative else FALSE, _compare_as(emit, symbol, left, right, UINT64))


def _compare_as(emit: Emitter, symbol: str, left: Any, right: Any, type: NumberType) -> Value:
    less, at_most = (ops.SLT, ops.SLE) if type.signed else (ops.ULT, ops.ULE)
    op = {"==": ops.EQ, "!=": ops.NE, "<": less, "<=": at_most}[symbol]
    return emit.op(op, convert(emit, left, type).value, convert(emit, right, type).value)
