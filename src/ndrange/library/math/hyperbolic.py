"""Hyperbolic functions and their inverses."""

from __future__ import annotations

import math
from typing import Any

from ndrange.language.primitives import has_feature, op
from ndrange.library.math.base import (
    at_most,
    bits_of,
    copysign,
    divide_roughly,
    fma,
    horner,
    is_single,
    like,
    pick,
    polynomial,
    power_of_two,
    sqrt,
    widens_half,
)
from ndrange.library.math.coefficients import EXPM1, TANH
from ndrange.library.math.exponential import SHIFT, expm1_bounded, reduce, scale
from ndrange.library.math.logarithm import log1p

_LN_2 = math.log(2)
# From here on, 1 is negligible beside the square.
_LARGE = 2.0**28


@widens_half
def sinh(x: Any) -> Any:
    return copysign(_half_sum(abs(x), -1.0), x)


@widens_half
def cosh(x: Any) -> Any:
    return _half_sum(abs(x), 1.0)


@widens_half
def tanh(x: Any) -> Any:
    if is_single(x) and has_feature("approx"):
        growth = op("approx_exp2", at_most(abs(x), 10.0) * (2 / _LN_2))
        far = fma(divide_roughly(1.0, growth + 1), -2.0, 1.0)
        near = fma(x * x * x, polynomial(x * x, TANH), x)
        return copysign(near if abs(x) < 0.6 else far, x)
    growth = expm1_bounded(2 * at_most(abs(x), 20.0))
    return copysign(growth / (growth + 2), x)


@widens_half
def asinh(x: Any) -> Any:
    square = x * x
    return copysign(_log_of_double(abs(x), abs(x) + square / (1 + sqrt(1 + square))), x)


@widens_half
def acosh(x: Any) -> Any:
    excess = x - 1
    return _log_of_double(x, excess + sqrt(fma(excess, abs(excess), 2 * excess)))


@widens_half
def atanh(x: Any) -> Any:
    return copysign(0.5 * log1p(2 * abs(x) / (1 - abs(x))), x)


def _half_sum(x: Any, sign: float) -> Any:
    """`(exp(x) + sign * exp(-x)) / 2` without a division, from the even and odd parts of one polynomial."""
    shifted, high, low = reduce(at_most(x, 90.0 if is_single(x) else 711.0))
    r, terms = high + low, pick(x, EXPM1)
    square = r * r
    even, odd = square * horner(square, terms[::2]), fma(r * square, horner(square, terms[1::2]), r)
    n = op("smin", bits_of(shifted) - bits_of(like(x, pick(x, SHIFT))), 32)
    other = power_of_two(-2 * n, x)
    of_even, of_odd = fma(other, sign, 1.0), fma(other, -sign, 1.0)
    return scale(of_even + fma(of_odd, odd, of_even * even), shifted - 1)


def _log_of_double(x: Any, excess: Any) -> Any:
    """`log(1 + excess)`, where `excess` tends to `2 x` but may overflow on the way."""
    is_large = x > _LARGE
    return log1p(x - 1 if is_large else excess) + (like(x, _LN_2) if is_large else 0.0)
