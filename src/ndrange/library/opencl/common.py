"""OpenCL's common functions, and `bitselect`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ndrange.language.primitives import bitcast, dtype_of, op

_UNSIGNED = {1: np.uint8, 2: np.uint16, 4: np.uint32, 8: np.uint64}
_DEGREES_PER_RADIAN = 180 / math.pi
_RADIANS_PER_DEGREE = math.pi / 180


def degrees(angle: Any) -> Any:
    return angle * _DEGREES_PER_RADIAN


def radians(angle: Any) -> Any:
    return angle * _RADIANS_PER_DEGREE


def mix(x: Any, y: Any, part: Any) -> Any:
    return op("fadd", x, op("fmul", y - x, part, contract=True), contract=True)


def step(edge: Any, x: Any) -> Any:
    return dtype_of(x).type(0 if x < edge else 1)


def smoothstep(low: Any, high: Any, x: Any) -> Any:
    t = op("fmin", op("fmax", (x - low) / (high - low), 0.0), 1.0)
    return t * t * (3 - 2 * t)


def sign(x: Any) -> Any:
    """Zeros keep their sign, and NaN gives zero."""
    magnitude = dtype_of(x).type(0 if x == 0 else 1)
    return op("copysign", magnitude, x) if x == x else dtype_of(x).type(0)


def bitselect(if_clear: Any, if_set: Any, mask: Any) -> Any:
    bits = _UNSIGNED[dtype_of(mask).itemsize]
    base = bitcast(if_clear, bits)
    changes = op("and", op("xor", base, bitcast(if_set, bits)), bitcast(mask, bits))
    return bitcast(op("xor", base, changes), dtype_of(mask))
