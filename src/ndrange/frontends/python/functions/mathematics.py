"""The modules `math` and `cmath`. They keep float32, and give NaN or infinity where Python would raise."""

from __future__ import annotations

import cmath
import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ndrange.frontends.python.conversion import common_type, convert, integer, number
from ndrange.frontends.python.dialect import Handler
from ndrange.frontends.python.emitter import Emitter
from ndrange.frontends.python.functions.builtin import absolute
from ndrange.frontends.python.operators import binary, call_library
from ndrange.frontends.python.promotion import BOOL, COMPLEX, FLOAT32, INDEX, INT32, INT64, NumberType, number_type
from ndrange.frontends.python.values import Scalar, is_literal, known
from ndrange.ir import I64, Const, Value, const, ops
from ndrange.language import rsqrt

# The functions of floats that are one instruction; `library.math` has the others.
_INSTRUCTIONS = {
    "sqrt": ops.SQRT, "fabs": ops.FABS, "floor": ops.FLOOR, "ceil": ops.CEIL, "trunc": ops.FTRUNC, "rint": ops.RINT,
    "copysign": ops.COPYSIGN, "fmin": ops.FMIN, "fmax": ops.FMAX, "fma": ops.FMA, "rsqrt": ops.RSQRT,
}  # fmt: skip
COMPLEX_FUNCTIONS = ("sqrt", "exp", "log", "log2", "log10", "sin", "cos", "tan", "sinh", "cosh", "tanh")
_INVERSES = ("asin", "acos", "atan", "asinh", "acosh", "atanh")

_UNARY = (
    "acos", "acosh", "asin", "asinh", "atan", "atanh", "cbrt", "cos", "cosh", "erf", "erfc", "exp", "exp2", "expm1",
    "fabs", "lgamma", "log10", "log1p", "log2", "sin", "sinh", "sqrt", "tan", "tanh",
)  # fmt: skip
_BINARY = ("atan2", "copysign", "fmod", "nextafter", "remainder")


def apply(emit: Emitter, name: str, type: NumberType, values: Sequence[Any]) -> Scalar:
    """The function that C calls `name`, computed in `type`."""
    arguments = [convert(emit, value, type) for value in values]
    if type.kind == "c":
        if name not in (*COMPLEX_FUNCTIONS, *_INVERSES):
            raise emit.error(f"a kernel has no `{name}` for complex numbers")
        return call_library(emit, f"complex.{name}", arguments, [type])[0]
    if name in _INSTRUCTIONS:
        return Scalar(type, emit.float_op(_INSTRUCTIONS[name], *(argument.value for argument in arguments)))
    return call_library(emit, f"math.{name}", arguments, [type])[0]


def classify(emit: Emitter, name: str, value: Scalar) -> Value:
    """`isnan`, `isinf` or `isfinite` of a real or complex float."""
    infinity = const(value.type.held, math.inf)
    if name == "isnan":
        tests = [emit.op(ops.FNE, part, part) for part in value.parts]
    else:
        op = ops.FEQ if name == "isinf" else ops.FLT
        tests = [emit.op(op, emit.op(ops.FABS, part), infinity) for part in value.parts]
    return tests[0] if len(tests) == 1 else emit.op(ops.AND if name == "isfinite" else ops.OR, *tests)


def ldexp(emit: Emitter, value: Scalar, exponent: Any) -> Scalar:
    power = integer(emit, exponent, "the exponent")
    limit = 1 << 16
    if number(emit, exponent).signed:
        power = emit.op(ops.SMAX, emit.op(ops.SMIN, power, Const(I64, limit)), Const(I64, -limit))
    else:
        power = emit.op(ops.UMIN, power, Const(I64, limit))
    return call_library(emit, "math.ldexp", (value, convert(emit, Scalar(INT64, power), INT32)), [value.type])[0]


def _real_type(emit: Emitter, *values: Any) -> NumberType:
    floats = [value for value in values if number(emit, value).kind in "fc"]
    type = common_type(emit, floats or [0.0])
    if type.kind == "c":
        raise emit.error("`math` takes no complex numbers", "use `cmath` or NumPy")
    return emit.dialect.promotion.python_math(type) if not emit.dialect.trusted or type.weak else type


def _real(emit: Emitter, value: Any) -> Scalar:
    return convert(emit, value, _real_type(emit, value))


def _unary(name: str) -> Handler:
    return lambda emit, x, /: apply(emit, name, _real_type(emit, x), (x,))


def _binary(name: str) -> Handler:
    return lambda emit, x, y, /: apply(emit, name, _real_type(emit, x, y), (x, y))


def _log(emit: Emitter, x: Any, base: Any = None, /) -> Any:
    if base is None:
        return apply(emit, "log", _real_type(emit, x), (x,))
    type = _real_type(emit, x, base)
    return binary(emit, "/", apply(emit, "log", type, (x,)), apply(emit, "log", type, (base,)))


def _pow(emit: Emitter, x: Any, y: Any, /) -> Any:
    type = _real_type(emit, x, y)
    return binary(emit, "**", convert(emit, x, type), convert(emit, y, type))


