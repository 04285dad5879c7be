"""Operations on the bits of a word, as PTX defines them for all operands. Counts and positions are `uint32`."""

from __future__ import annotations

from typing import Any

import numpy as np

from ndrange.language.primitives import dtype_of, has_feature, op
from ndrange.library.cuda.hardware import instruction
from ndrange.library.cuda.packed import OPERATIONS
from ndrange.library.integer import bitfield_extract_signed, bitfield_extract_unsigned, bitfield_insert

_NONE = np.uint32(2**32 - 1)
_TWICE = {2: "4", 4: "8"}


def mul24(a: Any, b: Any) -> Any:
    return op("mul", op("shl", a, 8) >> 8, op("shl", b, 8) >> 8)


def shift_left(x: Any, count: Any) -> Any:
    return op("shl", x, dtype_of(x).type(count)) if count < _width(x) else dtype_of(x).type(0)


def shift_right(x: Any, count: Any) -> Any:
    if dtype_of(x).kind == "i":
        return op("ashr", x, dtype_of(x).type(min(count, _width(x) - 1)))
    return op("lshr", x, dtype_of(x).type(count)) if count < _width(x) else dtype_of(x).type(0)


def funnel(low: Any, high: Any, count: Any, direction: str, mode: str) -> Any:
    pair, count = np.uint64(high) << 32 | np.uint64(low), np.uint64(count & 31 if mode == "wrap" else min(count, 32))
    return np.uint32(pair << count >> 32 if direction == "l" else pair >> count)


def extract(x: Any, start: Any, count: Any) -> Any:
    """A signed field is filled with its last bit, or the word's if it reaches that far."""
    start, count = start & 255, min(count & 255, _width(x))
    if dtype_of(x).kind == "i":
        return bitfield_extract_signed(shift_right(x, start), np.uint32(0), count)
    return bitfield_extract_unsigned(shift_right(x, start), np.uint32(0), count)


def insert(field: Any, base: Any, start: Any, count: Any) -> Any:
    start, count = start & 255, min(count & 255, _width(base))
    return bitfield_insert(base, field, start, count) if start < _width(base) else base


def highest(x: Any, mode: str = "") -> Any:
    """The position of the highest bit that differs from the sign; with `shiftamt`, its distance from the top."""
    zeros = np.uint32(op("clz", dtype_of(x).type(~x) if x < 0 else x))
    return _NONE if zeros == _width(x) else zeros if mode == "shiftamt" else _width(x) - 1 - zeros


def nth_set(mask: Any, base: Any, offset: Any) -> Any:
    """Counting from bit `base`: upwards for a positive `offset`, and downwards for a negative one."""
    if offset == 0:
        return base if mask >> base & 1 else _NONE
    upwards = offset > 0
    left = mask >> base if upwards else op("reverse_bits", mask) >> (31 - base)
    skipped, distance = np.uint32(abs(offset) - 1), np.uint32(0)
    for width in (16, 8, 4, 2, 1):
        below = op("popcount", left & (1 << width) - 1)
        if below <= skipped:
            left, skipped, distance = left >> width, skipped - below, distance + width
    return _NONE if (skipped > 0) | (left & 1 == 0) else base + distance if upwards else base - distance


def permute(low: Any, high: Any, selector: Any) -> Any:
    """Each nibble of `selector` picks one of eight bytes, or with its top bit that byte's sign."""
    if has_feature("ptx"):
        return instruction("prmt.b32", dtype_of(low), low, high, selector)
    result = np.uint32(0)
    for place in (0, 1, 2, 3):
        nibble = selector >> 4 * place
        byte = (high if nibble & 4 else low) >> 8 * (nibble & 3) & 255
        result |= ((byte >> 7) * 255 if nibble & 8 else byte) << 8 * place
    return result


def lookup(a: Any, b: Any, c: Any, table: Any) -> Any:
    """Any function of three bits, given by its truth table, on each bit of the words."""
    result = np.uint32(0)
    for row in (0, 1, 2, 3, 4, 5, 6, 7):
        term = (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
        result |= term if table >> row & 1 else np.uint32(0)
    return result


def multiply_wide(a: Any, b: Any) -> Any:
    wide = np.dtype(dtype_of(a).kind + _TWICE[dtype_of(a).itemsize]).type
    return op("mul", wide(a), wide(b))


def multiply_add(a: Any, b: Any, c: Any) -> Any:
    """In the width of `c`."""
    return op("add", op("mul", dtype_of(c).type(a), dtype_of(c).type(b)), c)


def negate(x: Any) -> Any:
    return op("sub", 0, x)


def invert(x: Any) -> Any:
    return dtype_of(x).type(~x)


def choose(a: Any, b: Any, first: Any) -> Any:
    return a if first else b


def compare(a: Any, b: Any, test: str) -> Any:
    """None holds for NaN."""
    return (a < b) | (a > b) if test == "ne" else OPERATIONS[test](a, b)


def compress(x: Any, mask: Any) -> Any:
    """The bits of `x` that `mask` selects, moved together at the low end."""
    result, left = np.uint32(0), x & mask
    while left:
        lowest = left & op("sub", 0, left)
        result |= np.uint32(1) << op("popcount", mask & lowest - 1)
        left ^= lowest
    return result


def _width(x: Any) -> int:
    return 8 * dtype_of(x).itemsize
