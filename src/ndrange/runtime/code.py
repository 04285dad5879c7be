"""A kernel's IR, the variants compiled from it, and a launch's arguments bound to its parameters."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from ndrange.adapters.protocol import RetargetError
from ndrange.compiler.artifacts import Compiled, Facts, Size, Traits
from ndrange.compiler.cached import Unit
from ndrange.errors import UnsupportedError
from ndrange.ir import abi
from ndrange.runtime.array import Array
from ndrange.runtime.device import Device
from ndrange.runtime.layout import HostArray
from ndrange.runtime.pool import with_room
from ndrange.runtime.reports import register_sites
from ndrange.runtime.resource import when_collected
from ndrange.runtime.variables import Variables

if TYPE_CHECKING:
    from ndrange.runtime.launcher.plan import PlanWriter

MAX_VARIANTS = 64  # loaded at once, per kernel; the disk cache has the rest

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")

# Called for each variant that is about to be loaded. `ndrange compile` learns the kernels of a script here.
variant_listeners: list[Callable[[Code, Facts], None]] = []


def recall(table: dict[Key, Item], key: Key, build: Callable[[], Item], limit: int) -> Item:
    """`table[key]`, built if need be, in a table that keeps the `limit` last used. Racing threads may each build."""
    item = table.pop(key, None)
    table[key] = item = build() if item is None else item
    for oldest in list(table)[:-limit] if len(table) > limit else ():
        table.pop(oldest, None)
    return item


class Variant:
    """Compiled code on a device, unloaded with the last reference. Queues hold one while it may be running."""

    def __init__(self, device: Device, compiled: Compiled, facts: Facts) -> None:
        self.facts, self.tile, self.local_bytes = facts, compiled.tile, compiled.local_bytes
        self.threads = compiled.threads or compiled.tile
        self.sites, self._sites = compiled.sites.values(), register_sites(compiled.sites)
        check_local_memory(compiled.local_bytes, device)
        self.function = with_room(lambda: device.adapter.load(compiled))
        when_collected(self, self.function.close)


def check_local_memory(nbytes: int, device: Device) -> None:
    if nbytes > (limit := device.properties.local_memory_bytes):
        raise ValueError(f"a group needs {nbytes:,} bytes of local memory, and {device} has {limit:,}")


class Code:
    """One kernel of a unit."""

    def __init__(self, unit: Unit, name: str, variables: Variables | None = None) -> None:
        self.unit, self.name = unit, name
        self.variables = variables or Variables(unit.variables)
        self.signature, self.parameters = unit.kernels[name].signature, unit.kernels[name].parameters
        self.offsets, self.block_size = abi.parameter_offsets(self.parameters)
        self._variants: dict[tuple[Device, Facts], Variant] = {}
        self.doubted: set[int] = set()  # premises that some launch failed; giving them up keeps the variants few

    @functools.cached_property
    def traits(self) -> Traits:
        return self.unit.traits(self.name)

    @property
    def sub_group_size(self) -> int:
        return self.signature.sub_group_size or Facts().sub_group_size

    @functools.cached_property
    def has_inner_pointers(self) -> bool:
        """Whether a struct that is passed by value holds a pointer, of which a launch knows nothing."""
        arguments = self.signature.arguments
        pointers = sum(parameter.kind == "pointer" for parameter in self.parameters)
        return bool(arguments) and pointers > sum(argument.kind != "value" for argument in arguments)

    def premises_for(self, block: bytearray, local_size: Size) -> tuple[int, ...]:
        premises = self.traits.premises
        proved = set(premises.proved(block, local_size))
        self.doubted.update(key for key, _ in premises.claims if key not in proved)
        return tuple(sorted(proved - self.doubted))

    def variant(self, device: Device, facts: Facts) -> Variant:
        return recall(self._variants, (device, facts), lambda: self._compile(device, facts), MAX_VARIANTS)

    def _compile(self, device: Device, facts: Facts) -> Variant:
        sizes, limit = device.properties.sub_group_sizes, device.properties.max_parameter_bytes
        if facts.sub_group_size not in sizes:
            raise UnsupportedError(f"{device} has no sub-groups of {facts.sub_group_size}; its sizes are {sizes}")
        if self.block_size > limit:
            raise UnsupportedError(f"the arguments take {self.block_size:,} bytes, and {device} passes {limit:,}")
        for listener in variant_listeners:
            listener(self, facts)
        try:
            return Variant(device, self.unit.compile(self.name, device.adapter.target, facts), facts)
        except RetargetError as error:
            return Variant(device, self.unit.compile(self.name, error.target, facts), facts)


class Pointer(NamedTuple):
    """An array that a launch passes by address, at `offset` in its block."""

    offset: int
    array: Array | HostArray
    written: bool
    alignment: int

    @property
    def layout(self) -> HostArray:
        return self.array.layout if isinstance(self.array, Array) else self.array


@dataclass(slots=True)
class Binding:
    """A launch's checked arguments. `block` holds all parameters but `pointers`, which may have yet to be staged.

    `guard` tells a plan how to make the same of later arguments, and how to tell that it cannot.
    """

    code: Code
    block: bytearray
    pointers: list[Pointer]
    local_memory: int  # with that of `Local` arguments
    guard: Callable[[PlanWriter], None]
    subject: object = None  # what `Binder.describe` needs to find `code` again
    uses_local_size: bool = False  # `code` is right only for this launch's local size
    local_sizes: dict[int, int] = field(default_factory=dict)  # of the `Local` arguments, by offset in the block
