"""The map of the heap of `cuda.heap`: an `int32` for each 16 bytes.

It holds the offset at which their block's bytes end, negated once the block is freed, and zero between blocks.
"""

from __future__ import annotations

from typing import Any


def note_allocation(ends: Any, offset: int, nbytes: int) -> None:
    if offset > 0:
        ends[(offset >> 4) - 1] = 0
        for granule in range(offset >> 4, (offset + max(nbytes, 1) + 15) >> 4):
            ends[granule] = offset + nbytes


def note_free(ends: Any, offset: int, heap_bytes: int) -> int:
    """Positive if the free is right, negative if it is a second one, and zero if no block starts there."""
    if not 0 < offset < heap_bytes or offset & 15 or ends[(offset >> 4) - 1] != 0:
        return 0
    end = int(ends[offset >> 4])
    if end > 0:
        for granule in range(offset >> 4, (max(end, offset + 1) + 15) >> 4):
            ends[granule] = -end
    return end
