"""Bessel functions of integer order. Where they oscillate, the error is small beside their amplitude."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ndrange.library.math import coefficients
from ndrange.library.math.base import INF, at_most, bits_of, copysign, fma, like, polynomial, sqrt, widens_half
from ndrange.library.math.exponential import exp_of_sum
from ndrange.library.math.logarithm import log
from ndrange.library.math.trigonometric import sincos

_ROOT_PI = math.sqrt(math.pi)


@widens_half
def j0(x: Any) -> Any:
    if abs(x) < 2:
        return polynomial(x * x, coefficients.J0)
    return _waves(abs(x), coefficients.BESSEL_U0, coefficients.BESSEL_V0)[0]


@widens_half
def j1(x: Any) -> Any:
    if abs(x) < 2:
        return x * polynomial(x * x, coefficients.J1)
    return copysign(1.0, x) * _waves(abs(x), coefficients.BESSEL_U1, coefficients.BESSEL_V1)[0]


@widens_half
def y0(x: Any) -> Any:
    if x < 2:
        return fma(polynomial(x * x, coefficients.J0) * (2 / math.pi), log(x), polynomial(x * x, coefficients.Y0))
    return _waves(x, coefficients.BESSEL_U0, coefficients.BESSEL_V0)[1]


@widens_half
def y1(x: Any) -> Any:
    if x < 2:
        regular = fma(polynomial(x * x, coefficients.J1) * (2 / math.pi), log(x), polynomial(x * x, coefficients.Y1))
        return -INF if x == 0 else fma(x, regular, (-2 / math.pi) / x)
    return _waves(x, coefficients.BESSEL_U1, coefficients.BESSEL_V1)[1]


def jn(n: Any, x: Any) -> Any:
    """The order comes first, as in C."""
    result = _first_kind(x, abs(np.int64(n)))
    return -result if (n & 1 != 0) & ((n < 0) != (bits_of(x) < 0)) else result


def yn(n: Any, x: Any) -> Any:
    result = _second_kind(x, abs(np.int64(n)))
    return -result if (n & 1 != 0) & (n < 0) else result


@widens_half
def cyl_bessel_i0(x: Any) -> Any:
    return polynomial(x * x, coefficients.I0) if abs(x) < 8 else _growth(abs(x), coefficients.I0_LARGE)


@widens_half
def cyl_bessel_i1(x: Any) -> Any:
    return x * polynomial(x * x, coefficients.I1) if abs(x) < 8 else copysign(_growth(abs(x), coefficients.I1_LARGE), x)


def _waves(x: Any, u_table: Any, v_table: Any) -> tuple[Any, Any]:
    """The functions of the first and second kind."""
    sine, cosine = sincos(x)
    t, amplitude = 4 / x - 1, (1 / _ROOT_PI) / sqrt(x)
    u, v = polynomial(t, u_table), polynomial(t, v_table)
    if x == INF:
        return amplitude, amplitude
    return amplitude * fma(u, cosine, v * sine), amplitude * fma(u, sine, -v * cosine)


def _growth(x: Any, table: Any) -> Any:
    x = at_most(x, 800.0)
    root = exp_of_sum(0.5 * x, like(x, 0))
    return root * (polynomial(16 / x - 1, table) / sqrt(x)) * root


def _climb(x: Any, order: Any, current: Any, following: Any) -> Any:
    """Go up from orders 0 and 1 by the recurrence that both kinds obey."""
    for k in range(1, order + 1):
        if not abs(current) < INF:
            break
        current, following = following, fma(like(x, 2 * k) / x, following, -current)
    return current


@widens_half
def _first_kind(x: Any, order: Any) -> Any:
    """Climbing is stable only while the order is below `x`. The ratios above that are found from the top down."""
    a = abs(x)
    stable = np.int64(a) if a < like(x, order) else order
    result, ratio = _climb(a, stable, j0(a), j1(a)), like(x, 0)
    if stable < order:
        for k in range(order + 20 + 3 * np.int64(sqrt(like(x, order))), stable, -1):
            ratio = a / fma(-a, ratio, like(x, 2 * k))
            result = result * ratio if k <= order else result
    return result


@widens_half
def _second_kind(x: Any, order: Any) -> Any:
    return _climb(x, order, y0(x), y1(x))
