"""The bytes that a launch, a copy or a free touches, and the races between two such footprints.

A launch's footprint is its shadow, which is read only once work that it is not ordered with comes near it.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ndrange.ir import Location
from ndrange.sanitize.findings import Finding, finding
from ndrange.sanitize.protocol import Block, Launch, Queue, Span
from ndrange.sanitize.race.explain import describe, other_access
from ndrange.sanitize.race.layout import Notes, Track
from ndrange.sanitize.race.memory import Extent
from ndrange.sanitize.race.model import Kind, Source

_CHUNK_BYTES = 1 << 24
_FREE = "a free"


class Runs(NamedTuple):
    """The bytes that accesses of one kind have touched, in order. `sources` has those of each site."""

    kind: Kind
    starts: Any
    ends: Any
    sites: Any
    sources: Sequence[Sequence[Source]]


@dataclass(eq=False)
class Footprint:
    work: str
    name: str
    start: int
    end: int
    kinds: list[Kind]
    contents: list[Runs] | Callable[[], list[Runs]]
    unread_bytes: int = 0
    held_by: Queue | None = None  # whose work reading it would wait for
    tick: int = 0

    def runs(self) -> list[Runs]:
        """Reading them lets go of the shadow."""
        if callable(self.contents):
            self.contents, self.unread_bytes, self.held_by = self.contents(), 0, None
        return self.contents

    @functools.cached_property
    def pattern(self) -> object:
        return tuple((runs.kind, runs.starts.tobytes(), runs.ends.tobytes()) for runs in self.runs())

    def may_clash(self, other: Footprint) -> bool:
        clashes = any(itertools.starmap(Kind.clashes_with, itertools.product(self.kinds, other.kinds)))
        return clashes and self.start < other.end and other.start < self.end


def of_launch(launch: Launch, extent: Extent) -> Footprint:
    kinds, span = [track.kind for track in extent.layout.tracks], (extent.start, extent.start + extent.size)
    read = _reader(launch.queue, extent, launch.checked.notes["race"])
    footprint = Footprint(f"kernel `{launch.name}`", extent.name, *span, kinds, read)
    footprint.unread_bytes, footprint.held_by = extent.layout.bytes_for(extent.size), launch.queue
    return footprint


def of_span(span: Span, source: Source, work: str = "a copy or fill") -> Footprint:
    def read() -> list[Runs]:
        starts = span.start + span.pitch * np.arange(span.rows)
        return [Runs(source.kind, starts, starts + span.size, np.zeros(span.rows, int), [[source]])]

    return Footprint(work, "", span.start, span.start + span.extent, [source.kind], read)


def of_free(block: Block, location: Location | None) -> Footprint:
    return of_span(Span(block, block.address, block.size), Source(location, Kind(writes=True)), _FREE)


def races(block: Block, later: Footprint, earlier: Footprint) -> Iterator[Finding]:
    """For two that nothing orders."""
    for mine, theirs in itertools.product(later.runs(), earlier.runs()):
        if mine.kind.clashes_with(theirs.kind) and (meeting := _first_meeting(mine, theirs)):
            yield _finding(block, later, earlier, *meeting)


def _reader(queue: Queue, extent: Extent, notes: Notes) -> Callable[[], list[Runs]]:
    layout = extent.layout
    plane_bytes = layout.plane_bytes(extent.size)

    def sites_in(cells: Any, track: Track) -> Any:
        """Counted from one, with zero for no access."""
        if not layout.anchor_shift:
            return cells & (1 << notes.model.site_bits) - 1
        standings, sites, _ = track.fields(cells)
        return (sites + 1) * (standings != 0)

    def read_track(track: Track, address: int) -> Runs:
        """A run is some cells in a row with one site."""
        parts = []
        for at in range(0, plane_bytes, _CHUNK_BYTES):
            cells = sites_in(queue.read(address + at, min(_CHUNK_BYTES, plane_bytes - at)).view(layout.word), track)
            edges = np.concatenate([[0], np.flatnonzero(cells[1:] != cells[:-1]) + 1, [len(cells)]])
            sites, addresses = cells[edges[:-1]], extent.start + (at // layout.cell_bytes + edges) * layout.granule
            parts.append([column[sites != 0] for column in (addresses[:-1], addresses[1:], sites - 1)])
        starts, ends, sites = map(np.concatenate, zip(*parts, strict=True))
        sources = [notes.sources_of(track, site) for site in range(len(track.sources))]
        return Runs(track.kind, starts, ends, sites, sources)

    def read() -> list[Runs]:
        starts = (extent.shadow.address + index % layout.planes * plane_bytes for index in itertools.count())
        return list(map(read_track, layout.tracks, starts))

    return read


def _first_meeting(mine: Runs, theirs: Runs) -> tuple[int, Source, Sequence[Source]] | None:
    """The lowest address that both have touched, and by which accesses."""
    following = np.searchsorted(theirs.ends, mine.starts, side="right")
    meets = np.flatnonzero(np.append(theirs.starts, np.iinfo(np.int64).max)[following] < mine.ends)
    if not len(meets):
        return None
    own, other = meets[0], following[meets[0]]
    address = int(max(mine.starts[own], theirs.starts[other]))
    return address, mine.sources[mine.sites[own]][0], theirs.sources[theirs.sites[other]]


def _finding(
    block: Block, later: Footprint, earlier: Footprint, address: int, mine: Source, theirs: Sequence[Source]
) -> Finding:
    allocation = block.allocated, "allocated here"
    if later.work == _FREE:
        message = f"this {describe(theirs[0])} by {earlier.work} may come after another queue has freed the memory"
        freed = mine.location, "freed here"
        return finding("use-after-free", f"{message}; no event orders the two", theirs[0].location, allocation, freed)
    memory = f"`{later.name}`" if later.name else "an allocation"
    message = (
        f"this {describe(mine)} of {memory} by {later.work} races with the {describe(theirs[0])} by {earlier.work} in"
        f" another queue, at byte {address - block.address:,} of the allocation; no event orders the two"
    )
    return finding("race", message, mine.location, *other_access(theirs), allocation)
