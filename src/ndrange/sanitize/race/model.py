"""What the passes, the device code and the host agree on: the kinds of access and a record's bits.

A record says who made an access and when. From its lowest bit up it holds:

    site | another's site | spread | item | group | time

`time` counts the item's barriers and releases, so one comparison tells whether a record is older than one of those.
A record may stand for several accesses; `spread` then says how far apart their items are.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ndrange.ir import Location

# How far apart two items are, and how far a scope reaches.
ITEM, SUB_GROUP, GROUP, DEVICE = range(4)
REACH = {"sub_group": SUB_GROUP, "group": GROUP, "device": DEVICE, "system": DEVICE}

VARIABLES = -1  # among the positions of parameters, the program's block of variables

# Accesses that are ordered before some point: those by the two hashed sets of groups and items, before those times.
KNOWLEDGE = np.dtype([("groups", "u8"), ("items", "u8"), ("group_time", "u4"), ("item_time", "u4")])
MAILBOX_BITS = 14  # atomics pass knowledge on through mailboxes, which a hash of the address picks


class Variant(NamedTuple):
    """What the passes may assume of a launch."""

    overlaps: tuple[tuple[int, ...], ...]  # the parameters whose regions share bytes
    footprints: bool  # other queues may be at work, so every access to global memory must leave a record
    id_bits: int  # enough to number the items
    dynamic_bytes: int  # no less than the launch's local memory
    local_room: int  # what a group may use of the device's local memory
    shadow_share: int | None  # the most bytes of shadow for a byte of global memory


class Kind(NamedTuple):
    writes: bool
    reach: int = ITEM  # of an atomic's scope

    @property
    def is_exclusive(self) -> bool:
        """No two of this kind may be unordered, so only the last one matters."""
        return self.writes and self.reach == ITEM

    @property
    def rank(self) -> int:
        """Of two kinds that do not clash, that of the higher rank clashes with nothing that the other does not."""
        return ITEM if self.writes else self.reach

    def clashes_with(self, other: Kind) -> bool:
        return (self.writes or other.writes) and min(self.reach, other.reach) < DEVICE


class Standings(NamedTuple):
    """How some accesses lie to the anchor of a packed cell, by distance. The higher, the more it takes to be safe.

    Zero stands for no access, and `spread[ITEM]` for one by the anchor's own item.
    """

    settled: tuple[int, ...]  # they are ordered before all items within this distance of the anchor
    spread: tuple[int, ...]  # some are this far from the anchor, and not ordered before it


@dataclass(frozen=True)
class Model:
    """The synchronisation that a kernel uses. What it does not use costs nothing."""

    site_bits: int
    shares: bool  # some records stand for several accesses
    grouped: bool  # if not, each item counts as a group of its own
    narrow: bool = False  # records have 32 bits, and no time
    time_bits: int = 0  # that packed cells should have at least
    grid_barriers: bool = False
    barriers: bool = False
    sub_group_barriers: bool = False
    partial_barriers: bool = False  # of only some lanes
    releases: bool = False  # fences, or atomics with an order
    near_releases: bool = False  # some of them, or of the atomics, stay within a group
    sub_group_scopes: bool = False

    @property
    def word(self) -> Any:
        return np.uint32 if self.narrow else np.uint64

    @property
    def cell_bytes(self) -> int:
        return 4 if self.narrow else 8

    @property
    def distances(self) -> tuple[int, ...]:
        """Those that the kernel can tell apart. One that is left out counts as the next."""
        return (SUB_GROUP,) * (self.sub_group_barriers or self.sub_group_scopes) + (GROUP,) * self.grouped + (DEVICE,)

    @property
    def barrier_reaches(self) -> tuple[int, ...]:
        return (SUB_GROUP,) * self.sub_group_barriers + (GROUP,) * self.barriers + (DEVICE,) * self.grid_barriers

    @property
    def standings(self) -> Standings:
        """With releases it matters whether an item's own access came before the anchor's time."""
        own = len(self.barrier_reaches) + self.releases + 1
        settled = [sum(reach >= far for reach in self.barrier_reaches) for far in (SUB_GROUP, GROUP, DEVICE)]
        spread = [own + 1 + sum(near < far for near in self.distances) for far in (SUB_GROUP, GROUP, DEVICE)]
        return Standings((own - self.releases, *settled), (own, *spread))

    @property
    def spreads(self) -> tuple[int, ...]:
        """The bit for each distance."""
        first, distances = self.shares << 2 * self.site_bits, self.distances
        return tuple(first << distances.index(far) if far in distances else 0 for far in range(DEVICE + 1))

    @property
    def item_shift(self) -> int:
        return 2 * self.site_bits + len(self.distances) if self.shares else self.site_bits

    @property
    def times_differ(self) -> bool:
        """Whether the items of a group may have different times when they reach a barrier."""
        return self.sub_group_barriers or self.releases


class Source(NamedTuple):
    """An access in the source, as a report describes it."""

    location: Location | None
    kind: Kind
    volatile: bool = False
