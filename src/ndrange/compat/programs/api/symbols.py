"""A program's `__device__`, `__constant__` and `__managed__` variables, known to the host by its own copies of them."""

from __future__ import annotations

import functools
from dataclasses import replace

import numpy as np

from ndrange.compat.programs.api.addresses import Addresses, Block
from ndrange.compat.programs.api.calls import Code, require
from ndrange.compiler.forks import new_lock
from ndrange.runtime.context import Context
from ndrange.runtime.layout import HostArray, view_memory
from ndrange.runtime.program import Program
from ndrange.runtime.queue import Queue


class Symbols:
    """The host's copy of a managed variable is sent before each launch, and renewed after each wait.

    A host function is both: it follows a wait, and launches that were made earlier may follow it.
    """

    def __init__(self, context: Context, addresses: Addresses) -> None:
        self._context, self._addresses = context, addresses
        self._names: dict[int, tuple[Program, str]] = {}
        self._blocks: dict[int, Block] = {}
        self.managed: dict[int, HostArray] = {}  # what both sides last agreed on
        self._lock = new_lock()

    @functools.cached_property
    def _queue(self) -> Queue:
        """Its own, so that it waits for no stream."""
        return self._context.default_queue()

    def register(self, program: Program, symbol: str, address: int, is_managed: bool) -> None:
        if symbol in program.unit.variables.places:
            self._names[address] = program, symbol
            if is_managed:
                self.managed[address] = np.zeros(self.block(address).array.nbytes, np.uint8)
                _host_copy(address, self.managed[address].size)[:] = 0
                self.fetch_managed()

    def block(self, address: int) -> Block:
        if address not in self._blocks:
            require(address in self._names, Code.InvalidSymbol)
            program, symbol = self._names[address]
            array = program.variables.view(replace(program.unit.variables.places[symbol], dtype=None), self._queue)
            self._blocks[address] = self._addresses.add(array, "variable")
        return self._blocks[address]

    def find(self, address: int) -> Block | None:
        """The variable at an address of the device's, which a kernel may have handed out."""
        return next((block for block in map(self.block, self._names) if block.start <= address < block.end), None)

    def on_device(self, address: int) -> int:
        """For a pointer into the host's copy of a managed variable, the same in the device's; else the pointer."""
        for start, agreed in self.managed.items():
            if start <= address < start + agreed.size:
                return self.block(start).start + address - start
        return address

    def send_managed(self, queue: Queue | None = None) -> None:
        """A host function gives its own `queue`, so that the copies count as its work."""
        with self._lock:
            self._send(queue or self._queue)

    def _send(self, queue: Queue) -> None:
        for address, agreed in self.managed.items():
            own = _host_copy(address, agreed.size)
            if (changed := np.flatnonzero(own != agreed)).size:
                span = slice(changed[0], changed[-1] + 1)
                agreed[span] = own[span]
                queue.copy(self.block(address).array[span], agreed[span])

    def fetch_managed(self, queue: Queue | None = None) -> None:
        with self._lock:
            self._send(queue := queue or self._queue)
            for address, agreed in self.managed.items():
                latest = np.empty_like(agreed)
                queue.copy(latest, self.block(address).array)
                np.copyto(_host_copy(address, agreed.size), latest, where=latest != agreed)
                agreed[:] = latest


def _host_copy(address: int, nbytes: int) -> HostArray:
    return view_memory(address, (nbytes,), np.dtype(np.uint8))
