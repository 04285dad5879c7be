"""`malloc` and `free` over an array of 64-bit words that starts as zeros. No item ever waits for another.

Blocks have a power of two of words, and each size has a list of free ones. Word 0 of the heap counts the words handed
out, and word `k` heads the list for size `2**k`: a block's position, below a count that changes with each update, so
that a stale head is never mistaken for the present one. The two words before a block hold its `k` and its successor.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ndrange import language as nd
from ndrange.language.primitives import address, op, pointer

_LISTS = 64
_HEADER = 2
_POSITION = np.uint64(2**32 - 1)


def allocate(heap: Any, heap_bytes: Any, nbytes: Any) -> Any:
    position = np.uint64(0)
    if nbytes <= heap_bytes:
        size = 64 - int(op("clz", (nbytes - 1 if nbytes else nbytes) >> 3 | 1))
        position = _reuse(heap, size)
        if not position:
            position = _extend(heap, size, heap_bytes >> 3)
    return heap + int(position) if position else op("int_to_ptr", 0, dtype=np.uint64, to="generic")


def release(heap: Any, start: Any) -> None:
    block = pointer(start, np.uint64)
    if address(block):
        position, size = (address(block) - address(heap)) >> 3, int(block[-2])
        head, done = nd.atomic.load(heap, size), False
        while not done:
            nd.atomic.store(block + -1, 0, head & _POSITION)
            seen = nd.atomic.compare_exchange(heap, size, head, _successor(head, position), order="release")
            head, done = seen, seen == head


def _successor(head: Any, position: Any) -> Any:
    return (head | _POSITION) + 1 | position


def _reuse(heap: Any, size: int) -> Any:
    head = nd.atomic.load(heap, size, order="acquire")
    while head & _POSITION:
        following = nd.atomic.load(heap, int(head & _POSITION) - 1)
        seen = nd.atomic.compare_exchange(heap, size, head, _successor(head, following), order="acquire")
        if seen == head:
            break
        head = seen
    return head & _POSITION


def _extend(heap: Any, size: int, words: Any) -> Any:
    """A request that does not fit takes nothing, so that smaller ones can still succeed."""
    wanted, used = (np.uint64(1) << size) + _HEADER, nd.atomic.load(heap, 0)
    while _LISTS + used + wanted <= words:
        seen = nd.atomic.compare_exchange(heap, 0, used, used + wanted)
        if seen == used:
            heap[int(_LISTS + used)] = size
            return _LISTS + used + _HEADER
        used = seen
    return np.uint64(0)
