"""The layer that connects a context to its sanitizers.

They see each command when it reaches the stream, which may be after a host task or an event has let it go.
"""

from __future__ import annotations

import gc
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ndrange.adapters.protocol import Stream
from ndrange.compiler.forks import new_lock
from ndrange.ir import Location
from ndrange.runtime import pool
from ndrange.runtime.allocation import Allocation
from ndrange.runtime.array import Array
from ndrange.runtime.channel import Channel, task
from ndrange.runtime.code import recall
from ndrange.runtime.commands import Command, Copy, Fill, Release
from ndrange.runtime.context import Context
from ndrange.runtime.launch import Launch
from ndrange.runtime.layers import Layer
from ndrange.runtime.layers.sanitize.launch import CheckedLaunch
from ndrange.runtime.layers.sanitize.memory import Ledger
from ndrange.runtime.layers.sanitize.queue import CheckedQueue, Queues
from ndrange.runtime.layers.sanitize.recipe import Recipe, call_key
from ndrange.runtime.layers.sites import call_site
from ndrange.runtime.queue import Queue
from ndrange.runtime.resource import Resource
from ndrange.sanitize.blocks import MARGIN
from ndrange.sanitize.checker import Checker
from ndrange.sanitize.findings import Finding
from ndrange.sanitize.protocol import Sanitizer
from ndrange.sanitize.report import as_error

if TYPE_CHECKING:
    from ndrange.runtime.event import Event
    from ndrange.runtime.kernel import Kernel

MOST_RECIPES = 16  # of one kernel; and a queue remembers those of as many kernels

Stamp = list[object]  # what each sanitizer's `event` gave; empty until the command has reached the stream


def _locate() -> Location:
    return Location(*call_site())


class _Watched(Command):
    """Another command, between two steps of ours."""

    def __init__(self, command: Command, before: Callable[[Stream], None], after: Callable[[Stream], None]) -> None:
        self.command, self.before, self.after = command, before, after
        self.allocations, self.blocking = command.allocations, command.blocking
        self.only_copies, self.follows_pointers = command.only_copies, command.follows_pointers

    def enter(self, queue: Queue, channel: Channel) -> None:
        channel.perform(self.before)
        self.command.enter(queue, channel)
        channel.perform(self.after)


