"""Who owns the memory behind arrays, and which queues may still be using it."""

from __future__ import annotations

import contextlib
import weakref
from dataclasses import dataclass
from typing import get_args

from ndrange.adapters.protocol import Adapter, MemoryKind
from ndrange.errors import DeviceError, OutOfMemoryError
from ndrange.runtime.channel import Channel
from ndrange.runtime.device import Context, Device
from ndrange.runtime.resource import when_collected

Users = set[weakref.ref[Channel]]


def _channels(users: Users) -> list[Channel]:
    return [channel for token in users.copy() if (channel := token())]


class Memory:
    """Bytes of ours. They are given back when the last reference goes, once no queue can be using them."""

    def __init__(self, device: Device, nbytes: int, kind: MemoryKind) -> None:
        if kind not in get_args(MemoryKind):
            raise ValueError(f"`kind` must be 'device', 'host' or 'shared', not {kind!r}")
        if kind == "device" and nbytes > device.properties.memory_bytes:
            raise OutOfMemoryError(f"cannot allocate {nbytes:,} bytes: {device} has {device.properties.memory_bytes:,}")
        self.users: Users = set()
        self.address = device.adapter.allocate(max(nbytes, 1), kind)
        when_collected(self, _release, device.adapter, self.address, kind, self.users)


def _release(adapter: Adapter, address: int, kind: MemoryKind, users: Users) -> None:
    with contextlib.suppress(DeviceError):
        for channel in _channels(users):
            channel.stream.synchronize()
    adapter.free(address, kind)


@dataclass(frozen=True, slots=True)
class Loan:
    """Another library's memory. `stream` is where that library works on it, if it is known."""

    lender: object
    stream: int | None


class Allocation:
    """What an array and its views share. A queue is among `users` once it has been allowed to use the memory."""

    __slots__ = ("context", "device", "kind", "memory", "trusted_users", "users")

    def __init__(self, context: Context, device: Device, kind: MemoryKind, memory: Memory | Loan) -> None:
        self.context, self.device, self.kind = context, device, kind
        self.memory: Memory | Loan | None = memory
        self.users: Users = memory.users if isinstance(memory, Memory) else set()
        # Those that may launch natively. A loan needs ordering with its lender, which the Python path does.
        self.trusted_users: Users = memory.users if isinstance(memory, Memory) else set()

    def hold(self) -> Memory | Loan:
        """A reference that keeps the memory, whatever another thread does."""
        memory = self.memory
        if memory is None:
            raise ValueError("the array has been freed")
        if self.context.closed:
            raise ValueError("the array's context is closed")
        return memory

    def admit(self, context: Context, device: Device, channel: Channel) -> Memory | Loan:
        """Let a queue use the memory, and `hold` it."""
        users, memory = self.users, self.hold()
        if channel.token not in users:
            if device is not self.device:
                raise ValueError(f"the array is on {self.device} and the queue on {device}; copy it with `nd.asarray`")
            if context is not self.context:
                raise ValueError("the array belongs to another context; copy it with `nd.asarray`")
            users.difference_update([token for token in users.copy() if token() is None])
            users.add(channel.token)
        return memory

    def wait(self) -> None:
        """Wait for every queue that has used the memory, and raise their faults."""
        for channel in _channels(self.users):
            channel.wait()

    def free(self) -> None:
        memory, self.memory = self.memory, None
        users, self.users, self.trusted_users = self.users, set(), set()
        for channel in _channels(users):
            with channel.lock:  # a launch that another thread has begun
                pass
        del memory
