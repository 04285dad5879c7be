"""The error function, its complements and inverses, and the normal distribution."""

from __future__ import annotations

from typing import Any

from ndrange.library.math.base import (
    INF,
    at_most,
    copysign,
    divide_roughly,
    exact_product,
    fma,
    is_single,
    polynomial,
    sqrt,
    widens_half,
)
from ndrange.library.math.coefficients import ERF, ERFCX, ERFINV, ERFINV_TAIL
from ndrange.library.math.exponential import exp_of_sum, expm1_bounded
from ndrange.library.math.logarithm import log


@widens_half
def erf(x: Any) -> Any:
    """As `1 - exp(-t)` with a polynomial `t`: one formula for all arguments, so that no lane waits for another."""
    a = at_most(abs(x), 4.0 if is_single(x) else 6.0)
    return copysign(expm1_bounded(fma(-a, polynomial(a, ERF), -a)), x)


@widens_half
def erfc(x: Any) -> Any:
    tail = exp_of_sum(*exact_product(-x, x)) * 0.5 / _half_inverse_erfcx(abs(x))
    return 2 - tail if x < 0 else tail


@widens_half
def erfcx(x: Any) -> Any:
    result = 0.5 / _half_inverse_erfcx(abs(x))
    if x < 0:
        result = fma(exp_of_sum(*exact_product(x, x)), 2.0, -result)
    return result


@widens_half
def normcdf(x: Any) -> Any:
    tail = exp_of_sum(*exact_product(-0.5 * x, x)) * 0.25 / _half_inverse_erfcx(abs(x) * 0.5**0.5)
    return tail if x < 0 else 1 - tail


@widens_half
def erfinv(x: Any) -> Any:
    return _inverse(x, fma(-x, x, 1.0))


@widens_half
def erfcinv(x: Any) -> Any:
    return _inverse(1 - x, x * (2 - x))


@widens_half
def normcdfinv(x: Any) -> Any:
    return _inverse(2 * x - 1, 4 * x * (1 - x)) * 2**0.5


def _half_inverse_erfcx(a: Any) -> Any:
    """`0.5 / erfcx(a)`, which is nearly linear, and is finite for all finite `a`."""
    return fma(a, polynomial(fma(divide_roughly(1.0, at_most(a, 2.0**60) + 3), -6.0, 1.0), ERFCX), 0.5)


def _inverse(x: Any, complement: Any) -> Any:
    """`erfinv(x)`, given an accurate `1 - x**2`."""
    w = -log(complement)
    result = x * polynomial(w - 3, ERFINV)
    if w > 6:
        result = copysign(sqrt(w) * (1.0 if w == INF else polynomial(log(w) - 4, ERFINV_TAIL)), x)
    return result
