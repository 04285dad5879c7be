"""Notes an access in a packed cell, and compares it with those that came before.

An anchor that is too short for the launch's numbers makes an access look nearer or older than it is. That may hide a
race, and never invents one.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ndrange.language.primitives import Pointer, op, pointer
from ndrange.sanitize.race.device.knowledge import has_acquired_any, knows
from ndrange.sanitize.race.device.records import is_since_barrier, replace, swap
from ndrange.sanitize.race.device.state import ITEM_STATE, below, peek, view
from ndrange.sanitize.race.layout import Layout, Probe, Track, name_bits
from ndrange.sanitize.race.model import ITEM, SUB_GROUP, Model

_SCATTER = np.uint32(0x9E3779B1)  # 2**32 over the golden ratio


def visit(model: Model, probe: Probe, item: Any, place: Pointer, site: Any) -> tuple[Any, Any]:
    """Return what the cell held if the access races with some of that, or else 0; and the track that it races with."""
    layout, track = probe.layout, probe.layout.tracks[probe.track]
    cell, word = pointer(place, layout.word), layout.word
    anchor = _anchor(model, layout, item)
    own = word(_field(track, model.standings.spread[ITEM], site, site))
    if track.kind.is_exclusive:
        before = swap(probe, cell, anchor | own)
        apart, _, unordered = _compare(model, probe, item, before, anchor)
    else:
        before = peek(cell)
        while True:
            apart, settled, unordered = _compare(model, probe, item, before, anchor)
            after = _joined(probe, before, anchor | own, site, apart, settled, unordered)
            if after == before:
                break
            is_done, found = replace(probe, cell, before, after)
            if is_done:
                break
            before = found
    return _culprit(model, probe, before, apart, unordered)


def anchor_of(model: Model, layout: Layout, state: Pointer, cell: Any) -> Any:
    """As a record, for a report."""
    item = view(state, ITEM_STATE)
    return _as_record(model, layout, item, cell, _anchor(model, layout, item))


def has_run_out_of_time(model: Model, layout: Layout, state: Pointer) -> Any:
    item = view(state, ITEM_STATE)
    return np.uint64(item.time) > _last_time(model, layout, item)


def _widths(model: Model, item: Any) -> tuple[Any, Any]:
    return int(item.group_shift) - model.item_shift, int(item.time_shift) - int(item.group_shift)


def _name_bits(model: Model, layout: Layout, item: Any) -> tuple[Any, Any]:
    return name_bits(layout.anchor_bits, model.time_bits, *_widths(model, item))


def _last_time(model: Model, layout: Layout, item: Any) -> Any:
    item_bits, group_bits = _name_bits(model, layout, item)
    return below(layout.anchor_bits - item_bits - group_bits)


def _anchor(model: Model, layout: Layout, item: Any) -> Any:
    """For the present access. The bits of the group that do not fit are mixed into the others."""
    item_bits, group_bits = _name_bits(model, layout, item)
    word, group = layout.word, item.me >> item.group_shift
    name = word(word(group) + word(group >> group_bits) * _SCATTER) & word(below(group_bits))
    time = word(min(np.uint64(item.time), _last_time(model, layout, item)))
    number = word(item.me >> model.item_shift) & word(below(item_bits))
    return word(((time << group_bits | name) << item_bits | number) << layout.anchor_shift)


def _as_record(model: Model, layout: Layout, item: Any, cell: Any, anchor: Any) -> Any:
    """The cell's anchor, with the item's own bits in place of those that did not fit, and a site as no record lacks."""
    item_bits, group_bits = _name_bits(model, layout, item)
    differences = np.uint64((cell ^ anchor) >> layout.anchor_shift)
    items, groups = differences & below(item_bits), differences >> item_bits & below(group_bits)
    time = np.uint64(cell >> layout.anchor_shift) >> item_bits + group_bits
    return item.me ^ items << model.item_shift ^ groups << item.group_shift | op("shl", time, item.time_shift) | 1


def _by_distance(model: Model, layout: Layout, item: Any, cell: Any, anchor: Any, choices: tuple[int, ...]) -> Any:
    """The choice for the distance between the item and the cell's anchor."""
    item_bits, group_bits = _name_bits(model, layout, item)
    word, lanes = layout.word, item.masks[SUB_GROUP] >> model.item_shift
    edges = (0, lanes & below(item_bits), below(item_bits), below(item_bits + group_bits))
    differences, choice, nearer = word((cell ^ anchor) >> layout.anchor_shift), np.int32(choices[ITEM]), word(0)
    for distance in model.distances:
        choice = np.int32(choices[distance]) if differences & word(edges[distance]) & ~nearer else choice
        nearer = word(edges[distance])
    return choice


