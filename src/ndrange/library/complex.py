"""Functions of complex numbers, each given and returned as its real and imaginary parts."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ndrange.language.primitives import dtype_of

Pair = tuple[Any, Any]

_MAX_MULTIPLIED_POWER = 100


def divide(a: Any, b: Any, c: Any, d: Any) -> Pair:
    """Smith's method: dividing through by the larger part of the divisor avoids needless overflow."""
    if c == 0 and d == 0:
        return a / abs(c), b / abs(c)
    if abs(c) < abs(d):
        a, b, c, d = b, -a, d, -c
    ratio = d / c
    scale = c + d * ratio
    return (a + b * ratio) / scale, (b - a * ratio) / scale


def power(a: Any, b: Any, c: Any, d: Any) -> Pair:
    one, zero = dtype_of(a).type(1), dtype_of(a).type(0)
    if a == 0 and b == 0 and (c != 0 or d != 0):
        return (zero, zero) if c > 0 else (zero + math.nan, zero + math.nan)
    if d != 0 or c != np.floor(c) or abs(c) >= _MAX_MULTIPLIED_POWER:
        size, angle = log(a, b)
        return exp(c * size - d * angle, c * angle + d * size)
    x, y, count = one, zero, int(abs(c))
    while count:
        if count & 1:
            x, y = x * a - y * b, x * b + y * a
        a, b = a * a - b * b, 2 * a * b
        count >>= 1
    return divide(one, zero, x, y) if c < 0 else (x, y)


def sqrt(a: Any, b: Any) -> Pair:
    if math.isinf(b):
        return abs(b), b
    if a == 0 and b == 0:
        return abs(a), b
    # Scaling by an even power of two keeps the sum from overflowing and the halving from losing bits.
    large = max(abs(a), abs(b)) > 1
    shrink, grow = (0.25, 2.0) if large else (2.0**60, 2.0**-30)
    x, y = a * shrink, b * shrink
    major = math.sqrt((abs(x) + math.hypot(x, y)) / 2) * grow
    minor = abs(b) / (2 * major)
    return (minor, math.copysign(major, b)) if a < 0 else (major, math.copysign(minor, b))


def exp(a: Any, b: Any) -> Pair:
    if b == 0:
        return math.exp(a), b
    if a == -math.inf and not math.isfinite(b):
        return 0, 0
    # A large size goes in two halves, since it may overflow where its product with a sine does not.
    size = math.exp(a / 2 if a > 64 else a)
    rest = size if a > 64 else 1
    return size * math.cos(b) * rest, size * math.sin(b) * rest


def log(a: Any, b: Any) -> Pair:
    major, minor = np.maximum(abs(a), abs(b)), np.minimum(abs(a), abs(b))
    if 0.5 <= major <= 1.5:
        size = math.log1p((major - 1) * (major + 1) + minor * minor) / 2
    elif major > 2.0**60:
        size = math.log(math.hypot(a / 2, b / 2)) + math.log(2)
    else:
        size = math.log(math.hypot(a, b))
    return size, math.atan2(b, a)


def log2(a: Any, b: Any) -> Pair:
    size, angle = log(a, b)
    return size / math.log(2), angle / math.log(2)


def log10(a: Any, b: Any) -> Pair:
    size, angle = log(a, b)
    return size / math.log(10), angle / math.log(10)


def sinh(a: Any, b: Any) -> Pair:
    return math.sinh(a) * math.cos(b), b if b == 0 else math.cosh(a) * math.sin(b)


def cosh(a: Any, b: Any) -> Pair:
    return math.cosh(a) * math.cos(b), (math.copysign(1, a) * b if b == 0 else math.sinh(a) * math.sin(b))


def tanh(a: Any, b: Any) -> Pair:
    """From the real functions' addition formula, which stays finite for large `a`."""
    if math.isinf(a) and not math.isfinite(b):
        return math.copysign(1, a), 0
    if b == 0:
        return math.tanh(a), b
    t, u, secant = math.tanh(a), math.tan(b), 1 / math.cosh(a)
    scale = 1 + (t * u) * (t * u)
    return t * (1 + u * u) / scale, u / scale * secant * secant


def sin(a: Any, b: Any) -> Pair:
    x, y = sinh(-b, a)
    return y, -x


def cos(a: Any, b: Any) -> Pair:
    return cosh(-b, a)


def tan(a: Any, b: Any) -> Pair:
    x, y = tanh(-b, a)
    return y, -x


def _is_huge(a: Any, b: Any) -> Any:
    """Whether products of the roots below could overflow. There, `z + sqrt(z * z - 1)` is `2 * z`."""
    return abs(a) > 2.0**60 or abs(b) > 2.0**60


def _log_of_twice(a: Any, b: Any) -> Any:
    return math.log(math.hypot(a / 2, b / 2)) + math.log(4)


# The inverse functions follow W. Kahan, "Branch Cuts for Complex Elementary Functions", 1987.
def asin(a: Any, b: Any) -> Pair:
    if _is_huge(a, b):
        return math.atan2(a, abs(b)), math.copysign(_log_of_twice(a, b), b)
    (p, q), (r, s) = sqrt(1 - a, -b), sqrt(1 + a, b)
    return a if a == 0 else math.atan2(a, p * r - q * s), math.asinh(p * s - q * r)


def acos(a: Any, b: Any) -> Pair:
    if _is_huge(a, b):
        return math.atan2(abs(b), a), -math.copysign(_log_of_twice(a, b), b)
    (p, q), (r, s) = sqrt(1 - a, -b), sqrt(1 + a, b)
    return dtype_of(a).type(math.pi / 2) if a == 0 else 2 * math.atan2(p, r), math.asinh(r * q - s * p)


def acosh(a: Any, b: Any) -> Pair:
    x, y = acos(a, b)
    return abs(y), b if math.isnan(b) else math.copysign(x, b)


def asinh(a: Any, b: Any) -> Pair:
    x, y = asin(-b, a)
    return y, -x


def atanh(a: Any, b: Any) -> Pair:
    x, y = abs(a), abs(b)
    if _is_huge(x, y):
        half = math.hypot(x / 2, y / 2)
        real = dtype_of(a).type(0) if math.isinf(half) else x / 4 / half / half
        angle = dtype_of(b).type(math.nan if math.isnan(half) or math.isnan(b) else math.pi / 2)
        return math.copysign(real, a), math.copysign(angle, b)
    if x == 1 and y < 2.0**-40:  # where the square of `y` may vanish
        real, angle = (math.log(2) - math.log(y)) / 2, math.atan2(2 * y, -y * y) / 2
    else:
        real, angle = (
            math.log1p(4 * x / ((1 - x) * (1 - x) + y * y)) / 4,
            math.atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2,
        )
    return a if a == 0 else math.copysign(real, a), b if y == 0 and x <= 1 else math.copysign(angle, b)


def atan(a: Any, b: Any) -> Pair:
    x, y = atanh(-b, a)
    return y, -x


def rect(radius: Any, angle: Any) -> Pair:
    """Zero times anything is zero here, and an infinite radius stays infinite."""
    if angle == 0:
        return radius, radius * angle if math.isfinite(radius) else angle if radius != -math.inf else -angle
    if not math.isfinite(angle) and (radius == 0 or math.isinf(radius)):
        return abs(radius), abs(radius) * 0
    return radius * math.cos(angle), radius * math.sin(angle)
