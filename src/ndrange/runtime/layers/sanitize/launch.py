"""Runs the checked form of a launch's kernel, with the words that it asks for."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Sequence

from ndrange.adapters.protocol import Stream
from ndrange.errors import UnsupportedError
from ndrange.ir import Location
from ndrange.runtime.allocation import Allocation
from ndrange.runtime.channel import Channel
from ndrange.runtime.commands import Command
from ndrange.runtime.launch import FACT_ALIGNMENT, Launch
from ndrange.runtime.layers.sanitize.queue import MOST_UNREAD_LAUNCHES, CheckedQueue
from ndrange.runtime.layers.sanitize.recipe import Form, Recipe, put_word
from ndrange.runtime.queue import Queue
from ndrange.sanitize import STACK_GROWTH, protocol
from ndrange.sanitize.checked import Word

_USUAL_STACK_BYTES = 1024  # CUDA's default


class CheckedLaunch(Command):
    """It sees memory as it was when it was made."""

    def __init__(
        self, recipe: Recipe, allocations: Sequence[Allocation], own: CheckedQueue, location: Location | None
    ) -> None:
        launch, geometry = recipe.launch, recipe.launch.geometry
        self.recipe, self.own, self.checker, self.name = recipe, own, own.checker, launch.name
        self.allocations, self.blocking, self.follows_pointers = allocations, launch.blocking, launch.follows_pointers
        self.seen = protocol.Launch(
            *(launch.name, own, location, geometry.global_size, geometry.offset, geometry.local_size),
            *(geometry.cooperative, launch.binding.local_memory, recipe.arguments, recipe.variables),
            follows_pointers=launch.binding.code.traits.follows_pointers,
            time=own.checker.known.time,
        )

    def enter(self, queue: Queue, channel: Channel) -> None:
        def work(stream: Stream) -> None:
            with self.own.queues.lock:
                launch = self._instrumented()
                self.own.launches.append(self.seen)
                launch.run(stream)
                for sanitizer in self.checker.sanitizers.values():
                    sanitizer.after_launch(self.seen)
            channel.note(launch.variant)
            if len(self.own.launches) >= MOST_UNREAD_LAUNCHES:
                channel.collect()

        channel.perform(work)

    def _instrumented(self) -> Launch:
        seen = self.seen
        form = self.recipe.form(self.checker.variant(seen, self.recipe.addresses))
        seen.checked, seen.regions = form.checked, form.regions
        for sanitizer in self.checker.sanitizers.values():
            sanitizer.before_launch(seen)
        low_bits = 0
        for word, offset in form.changing:
            put_word(form.block, offset, word, value := self._word(word))
            low_bits |= value % FACT_ALIGNMENT if word.type.space == "global" else 0
        if (launch := form.launches.get(key := (low_bits, seen.local_memory))) is None:
            launch = form.launches[key] = self._specialize(form, low_bits)
        seen.state["checks"] = launch.variant.sites
        return launch

    def _word(self, word: Word) -> int:
        if word.sanitizer or word.root is not None:
            return self.checker.word(self.seen, word)
        if word.name == "records":
            return self.own.records(self.seen.checked)
        return len(self.checker.table(self.seen).rows)

    def _specialize(self, form: Form, low_bits: int) -> Launch:
        launch, nbytes = copy.copy(self.recipe.launch), self.seen.local_memory
        launch.binding = dataclasses.replace(launch.binding, code=form.code, block=form.block, local_memory=nbytes)
        try:
            launch.specialize([low_bits])
        except ValueError as error:
            copy.copy(self.recipe.launch).specialize()  # raises if the launch itself is at fault
            advice = "choose fewer sanitizers, or check it on another device"
            raise UnsupportedError(f"`{launch.name}` does not fit with its checks: {error}; {advice}") from None
        if form.checked.is_recursive:
            launch.device.adapter.reserve_stack(STACK_GROWTH * _USUAL_STACK_BYTES)
        return launch
