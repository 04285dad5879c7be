"""Functions with exact or correctly rounded results: taking floats apart, scaling, rounding and choosing."""

from __future__ import annotations

from typing import Any

import numpy as np

from ndrange.language.primitives import bitcast, dtype_of, has_feature, op
from ndrange.library.math.base import INF, at_most, bits_of, copysign, format_of, like, power_of_two, widens_half


@widens_half
def frexp(x: Any) -> tuple[Any, Any]:
    format = format_of(x)
    is_subnormal = abs(x) < format.smallest_normal
    bits = bits_of(x * 2.0**format.mantissa if is_subnormal else x)
    exponent = (bits >> format.mantissa & 2 * format.bias + 1) - (format.bias - 1)
    fraction = bitcast(bits - (exponent << format.mantissa), dtype_of(x))
    if (x == 0) | (not abs(x) < INF):
        return x, np.int32(0)
    return fraction, np.int32(exponent - format.mantissa if is_subnormal else exponent)


def ilogb(x: Any) -> Any:
    return np.int32(-(2**31)) if x == 0 else frexp(x)[1] - 1 if abs(x) < INF else np.int32(2**31 - 1)


def logb(x: Any) -> Any:
    return -INF if x == 0 else like(x, frexp(x)[1] - 1) if abs(x) < INF else abs(x)


@widens_half
def ldexp(x: Any, n: Any) -> Any:
    n = np.int32(min(max(n, -4096), 4096))
    if has_feature("scale"):
        return op("fscale", x, like(x, n))
    # The largest step comes last, so an earlier one rounds only if the result is zero anyway.
    last = _normal_exponent(n, x)
    middle = _normal_exponent(n - last, x)
    first = _normal_exponent(n - last - middle, x)
    return x * power_of_two(first, x) * power_of_two(middle, x) * power_of_two(last, x)


def _normal_exponent(n: Any, x: Any) -> Any:
    bias = format_of(x).bias
    return min(max(n, 1 - bias), bias)


def modf(x: Any) -> tuple[Any, Any]:
    whole = op("ftrunc", x)
    return copysign(0.0 if whole == x else x - whole, x), whole


def fract(x: Any) -> tuple[Any, Any]:
    whole = op("floor", x)
    if (x == 0) | (abs(x) == INF):
        return copysign(0.0, x), whole
    return at_most(x - whole, 1 - 2.0 ** -(format_of(x).mantissa + 1)), whole


@widens_half
def round(x: Any) -> Any:
    """Halves go away from zero. Adding a full half would carry the float just below it up to 1."""
    return op("ftrunc", x + copysign(0.5 - 2.0 ** -(format_of(x).mantissa + 2), x))


def nextafter(x: Any, y: Any) -> Any:
    if (x != x) | (y != y):
        return x + y
    if x == y:
        return y
    signed = format_of(x).signed
    result = bitcast(signed(bits_of(x) + (signed(1) if (x < y) == (x > 0) else signed(-1))), dtype_of(x))
    return copysign(bitcast(signed(1), dtype_of(x)), y) if x == 0 else result


def ulp(x: Any) -> Any:
    a = abs(x)
    above = nextafter(a, like(x, INF))
    return a if a == INF else a - nextafter(a, like(x, 0)) if above == INF else above - a


def nan(code: Any) -> Any:
    """The quiet NaN, as wide as the unsigned `code`, with that payload."""
    format = format_of(code)
    quiet = (4 * format.bias + 3) << format.mantissa - 1
    float_type = (np.float16, np.float32, np.float64)[format.size // 4]
    return bitcast(format.unsigned(code & (1 << format.mantissa) - 1 | quiet), float_type)


def fdim(x: Any, y: Any) -> Any:
    return 0.0 if x <= y else x - y


def maxmag(x: Any, y: Any) -> Any:
    return x if abs(x) > abs(y) else y if abs(y) > abs(x) else op("fmax", x, y)


def minmag(x: Any, y: Any) -> Any:
    return x if abs(x) < abs(y) else y if abs(y) < abs(x) else op("fmin", x, y)
