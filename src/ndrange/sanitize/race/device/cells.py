"""Notes an access in its shadow cell, and compares it with those that came before.

An access writes its own plane before it reads those of its rivals, so of two that come at once, one sees the other.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ndrange import language as nd
from ndrange.language.primitives import Pointer, address, has_feature, op, pointer
from ndrange.sanitize.race.device.knowledge import knows
from ndrange.sanitize.race.device.state import ITEM_STATE, peek, view
from ndrange.sanitize.race.model import ITEM, SUB_GROUP, Model, Probe


def access(
    model: Model, probe: Probe, state: Pointer, shadow: Pointer, plane_bytes: Any, offset: Any, nbytes: Any, site: Any
) -> tuple[Any, Any]:
    """Return the record that the access races with or else 0, and the first source of its plane."""
    item, scale = view(state, ITEM_STATE), model.cell_bytes // probe.layout.granule
    mine, cell = model.word(item.now | site), shadow + offset * scale
    lead = 0 if probe.is_aligned else int(address(cell) & model.cell_bytes - 1)
    if probe.in_one_granule:
        culprit, first_source = _visit(model, probe, item, cell + -lead, plane_bytes, mine)
    else:
        culprit, first_source = model.word(0), 0
        for at in range(-lead if nbytes else 0, nbytes * scale, model.cell_bytes):
            record, source = _visit(model, probe, item, cell + at, plane_bytes, mine)
            if record != 0:
                culprit, first_source = record, source
    return np.uint64(culprit), first_source


def _visit(model: Model, probe: Probe, item: Any, cell: Pointer, plane_bytes: Any, mine: Any) -> tuple[Any, Any]:
    own, kind = pointer(cell + probe.plane * plane_bytes, model.word), probe.layout.planes[probe.plane].kind
    culprit, first_source = model.word(0), 0
    if not probe.is_watched:
        own[0] = mine
        return culprit, first_source
    before = _swap(probe, own, mine) if kind.is_exclusive else _join(model, probe, item, own, mine)
    for index in probe.rivals:
        rival, other = probe.layout.planes[index], pointer(cell + index * plane_bytes, model.word)
        record = before if index == probe.plane else peek(other + _after(before))
        if _races(model, item, record, min(kind.reach, rival.kind.reach), rival.kind.reach > ITEM, probe.volatile):
            culprit, first_source = record, rival.first_source
    return culprit, first_source


def _after(record: Any) -> Any:
    """Zero, which the hardware cannot know until the record has arrived. A fence would cost far more."""
    return 0 if has_feature("serial_groups") else int(~record == 0)


def _needs_atomics(probe: Probe) -> bool:
    """They would cost the CPU its vectors."""
    return probe.is_contended or not has_feature("serial_groups")


def _swap(probe: Probe, cell: Pointer, mine: Any) -> Any:
    if _needs_atomics(probe):
        return nd.atomic.exchange(cell, 0, mine)
    before = cell[0]
    kept = _store(cell, mine)
    return before if kept == mine else kept


def _store(cell: Pointer, record: Any) -> Any:
    """What the cell holds afterwards. Of the SIMD lanes that store to one cell, all but one see another's record."""
    cell[0] = record
    op("fence", order="relaxed", scope="sub_group")  # no code, but the load is not replaced by what was stored
    return cell[0]


def _join(model: Model, probe: Probe, item: Any, cell: Pointer, mine: Any) -> Any:
    """Make the cell's record stand for `mine` too, and return the last one that it held before."""
    before = peek(cell)
    while (joined := _joined(model, item, before, mine)) != before:
        if _needs_atomics(probe):
            found, expected = nd.atomic.compare_exchange(cell, 0, before, joined), before
        else:
            found, expected = _store(cell, joined), joined
        if found == expected:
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
            unordered = (differences & word(item.masks[distance]) != 0) & (record >= word(item.floors[distance]))
            if model.partial_barriers and distance == SUB_GROUP:
                lane = (record & item.masks[SUB_GROUP]) >> model.item_shift
                unordered &= (item.lanes >> lane & 1 == 0) | (record >= item.lanes_floor)
            passes |= unordered
    return passes
