"""Converts Python values to C's, and compares C's types with NumPy's, refusing whatever would change a value."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ndrange.ir import Argument


def encode(value: Any, dtype: np.dtype[Any], lanes: int = 1, signless: bool = False) -> bytes:
    """`value` as the bytes of a scalar, vector, array or struct. If `signless`, its integers may be unsigned too."""
    if isinstance(value, bytes | bytearray):
        if len(value) != dtype.itemsize:
            raise ValueError(f"expected {dtype.itemsize} bytes, not {len(value)}")
        return bytes(value)
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    if isinstance(value, np.void) and same_layout(value.dtype, dtype, signless):
        return value.tobytes()
    if dtype.subdtype is not None:
        element = np.dtype((dtype.base, dtype.shape[1:]))
        items = _items(value, {dtype.shape[0], lanes} if lanes > 1 else {dtype.shape[0]})
        return b"".join(encode(item, element, signless=signless) for item in items).ljust(dtype.itemsize, b"\0")
    if dtype.fields is not None:
        image = bytearray(dtype.itemsize)
        for item, (field, offset, *_) in zip(_items(value, {len(dtype.fields)}), dtype.fields.values(), strict=True):
            image[offset : offset + field.itemsize] = encode(item, field, signless=signless)
        return bytes(image)
    return _encode_number(value, dtype, signless)


def _items(value: Any, lengths: set[int]) -> Any:
    expected = " or ".join(map(str, sorted(lengths)))
    if not isinstance(value, tuple | list | np.ndarray):
        raise TypeError(f"expected a tuple of {expected} values, not {describe(value)}")
    if len(value) not in lengths:
        raise ValueError(f"expected {expected} values, not {len(value)}")
    return value


def integer_range(dtype: np.dtype[Any], signless: bool = False) -> tuple[int, int]:
    bits = 1 if dtype.kind == "b" else 8 * dtype.itemsize
    if dtype.kind != "i":
        return 0, (1 << bits) - 1
    return -(1 << bits - 1), (1 << (bits if signless else bits - 1)) - 1


def _encode_number(value: Any, dtype: np.dtype[Any], signless: bool) -> bytes:
    if dtype.kind in "biu" and isinstance(value, int | np.integer | np.bool_):
        low, high = integer_range(dtype, signless)
        if not low <= int(value) <= high:
            raise ValueError(f"{value} does not fit; the range is {low} to {high}")
        return int(value).to_bytes(dtype.itemsize, "little", signed=int(value) < 0)
    if dtype.kind in "fc" and isinstance(value, np.generic) and value.dtype == dtype:
        return value.tobytes()
    is_real = isinstance(value, int | float | np.integer | np.floating | np.bool_)
    if (dtype.kind == "f" and is_real) or (dtype.kind == "c" and (is_real or isinstance(value, complex | np.inexact))):
        try:
            with np.errstate(over="raise"):
                return np.array(float(value) if is_real else value).astype(dtype).tobytes()
        except (OverflowError, FloatingPointError):
            raise ValueError(f"{value} does not fit in {dtype}") from None
    expected = "an integer" if dtype.kind in "biu" else "a number" if dtype.kind in "fc" else f"{dtype.itemsize} bytes"
    raise TypeError(f"expected {expected}, not {describe(value)}")


def describe(value: Any) -> str:
    return f"a structured scalar of {value.dtype}" if isinstance(value, np.void) else f"a `{type(value).__name__}`"


@functools.lru_cache(maxsize=256)
def same_layout(given: np.dtype[Any], wanted: np.dtype[Any], signless: bool = False) -> bool:
    """Whether the same numbers lie at the same offsets, whatever the fields are called."""
    signs = str.maketrans("ub", "ii") if signless else {}

    def numbers(dtype: np.dtype[Any]) -> list[tuple[int, str]]:
        return sorted((offset, code.translate(signs)) for offset, code in _numbers(dtype))

    def alike(first: np.dtype[Any], second: np.dtype[Any]) -> bool:
        """Parts that correspond are compared one by one, so that a long array costs no more than its element."""
        if first.itemsize != second.itemsize:
            return False
        if first.shape and math.prod(first.shape) == math.prod(second.shape) > 1:
            return alike(first.base, second.base)
        ours, theirs = _fields(first), _fields(second)
        correspond = bool(ours) and [at for _, at in ours] == [at for _, at in theirs]
        if correspond and all(alike(one[0], other[0]) for one, other in zip(ours, theirs, strict=True)):
            return True
        return numbers(first) == numbers(second)

    return alike(given, wanted)


def _fields(dtype: np.dtype[Any]) -> list[tuple[np.dtype[Any], int]]:
    return [] if dtype.fields is None else [dtype.fields[name][:2] for name in dtype.names or ()]


def _numbers(dtype: np.dtype[Any], offset: int = 0, most: int | None = None) -> Iterator[tuple[int, str]]:
    """The offset and the type of each; in arrays, of the first `most` elements."""
    if dtype.subdtype is not None:
        for position in range(math.prod(dtype.shape))[:most]:
            yield from _numbers(dtype.base, offset + position * dtype.base.itemsize, most)
    elif dtype.fields is not None:
        for field, start in _fields(dtype):
            yield from _numbers(field, offset + start, most)
    else:
        yield offset, dtype.str


@functools.lru_cache(maxsize=256)
def pointee_alignment(argument: Argument) -> int:
    """What compiled code may assume of the pointer."""
    if argument.dtype is None:
        return 1
    size = argument.dtype.itemsize
    if argument.lanes > 1:
        return size & -size
    # A packed struct has a member or a size that the member's own alignment does not divide.
    numbers = [(offset, np.dtype(code).alignment) for offset, code in _numbers(argument.dtype, most=2)]
    is_packed = any((offset | size) % alignment for offset, alignment in numbers)
    return max([argument.align, *(alignment for _, alignment in numbers if not is_packed)])
