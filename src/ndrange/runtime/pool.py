"""A context's memory. What is freed is kept for reuse, and neither freeing nor allocating waits for the device.

A freed block remembers the tickets of the queues that may still be using it. One of those queues may have it again at
once, since its work runs in order; any other must find that work finished. Blocks are freed by finalizers, at any point
in any thread, so that path takes no channel's lock.
"""

from __future__ import annotations

import bisect
import contextlib
import functools
import sys
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from ndrange.adapters.protocol import MemoryKind
from ndrange.compiler.forks import new_lock
from ndrange.errors import DeviceError, OutOfMemoryError

if TYPE_CHECKING:
    from ndrange.runtime.allocation import Allocation
    from ndrange.runtime.channel import Channel
    from ndrange.runtime.device import Device
    from ndrange.runtime.layers import Layer

Token: TypeAlias = "weakref.ref[Channel]"
Made = TypeVar("Made")

SMALLEST_STEP = 512
STEPS_PER_DOUBLING_LOG = 3  # a block is at most an eighth larger than asked
IDLE_SHARE = 16  # by default, the pool keeps this fraction of the device's memory
CANDIDATES = 4  # the busy blocks that an allocation looks at before it asks the driver

surplus: list[Block] = []  # of all pools: on their way back to the driver, once their work has ended
_index_lock = new_lock()


class Block:
    """Memory from an adapter. `nbytes`, `purpose` and `users` are those of its present life."""

    __slots__ = (
        "address", "busy", "capacity", "device", "form", "is_owned", "kind", "layout", "nbytes", "owner",
        "pool", "purpose", "shelf", "users",
    )  # fmt: skip

    def __init__(self, pool: Pool, device: Device, kind: MemoryKind, address: int, capacity: int) -> None:
        self.pool, self.device, self.kind, self.address, self.capacity = pool, device, kind, address, capacity
        self.nbytes, self.purpose = capacity, "array"
        self.users: set[Token] = set()
        self.busy: Sequence[tuple[Token, int]] = ()  # the work of its previous life
        self.shelf: list[Block] | None = None  # None if it is not to be reused
        self.is_owned = True
        self.owner: weakref.ref[Allocation] | None = None
        self.form: object = None  # for which `layout` was made
        self.layout: Any = None

    def is_idle(self, but_for: Channel | None = None) -> bool:
        for token, ticket in self.busy:
            channel = token()
            if channel is not but_for and channel is not None and not channel.has_finished(ticket):
                return False
        return True

    def precede(self, channel: Channel) -> None:
        """Hold a channel's later work until that of the block's previous life has ended."""
        for token, ticket in self.busy:
            if (earlier := token()) and earlier is not channel and not earlier.has_finished(ticket):
                channel.follow(earlier.position(ticket))


