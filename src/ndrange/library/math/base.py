"""What lets one definition serve float32 and float64: formats, bits, polynomials and exact sums and products."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ndrange.language.primitives import bitcast, dtype_of, has_feature, op

INF = float("inf")
NAN = float("nan")


class Format(NamedTuple):
    """A binary floating-point format. `mantissa` counts the stored bits; `signed` and `unsigned` are as wide as it."""

    size: int
    signed: Any
    unsigned: Any
    mantissa: int
    bias: int
    smallest_normal: float


_FORMATS = {
    2: Format(2, np.int16, np.uint16, 10, 15, 2.0**-14),
    4: Format(4, np.int32, np.uint32, 23, 127, 2.0**-126),
    8: Format(8, np.int64, np.uint64, 52, 1023, 2.0**-1022),
}

# Longer polynomials run as two interleaved chains, which halves their latency for one more multiplication.
_LONGEST_CHAIN = 14


def format_of(x: Any) -> Format:
    return _FORMATS[dtype_of(x).itemsize]


def pick(x: Any, table: Any) -> Any:
    """The entry for the size of `x`."""
    return table[dtype_of(x).itemsize]


def is_single(x: Any) -> bool:
    return dtype_of(x).itemsize == 4


def like(x: Any, number: Any) -> Any:
    return dtype_of(x).type(number)


def bits_of(x: Any) -> Any:
    return bitcast(x, _FORMATS[dtype_of(x).itemsize].signed)


def widens_half(function: Callable[..., Any]) -> Callable[..., Any]:
    """Extend a function to float16, by way of float32."""

    def extended(*arguments: Any) -> Any:
        if dtype_of(arguments[0]).itemsize != 2:
            return function(*arguments)
        result = function(*[_convert(argument, np.float16, np.float32) for argument in arguments])
        if isinstance(result, tuple):
            return _convert(result[0], np.float32, np.float16), _convert(result[1], np.float32, np.float16)
        return _convert(result, np.float32, np.float16)

    return extended


def _convert(value: Any, source: Any, target: Any) -> Any:
    return target(value) if dtype_of(value) == source else value


def fma(a: Any, b: Any, c: Any) -> Any:
    return op("fma", a, b, c)


def copysign(magnitude: Any, sign: Any) -> Any:
    return op("copysign", magnitude, sign)


def sqrt(x: Any) -> Any:
    return op("sqrt", x)


def rint(x: Any) -> Any:
    return op("rint", x)


def at_most(x: Any, limit: Any) -> Any:
    """Keeps NaN, and is one instruction on x86."""
    return limit if limit < x else x


def at_least(x: Any, limit: Any) -> Any:
    return limit if x < limit else x


def divide_roughly(a: Any, b: Any) -> Any:
    """Within 2 ULP, for a divisor of moderate size. Only GPUs gain by it."""
    return op("fdiv", a, b, fast=True) if has_feature("approx") else a / b


def divide_closely(a: Any, b: Any) -> Any:
    """Nearly always the rounded quotient, for a finite `a` and a positive `b` of moderate size. A GPU's own division
    branches for the other cases, which keeps neighbouring calls from overlapping.
    """
    if not (is_single(a) and has_feature("approx")):
        return a / b
    inverse = op("fdiv", like(b, 1), b, fast=True)
    rough = a * inverse
    return fma(fma(-rough, b, a), inverse, rough)


def power_of_two(exponent: Any, x: Any) -> Any:
    """`2 ** exponent` in the type of `x`, for an integer within the normal range."""
    format = format_of(x)
    return bitcast((format.signed(exponent) + format.bias) << format.mantissa, dtype_of(x))


def polynomial(x: Any, table: Any) -> Any:
    """Evaluate one of the polynomials in `coefficients`."""
    terms = table[dtype_of(x).itemsize]
    if len(terms) <= _LONGEST_CHAIN:
        return horner(x, terms)
    square = x * x
    rest = fma(horner(square, terms[3::2]), x, horner(square, terms[2::2]))
    return fma(fma(rest, x, terms[1]), x, terms[0])


def horner(x: Any, terms: tuple[float, ...]) -> Any:
    total = terms[-1]
    for term in terms[-2::-1]:
        total = op("fma", total, x, term)
    return total


def exact_product(a: Any, b: Any) -> tuple[Any, Any]:
    """The rounded product, and what the rounding lost."""
    product = a * b
    return product, fma(a, b, -product)


def exact_sum(larger: Any, smaller: Any) -> tuple[Any, Any]:
    """The rounded sum, and what the rounding lost."""
    total = larger + smaller
    return total, (larger - total) + smaller
