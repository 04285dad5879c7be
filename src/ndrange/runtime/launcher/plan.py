"""Writes the plan for a launch that has just been made. A plan accepts only calls for which the Python path could
choose the same variant and queue, and keeps none of the launch's arrays.
"""

from __future__ import annotations

import functools
import struct
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ndrange.adapters.protocol import COMMAND, Shortcut
from ndrange.compiler.artifacts import MANY_ITEMS, SMALL_ID_LIMIT, WIDEST_SHORT_ROW
from ndrange.ir import abi
from ndrange.runtime.allocation import Allocation, Loan, Memory
from ndrange.runtime.array import Array
from ndrange.runtime.channel import Channel
from ndrange.runtime.code import Variant
from ndrange.runtime.context import Context
from ndrange.runtime.launch import Launch
from ndrange.runtime.launcher import objects, tables
from ndrange.runtime.launcher.objects import slot_offset
from ndrange.runtime.queue import Queue
from ndrange.runtime.resource import when_collected

INT64 = (-(2**63), 2**63 - 1)
LARGEST_3D_SIZE = 2**20  # so that the product of three fits

_WITHOUT_BLOCKING = (False,)
_STEP = struct.Struct(f"<{len(tables.STEP_FIELDS)}q")


class Unplannable(Exception):
    """The launch has something that only the Python path handles."""


@dataclass(frozen=True, slots=True)
class Source:
    """An object of this call, `value`, and the way to its like in another: from a start, along pointers at `path`."""

    value: Any
    argument: int = tables.CONSTANT
    start: Any = None
    path: tuple[int, ...] = ()

    @staticmethod
    def constant(value: Any) -> Source:
        return Source(value, start=value)

    def follow(self, offset: int, value: Any = None) -> Source:
        return Source(value, self.argument, self.start, (*self.path, offset))

    def slot(self, cls: type, name: str) -> Source:
        return self.follow(slot_offset(cls, name), getattr(self.value, name))


class Kept(list[Any]):
    """The objects whose addresses are in a plan. Unlike the plan, it can be weakly referenced."""


class Plan(bytes):
    """See `tables`."""

    kept: Kept


def _retire(token: weakref.ref[Channel], variant: Variant) -> None:
    """The launcher does not tell the queue what it starts, so a plan's variant may be running when the plan dies."""
    channel = token()
    if channel is not None:
        channel.in_flight.add(variant)


