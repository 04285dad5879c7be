"""Atomic operations on `array[index]`, for 32- and 64-bit integers and floats in global or local memory.

`index` is an integer or a tuple, and is checked like any other. `value` is converted as by a store. All but `store`
return what the element held before.
"""

from __future__ import annotations

from typing import Any

from ndrange.language.memory import Order, Scope
from ndrange.language.primitives import only_in_kernels


def add(array: Any, index: Any, value: Any, *, scope: Scope = "device", order: Order = "relaxed") -> Any:
    """Add `value`."""
    only_in_kernels()


def sub(array: Any, index: Any, value: Any, *, scope: Scope = "device", order: Order = "relaxed") -> Any:
    """Subtract `value`."""
    only_in_kernels()


def min(array: Any, index: Any, value: Any, *, scope: Scope = "device", order: Order = "relaxed") -> Any:
    """Keep the smaller. A number wins over NaN."""
    only_in_kernels()


def max(array: Any, index: Any, value: Any, *, scope: Scope = "device", order: Order = "relaxed") -> Any:
    """Keep the larger. A number wins over NaN."""
    only_in_kernels()


def and_(array: Any, index: Any, value: Any, *, scope: Scope = "device", order: Order = "relaxed") -> Any:
    """Bitwise and, for integers."""
    only_in_kernels()


def or_(array: Any, index: Any, value: Any, *, scope: Scope = "device", order: Order = "relaxed") -> Any:
    """Bitwise or, for integers."""
    only_in_kernels()


def xor(array: Any, index: Any, value: Any, *, scope: Scope = "device", order: Order = "relaxed") -> Any:
    """Bitwise exclusive or, for integers."""
    only_in_kernels()


def exchange(array: Any, index: Any, value: Any, *, scope: Scope = "device", order: Order = "relaxed") -> Any:
    """Replace the element with `value`."""
    only_in_kernels()


def compare_exchange(
    array: Any, index: Any, expected: Any, new: Any, *, scope: Scope = "device", order: Order = "relaxed"
) -> Any:
    """Replace the element with `new` if it has the same bits as `expected`."""
    only_in_kernels()


def load(array: Any, index: Any, *, scope: Scope = "device", order: Order = "relaxed") -> Any:
    """Read the element. `order` is `relaxed`, `acquire` or `seq_cst`."""
    only_in_kernels()


def store(array: Any, index: Any, value: Any, *, scope: Scope = "device", order: Order = "relaxed") -> None:
    """Write the element. `order` is `relaxed`, `release` or `seq_cst`."""
    only_in_kernels()
