"""The CPU's allocator: aligned, on huge pages when large, and staggered."""

from __future__ import annotations

import ctypes
import itertools
import mmap

from ndrange.adapters.protocol import ALLOCATION_ALIGNMENT
from ndrange.errors import OutOfMemoryError
from ndrange.ir.abi import align_up

HUGE_PAGE = 2 << 20
_ALIGNMENT = max(ALLOCATION_ALIGNMENT, 256)  # CUDA programs count on it
# Arrays that start at one offset in a page fight for the same cache sets, and their loads wait for each other's stores.
_STAGGER_FROM = 64 << 10
_STAGGERS = itertools.cycle([step * (4096 + 5 * _ALIGNMENT) for step in range(14)])

libc = ctypes.CDLL(None)
libc.malloc.argtypes, libc.malloc.restype = [ctypes.c_size_t], ctypes.c_void_p
libc.free.argtypes, libc.free.restype = [ctypes.c_void_p], None
libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]

_blocks: dict[int, int] = {}  # what `malloc` gave, by the address handed out


def allocate(nbytes: int) -> int:
    stagger = next(_STAGGERS) if nbytes >= _STAGGER_FROM else 0
    alignment = HUGE_PAGE if nbytes >= HUGE_PAGE else _ALIGNMENT
    span = align_up(stagger + nbytes, alignment)
    block = libc.malloc(span + alignment)
    if not block:
        raise OutOfMemoryError(f"cannot allocate {nbytes:,} bytes on cpu")
    start = align_up(block, alignment)
    if alignment == HUGE_PAGE and hasattr(mmap, "MADV_HUGEPAGE"):
        libc.madvise(start, stagger + nbytes, mmap.MADV_HUGEPAGE)
    _blocks[start + stagger] = block
    return start + stagger


def free(address: int) -> None:
    """An address that `allocate` did not give is a user's, from `malloc`."""
    libc.free(_blocks.pop(address, address))


class Pages:
    """Zeroed pages that cost nothing until they are touched."""

    def __init__(self, nbytes: int) -> None:
        try:
            self._mapping = mmap.mmap(-1, nbytes, flags=mmap.MAP_PRIVATE)
        except OSError as error:
            raise OutOfMemoryError(f"cannot map {nbytes:,} bytes on cpu: {error.strerror}") from None
        self.nbytes = nbytes
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self._mapping))
