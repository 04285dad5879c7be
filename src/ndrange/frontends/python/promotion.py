"""The types of numbers in a kernel, and NumPy 2's rules for combining them. A dialect may subclass `Promotion`."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from ndrange.ir import FLOAT, I1, I64, INT, Type


@dataclass(frozen=True, eq=False, slots=True)
class NumberType:
    """Made by `number_type`; compare with `is`.

    `dtype` decides how the number promotes. A `weak` one is a Python number, which takes the dtype of what it meets.
    A `wide` integer is held in 64 signed bits whatever its dtype: it comes from an id, a length or an `int` argument,
    or from arithmetic on narrow integers. So `(a + b) * x` is float32 for uint8 `a` and `b`, yet the sum does not wrap.
    """

    dtype: np.dtype[Any]
    weak: bool
    wide: bool
    kind: str
    held: Type  # of each part, for a complex number

    @property
    def is_integer(self) -> bool:
        return self.kind in "iu"

    @property
    def signed(self) -> bool:
        """Whether the bits held are two's complement."""
        return self.wide or self.kind == "i"

    @property
    def held_dtype(self) -> np.dtype[Any]:
        return np.dtype(np.int64) if self.wide else self.dtype

    @property
    def limits(self) -> tuple[int, int]:
        """The least and greatest integer that can be held."""
        bits = self.held.bits
        return (-(1 << bits - 1), (1 << bits - 1) - 1) if self.signed else (0, (1 << bits) - 1)

    @property
    def real(self) -> NumberType:
        """The type of a complex number's parts; any other type itself."""
        return number_type(np.dtype(f"f{self.held.size}"), self.weak) if self.kind == "c" else self

    def __str__(self) -> str:
        if self.weak:
            return {"b": "bool", "i": "int", "f": "float", "c": "complex"}[self.kind]
        return "np.bool" if self.kind == "b" else self.dtype.name


_TYPES: dict[tuple[str, int, bool, bool], NumberType] = {}


def number_type(dtype: np.dtype[Any], weak: bool = False, wide: bool = False) -> NumberType:
    kind, size = dtype.kind, dtype.itemsize
    wide = wide and kind in "iu" and (weak or size < 8)
    key = (kind, size, weak, wide)
    if key not in _TYPES:
        if kind in "fc":
            held = FLOAT[size * (8 if kind == "f" else 4)]
        else:
            held = I1 if kind == "b" else I64 if wide else INT[8 * size]
        _TYPES.setdefault(key, NumberType(np.dtype(f"{kind}{size}"), weak, wide, kind, held))
    return _TYPES[key]


BOOL, LITERAL, FLOATING, COMPLEX = (number_type(np.dtype(code), weak=True) for code in ("b1", "i8", "f8", "c16"))
INDEX = number_type(np.dtype("i8"), weak=True, wide=True)
NUMPY_BOOL, INT32, INT64, UINT64, FLOAT32, FLOAT64 = (
    number_type(np.dtype(code)) for code in ("b1", "i4", "i8", "u8", "f4", "f8")
)

_RANKS = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}
_EXAMPLES = {"b": False, "i": 0, "f": 0.0, "c": 0j}


@functools.cache
def _result_dtype(first: NumberType, second: NumberType) -> np.dtype[Any]:
    return np.result_type(*(_EXAMPLES[type.kind] if type.weak else type.dtype for type in (first, second)))


class Promotion:
    """NumPy 2's rules, with the widening that docs/language.md lists. None means that two types cannot meet."""

    def common(self, first: NumberType, second: NumberType) -> NumberType | None:
        """The type that holds either number: that of a variable, a conditional expression, `min` or `max`."""
        if first is second:
            return first
        wide = first.wide or second.wide
        if first.weak and second.weak:
            return number_type(max(first, second, key=lambda type: _RANKS[type.kind]).dtype, True, wide)
        dtype = _result_dtype(first, second)
        if first.is_integer and second.is_integer and dtype.kind == "f":
            return None
        return number_type(dtype, wide=wide or (dtype.itemsize < 4 and LITERAL in (first, second)))

    def arithmetic(self, first: NumberType, second: NumberType) -> NumberType | None:
        """The type in which `+`, `-`, `*`, `//`, `%`, `**` and the bitwise operators work."""
        type = self.common(first, second)
        if type is BOOL:
            return LITERAL
        if type is None or type.weak or not type.is_integer:
            return type
        if type.dtype.itemsize < 4:
            return number_type(type.dtype, wide=True)
        stays_wide = any(side.wide and (side.weak or side.dtype.itemsize == 4) for side in (first, second))
        return number_type(type.dtype, wide=stays_wide and type.kind == "i")

    def division(self, first: NumberType, second: NumberType) -> NumberType | None:
        """The type in which `/` works."""
        type = self.common(first, second)
        if type is None or type.kind in "fc":
            return type
        return FLOATING if type.weak else FLOAT64

    def python_math(self, type: NumberType) -> NumberType:
        """The type in which a function of `math` or `cmath` works."""
        if type.held.kind == "float" and type.held.bits < 64:
            return type if type.kind == "c" else FLOAT32
        return COMPLEX if type.kind == "c" else FLOATING

    def numpy_math(self, type: NumberType) -> NumberType:
        """The type in which a NumPy function of floats, such as `np.sqrt`, works."""
        return number_type(np.promote_types(type.dtype, np.float32 if type.wide else np.float16))
