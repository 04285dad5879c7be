"""The one path of a launch in Python: from bound arguments to the variant that fits them, and on to the stream."""

from __future__ import annotations

import dataclasses
import itertools
import math
import operator
import struct
from collections.abc import Iterator, Sequence

import numpy as np

from ndrange.adapters.protocol import Stream
from ndrange.compiler.artifacts import MANY_ITEMS, WIDEST_SHORT_ROW, Facts, Size
from ndrange.errors import UnsupportedError
from ndrange.ir import abi
from ndrange.runtime.allocation import Allocation, Loan
from ndrange.runtime.array import Array
from ndrange.runtime.channel import Channel
from ndrange.runtime.code import Binding, Code, Variant, check_local_memory
from ndrange.runtime.commands import Command
from ndrange.runtime.device import Device
from ndrange.runtime.geometry import Geometry, pad
from ndrange.runtime.layout import address_of, overlap, span_of
from ndrange.runtime.queue import Queue
from ndrange.runtime.staging import make_stages

FACT_ALIGNMENT = 16  # see `Facts.aligned`

_HEADER = struct.Struct("<6q3Q")
_OFFSET, _CONTROL = (abi.field_offset(abi.HEADER, name) for name in ("global_offset", "control"))
assert _HEADER.size == abi.HEADER.itemsize


class NeedsCooperation(ValueError):
    """A dialect in which a grid barrier implies a cooperative launch catches this."""


def cautious_facts(code: Code, local_size: Size) -> Facts:
    """Those that hold for any arguments. A cooperative launch falls back on them, so their limit is a promise."""
    rank = max((axis + 1 for axis, size in enumerate(local_size) if size > 1), default=1)
    return Facts(rank, local_size, code.sub_group_size)


def allocations_of(binding: Binding) -> list[Allocation]:
    return [pointer.array.allocation for pointer in binding.pointers if isinstance(pointer.array, Array)]


def total_local_memory(variant: Variant, dynamic: int) -> int:
    return abi.align_up(variant.local_bytes, abi.DYNAMIC_LOCAL_ALIGNMENT) + dynamic if dynamic else variant.local_bytes


