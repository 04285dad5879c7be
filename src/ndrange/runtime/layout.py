"""Where an array's elements lie. NumPy does the arithmetic of views, for device memory as for its own."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

HostArray: TypeAlias = np.ndarray[Any, np.dtype[Any]]

_NOWHERE = 1024  # stands for null, which NumPy would take as a request to allocate


class Layout(np.ndarray[Any, np.dtype[Any]]):
    """An ndarray over memory that it does not own and the host may be unable to read. Never touch its elements."""

    def __repr__(self) -> str:
        return f"<Layout {self.shape} {self.dtype} at {address_of(self):#x}>"

    __str__ = __repr__


class _Anywhere(ctypes.Array):  # type: ignore[type-arg]
    _type_ = ctypes.c_char
    _length_ = sys.maxsize // 2


def view_memory(
    address: int, shape: Sequence[int], dtype: np.dtype[Any], strides: Sequence[int] | None = None, owner: object = None
) -> HostArray:
    """An ndarray whose first element is at `address`, and which keeps `owner` alive."""
    below = -_reach(shape, strides)[0] if strides else 0
    memory = _Anywhere.from_address(address - below if address else _NOWHERE)
    memory.owner = owner  # type: ignore[attr-defined]
    return np.ndarray(tuple(shape), dtype, memory, below, strides and tuple(strides))  # type: ignore[arg-type]


def make_layout(
    address: int, shape: Sequence[int], dtype: np.dtype[Any], strides: Sequence[int] | None = None
) -> Layout:
    return view_memory(address, shape, dtype, strides).view(Layout)


def address_of(array: HostArray) -> int:
    return ctypes.c_size_t.from_address(id(array) + object.__basicsize__).value


def span_of(array: HostArray) -> tuple[int, int]:
    """The address of the lowest byte, and the one after the highest."""
    address = address_of(array)
    if array.flags.c_contiguous:
        return address, address + array.nbytes
    below, above = _reach(array.shape, array.strides)
    return address + below, address + above + array.itemsize


def overlap(first: tuple[int, int], second: tuple[int, int]) -> bool:
    return max(first[0], second[0]) < min(first[1], second[1])


def _reach(shape: Sequence[int], strides: Sequence[int]) -> tuple[int, int]:
    steps = [(extent - 1) * stride for extent, stride in zip(shape, strides, strict=True) if extent]
    return sum(step for step in steps if step < 0), sum(step for step in steps if step > 0)
