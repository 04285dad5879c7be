"""The blocks of a context by address, live and freed, and the table of them that kernels search."""

from __future__ import annotations

import bisect
import itertools
import weakref
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ndrange.ir import Location
from ndrange.sanitize.protocol import Block, Region

NULL_BYTES = 1 << 16  # a pointer below this is null plus an offset
NULL, WILD = 0, -1  # in place of a block's serial number
MOST_FREED_BLOCKS = 4096
MARGIN = 128  # a pointer this near a block is taken to come from it; allocations lie over twice as far apart


class Row(NamedTuple):
    """A pointer from `first` up to the next row's belongs to `region`."""

    first: int
    region: Region


class Blocks:
    """A freed block stays until its memory is used again. `time` counts the changes."""

    def __init__(self) -> None:
        self.time = 0
        self.by_serial: weakref.WeakValueDictionary[int, Block] = weakref.WeakValueDictionary()
        self._serials = itertools.count(1)
        self._starts: list[int] = []
        self._blocks: list[Block] = []
        self._freed: deque[Block] = deque()

    def __iter__(self) -> Iterator[Block]:
        return iter(self._blocks)

    def make(self, address: int, size: int, location: Location | None) -> Block:
        """A block that is not yet listed."""
        block = Block(next(self._serials), address, size, location)
        self.by_serial[block.serial] = block
        return block

    def add(self, block: Block) -> None:
        first = bisect.bisect_left(self._starts, block.address)
        first -= bool(first) and self._starts[first - 1] + self._blocks[first - 1].size > block.address
        end = bisect.bisect_left(self._starts, block.address + max(block.size, 1))
        self._starts[first:end], self._blocks[first:end] = [block.address], [block]
        self.time += 1

    def end(self, block: Block) -> None:
        self.time += 1
        block.ended = self.time
        self._freed.append(block)
        if len(self._freed) > MOST_FREED_BLOCKS:
            self.remove(self._freed.popleft())

    def remove(self, block: Block) -> None:
        index = bisect.bisect_left(self._starts, block.address)
        if self._blocks[index : index + 1] == [block]:
            del self._starts[index], self._blocks[index]
            self.time += 1

    def find(self, address: int) -> Block | None:
        """The block that holds an address, or that it lies just outside of."""
        index = bisect.bisect_right(self._starts, address)
        before, after = self._blocks[index - 1] if index else None, self._blocks[index : index + 1]
        if before and address <= before.address + before.size:
            return before
        if after and after[0].address - address <= MARGIN:
            return after[0]
        return before if before and address <= before.address + before.size + MARGIN else None

    def region_at(self, address: int) -> Region:
        """For a bare pointer that is passed to a kernel now."""
        if (block := self.find(address)) is None:
            return Region(None, 0, 0)
        rows = list(_rows_of(block, self.time))
        return rows[max(0, bisect.bisect_right([row.first for row in rows], address) - 1)].region

    def rows(self, time: int, borrowed: Iterable[Block]) -> list[Row]:
        """As things were at `time`, with the gaps between blocks."""
        blocks = sorted({*self._blocks, *borrowed}, key=lambda block: (block.address, block.serial))
        rows, end = [Row(0, Region(None, 0, 0))], NULL_BYTES
        for block in blocks:
            first = min(block.address, max(end + 1, block.address - MARGIN))
            if first > end + MARGIN + 1 or len(rows) == 1:
                rows.append(Row(min(first, end + MARGIN + 1), Region(None, 0, 0)))
            own = list(_rows_of(block, time))
            rows += [own[0]._replace(first=max(first, rows[-1].first)), *own[1:]]
            end = block.address + block.size
        return [*rows, Row(end + MARGIN + 1, Region(None, 0, 0))]


def _rows_of(block: Block, time: int) -> Iterator[Row]:
    if block.ended and block.ended <= time:
        yield Row(block.address, Region(block, block.address, 0))
        return
    previous = None
    for start, size in block.parts or [(block.address, block.size)]:
        if previous and sum(previous) == start:  # the end of one variable, or the start of the next
            yield Row(start, Region(block, previous[0], previous[1] + size))
            yield Row(start + 1, Region(block, start, size))
        else:
            yield Row(start, Region(block, start, size))
        previous = start, size
