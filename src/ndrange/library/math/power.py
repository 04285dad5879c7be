"""Powers, as `exp(y * log(x))` with the logarithm and the product held in two parts."""

from __future__ import annotations

from typing import Any

from ndrange.language.primitives import dtype_of, op
from ndrange.library.math.base import INF, NAN, bits_of, copysign, exact_product, fma, like, rint, widens_half
from ndrange.library.math.exponential import exp_of_sum
from ndrange.library.math.logarithm import log_as_sum


@widens_half
def pow(x: Any, y: Any) -> Any:
    if y == 2:  # mostly known at compile time, and then nothing else is left
        return x * x
    result = _power(abs(x), y)
    if (bits_of(x) < 0) | (result != result):
        is_whole = rint(y) == y
        if is_whole & (rint(0.5 * y) != 0.5 * y):
            result = copysign(result, x)
        if (not is_whole) & (x < 0) & (x > -INF):
            result = NAN
        if (y == 0) | (x == 1) | ((x == -1) & (abs(y) == INF)):
            result = 1.0
    return result


@widens_half
def powr(x: Any, y: Any) -> Any:
    return _power(x, y)


@widens_half
def pown(x: Any, n: Any) -> Any:
    if n == 2:
        return x * x
    result = _power(abs(x), *_as_sum(n, x))
    return 1.0 if n == 0 else copysign(result, x) if n & 1 != 0 else result


@widens_half
def rootn(x: Any, n: Any) -> Any:
    high, low = _as_sum(n, x)
    y = 1 / high
    result = _power(abs(x), y, y * fma(-y, low, fma(-y, high, 1.0)))
    return copysign(result, x) if n & 1 != 0 else NAN if (n == 0) | (x < 0) else result


def _power(x: Any, y: Any, y_low: Any = None) -> Any:
    """NaN for a negative `x`, and for 0**0, inf**0 and 1**inf."""
    log, log_low = log_as_sum(x)
    high, low = exact_product(y, log)
    if y_low is not None:
        low = fma(y_low, log, low)
    return exp_of_sum(high, fma(y, log_low, low))


def _as_sum(n: Any, x: Any) -> tuple[Any, Any]:
    """An integer as two floats like `x`."""
    high = like(x, n)
    return high, like(x, n - op("fptosi", high, dtype=dtype_of(n)))