class Launch(Command):
    """Made only if nothing is wrong with it, so that a refusal leaves all memory as it was."""

    in_place_of: Queue | None = None  # the default queue, if the launch is a guest on another library's stream

    def __init__(self, name: str, binding: Binding, geometry: Geometry, queue: Queue) -> None:
        self.name, self.binding, self.geometry, self.queue = name, binding, geometry, queue
        self.device: Device = queue.device
        self.blocking = any(isinstance(pointer.array, np.ndarray) for pointer in binding.pointers)
        self.allocations = allocations_of(binding)
        self.follows_pointers = binding.code.traits.follows_pointers or binding.code.has_inner_pointers
        if self.follows_pointers and not self.device.properties.stored_pointers:
            raise UnsupportedError(f"`{name}` follows pointers that are stored in memory, which {self.device} cannot")
        if geometry.cooperative and not self.device.properties.cooperative:
            raise UnsupportedError(f"{self.device} has no cooperative launch")
        if binding.code.traits.cooperative and not geometry.cooperative:
            raise NeedsCooperation("the kernel has a grid barrier, so launch it with `cooperative=True`")
        self.stages = make_stages(binding.pointers, queue)
        self._addresses = self._place_pointers()
        stream, variables = queue.open_channel().stream, binding.code.variables.address(queue)
        header = (*geometry.global_size, *geometry.offset, stream.control, stream.report, variables)
        _HEADER.pack_into(binding.block, 0, *header)
        self.is_checked = bool(queue.context.sanitizers)
        if not self.is_checked:  # the sanitizers choose the code each time that it runs
            self.specialize()

    @property
    def has_only_loans(self) -> bool:
        """Whether all the memory that it can reach is other libraries'."""
        all_lent = all(isinstance(allocation.memory, Loan) for allocation in self.allocations)
        return all_lent and not (self.blocking or self.follows_pointers or self.binding.code.variables.block.size)

    def specialize(self, more_addresses: Sequence[int] = ()) -> None:
        """Choose the variant. `more_addresses` are those of pointer parameters that are not among the binding's."""
        self.facts = self._facts([*self._addresses, *more_addresses])
        self.variant = self._choose_variant(self.facts)
        check_local_memory(total_local_memory(self.variant, self.binding.local_memory), self.device)
        if self.geometry.cooperative:
            self._fit_cooperative()

    @property
    def tiles(self) -> Size:
        return self._tiles(self.variant)

    @property
    def is_split(self) -> bool:
        return self._exceeds_grid(self.variant)

    def _tiles(self, variant: Variant) -> Size:
        return pad(tuple(-(-size // tile) for size, tile in zip(self.geometry.global_size, variant.tile, strict=True)))

    def _exceeds_grid(self, variant: Variant) -> bool:
        return any(map(operator.gt, self._tiles(variant), self.device.properties.max_groups))

    def _place_pointers(self) -> list[int]:
        shifts = {pointer.offset: stage.shift for stage in self.stages for pointer in stage.pointers}
        addresses = []
        for pointer in self.binding.pointers:
            addresses.append(address_of(pointer.layout) + shifts.get(pointer.offset, 0))
            struct.pack_into("<Q", self.binding.block, pointer.offset, addresses[-1])
        return addresses

    @property
    def weighs_items(self) -> bool:
        return self.device.kind != "cpu" and not self.geometry.cooperative

    def _facts(self, addresses: Sequence[int]) -> Facts:
        code, geometry = self.binding.code, self.geometry
        spans = [(span_of(pointer.layout), pointer.written) for pointer in self.binding.pointers]
        pairs = itertools.combinations(spans, 2)
        needs_groups = code.traits.observes_groups or geometry.cooperative or self.binding.uses_local_size
        any_groups = not needs_groups and (geometry.picked or self.device.kind == "cpu")
        self.is_disjoint = not any((writes or others) and overlap(a, b) for (a, writes), (b, others) in pairs)
        self.is_aligned = not any(address % FACT_ALIGNMENT for address in addresses)
        width = geometry.global_size[0]
        return Facts(
            rank=geometry.rank,
            local_size=None if any_groups else geometry.local_size,
            sub_group_size=code.sub_group_size,
            has_offset=any(geometry.offset),
            small_ids=geometry.small_ids,
            row_width=1 << (width - 1).bit_length()
            if any_groups and geometry.rank > 1 and width <= WIDEST_SHORT_ROW
            else 0,
            many_items=self.weighs_items and math.prod(geometry.global_size) >= MANY_ITEMS,
            disjoint=self.is_disjoint and not code.has_inner_pointers,
            aligned=self.is_aligned and not code.has_inner_pointers,
            premises=code.premises_for(self.binding.block, geometry.local_size),
        )

    def _choose_variant(self, facts: Facts) -> Variant:
        code = self.binding.code
        variant = code.variant(self.device, facts)
        if not self._exceeds_grid(variant):
            return variant
        if code.traits.observes_groups or self.geometry.cooperative or code.unit.observes_offset:
            limits = self.device.properties.max_groups
            raise ValueError(f"the launch has {self._tiles(variant)} groups, and {self.device} allows up to {limits}")
        # The launch goes in parts, told apart by their offsets. Whole groups need no test against the global size.
        in_parts = dataclasses.replace(facts, local_size=self.geometry.local_size, has_offset=True, premises=())
        return code.variant(self.device, in_parts)

    def _fit_cooperative(self) -> None:
        groups, local_memory = math.prod(self.tiles), self.binding.local_memory
        if groups > self.variant.function.resident_groups(local_memory):
            facts = dataclasses.replace(self.variant.facts, disjoint=False, aligned=False, premises=())
            self.variant = self.binding.code.variant(self.device, facts)
        if groups > self.variant.function.resident_groups(local_memory) and self.is_checked:
            # The limit that was promised is that of the unchecked kernel, which needs fewer registers.
            facts = dataclasses.replace(facts, groups_per_unit=-(-groups // self.device.properties.compute_units))
            self.variant = self.binding.code.variant(self.device, facts)
        if groups > (limit := self.variant.function.resident_groups(local_memory)):
            raise ValueError(f"a cooperative launch of this kernel on {self.device} holds {limit} groups, not {groups}")

    def _parts(self, block: bytearray) -> Iterator[Size]:
        """The tiles of each part of the launch, with the block's offset set for it."""
        if not self.is_split:
            yield self.tiles
            return
        tiles, limits = self.tiles, self.device.properties.max_groups
        for first in itertools.product(*(range(0, tiles[axis], limits[axis]) for axis in range(3))):
            offset = [self.geometry.offset[axis] + first[axis] * self.variant.tile[axis] for axis in range(3)]
            struct.pack_into("<3q", block, _OFFSET, *offset)
            yield pad(tuple(min(limits[axis], tiles[axis] - first[axis]) for axis in range(3)))

    def enter(self, queue: Queue, channel: Channel) -> None:
        def work(stream: Stream) -> None:
            try:
                self.run(stream)
            finally:
                channel.note(self.variant)

        if queue is not self.queue:  # a graph's, which is now a user of the variables too
            self.binding.code.variables.address(queue)
        channel.perform(work)

    def run(self, stream: Stream) -> None:
        block = self.binding.block.copy()
        struct.pack_into("<2Q", block, _CONTROL, stream.control, stream.report)
        for stage in self.stages:
            stage.upload(stream)
        for tiles in self._parts(block):
            stream.launch(self.variant.function, block, tiles, self.binding.local_memory, self.geometry.cooperative)
        for stage in self.stages:
            stage.download(stream)

    def describe(self) -> str:
        rank = self.geometry.rank
        return f"launch of {self.name} over {self.geometry.global_size[:rank]} by {self.geometry.local_size[:rank]}"
