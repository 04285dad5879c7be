"""Numba's typing of numbers, and the operators and functions whose results differ from the kernel language's.

No number is weak: a literal is an `int64` or a `float64`. Integers widen to 64 bits in arithmetic.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ndrange.frontends.python import operators
from ndrange.frontends.python.conversion import convert, integer, number, scalar, truth
from ndrange.frontends.python.dialect import Handler
from ndrange.frontends.python.emitter import Emitter
from ndrange.frontends.python.functions import HANDLERS as BASE
from ndrange.frontends.python.functions import mathematics
from ndrange.frontends.python.promotion import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT32,
    INT64,
    NUMPY_BOOL,
    UINT64,
    NumberType,
    Promotion,
    number_type,
)
from ndrange.frontends.python.values import Scalar, is_literal, known, type_of
from ndrange.ir import Const, ops

MAX_MULTIPLIED_POWER = 64


class NumbaPromotion(Promotion):
    def common(self, first: NumberType, second: NumberType) -> NumberType:
        if first.kind == second.kind == "b":
            return BOOL  # which, unlike NumPy's, counts as an integer in arithmetic
        dtype = np.promote_types(first.dtype, second.dtype)
        # A loop is translated again for each change of type, so an equivalent one is kept.
        return first if dtype == first.dtype == first.held_dtype else number_type(dtype)

    def arithmetic(self, first: NumberType, second: NumberType) -> NumberType:
        kinds = {first.kind, second.kind}
        if kinds <= set("biu"):
            return UINT64 if kinds == {"u"} else INT64
        return number_type(self.common(first, second).dtype)

    def division(self, first: NumberType, second: NumberType) -> NumberType:
        type = self.arithmetic(first, second)
        return FLOAT64 if type.is_integer else type

    def python_math(self, type: NumberType) -> NumberType:
        return FLOAT64 if type.held.kind == "int" else number_type(type.dtype)


PROMOTION = NumbaPromotion()


class _UnsignedLiteral(np.uint64):
    """A literal that only a `uint64` holds."""


def typed_literal(value: Any) -> Any:
    return _UnsignedLiteral(value) if isinstance(value, int) and 2**63 <= value < 2**64 else value


def _folding(apply: Handler, symbol: str, handler: Handler | None) -> Handler:
    """Python works out an expression of literals, such as `2**64 - 1`, before Numba gives it a type."""

    def fold(emit: Emitter, *operands: Any) -> Any:
        literals = [int(each) if isinstance(each, _UnsignedLiteral) else each for each in operands]
        if all(map(is_literal, literals)) and not any(isinstance(each, bool) for each in literals):  # noqa: SIM102
            if symbol not in ("/", "//", "%") or literals[1]:
                return typed_literal(apply(emit, symbol, *literals))
        return apply(emit, symbol, *operands) if handler is None else handler(emit, *operands)

    return fold


def _division(symbol: str, raises: bool) -> Handler:
    """A zero divisor is a fault if `raises`. Otherwise it gives 0 for integers, and infinity or NaN for floats."""

    def handler(emit: Emitter, left: Any, right: Any) -> Any:
        nonzero, type = truth(emit, right), PROMOTION.arithmetic(number(emit, left), number(emit, right))
        if raises:
            emit.check(nonzero, "division", "division by zero")
        if raises or symbol == "/" or not type.is_integer or (isinstance(nonzero, Const) and nonzero.bits):
            return operators.binary(emit, symbol, left, right)
        divisor = emit.op(ops.SELECT, nonzero, convert(emit, right, type).value, Const(type.held, 1))
        result = operators.binary(emit, symbol, convert(emit, left, type), Scalar(type, divisor))
        return Scalar(type, emit.op(ops.SELECT, nonzero, result.value, Const(type.held, 0)))

    return handler


def _shift(symbol: str) -> Handler:
    """The result has the sign of what is shifted, whatever that of the count."""

    def handler(emit: Emitter, value: Any, count: Any) -> Any:
        if "f" in (kinds := {number(emit, value).kind, number(emit, count).kind}) or "c" in kinds:
            return operators.binary(emit, symbol, value, count)
        type = UINT64 if number(emit, value).kind == "u" else INT64
        return operators.binary(emit, symbol, convert(emit, value, type, wrap=True), convert(emit, count, type))

    return handler


def _power(emit: Emitter, base: Any, exponent: Any) -> Any:
    type, count = number(emit, base), known(exponent)
    if type.kind != "f" or not number(emit, exponent).is_integer:
        return operators.binary(emit, "**", base, exponent)
    if isinstance(count, Scalar) or abs(int(count)) > MAX_MULTIPLIED_POWER:
        return operators.binary(emit, "**", base, convert(emit, exponent, type))
    product = operators.repeated_product(emit, scalar(emit, base), abs(int(count)))
    return product if count >= 0 else operators.binary(emit, "/", convert(emit, 1, type), product)


def _invert(emit: Emitter, value: Any) -> Any:
    type = number(emit, value)
    if type.kind == "b":
        return Scalar(NUMPY_BOOL, emit.negate(truth(emit, value)))
    result = operators.unary(emit, "~", value)
    return convert(emit, result, PROMOTION.arithmetic(type, type))


def _sign_operator(symbol: str) -> Handler:
    def handler(emit: Emitter, value: Any) -> Any:
        type = number(emit, value)
        result = operators.unary(emit, symbol, convert(emit, value, INT64) if type.kind == "b" else value)
        # Numba negates an integer in its own width, and widens it afterwards.
        is_narrow = type.is_integer and type.dtype.itemsize < 8
        return convert(emit, convert(emit, result, type), result.type) if is_narrow else result

    return handler


@functools.cache
def operator_handlers(raises_on_zero: bool) -> dict[str, Handler]:
    binary: dict[str, Handler] = {
        **{symbol: _division(symbol, raises_on_zero) for symbol in ("/", "//", "%")},
        **{symbol: _shift(symbol) for symbol in ("<<", ">>")},
        "**": _power,
    }
    unary = {"+": _sign_operator("+"), "-": _sign_operator("-"), "~": _invert}
    return {
        **{symbol: _folding(operators.binary, symbol, binary.get(symbol)) for symbol in operators.OPERATORS},
        **{f"unary {symbol}": _folding(operators.unary, symbol, handler) for symbol, handler in unary.items()},
    }


def _real_type(emit: Emitter, *values: Any) -> NumberType:
    return PROMOTION.python_math(functools.reduce(PROMOTION.common, (number(emit, value) for value in values)))


def _in_one_type(handler: Handler) -> Handler:
    """An integer argument counts towards the type, so `hypot(float32, int64)` is a float64."""

    @functools.wraps(handler)
    def apply(emit: Emitter, *values: Any) -> Any:
        return handler(emit, *[convert(emit, value, _real_type(emit, *values)) for value in values])

    return apply


def _pow(emit: Emitter, x: Any, y: Any, /) -> Any:
    keeps_base = number(emit, x).kind == "f" and number(emit, y).is_integer and number(emit, y).dtype.itemsize <= 4
    base = convert(emit, x, _real_type(emit, x) if keeps_base else _real_type(emit, x, y))
    return _power(emit, base, y)


def _rounding(name: str) -> Handler:
    return lambda emit, x, /: known(mathematics.apply(emit, name, _real_type(emit, x), (x,)))


def _extreme(function: Callable[..., Any]) -> Handler:
    """Of two floats, a number wins over NaN."""

    def handler(emit: Emitter, *values: Any) -> Any:
        types = [type_of(value) for value in values]
        if len(values) == 2 and all(type and type.kind == "f" for type in types) and not all(map(is_literal, values)):
            return mathematics.apply(emit, f"f{function.__name__}", _real_type(emit, *values), values)
        return BASE[function](emit, *values)

    return handler


def _absolute(emit: Emitter, value: Any, /) -> Any:
    result, type = BASE[abs](emit, value), number(emit, value)
    return convert(emit, result, type) if type.is_integer and not is_literal(result) else result


def _keeping(kinds: str, function: Callable[..., Any]) -> Handler:
    """`int` or `float`, which leave a number of their own kind as it is."""

    def handler(emit: Emitter, *values: Any) -> Any:
        type = type_of(values[0]) if len(values) == 1 else None
        return values[0] if type and type.kind in kinds else BASE[function](emit, *values)

    return handler


def _complex(emit: Emitter, *parts: Any, **named: Any) -> Any:
    result = BASE[complex](emit, *parts, **named)
    is_single = parts and all(number(emit, part).real is FLOAT32 for part in (*parts, *named.values()))
    return convert(emit, result, number_type(np.dtype(np.complex64))) if is_single else result


def _round(emit: Emitter, value: Any, /, ndigits: Any = None) -> Any:
    type = number(emit, value)
    if ndigits is None or type.kind != "f":
        return BASE[round](emit, value, ndigits)
    digits = Scalar(INT64, integer(emit, ndigits, "`ndigits`"))
    rounded = operators.call_library(emit, "python.round_to_digits", (convert(emit, value, FLOAT64), digits), [FLOAT64])
    return convert(emit, rounded[0], type)


def _frexp(emit: Emitter, x: Any, /) -> tuple[Any, Scalar]:
    fraction, exponent = BASE[math.frexp](emit, x)
    return fraction, convert(emit, exponent, INT32)


def _cast(scalar_type: type[np.generic]) -> Handler:
    """A literal that does not fit wraps."""
    target = number_type(np.dtype(scalar_type))

    def handler(emit: Emitter, *values: Any) -> Any:
        is_integer = len(values) == 1 and isinstance(values[0], int)
        return convert(emit, values[0], target, wrap=True) if is_integer else BASE[scalar_type](emit, *values)

    return handler


_BINARY_MATH = (math.atan2, math.hypot, math.copysign, math.fmod, math.nextafter, math.remainder)

HANDLERS: dict[object, Handler] = {
    **{function: _in_one_type(BASE[function]) for function in _BINARY_MATH},
    **{getattr(math, name): _rounding(name) for name in ("floor", "ceil", "trunc")},
    **{np.dtype(code).type: _cast(np.dtype(code).type) for code in "bBhHiIlLqQ"},
    math.pow: _pow,
    math.frexp: _frexp,
    min: _extreme(min),
    max: _extreme(max),
    abs: _absolute,
    int: _keeping("iu", int),
    float: _keeping("f", float),
    complex: _complex,
    round: _round,
}
