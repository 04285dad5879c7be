"""The vector types, such as `float32x4` or `float4`: named tuples with fields `x`, `y`, `z` and `w`."""

from __future__ import annotations

import collections
import functools
import re
from collections.abc import Callable
from typing import Any

import numpy as np

_C_NAMES = {
    "char": "int8", "short": "int16", "int": "int32", "long": "int64", "longlong": "int64", "uchar": "uint8",
    "ushort": "uint16", "uint": "uint32", "ulong": "uint64", "ulonglong": "uint64", "float": "float32",
    "double": "float64",
}  # fmt: skip


def find(name: str) -> Callable[..., Any] | None:
    """The constructor that has this name, if any has."""
    match = re.fullmatch(r"(\w+?)(x?)([1-4])", name)
    element = match and (match[1] if match[2] else _C_NAMES.get(match[1]))
    return _constructor(element, int(match[3])) if match and element in _C_NAMES.values() else None


@functools.cache
def _constructor(element: str, length: int) -> Callable[..., Any]:
    vector: Any = collections.namedtuple("Vector", "xyzw"[:length].replace("", " "))  # type: ignore[misc]
    convert = np.dtype(element).type

    def construct(*parts: Any) -> Any:
        """From numbers and shorter vectors."""
        numbers = [number for part in parts for number in (part if isinstance(part, tuple) else (part,))]
        return vector(*[convert(number) for number in numbers])

    return construct
