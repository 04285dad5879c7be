"""Tells whether the items that must meet at a barrier or in a sub-group operation do, and never waits in vain.

Barriers take turns at two copies of what they note, since an item may reach the next before another has left this one.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ndrange import language as nd
from ndrange.language.primitives import Pointer, field_pointer, has_feature, op, pointer
from ndrange.library.collectives import ALL_LANES, lane, read_lane
from ndrange.sanitize.race.device.barriers import existing_lanes
from ndrange.sanitize.race.device.state import is_stopped, view

VISITOR = np.dtype(
    [
        ("parity", "i8"),
        ("missed", "u8"),  # the lanes that were named and did not come, since the last barrier
        ("missed_at", "i8"),
        ("parked", "u8"),  # the item's own lane, while that is noted as waiting at a barrier
    ]
)
LANES = np.dtype([("waiting", "u8"), ("gone", "u8"), ("parked", "u8", 2)])  # one for each sub-group
MOST_SUB_GROUPS = 32  # where they run at the same time


def begin(state: Pointer) -> None:
    op("fill", state, 0, VISITOR.itemsize, align=8)


def sign_in(state: Pointer, book: Pointer, number: Any) -> None:
    book[view(state, VISITOR).parity] = number


def last_signed(state: Pointer, book: Pointer) -> Any:
    """The barrier that some item of the group has just waited at."""
    return book[view(state, VISITOR).parity]


def next_barrier(state: Pointer) -> None:
    view(state, VISITOR).parity ^= 1


def is_named(mask: Any) -> Any:
    return mask >> lane() & 1 != 0


def present_lanes(mask: Any) -> Any:
    return op("ballot", mask, True, dtype=np.uint64)


def first_lanes_word(present: Any, mask: Any, word: Any) -> Any:
    return read_lane(word, np.int32(op("ctz", present)), mask)


def source_lane(present: Any, source: Any) -> tuple[Any, Any]:
    """The lane that a shuffle reads, and whether it is absent."""
    number = int(source) & nd.sub_group.size() - 1
    return number, present >> number & 1 == 0 and not is_stopped()


def gather(state: Pointer, table: Pointer, mask: Any, number: Any) -> Any:
    """Wait for the lanes of `mask`, and return those that cannot come because they wait at a barrier.

    Where an operation goes on without absent lanes, `unpark` finds them instead.
    """
    visitor, named = view(state, VISITOR), mask & existing_lanes()
    if not _lanes_wait():
        absent = named & ~present_lanes(mask)
        if absent != 0 and visitor.missed == 0:
            visitor.missed, visitor.missed_at = absent, number
        return np.uint64(0)
    if named & ~op("active_mask", dtype=np.uint64) == 0:
        return np.uint64(0)
    lanes, me = _lanes(table), np.uint64(1) << lane()
    waiting, gone = field_pointer(lanes, "waiting"), field_pointer(lanes, "gone")
    nd.atomic.or_(waiting, 0, me, scope="group")
    while named & ~(nd.atomic.load(waiting, 0, scope="group") | nd.atomic.load(gone, 0, scope="group")):
        if stuck := named & nd.atomic.load(lanes.parked, visitor.parity, scope="group"):
            return stuck
    op("sub_group_barrier", mask)
    nd.atomic.and_(waiting, 0, ~me, scope="group")
    op("sub_group_barrier", mask)
    return np.uint64(0)


def park(state: Pointer, table: Pointer) -> None:
    """Before a barrier."""
    visitor = view(state, VISITOR)
    if _lanes_wait() and existing_lanes() & ~op("active_mask", dtype=np.uint64):
        visitor.parked = np.uint64(1) << lane()
        nd.atomic.or_(_lanes(table).parked, visitor.parity, visitor.parked, scope="group")


def unpark(state: Pointer, table: Pointer) -> tuple[Any, Any]:
    """After a barrier. Return the lanes that came to it instead of to a sub-group operation, and that one's number."""
    visitor = view(state, VISITOR)
    if not _lanes_wait():
        missed, visitor.missed = visitor.missed & present_lanes(ALL_LANES), np.uint64(0)
        return missed, visitor.missed_at
    if visitor.parked:
        nd.atomic.and_(_lanes(table).parked, visitor.parity, ~visitor.parked, scope="group")
        visitor.parked = 0
    return np.uint64(0), visitor.missed_at


def leave(table: Pointer) -> None:
    """Before a return."""
    if _lanes_wait():
        nd.atomic.or_(field_pointer(_lanes(table), "gone"), 0, np.uint64(1) << lane(), scope="group")


def _lanes_wait() -> bool:
    """Whether a sub-group operation waits for all the lanes that it names, which can run meanwhile."""
    return has_feature("ptx")


def _lanes(table: Pointer) -> Any:
    return pointer(table, LANES, align=8)[nd.sub_group.id() % MOST_SUB_GROUPS]
