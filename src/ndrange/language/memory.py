"""Memory that a kernel declares for itself, and the order in which items see each other's writes."""

from __future__ import annotations

from typing import Any, Literal

from numpy.typing import DTypeLike, NDArray

from ndrange.language.primitives import only_in_kernels

Scope = Literal["sub_group", "group", "device", "system"]
Order = Literal["relaxed", "acquire", "release", "acq_rel", "seq_cst"]


def local_array(shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """An uninitialised array that the items of a group share.

    The shape may depend on integer arguments, the shapes of array arguments and the local size. The kernel is then
    compiled once for each value of those.
    """
    only_in_kernels()


def private_array(shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """An uninitialised array that belongs to one item. Its shape follows the rules of `local_array`."""
    only_in_kernels()


def barrier() -> None:
    """Wait for the whole group, and order its local and global memory. Items that have returned count as arrived."""
    only_in_kernels()


def grid_barrier() -> None:
    """Wait for every group of a launch made with `cooperative=True`, and order global memory."""
    only_in_kernels()


def fence(scope: Scope = "device", order: Order = "seq_cst") -> None:
    """Order this item's accesses before and after the fence, as the items within `scope` see them."""
    only_in_kernels()
