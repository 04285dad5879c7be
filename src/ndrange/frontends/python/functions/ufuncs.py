"""NumPy's scalar types, and its functions applied to scalars. Their results are never weak."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ndrange.frontends.python.conversion import common_type, convert, dtype_from, integer, number, scalar, static, truth
from ndrange.frontends.python.dialect import Handler
from ndrange.frontends.python.emitter import Emitter
from ndrange.frontends.python.functions import builtin, mathematics
from ndrange.frontends.python.operators import binary, call_library, compare, unary
from ndrange.frontends.python.promotion import FLOAT64, INT32, NUMPY_BOOL, NumberType, number_type
from ndrange.frontends.python.values import Scalar, is_static, type_of
from ndrange.ir import Op, ops

_UNARY = {
    "arccos": "acos", "arccosh": "acosh", "arcsin": "asin", "arcsinh": "asinh", "arctan": "atan", "arctanh": "atanh",
    **{name: name for name in ("cbrt", "exp2", "expm1", "fabs", "log1p", "rint", *mathematics.COMPLEX_FUNCTIONS)},
}  # fmt: skip
_BINARY = {"arctan2": "atan2", "copysign": "copysign", "hypot": "hypot", "nextafter": "nextafter"}
_OPERATORS = {
    "add": "+", "subtract": "-", "multiply": "*", "divide": "/", "floor_divide": "//", "remainder": "%", "power": "**",
    "left_shift": "<<", "right_shift": ">>", "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^",
}  # fmt: skip
_COMPARISONS = {
    "equal": "==",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}
_LOGICAL = {"logical_and": ops.AND, "logical_or": ops.OR, "logical_xor": ops.XOR}


def _strong(emit: Emitter, value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(_strong(emit, item) for item in value)
    type = number(emit, value)
    return convert(emit, value, number_type(type.dtype)) if type.weak else value


def _float_type(emit: Emitter, *values: Any) -> NumberType:
    return emit.dialect.promotion.numpy_math(common_type(emit, values))


def _real(emit: Emitter, value: Any) -> Scalar:
    return convert(emit, value, _float_type(emit, value).real)


def _unary(name: str) -> Handler:
    return lambda emit, x, /: mathematics.apply(emit, name, _float_type(emit, x), (x,))


def _binary(name: str) -> Handler:
    return lambda emit, x, y, /: mathematics.apply(emit, name, _float_type(emit, x, y), (x, y))


def _operator(apply: Callable[..., Any], symbol: str) -> Handler:
    return lambda emit, x, y, /: apply(emit, symbol, x, y)


def _logical(op: Op) -> Handler:
    return lambda emit, x, y, /: Scalar(NUMPY_BOOL, emit.op(op, truth(emit, x), truth(emit, y)))


def _rounding(name: str) -> Handler:
    return lambda emit, x, /: _unary(name)(emit, x) if number(emit, x).kind in "fc" else x


def _test(name: str) -> Handler:
    return lambda emit, x, /: Scalar(NUMPY_BOOL, mathematics.classify(emit, name, _as_double_if_integer(emit, x)))


def _as_double_if_integer(emit: Emitter, value: Any) -> Scalar:
    return scalar(emit, value) if number(emit, value).kind in "fc" else convert(emit, value, FLOAT64)


def _extreme(name: str, emit: Emitter, x: Any, y: Any, /) -> Any:
    """`np.minimum` or `np.maximum`, which pass NaN on."""
    type = common_type(emit, (x, y))
    if type.kind != "f":
        return builtin.extreme(name, emit, x, y)
    first, second = convert(emit, x, type), convert(emit, y, type)
    result = builtin.extreme(name, emit, first, second).value
    return Scalar(type, emit.op(ops.SELECT, mathematics.classify(emit, "isnan", second), second.value, result))


def _quiet_extreme(name: str, emit: Emitter, x: Any, y: Any, /) -> Any:
    type = common_type(emit, (x, y))
    return mathematics.apply(emit, f"f{name}", type, (x, y)) if type.kind == "f" else builtin.extreme(name, emit, x, y)


def _clip(emit: Emitter, a: Any, a_min: Any = None, a_max: Any = None) -> Any:
    a = _strong(emit, a)
    a = a if a_min is None else _extreme("max", emit, a, a_min)
    return a if a_max is None else _extreme("min", emit, a, a_max)


def _where(emit: Emitter, condition: Any, x: Any, y: Any, /) -> Scalar:
    type, test = common_type(emit, (x, y)), truth(emit, condition)
    pairs = zip(convert(emit, x, type).parts, convert(emit, y, type).parts, strict=True)
    return Scalar(type, *(emit.op(ops.SELECT, test, *pair) for pair in pairs))


def _sign(emit: Emitter, x: Any, /) -> Scalar:
    rest = _where(emit, compare(emit, "==", x, 0), 0, x)
    rest = _where(emit, compare(emit, "<", x, 0), -1, rest) if _can_be_negative(number(emit, x)) else rest
    return _where(emit, compare(emit, ">", x, 0), 1, rest)


def _can_be_negative(type: NumberType) -> bool:
    return type.signed or type.kind != "u"


def _signbit(emit: Emitter, x: Any, /) -> Any:
    return compare(emit, "<", _binary("copysign")(emit, 1, _as_double_if_integer(emit, x)), 0)


def _fmod(emit: Emitter, x: Any, y: Any, /) -> Any:
    if common_type(emit, (x, y)).kind in "fc":
        return _binary("fmod")(emit, x, y)
    floored = binary(emit, "%", x, y)
    differ = compare(emit, "!=", compare(emit, "<", x, 0), compare(emit, "<", y, 0))
    overshot = binary(emit, "&", differ, compare(emit, "!=", floored, 0))
    return _where(emit, overshot, binary(emit, "-", floored, y), floored)


def _round(emit: Emitter, a: Any, decimals: Any = 0) -> Any:
    integer(emit, decimals, "`decimals`")
    digits = int(static(emit, decimals, "`decimals`"))
    if number(emit, a).kind in "fc":
        return builtin.round_to(emit, scalar(emit, a), digits)
    if digits >= 0:
        return a
    return convert(emit, builtin.round_to(emit, convert(emit, a, FLOAT64), digits), number(emit, a))


def _part(position: int) -> Handler:
    def handler(emit: Emitter, z: Any, /) -> Scalar:
        value = scalar(emit, z)
        parts = (*value.parts, convert(emit, 0, value.type).value)
        return Scalar(value.type.real, parts[position])

    return handler


def _in_library(name: str, result: Callable[[NumberType], list[NumberType]]) -> Handler:
    def handler(emit: Emitter, *values: Any) -> Any:
        type = _float_type(emit, *values).real
        results = call_library(emit, name, [convert(emit, value, type) for value in values], result(type))
        return results[0] if len(results) == 1 else tuple(results)

    return handler


def _as_ufunc(function: Callable[..., Any], handler: Handler) -> Handler:
    """Let NumPy compute what is constant, and make the result strong."""

    @functools.wraps(handler)
    def apply(emit: Emitter, *args: Any, **kwargs: Any) -> Any:
        if isinstance(function, np.ufunc) and (kwargs or len(args) != function.nin):
            raise emit.error(f"in a kernel, `np.{function.__name__}` takes {function.nin} positional arguments only")
        if isinstance(function, np.ufunc) and is_static(args) and all(map(type_of, args)):
            with np.errstate(all="ignore"), contextlib.suppress(ArithmeticError, TypeError, ValueError):
                return function(*args)
        return _strong(emit, handler(emit, *args, **kwargs))

    return apply


def _constructor(scalar_type: type[np.generic]) -> Handler:
    target = number_type(np.dtype(scalar_type))

    def construct(emit: Emitter, value: Any = 0, imag: Any = None, /) -> Any:
        if isinstance(value, str):
            value = builtin.HANDLERS[float](emit, value)
        if imag is None:
            return convert(emit, value, target)
        if target.kind != "c":
            raise emit.error(f"`np.{target.dtype}` takes one argument")
        return Scalar(target, *(convert(emit, part, target.real).value for part in (value, imag)))

    return construct


def _astype(emit: Emitter, value: Any, dtype: Any, /) -> Scalar:
    return convert(emit, value, scalar_type_of(emit, dtype), wrap=True)


def scalar_type_of(emit: Emitter, value: Any) -> NumberType:
    dtype = dtype_from(emit, value)
    if dtype.kind == "V":
        raise emit.error(f"expected the dtype of a number, not {dtype}")
    return number_type(dtype)


def view(emit: Emitter, value: Any, dtype: Any) -> Scalar:
    """The same bits as another type. A widened integer is first cut back to its dtype."""
    source, target = number(emit, value), scalar_type_of(emit, dtype)
    if source.weak and emit.dialect.trusted and source.kind in "if":
        source = number_type(np.dtype(f"{source.kind}{target.dtype.itemsize}"))
    if source.dtype.itemsize != target.dtype.itemsize and source.wide and target.held is source.held:
        source = number_type(source.held_dtype)
    if source.dtype.itemsize != target.dtype.itemsize or {source.kind, target.kind} & {"b", "c"}:
        raise emit.error(f"cannot view the bits of {source} as {target}")
    bits = convert(emit, value, number_type(source.dtype)).value
    return Scalar(target, bits if bits.type is target.held else emit.op(ops.BITCAST, bits, type=target.held))


_FUNCTIONS: dict[str, Handler] = {
    **{name: _unary(c_name) for name, c_name in _UNARY.items()},
    **{name: _binary(c_name) for name, c_name in _BINARY.items()},
    **{name: _operator(binary, symbol) for name, symbol in _OPERATORS.items()},
    **{name: _operator(compare, symbol) for name, symbol in _COMPARISONS.items()},
    **{name: _logical(op) for name, op in _LOGICAL.items()},
    **{name: _rounding(name) for name in ("floor", "ceil", "trunc")},
    **{name: _test(name) for name in ("isnan", "isinf", "isfinite")},
    **dict.fromkeys(("degrees", "rad2deg"), lambda emit, x, /: binary(emit, "*", _real(emit, x), 180 / math.pi)),
    **dict.fromkeys(("radians", "deg2rad"), lambda emit, x, /: binary(emit, "*", _real(emit, x), math.pi / 180)),
    "absolute": builtin.absolute,
    "angle": lambda emit, z, /: _binary("atan2")(emit, _part(1)(emit, z), _part(0)(emit, z)),
    "around": _round,
    "bitwise_count": lambda emit, x, /: _astype(emit, builtin.bit_count(emit, x), np.uint8),
    "clip": _clip,
    "conjugate": builtin.conjugate,
    "divmod": builtin.HANDLERS[divmod],
    "float_power": lambda emit, x, y, /: binary(emit, "**", binary(emit, "*", x, np.float64(1)), y),
    "fmax": functools.partial(_quiet_extreme, "max"),
    "fmin": functools.partial(_quiet_extreme, "min"),
    "fmod": _fmod,
    "frexp": _in_library("math.frexp", lambda type: [type, INT32]),
    "gcd": lambda emit, x, y, /: convert(emit, mathematics.HANDLERS[math.gcd](emit, x, y), common_type(emit, (x, y))),
    "heaviside": _in_library("python.heaviside", lambda type: [type]),
    "imag": _part(1),
    "invert": lambda emit, x, /: unary(emit, "~", _strong(emit, x)),
    "ldexp": lambda emit, x, i, /: mathematics.ldexp(emit, _real(emit, x), i),
    "logaddexp": _in_library("python.logaddexp", lambda type: [type]),
    "logical_not": lambda emit, x, /: Scalar(NUMPY_BOOL, emit.negate(truth(emit, x))),
    "maximum": functools.partial(_extreme, "max"),
    "minimum": functools.partial(_extreme, "min"),
    "modf": _in_library("math.modf", lambda type: [type, type]),
    "negative": lambda emit, x, /: unary(emit, "-", x),
    "positive": lambda emit, x, /: unary(emit, "+", x),
    "real": _part(0),
    "reciprocal": lambda emit, x, /: convert(emit, binary(emit, "/", 1, x), number(emit, x)),
    "round": _round,
    "sign": _sign,
    "signbit": _signbit,
    "square": lambda emit, x, /: binary(emit, "*", x, x),
    "where": _where,
}

HANDLERS: dict[object, Handler] = {
    **{getattr(np, name): _as_ufunc(getattr(np, name), handler) for name, handler in _FUNCTIONS.items()},
    **{np.dtype(code).type: _constructor(np.dtype(code).type) for code in "?bBhHiIlLqQefdFD"},
    np.generic.astype: _astype,
    np.generic.view: view,
}
