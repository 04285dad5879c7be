"""Reads and writes cells, and tells whether the access of a record is ordered before the present one."""

from __future__ import annotations

from typing import Any

from ndrange import language as nd
from ndrange.language.primitives import Pointer, has_feature, op
from ndrange.sanitize.race.layout import Probe
from ndrange.sanitize.race.model import SUB_GROUP, Model


def swap(probe: Probe, cell: Pointer, mine: Any) -> Any:
    if _needs_atomics(probe):
        return nd.atomic.exchange(cell, 0, mine)
    before = cell[0]
    kept = _store(cell, mine)
    return before if kept == mine else kept


def replace(probe: Probe, cell: Pointer, before: Any, after: Any) -> tuple[Any, Any]:
    """Return whether it worked, and else what another item has put there."""
    if _needs_atomics(probe):
        found = nd.atomic.compare_exchange(cell, 0, before, after)
        return found == before, found
    found = _store(cell, after)
    return found == after, found


def _needs_atomics(probe: Probe) -> bool:
    """They would cost the CPU its vectors."""
    return probe.is_contended or not has_feature("serial_groups")


def _store(cell: Pointer, record: Any) -> Any:
    """What the cell holds afterwards. Of the SIMD lanes that store to one cell, all but one see another's record."""
    cell[0] = record
    op("fence", order="relaxed", scope="sub_group")  # no code, but the load is not replaced by what was stored
    return cell[0]


def is_since_barrier(model: Model, item: Any, record: Any, distance: int) -> Any:
    """Whether the item has passed no barrier that reaches so far since the record's time."""
    is_since = record >= model.word(item.floors[distance])
    if model.partial_barriers and distance == SUB_GROUP:
        lane = (record & item.masks[SUB_GROUP]) >> model.item_shift
        is_since &= (item.lanes >> lane & 1 == 0) | (record >= item.lanes_floor)
    return is_since