def capacity_for(nbytes: int) -> int:
    step = max(SMALLEST_STEP, 1 << nbytes.bit_length() >> 1 + STEPS_PER_DOUBLING_LOG)
    return max(-(-nbytes // step), 1) * step


class Pool:
    """`idle_bytes` are kept for reuse, up to `limit`, which may be set. `trim()` gives them back to the driver."""

    def __init__(self, devices: Sequence[Device], layers: Sequence[Layer]) -> None:
        self.limit = min(device.properties.memory_bytes for device in devices) // IDLE_SHARE
        self.idle_bytes = 0
        self.padding = 0  # unused bytes after each block, so that a pointer just past one belongs to no other
        self.layers = layers
        # The channels that have run a kernel that follows stored pointers, and so may be using any block.
        self.roamers: set[Token] = set()
        self._shelves: dict[tuple[Device, str, int], list[Block]] = {}
        self._blocks: dict[int, Block] = {}
        self._starts: list[int] = []

    @property
    def reserved_bytes(self) -> int:
        """All that the driver has given, in use or idle."""
        return sum(block.capacity for block in list(self._blocks.values()) if block.is_owned)

    def take(self, device: Device, channel: Channel, kind: MemoryKind, nbytes: int, capacity: int) -> Block:
        """A block that the channel's next work may use. One that others may touch unannounced is idle."""
        try:
            block = self._shelves[device, kind, capacity].pop()
        except (LookupError, TypeError):
            block = self._create(device, kind, nbytes, capacity)
        else:
            busy = block.busy
            is_own = len(busy) == 1 == len(block.users) and busy[0][0] is channel.token
            if is_own and kind == "device" and not self.roamers:
                self.idle_bytes -= capacity
                block.nbytes, channel.wants_mark = nbytes, True
                return block
            block = self._choose(block, channel) or self._create(device, kind, nbytes, capacity)
        block.nbytes, block.users = nbytes, {channel.token}
        return block

    def _choose(self, block: Block, channel: Channel) -> Block | None:
        """`block`, or else one of those that have been on its shelf longest."""
        shelf = block.shelf
        assert shelf is not None
        is_private = block.kind == "device" and self.roamers <= {channel.token}
        for _ in range(min(CANDIDATES, len(shelf) + 1)):
            if block.is_idle(channel if is_private else None):
                self.idle_bytes -= block.capacity
                channel.wants_mark = True
                block.busy = [(token, ticket) for token, ticket in block.busy if token is channel.token]
                return block
            shelf.append(block)
            try:
                block = shelf.pop(0)
            except IndexError:  # other threads took them
                return None
        shelf.append(block)
        return None

    def _create(self, device: Device, kind: MemoryKind, nbytes: int, capacity: int) -> Block:
        device.check_allocation(nbytes, kind)
        return_surplus()
        if sum(block.capacity for block in list(surplus) if block.pool is self) > self.limit:
            self._wait_for_surplus()  # or a loop that runs ahead of its queue would take all memory
        is_reusable = capacity <= self.limit
        capacity = capacity if is_reusable else max(nbytes, 1)
        address = with_room(lambda: device.adapter.allocate(capacity + self.padding, kind))
        block = self.enter(Block(self, device, kind, address, capacity))
        block.shelf = self._shelves.setdefault((device, kind, capacity), []) if is_reusable else None
        return block

    def enter(self, block: Block) -> Block:
        _pools.add(self)
        with _index_lock:
            if self._blocks.setdefault(block.address, block) is block:
                bisect.insort(self._starts, block.address)
        return block

    def forget(self, block: Block) -> None:
        with _index_lock:
            if self._blocks.get(block.address) is block:
                del self._starts[bisect.bisect_left(self._starts, block.address)], self._blocks[block.address]

    def find(self, address: int) -> Block | None:
        """The block, in use or not, that holds an address."""
        with _index_lock:
            index = bisect.bisect_right(self._starts, address)
            block = self._blocks[self._starts[index - 1]] if index else None
        return block if block is not None and address < block.address + block.capacity else None

    def roam(self, channel: Channel) -> None:
        """From now on, the channel counts as a user of all memory."""
        if channel.token not in self.roamers:
            for block in list(self._blocks.values()):
                if block.owner and block.owner():
                    block.precede(channel)
            self.roamers.difference_update([token for token in self.roamers.copy() if token() is None])
            self.roamers.add(channel.token)

    def release(self, block: Block, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        """Take back a block whose `busy` is set. At exit the system does, and `sys` may be gone."""
        if not is_finalizing():
            proceed = functools.partial(self._shelve, block)
            for layer in reversed(self.layers):
                proceed = functools.partial(layer.release, block, proceed)
            proceed()

    def _shelve(self, block: Block) -> None:
        """A full pool starts afresh, so that it comes to hold the sizes that are wanted now."""
        if block.shelf is None or block.capacity > self.limit:
            surplus.append(block)
        else:
            if self.idle_bytes + block.capacity > self.limit:
                self._clear_shelves()
            self.idle_bytes += block.capacity
            block.shelf.append(block)
        return_surplus()

    def _clear_shelves(self) -> None:
        for shelf in list(self._shelves.values()):
            with contextlib.suppress(IndexError):
                while True:
                    block = shelf.pop()
                    self.idle_bytes -= block.capacity
                    surplus.append(block)

    def trim(self) -> None:
        """Give all freed memory back to the driver, after a wait for the streams that may be using it."""
        self._clear_shelves()
        self._wait_for_surplus()

    def _wait_for_surplus(self) -> None:
        for token in {token for block in list(surplus) if block.pool is self for token, _ in block.busy}:
            if (channel := token()) is not None:
                with contextlib.suppress(DeviceError):
                    channel.stream.synchronize()
        return_surplus()

    def close(self) -> None:
        self.limit = 0
        self._clear_shelves()
        return_surplus()


_pools: weakref.WeakSet[Pool] = weakref.WeakSet()


def with_room(make: Callable[[], Made]) -> Made:
    """Ask a driver for something; if it lacks the memory, again once all pools have given back what they keep."""
    try:
        return make()
    except OutOfMemoryError:
        for pool in list(_pools):
            pool.trim()
        return make()


def holder(address: int) -> Pool | None:
    return next((pool for pool in list(_pools) if pool.find(address)), None)


def return_surplus() -> None:
    for _ in range(len(surplus)):
        try:
            block = surplus.pop(0)
        except IndexError:  # another thread is at it too
            return
        if not block.is_idle():
            surplus.append(block)
            continue
        block.pool.forget(block)
        if block.is_owned:
            block.device.adapter.free(block.address, block.kind)
