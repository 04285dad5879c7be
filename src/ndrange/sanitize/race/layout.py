"""How a shadow is laid out. It has a cell for each granule of the data, in one of two forms.

Plain cells hold a record each, and there is a plane of them for each kind of access. Where that would take too much
memory, one packed cell stands for all kinds. From its lowest bit up it holds:

    for each kind: standing | site | another's site;  then the anchor: item | group | time

The anchor is one recent access. A kind's standing says how all accesses of that kind lie to it; see `Standings`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ndrange.ir import Location
from ndrange.sanitize.race.model import DEVICE, ITEM, Kind, Model, Source

CELL_ALIGNMENT = 8
_WORDS = {1: np.uint8, 2: np.uint16, 4: np.uint32, 8: np.uint64}
_WIDE_ANCHOR_BITS = 44


class Track(NamedTuple):
    """What a shadow keeps of one kind of access. `shift` and `standing_bits` are for a packed cell."""

    kind: Kind
    sources: range  # their positions in `Notes.sources`, by site
    site_bits: int  # if too few, a site stands for several sources
    shift: int = 0
    standing_bits: int = 0

    @property
    def bits(self) -> int:
        return self.standing_bits + self.site_bits * (1 if self.kind.is_exclusive else 2)

    def fields(self, cells: Any) -> tuple[Any, Any, Any]:
        """The standing and the two sites, of a number or an array."""
        field, sites = cells >> self.shift & (1 << self.bits) - 1, (1 << self.site_bits) - 1
        both = field >> self.standing_bits
        return field & (1 << self.standing_bits) - 1, both & sites, both >> self.site_bits


class Layout(NamedTuple):
    granule: int
    cell_bytes: int
    tracks: tuple[Track, ...]
    anchor_shift: int = 0  # zero for plain cells

    @property
    def word(self) -> Any:
        return _WORDS[self.cell_bytes]

    @property
    def planes(self) -> int:
        return 1 if self.anchor_shift else len(self.tracks)

    @property
    def anchor_bits(self) -> int:
        return 8 * self.cell_bytes - self.anchor_shift

    def lost_bits(self, model: Model, item_bits: int, group_bits: int) -> int:
        """Those of the launch's numbers for items and groups that its cells have no room for."""
        kept = name_bits(self.anchor_bits, model.time_bits, item_bits, group_bits)
        return item_bits + group_bits - sum(kept) if self.anchor_shift else 0

    def plane_bytes(self, size: int) -> int:
        cells = -(-size // self.granule)
        return -(-cells * self.cell_bytes // CELL_ALIGNMENT) * CELL_ALIGNMENT

    def bytes_for(self, size: int) -> int:
        return self.planes * self.plane_bytes(size)


class Probe(NamedTuple):
    """How one access meets its shadow."""

    layout: Layout
    track: int
    rivals: tuple[int, ...]  # the tracks whose accesses must be ordered before it
    is_watched: bool  # it is some access's rival
    in_one_granule: bool
    is_aligned: bool  # it starts where a granule does
    volatile: bool
    is_contended: bool  # other groups may be kept in step with this one, and so reach a cell at the same instant


def plain_layout(model: Model, granule: int, tracks: Sequence[Track], is_watched: bool) -> Layout:
    """Cells that only other queues look at need no more than a site."""
    granule = min(granule, model.cell_bytes)
    cell_bytes = max(granule, 1 if model.site_bits <= 8 else 2)
    return Layout(granule, model.cell_bytes if is_watched else cell_bytes, tuple(tracks))


def packed_layout(model: Model, granule: int, tracks: Sequence[Track], cell_bytes: int, id_bits: int) -> Layout:
    """Sites get the bits that the anchor can spare."""
    spread = model.standings.spread
    room = 8 * cell_bytes - (_WIDE_ANCHOR_BITS if cell_bytes == 8 else id_bits + model.time_bits)
    tracks = [
        track._replace(standing_bits=spread[ITEM if track.kind.is_exclusive else DEVICE].bit_length())
        for track in tracks
    ]
    while sum(track.bits for track in tracks) > room and any(track.site_bits for track in tracks):
        widest = max(tracks, key=lambda track: track.site_bits)
        tracks[tracks.index(widest)] = widest._replace(site_bits=widest.site_bits - 1)
    shift = 0
    for index, track in enumerate(tracks):
        tracks[index], shift = track._replace(shift=shift), shift + track.bits
    return Layout(min(granule, cell_bytes), cell_bytes, tuple(tracks), shift)


def name_bits(anchor_bits: int, time_bits: int, item_bits: int, group_bits: int) -> tuple[int, int]:
    """How many bits an anchor gives to the item and to the group, if the time wants `time_bits`. Kernels call this."""
    both = min(item_bits + group_bits, anchor_bits - min(time_bits, anchor_bits >> 1))
    items = min(item_bits, both - min(group_bits, both // 3))
    return items, both - items


class Notes(NamedTuple):
    """What the host half needs to know of a checked kernel."""

    model: Model
    families: tuple[tuple[frozenset[int], Layout], ...]  # the roots that have a shadow
    written: frozenset[int]
    sources: tuple[Source, ...]
    meetings: tuple[Location | None, ...]  # the barriers and sub-group operations, by number
    static_local_bytes: int
    static_shadow_bytes: int  # for local variables; the shadow of the launch's local memory follows theirs
    pooled: bool  # the shadow of local memory is in global memory

    def layout_of(self, root: int) -> Layout:
        return next(layout for roots, layout in self.families if root in roots)

    def sources_of(self, track: Track, site: int) -> list[Source]:
        return [self.sources[position] for position in track.sources[site :: 1 << track.site_bits]]
