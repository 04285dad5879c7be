"""Runs the checked form of a launch's kernel, with the words that it asks for."""

from __future__ import annotations

import copy
import dataclasses
import struct
import weakref
from typing import Any

import numpy as np

from ndrange.adapters.protocol import Stream
from ndrange.errors import UnsupportedError
from ndrange.ir import Location, Signature
from ndrange.runtime.array import Array
from ndrange.runtime.channel import Channel
from ndrange.runtime.code import MAX_VARIANTS, Code, recall
from ndrange.runtime.commands import Command
from ndrange.runtime.launch import Launch
from ndrange.runtime.layers.sanitize.memory import Ledger
from ndrange.runtime.layers.sanitize.queue import MOST_UNREAD_LAUNCHES, CheckedQueue
from ndrange.runtime.layout import address_of, span_of
from ndrange.runtime.queue import Queue
from ndrange.sanitize import protocol
from ndrange.sanitize.checked import Checked, RootInfo, Word
from ndrange.sanitize.checker import Variant, check_kernel
from ndrange.sanitize.protocol import Block, Region

_ADDRESS = struct.Struct("<Q")

_checked: weakref.WeakKeyDictionary[Code, dict[Variant, tuple[Checked, Code]]] = weakref.WeakKeyDictionary()


def _checked_code(code: Code, variant: Variant) -> tuple[Checked, Code]:
    def build() -> tuple[Checked, Code]:
        checked = check_kernel(code.unit, code.name, variant)
        twin = Code(checked.unit, code.name, code.variables)
        twin.has_inner_pointers = code.has_inner_pointers
        return checked, twin

    return recall(_checked.setdefault(code, {}), variant, build, MAX_VARIANTS)


def _pointees(signature: Signature) -> dict[int, np.dtype[Any]]:
    """What the parameters point to, by position. A vector of three has a fourth as padding."""
    pointees, position = {}, 0
    for argument in signature.arguments:
        if argument.kind == "pointer" and (dtype := argument.dtype) is not None:
            pointees[position] = dtype
            if dtype.shape and argument.lanes == 3:
                layout = {"names": ["lanes"], "formats": [(dtype.base, 3)], "itemsize": dtype.itemsize}
                pointees[position] = np.dtype(layout)  # type: ignore[call-overload]
        position += len(argument.offsets) if argument.kind == "value" else 1
    return pointees


class CheckedLaunch(Command):
    """Its regions are those at the time of submission."""

    def __init__(
        self, launch: Launch, queue: Queue, own: CheckedQueue, ledger: Ledger, location: Location | None
    ) -> None:
        self.launch, self.queue, self.own, self.checker = launch, queue, own, ledger.checker
        self.allocations, self.blocking = launch.allocations, launch.blocking
        self.follows_pointers = launch.follows_pointers
        binding, geometry, code = launch.binding, launch.geometry, launch.binding.code
        self.addresses = {
            position: _ADDRESS.unpack_from(binding.block, code.offsets[position])[0]
            for position, type in enumerate(code.parameters)
            if type.kind == "pointer" and type.space != "local"
        }
        self.variables_start, variables = code.variables.address(queue), None
        if self.variables_start:
            variables = ledger.of_variables(code.variables, code.variables.memory(queue.device), self.variables_start)
        self.seen = protocol.Launch(
            *(launch.name, own, location, geometry.global_size, geometry.offset, geometry.local_size),
            *(geometry.cooperative, binding.local_memory, self._regions(ledger), variables),
            follows_pointers=code.traits.follows_pointers,
            time=self.checker.known.time,
        )

    def _regions(self, ledger: Ledger) -> dict[int, Region]:
        """Arrays that are not ours share a block where they overlap."""
        binding, code = self.launch.binding, self.launch.binding.code
        given, regions, borrowed = {pointer.offset: pointer for pointer in binding.pointers}, {}, []
        pointees = _pointees(code.signature)
        for position, address in self.addresses.items():
            if (pointer := given.get(code.offsets[position])) is None:
                regions[position] = self.checker.known.region_at(address)._replace(dtype=pointees.get(position))
                continue
            layout = pointer.layout
            low, high = (end + address - address_of(layout) for end in span_of(layout))
            block = ledger.of(pointer.array.allocation) if isinstance(pointer.array, Array) else None
            dtype = layout.dtype if layout.dtype.names or not code.signature.arguments else pointees.get(position)
            regions[position] = Region(block, low, high - low if layout.size else 0, dtype)
            if block is None:
                borrowed.append((low, high, position))
        current: Block | None = None
        for low, high, position in sorted(borrowed):
            if current is None or low >= current.address + current.size:
                current = ledger.borrow(low, high)
            current.size = max(current.size, high - current.address)
            regions[position] = regions[position]._replace(block=current)
        return regions

    def _root_region(self, root: RootInfo) -> Region:
        binding, code = self.launch.binding, self.launch.binding.code
        if root.offset is not None:
            return Region(self.seen.variables, self.variables_start + root.offset, root.size or 0)
        if root.parameter is None:
            return Region(None, 0, self.launch.geometry.local_memory if root.size is None else root.size)
        return self.seen.arguments.get(root.parameter) or Region(
            None, 0, binding.local_sizes[code.offsets[root.parameter]]
        )

    def enter(self, queue: Queue, channel: Channel) -> None:
        def work(stream: Stream) -> None:
            with self.own.queues.lock:
                launch = self._instrumented()
                self.own.launches.append(self.seen)
                launch.run(stream)
                for sanitizer in self.checker.sanitizers.values():
                    sanitizer.after_launch(self.seen)
            channel.note(launch.variant)
            if len(self.own.launches) >= MOST_UNREAD_LAUNCHES:
                channel.collect()

        channel.perform(work)

    def _instrumented(self) -> Launch:
        seen, binding = self.seen, self.launch.binding
        seen.checked, code = _checked_code(binding.code, self.checker.variant(seen, self.addresses))
        roots = enumerate(seen.checked.roots)
        seen.regions = {n: self._root_region(root) for n, root in roots if n and root.kind in ("global", "local")}
        seen.state["first_site"] = self.checker.first_site(seen.checked)
        for sanitizer in self.checker.sanitizers.values():
            sanitizer.before_launch(seen)
        block, pointers = binding.block + bytes(code.block_size - len(binding.block)), []
        for word, offset in zip(seen.checked.words, code.offsets[len(binding.code.offsets) :], strict=True):
            value, size = self._word(word), word.type.size
            block[offset : offset + size] = word.type.wrap(value).to_bytes(size, "little")
            if word.type.space == "global":
                pointers.append(value)
        launch = copy.copy(self.launch)
        launch.binding = dataclasses.replace(binding, code=code, block=block, local_memory=seen.local_memory)
        self._check_room(seen.local_memory)
        launch.specialize(pointers)
        seen.state["checks"] = launch.variant.sites
        return launch

    def _check_room(self, nbytes: int) -> None:
        device = self.queue.device
        if self.launch.binding.local_memory <= device.properties.local_memory_bytes < nbytes:
            need = f"with its shadow, a group of `{self.launch.name}` needs {nbytes:,} bytes of local memory"
            limit = f"{device} has {device.properties.local_memory_bytes:,}"
            raise UnsupportedError(f"{need}, and {limit}; choose fewer sanitizers, or check it on the CPU")

    def _word(self, word: Word) -> int:
        if word.sanitizer or word.root is not None:
            return self.checker.word(self.seen, word, self.addresses)
        if word.name == "records":
            return self.own.records(self.seen.checked)
        return len(self.checker.table(self.seen).rows) if word.name == "rows" else self.seen.state["first_site"]
