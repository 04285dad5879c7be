"""Operations among the items of a sub-group: a run of `size()` items of a group, by linear local id.

Every lane named by `mask`, one bit each and all by default, must make the same call, and each receives the result.
Lanes that have returned or do not exist take no part.
"""

from __future__ import annotations

from typing import Any, TypeVar

import numpy as np

from ndrange.language.primitives import only_in_kernels

_Number = TypeVar("_Number")


def id() -> int:
    """The sub-group's position in its group."""
    only_in_kernels()


def lane() -> int:
    """The item's position in its sub-group."""
    only_in_kernels()


def size() -> int:
    """The number of lanes in a full sub-group. A group's last one may have fewer."""
    only_in_kernels()


def barrier(*, mask: int = -1) -> None:
    """Wait for the sub-group, and order its local and global memory."""
    only_in_kernels()


def shuffle(value: _Number, lane: Any, width: int | None = None, *, mask: int = -1) -> _Number:
    """The `value` of `lane`, modulo `width`: a power of two that splits the sub-group into independent segments."""
    only_in_kernels()


def shuffle_xor(value: _Number, bits: Any, width: int | None = None, *, mask: int = -1) -> _Number:
    """The `value` of lane `lane() ^ bits`, or the item's own if that lies in a later segment."""
    only_in_kernels()


def shuffle_up(value: _Number, delta: Any, width: int | None = None, *, mask: int = -1) -> _Number:
    """The `value` of lane `lane() - delta`, or the item's own if that lies outside its segment."""
    only_in_kernels()


def shuffle_down(value: _Number, delta: Any, width: int | None = None, *, mask: int = -1) -> _Number:
    """The `value` of lane `lane() + delta`, or the item's own if that lies outside its segment."""
    only_in_kernels()


def ballot(predicate: Any, *, mask: int = -1) -> np.uint64:
    """A bit for each lane whose `predicate` is true."""
    only_in_kernels()


def any(predicate: Any, *, mask: int = -1) -> bool:
    """Whether `predicate` is true in some lane."""
    only_in_kernels()


def all(predicate: Any, *, mask: int = -1) -> bool:
    """Whether `predicate` is true in every lane."""
    only_in_kernels()


def sum(value: _Number, *, mask: int = -1) -> _Number:
    """The sum of `value` over the sub-group."""
    only_in_kernels()


def min(value: _Number, *, mask: int = -1) -> _Number:
    """The smallest `value` in the sub-group, or NaN if there is one."""
    only_in_kernels()


def max(value: _Number, *, mask: int = -1) -> _Number:
    """The largest `value` in the sub-group, or NaN if there is one."""
    only_in_kernels()


def inclusive_sum(value: _Number, *, mask: int = -1) -> _Number:
    """The sum of `value` over this item and those before it in the sub-group."""
    only_in_kernels()


def exclusive_sum(value: _Number, *, mask: int = -1) -> _Number:
    """The sum of `value` over the items before this one in the sub-group; zero for the first."""
    only_in_kernels()