class Sanitize(Layer):
    def __init__(self, chosen: frozenset[str]) -> None:
        self.checker = Checker(chosen)
        self.lock = new_lock()  # taken after a channel's, never before
        self.ledger = Ledger(self.checker)
        self.queues = Queues(self.checker, self.lock)

    def opened(self, resource: Resource) -> None:
        if isinstance(resource, Context):
            resource.pool.padding = 2 * MARGIN + 1
        elif isinstance(resource, Queue):
            with self.lock:
                self.queues.open(resource)

    def closed(self, resource: Resource) -> None:
        """What Python's objects hold when the program ends has not leaked."""
        if not isinstance(resource, Context) or not threading.main_thread().is_alive():
            return
        for channel in self.queues.channels():
            if channel.backlog is None:
                channel.collect()
        if any(block.must_be_freed for block in self.checker.blocks()):
            gc.collect()
        with self.lock:
            self.ledger.settle()
            for sanitizer in self.checker.sanitizers.values():
                sanitizer.close()
            self.ledger.empty_quarantine()
            findings = [found for channel in self.queues.channels() for found in self.queues.recall(channel)]
            findings += self.checker.pending.take()
        if findings:
            raise as_error(findings)

    def allocated(self, block: pool.Block, queue: Queue) -> None:
        if block.purpose in ("array", "native"):
            with self.lock:
                self.ledger.enter(block, self.queues.of(queue), _locate())

    def freeing(self, allocation: Allocation) -> None:
        self.ledger.note_free(allocation, _locate())

    def release(self, block: pool.Block, proceed: Callable[[], None]) -> None:
        self.ledger.release(block, proceed, _locate)

    def exported(self, allocation: Allocation) -> None:
        with self.lock:
            self.ledger.export(allocation)

    def misused(self, finding: Finding) -> None:
        with self.lock:
            self.checker.report(finding)

    def prepare(self, kernel: Kernel, arguments: tuple[Any, ...], keywords: Mapping[str, Any], queue: Queue) -> Command:
        """A call that has been made before need not be checked and taken apart again."""
        code, key = kernel.fixed_code(), call_key(arguments, keywords)
        if code is None or key is None or queue.open_channel().recording is not None:
            return kernel.prepare(arguments, keywords, queue)
        arrays = [value for value in (*arguments, *keywords.values()) if type(value) is Array]
        with self.lock:
            own = self.queues.of(queue)
            recipes = recall(own.recipes, code, dict, MOST_RECIPES)
            self.ledger.settle()
            if (known := recipes.get(key)) and all(reference() is not None for reference in known[1]):
                return CheckedLaunch(known[0], [array.allocation for array in arrays], own, _locate())
        if not isinstance(launch := kernel.prepare(arguments, keywords, queue), Launch) or launch.has_only_loans:
            return launch
        with self.lock:
            if (recipe := Recipe(launch, queue, self.ledger)).lasts:
                recipes.pop(key, None)
                recall(recipes, key, lambda: (recipe, list(map(weakref.ref, arrays))), MOST_RECIPES)
            return CheckedLaunch(recipe, launch.allocations, own, _locate())

    def submit(
        self,
        queue: Queue,
        command: Command,
        wait_for: Sequence[Event],
        proceed: Callable[[Command, Sequence[Event]], Event],
    ) -> Event:
        stamp = Stamp()
        location = None if isinstance(command, CheckedLaunch) else _locate()
        earlier = [vars(event).get("stamp", ()) for event in wait_for]
        with self.lock:
            own = self.queues.of(queue)
            self.ledger.settle()
            if task.channel is not None and (host := self.queues.of_channel(task.channel)):
                earlier.append(self._stamp(host))  # a host task's work follows what the task waited for
            if isinstance(command, Launch):
                command = CheckedLaunch(Recipe(command, queue, self.ledger), command.allocations, own, location)
            tell = self._notice(command, own, location)

        def before(_: Stream) -> None:
            with self.lock:
                own.begin(queue)
                for each in earlier:
                    self._follow(own, each)
                for sanitizer in self.checker.sanitizers.values():
                    tell(sanitizer)

        def after(_: Stream) -> None:
            with self.lock:
                stamp[:] = own.stamp = self._stamp(own)

        event = proceed(_Watched(command, before, after), wait_for)
        vars(event)["stamp"] = stamp
        return event

    def _notice(self, command: Command, own: CheckedQueue, location: Location | None) -> Callable[[Sanitizer], None]:
        """What each sanitizer is told before a command. It is about memory as it is now."""
        if isinstance(command, Copy | Fill) and command.nbytes:
            target, source = self.ledger.spans(command)
            return lambda sanitizer: sanitizer.copy(own, target, source, location)
        if isinstance(command, Release) and (block := self.ledger.of(command.allocations[0])):
            return lambda sanitizer: sanitizer.releasing(own, block, location)
        return lambda _: None

    def waited(self, channel: Channel, event: Event | None) -> None:
        with self.lock:
            if own := self.queues.of_channel(channel):
                self._follow(None, own.stamp if event is None else vars(event).get("stamp", ()))
                own.forget_finished()

    def _stamp(self, queue: CheckedQueue) -> Stamp:
        return [sanitizer.event(queue) for sanitizer in self.checker.sanitizers.values()]

    def _follow(self, queue: CheckedQueue | None, stamp: Sequence[object]) -> None:
        for sanitizer, token in zip(self.checker.sanitizers.values(), stamp, strict=False):
            sanitizer.wait(queue, token)
