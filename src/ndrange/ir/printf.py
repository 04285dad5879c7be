"""C's `printf` with OpenCL's vector specifiers. Where C leaves a choice, the output is glibc's."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any, TextIO

import numpy as np

CONVERSION = r"%([-+ #0]*+)(\*|\d*+)(?:\.(\*|\d*+))?(?:v(\d+))?(hh|hl|h|ll|l|j|z|t|L|)([diouxXfFeEgGaAcsp%])"
ESCAPED = "surrogateescape"
_INTEGER_BITS = {"hh": 8, "h": 16, "": 32, "hl": 32}


def format_printf(format: str, values: Sequence[Any]) -> str:
    """Format NumPy scalars. A conversion that is unknown, or has no operand left, stays as it is written.

    The host cannot follow a device's pointers, so a null character may end the format and be followed by C strings,
    a byte to a character. The operand of a `%s` is a position among those. Elsewhere, and in the result, a byte that is
    no character of UTF-8 by itself is a surrogate escape; see `as_written`.
    """
    format, _, strings = format.partition("\0")
    operands = iter(values)

    def convert(match: re.Match[str]) -> str:
        try:
            return _convert(match, operands, strings)
        except StopIteration:
            return match[0]

    return re.sub(CONVERSION, convert, format)


def as_written(text: str, stream: TextIO) -> str:
    """Join the bytes that make a character. Others stay escaped if the stream writes those as the bytes they were."""
    errors = ESCAPED if getattr(stream, "errors", None) == ESCAPED else "replace"
    return re.sub("[\udc80-\udcff]+", lambda run: run[0].encode(errors=ESCAPED).decode(errors=errors), text)


def _convert(match: re.Match[str], operands: Iterator[Any], strings: str) -> str:
    flags, width_text, precision_text, lanes, length, letter = match.groups()
    if letter == "%":
        return "%"
    width = _integer(next(operands), 32, signed=True) if width_text == "*" else int(width_text or 0)
    if width < 0:
        flags, width = flags + "-", -width
    precision = -1  # as in C, a negative precision is none
    if precision_text is not None:
        precision = _integer(next(operands), 32, signed=True) if precision_text == "*" else int(precision_text or 0)
    fields = []
    for _ in range(int(lanes or 1)):
        value = next(operands)
        if letter == "s" and strings:
            text = strings[int(value) :].partition("\0")[0][: precision if precision >= 0 else None]
            fields.append(_pad("", text, flags, width, zeros=False).encode("latin-1").decode(errors=ESCAPED))
        elif letter in "csp":
            fields.append(_pad("", _format_other(value, letter), flags, width, zeros=False))
        elif letter in "diouxX":
            number = _integer(value, _INTEGER_BITS.get(length, 64), signed=letter in "di")
            fields.append(_pad(*_format_integer(number, letter, flags, precision), flags, width, zeros=precision < 0))
        else:
            prefix, digits = _format_float(float(value), letter.lower(), flags, precision)
            fields.append(_pad(prefix, digits, flags, width, zeros=math.isfinite(value)))
    return ",".join(fields).upper() if letter.isupper() else ",".join(fields)


def _integer(value: Any, bits: int, *, signed: bool) -> int:
    whole = value.view(f"u{value.itemsize}") if isinstance(value, np.floating) else value
    number = int(whole) & ((1 << bits) - 1)
    return number - (1 << bits) if signed and number >> bits - 1 else number


def _pad(prefix: str, body: str, flags: str, width: int, *, zeros: bool) -> str:
    if "-" in flags:
        return (prefix + body).ljust(width)
    if zeros and "0" in flags:
        return prefix + body.rjust(width - len(prefix), "0")
    return (prefix + body).rjust(width)


def _sign(negative: bool, flags: str) -> str:
    return "-" if negative else "+" if "+" in flags else " " if " " in flags else ""


def _format_other(value: Any, letter: str) -> str:
    number = _integer(value, 64, signed=False)
    if letter == "c":
        return bytes([number & 0xFF]).decode(errors=ESCAPED)
    if letter == "p":
        return hex(number) if number else "(nil)"
    return f"(string at {number:#x})" if number else "(null)"


def _format_integer(number: int, letter: str, flags: str, precision: int) -> tuple[str, str]:
    """The sign or base prefix, and the digits."""
    digits = format(abs(number), letter.lower() if letter in "oxX" else "d") if number or precision else ""
    digits = digits.zfill(precision)
    if letter in "di":
        return _sign(number < 0, flags), digits
    if "#" in flags and letter == "o" and not digits.startswith("0"):
        return "", "0" + digits
    return "0x" if "#" in flags and letter in "xX" and number else "", digits


def _format_float(number: float, letter: str, flags: str, precision: int) -> tuple[str, str]:
    sign, magnitude = _sign(math.copysign(1, number) < 0, flags), abs(number)
    if not math.isfinite(number):
        return sign, str(magnitude)
    if letter == "a":
        return sign + "0x", _hexadecimal(magnitude, precision, keep_point="#" in flags)
    return sign, format(magnitude, f"{'#' if '#' in flags else ''}.{precision if precision >= 0 else 6}{letter}")


def _hexadecimal(magnitude: float, precision: int, *, keep_point: bool) -> str:
    exponent = max(math.frexp(magnitude)[1] - 1, -1022) if magnitude else 0
    places = precision if precision >= 0 else 13
    digits = f"{round(Fraction(math.ldexp(magnitude, -exponent)) * 16**places):0{places + 1}x}"
    fraction = digits[1:] if precision >= 0 else digits[1:].rstrip("0")
    return f"{digits[0]}{'.' if fraction or keep_point else ''}{fraction}p{exponent:+d}"
