"""Turns what a kernel recorded into findings."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ndrange.ir import Location
from ndrange.sanitize.checked import PLACE_WORDS
from ndrange.sanitize.findings import Finding, finding
from ndrange.sanitize.protocol import Host, Launch, Record
from ndrange.sanitize.race.layout import Notes
from ndrange.sanitize.race.model import DEVICE, GROUP, ITEM, SUB_GROUP, Source

_SCOPES = {SUB_GROUP: "sub-group", GROUP: "group"}
_STRANGERS = {SUB_GROUP: "another lane of the sub-group", GROUP: "another item of the group", DEVICE: "another group"}


def explain(host: Host, record: Record) -> Finding:
    notes: Notes = record.launch.checked.notes["race"]
    what, location, details = record.site.what, record.site.location, record.details
    if what == "race":
        return _race(host, record, notes)
    if what == "time":
        return finding("race", "the launch has too many items and barriers to be checked; make it smaller", location)
    if what == "barrier":
        message = "the work-items of a group wait at different barriers"
        other = notes.meetings[details[0]]
        message += ", which are calls of one function from different places" * (other == location)
        return finding("divergence", message, location, (other, "others wait here"))
    if what == "operation":
        first, second = sorted((location, notes.meetings[details[0]]), key=lambda place: place or ())
        message = "the lanes of one mask wait at different sub-group operations"
        return finding("divergence", message, first, (second, "others wait here"))
    if what == "absent lane":
        reason = "does not get here" if details[1] >> details[0] & 1 else "is not in its mask"
        return finding("divergence", f"a shuffle reads lane {details[0]}, which {reason}", location)
    if what == "unnamed lane":
        return finding("divergence", f"a lane is not in the mask that it gives, {details[0] % 2**64:#x}", location)
    operation = notes.meetings[details[1]]
    message = f"a sub-group operation waits for the lanes {details[0] % 2**64:#x}, which wait at a barrier"
    return finding("divergence", message, operation, (location if location != operation else None, "they wait here"))


def describe(source: Source) -> str:
    manner = "atomic " if source.kind.reach > ITEM else "volatile " * source.volatile
    return manner + ("write" if source.kind.writes else "read")


def other_access(sources: Sequence[Source]) -> list[tuple[Location | None, str]]:
    role = "the other access" if len(sources) == 1 else "the other access, or another of these"
    return [(source.location, role) for source in sources]


def _race(host: Host, record: Record, notes: Notes) -> Finding:
    place, mine = host.place(record), record.site.data
    who, sources = _culprit(record, notes)
    message = f"this {describe(mine)} of {place.name} at byte {place.offset:,} races with {_a(describe(sources[0]))}"
    message += f" by {who}{_advice(mine, sources[0])}"
    return finding("race", message, mine.location, *other_access(sources), place.origin)


def _culprit(record: Record, notes: Notes) -> tuple[str, list[Source]]:
    """Who made the other access, and where."""
    model, layout = notes.model, notes.layout_of(record.details[0])
    cell, index, theirs, me, group_shift, time_shift = (word % 2**64 for word in record.details[PLACE_WORDS:][:6])
    own, other = ((word % (1 << time_shift)) >> model.item_shift for word in (me, theirs))
    item_bits, track = group_shift - model.item_shift, layout.tracks[index]
    distance = DEVICE if (own ^ other) >> item_bits else GROUP if own != other else ITEM
    if layout.anchor_shift:
        (standing, *sites), spreads = track.fields(cell), model.standings.spread
        spread = max((far for far in model.distances if standing >= spreads[far]), default=ITEM)
        is_named = standing == spreads[ITEM] and not layout.lost_bits(model, item_bits, time_shift - group_shift)
    else:
        sites = [(cell >> shift) % (1 << model.site_bits) - 1 for shift in (0, model.site_bits)]
        spread, is_named = max((far for far, bit in enumerate(model.spreads) if cell & bit), default=ITEM), True
    sources = notes.sources_of(track, sites[spread > distance])
    if spread > distance or not is_named:
        return _STRANGERS[max(spread, distance)] if model.grouped else "another work-item", sources
    who = f"work-item {_work_item(record.launch, other, item_bits, model.grouped)}"
    return who + (" of another group" if distance == DEVICE else " of the same group") * model.grouped, sources


def _advice(first: Source, second: Source) -> str:
    reach = min(first.kind.reach, second.kind.reach)
    if reach in _SCOPES:
        return f"; an atomic's scope is only its {_SCOPES[reach]}"
    return "; `volatile` makes no access atomic, and orders nothing" * (first.volatile and second.volatile)


def _a(noun: str) -> str:
    return f"{'an' if noun.startswith('a') else 'a'} {noun}"


def _work_item(launch: Launch, number: int, item_bits: int, grouped: bool) -> tuple[int, ...]:
    sizes, offset = launch.global_size, launch.global_offset
    if grouped:
        counts = [size // local for size, local in zip(sizes, launch.local_size, strict=True)]
        group, item = _unravel(number >> item_bits, counts), _unravel(number % (1 << item_bits), launch.local_size)
        position = [group[axis] * launch.local_size[axis] + item[axis] for axis in range(3)]
    else:
        first = (offset[2] * sizes[1] + offset[1]) * sizes[0] + offset[0]
        position = _unravel((number - first) % (1 << (math.prod(sizes) - 1).bit_length()), sizes)
    return tuple(position[axis] + offset[axis] for axis in range(3))


def _unravel(number: int, sizes: Sequence[int]) -> list[int]:
    if sizes[1] == sizes[2] == 1:
        return [number, 0, 0]
    return [number % sizes[0], number // sizes[0] % sizes[1], number // (sizes[0] * sizes[1])]
