"""Finds the global memory that an address belongs to."""

from __future__ import annotations

from typing import Any

import numpy as np


def find_row(firsts: Any, rows: Any, address: Any) -> Any:
    """The last row that starts at or before `address`. `rows` is a power of two, so all items take the same steps."""
    row, step = np.int32(0), rows >> 1
    while step > 0:
        row = row + step if firsts[row + step] <= address else row
        step >>= 1
    return row
