"""The race sanitizer's host half."""

from __future__ import annotations

import math
from typing import Any

from ndrange.ir import Location
from ndrange.sanitize.checked import TABLE
from ndrange.sanitize.findings import Finding
from ndrange.sanitize.protocol import Host, Launch, Queue, Record, Region, Sanitizer, Span
from ndrange.sanitize.race.explain import explain
from ndrange.sanitize.race.memory import LaunchMemory, overlapping
from ndrange.sanitize.race.model import VARIABLES, Variant
from ndrange.sanitize.race.queues import History

_ID_BITS = (24, 28, 64)  # few choices, since each is compiled
_GPU_LOCAL_ROOM = 96 << 10  # with more, too few groups would run at once


class RaceSanitizer(Sanitizer):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self.history = History(host)
        self.memory: LaunchMemory | None = None  # of the launch that is being made

    def variant(self, launch: Launch) -> Variant:
        regions = dict(launch.arguments)
        if block := launch.variables:
            regions[VARIABLES] = Region(block, block.address, block.size)
        overlaps = tuple(tuple(sorted(group)) for group in overlapping(regions) if len(group) > 1)
        id_bits = next(bits for bits in _ID_BITS if math.prod(launch.global_size) <= 1 << bits)
        dynamic_bytes = launch.local_memory and max(1024, 1 << (launch.local_memory - 1).bit_length())
        room = launch.queue.local_memory_bytes
        if not launch.queue.is_cpu:
            room = 0 if launch.cooperative else min(room, _GPU_LOCAL_ROOM)
        launch.state["footprints"] = footprints = not launch.queue.is_alone
        return Variant(tuple(sorted(overlaps)), footprints, id_bits, dynamic_bytes, room)

    def before_launch(self, launch: Launch) -> None:
        self.history.make_room(launch.queue)
        self.memory = LaunchMemory(launch, launch.state["footprints"])
        if self.memory.table_layout:
            self.host.forget_words(None)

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

    def explain(self, record: Record) -> Finding:
        return explain(self.host, record)

    def event(self, queue: Queue) -> object:
        return self.history.clock(queue)

    def wait(self, queue: Queue | None, event: Any) -> None:
        self.history.follow(queue, event)

    def close(self) -> None:
        self.history.settle()


SANITIZER = RaceSanitizer
