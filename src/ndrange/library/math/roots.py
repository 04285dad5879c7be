"""Cube roots and Euclidean lengths, free of overflow and underflow on the way."""

from __future__ import annotations

from typing import Any

from ndrange.language.primitives import bitcast, dtype_of, op
from ndrange.library.math.base import INF, copysign, fma, format_of, horner, is_single, like, sqrt, widens_half

# Of ((1 - e) ** (-1/3) - 1) / e
_SERIES = (1 / 3, 2 / 9, 14 / 81)


@widens_half
def cbrt(x: Any) -> Any:
    is_tiny = abs(x) < 2.0**-60
    a = abs(x) * 2.0**72 if is_tiny else abs(x)
    y = _rough_inverse_cbrt(a)
    square = y * y
    root = a * square
    root = fma(fma(-root * root, root, a), square * (1 / 3), root)
    return copysign(root * 2.0**-24 if is_tiny else root, x) if (a > 0) & (a < INF) else x


@widens_half
def rcbrt(x: Any) -> Any:
    is_tiny = abs(x) < 2.0**-60
    a = abs(x) * 2.0**72 if is_tiny else abs(x)
    y = _rough_inverse_cbrt(a)
    y = fma(y * (1 / 3), fma(-a * y, y * y, 1.0), y)
    return copysign(INF if a == 0 else 0.0 if a == INF else y * 2.0**24 if is_tiny else y, x)


@widens_half
def hypot(*sides: Any) -> Any:
    """Takes any number of sides, so it is also CUDA's `norm3d` and `norm4d`."""
    total, factor = _scaled_squares(sides)
    return sqrt(total) * factor[1]


@widens_half
def rhypot(*sides: Any) -> Any:
    total, factor = _scaled_squares(sides)
    return op("rsqrt", total) * factor[0]


def _rough_inverse_cbrt(a: Any) -> Any:
    """`a ** (-1/3)` to over half the precision. Dividing the bits by -3 gets within 4%; a series does the rest."""
    format = format_of(a)
    half_width = 4 * format.size
    third = (bitcast(a, format.unsigned) >> half_width) * (2**half_width // 3)
    y = bitcast(int((4 * format.bias / 3 - 0.068) * 2**format.mantissa) - third, dtype_of(a))
    for terms in (3,) if is_single(a) else (3, 2):
        error = fma(-a * y, y * y, 1.0)
        y = fma(y * error, horner(error, _SERIES[:terms]), y)
    return y


def _scaled_squares(sides: tuple[Any, ...]) -> tuple[Any, tuple[Any, Any]]:
    """The sum of the squares, after multiplying each side by a factor; then that factor and its reciprocal."""
    total = _squares(sides)
    large = 2.0 ** (3 * (format_of(total).bias + 1) // 4)
    factor = like(total, 1), like(total, 1)
    if not (total > 1 / large) & (total < INF):
        factor = (like(total, 1 / large), large) if total > 1 else (like(total, large), like(total, 1 / large))
        total = _squares(tuple([side * factor[0] for side in sides]))
        for side in sides:
            total = INF if abs(side) == INF else total
    return total, factor


def _squares(sides: tuple[Any, ...]) -> Any:
    total = sides[0] * sides[0]
    for side in sides[1:]:
        total = fma(side, side, total)
    return total
