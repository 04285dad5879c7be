"""Notes an access in its shadow cell, and compares it with those that came before.

An access writes its own plane before it reads those of its rivals, so of two that come at once, one sees the other.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ndrange.language.primitives import Pointer, address, has_feature, pointer
from ndrange.sanitize.race.device import packed
from ndrange.sanitize.race.device.knowledge import knows
from ndrange.sanitize.race.device.records import is_since_barrier, replace, swap
from ndrange.sanitize.race.device.state import ITEM_STATE, peek, view
from ndrange.sanitize.race.layout import Probe
from ndrange.sanitize.race.model import ITEM, Model


def access(
    model: Model, probe: Probe, state: Pointer, shadow: Pointer, plane_bytes: Any, offset: Any, nbytes: Any, site: Any
) -> tuple[Any, Any]:
    """Return the contents of a cell that the access races with or else 0, and the track that it races with."""
    layout = probe.layout
    item, scale = view(state, ITEM_STATE), layout.cell_bytes // layout.granule
    cell = shadow + offset * scale
    lead = 0 if probe.is_aligned else int(address(cell) & layout.cell_bytes - 1)
    if probe.in_one_granule:
        culprit, track = _visit(model, probe, item, cell + -lead, plane_bytes, site)
    else:
        culprit, track = layout.word(0), 0
        for at in range(-lead if nbytes else 0, nbytes * scale, layout.cell_bytes):
            record, rival = _visit(model, probe, item, cell + at, plane_bytes, site)
            if record != 0:
                culprit, track = record, rival
    return np.uint64(culprit), track


def _visit(model: Model, probe: Probe, item: Any, cell: Pointer, plane_bytes: Any, site: Any) -> tuple[Any, Any]:
    layout = probe.layout
    if layout.anchor_shift:
        return packed.visit(model, probe, item, cell, site)
    own, kind = pointer(cell + probe.track * plane_bytes, layout.word), layout.tracks[probe.track].kind
    mine, culprit, track = layout.word(item.now | site + 1), layout.word(0), 0
    if not probe.is_watched:
        own[0] = mine
        return culprit, track
    before = swap(probe, own, mine) if kind.is_exclusive else _join(model, probe, item, own, mine)
    for index in probe.rivals:
        rival, other = layout.tracks[index].kind, pointer(cell + index * plane_bytes, layout.word)
        record = before if index == probe.track else peek(other + _after(before))
        if _races(model, item, record, min(kind.reach, rival.reach), rival.reach > ITEM, probe.volatile):
            culprit, track = record, index
    return culprit, track


def _after(record: Any) -> Any:
    """Zero, which the hardware cannot know until the record has arrived. A fence would cost far more."""
    return 0 if has_feature("serial_groups") else int(~record == 0)


def _join(model: Model, probe: Probe, item: Any, cell: Pointer, mine: Any) -> Any:
    """Make the cell's record stand for `mine` too, and return the last one that it held before."""
    before = peek(cell)
    while (joined := _joined(model, item, before, mine)) != before:
        is_done, found = replace(probe, cell, before, joined)
        if is_done:
            break
        before = found
    return before


def _joined(model: Model, item: Any, record: Any, mine: Any) -> Any:
    """`mine` if all that `record` stands for came before it. Else `record`, with the site of the furthest item."""
    word = model.word
    spreads, sites, spread = word(sum(model.spreads)), word((1 << model.site_bits) - 1), word(0)
    for distance in model.distances:
        spread = word(model.spreads[distance]) if (record ^ mine) & word(item.masks[distance]) & ~spreads else spread
    wider = record & ~(spreads | sites << model.site_bits) | spread | (mine & sites) << model.site_bits
    kept = wider if spread > record & spreads else record
    return kept if _races(model, item, record, ITEM, False, False) else mine


def _races(model: Model, item: Any, record: Any, reach: int, is_atomic: bool, volatile: bool) -> Any:
    """Of the items that a record stands for, only one is known by name. A later acquire may be from the others."""
    unordered = _passes_barriers(model, item, record, reach)
    if not model.releases:
        return unordered
    named = _passes_barriers(model, item, record & ~np.uint64(sum(model.spreads)), reach)
    is_known, has_acquired = knows(model, item, record, is_atomic, volatile)
    return ~is_known if named else unordered & ~has_acquired


def _passes_barriers(model: Model, item: Any, record: Any, reach: int) -> Any:
    """Whether no barrier lies between the item and some access of the record's that is beyond `reach`."""
    word = model.word
    differences, passes = record ^ word(item.me), np.False_
    for distance in model.distances:
        if distance > reach:
            is_so_far = differences & word(item.masks[distance]) != 0
            passes |= is_so_far & is_since_barrier(model, item, record, distance)
    return passes
