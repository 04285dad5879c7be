"""Races between queues. Each has a vector clock, and each launch, copy and fill leaves footprints on blocks.

A launch's footprint is its shadow, which is read only once work that it is not ordered with comes near it.
"""

from __future__ import annotations

import functools
import itertools
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ndrange.ir import Location
from ndrange.sanitize.findings import Finding, finding
from ndrange.sanitize.protocol import Block, Host, Launch, Queue, Span
from ndrange.sanitize.race.explain import describe, other_access
from ndrange.sanitize.race.layout import Notes, Track
from ndrange.sanitize.race.memory import Extent
from ndrange.sanitize.race.model import Kind, Source

Clock = dict[int, int]  # by the number of a queue, how much of its work has come before; never changed
MOST_UNREAD_BYTES = 64 << 20  # of the shadows of earlier launches
_LEAST_BYTES = 1 << 18  # that one counts as, which bounds their number too
_CHUNK_BYTES = 1 << 24
_MOST_DEFERRED = 256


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
    tick: int = 0

    def runs(self) -> list[Runs]:
        """Reading them lets go of the shadow."""
        if callable(self.contents):
            self.contents, self.unread_bytes = self.contents(), 0
        return self.contents

    @functools.cached_property
    def pattern(self) -> object:
        return tuple((runs.kind, runs.starts.tobytes(), runs.ends.tobytes()) for runs in self.runs())

    def may_clash(self, other: Footprint) -> bool:
        clashes = any(itertools.starmap(Kind.clashes_with, itertools.product(self.kinds, other.kinds)))
        return clashes and self.start < other.end and other.start < self.end


class _Comparison(NamedTuple):
    """Of a queue's footprint with those of another queue whose ticks are in `unordered`."""

    queue: Queue
    block: Block
    footprint: Footprint
    others: list[Footprint]
    unordered: range


class History:
    """Keeps the footprints of work that the host has not seen end."""

    def __init__(self, host: Host) -> None:
        self.host = host
        self._numbers: weakref.WeakKeyDictionary[Queue, int] = weakref.WeakKeyDictionary()
        self._clocks: weakref.WeakKeyDictionary[Queue, Clock] = weakref.WeakKeyDictionary()
        self._counter = itertools.count()
        self._ended: Clock = {}
        self._footprints: dict[Block, dict[int, list[Footprint]]] = {}
        self._unread: list[Footprint] = []
        self._deferred: deque[_Comparison] = deque()  # reading a shadow waits for its queue, which a launch should not

    def clock(self, queue: Queue) -> Clock:
        return self._clocks.get(queue, {})

    def follow(self, queue: Queue | None, clock: Clock) -> None:
        if queue is not None:
            self._clocks[queue] = _joined(self.clock(queue), clock)
            return
        if any(later.is_idle() for later in {comparison.queue for comparison in self._deferred}):
            self.settle()
        if any(tick > self._ended.get(number, 0) for number, tick in clock.items()):
            living = {*self._numbers.values(), *(number for queues in self._footprints.values() for number in queues)}
            self._ended = {number: tick for number, tick in _joined(self._ended, clock).items() if number in living}
            self._forget_ended()

    def settle(self) -> None:
        while self._deferred:
            self._compare(self._deferred.popleft())

    def make_room(self, queue: Queue) -> None:
        """Before a launch. A queue without company keeps only what came after its last one."""
        if queue.is_alone and (number := self._numbers.get(queue)) is not None:
            for queues in self._footprints.values():
                queues.pop(number, None)
            self._forget_ended()
        self._unread = [footprint for footprint in self._unread if footprint.unread_bytes]
        if sum(max(footprint.unread_bytes, _LEAST_BYTES) for footprint in self._unread) > MOST_UNREAD_BYTES:
            for footprint in self._unread:
                footprint.runs()

    def add_launch(self, launch: Launch, extents: Iterable[Extent]) -> None:
        notes, footprints = launch.checked.notes["race"], []
        for extent in extents:
            kinds, read = [track.kind for track in extent.layout.tracks], _reader(launch.queue, extent, notes)
            span = extent.start, extent.start + extent.size
            footprint = Footprint(f"kernel `{launch.name}`", extent.name, *span, kinds, read)
            footprint.unread_bytes = extent.layout.bytes_for(extent.size)
            footprints.append((extent.block, footprint))
        self._add(launch.queue, footprints)

    def add_copy(self, queue: Queue, target: Span | None, source: Span | None, location: Location | None) -> None:
        sides = [(span, Kind(writes)) for span, writes in ((source, False), (target, True)) if span]
        self._add(queue, [(span.block, _of_span(span, Source(location, kind))) for span, kind in sides])

    def _add(self, queue: Queue, footprints: list[tuple[Block, Footprint]]) -> None:
        if queue not in self._numbers:
            self._numbers[queue] = next(self._counter)
        number, clock = self._numbers[queue], self.clock(queue)
        clock = self._clocks[queue] = {**clock, number: clock.get(number, 0) + 1}
        for block, footprint in footprints:
            if not block.is_borrowed:
                queues, footprint.tick = self._footprints.setdefault(block, {}), clock[number]
                for other in queues.keys() - {number}:
                    if unordered := range(clock.get(other, 0) + 1, queues[other][-1].tick + 1):
                        self._deferred.append(_Comparison(queue, block, footprint, queues[other], unordered))
                queues.setdefault(number, []).append(footprint)
                self._unread += [footprint] * bool(footprint.unread_bytes)
        if len(self._deferred) > _MOST_DEFERRED:
            self.settle()

    def _compare(self, comparison: _Comparison) -> None:
        """Of equal footprints only the last is kept, since all that is unordered with one is so with the next."""
        _, block, footprint, others, unordered = comparison
        seen = set()
        for position in reversed(range(len(others))):
            if (other := others[position]).tick < unordered.start:
                return
            if other.tick not in unordered or not footprint.may_clash(other):
                continue
            if other.pattern in seen:
                del others[position]
                continue
            seen.add(other.pattern)
            for mine, theirs in itertools.product(footprint.runs(), other.runs()):
                if mine.kind.clashes_with(theirs.kind) and (meeting := _first_meeting(mine, theirs)):
                    self.host.report(_finding(block, footprint, other, *meeting))

    def _forget_ended(self) -> None:
        kept: dict[Block, dict[int, list[Footprint]]] = {}
        self._unread = []
        for block, queues in self._footprints.items():
            for number, footprints in queues.items():
                if later := [each for each in footprints if each.tick > self._ended.get(number, 0)]:
                    kept.setdefault(block, {})[number] = later
                    self._unread += [each for each in later if each.unread_bytes]
        self._footprints = kept


def _joined(first: Clock, second: Clock) -> Clock:
    return {**first, **{number: tick for number, tick in second.items() if tick > first.get(number, 0)}}


def _of_span(span: Span, source: Source) -> Footprint:
    def read() -> list[Runs]:
        starts = span.start + span.pitch * np.arange(span.rows)
        return [Runs(source.kind, starts, starts + span.size, np.zeros(span.rows, int), [[source]])]

    end = span.start + span.pitch * (span.rows - 1) + span.size
    return Footprint("a copy or fill", "", span.start, end, [source.kind], read)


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
    memory = f"`{later.name}`" if later.name else "an allocation"
    message = (
        f"this {describe(mine)} of {memory} by {later.work} races with the {describe(theirs[0])} by {earlier.work} in"
        f" another queue, at byte {address - block.address:,} of the allocation; no event orders the two"
    )
    others = *other_access(theirs), (block.allocated, "allocated here")
    return finding("race", message, mine.location, *others)
