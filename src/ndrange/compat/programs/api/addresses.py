"""From a program's plain pointers to the arrays that they point into."""

from __future__ import annotations

import bisect
from collections import deque
from dataclasses import dataclass
from typing import Literal

from ndrange.compiler.forks import new_lock
from ndrange.runtime.array import Array
from ndrange.runtime.layers.sites import CallSite

REMEMBERED_FREES = 4096

Origin = Literal["device", "host", "shared", "registered", "variable"]


@dataclass(eq=False, slots=True)
class Block:
    """Memory that the device knows. `array` is all of its bytes."""

    array: Array
    start: int
    end: int
    origin: Origin
    allocated: CallSite | None = None
    freed: CallSite | None = None
    graph_owned: bool = False


class Addresses:
    def __init__(self) -> None:
        self.blocks: dict[int, Block] = {}  # by start
        self.freed: deque[Block] = deque(maxlen=REMEMBERED_FREES)  # kept only for findings
        self.arguments: dict[int, Array] = {}  # what launches have passed for an address
        self._starts: list[int] = []
        self._lock = new_lock()

    def add(self, array: Array, origin: Origin, allocated: CallSite | None = None) -> Block:
        block = Block(array, array.ptr, array.ptr + array.nbytes, origin, allocated)
        with self._lock:
            if block.start not in self.blocks:
                bisect.insort(self._starts, block.start)
            self.blocks[block.start] = block
        return block

    def remove(self, block: Block) -> None:
        with self._lock:
            if self.blocks.get(block.start) is block:
                del self.blocks[block.start], self._starts[bisect.bisect_left(self._starts, block.start)]
            self.arguments.clear()

    def find(self, address: int) -> Block | None:
        with self._lock:
            index = bisect.bisect_right(self._starts, address)
            block = self.blocks[self._starts[index - 1]] if index else None
        return block if block is not None and address < block.end else None

    def find_freed(self, address: int) -> Block | None:
        return next((block for block in reversed(self.freed.copy()) if block.start <= address < block.end), None)
