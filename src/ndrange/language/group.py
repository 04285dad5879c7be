"""Operations among the items of a group, in the order of their linear local ids.

Every item that has not returned must make the same call, and each receives the result.
"""

from __future__ import annotations

from typing import Any, TypeVar

from ndrange.language.primitives import only_in_kernels

_Number = TypeVar("_Number")


def any(predicate: Any) -> bool:
    """Whether `predicate` is true in some item."""
    only_in_kernels()


def all(predicate: Any) -> bool:
    """Whether `predicate` is true in every item."""
    only_in_kernels()


def broadcast(value: _Number, source: Any = 0) -> _Number:
    """The `value` of the item `source`: a linear local id, or a tuple of local ids."""
    only_in_kernels()


def sum(value: _Number) -> _Number:
    """The sum of `value` over the group."""
    only_in_kernels()


def min(value: _Number) -> _Number:
    """The smallest `value` in the group, or NaN if there is one."""
    only_in_kernels()


def max(value: _Number) -> _Number:
    """The largest `value` in the group, or NaN if there is one."""
    only_in_kernels()


def inclusive_sum(value: _Number) -> _Number:
    """The sum of `value` over this item and those before it in the group."""
    only_in_kernels()


def exclusive_sum(value: _Number) -> _Number:
    """The sum of `value` over the items before this one in the group; zero for the first."""
    only_in_kernels()
