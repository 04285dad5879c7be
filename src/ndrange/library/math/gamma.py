"""The gamma function and its logarithm: by recurrence near zero, and by Stirling's series and reflection beyond."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ndrange.library.math.base import (
    INF,
    NAN,
    at_most,
    bits_of,
    exact_product,
    fma,
    like,
    polynomial,
    rint,
    widens_half,
)
from ndrange.library.math.coefficients import GAMMA, STIRLING
from ndrange.library.math.exponential import exp_of_sum
from ndrange.library.math.logarithm import log, log1p, log_as_sum
from ndrange.library.math.trigonometric import sinpi

_NEAR = 12.0
_LAST_EXACT_FACTORIAL = 23.0
_STIRLING_FACTOR = math.sqrt(2 * math.pi / math.e)
_LOG_STIRLING_FACTOR = math.log(_STIRLING_FACTOR)


@widens_half
def tgamma(x: Any) -> Any:
    is_whole = rint(x) == x
    if is_whole & (x < 0):
        return NAN
    if abs(x) < (like(x, _LAST_EXACT_FACTORIAL + 1) if is_whole else _NEAR):
        product, excess = _recurrence(x)
        return product / (1 + excess) if x > 0.5 else 1 / fma(product, excess, product)
    a = at_most(abs(x), 200.0)
    high, low = _stirling(a)
    # The root of the power stays in range wherever the result does.
    half = like(x, -0.5) if x < 0 else 0.5
    root = exp_of_sum(half * high, half * low)
    factor = (math.pi / _STIRLING_FACTOR) / (a * sinpi(x)) if x < 0 else _STIRLING_FACTOR
    return root * factor * root


@widens_half
def lgamma(x: Any) -> Any:
    a = abs(x)
    if a < _NEAR:
        product, excess = _recurrence(x)
        if (x > 0.5) & (x < 2.5):  # around the zeros
            return log1p(((product - 1) - excess) / (1 + excess))
        return log(product / (1 + excess)) if x > 0.5 else -log(abs(fma(product, excess, product)))
    high, low = _stirling(a)
    result = high if high == INF else high + (low + _LOG_STIRLING_FACTOR)
    if x < 0:
        result = INF if rint(x) == x else -log(abs(a * sinpi(x)) * (1 / math.pi)) - result
    return result


def lgamma_r(x: Any) -> tuple[Any, Any]:
    """Also the sign of gamma, which OpenCL has as 0 at the poles."""
    if x > 0:
        sign = np.int32(1)
    elif (x == rint(x)) | (x != x):
        sign = np.int32(0)
    else:
        sign = np.int32(-1) if bits_of(sinpi(x)) < 0 else np.int32(1)
    return lgamma(x), sign


def _recurrence(x: Any) -> tuple[Any, Any]:
    """With `r` the distance to the nearest integer: the factors that lead to `1 + r`, and `1 / gamma(1 + r) - 1`.

    Above a half they are `(x - 1) (x - 2) ... (1 + r)`, and otherwise `x (x + 1) ... r`. Each factor is exact.
    """
    n = rint(x)
    r = x - n
    product, factor = (like(x, 1), 1 + r) if x > 0.5 else (x if n == 0 else r, r - 1)
    step = like(x, 1) if x > 0.5 else -1.0
    for _ in range(np.int32(n - 1 if x > 0.5 else -n)):
        product *= factor
        factor += step
    return product, r * polynomial(r, GAMMA)


def _stirling(a: Any) -> tuple[Any, Any]:
    """`log(gamma(a) / _STIRLING_FACTOR)` in two parts."""
    log_high, log_low = log_as_sum(a)
    high, low = exact_product(a - 0.5, log_high - 1)
    inverse = 1 / a
    return high, fma(inverse, polynomial(inverse * inverse, STIRLING), fma(a - 0.5, log_low, low))
