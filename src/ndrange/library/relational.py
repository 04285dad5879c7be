"""Tests and comparisons of floats of any width."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ndrange.language.primitives import bitcast, dtype_of, op

_SIGNED = {2: np.int16, 4: np.int32, 8: np.int64}
_SMALLEST_NORMAL = {2: 2.0**-14, 4: 2.0**-126, 8: 2.0**-1022}
_QUIET_BIT = {2: 1 << 9, 4: 1 << 22, 8: 1 << 51}


def isnan(x: Any) -> Any:
    return x != x


def isinf(x: Any) -> Any:
    return abs(x) == math.inf


def isfinite(x: Any) -> Any:
    return abs(x) < math.inf


def isnormal(x: Any) -> Any:
    return isfinite(x) & (abs(x) >= _SMALLEST_NORMAL[dtype_of(x).itemsize])


def signbit(x: Any) -> Any:
    return _bits(x) < 0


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
    rank = np.int32(x != 0) + np.int32(abs(x) >= _SMALLEST_NORMAL[dtype_of(x).itemsize]) + np.int32(isinf(x))
    bit = 5 - rank if signbit(x) else 6 + rank
    if x != x:
        bit = np.int32(_bits(x) & _QUIET_BIT[dtype_of(x).itemsize] != 0)
    return (np.int32(classes) >> bit) & 1 != 0


def _bits(x: Any) -> Any:
    return bitcast(x, _SIGNED[dtype_of(x).itemsize])
