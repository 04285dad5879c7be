"""What the pure operations compute, for the interpreter and the constant folder.

Integers and pointers are unsigned Python ints; floats are NumPy scalars of their own width. Each function takes the
result's type, the first operand's type and the operands. Callers wrap integer results and silence NumPy's warnings.
"""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

import numpy as np

from ndrange.ir.types import Type

Number = Any

_FLOAT_SCALAR: dict[int, Any] = {16: np.float16, 32: np.float32, 64: np.float64}
_BITS_SCALAR: dict[int, Any] = {16: np.uint16, 32: np.uint32, 64: np.uint64}


def from_bits(type: Type, bits: int) -> Number:
    return _BITS_SCALAR[type.bits](bits).view(_FLOAT_SCALAR[type.bits]) if type.kind == "float" else bits


def to_bits(type: Type, number: Number) -> int:
    if type.kind == "float":
        with np.errstate(all="ignore"):
            return int(_FLOAT_SCALAR[type.bits](number).view(_BITS_SCALAR[type.bits]))
    return type.wrap(int(number))


def round_exact(type: Type, exact: Fraction | int) -> Number:
    """Round once, to nearest even. Going through a double rounded to odd avoids rounding twice."""
    try:
        nearest = float(exact)
    except OverflowError:
        nearest = math.inf if exact > 0 else -math.inf
    if type.bits < 64 and math.isfinite(nearest) and nearest != exact and not int(np.float64(nearest).view("u8")) & 1:
        nearest = math.nextafter(nearest, math.inf if exact > nearest else -math.inf)
    return _FLOAT_SCALAR[type.bits](nearest)


def convert_float(result: Type, _: Type, x: Number) -> Number:
    return _FLOAT_SCALAR[result.bits](x)


def signed_divide(type: Type, _: Type, a: int, b: int) -> int:
    a, b = type.signed(a), type.signed(b) or 1
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def signed_remainder(type: Type, _: Type, a: int, b: int) -> int:
    return a - signed_divide(type, type, a, b) * (b or 1)


def fused_multiply_add(type: Type, _: Type, a: Number, b: Number, c: Number) -> Number:
    if not (np.isfinite(a) and np.isfinite(b)):
        return a * b + c
    if not np.isfinite(c):
        return c
    exact = Fraction(float(a)) * Fraction(float(b)) + Fraction(float(c))
    return round_exact(type, exact) if exact else a * b + c


def scale(type: Type, _: Type, x: Number, power: Number) -> Number:
    if not np.isfinite(power):
        return x * np.exp2(power)
    return np.ldexp(x, max(-5000, min(5000, math.floor(power))))


def saturate(x: Number, low: int, high: int) -> int:
    return 0 if np.isnan(x) else int(max(low, min(high, float(x))))
