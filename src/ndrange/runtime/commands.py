"""The kinds of work that a queue takes, but for `launch.Launch`. Layers see them, and graphs keep them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ndrange.adapters.protocol import Advice, Rows, Stream
from ndrange.runtime.allocation import Allocation
from ndrange.runtime.channel import Channel
from ndrange.runtime.layout import HostArray, address_of

if TYPE_CHECKING:
    from ndrange.runtime.array import Array
    from ndrange.runtime.kernel import Kernel
    from ndrange.runtime.queue import Queue

FILL_CHUNK_BYTES = 1 << 26  # a long pattern is doubled up to this, and then repeated


class Command:
    """Checked work, which may be run any number of times. This one does nothing but take a place in the order."""

    name = "mark"
    allocations: Sequence[Allocation] = ()
    blocking = False  # it uses NumPy's memory, so the call that submits it waits for it
    only_copies = False  # its allocations need not be where the device's kernels can reach them
    follows_pointers = False  # it may use any memory of the context
    is_recordable = True  # it may be given to `Stream.record`
    origin: tuple[Kernel, Mapping[str, Any]] | None = None  # for a launch, the kernel and the launch's keywords

    def enter(self, queue: Queue, channel: Channel) -> None:
        """Called with the channel's lock."""
        channel.perform(self.run)

    def run(self, stream: Stream) -> None:
        pass

    def describe(self) -> str:
        return self.name


class Mark(Command):
    def __init__(self, allocations: Sequence[Allocation] = ()) -> None:
        self.allocations = allocations


class Release(Command):
    """Tells layers where in a queue's order an array is freed, for interfaces whose frees have an order."""

    name = "release"

    def __init__(self, array: Array) -> None:
        self.allocations = [array.allocation]


class Copy(Command):
    """`nbytes` from the first element of `source` to that of `target`, once or in `rows`. They do not overlap."""

    name, only_copies = "copy", True

    def __init__(
        self, target: Array | HostArray, source: Array | HostArray, nbytes: int, rows: Rows | None = None
    ) -> None:
        self.target, self.source, self.nbytes, self.rows = target, source, nbytes, rows
        self.target_address, self.source_address = _address(target), _address(source)
        self.allocations = [array.allocation for array in (target, source) if not isinstance(array, np.ndarray)]
        self.blocking = len(self.allocations) < 2

    def run(self, stream: Stream) -> None:
        if self.rows is not None:
            stream.copy_rows(self.target_address, self.source_address, self.nbytes, self.rows)
        elif self.nbytes:
            stream.copy(self.target_address, self.source_address, self.nbytes)

    def describe(self) -> str:
        return f"copy of {self.nbytes * (self.rows.count if self.rows else 1):,} bytes"


def _address(array: Array | HostArray) -> int:
    return address_of(array if isinstance(array, np.ndarray) else array.layout)


class HostCopy(Command):
    """Between NumPy's arrays."""

    name, blocking = "copy on the host", True

    def __init__(self, target: HostArray, source: HostArray) -> None:
        self.target, self.source = target, source

    def run(self, stream: Stream) -> None:
        stream.synchronize()
        np.copyto(self.target, self.source)


class Fill(Command):
    """A contiguous `target` of a whole number of patterns."""

    name = "fill"

    def __init__(self, target: Array, pattern: bytes) -> None:
        self.target, self.pattern, self.allocations = target, pattern, [target.allocation]
        self.address, self.nbytes = address_of(target.layout), target.nbytes

    def run(self, stream: Stream) -> None:
        address, pattern, nbytes = self.address, self.pattern, self.nbytes
        if not nbytes:
            return
        sizes = [size for size in (4, 2, 1) if not (address | len(pattern)) % size]
        for size in sizes:
            if pattern == pattern[:size] * (len(pattern) // size):
                stream.fill(address, pattern[:size], nbytes // size)
                return
        for offset in range(0, len(pattern), sizes[0]):
            stream.fill(address + offset, pattern[offset : offset + sizes[0]], 1)
        filled = chunk = len(pattern)
        while filled < nbytes:
            chunk = filled if filled <= FILL_CHUNK_BYTES else chunk
            stream.copy(address + filled, address, min(chunk, nbytes - filled))
            filled += chunk

    def describe(self) -> str:
        return f"fill of {self.nbytes:,} bytes"


class Prefetch(Command):
    """`nbytes` is 0 where there is nothing to move."""

    name, is_recordable = "prefetch", False

    def __init__(self, array: Array, address: int, nbytes: int, to_host: bool) -> None:
        self.allocations, self.address, self.nbytes, self.to_host = [array.allocation], address, nbytes, to_host

    def run(self, stream: Stream) -> None:
        if self.nbytes:
            stream.prefetch(self.address, self.nbytes, self.to_host)


class Advise(Command):
    """`advice` has only the hints that the device honours."""

    name, is_recordable = "advise", False

    def __init__(self, array: Array, address: int, nbytes: int, advice: Sequence[Advice]) -> None:
        self.allocations, self.address, self.nbytes, self.advice = [array.allocation], address, nbytes, advice

    def run(self, stream: Stream) -> None:
        for advice in self.advice:
            stream.advise(self.address, self.nbytes, advice)


class HostTask(Command):
    name, is_recordable = "host task", False

    def __init__(self, function: Callable[[], object]) -> None:
        self.function = function

    def enter(self, queue: Queue, channel: Channel) -> None:
        channel.hold_for(functools.partial(self._call, channel))

    def _call(self, channel: Channel) -> None:
        channel.stream.synchronize()
        channel.collect()  # what kernels printed comes first
        self.function()
