"""A program's variables: one block of memory on each device, which all of its kernels share."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ndrange.compiler.cached import Place, Unit, VariableBlock
from ndrange.compiler.forks import new_lock
from ndrange.errors import UnsupportedError
from ndrange.ir import Variable, abi
from ndrange.runtime.allocation import Allocation, Memory
from ndrange.runtime.array import Array
from ndrange.runtime.device import Device
from ndrange.runtime.layout import address_of, make_layout
from ndrange.runtime.queue import Queue

# Kernels hold the block's address, so it cannot move. Templates that are instantiated later find room at its end.
_SPARE_BYTES = 64 << 10
_LEAST_ALIGNMENT = 256


@dataclass(slots=True)
class _Copy:
    memory: Memory
    start: int
    capacity: int
    initialized: int = 0


class Variables:
    """The block is made on a device when it is first used there."""

    def __init__(self, block: VariableBlock) -> None:
        self.block = block
        self._copies: dict[Device, _Copy] = {}
        self._lock = new_lock()

    def address(self, queue: Queue) -> int:
        if not self.block.size:
            return 0
        copy = self._copies.get(queue.device)
        if copy is None or copy.initialized < self.block.size:
            copy = self._initialize(queue)
        copy.memory.admit(queue.open_channel())
        return copy.start

    def reset(self, queue: Queue) -> None:
        """Give them their first values again. Requires that no kernel is using them."""
        if copy := self._copies.get(queue.device):
            copy.initialized = 0
            self._initialize(queue)

    def memory(self, device: Device) -> Memory:
        """Requires that `address` has been asked for."""
        return self._copies[device].memory

    def view(self, place: Place, queue: Queue) -> Array:
        start, dtype = self.address(queue) + place.offset, np.dtype(np.uint8) if place.dtype is None else place.dtype
        shape: tuple[int, ...] = (place.size,) if place.dtype is None else ()
        while dtype.subdtype is not None:  # twice for an array of vectors
            shape, dtype = shape + dtype.shape, dtype.base
        memory = self._copies[queue.device].memory
        allocation = Allocation(queue.context, queue.device, "device", memory, memory.block.users)
        return Array(make_layout(start, shape, dtype), allocation, queue)

    def admit(self, unit: Unit) -> Unit:
        """`unit`, which was translated from the same source, with its variables where this block has or puts them."""
        with self._lock:
            if unit.variables != self.block:
                unit = _laid_over(unit, self.block)
                self._extend(unit.variables)
            return unit

    def _extend(self, other: VariableBlock) -> None:
        old = self.block
        if any(other.size > copy.capacity or copy.start % other.align for copy in self._copies.values()):
            message = "the kernel brings more variables than the program, already in use, has room for"
            raise UnsupportedError(f"{message}; ask for the kernel before launching any")
        self.block = VariableBlock(
            other.size,
            max(old.align, other.align),
            old.data | {offset: data for offset, data in other.data.items() if offset >= old.size},
            old.pointers | {offset: target for offset, target in other.pointers.items() if offset >= old.size},
            old.places | {symbol: place for symbol, place in other.places.items() if place.offset >= old.size},
            old.extents | {offset: size for offset, size in other.extents.items() if offset >= old.size},
        )

    def _initialize(self, queue: Queue) -> _Copy:
        channel = queue.open_channel()
        with channel.lock, self._lock:
            block = self.block
            if queue.device not in self._copies:
                align, capacity = max(block.align, _LEAST_ALIGNMENT), block.size + _SPARE_BYTES
                memory = Memory.allocate(queue, capacity + align, "variables")
                self._copies[queue.device] = _Copy(memory, abi.align_up(memory.address, align), capacity)
            copy, image = self._copies[queue.device], np.zeros(block.size, np.uint8)
            pointers = {at: (copy.start + target).to_bytes(8, "little") for at, target in block.pointers.items()}
            for offset, data in (*block.data.items(), *pointers.items()):
                image[offset : offset + len(data)] = np.frombuffer(data, np.uint8)
            if (fresh := image[copy.initialized :]).size:
                channel.stream.copy(copy.start + copy.initialized, address_of(fresh), fresh.size)
                channel.stream.synchronize()
            copy.initialized = block.size
        return copy


def _laid_over(unit: Unit, block: VariableBlock) -> Unit:
    """Variables lie in the order of their declarations, so padding puts the shared ones at their known offsets."""
    module, ordered, end = unit.copy_module(), list[Variable](), 0
    places = {name: place for name, place in block.places.items() if name in module.variables}
    if any(module.variables[name].size != place.size for name, place in places.items()):
        raise ValueError("a header has changed the program's variables since it was loaded; load it again")
    shared = [(place.offset, module.variables[name]) for name, place in places.items()]
    for offset, variable in (*shared, (block.size, None)):
        if offset > end:
            ordered.append(Variable(f"padding.{end}", "global", offset - end, 1, mutable=True))
        if variable is not None:
            ordered.append(variable)
            end = offset + variable.size
    module.variables = {variable.name: variable for variable in ordered} | module.variables
    return Unit(module)
