"""Who owns the memory behind arrays, and which queues may still be using it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ndrange.adapters.protocol import MemoryKind
from ndrange.runtime.channel import Channel, task
from ndrange.runtime.pool import Block, Token, capacity_for

if TYPE_CHECKING:
    from ndrange.runtime.context import Context
    from ndrange.runtime.device import Device
    from ndrange.runtime.queue import Queue

NOBODY: Any = frozenset()


def _channels(*users: Iterable[Token]) -> list[Channel]:
    return [channel for token in set[Token]().union(*users) if (channel := token())]


class FreedError(ValueError):
    """An array is used after `free`."""


class Memory:
    """One life of a block, which ends with the last reference."""

    __slots__ = ("__weakref__", "block")

    def __init__(self, block: Block) -> None:
        self.block = block

    @classmethod
    def allocate(cls, queue: Queue, nbytes: int, purpose: str, kind: MemoryKind = "device") -> Memory:
        """For the runtime's own use. `purpose` tells layers what it is for."""
        pool = queue.context.pool
        block = pool.take(queue.device, queue.open_channel(), kind, nbytes, capacity_for(nbytes))
        memory = cls(block)
        block.owner = None
        for layer in pool.layers:
            block.purpose = purpose
            layer.allocated(block, queue)
        return memory

    @property
    def address(self) -> int:
        return self.block.address

    def admit(self, channel: Channel) -> None:
        """A queue that is new to the memory must follow the work of the block's previous life."""
        users = self.block.users
        if channel.token not in users:
            self.block.precede(channel)
            users.difference_update([token for token in users.copy() if token() is None])
            users.add(channel.token)

    def __del__(self) -> None:
        """The end of a life, with the pool's usual case written out, since every array comes this way."""
        block = self.block
        pool, shelf = block.pool, block.shelf
        block.busy = busy = []
        for token in block.users | pool.roamers if pool.roamers else block.users:
            if (channel := token()) is not None:
                busy.append((token, channel.ticket))
        if shelf is not None and not pool.layers and pool.idle_bytes + block.capacity <= pool.limit:
            pool.idle_bytes += block.capacity
            shelf.append(block)
        else:
            pool.release(block)


@dataclass(frozen=True, slots=True)
class Loan:
    """Another library's memory. `stream` is where that library works on it, if it is known."""

    lender: object
    stream: int | None


class Allocation:
    """What an array and its views share.

    `users` are the channels that have used the memory. `trusted_users` may launch on it natively, and is mostly the
    same set. It lacks those that may only copy it, and all users of a loan, which must be ordered with its lender.
    """

    __slots__ = ("__weakref__", "context", "device", "kind", "memory", "trusted_users", "users")

    def __init__(
        self, context: Context, device: Device, kind: MemoryKind, memory: Memory | Loan, users: set[Token] | None = None
    ) -> None:
        """`users` is the block's set, and None for a loan."""
        self.context = context
        self.device = device
        self.kind = kind
        self.memory: Memory | Loan | None = memory
        self.users: set[Token] = set() if users is None else users
        self.trusted_users: set[Token] = NOBODY if users is None else users

    def hold(self) -> Memory | Loan:
        """A reference that keeps the memory, whatever another thread does."""
        memory = self.memory
        if memory is None:
            raise FreedError("the array has been freed")
        if self.context.closed:
            raise ValueError("the array's context is closed")
        return memory

    def lend(self) -> Memory | Loan:
        """`hold` the memory for another library."""
        for layer in self.context.layers:
            layer.exported(self)
        return self.hold()

    def can_be_copied_by(self, device: Device) -> bool:
        on_host = self.device.properties.shares_host_memory or self.kind != "device"
        return on_host or device.can_access(self.device, self.kind)

    def check(self, queue: Queue, only_copies: bool) -> bool:
        """Refuse a queue that cannot use the memory. Returns whether its kernels can."""
        reaches = queue.device.can_access(self.device, self.kind)
        if not (reaches or (only_copies and self.can_be_copied_by(queue.device))):
            raise ValueError(
                f"the array is on {self.device} and the queue on {queue.device}; copy it with `nd.asarray`"
            )
        if queue.context is not self.context:
            raise ValueError("the array belongs to another context; copy it with `nd.asarray`")
        return reaches

    def admit(self, queue: Queue, channel: Channel, only_copies: bool = False) -> Memory | Loan:
        """Let a queue use the memory, and `hold` it."""
        users, trusted, memory = self.users, self.trusted_users, self.hold()
        if channel.token in trusted:
            return memory
        reaches = self.check(queue, only_copies)
        if isinstance(memory, Loan):
            users.add(channel.token)
            return memory
        if not reaches and trusted is users and self.memory is memory:
            self.trusted_users = trusted = users.copy()
        memory.admit(channel)
        if reaches:
            trusted.add(channel.token)
        return memory

    def wait(self) -> None:
        """Wait for every queue that may have used the memory, and raise their faults."""
        for channel in _channels(self.users, self.context.pool.roamers):
            # What a host task finds in another queue's backlog may well be waiting for the task.
            if task.channel is None or not channel.is_held:
                channel.wait()

    def finish_borrowing(self, users: set[Token]) -> None:
        """Wait for the work on memory whose owner may now want to free it."""
        for channel in _channels(users, self.context.pool.roamers):
            channel.mark().synchronize()