def _field(track: Track, standing: Any, site: Any, other_site: Any) -> Any:
    sites = (1 << track.site_bits) - 1
    both = site & sites if track.kind.is_exclusive else site & sites | (other_site & sites) << track.site_bits
    return (np.uint64(standing) | np.uint64(both) << track.standing_bits) << track.shift


def _standing(track: Track, cell: Any) -> Any:
    return np.int32(cell >> track.shift & (1 << track.standing_bits) - 1)


def _compare(model: Model, probe: Probe, item: Any, cell: Any, anchor: Any) -> tuple[Any, Any, tuple[Any, ...]]:
    """Return three things about the cell as seen from the present access.

    They are the standing of an access that is as far away as the anchor and unordered, the highest standing that an
    ordered one would keep if the present access became the anchor, and for each track whether it is unordered.
    """
    layout, standings = probe.layout, model.standings
    record = _as_record(model, layout, item, cell, anchor)
    apart = _by_distance(model, layout, item, cell, anchor, standings.spread)
    ordered = _by_distance(model, layout, item, cell, anchor, (standings.spread[ITEM], *standings.settled[1:]))
    is_anchor = (cell ^ anchor) >> layout.anchor_shift == 0
    settled = np.int32(standings.spread[ITEM] if is_anchor else standings.settled[ITEM])
    for reach in model.barrier_reaches:
        if (apart <= standings.spread[reach]) & ~is_since_barrier(model, item, record, reach):
            ordered, settled = np.int32(standings.spread[reach]), np.int32(standings.settled[reach])
    unordered = tuple(_is_unordered(model, probe, item, record, track, cell, ordered) for track in layout.tracks)
    return apart, settled, unordered


def _is_unordered(model: Model, probe: Probe, item: Any, record: Any, track: Track, cell: Any, ordered: Any) -> Any:
    """Only the anchor is known by name, so an acquire is taken to cover other accesses."""
    standing, own = _standing(track, cell), model.standings.spread[ITEM]
    if not model.releases:
        return standing > ordered
    is_atomic = track.kind.reach > ITEM
    is_known, has_acquired = knows(model, item, record, is_atomic, probe.volatile)
    is_named = sum(_name_bits(model, probe.layout, item)) == sum(_widths(model, item))
    if standing < own or not is_named:
        is_known = has_acquired_any(model, item, is_atomic or probe.volatile)
    return (standing > ordered) & ~is_known & ~((standing > own) & has_acquired)


def _joined(probe: Probe, cell: Any, mine: Any, site: Any, apart: Any, settled: Any, unordered: Any) -> Any:
    """The cell with this access too. It becomes the anchor, unless an unordered one needs its name as much."""
    layout, own = probe.layout, probe.layout.tracks[probe.track]
    word, moved, stays = layout.word, mine, np.False_
    for track, is_unordered in zip(layout.tracks, unordered, strict=True):
        standing = min(_standing(track, cell), settled)
        if track.kind.rank <= own.kind.rank:
            stays |= is_unordered
        elif is_unordered:
            standing = max(_standing(track, cell), apart)
        if track.kind != own.kind:
            sites = cell & word((1 << track.bits) - (1 << track.standing_bits) << track.shift)
            moved = word(moved | sites | word(standing) << track.shift)
    first_site = site if _standing(own, cell) == 0 else np.uint64(cell >> own.shift + own.standing_bits)
    wider = word(cell & ~word((1 << own.bits) - 1 << own.shift) | word(_field(own, apart, first_site, site)))
    kept = wider if apart > _standing(own, cell) else cell
    return kept if stays else moved


def _culprit(model: Model, probe: Probe, cell: Any, apart: Any, unordered: Any) -> tuple[Any, Any]:
    tracks, culprit, rival = probe.layout.tracks, probe.layout.word(0), 0
    for index in probe.rivals:
        reach = min(tracks[probe.track].kind.reach, tracks[index].kind.reach)
        if unordered[index] & (max(apart, _standing(tracks[index], cell)) > model.standings.spread[reach]):
            culprit, rival = cell, index
    return culprit, rival
