"""Products and lengths of float vectors, which are tuples. Lengths neither overflow nor underflow on the way."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ndrange.language.primitives import dtype_of, op

Vector = tuple[Any, ...]

# By the size of the float: the least sum of squares that has lost no digits, and the factors that bring a vector whose
# sum is below that, or has overflowed, into range.
_RANGES = {4: (2.0**-100, 2.0**100, 2.0**-66), 8: (2.0**-960, 2.0**800, 2.0**-514)}


def dot(a: Vector, b: Vector) -> Any:
    total = op("fmul", a[0], b[0], contract=True)
    for x, y in zip(a[1:], b[1:], strict=True):
        total = op("fadd", op("fmul", x, y, contract=True), total, contract=True)
    return total


def cross(a: Vector, b: Vector) -> Vector:
    """A fourth lane, if there is one, is zero."""
    product = (a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])
    return product if len(a) == 3 else (*product, dtype_of(a[0]).type(0))


def length(v: Vector) -> Any:
    if len(v) == 1:
        return abs(v[0])
    if dtype_of(v[0]).itemsize == 2:
        return np.float16(fast_length(_widened(v)))
    squares = dot(v, v)
    if _in_range(squares):
        return op("sqrt", squares)
    factor = _factor(squares)
    return fast_length(_scaled(v, factor)) / factor


def distance(a: Vector, b: Vector) -> Any:
    return length(_difference(a, b))


def normalize(v: Vector) -> Vector:
    """A zero vector stays as it is. Beside infinite lanes, which count as 1, the others count as 0."""
    if dtype_of(v[0]).itemsize == 2:
        return tuple(np.float16(x) for x in normalize(_widened(v)))
    squares = dot(v, v)
    if not _in_range(squares):
        v = _scaled(v, _factor(squares))
        if dot(v, v) == math.inf:
            v = tuple(op("copysign", dtype_of(x).type(abs(x) == math.inf), x) for x in v)
    return fast_normalize(v)


def fast_length(v: Vector) -> Any:
    return op("sqrt", dot(v, v))


def fast_distance(a: Vector, b: Vector) -> Any:
    return fast_length(_difference(a, b))


def fast_normalize(v: Vector) -> Vector:
    squares = dot(v, v)
    return _scaled(v, 1 if squares == 0 else op("rsqrt", squares))


def _in_range(squares: Any) -> Any:
    return (squares >= _RANGES[dtype_of(squares).itemsize][0]) & (squares < math.inf)


def _factor(squares: Any) -> Any:
    type = dtype_of(squares)
    _, enlarge, shrink = _RANGES[type.itemsize]
    return type.type(enlarge) if squares < 1 else type.type(shrink)


def _scaled(v: Vector, factor: Any) -> Vector:
    return tuple(x * factor for x in v)


def _difference(a: Vector, b: Vector) -> Vector:
    return tuple(x - y for x, y in zip(a, b, strict=True))


def _widened(v: Vector) -> Vector:
    return tuple(np.float32(x) for x in v)
