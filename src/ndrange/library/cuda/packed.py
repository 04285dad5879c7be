"""Arithmetic on the halves or bytes of a 32-bit word. `code` is the NumPy code of one part."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ndrange.language.primitives import dtype_of, has_feature, op
from ndrange.library.cuda.hardware import instruction

OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "min": lambda a, b: min(a, b),
    "max": lambda a, b: max(a, b),
    "distance": lambda a, b: abs(a - b),
    "half_sum": lambda a, b: (a + b) >> 1,
    "mean": lambda a, b: (a + b + 1 if a + b >= 0 else a + b) >> 1,  # Halves go away from zero.
    "eq": lambda a, b: a == b,
    "ne": lambda a, b: a != b,
    "lt": lambda a, b: a < b,
    "le": lambda a, b: a <= b,
    "gt": lambda a, b: a > b,
    "ge": lambda a, b: a >= b,
}
_SHIFTS = {1: (0, 8, 16, 24), 2: (0, 16)}
_PTX_TYPES = {"i": ".s32", "u": ".u32"}


def wrapped(a: Any, b: Any, operation: str, code: str) -> Any:
    return _joined(_apply(a, b, operation, code), code)


def saturated(a: Any, b: Any, operation: str, code: str) -> Any:
    limits = np.iinfo(code)
    return _joined(tuple(min(max(part, limits.min), limits.max) for part in _apply(a, b, operation, code)), code)


def flag(a: Any, b: Any, comparison: str, code: str) -> Any:
    return _joined(tuple(1 if holds else 0 for holds in _apply(a, b, comparison, code)), code)


def mask(a: Any, b: Any, comparison: str, code: str) -> Any:
    return flag(a, b, comparison, code) * ((1 << 8 * np.dtype(code).itemsize) - 1)


def total(a: Any, b: Any, operation: str, code: str) -> Any:
    result = np.int32(0)
    for part in _apply(a, b, operation, code):
        result += part
    return result


def dot4(a: Any, b: Any, c: Any) -> Any:
    """In this and `dot2`, the parts of each word have that word's sign."""
    if has_feature("ptx"):
        return instruction("dp4a" + _PTX_TYPES[dtype_of(a).kind] + _PTX_TYPES[dtype_of(b).kind], dtype_of(c), a, b, c)
    return _dot(parts_of(a, dtype_of(a).kind + "1"), parts_of(b, dtype_of(b).kind + "1"), c)


def dot2(a: Any, b: Any, c: Any, half: str) -> Any:
    chosen = parts_of(b >> 16 if half == "hi" else b, dtype_of(b).kind + "1")[:2]
    return _dot(parts_of(a, dtype_of(a).kind + "2"), chosen, c)


def _dot(left: tuple[Any, ...], right: tuple[Any, ...], result: Any) -> Any:
    for x, y in zip(left, right, strict=True):
        result = op("add", result, dtype_of(result).type(x * y))
    return result


def parts_of(word: Any, code: str) -> tuple[Any, ...]:
    part = np.dtype(code)
    return tuple(np.int32(part.type(word >> shift)) for shift in _SHIFTS[part.itemsize])


def _apply(a: Any, b: Any, operation: str, code: str) -> tuple[Any, ...]:
    return tuple(OPERATIONS[operation](x, y) for x, y in zip(parts_of(a, code), parts_of(b, code), strict=True))


def _joined(parts: tuple[Any, ...], code: str) -> Any:
    size, word = np.dtype(code).itemsize, np.uint32(0)
    for part, shift in zip(parts, _SHIFTS[size], strict=True):
        word |= (np.uint32(part) & (1 << 8 * size) - 1) << shift
    return word
