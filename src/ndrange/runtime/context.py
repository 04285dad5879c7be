"""Contexts: the owners of memory, and of the layers that watch the work on it."""

from __future__ import annotations

import atexit
import weakref
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from ndrange.errors import UnsupportedError
from ndrange.runtime.channel import flush_all
from ndrange.runtime.device import Device, find_device
from ndrange.runtime.layers import Layer, assemble_layers, read_sanitizers
from ndrange.runtime.layout import make_layout
from ndrange.runtime.options import read_list
from ndrange.runtime.pool import Pool
from ndrange.runtime.resource import Resource, read_handle, when_collected

if TYPE_CHECKING:
    from ndrange.runtime.array import Array
    from ndrange.runtime.queue import Queue

_watched: weakref.WeakSet[Context] = weakref.WeakSet()  # the open ones with layers
_shared: dict[tuple[Device, frozenset[str]], Context] = {}


class Context(Resource):
    """Owns memory on its devices. An array can be used only by the queues of its own context.

    `layers` see all that happens in it, the first one outermost; the environment may add more.
    """

    __slots__ = ("__weakref__", "_ending", "_queues", "closed", "devices", "is_shared", "layers", "pool", "sanitizers")

    def __init__(
        self,
        devices: Device | str | Iterable[Device | str] | None = None,
        *,
        sanitize: str | None = None,
        layers: Iterable[Layer] = (),
    ) -> None:
        listed = [devices] if devices is None or isinstance(devices, Device | str) else read_list(devices, "devices")
        self.devices = tuple(dict.fromkeys(map(find_device, listed)))
        if not self.devices:
            raise ValueError("a context needs at least one device")
        self.sanitizers = read_sanitizers(sanitize)
        self.layers = assemble_layers(read_list(layers, "layers"), self.sanitizers)
        self.pool = Pool(self.devices, self.layers)
        self.closed = self.is_shared = False
        self._queues: dict[Device, Queue] = {}
        self._ending: weakref.finalize[[], Context] | None = None
        when_collected(self, self.pool.close)
        for layer in self.layers:
            _watched.add(self)
            layer.opened(self)

    @classmethod
    def from_native(cls, handle: int, device: Device | str | None = None, *, owned: bool = False) -> Context:
        """A context of ours over one of the driver's. If it is `owned`, the caller's reference goes with the result."""
        from ndrange.runtime.device import devices

        read_handle(handle)
        candidates = devices() if device is None else [find_device(device)]
        found = next((each for each in candidates if each.adapter.context_handle == handle), None)
        if found is None:
            raise UnsupportedError(f"{handle:#x} is not the context that ndrange uses on a device, its primary one")
        context = cls(found)
        if owned:
            context._ending = weakref.finalize(context, found.adapter.release_context)
        return context

    def check_open(self) -> None:
        if self.closed:
            raise ValueError("the context is closed")

    @property
    def native_handle(self) -> int:
        """That of its first device."""
        self.check_open()
        return self.devices[0].adapter.context_handle

    def choose_device(self, device: Device | str | None) -> Device:
        self.check_open()
        if device is None:
            return self.devices[0]
        found = next((each for each in self.devices if each.name == device), None) or find_device(device)
        if found not in self.devices:
            raise ValueError(f"{found} is not a device of {self}")
        return found

    def default_queue(self, device: Device | str | None = None) -> Queue:
        """The queue that it uses on a device when none is named."""
        from ndrange.runtime.queue import Queue

        found = self.choose_device(device)
        queue = self._queues.get(found)
        if queue is not None and queue.channel is not None:
            return queue
        if queue is not None:
            self._queues.pop(found, None)
        return self._queues.setdefault(found, Queue(found, context=self))

    def owns_queue(self, queue: object) -> bool:
        return queue in self._queues.values()

    def find(self, address: int, queue: Queue | None = None) -> Array | None:
        """The live allocation that holds an address, as bytes. See its `ptr`, `nbytes`, `kind` and `device`."""
        from ndrange.runtime.array import Array

        self.check_open()
        block = self.pool.find(read_handle(address))
        allocation = block and block.owner and block.owner()
        if not (block and allocation and allocation.memory) or address >= block.address + max(block.nbytes, 1):
            return None
        layout = make_layout(block.address, (block.nbytes,), np.dtype(np.uint8))
        return Array(layout, allocation, queue or self.default_queue(block.device))

    def close(self) -> None:
        """Refuse further use of its queues and arrays, and let its layers report."""
        if self.closed:
            return
        _watched.discard(self)
        try:
            for layer in self.layers:
                layer.closed(self)
        finally:
            self.closed = True
            self._queues.clear()
            self.pool.close()
            if self._ending is not None:
                self._ending()

    def __repr__(self) -> str:
        return f"<Context on {', '.join(device.name for device in self.devices)}>"


def shared_context(device: Device, sanitize: str | None = None) -> Context:
    """The one that a device's queues have unless they are given another. Each choice of sanitizers has its own."""
    key = device, read_sanitizers(sanitize)
    context = _shared.get(key)
    if context is not None and not context.closed:
        return context
    if context is not None:
        _shared.pop(key, None)
    context = Context(device, sanitize=sanitize)
    context.is_shared = True
    return _shared.setdefault(key, context)


@atexit.register
def _tell_layers() -> None:
    if _watched:
        flush_all()
    for context in list(_watched):
        for layer in context.layers:
            layer.closed(context)