class PlanWriter:
    def __init__(self, launch: Launch, arguments: tuple[Any, ...], keywords: Mapping[str, Any]) -> None:
        self.launch, self.queue = launch, launch.queue
        self.positional = tuple(Source(value, index) for index, value in enumerate(arguments))
        self.keywords = {name: Source(keywords[name], index) for index, name in enumerate(keywords, len(arguments))}
        self._channel = self.queue.open_channel()
        self._steps: list[bytes] = []
        self._kept = Kept()
        self.asked: set[object] = set()  # the functions whose answers are guarded

    def kernel_arguments(self, named: Mapping[str, Any]) -> tuple[tuple[Source, ...], dict[str, Source]]:
        return self.positional, {name: self.keywords[name] for name in named}

    def keep(self, value: Any) -> int:
        self._kept.append(value)
        return id(value)

    def step(self, action: int, source: Source, *, typed: bool = False, **fields: int) -> None:
        """If `typed`, the subject must have the exact type that it has now."""
        start = {"source": source.argument, "constant": self.keep(source.start)}
        for offset in source.path[:-1]:
            self._append(action=tables.NOTHING, follow=offset, **start)
            start = {"source": tables.PREVIOUS}
        expected_type = self.keep(type(source.value)) if typed else 0
        follow = source.path[-1] if source.path else 0
        self._append(action=action, follow=follow, expected_type=expected_type, **start, **fields)

    def _append(self, **fields: int) -> None:
        self._steps.append(_STEP.pack(*(fields.get(name, 0) for name in tables.STEP_FIELDS)))

    def same(self, source: Source) -> None:
        self.step(tables.SAME, source, first=self.keep(source.value))

    def word(self, source: Source, offset: int, expected: int, *, typed: bool = False) -> None:
        self.step(tables.WORD, source, typed=typed, offset=offset, first=expected, second=-1)

    def items(self, source: Source) -> list[Source]:
        """The items of a tuple, whose length must stay."""
        if not isinstance(source.value, tuple):
            raise Unplannable
        self.word(source, objects.LENGTH, len(source.value), typed=True)
        return [source.follow(objects.TUPLE_ITEMS + 8 * index, item) for index, item in enumerate(source.value)]

    def integer(self, source: Source, low: int, high: int, offset: int = 0, width: int = 0) -> None:
        """A number in a range, for the block's `width` bytes at `offset`."""
        low, high = max(low, INT64[0]), min(high, INT64[1])
        if not isinstance(source.value, int | np.integer) or not low <= source.value <= high:
            raise Unplannable
        self.step(tables.INTEGER, source, typed=True, first=low, second=high, target=tables.BLOCK + offset, width=width)

    def equal(self, source: Source) -> None:
        """An equal integer or tuple of them, or else the same object."""
        if isinstance(source.value, tuple):
            for item in self.items(source):
                self.equal(item)
        elif isinstance(source.value, int | np.integer):
            self.integer(source, int(source.value), int(source.value))
        elif isinstance(source.value, list | np.ndarray):
            raise Unplannable
        else:
            self.same(source)

    def real(self, source: Source, offset: int, width: int) -> None:
        if isinstance(source.value, int | np.integer):
            self.integer(source, *INT64)
        elif type(source.value) not in (float, np.float32, np.float64):
            raise Unplannable
        if width not in (4, 8):
            raise Unplannable
        self.step(tables.FLOAT, source, typed=True, target=tables.BLOCK + offset, width=width)

    def raw(self, source: Source, parts: list[tuple[int, int, int]]) -> None:
        """A NumPy scalar, a complex or `bytes`. Each part is a start in it, an offset in the block and a width."""
        value, first, typed = source.value, objects.PAYLOAD, True
        if isinstance(value, bytes):
            self.word(source, objects.LENGTH, len(value), typed=True)
            first = objects.BYTES_DATA
        elif isinstance(value, np.void):
            self.word(source, objects.VOID_DTYPE, self.keep(value.dtype), typed=True)
            source, first, typed = source.follow(objects.VOID_DATA), 0, False
        for start, offset, width in parts:
            self.step(
                tables.BYTES, source, typed=typed, offset=first + start, target=tables.BLOCK + offset, width=width
            )

    def unchanged(self, offset: int, width: int) -> None:
        """What earlier steps wrote at `offset` in the block must be what this launch had there."""
        expected = int.from_bytes(self.launch.binding.block[offset : offset + width], "little", signed=width == 8)
        mask = -1 if width == 8 else (1 << 8 * width) - 1
        self._append(action=tables.WORD, source=tables.FRAME, offset=tables.BLOCK + offset, first=expected, second=mask)

    def array(
        self,
        source: Source,
        offset: int,
        dtype: np.dtype[Any],
        traits: int,
        mask: int,
        *,
        alignment: int,
        natural: int,
        chooses_queue: bool = True,
        **fields: int,
    ) -> None:
        """An ARRAY step for a NumPy array or one of ours; see `tables`."""
        if isinstance(source.value, Array):
            source = self._layout_of(source, chooses_queue and self._queue_is_implied())
        elif not isinstance(source.value, np.ndarray):
            from ndrange.runtime.launcher.foreign_guards import guard_tensor

            source = guard_tensor(self, source, dtype)
        elif not self.launch.blocking:
            raise Unplannable
        self.step(
            tables.ARRAY,
            source,
            typed=source.value is not None,
            target=tables.BLOCK + offset,
            first=traits | alignment << tables.ALIGNMENT_SHIFT,
            second=mask | -1 << tables.ALIGNMENT_SHIFT,
            dtype_object=self.keep(dtype),
            item_bytes=dtype.itemsize,
            natural=natural,
            **fields,
        )

    def _queue_is_implied(self) -> bool:
        return "queue" not in self.keywords or self.keywords["queue"].value is None

    def _layout_of(self, source: Source, chooses_queue: bool) -> Source:
        if not isinstance(source.value.allocation.memory, Memory):
            raise Unplannable
        if chooses_queue:
            self.word(source, slot_offset(Array, "queue"), id(self.queue), typed=True)
        else:
            self.step(tables.NOTHING, source, typed=True)
        users = source.slot(Array, "allocation").slot(Allocation, "trusted_users")
        self.step(tables.MEMBER, users, first=self.keep(self._channel.token))
        return source.slot(Array, "layout")

    def _sizes(self, name: str) -> list[Source]:
        source = self.keywords.get(name)
        if source is None or source.value is None:
            return []
        return [source] if isinstance(source.value, int | np.integer) else self.items(source)

    def _guard_geometry(self) -> list[int]:
        """Let the sizes vary as far as the variant and the device allow. Returns `PLAN.scale`."""
        geometry, variant = self.launch.geometry, self.launch.variant
        limit = SMALL_ID_LIMIT // 2 if variant.facts.has_offset else SMALL_ID_LIMIT
        is_fixed = geometry.cooperative or (geometry.picked and variant.facts.local_size is not None)
        groups = self._sizes("num_groups")
        scale = [geometry.local_size[axis] if axis < len(groups) else 1 for axis in range(3)]
        for axis, source in enumerate(groups or self._sizes("global_size")):
            largest = min(limit, self.queue.device.properties.max_groups[axis] * variant.tile[axis])
            largest = min(largest, LARGEST_3D_SIZE if geometry.rank == 3 else limit) // scale[axis]
            low, high = (int(source.value), min(int(source.value), largest)) if is_fixed else (1, largest)
            if axis == 0 and geometry.rank > 1 and variant.facts.local_size is None and not is_fixed:
                width = variant.facts.row_width
                low, high = width // 2 // scale[0] + 1, width // scale[0]
                low, high = (low, high) if width else (WIDEST_SHORT_ROW // scale[0] + 1, largest)
            self.integer(source, low, high, abi.field_offset(abi.HEADER, "global_size") + 8 * axis, 8)
        for axis, source in enumerate(self._sizes("global_offset")):
            place = abi.field_offset(abi.HEADER, "global_offset") + 8 * axis
            self.integer(source, 0, limit if variant.facts.has_offset else 0, place, 8)
        for name, source in self.keywords.items():
            is_size = name in ("global_size", "num_groups", "global_offset")
            if (is_size and source.value is None) or name in ("local_size", "local_memory", "cooperative", "wait_for"):
                self.equal(source)
        return scale

    def _guard_queue(self) -> None:
        """A closed queue has no channel, and after a fork a channel has a new lock. The plan holds no channel."""
        if "queue" in self.keywords:
            self.same(self.keywords["queue"])
        queue = Source.constant(self.queue)
        self.word(queue, slot_offset(Queue, "channel"), id(self._channel))
        channel = queue.slot(Queue, "channel")
        self.word(channel, slot_offset(Channel, "lock"), self.keep(self._channel.lock))
        self.word(Source.constant(self.queue.context), slot_offset(Context, "closed"), id(False))
        if self.launch.blocking:
            self.word(channel, slot_offset(Channel, "fault"), id(None))
        if self.launch.in_place_of is not None:
            default = Source.constant(self.launch.in_place_of)
            self.word(default, slot_offset(Queue, "channel"), id(default.value.channel))
            self.word(default.slot(Queue, "channel"), slot_offset(Channel, "recording"), id(None))

    def finish(self, shortcut: Shortcut, latest: list[Any]) -> Plan:
        launch, channel = self.launch, self._channel
        geometry, binding = launch.geometry, launch.binding
        binding.guard(self)
        scale = self._guard_geometry()
        self._guard_queue()
        function = launch.device.adapter.command_word(launch.variant.function)
        if function is None:
            raise Unplannable
        command = (function, 0, len(binding.block), launch.tiles, launch.variant.tile)
        options = (launch.variant.threads, binding.local_memory, geometry.cooperative, launch.blocking)
        frame = np.array((*command, *options), COMMAND).tobytes() + binding.block
        premises = binding.code.traits.premises.needed(set(launch.variant.facts.premises), geometry.local_size)
        fields = {
            "positional_count": len(self.positional),
            "keywords": self.keep(tuple(self.keywords)),
            "step_count": len(self._steps),
            "frame_bytes": len(frame),
            "premise_count": len(premises),
            "facts": tables.MISALIGNED * (not launch.is_aligned) + tables.OVERLAPPING * (not launch.is_disjoint),
            "rank": geometry.rank,
            "scale": scale,
            "multiple": (1, 1, 1) if geometry.picked else geometry.local_size,
            "fewest_items": MANY_ITEMS * launch.facts.many_items,
            "most_items": MANY_ITEMS - 1 if launch.weighs_items and not launch.facts.many_items else 2**63 - 1,
            "submit": shortcut.submit,
            "state": shortcut.state,
            "acquire": self.keep(channel.lock.acquire),
            "acquire_arguments": id(_WITHOUT_BLOCKING),
            "release": objects.c_function(channel.lock.release),
            "lock": self.keep(channel.lock),
            "report": channel.stream.report if launch.blocking or launch.in_place_of else 0,
            "attend": self.keep(functools.partial(_attend, self.queue)),
            "queue": id(self.queue),
            "channel": id(channel),
            "latest": self.keep(latest),
            "subject": self.keep((binding.subject, geometry.local_size)),
        }
        header = np.array(tuple(fields[name] for name in tables.PLAN.names or ()), tables.PLAN)
        plan = Plan(b"".join([header.tobytes(), *self._steps, frame, np.array(premises, np.int64).tobytes()]))
        self.keep((binding.code.variables, shortcut.owner))
        plan.kept = self._kept
        when_collected(plan.kept, _retire, channel.token, launch.variant)
        return plan


def _attend(queue: Queue, status: int) -> None:
    channel = queue.open_channel()
    channel.stream.check(status)
    channel.wait()


def write_plan(
    launch: Launch, arguments: tuple[Any, ...], keywords: Mapping[str, Any], latest: list[Any]
) -> Plan | None:
    """None if the launch cannot be repeated natively."""
    binding, channel = launch.binding, launch.queue.channel
    is_large = tables.BLOCK + len(binding.block) > tables.MAX_FRAME_BYTES or len(binding.pointers) > tables.MAX_ARRAYS
    is_plain = not (launch.stages or launch.is_split or launch.queue.profile) and launch.geometry.small_ids
    arrays = [pointer.array for pointer in binding.pointers if isinstance(pointer.array, Array)]
    lenders = {loan.stream for array in arrays if isinstance(loan := array.allocation.memory, Loan)}
    if channel is None or channel.recording or is_large or None in lenders or len(lenders) > 1 or not is_plain:
        return None
    lender = next(iter(lenders - {channel.stream.handle}), None)
    shortcut = channel.stream.shortcut() if lender is None else channel.stream.shortcut_beside(lender)
    if shortcut is None or (launch.blocking and not shortcut.can_block):
        return None
    try:
        return PlanWriter(launch, arguments, keywords).finish(shortcut, latest)
    except Unplannable:
        return None
