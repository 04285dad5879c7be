"""The memory that one launch needs. It starts as zeros, and no later launch depends on what is left in it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

from ndrange.sanitize.checked import TABLE
from ndrange.sanitize.protocol import Block, Launch, Region, Shadow
from ndrange.sanitize.race.layout import Layout, Notes
from ndrange.sanitize.race.model import KNOWLEDGE, MAILBOX_BITS

_MOST_RESIDENT_GROUPS, _MOST_RESIDENT_ITEMS = 32, 2048  # per compute unit
_SIZES = {"mailboxes": KNOWLEDGE.itemsize << MAILBOX_BITS, "grid_times": 8}


class Extent(NamedTuple):
    """Global memory with a shadow of its own. `start` is a multiple of the granule."""

    block: Block
    start: int
    size: int
    layout: Layout
    shadow: Shadow
    name: str


def overlapping(regions: Mapping[int, Region]) -> list[list[int]]:
    """The keys of regions that share bytes, directly or through others."""
    groups: list[list[int]] = []
    end = 0
    for key, region in sorted(regions.items(), key=lambda entry: entry[1].start):
        if region.block is not None and region.size:
            if region.start >= end:
                groups.append([])
            groups[-1].append(key)
            end = max(end, region.start + region.size)
    return groups


class LaunchMemory:
    """Allocates what the kernel's words ask for."""

    def __init__(self, launch: Launch, footprints: bool) -> None:
        self.launch = launch
        self.notes: Notes = launch.checked.notes["race"]
        self.extents: dict[tuple[int, int], Extent] = {}  # by start and size
        self.table_layout: Layout | None = None
        self._spans: dict[int, tuple[int, int, Layout]] = {}  # by root, the extent that holds its region
        self._table_roots: frozenset[int] = frozenset()
        self._words: dict[str, int] = {"local_bytes": self.notes.static_shadow_bytes}
        self._kept: list[Shadow] = []
        for roots, layout in self.notes.families:
            self._place_local(roots, layout)
            if TABLE in roots:
                self.table_layout, self._table_roots = layout, roots
            else:
                self._place_global(roots, layout)
        written = {launch.regions[root].block for root in self.notes.written - {TABLE}}
        self._shadowed_blocks = None if footprints or TABLE in self.notes.written else written

    def word(self, name: str) -> int:
        if name not in self._words:
            self._words[name] = self._new_word(name)
        return self._words[name]

    def region_word(self, root: int, region: Region, name: str) -> int:
        """Where pointers are looked up, each block that may be written has one extent."""
        block = region.block
        if block is None or not region.size:
            return 0
        if root in self._table_roots:
            if self.table_layout is None or not (self._shadowed_blocks is None or block in self._shadowed_blocks):
                return 0
            start, end, layout = block.address, block.address + block.size, self.table_layout
        else:
            start, end, layout = self._spans[root]
        start -= start % layout.granule
        if name == "plane_bytes":
            return layout.plane_bytes(end - start)
        if (key := (start, end - start)) not in self.extents:
            shadow = self._zeros(layout.bytes_for(end - start))
            self.extents[key] = Extent(block, *key, layout, shadow, self.launch.checked.roots[root].name)
        return self.extents[key].shadow.address + (region.start - start) * (layout.cell_bytes // layout.granule)

    def _place_global(self, roots: frozenset[int], layout: Layout) -> None:
        regions = {root: self.launch.regions[root] for root in roots}
        for group in overlapping(regions):
            end = max(regions[root].start + regions[root].size for root in group)
            self._spans |= dict.fromkeys(group, (regions[group[0]].start, end, layout))

    def _place_local(self, roots: frozenset[int], layout: Layout) -> None:
        """Each argument has bytes of its own, and all variables without a size are the same bytes."""
        offsets: dict[int | None, int] = {}
        for root in sorted(roots):
            if (info := self.launch.checked.roots[root]).kind == "local" and info.size is None:
                size = self.launch.regions[root].size
                if info.parameter not in offsets:
                    offsets[info.parameter] = self._words["local_bytes"]
                    self._words["local_bytes"] += layout.bytes_for(size)
                self._words[f"shadow {root}"] = offsets[info.parameter]
                self._words[f"plane_bytes {root}"] = layout.plane_bytes(size)

    def _new_word(self, name: str) -> int:
        field, *operands = name.split()
        if field == "group":
            return self.launch.reserve_local(int(operands[0]))
        if operands:
            return self.region_word(root := int(operands[0]), self.launch.regions[root], field)
        if name == "local_shadow":
            return self.launch.reserve_local(self._words["local_bytes"])
        if name == "slots":
            return self._slots()
        if name == "pool":
            self._kept.append(self.launch.queue.allocate(self._slots() * self._words["local_bytes"]))
            return self._kept[-1].address
        return self._zeros(4 * self._slots() if name == "owners" else _SIZES[name]).address

    def _slots(self) -> int:
        """More than the groups that can run at once."""
        launch, queue = self.launch, self.launch.queue
        items, local_bytes = math.prod(launch.local_size), self.notes.static_local_bytes + launch.local_memory
        resident = min(
            _MOST_RESIDENT_GROUPS, _MOST_RESIDENT_ITEMS // items, queue.local_memory_bytes // (local_bytes or 1)
        )
        return min(
            math.prod(launch.global_size) // items, queue.compute_units * (1 + (1 if queue.is_cpu else resident))
        )

    def _zeros(self, nbytes: int) -> Shadow:
        self._kept.append(shadow := self.launch.queue.allocate(nbytes))
        self.launch.queue.fill(shadow.address, nbytes)
        return shadow
