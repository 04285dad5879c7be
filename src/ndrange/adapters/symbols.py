"""Calls to C functions whose types are given as letters."""

from __future__ import annotations

import ctypes
from ctypes import c_int32, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

LETTERS: dict[str, Any] = {"p": c_void_p, "i": c_int32, "u": c_uint32, "z": c_size_t, "b": c_uint64, "v": None}


def bind(address: int, letters: str) -> Any:
    """`letters` has one for each parameter, a colon, and the result's."""
    parameters, _, result = letters.partition(":")
    return ctypes.CFUNCTYPE(LETTERS[result], *(LETTERS[letter] for letter in parameters))(address)
