"""128-bit integers, each a pair of `uint64` with the low half first. The names are those of LLVM's instructions.

Ordinary OpenCL C needs these, since there a literal such as `1ULL` is this wide.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ndrange.language.primitives import dtype_of, op
from ndrange.library.integer import funnel_left, funnel_right

Wide = tuple[Any, Any]

_ZERO = np.uint64(0)
_TWO_TO_THE_64 = 2.0**64


def add(a: Wide, b: Wide) -> Wide:
    low = a[0] + b[0]
    return low, a[1] + b[1] + np.uint64(low < a[0])


def sub(a: Wide, b: Wide) -> Wide:
    return a[0] - b[0], a[1] - b[1] - np.uint64(a[0] < b[0])


def mul(a: Wide, b: Wide) -> Wide:
    return a[0] * b[0], op("umulhi", a[0], b[0]) + a[0] * b[1] + a[1] * b[0]


def shl(a: Wide, count: Wide) -> Wide:
    low = op("shl", a[0], count[0])
    return (_ZERO, low) if count[0] & 64 else (low, funnel_left(a[1], a[0], count[0]))


def lshr(a: Wide, count: Wide) -> Wide:
    high = op("lshr", a[1], count[0])
    return (high, _ZERO) if count[0] & 64 else (funnel_right(a[1], a[0], count[0]), high)


def ashr(a: Wide, count: Wide) -> Wide:
    high = op("ashr", a[1], count[0])
    return (high, op("ashr", a[1], 63)) if count[0] & 64 else (funnel_right(a[1], a[0], count[0]), high)


def udiv(a: Wide, b: Wide) -> Wide:
    return _divide(a, b)[0]


def urem(a: Wide, b: Wide) -> Wide:
    return _divide(a, b)[1]


def sdiv(a: Wide, b: Wide) -> Wide:
    return _negated_if(_is_negative(a) != _is_negative(b), udiv(_magnitude(a), _magnitude(b)))


def srem(a: Wide, b: Wide) -> Wide:
    return _negated_if(_is_negative(a), urem(_magnitude(a), _magnitude(b)))


def eq(a: Wide, b: Wide) -> Any:
    return (a[0] == b[0]) & (a[1] == b[1])


def ne(a: Wide, b: Wide) -> Any:
    return not eq(a, b)


def ult(a: Wide, b: Wide) -> Any:
    return a[0] < b[0] if a[1] == b[1] else a[1] < b[1]


def ule(a: Wide, b: Wide) -> Any:
    return not ult(b, a)


def slt(a: Wide, b: Wide) -> Any:
    return a[0] < b[0] if a[1] == b[1] else op("slt", a[1], b[1])


def sle(a: Wide, b: Wide) -> Any:
    return not slt(b, a)


def uitofp(a: Wide, target: str) -> Any:
    """Rounds once: of the bits shifted out, only whether any was set matters."""
    type = np.dtype(target).type
    if a[1] == 0:
        return type(a[0])
    spare = op("clz", a[1])
    low, high = shl(a, (spare, _ZERO))
    return type(high | np.uint64(low != 0)) * type(op("shl", np.uint64(1), 63 - spare)) * 2


def sitofp(a: Wide, target: str) -> Any:
    magnitude = uitofp(_magnitude(a), target)
    return -magnitude if _is_negative(a) else magnitude


def fptoui(x: Any) -> Wide:
    if dtype_of(x).itemsize == 2:
        return op("fptoui", x, dtype=np.uint64), _ZERO
    high = op("ftrunc", x / _TWO_TO_THE_64)
    return op("fptoui", x - high * _TWO_TO_THE_64, dtype=np.uint64), op("fptoui", high, dtype=np.uint64)


def fptosi(x: Any) -> Wide:
    return _negated_if(x < 0, fptoui(abs(x)))


def _is_negative(a: Wide) -> Any:
    return op("slt", a[1], 0)


def _negated_if(condition: Any, a: Wide) -> Wide:
    return sub((_ZERO, _ZERO), a) if condition else a


def _magnitude(a: Wide) -> Wide:
    return _negated_if(_is_negative(a), a)


def _divide(a: Wide, b: Wide) -> tuple[Wide, Wide]:
    """The quotient and the remainder, a bit at a time unless both operands fit in 64 bits."""
    if a[1] | b[1] == 0:
        return (op("udiv", a[0], b[0]), _ZERO), (op("urem", a[0], b[0]), _ZERO)
    rest = (_ZERO, _ZERO)
    for _ in range(128):
        rest = add(add(rest, rest), (a[1] >> 63, _ZERO))
        a = add(a, a)
        if ule(b, rest):
            rest, a = sub(rest, b), (a[0] | 1, a[1])
    return a, rest
