"""The order that fences and atomics give.

It is what vector clocks would give, with each clock cut down to two hashed sets and two times. Joining such summaries
can only claim more order than there is, so it may hide a race, and never invents one.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ndrange import language as nd
from ndrange.language.primitives import Pointer, field_pointer, op, pointer
from ndrange.library.collectives import ALL_LANES, lane, lanes_below, linear_local_id
from ndrange.sanitize.race.device.state import ITEM_STATE, SET_NAMES, group_number, peek, tick, view
from ndrange.sanitize.race.model import DEVICE, GROUP, KNOWLEDGE, MAILBOX_BITS, SUB_GROUP, Model

Knowledge = tuple[Any, Any, Any, Any]  # the fields of `KNOWLEDGE`

_SCATTER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio


def knows(model: Model, item: Any, record: Any, is_atomic: bool, volatile: bool) -> tuple[Any, Any]:
    """Whether the record's own access is ordered before this point, and whether an item has acquired anything since.

    Neither an atomic's effect nor what a volatile access reads can be stale, so those need no acquire fence. An atomic
    that passes a release on counts as a part of it.
    """
    groups, items, group_time, item_time = _known(model, item, is_atomic or volatile)
    group = (record & item.masks[DEVICE]) >> item.group_shift
    number = (record & (item.masks[GROUP] | item.masks[SUB_GROUP])) >> model.item_shift
    time = record >> item.time_shift
    by_item = _holds(items, number) & (is_atomic or time < item_time)
    is_recent = is_atomic or volatile or time < item.acquired
    return _holds(groups, group) & (by_item | (time < group_time)), (groups != 0) & is_recent


def has_acquired_any(model: Model, item: Any, needs_no_fence: bool) -> Any:
    return _known(model, item, needs_no_fence)[0] != 0


def _known(model: Model, item: Any, needs_no_fence: bool) -> Knowledge:
    known = _read(item.sets.known)
    if needs_no_fence:
        known = _joined(known, _read(item.sets.seen))
        known = _joined(known, _read(item.sets.seen_near)) if model.near_releases else known
    return known


def fence(model: Model, reach: int, acquires: bool, releases: bool, state: Pointer) -> None:
    item = view(state, ITEM_STATE)
    sets = item.sets
    if acquires and reach == DEVICE:
        _add(sets.known, _read(sets.seen))
    if acquires and model.near_releases:
        _add(sets.known, _read(sets.seen_near))
    if acquires:
        _catch_up(item)
    if releases:
        released = _release(model, item)
        if reach == DEVICE:
            _add(sets.released, released)
        if model.near_releases:
            _add(sets.released_near, released)


def before_atomic(model: Model, reach: int, releases: bool, state: Pointer, mailboxes: Pointer, key: Any) -> None:
    """For one that writes. `key` stands for its address."""
    item = view(state, ITEM_STATE)
    far, near = _read(item.sets.released), _read(item.sets.released_near)
    if releases:
        far = near = _release(model, item)
    if reach == DEVICE:
        _offer(_mailbox(mailboxes, key, DEVICE), far, "device")
    if model.near_releases:
        _offer(_mailbox(mailboxes, key, GROUP), near, "device")
    if far[0] | near[0]:
        nd.fence()


def after_atomic(model: Model, reach: int, acquires: bool, state: Pointer, mailboxes: Pointer, key: Any) -> None:
    """For one that reads."""
    item = view(state, ITEM_STATE)
    sets = item.sets
    op("fence", order="acquire", scope="device")
    if reach == DEVICE:
        _add(sets.known if acquires else sets.seen, _fetch(_mailbox(mailboxes, key, DEVICE)))
    if model.near_releases:
        _add(sets.known if acquires else sets.seen_near, _fetch(_mailbox(mailboxes, key, GROUP)))
    if acquires:
        _catch_up(item)


def local_key(root: Any) -> Any:
    """Stands for the start of some local memory, which is another in each group."""
    return (np.uint64(group_number()) << 12 | np.uint64(root)) << 24


def offer_sets(model: Model, item: Any, shared: Any) -> None:
    """A barrier shares all sets, since one item often fences or waits for the others."""
    for name in SET_NAMES if model.near_releases else SET_NAMES[:3]:
        _offer(shared[name], _read(item.sets[name]), "group")


def take_sets(model: Model, item: Any, shared: Any) -> None:
    for name in SET_NAMES if model.near_releases else SET_NAMES[:3]:
        _add(item.sets[name], _read(shared[name]))


def _catch_up(item: Any) -> None:
    """So that no time that the item passes on covers its own later accesses."""
    tick(item, max(item.time, item.sets.known["item_time"]))
    item.acquired = item.time + 1


def _release(model: Model, item: Any) -> Knowledge:
    """All that is ordered before this point. The item's later accesses are no part of it."""
    tick(item, item.time + 1)
    lanes = np.uint64(1) << lane() | item.lanes
    if model.sub_group_barriers and item.floors[SUB_GROUP] > item.floors[GROUP]:
        lanes = lanes_below(nd.sub_group.size()) & ALL_LANES
    groups, items = np.uint64(1) << (group_number() & 63), lanes << (linear_local_id() - lane() & 63)
    own = groups, items, np.uint32(item.floors[GROUP] >> item.time_shift), item.time
    return _joined(own, _read(item.sets.known))


def _mailbox(mailboxes: Pointer, key: Any, distance: int) -> Any:
    salt = np.uint64(group_number() + 1) * _SCATTER >> 8 if distance == GROUP else np.uint64(0)
    index = (np.uint64(key) >> 2 ^ salt) * _SCATTER >> 64 - MAILBOX_BITS
    return pointer(mailboxes, KNOWLEDGE, align=8)[int(index)]


def _holds(members: Any, number: Any) -> Any:
    return op("lshr", members, number) & 1 != 0


def _read(source: Any) -> Knowledge:
    return source["groups"], source["items"], source["group_time"], source["item_time"]


def _fetch(source: Any) -> Knowledge:
    groups, items, group_time, item_time = tuple(peek(field_pointer(source, name)) for name in KNOWLEDGE.names or ())
    return groups, items, group_time, item_time


def _joined(a: Knowledge, b: Knowledge) -> Knowledge:
    return a[0] | b[0], a[1] | b[1], max(a[2], b[2]), max(a[3], b[3])


def _add(target: Any, more: Knowledge) -> None:
    target["groups"], target["items"], target["group_time"], target["item_time"] = _joined(_read(target), more)


def _offer(target: Any, more: Knowledge, scope: str) -> None:
    if more[0]:
        for name, update, value in zip(KNOWLEDGE.names or (), ("or", "or", "umax", "umax"), more, strict=True):
            op("atomic_update", field_pointer(target, name), value, update=update, order="relaxed", scope=scope)
