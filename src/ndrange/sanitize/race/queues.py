"""Races between queues. Each has a vector clock, and each launch, copy, fill and free leaves footprints on blocks."""

from __future__ import annotations

import itertools
import time
import weakref
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ndrange.ir import Location
from ndrange.sanitize.protocol import Block, Host, Launch, Queue, Span
from ndrange.sanitize.race.footprints import Footprint, of_free, of_launch, of_span, races
from ndrange.sanitize.race.memory import Extent
from ndrange.sanitize.race.model import Kind, Source

Clock = dict[int, int]  # by the number of a queue, how much of its work has come before; never changed
MOST_UNREAD_BYTES = 64 << 20  # of the shadows of earlier launches
PATIENCE_SECONDS = 5.0
_LEAST_BYTES = 1 << 18  # that one counts as, which bounds their number too
_MOST_DEFERRED = 256
_POLL_SECONDS = 1e-4


class _Comparison(NamedTuple):
    """Of a queue's footprint with those of another queue whose ticks are in `unordered`."""

    queue: Queue
    block: Block
    footprint: Footprint
    others: list[Footprint]
    unordered: range

    def rivals(self) -> Iterator[Footprint]:
        """The latest first."""
        recent = itertools.takewhile(lambda other: other.tick >= self.unordered.start, reversed(self.others))
        return (other for other in recent if other.tick in self.unordered and self.footprint.may_clash(other))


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
        self._deferred: list[_Comparison] = []  # reading a shadow waits for its queue, which a launch should not
        self._most_deferred = _MOST_DEFERRED
        self._stalls: weakref.WeakKeyDictionary[Queue, int] = weakref.WeakKeyDictionary()

    def clock(self, queue: Queue) -> Clock:
        return self._clocks.get(queue, {})

    def follow(self, queue: Queue | None, clock: Clock) -> None:
        if queue is not None:
            self._clocks[queue] = _joined(self.clock(queue), clock)
            return
        if any(later.is_idle() for later in {comparison.queue for comparison in self._deferred}):
            self._catch_up()
        if any(tick > self._ended.get(number, 0) for number, tick in clock.items()):
            living = {*self._numbers.values(), *(number for queues in self._footprints.values() for number in queues)}
            self._ended = {number: tick for number, tick in _joined(self._ended, clock).items() if number in living}
            self._forget_ended()

    def settle(self) -> None:
        """Once all work has ended."""
        deferred, self._deferred = self._deferred, []
        for comparison in deferred:
            self._compare(comparison)

    def _catch_up(self) -> None:
        deferred, self._deferred = self._deferred, []
        for comparison in deferred:
            rivals = list(comparison.rivals())
            if rivals and not all(self._is_readable(each, len(deferred)) for each in (comparison.footprint, *rivals)):
                self._deferred.append(comparison)
            else:
                self._compare(comparison)
        self._most_deferred = max(_MOST_DEFERRED, 2 * len(self._deferred))

    def _is_readable(self, footprint: Footprint, backlog: int) -> bool:
        """Wait for its queue, but not for ever: a kernel there may be waiting for what the host does next.

        After one wait in vain, the next is not made until the `backlog` has doubled.
        """
        if (queue := footprint.held_by) is None:
            return True
        is_patient = backlog > 2 * self._stalls.get(queue, 0)
        deadline = time.monotonic() + PATIENCE_SECONDS * is_patient
        while not queue.is_idle():
            if time.monotonic() >= deadline:
                self._stalls[queue] = backlog if is_patient else self._stalls[queue]
                return False
            time.sleep(_POLL_SECONDS)
        self._stalls.pop(queue, None)
        return True

    def make_room(self, queue: Queue) -> None:
        """Before a launch. A queue without company keeps only what came after its last one."""
        if queue.is_alone and (number := self._numbers.get(queue)) is not None:
            for queues in self._footprints.values():
                queues.pop(number, None)
            self._forget_ended()
        self._unread = [footprint for footprint in self._unread if footprint.unread_bytes]
        if sum(max(footprint.unread_bytes, _LEAST_BYTES) for footprint in self._unread) > MOST_UNREAD_BYTES:
            for footprint in self._unread:
                if self._is_readable(footprint, len(self._unread)):
                    footprint.runs()

    def add_launch(self, launch: Launch, extents: Iterable[Extent]) -> None:
        self._add(launch.queue, [(extent.block, of_launch(launch, extent)) for extent in extents])

    def add_copy(self, queue: Queue, target: Span | None, source: Span | None, location: Location | None) -> None:
        sides = [(span, Kind(writes)) for span, writes in ((source, False), (target, True)) if span]
        self._add(queue, [(span.block, of_span(span, Source(location, kind))) for span, kind in sides])

    def add_release(self, queue: Queue, block: Block, location: Location | None) -> None:
        self._add(queue, [(block, of_free(block, location))])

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
        if len(self._deferred) > self._most_deferred:
            self._catch_up()

    def _compare(self, comparison: _Comparison) -> None:
        """Of equal footprints only the last is kept, since all that is unordered with one is so with the next."""
        seen, repeated = set(), set()
        for other in comparison.rivals():
            if other.pattern in seen:
                repeated.add(other)
                continue
            seen.add(other.pattern)
            for race in races(comparison.block, comparison.footprint, other):
                self.host.report(race)
        if repeated:
            comparison.others[:] = [other for other in comparison.others if other not in repeated]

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
