"""The interpreter's memory: real addresses, usable only within the arrays that it was given and its own allocations."""

from __future__ import annotations

import ctypes
from bisect import bisect_right, insort
from dataclasses import dataclass
from typing import Any

import numpy as np

from ndrange.ir import abi, arithmetic
from ndrange.ir.types import Type

# Fills whatever is undefined, so that reading it gives a repeatable but conspicuous result.
UNDEFINED_BYTE = 0xA5


class BadAccess(Exception):
    """An access that no valid program makes."""


@dataclass(frozen=True, slots=True)
class Region:
    start: int
    end: int
    space: str  # `global`, `local` or `private`; constants lie in global memory
    owner: np.ndarray[Any, Any]  # keeps the bytes alive, and says whether they may be written


class Memory:
    def __init__(self) -> None:
        self.arguments: list[Region] = []  # these may overlap
        self.allocations: dict[int, Region] = {}
        self.starts: list[int] = []  # of the allocations, sorted

    def adopt(self, array: np.ndarray[Any, Any]) -> int:
        start, end = np.lib.array_utils.byte_bounds(array)
        self.arguments.append(Region(start, end if array.size else start, "global", array))
        return array.ctypes.data

    def allocate(self, size: int, align: int, space: str) -> int:
        """Global memory starts as zeros, and the rest as undefined."""
        owner = np.zeros(size + align, np.uint8)
        if space != "global":
            owner.fill(UNDEFINED_BYTE)
        start = abi.align_up(owner.ctypes.data, align)
        self.allocations[start] = Region(start, start + size, space, owner)
        insort(self.starts, start)
        return start

    def free(self, start: int) -> None:
        del self.allocations[start], self.starts[bisect_right(self.starts, start) - 1]

    def protect(self, start: int) -> None:
        self.allocations[start].owner.flags.writeable = False

    def forget(self, address: int) -> None:
        for region in self.regions(address, 0):
            region.owner.fill(UNDEFINED_BYTE)

    def regions(self, address: int, size: int) -> list[Region]:
        """The regions that hold all of these bytes."""
        index = bisect_right(self.starts, address)
        candidates = [self.allocations[self.starts[index - 1]], *self.arguments] if index else self.arguments
        return [region for region in candidates if region.start <= address and address + size <= region.end]

    def read(self, address: int, size: int, align: int = 1, space: str | None = "generic") -> bytes:
        self._check("read", address, size, align, space)
        return ctypes.string_at(address, size) if size else b""

    def write(self, address: int, data: bytes, align: int = 1, space: str | None = "generic") -> None:
        self._check("write", address, len(data), align, space)
        ctypes.memmove(address, data, len(data))

    def load(self, type: Type, address: int, align: int, space: str | None) -> arithmetic.Number:
        return arithmetic.from_bits(type, int.from_bytes(self.read(address, type.size, align, space), "little"))

    def store(self, type: Type, address: int, value: arithmetic.Number, align: int, space: str | None) -> None:
        self.write(address, arithmetic.to_bits(type, value).to_bytes(type.size, "little"), align, space)

    def _check(self, verb: str, address: int, size: int, align: int, space: str | None) -> None:
        if not size:
            return
        regions = self.regions(address, size)
        if not regions:
            problem = "is outside all memory"
        elif address % align:
            problem = f"is not aligned to {align}"
        elif space not in ("generic", regions[0].space) and (space, regions[0].space) != ("constant", "global"):
            problem = f"reaches {regions[0].space} memory through a {space} pointer"
        elif verb == "write" and not any(region.owner.flags.writeable for region in regions):
            problem = "is in read-only memory"
        else:
            return
        raise BadAccess(f"a {verb} of {size} bytes at {address:#x} {problem}")
