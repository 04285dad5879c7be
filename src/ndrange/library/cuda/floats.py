"""Arithmetic on float32 and float64 that rounds as `mode` says: `rn` to nearest, `rz` to zero, `ru` up or `rd` down.

Without hardware for it, the result is rounded to nearest and then corrected by the sign of its error. That error is
found on operands scaled to about 1, where nothing underflows.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ndrange.language.primitives import bitcast, dtype_of, has_feature, op
from ndrange.library.convert import corrected
from ndrange.library.cuda.hardware import instruction
from ndrange.library.math.base import INF, exact_product, format_of, like
from ndrange.library.math.exact import frexp, ldexp
from ndrange.library.math.roots import hypot

_PTX_MODES = {"rn": ".rn", "rz": ".rz", "ru": ".rp", "rd": ".rm"}
_PTX_TYPES = {4: ".f32", 8: ".f64"}
_DIRECTIONS = {"rz": "rtz", "ru": "rtp", "rd": "rtn"}
_EXPONENT_OF_ZERO = -8192


def add(a: Any, b: Any, mode: str) -> Any:
    if mode == "rn":
        return op("fadd", a, b)
    return _in_hardware("add", mode, a, b) if has_feature("ptx") else _directed_fma(a, like(a, 1), b, mode)


def sub(a: Any, b: Any, mode: str) -> Any:
    return add(a, -b, mode)


def mul(a: Any, b: Any, mode: str) -> Any:
    if mode == "rn":
        return op("fmul", a, b)
    neutral = like(a, 0.0 if mode == "rd" else -0.0)
    return _in_hardware("mul", mode, a, b) if has_feature("ptx") else _directed_fma(a, b, neutral, mode)


def fma(a: Any, b: Any, c: Any, mode: str) -> Any:
    if mode == "rn":
        return op("fma", a, b, c)
    return _in_hardware("fma", mode, a, b, c) if has_feature("ptx") else _directed_fma(a, b, c, mode)


def div(a: Any, b: Any, mode: str) -> Any:
    if mode == "rn":
        return op("fdiv", a, b)
    if has_feature("ptx"):
        return _in_hardware("div", mode, a, b)
    nearest, (x, up), (y, down) = op("fdiv", a, b), frexp(a), frexp(b)
    return _rounded(nearest, op("fma", -ldexp(nearest, down - up), y, x) * y, mode)


def rcp(a: Any, mode: str) -> Any:
    return div(like(a, 1), a, mode)


def sqrt(a: Any, mode: str) -> Any:
    if mode == "rn":
        return op("sqrt", a)
    if has_feature("ptx"):
        return _in_hardware("sqrt", mode, a)
    nearest, half = op("sqrt", a), frexp(a)[1] >> 1
    root = ldexp(nearest, -half)
    return _rounded(nearest, op("fma", -root, root, ldexp(a, -2 * half)), mode)


def rsqrt_nearest(x: Any) -> Any:
    return np.float32(1 / op("sqrt", np.float64(x)))


def norm(count: Any, sides: Any) -> Any:
    length = sides.dtype.type(0)
    for index in range(count):
        length = hypot(length, sides[index])
    return length


def flushed(x: Any) -> Any:
    """Zero for a subnormal."""
    return op("copysign", like(x, 0), x) if abs(x) < format_of(x).smallest_normal else x


def halves(word: Any) -> tuple[Any, Any]:
    return bitcast(np.uint16(word), np.float16), bitcast(np.uint16(word >> 16), np.float16)


def word_of(low: Any, high: Any) -> Any:
    return np.uint32(bitcast(np.float16(low), np.uint16)) | np.uint32(bitcast(np.float16(high), np.uint16)) << 16


def on_halves(a: Any, b: Any, operation: str) -> Any:
    return word_of(*(op(operation, x, y) for x, y in zip(halves(a), halves(b), strict=True)))


def fma_on_halves(a: Any, b: Any, c: Any) -> Any:
    return word_of(*(op("fma", x, y, z) for x, y, z in zip(halves(a), halves(b), halves(c), strict=True)))


def _in_hardware(name: str, mode: str, *operands: Any) -> Any:
    dtype = dtype_of(operands[0])
    return instruction(name + _PTX_MODES[mode] + _PTX_TYPES[dtype.itemsize], dtype, *operands)


def _rounded(nearest: Any, error: Any, mode: str) -> Any:
    """`error` has the sign of the exact result less `nearest`, and is NaN where an operand is not finite."""
    return corrected(nearest, error < 0, error > 0, _DIRECTIONS[mode])


def _two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _directed_fma(a: Any, b: Any, c: Any, mode: str) -> Any:
    # An exact zero from terms of both signs is negative only when rounding down.
    nearest = -op("fma", -a, b, -c) if mode == "rd" else op("fma", a, b, c)
    (x, first), (y, second), (z, third) = frexp(a), frexp(b), frexp(c)
    product = _EXPONENT_OF_ZERO if (a == 0) | (b == 0) else first + second
    addend = _EXPONENT_OF_ZERO if c == 0 else third
    # Below `far`, a term tells only on which side of the other the result lies.
    scale, far = max(product, addend), -2 * format_of(a).mantissa - 10
    x, z = ldexp(x, max(product - scale, far)), ldexp(z, max(addend - scale, far))
    scaled = ldexp(nearest, -scale)
    high, low = exact_product(x, y)
    small, smallest = _two_sum(z, low)
    large, rest = _two_sum(high, small)
    error = ((large - scaled) + rest) + smallest
    return _rounded(nearest, error if abs(nearest) < INF else large - scaled, mode)
