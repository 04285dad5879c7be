"""Gives NumPy arguments a place on a device that cannot use them where they are.

Arrays that overlap on the host share one block and overlap there too. Only the elements of those that the kernel may
write are copied back.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ndrange.adapters.protocol import ALLOCATION_ALIGNMENT, Stream
from ndrange.runtime.allocation import Memory
from ndrange.runtime.code import Pointer
from ndrange.runtime.layout import address_of, span_of, view_memory
from ndrange.runtime.queue import Queue


class Stage:
    """A copy on the device of the host's bytes from `low` to `high`, each `shift` bytes from its original."""

    def __init__(self, queue: Queue, pointers: list[Pointer], low: int, high: int) -> None:
        self.pointers, self.low, self.high = pointers, low, high
        self._memory = Memory.allocate(queue, high - low + ALLOCATION_ALIGNMENT, "staging")
        strictest = address_of(max(pointers, key=lambda pointer: pointer.alignment).layout)
        self.shift = self._memory.address + (low - strictest) % ALLOCATION_ALIGNMENT - low
        if any((address_of(pointer.layout) + self.shift) % pointer.alignment for pointer in pointers):
            raise ValueError("arguments overlap in such a way that not all can be aligned for their types")

    def upload(self, stream: Stream) -> None:
        if self.high > self.low:
            stream.copy(self.low + self.shift, self.low, self.high - self.low)

    def download(self, stream: Stream) -> None:
        for array in (pointer.layout for pointer in self.pointers if pointer.written and self.high > self.low):
            low, high = span_of(array)
            if array.flags.forc:
                stream.copy(low, low + self.shift, high - low)
                continue
            span = self._span = np.empty(high - low, np.uint8)  # kept, in case the wait is cut short
            stream.copy(address_of(span), low + self.shift, high - low)
            stream.synchronize()
            first = address_of(span) + address_of(array) - low
            np.copyto(array, view_memory(first, array.shape, array.dtype, array.strides))


def make_stages(pointers: Sequence[Pointer], queue: Queue) -> list[Stage]:
    in_place = queue.device.properties.shares_host_memory
    given = [pointer for pointer in pointers if isinstance(pointer.array, np.ndarray)]
    on_host = [pointer for pointer in given if pointer.array.nbytes]
    if in_place and all(map(_is_aligned, on_host)):
        return []
    groups: list[tuple[list[Pointer], int, int]] = []
    for pointer in sorted(on_host, key=lambda pointer: span_of(pointer.layout)):
        low, high = span_of(pointer.layout)
        if groups and low < groups[-1][2]:
            members, low, end = groups.pop()
            groups.append(([*members, pointer], low, max(high, end)))
        else:
            groups.append(([pointer], low, high))
    if not in_place:  # a driver may refuse the host's address of an empty array, or make it null
        groups += [([pointer], *span_of(pointer.layout)) for pointer in given if not pointer.array.nbytes]
    return [Stage(queue, *group) for group in groups if not (in_place and all(map(_is_aligned, group[0])))]


def _is_aligned(pointer: Pointer) -> bool:
    return address_of(pointer.layout) % pointer.alignment == 0
