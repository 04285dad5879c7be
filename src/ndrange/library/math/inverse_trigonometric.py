"""Arc sine, arc cosine and arc tangent, in radians and in half turns."""

from __future__ import annotations

import math
from typing import Any

from ndrange.library.math.base import (
    at_least,
    at_most,
    bits_of,
    copysign,
    divide_closely,
    fma,
    like,
    polynomial,
    sqrt,
    widens_half,
)
from ndrange.library.math.coefficients import ASIN, ATAN


def _in_both_units(angle: Any) -> tuple[Any, Any]:
    """Make two functions of `angle`, whose first argument is the size of a half turn."""
    return widens_half(lambda *sides: angle(math.pi, *sides)), widens_half(lambda *sides: angle(1.0, *sides))


def _asin(half_turn: float, x: Any) -> Any:
    angle = _folded_asin(half_turn, x)
    return copysign(fma(angle, -2.0, half_turn / 2) if abs(x) > 0.5 else angle, x)


def _acos(half_turn: float, x: Any) -> Any:
    angle = copysign(_folded_asin(half_turn, x), x)
    return fma(angle, 2.0, like(x, half_turn) if x < 0 else 0.0) if abs(x) > 0.5 else half_turn / 2 - angle


def _folded_asin(half_turn: float, x: Any) -> Any:
    """`asin(|x|)` up to a half, and `acos(|x|) / 2` beyond."""
    is_far = abs(x) > 0.5
    square = fma(abs(x), -0.5, 0.5) if is_far else x * x
    root = sqrt(square)
    s = root if is_far else abs(x)
    return _from_radians(half_turn, fma(s * square, polynomial(square, ASIN), s))


def _atan(half_turn: float, x: Any) -> Any:
    angle = _small_atan(half_turn, divide_closely(at_most(abs(x), 1.0), at_most(at_least(abs(x), 1.0), 2.0**60)))
    return copysign(half_turn / 2 - angle if abs(x) > 1 else angle, x)


def _atan2(half_turn: float, y: Any, x: Any) -> Any:
    is_steep = abs(y) > abs(x)
    angle = _small_atan(half_turn, abs((x if is_steep else y) / (y if is_steep else x)))
    if abs(x) == abs(y):
        angle = like(x, 0) if x == 0 else half_turn / 4
    if is_steep:
        angle = half_turn / 2 - copysign(angle, x)
    elif bits_of(x) < 0:
        angle = half_turn - angle
    return copysign(angle, y)


def _small_atan(half_turn: float, t: Any) -> Any:
    square = t * t
    return _from_radians(half_turn, fma(t * square, polynomial(square, ATAN), t))


def _from_radians(half_turn: float, angle: Any) -> Any:
    return angle if half_turn == math.pi else angle * (half_turn / math.pi)


asin, asinpi = _in_both_units(_asin)
acos, acospi = _in_both_units(_acos)
atan, atanpi = _in_both_units(_atan)
atan2, atan2pi = _in_both_units(_atan2)
