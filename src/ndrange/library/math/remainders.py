"""Exact remainders, by long division with digits as large as a fused multiply-add can take."""

from __future__ import annotations

from typing import Any

import numpy as np

from ndrange.language.primitives import op
from ndrange.library.math.base import bits_of, copysign, fma, format_of, widens_half


@widens_half
def fmod(x: Any, y: Any) -> Any:
    return copysign(_divide(abs(x), abs(y))[0], x)


def remainder(x: Any, y: Any) -> Any:
    return remquo(x, y)[0]


@widens_half
def remquo(x: Any, y: Any) -> tuple[Any, Any]:
    """The quotient keeps its sign and seven bits."""
    rest, digit = _divide(abs(x), abs(y))
    quotient = np.int32(op("fptosi", digit if rest == rest else 0.0, dtype=format_of(x).signed, fits=True))
    gap = abs(y) - rest
    if (rest > gap) | ((rest == gap) & (quotient & 1 != 0)):
        rest, quotient = -gap, quotient + 1
    quotient &= 127
    return -rest if bits_of(x) < 0 else rest, -quotient if bits_of(x) ^ bits_of(y) < 0 else quotient


def _divide(a: Any, b: Any) -> tuple[Any, Any]:
    """The remainder of two magnitudes, and the last digit of their quotient."""
    base = 2.0 ** (format_of(a).mantissa - 1)
    if (b * base < a) & (b > 0):
        divisor = b
        while divisor * base < a:
            divisor *= base
        while divisor > b:
            a = _step(a, divisor)[0]
            divisor *= 1 / base
    return _step(a, b)


def _step(a: Any, b: Any) -> tuple[Any, Any]:
    digit = op("ftrunc", a / b)
    rest = a if a < b else fma(-digit, b, a)
    # The division may have rounded up to the next integer.
    return (rest + b, digit - 1) if rest < 0 else (rest, digit)