def _hypot(emit: Emitter, *values: Any) -> Any:
    type = _real_type(emit, *values)
    first = apply(emit, "fabs", type, values[:1] or (0,))
    return functools.reduce(lambda a, b: apply(emit, "hypot", type, (a, b)), values[1:], first)


def _to_integer(name: str) -> Handler:
    def handler(emit: Emitter, x: Any, /) -> Scalar:
        is_float = number(emit, x).kind in "fc"
        return convert(emit, apply(emit, name, _real_type(emit, x), (x,)) if is_float else x, INDEX)

    return handler


def _frexp(emit: Emitter, x: Any, /) -> tuple[Scalar, Scalar]:
    value = _real(emit, x)
    fraction, exponent = call_library(emit, "math.frexp", [value], [value.type, INT32])
    return fraction, convert(emit, exponent, INDEX)


def _modf(emit: Emitter, x: Any, /) -> tuple[Scalar, ...]:
    value = _real(emit, x)
    return tuple(call_library(emit, "math.modf", [value], [value.type] * 2))


def _on_integers(name: str, emit: Emitter, *values: Any) -> Scalar:
    arguments = [Scalar(INT64, integer(emit, value, f"an argument of `{name}`")) for value in values]
    if name == "isqrt":
        emit.check(emit.op(ops.SLE, Const(I64, 0), arguments[0].value), "assert", "`isqrt` of a negative number")
    return call_library(emit, f"python.{name}", arguments, [INDEX])[0]


def _complex(emit: Emitter, value: Any) -> Scalar:
    type = emit.dialect.promotion.python_math(number(emit, value))
    return convert(emit, value, COMPLEX if type.weak else number_type(np.promote_types(type.dtype, np.complex64)))


def _of_complex(name: str) -> Handler:
    return lambda emit, z, /: apply(emit, name, _complex(emit, z).type, (z,))


def _complex_log(emit: Emitter, z: Any, base: Any = None, /) -> Any:
    log = _of_complex("log")
    return log(emit, z) if base is None else binary(emit, "/", log(emit, z), log(emit, base))


def phase(emit: Emitter, z: Scalar) -> Scalar:
    return apply(emit, "atan2", z.type.real, [Scalar(z.type.real, part) for part in reversed(z.parts)])


def _rect(emit: Emitter, radius: Any, angle: Any, /) -> Scalar:
    type = _real_type(emit, radius, angle)
    type = FLOAT32 if type.held.bits < 32 else type
    parts = convert(emit, radius, type), convert(emit, angle, type)
    return call_library(emit, "complex.rect", parts, [_complex(emit, parts[0]).type])[0]


def _test(name: str, prepare: Callable[[Emitter, Any], Scalar]) -> Handler:
    return lambda emit, x, /: Scalar(BOOL, classify(emit, name, prepare(emit, x)))


def _folding(function: Callable[..., Any], handler: Handler) -> Handler:
    """Let Python compute what depends only on its own numbers."""

    @functools.wraps(handler)
    def fold(emit: Emitter, *args: Any) -> Any:
        if all(map(is_literal, values := known(args))):
            with contextlib.suppress(ArithmeticError, TypeError, ValueError):
                return function(*values)
        return handler(emit, *args)

    return fold


_HANDLERS: dict[Any, Handler] = {
    **{getattr(math, name): _unary(name) for name in _UNARY},
    **{getattr(math, name): _binary(name) for name in _BINARY},
    **{getattr(math, name): _to_integer(name) for name in ("floor", "ceil", "trunc")},
    **{getattr(math, name): _test(name, _real) for name in ("isnan", "isinf", "isfinite")},
    **{getattr(cmath, name): _test(name, _complex) for name in ("isnan", "isinf", "isfinite")},
    **{getattr(cmath, name): _of_complex(name) for name in (*COMPLEX_FUNCTIONS, *_INVERSES) if hasattr(cmath, name)},
    cmath.log: _complex_log,
    math.gamma: _unary("tgamma"),
    math.log: _log,
    math.pow: _pow,
    math.hypot: _hypot,
    math.degrees: lambda emit, x, /: binary(emit, "*", _real(emit, x), 180 / math.pi),
    math.radians: lambda emit, x, /: binary(emit, "*", _real(emit, x), math.pi / 180),
    math.ldexp: lambda emit, x, i, /: ldexp(emit, _real(emit, x), i),
    math.frexp: _frexp,
    math.modf: _modf,
    math.gcd: lambda emit, a, b, /: _on_integers("gcd", emit, a, b),
    math.isqrt: lambda emit, n, /: _on_integers("isqrt", emit, n),
    cmath.phase: lambda emit, z, /: phase(emit, _complex(emit, z)),
    cmath.polar: lambda emit, z, /: (absolute(emit, _complex(emit, z)), phase(emit, _complex(emit, z))),
    cmath.rect: _rect,
}
if hasattr(math, "fma"):
    _HANDLERS[math.fma] = lambda emit, x, y, z, /: apply(emit, "fma", _real_type(emit, x, y, z), (x, y, z))

HANDLERS: dict[object, Handler] = {function: _folding(function, handler) for function, handler in _HANDLERS.items()}
HANDLERS[rsqrt] = _unary("rsqrt")
