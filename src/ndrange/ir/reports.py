"""Turns what a kernel recorded, a failed `check` or a `print`, into text. Every device reports through here."""

from __future__ import annotations

import string
from collections.abc import Sequence
from typing import Any

import numpy as np

from ndrange.errors import KernelError
from ndrange.ir.nodes import Location
from ndrange.ir.printf import format_printf

_HEADLINES = {"index": "index out of range", "assert": "assertion failed", "division": "integer division by zero"}


def fault_error(
    kind: str, message: str, location: Location | None, work_item: Sequence[int], details: Sequence[int] = ()
) -> KernelError:
    """The error for a failed `check`. `details` are exactly its further operands, as signed integers."""
    work_item = tuple(map(int, work_item))
    headline = message or _HEADLINES[kind]
    text = location.describe("error", headline) if location else f"error: {headline}"
    text += f"\nin work-item {work_item}"
    index = shape = None
    if kind == "index":
        rank = len(details) // 2
        index, shape = tuple(map(int, details[:rank])), tuple(map(int, details[rank:]))
        axes = [f"axis {axis}" for axis in range(rank) if not 0 <= index[axis] < shape[axis]]
        text += f": index {index} is out of range for shape {shape}" + (f" on {' and '.join(axes)}" if axes else "")
    file, line = location[:2] if location else (None, None)
    return KernelError(text, file, line, work_item, index, shape)


def format_print(style: str, format: str, dtypes: Sequence[str], words: Sequence[int]) -> str:
    """The text of one `print`. The low bits of each word hold an operand of the dtype in the same place."""
    values = [
        np.frombuffer(int(word).to_bytes(8, "little"), dtype, count=1)[0]
        for dtype, word in zip(dtypes, words, strict=True)
    ]
    return format_printf(format, values) if style == "c" else _PrintFormatter().format(format, *values)


class _PrintFormatter(string.Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec.endswith("j"):  # `{:{}j}` prints two operands as one complex number
            return str(np.result_type(value, 0j).type(complex(value, float(format_spec[:-1]))))
        # NumPy formats a float32 with a double's digits, but `print` shows only its own.
        return format(value, format_spec) if format_spec else str(value)
