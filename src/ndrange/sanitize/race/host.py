"""The race sanitizer's host half."""

from __future__ import annotations

import math
import os
import warnings
from typing import Any

from ndrange.ir import Location
from ndrange.sanitize.checked import TABLE
from ndrange.sanitize.findings import Finding
from ndrange.sanitize.protocol import Block, Host, Launch, Queue, Record, Region, Sanitizer, Span
from ndrange.sanitize.race.explain import explain
from ndrange.sanitize.race.layout import Notes
from ndrange.sanitize.race.memory import LaunchMemory, overlapping
from ndrange.sanitize.race.model import VARIABLES, Variant
from ndrange.sanitize.race.queues import History

SHADOW_SHARE = 4  # bytes for a byte of data; the memory sanitizer takes one more
SMALL_BYTES = 64 << 10  # a launch with no more data than this gets plain cells, whatever they take
_ID_BITS = (16, 24, 28, 64)  # few choices, since each is compiled; only packed cells gain from the first
_GPU_LOCAL_ROOM = 96 << 10  # with more, too few groups would run at once


class RaceSanitizer(Sanitizer):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self.history = History(host)
        self.memory: LaunchMemory | None = None  # of the launch that is being made
        self.is_compact = _is_compact()

    def variant(self, launch: Launch) -> Variant:
        regions = dict(launch.arguments)
        if block := launch.variables:
            regions[VARIABLES] = Region(block, block.address, block.size)
        overlaps = tuple(tuple(sorted(group)) for group in overlapping(regions) if len(group) > 1)
        share, items = self._share(launch, regions), math.prod(launch.global_size)
        id_bits = next(bits for bits in _ID_BITS[share is None :] if items <= 1 << bits)
        dynamic_bytes = launch.local_memory and max(1024, 1 << (launch.local_memory - 1).bit_length())
        room = launch.queue.local_memory_bytes
        if not launch.queue.is_cpu:
            room = 0 if launch.cooperative else min(room, _GPU_LOCAL_ROOM)
        launch.state["footprints"] = footprints = not launch.queue.is_alone
        return Variant(tuple(sorted(overlaps)), footprints, id_bits, dynamic_bytes, room, share)

    def _share(self, launch: Launch, regions: dict[int, Region]) -> int | None:
        memory = [*regions.values(), *(self.host.blocks() if launch.follows_pointers else ())]
        return SHADOW_SHARE if self.is_compact and sum(part.size for part in memory) > SMALL_BYTES else None

    def before_launch(self, launch: Launch) -> None:
        self.history.make_room(launch.queue)
        self.memory = LaunchMemory(launch, launch.state["footprints"])
        if self.memory.table_layout:
            self.host.forget_words()
        _warn_of_short_names(launch)

    def launch_word(self, launch: Launch, name: str) -> int:
        assert self.memory is not None
        return self.memory.word(name)

    def region_word(self, launch: Launch, region: Region, name: str) -> int:
        assert self.memory is not None
        return self.memory.region_word(TABLE, region, name)

    def after_launch(self, launch: Launch) -> None:
        assert self.memory is not None
        memory, self.memory = self.memory, None
        self.history.add_launch(launch, memory.extents.values())

    def copy(self, queue: Queue, target: Span | None, source: Span | None, location: Location | None) -> None:
        self.history.add_copy(queue, target, source, location)

    def releasing(self, queue: Queue, block: Block, location: Location | None) -> None:
        self.history.add_release(queue, block, location)

    def explain(self, record: Record) -> Finding | None:
        if record.site.what == "packed time":
            _warn(record.launch, record.site.data, "all barriers, so races after the later ones may be missed")
            return None
        return explain(self.host, record)

    def event(self, queue: Queue) -> object:
        return self.history.clock(queue)

    def wait(self, queue: Queue | None, event: Any) -> None:
        self.history.follow(queue, event)

    def close(self) -> None:
        self.history.settle()


def _is_compact() -> bool:
    if (choice := os.environ.get("NDRANGE_RACE_SHADOW") or "compact") not in ("compact", "full"):
        raise ValueError(f"NDRANGE_RACE_SHADOW must be `compact` or `full`, not `{choice}`")
    return choice == "compact"


def _warn_of_short_names(launch: Launch) -> None:
    notes: Notes = launch.checked.notes["race"]
    for roots, layout in notes.families:
        if layout.anchor_shift:
            items = math.prod(launch.local_size) if notes.model.grouped else 1
            widths = [(count - 1).bit_length() for count in (items, math.prod(launch.global_size) // items)]
            if lost := layout.lost_bits(notes.model, *widths):
                _warn(launch, min(roots), f"all work-items, so {2**lost:,} of them count as one")


def _warn(launch: Launch, root: int, what: str) -> None:
    memory = f"`{name}`" if (name := launch.checked.roots[root].name) else "global memory"
    message = f"in kernel `{launch.name}`, the race shadow of {memory} is too small to tell apart {what}"
    warnings.warn(f"{message}; NDRANGE_RACE_SHADOW=full uses more memory instead", RuntimeWarning, stacklevel=1)


SANITIZER = RaceSanitizer
