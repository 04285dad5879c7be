"""What Python and NumPy mean by the operations on real numbers that take more than an instruction or two."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ndrange.language.primitives import dtype_of


def modulo(a: Any, b: Any) -> Any:
    """`a % b` for floats: the remainder with the sign of `b`."""
    remainder = math.fmod(a, b)
    if remainder == 0:
        return math.copysign(remainder, b)
    return remainder + b if (remainder < 0) != (b < 0) else remainder


def floor_divide(a: Any, b: Any) -> Any:
    """`a // b` for floats. It agrees with `modulo`, which `floor(a / b)` would not: 1 // 0.1 is 9."""
    if dtype_of(a).itemsize == 2:
        return np.float16(floor_divide(np.float32(a), np.float32(b)))
    if b == 0:
        return a / b
    remainder = math.fmod(a, b)
    quotient = (a - remainder) / b
    if remainder != 0 and (remainder < 0) != (b < 0):
        quotient -= 1
    if quotient == 0:
        return math.copysign(quotient, a / b)
    # The division may have rounded to just beside the integer that it should give.
    whole = np.floor(quotient)
    return whole + 1 if quotient - whole > 0.5 else whole


def integer_power(base: Any, exponent: Any) -> Any:
    result = dtype_of(base).type(1)
    while exponent:
        result = result * base if exponent & 1 else result
        base *= base
        exponent >>= 1
    return result


def gcd(a: Any, b: Any) -> Any:
    a, b = np.uint64(abs(a)), np.uint64(abs(b))
    while b:
        a, b = b, a % b
    return a


def isqrt(n: Any) -> Any:
    """The root of the nearest double is never too small, and at most one too large."""
    root = np.int64(np.sqrt(np.float64(n)))
    return root - 1 if root * root > n else root


def heaviside(x: Any, at_zero: Any) -> Any:
    return at_zero if x == 0 else 0 if x < 0 else 1 if x > 0 else x


def logaddexp(a: Any, b: Any) -> Any:
    if a == b:
        return a + math.log(2)
    return np.maximum(a, b) + math.log1p(math.exp(-abs(a - b)))


def round_to_digits(x: Any, digits: Any) -> Any:
    """Scale, round to even and scale back. Powers of ten above 10**22 are not exact, so those go in two steps."""
    scale, extra = _power_of_ten(min(abs(digits), 22)), _power_of_ten(max(abs(digits) - 22, 0))
    if digits < 0:
        whole = np.rint(x / scale / extra)
        return whole if whole == 0 else x if math.isnan(whole) else whole * scale * extra
    scaled = x * scale * extra
    return np.rint(scaled) / scale / extra if math.isfinite(scaled) else x


def _power_of_ten(count: Any) -> Any:
    return integer_power(np.float64(10), np.uint64(count))
