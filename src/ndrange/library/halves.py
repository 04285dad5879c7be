"""Conversions of float16, held as its bits, for devices that lack the type."""

from __future__ import annotations

from typing import Any

import numpy as np

from ndrange.language.primitives import bitcast, dtype_of, op

_REBIAS = (127 - 15) << 23
_INFINITY = 0x7F800000


def widen(half: Any) -> Any:
    """No step makes a subnormal float32, which a device may flush."""
    size = np.uint32(half & 0x7FFF)
    subnormal = bitcast(np.float32(np.int32(size)) * np.float32(2.0**-24), np.uint32)
    wide = subnormal if size < 0x400 else (size << 13) + _REBIAS if size < 0x7C00 else (size << 13) | _INFINITY
    return bitcast(wide | np.uint32(half & 0x8000) << 16, np.float32)


def narrow(x: Any) -> Any:
    bits = bitcast(_round_to_odd(x) if dtype_of(x).itemsize == 8 else x, np.uint32)
    size = bits & 0x7FFFFFFF
    # Next to one half, float32 has the spacing of the subnormals, so the sum rounds to them.
    subnormal = bitcast(bitcast(size, np.float32) + np.float32(0.5), np.uint32) - 0x3F000000
    normal = op("umin", (size - _REBIAS + 0xFFF + (size >> 13 & 1)) >> 13, 0x7C00)
    half = np.uint32(0x7E00) if size > _INFINITY else subnormal if size < _REBIAS + (1 << 23) else normal
    return np.uint16(half | bits >> 16 & 0x8000)


def _round_to_odd(x: Any) -> Any:
    """So that going through float32 rounds only once."""
    bits, dropped = bitcast(x, np.int64), (1 << 29) - 1
    return np.float32(bitcast((bits | (bits & dropped) + dropped) & ~dropped, np.float64))
