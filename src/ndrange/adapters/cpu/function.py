"""A kernel loaded into this process."""

from __future__ import annotations

import math

from ndrange.adapters.cpu import native
from ndrange.adapters.jit import Records, load_object
from ndrange.compiler.artifacts import Compiled
from ndrange.ir import abi


class CpuFunction:
    max_group_size = abi.MAX_GROUP_SIZE

    def __init__(self, compiled: Compiled) -> None:
        self._library = load_object(compiled.code, [compiled.entry])
        self.compiled = compiled
        self.private_bytes = compiled.private_bytes
        self.entry = self._library[compiled.entry]
        self.seat_bytes = abi.align_up(compiled.scratch_bytes, abi.DYNAMIC_LOCAL_ALIGNMENT) + abi.MOST_CPU_LOCAL_BYTES
        self._record = Records(
            native.FUNCTION,
            entry=self.entry,
            seat_bytes=self.seat_bytes,
            cost=max(compiled.cost, 1.0),
            unbounded=compiled.unbounded,
            recursive=compiled.recursive,
        )
        self.handle = self._record.address

    def nanoseconds(self, tiles: int) -> float:
        """An estimate for one thread."""
        return math.inf if self.compiled.unbounded else tiles * max(self.compiled.cost, 1.0)

    def resident_groups(self, local_memory: int) -> int:
        return native.MAX_CREW

    def close(self) -> None:
        self._library.close()
