"""Logarithms. Each splits its argument as `2**e * (1 + f)` with a small `f`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ndrange.language.primitives import bitcast, dtype_of
from ndrange.library.math.base import (
    INF,
    NAN,
    bits_of,
    copysign,
    divide_roughly,
    exact_product,
    exact_sum,
    fma,
    format_of,
    horner,
    is_single,
    like,
    pick,
    polynomial,
    widens_half,
)
from ndrange.library.math.coefficients import LN_2, LOG1P, LOG10_2, LOG_RATIO

_LN_2 = math.log(2)
_LOG10_E = math.log10(math.e)


@widens_half
def log(x: Any) -> Any:
    f, e = _split(x, 0.75)
    return fma(e, _LN_2, _log1p_reduced(f))


@widens_half
def log2(x: Any) -> Any:
    f, e = _split(x, 0.75)
    return fma(_log1p_reduced(f), 1 / _LN_2, e)


@widens_half
def log10(x: Any) -> Any:
    f, e = _split(x, 0.75)
    high, low = pick(x, LOG10_2)
    a, b = _log1p_tail(f)
    return fma(e, high, fma(f, _LOG10_E, fma(a * _LOG10_E, b, e * low)))


@widens_half
def log1p(x: Any) -> Any:
    rounded = 1 + x
    exponent = (bits_of(rounded) - bits_of(like(x, 0.75))) & -(1 << format_of(x).mantissa)
    # f = x / 2**e + (1 / 2**e - 1) is exact wherever it matters. Four times 1 / 2**e is never subnormal.
    scaled = bitcast(bits_of(x) - exponent, dtype_of(x))
    four = bitcast(bits_of(like(x, 4.0)) - exponent, dtype_of(x))
    result = fma(_exponent_as_float(exponent), _LN_2, _log1p_reduced(scaled + fma(four, 0.25, -1.0)))
    return copysign(result, x) if _is_positive_normal(rounded) else _special_logarithm(rounded)


def log_as_sum(x: Any) -> tuple[Any, Any]:
    """`log(x)` with about 7 (float32) or 11 (float64) more bits. The second part is junk unless the first is finite."""
    f, e = _split(x, 0.5**0.5)
    # log(1 + f) = s + s**3 P(s**2) with s = 2 f / (2 + f)
    reciprocal = divide_roughly(1.0, fma(f, 0.5, 1.0))
    s = f * reciprocal
    s_low = fma(-0.5 * s, f, f - s) * reciprocal
    square, square_low = exact_product(s, s)
    if is_single(x):
        cubic, small = s * square * polynomial(square, LOG_RATIO), s_low
    else:
        factor, factor_low = exact_sum(LOG_RATIO[8][0], square * horner(square, LOG_RATIO[8][1:]))
        cube, cube_low = exact_product(s, square)
        cubic, cubic_low = exact_product(cube, factor)
        small = s_low + fma(fma(s, square_low, cube_low), factor, fma(cube, factor_low, cubic_low))
    head, head_low = exact_sum(s, cubic)
    ln_2, ln_2_low = pick(x, LN_2)
    high = fma(e, ln_2, head)
    low = fma(e, ln_2_low, head_low + fma(0.25 * square, s_low, small))
    return high, (fma(e, ln_2, -high) + head) + low


def _log1p_reduced(f: Any) -> Any:
    return fma(*_log1p_tail(f), f)


def _log1p_tail(f: Any) -> tuple[Any, Any]:
    """Two factors of `log(1 + f) - f`. In float64 a division is cheaper than the twelve terms that it saves."""
    if is_single(f):
        return f * f, polynomial(f, LOG1P)
    minus_half = -0.5 * f
    s = f / (1 - minus_half)
    square = s * s
    return s, fma(square, polynomial(square, LOG_RATIO), minus_half)


def _split(x: Any, least: float) -> tuple[Any, Any]:
    """`f` and `e`, with `1 + f` from `least` to twice that. Where the logarithm is not finite, `e` is its value."""
    f, e = _split_normal(x, least)
    if not _is_positive_normal(x):
        mantissa = format_of(x).mantissa
        f, e = _split_normal(x * 2.0**mantissa, least)
        e = e - mantissa if (x > 0) & (x < INF) else _special_logarithm(x)
    return f, e


def _split_normal(x: Any, least: float) -> tuple[Any, Any]:
    origin = bits_of(like(x, least))
    distance = bits_of(x) - origin
    fraction = bitcast((distance & ((1 << format_of(x).mantissa) - 1)) + origin, dtype_of(x))
    return fraction - 1, _exponent_as_float(distance)


def _exponent_as_float(bits: Any) -> Any:
    """What stands above the mantissa, as a signed number. Few SIMD units shift or convert signed 64-bit integers."""
    if is_single(bits):
        return np.float32(bits >> 23)
    biased = bitcast(bits, np.uint64) >> 52 ^ bitcast(np.float64(2.0**52 + 2048), np.uint64)
    return bitcast(biased, np.float64) - (2.0**52 + 2048)


def _is_positive_normal(x: Any) -> Any:
    format = format_of(x)
    return bitcast(x, format.unsigned) - (1 << format.mantissa) < 2 * format.bias << format.mantissa


def _special_logarithm(x: Any) -> Any:
    return -INF if x == 0 else x if x > 0 else NAN
