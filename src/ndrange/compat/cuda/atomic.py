"""Atomic operations on `ary[idx]`, where `idx` is an integer or a tuple. Each returns what the element held before."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ndrange.language import atomic
from ndrange.language.atomic import add, and_, or_, sub, xor
from ndrange.language.primitives import only_in_kernels

__all__ = [
    "add", "and_", "cas", "compare_and_swap", "dec", "exch", "inc", "max", "min", "nanmax", "nanmin", "or_", "sub",
    "xor",
]  # fmt: skip

exch, cas, nanmin, nanmax = atomic.exchange, atomic.compare_exchange, atomic.min, atomic.max


def _unless_nan(update: Callable[..., Any], ary: Any, idx: Any, val: Any) -> Any:
    if ary.dtype.kind == "f" and math.isnan(old := atomic.load(ary, idx)):
        return old
    return update(ary, idx, val)


def min(ary: Any, idx: Any, val: Any) -> Any:
    """Keep the smaller. Nothing changes if either is NaN; `nanmin` replaces a NaN."""
    return _unless_nan(atomic.min, ary, idx, val)


def max(ary: Any, idx: Any, val: Any) -> Any:
    """Keep the larger. Nothing changes if either is NaN; `nanmax` replaces a NaN."""
    return _unless_nan(atomic.max, ary, idx, val)


def inc(ary: Any, idx: Any, val: Any) -> Any:
    """Add 1 to an unsigned element, or make it 0 if it has reached `val`."""
    only_in_kernels()


def dec(ary: Any, idx: Any, val: Any) -> Any:
    """Subtract 1 from an unsigned element, or make it `val` if it is 0 or above that."""
    only_in_kernels()


def compare_and_swap(ary: Any, old: Any, val: Any) -> Any:
    """`cas` on the first element."""
    return atomic.compare_exchange(ary, 0, old, val)
