"""Integer functions for every width and sign. Unless one says otherwise, its operands and result share one dtype."""

from __future__ import annotations

from typing import Any

import numpy as np

from ndrange.language.primitives import dtype_of, op

_TWICE_AS_WIDE = {1: np.uint16, 2: np.uint32, 4: np.uint64}


def abs_diff(a: Any, b: Any) -> Any:
    """The result is to be read as unsigned."""
    return op("sub", a, b) if a > b else op("sub", b, a)


def hadd(a: Any, b: Any) -> Any:
    """The mean, rounded down."""
    return dtype_of(a).type((a & b) + ((a ^ b) >> 1))


def rhadd(a: Any, b: Any) -> Any:
    """The mean, rounded up."""
    return dtype_of(a).type((a | b) - ((a ^ b) >> 1))


def add_overflow(a: Any, b: Any) -> tuple[Any, Any]:
    """The wrapped sum, and whether it wrapped."""
    total = op("add", a, b)
    if dtype_of(a).kind == "u":
        return total, total < a
    return total, (a ^ total) & (b ^ total) < 0


def sub_overflow(a: Any, b: Any) -> tuple[Any, Any]:
    difference = op("sub", a, b)
    if dtype_of(a).kind == "u":
        return difference, a < b
    return difference, (a ^ b) & (a ^ difference) < 0


def mul_overflow(a: Any, b: Any) -> tuple[Any, Any]:
    low = op("mul", a, b)
    return low, _mul_hi(a, b) != _extension(low)


def add_sat(a: Any, b: Any) -> Any:
    total, wrapped = add_overflow(a, b)
    return _limit(a) if wrapped else total


def sub_sat(a: Any, b: Any) -> Any:
    difference, wrapped = sub_overflow(a, b)
    if dtype_of(a).kind == "u":
        return dtype_of(a).type(0) if wrapped else difference
    return _limit(a) if wrapped else difference


def mad_hi(a: Any, b: Any, c: Any) -> Any:
    return op("add", _mul_hi(a, b), c)


def mad_sat(a: Any, b: Any, c: Any) -> Any:
    """Computes at twice the width, in two halves."""
    low = op("add", op("mul", a, b), c)
    carry = dtype_of(a).type(op("ult", low, c))
    high = op("add", op("add", _mul_hi(a, b), _extension(c)), carry)
    return low if high == _extension(low) else _limit(high)


def rotate(x: Any, count: Any) -> Any:
    """To the left."""
    return op("or", op("shl", x, count), op("lshr", x, op("sub", 0, count)))


def funnel_left(high: Any, low: Any, count: Any) -> Any:
    """The upper half of the pair, shifted left by `count` modulo the width."""
    return op("or", op("shl", high, count), op("lshr", op("lshr", low, 1), _inverted(count)))


def funnel_right(high: Any, low: Any, count: Any) -> Any:
    """The lower half of the pair, shifted right by `count` modulo the width."""
    return op("or", op("shl", op("shl", high, 1), _inverted(count)), op("lshr", low, count))


def swap_bytes(x: Any) -> Any:
    swapped = dtype_of(x).type(0)
    for byte in range(dtype_of(x).itemsize):
        swapped = op("or", op("shl", swapped, 8), op("and", op("lshr", x, dtype_of(x).type(8 * byte)), 0xFF))
    return swapped


def upsample(high: Any, low: Any) -> Any:
    """The two side by side, in twice the width."""
    wide = _TWICE_AS_WIDE[dtype_of(high).itemsize]
    return op("or", op("shl", op("zext", high, dtype=wide), 8 * dtype_of(high).itemsize), op("zext", low, dtype=wide))


def bitfield_insert(base: Any, field: Any, offset: Any, count: Any) -> Any:
    """In this and the next two, `offset` and `count` are `uint32`, and the field lies within the word."""
    shift = dtype_of(base).type(offset)
    mask = op("shl", _low_bits(base, count), shift)
    return op("xor", base, op("and", op("xor", base, op("shl", field, shift)), mask))


def bitfield_extract_unsigned(base: Any, offset: Any, count: Any) -> Any:
    return op("and", op("lshr", base, dtype_of(base).type(offset)), _low_bits(base, count))


def bitfield_extract_signed(base: Any, offset: Any, count: Any) -> Any:
    spare = op("sub", 0, dtype_of(base).type(count))
    return op("ashr", op("shl", bitfield_extract_unsigned(base, offset, count), spare), spare)


def dot(a: tuple[Any, ...], b: tuple[Any, ...]) -> Any:
    """Of two vectors of bytes, each of either sign, as an `int32`."""
    total = np.int32(0)
    for x, y in zip(a, b, strict=True):
        total += np.int32(x) * np.int32(y)
    return total


def dot_acc_sat(a: tuple[Any, ...], b: tuple[Any, ...], total: Any) -> Any:
    return add_sat(total, dtype_of(total).type(dot(a, b)))


def dot_packed(a: Any, b: Any, a_code: str, b_code: str) -> Any:
    """`dot` of the bytes of two words, which are read as the NumPy codes say."""
    return dot(_bytes(a, a_code), _bytes(b, b_code))


def dot_packed_sat(a: Any, b: Any, total: Any, a_code: str, b_code: str) -> Any:
    return dot_acc_sat(_bytes(a, a_code), _bytes(b, b_code), total)


def _bytes(word: Any, code: str) -> tuple[Any, ...]:
    byte = np.dtype(code).type
    return byte(word), byte(word >> 8), byte(word >> 16), byte(word >> 24)


def _inverted(x: Any) -> Any:
    return dtype_of(x).type(~x)


def _low_bits(like: Any, count: Any) -> Any:
    ones, width = _inverted(dtype_of(like).type(0)), dtype_of(like).type(count)
    return op("lshr", ones, op("sub", 0, width)) if count != 0 else width


def _mul_hi(a: Any, b: Any) -> Any:
    return op("umulhi" if dtype_of(a).kind == "u" else "smulhi", a, b)


def _extension(x: Any) -> Any:
    """The upper half of `x` at twice its width."""
    if dtype_of(x).kind == "u":
        return dtype_of(x).type(0)
    return op("ashr", x, 8 * dtype_of(x).itemsize - 1)


def _limit(x: Any) -> Any:
    """The least value of its dtype if `x` is negative, else the greatest."""
    return op("xor", _extension(x), dtype_of(x).type(np.iinfo(dtype_of(x)).max))
