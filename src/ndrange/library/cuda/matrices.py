"""The warp-wide matrix instructions of PTX, over shuffles.

A matrix is spread in tiles of 8 rows and 4 words: lane `4 * row + column` holds one word of each tile.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ndrange.language.primitives import bitcast, op, pointer
from ndrange.library.collectives import lane, read_lane
from ndrange.library.cuda.floats import halves, word_of
from ndrange.library.cuda.packed import parts_of

_BYTES = {"s8": "i1", "u8": "u1"}


def load(row: Any, number: Any, layout: str) -> Any:
    """This lane's word of tile `number`, whose rows of 16-bit elements the lanes from `8 * number` on point to."""
    group, member = lane() >> 2, lane() & 3
    if layout == "plain":
        return pointer(read_lane(row, 8 * number + group), np.uint32)[member]
    low, high = (read_lane(row, 8 * number + 2 * member + step)[group] for step in (0, 1))
    return np.uint32(low) | np.uint32(high) << 16


def multiply(a: tuple[Any, ...], b: Any, c: tuple[Any, ...], total: str, left: str, right: str) -> tuple[Any, ...]:
    """`a @ b + c`, of 16 rows and 8 columns. `b` is held transposed; the last three name PTX's types."""
    columns, top, first = b if isinstance(b, tuple) else (b,), lane() & 28, (lane() & 3) << 3
    sums = (*halves(c[0]), *halves(c[1])) if total == "f16" else c
    sums = tuple(_accumulator(each, total) for each in sums)
    for tile, column in enumerate(columns):
        for word in (0, 1, 2, 3):
            rows = tuple(_elements(read_lane(a[2 * tile + half], top + word), left) for half in (0, 1))
            pair = tuple(_elements(read_lane(column, first + 4 * step + word), right) for step in (0, 1))
            sums = tuple(_dot(rows[place >> 1], pair[place & 1], each) for place, each in enumerate(sums))
    if total == "f16":
        return word_of(sums[0], sums[1]), word_of(sums[2], sums[3])
    return tuple(bitcast(each, np.uint32) for each in sums)


def _accumulator(value: Any, type: str) -> Any:
    return np.float32(value) if type == "f16" else bitcast(value, np.float32 if type == "f32" else np.int32)


def _elements(word: Any, type: str) -> tuple[Any, ...]:
    if type == "f16":
        return tuple(np.float32(half) for half in halves(word))
    if type == "bf16":
        return bitcast(word << 16, np.float32), bitcast(word & 0xFFFF0000, np.float32)
    return (bitcast(word & 0xFFFFE000, np.float32),) if type == "tf32" else parts_of(word, _BYTES[type])


def _dot(left: tuple[Any, ...], right: tuple[Any, ...], result: Any) -> Any:
    for x, y in zip(left, right, strict=True):
        product = op("fmul", x, y, contract=True) if isinstance(x, np.float32) else x * y
        result = op("fadd", result, product, contract=True) if isinstance(x, np.float32) else result + product
    return result
