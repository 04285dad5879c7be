"""What an item keeps in private memory and a group in local memory, and how both begin and end."""

from __future__ import annotations

from typing import Any

import numpy as np

from ndrange import language as nd
from ndrange.ir.abi import CONTROL
from ndrange.language.primitives import Pointer, field_pointer, has_feature, op, pointer
from ndrange.library.collectives import group_size, linear_local_id
from ndrange.sanitize.race.model import DEVICE, GROUP, KNOWLEDGE, SUB_GROUP, Model

# `known` has been acquired. `seen` has come through atomics, and an acquire fence would make it known. `released` is
# what the next atomic write passes on. The `near` ones are for the group alone.
SET_NAMES = ("known", "seen", "released", "seen_near", "released_near")
SETS = np.dtype([(name, KNOWLEDGE) for name in SET_NAMES])

ITEM_STATE = np.dtype(
    [
        ("me", "u8"),  # the bits of a record that name the item
        ("now", "u8"),  # the same with its time
        ("group_shift", "u8"),
        ("time_shift", "u8"),
        ("masks", "u8", DEVICE + 1),  # by distance, the bits in which a record from so far away differs from `me`
        ("floors", "u8", DEVICE + 1),  # by distance, the lowest record that no barrier has ordered before this point
        ("lanes", "u8"),  # those that it has met since the last barrier of all lanes
        ("lanes_floor", "u8"),
        ("slot", "u8"),
        ("time", "u4"),
        ("acquired", "u4"),  # its last acquire, or one that a barrier told it of, came before this time
        ("grid_parity", "i8"),
        ("sets", SETS),
    ]
)

_SUB_GROUP_SETS = 8  # further sub-groups share them, which can hide a race but never invent one
GROUP_STATE = np.dtype([("time", "u4"), ("acquired", "u4")])
TENANCY = np.dtype([("slot", "u4"), ("living", "u4")])


def view(memory: Pointer, layout: np.dtype[Any]) -> Any:
    return pointer(memory, layout, align=8)[0]


def group_bytes(model: Model) -> int:
    """The group's state is followed by its sets, and those by the sets of its sub-groups."""
    return GROUP_STATE.itemsize + model.releases * (1 + model.sub_group_barriers * _SUB_GROUP_SETS) * SETS.itemsize


def shared_sets(group: Pointer, distance: int) -> Any:
    index = 0 if distance == GROUP else 1 + nd.sub_group.id() % _SUB_GROUP_SETS
    return pointer(group + GROUP_STATE.itemsize, SETS, align=8)[index]


def group_number() -> int:
    return (nd.group_id(2) * nd.num_groups(1) + nd.group_id(1)) * nd.num_groups(0) + nd.group_id(0)


def peek(word: Pointer) -> Any:
    """What other items may be writing. An atomic load would cost the CPU its vectors."""
    if has_feature("serial_groups"):
        return word[0]
    return nd.atomic.load(word, 0)


def is_stopped() -> Any:
    """After a fault, items leave without notice, and their absence is no finding."""
    return peek(field_pointer(view(op("context", field="control"), CONTROL), "stop")) != 0


def begin_item(model: Model, state: Pointer) -> None:
    op("fill", state, 0, ITEM_STATE.itemsize, align=8)
    item = view(state, ITEM_STATE)
    if model.grouped:
        items, groups = group_size(), nd.num_groups(0) * nd.num_groups(1) * nd.num_groups(2)
        number = group_number() << _bits_for(items) | linear_local_id()
    else:
        items, groups = 1, nd.global_size(0) * nd.global_size(1) * nd.global_size(2)
        number = (nd.global_id(2) * nd.global_size(1) + nd.global_id(1)) * nd.global_size(0) + nd.global_id(0)
    item.group_shift = model.item_shift + _bits_for(items)
    item.time_shift = model.item_shift + _bits_for(items) + _bits_for(groups)
    lane_bits = _bits_for(min(items, nd.sub_group.size())) if SUB_GROUP in model.distances else 0
    edges = (model.item_shift, model.item_shift + lane_bits, int(item.group_shift), int(item.time_shift))
    for distance in (SUB_GROUP, GROUP, DEVICE):
        item.masks[distance] = below(edges[distance]) & ~below(edges[distance - 1]) | model.spreads[distance]
        item.floors[distance] = 1
    item.me = item.now = np.uint64(number << model.item_shift) & below(int(item.time_shift))


def _bits_for(count: int) -> int:
    return 64 - int(op("clz", count - 1))


def below(bit: int) -> Any:
    return (np.uint64(1) << bit) - 1


def tick(item: Any, time: Any) -> Any:
    """Move on to `time`, and return the lowest record that has it."""
    item.time = time
    floor = op("shl", np.uint64(item.time), item.time_shift)
    item.now = item.me | floor
    return floor


def identity(state: Pointer) -> tuple[Any, Any, Any]:
    """What the host needs to read a record."""
    item = view(state, ITEM_STATE)
    return item.me, item.group_shift, item.time_shift


def has_run_out_of_time(model: Model, state: Pointer) -> Any:
    item = view(state, ITEM_STATE)
    return np.uint64(item.time) >> 64 - item.time_shift != 0


def clear(memory: Pointer, nbytes: Any) -> None:
    """By the whole group, which must then pass a barrier."""
    words = pointer(memory, np.uint64)
    for start in range(0, nbytes >> 3, group_size()):
        if start + linear_local_id() < nbytes >> 3:
            words[start + linear_local_id()] = 0


def claim_slot(state: Pointer, tenancy: Pointer, owners: Pointer, slots: Any, slot_bytes: Any) -> Any:
    """Find room in the pool for the shadow of the group's local memory, and return whether there was any.

    It has more slots than groups run at once, but one that ends in a fault never gives its own back.
    """
    shared = view(tenancy, TENANCY)
    if linear_local_id() == 0:
        slot, shared.living = group_number() % slots, 0
        while not is_stopped():
            if nd.atomic.compare_exchange(owners, slot, 0, 1, order="acquire") == 0:
                shared.slot, shared.living = slot, group_size()
                break
            slot = slot + 1 if slot + 1 < slots else 0
    nd.barrier()
    view(state, ITEM_STATE).slot = np.uint64(shared.slot) * np.uint64(slot_bytes)
    return shared.living != 0


def slot_of(state: Pointer, pool: Pointer) -> Pointer:
    return pool + int(view(state, ITEM_STATE).slot)


def leave_slot(tenancy: Pointer, owners: Pointer) -> None:
    shared = view(tenancy, TENANCY)
    if nd.atomic.sub(field_pointer(shared, "living"), 0, 1, order="acq_rel", scope="group") == 1:
        nd.atomic.store(owners, int(shared.slot), 0, order="release")
