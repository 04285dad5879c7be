"""Reads the Itanium-mangled names of OpenCL's built-ins, which tell the signs and pointees that LLVM's types do not."""

from __future__ import annotations

import functools
import re
from typing import NamedTuple

_CODES = {
    "b": "b1", "c": "i1", "a": "i1", "h": "u1", "s": "i2", "t": "u2", "i": "i4", "j": "u4", "l": "i8", "m": "u8",
    "x": "i8", "y": "u8", "Dh": "f2", "DF16_": "f2", "f": "f4", "d": "f8", "v": "",
}  # fmt: skip
_NAME = re.compile(r"_Z(\d+)")
_PACKED = r"(?:PK?)?(?:DF16_|[a-z])|S\w?_"
_PART = re.compile(
    r"Dv(?P<lanes>\d+)_|S(?P<seen>[0-9A-Z]*)_|(?P<length>\d+)"
    r"|(?P<wrapper>P|U7_Atomic|(?:U3AS\d|[rVK])+)|Dh|DF16_|[a-z]"
)


class Parameter(NamedTuple):
    """The NumPy code and the lanes of a value, or of what a pointer points to. Other types have an empty code."""

    code: str
    lanes: int = 1


@functools.lru_cache(maxsize=1024)
def demangle(symbol: str) -> tuple[str, tuple[Parameter, ...]] | None:
    """The name and the parameters of a free function, or None if `symbol` is not mangled as the built-ins are."""
    match = _NAME.match(symbol)
    if match is None:
        return None
    end = match.end() + int(match[1])
    name, rest = symbol[match.end() : end], symbol[end:]
    seen: list[Parameter] = []
    parameters: list[Parameter] = []
    try:
        while rest not in ("", "v") or (rest and parameters):
            parameter, rest = _parameter(rest, seen)
            parameters.append(parameter)
    except LookupError:
        return name, ()
    return name, tuple(parameters)


def pack_codes(symbol: str) -> list[str]:
    """The NumPy codes of the numbers, or their pointees, in the parameter pack that ends a template's arguments."""
    pack = re.search(rf"J((?:{_PACKED})*)EET_", symbol)
    return [_CODES.get(type.lstrip("PK"), "") for type in re.findall(_PACKED, pack[1] if pack else "")]


def _parameter(text: str, seen: list[Parameter]) -> tuple[Parameter, str]:
    """Read one type. `seen` numbers the compound types, to which later ones may refer."""
    match = _PART.match(text)
    if match is None:
        raise LookupError(text)
    rest = text[match.end() :]
    if match.lastgroup is None:
        return Parameter(_CODES[match[0]]), rest
    if match.lastgroup == "seen":
        return seen[int(match["seen"], 36) + 1 if match["seen"] else 0], rest
    if match.lastgroup == "length":
        parameter, rest = Parameter(""), rest[int(match["length"]) :]
    else:
        is_private = match[0] == "P" and not rest.startswith(("U3", "r", "V", "K"))
        parameter, rest = _parameter(rest, seen)
        parameter = Parameter(parameter.code, int(match["lanes"] or parameter.lanes))
        if is_private:  # `private` is a qualifier that is not spelled, but the qualified type gets a number.
            seen.append(parameter)
    seen.append(parameter)
    return parameter, rest
