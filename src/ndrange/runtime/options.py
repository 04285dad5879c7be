"""Reads the plain values that users give as options. An error names the option."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np


def _is_integer(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool | np.timedelta64)


def read_count(value: Any, name: str) -> int:
    if not _is_integer(value):
        raise TypeError(f"`{name}` takes integers, not a `{type(value).__name__}`")
    if abs(int(value)) >= 2**62:
        raise ValueError(f"`{name}` takes numbers from 0 to below 2**62")
    if value < 0:
        raise ValueError(f"`{name}` cannot be negative: {value}")
    return int(value)


def read_flag(value: Any, name: str) -> bool:
    """A string such as "no" is refused, where Python would take it as true."""
    if not (value is None or isinstance(value, bool | np.bool_) or _is_integer(value)):
        raise TypeError(f"`{name}` is True or False, not a `{type(value).__name__}`")
    return bool(value)


def read_list(values: Any, name: str) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Iterable) or getattr(values, "ndim", 1) == 0:
        raise TypeError(f"`{name}` takes a list, not a `{type(values).__name__}`")
    return list(values)
