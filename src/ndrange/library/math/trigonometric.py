"""Sine, cosine and tangent. The argument becomes a number of quarter turns and a rest of at most an eighth of a turn.

All functions of one argument share their work, once the compiler has merged common expressions.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ndrange.language.primitives import bitcast, dtype_of, op
from ndrange.library.math.base import bits_of, copysign, fma, format_of, like, pick, polynomial, rint, widens_half
from ndrange.library.math.coefficients import COS, HALF_PI, SIN, TANPI, TWO_OVER_PI

# Adding this leaves the nearest integer in the low bits.
_SHIFT = {4: 1.5 * 2**23, 8: 1.5 * 2**52}
# Up to here, three parts of pi / 2 are enough.
_MODERATE = {4: 2.0**17, 8: 2.0**40}
_WORDS = {4: np.array(TWO_OVER_PI[4], np.uint32), 8: np.array(TWO_OVER_PI[8], np.uint64)}


@widens_half
def sin(x: Any) -> Any:
    return _sine(*_reduce(x))


@widens_half
def cos(x: Any) -> Any:
    r, quarters = _reduce(x)
    return _sine(r, quarters + 1)


@widens_half
def sincos(x: Any) -> tuple[Any, Any]:
    r, quarters = _reduce(x)
    return _sine(r, quarters), _sine(r, quarters + 1)


@widens_half
def sincos_moderate(x: Any) -> tuple[Any, Any]:
    """Only for angles up to `_MODERATE`."""
    r, quarters = _reduce_moderate(x)
    return _sine(r, quarters), _sine(r, quarters + 1)


@widens_half
def tan(x: Any) -> Any:
    r, quarters = _reduce(x)
    sine, cosine = _near_zero(r)
    is_odd = quarters & 1 != 0
    return (-cosine if is_odd else sine) / (sine if is_odd else cosine)


@widens_half
def sincospi(x: Any) -> tuple[Any, Any]:
    rest, quarters = _reduce_half_turns(x)
    high, low, _ = pick(x, HALF_PI)
    r = fma(rest, 2 * high, rest * (2 * low))
    sine = _sine(r, quarters)
    return copysign(0.0, x) if sine == 0 else sine, _sine(r, quarters + 1) + 0.0


def sinpi(x: Any) -> Any:
    return sincospi(x)[0]


def cospi(x: Any) -> Any:
    return sincospi(x)[1]


@widens_half
def tanpi(x: Any) -> Any:
    rest, quarters = _reduce_half_turns(x)
    tangent, is_odd = fma(rest, 3.0, rest * polynomial(rest * rest, TANPI)), quarters & 1 != 0
    if rest == 0:  # OpenCL prescribes the signs of the zeros and of the poles
        zero = copysign(0.0, -1.0 if is_odd else x)
        tangent = -zero if quarters & 2 != 0 else zero
    return -1 / tangent if is_odd else tangent


def _near_zero(r: Any) -> tuple[Any, Any]:
    square = r * r
    # Adding zero to the cube makes the sine of -0 come out as -0.
    return fma(fma(r, square, 0.0), polynomial(square, SIN), r), fma(square, polynomial(square, COS), 1.0)


def _sine(r: Any, quarters: Any) -> Any:
    sine, cosine = _near_zero(r)
    width = 8 * dtype_of(r).itemsize
    sign = (quarters << width - 2) & -(1 << width - 1)
    return bitcast(bits_of(cosine if quarters & 1 != 0 else sine) ^ sign, dtype_of(r))


def _reduce(x: Any) -> tuple[Any, Any]:
    """The rest, and an integer whose two low bits count the quarter turns."""
    r, quarters = _reduce_moderate(x)
    if abs(x) > pick(x, _MODERATE):
        r, quarters = _reduce_huge(x)
    return r, quarters


def _reduce_half_turns(x: Any) -> tuple[Any, Any]:
    """Exact. Both the argument and the rest are in units of pi."""
    within_turn = fma(rint(0.5 * x), -2.0, x)
    shifted = fma(within_turn, 2.0, pick(x, _SHIFT))
    return fma(shifted - pick(x, _SHIFT), -0.5, within_turn), bits_of(shifted)


def _reduce_moderate(x: Any) -> tuple[Any, Any]:
    shifted = fma(x, 2 / math.pi, pick(x, _SHIFT))
    n = shifted - pick(x, _SHIFT)
    for part in pick(x, HALF_PI):
        x = fma(n, -part, x)
    return x, bits_of(shifted)


def _reduce_huge(x: Any) -> tuple[Any, Any]:
    """Payne and Hanek's method: multiply by only those bits of 2 / pi that matter modulo 4."""
    format = format_of(x)
    width, bits = 8 * format.size, bitcast(abs(x), format.unsigned)
    significand = bits & ((1 << format.mantissa) - 1) | 1 << format.mantissa
    # Not every lane that gets here has a huge argument, but all must stay within the table.
    exponent = op("umax", bits >> format.mantissa, format.bias)
    first, second, third = _window(pick(x, _WORDS), exponent + (2 * width - 2 - format.bias - format.mantissa))
    # The product in two words, with the binary point after the top two bits.
    middle = significand * second
    low = middle + op("umulhi", significand, third)
    high = significand * first + op("umulhi", significand, second) + format.unsigned(low < middle)
    high += low >> width - 1  # from here on `low` counts as signed
    quarters = format.signed((high + (1 << width - 3)) >> width - 2)
    whole = format.signed(high << 2) >> 2
    head = like(x, whole)
    tail = fma(like(x, format.signed(low)), 2.0**-width, like(x, whole - format.signed(head)))
    unit, unit_low, _ = pick(x, HALF_PI)
    r = fma(head, unit, fma(head, unit_low, tail * unit)) * copysign(2.0 ** (2 - width), x)
    return r + (x - x), -quarters if x < 0 else quarters


def _window(table: Any, start: Any) -> tuple[Any, ...]:
    """Three words from a table, beginning at any bit."""
    width = 8 * table.dtype.itemsize
    index, shift = np.int32(start // width), start % width
    words = [table[index + offset] for offset in (0, 1, 2, 3)]
    return tuple([words[i] << shift | words[i + 1] >> 1 >> width - 1 - shift for i in (0, 1, 2)])
