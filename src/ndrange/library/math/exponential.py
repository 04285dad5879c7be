"""Exponentials. Each splits its result as `2**n * (1 + p)`, with `p` a polynomial in what is left of the argument.

`n` is found by adding a constant so large that the sum has no fraction. That sum, `shifted`, holds the biased `n` in
its low bits, so no conversion to an integer is needed.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ndrange.language.primitives import bitcast, dtype_of, has_feature, op
from ndrange.library.math.base import (
    at_least,
    at_most,
    bits_of,
    fma,
    format_of,
    is_single,
    pick,
    polynomial,
    widens_half,
)
from ndrange.library.math.coefficients import EXP, EXP2, EXP10, EXPM1, LN_2, LOG2_10, LOG2_E, LOG10_2

SHIFT = {4: 1.5 * 2**23 + 2 * 127, 8: 1.5 * 2**52 + 2 * 1023}
# Beyond these powers of two every result is zero or infinite.
_LIMIT = {4: 160.0, 8: 1100.0}
_LOG2_E = 1 / math.log(2)
_LOG2_10 = math.log2(10)


@widens_half
def exp(x: Any) -> Any:
    if is_single(x) and has_feature("approx"):
        return _exp_in_hardware(x, LOG2_E[4])
    return _exp_in_base(x, _LOG2_E, pick(x, LN_2), EXP)


@widens_half
def exp2(x: Any) -> Any:
    if is_single(x) and has_feature("approx"):
        return op("approx_exp2", x)
    x = _clamp(x, pick(x, _LIMIT))
    shifted = x + pick(x, SHIFT)
    r = x - (shifted - pick(x, SHIFT))
    return scale(fma(polynomial(r, EXP2), r, 1.0), shifted)


@widens_half
def exp10(x: Any) -> Any:
    if is_single(x) and has_feature("approx"):
        return _exp_in_hardware(x, LOG2_10[4])
    return _exp_in_base(x, _LOG2_10, pick(x, LOG10_2), EXP10)


@widens_half
def expm1(x: Any) -> Any:
    result = expm1_bounded(at_most(at_least(x, -40.0), 89.0 if is_single(x) else 710.0))
    return x if abs(x) < 2.0**-60 else result


def expm1_bounded(x: Any) -> Any:
    """For `x` from -40 to just past overflow. A subnormal `x` loses a bit, and a zero its sign."""
    format = format_of(x)
    shifted, high, low = reduce(x)
    # Half of 2**n is finite even where 2**n is not.
    half = bitcast((bits_of(shifted) - (format.bias + 1)) << format.mantissa, dtype_of(x))
    result = fma(half, _expm1_reduced(high, low), half - 0.5)
    return result + result


def exp_of_sum(high: Any, low: Any) -> Any:
    """`exp(high + low)` within 1 ULP. `low` is at most 0.004, and is ignored where `high` alone decides the result."""
    bounded = _clamp(high, pick(high, _LIMIT) / _LOG2_E)
    shifted, r, correction = reduce(bounded)
    return scale(1 + _expm1_reduced(r, correction + (low if bounded == high else 0.0)), shifted)


def reduce(x: Any) -> tuple[Any, Any, Any]:
    """`shifted`, and `x - n log(2)` as an exact part and a small one."""
    shift, parts = pick(x, SHIFT), pick(x, LN_2)
    shifted = fma(x, _LOG2_E, shift)
    n = shifted - shift
    return shifted, fma(n, -parts[0], x), n * -parts[1]


def scale(x: Any, shifted: Any) -> Any:
    """`x * 2**n`, rounded once, for `x` near 1."""
    if has_feature("scale"):
        return op("fscale", x, shifted - pick(x, SHIFT))
    # Two factors, because 2**n itself may be out of range. The bits above the exponents are shifted out.
    format = format_of(x)
    both = bitcast(shifted, format.unsigned)
    first = both >> 1
    return x * bitcast(first << format.mantissa, dtype_of(x)) * bitcast((both - first) << format.mantissa, dtype_of(x))


def _clamp(x: Any, limit: float) -> Any:
    return at_most(at_least(x, -limit), limit)


def _expm1_reduced(high: Any, low: Any) -> Any:
    r = high + low
    return high + fma(r * r, polynomial(r, EXPM1), low)


def _exp_in_base(x: Any, log2_of_base: float, log_of_2: tuple[float, float], table: Any) -> Any:
    x = _clamp(x, pick(x, _LIMIT) / log2_of_base)
    shifted = fma(x, log2_of_base, pick(x, SHIFT))
    n = shifted - pick(x, SHIFT)
    r = fma(n, -log_of_2[1], fma(n, -log_of_2[0], x))
    return scale(fma(polynomial(r, table), r, 1.0), shifted)


def _exp_in_hardware(x: Any, log2_of_base: tuple[float, float]) -> Any:
    """`n` stays within the normal range, and the hardware takes all the rest, overflow and NaN included."""
    shift = 1.5 * 2**23 + 127
    shifted = op("fmin", op("fmax", fma(x, log2_of_base[0], shift), shift - 126), shift + 127)
    r = fma(x, log2_of_base[1], fma(x, log2_of_base[0], shift - shifted))
    return op("approx_exp2", r) * bitcast(bits_of(shifted) << 23, np.float32)
