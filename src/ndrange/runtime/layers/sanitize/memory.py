"""Keeps the sanitizers' blocks in step with the pool's, and holds freed memory back from reuse."""

from __future__ import annotations

import weakref
from collections import deque
from collections.abc import Callable

import numpy as np

from ndrange.ir import Location
from ndrange.runtime import pool
from ndrange.runtime.allocation import Allocation, Memory
from ndrange.runtime.array import Array
from ndrange.runtime.commands import Copy, Fill
from ndrange.runtime.layout import HostArray
from ndrange.runtime.variables import Variables
from ndrange.sanitize.checker import Checker
from ndrange.sanitize.protocol import Block, Queue, Span

QUARANTINE_BYTES = 256 << 20


class Ledger:
    def __init__(self, checker: Checker) -> None:
        self.checker = checker
        self._blocks: dict[pool.Block, Block] = {}
        self._variables: weakref.WeakKeyDictionary[Memory, Block] = weakref.WeakKeyDictionary()
        self._released: deque[tuple[Block, Location | None, Callable[[], None] | None]] = deque()
        self._quarantine: deque[tuple[int, Callable[[], None]]] = deque()
        self._quarantined_bytes = 0

    def enter(self, source: pool.Block, queue: Queue, location: Location | None) -> None:
        self.settle()
        block = self._blocks[source] = self.checker.known.make(source.address, source.nbytes, location)
        block.must_be_freed = block.is_fresh = source.purpose == "array"
        block.host_sees = source.kind != "device" or source.purpose != "array"
        self.checker.allocated(block, queue)

    def note_free(self, allocation: Allocation, location: Location | None) -> None:
        if block := self.of(allocation):
            block.freed, block.must_be_freed = location, False

    def release(self, source: pool.Block, proceed: Callable[[], None], locate: Callable[[], Location | None]) -> None:
        """A finalizer may call this at any point, so the rest waits for `settle`."""
        block = self._blocks.pop(source, None)
        is_held = block is not None and source.purpose == "array" and source.capacity <= QUARANTINE_BYTES
        if block is not None:
            self._released.append((block, block.freed or locate(), proceed if is_held else None))
        if not is_held:
            proceed()

    def settle(self) -> None:
        while self._released:
            block, location, proceed = self._released.popleft()
            self.checker.freed(block, location)
            if proceed:
                self._quarantine.append((pool.capacity_for(block.size), proceed))
                self._quarantined_bytes += self._quarantine[-1][0]
                self.empty_quarantine(QUARANTINE_BYTES)

    def empty_quarantine(self, down_to: int = 0) -> None:
        while self._quarantined_bytes > down_to:
            nbytes, proceed = self._quarantine.popleft()
            self._quarantined_bytes -= nbytes
            proceed()

    def export(self, allocation: Allocation) -> None:
        if (block := self.of(allocation)) and not block.host_sees:
            block.host_sees = True
            for sanitizer in self.checker.sanitizers.values():
                sanitizer.exported(block)

    def of(self, allocation: Allocation) -> Block | None:
        """None for another library's memory."""
        if not isinstance(memory := allocation.memory, Memory):
            return None
        return self._variable_block(memory) if memory.block.purpose == "variables" else self._blocks.get(memory.block)

    def _variable_block(self, memory: Memory) -> Block:
        if memory not in self._variables:
            self._variables[memory] = self.checker.known.make(memory.address, memory.block.nbytes, None)
        return self._variables[memory]

    def of_variables(self, variables: Variables, memory: Memory, start: int) -> Block:
        block, extents = self._variable_block(memory), variables.block.extents
        if len(block.parts) != len(extents):
            if not block.parts:
                self.checker.known.add(block)
                weakref.finalize(memory, self._released.append, (block, None, None)).atexit = False
            block.parts = sorted((start + offset, size) for offset, size in extents.items())
        return block

    def borrow(self, low: int, high: int) -> Block:
        """For memory that is not ours, while one command uses it."""
        block = self.checker.known.make(low, high - low, None)
        block.host_sees = block.is_borrowed = True
        return block

    def spans(self, command: Copy | Fill) -> tuple[Span | None, Span | None]:
        """The target and the source."""
        if isinstance(command, Fill):
            return self._span(command.target, command.address, command.nbytes, 1, 0), None
        count, target_pitch, source_pitch = command.rows or (1, 0, 0)
        return (
            self._span(command.target, command.target_address, command.nbytes, count, target_pitch),
            self._span(command.source, command.source_address, command.nbytes, count, source_pitch),
        )

    def _span(self, array: Array | HostArray, start: int, size: int, rows: int, pitch: int) -> Span | None:
        block = None if isinstance(array, np.ndarray) else self.of(array.allocation)
        return Span(block, start, size, rows, pitch, array.dtype) if block else None
