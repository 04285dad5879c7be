"""Finds which of a program's strings a pointer points into, for `printf`."""

from __future__ import annotations

from typing import Any

from ndrange.language.primitives import Pointer


def locate(address: Any, rows: Pointer) -> int:
    """The position of `address` among all the strings laid end to end, or -1.

    Each row is a string's address and its size; a size of zero ends them.
    """
    position = 0
    while rows[1] != 0:
        if address - rows[0] < rows[1]:
            return position + int(address - rows[0])
        position += int(rows[1])
        rows = rows + 2
    return -1
