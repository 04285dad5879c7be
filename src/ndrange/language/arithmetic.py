"""Arithmetic that devices have and Python's `math` lacks."""

from __future__ import annotations

from typing import Any

from ndrange.language.primitives import only_in_kernels


def rsqrt(x: Any, /) -> Any:
    """`1 / math.sqrt(x)` within 2 ULP, and several times faster."""
    only_in_kernels()
