"""Tests and comparisons of floats of any width."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ndrange.language.primitives import op
from ndrange.library.math.base import bits_of, format_of


def isnan(x: Any) -> Any:
    return x != x


def isinf(x: Any) -> Any:
    return abs(x) == math.inf


def isfinite(x: Any) -> Any:
    return abs(x) < math.inf


def isnormal(x: Any) -> Any:
    return isfinite(x) & (abs(x) >= format_of(x).smallest_normal)


def signbit(x: Any) -> Any:
    return bits_of(x) < 0


def islessgreater(a: Any, b: Any) -> Any:
    return (a < b) | (a > b)


def isordered(a: Any, b: Any) -> Any:
    return (a == a) & (b == b)


def isunordered(a: Any, b: Any) -> Any:
    return (a != a) | (b != b)


def minimum(a: Any, b: Any) -> Any:
    """IEEE 754's: NaN if either is, and -0 is less than +0."""
    if a == b:
        return a if signbit(a) else b
    return a + b if isunordered(a, b) else op("fmin", a, b)


def maximum(a: Any, b: Any) -> Any:
    return -minimum(-a, -b)


def in_classes(x: Any, classes: int) -> Any:
    """`classes` has a bit for signalling NaN, one for quiet NaN, then one for each class from -infinity upwards."""
    rank = np.int32(x != 0) + np.int32(abs(x) >= format_of(x).smallest_normal) + np.int32(isinf(x))
    bit = 5 - rank if signbit(x) else 6 + rank
    if x != x:
        bit = np.int32(bits_of(x) & (1 << format_of(x).mantissa - 1) != 0)
    return (np.int32(classes) >> bit) & 1 != 0
