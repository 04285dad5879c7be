"""The order that barriers give. The items that meet move on to a time later than that of any of them."""

from __future__ import annotations

from typing import Any

import numpy as np

from ndrange import language as nd
from ndrange.language.primitives import Pointer, field_pointer, op
from ndrange.library.collectives import group_size, lane, lanes_below, linear_local_id, sub_group_reduce
from ndrange.sanitize.race.device.knowledge import offer_sets, take_sets
from ndrange.sanitize.race.device.state import GROUP_STATE, ITEM_STATE, peek, shared_sets, tick, view
from ndrange.sanitize.race.model import DEVICE, GROUP, SUB_GROUP, Model


def existing_lanes() -> Any:
    return lanes_below(min(nd.sub_group.size(), group_size() - (linear_local_id() - lane())))


def before_barrier(model: Model, state: Pointer, group: Pointer) -> None:
    """Also before a return, which counts as arriving at all later barriers."""
    item = view(state, ITEM_STATE)
    if model.times_differ:
        nd.atomic.max(field_pointer(view(group, GROUP_STATE), "time"), 0, item.time, scope="group")
    if model.releases:
        nd.atomic.max(field_pointer(view(group, GROUP_STATE), "acquired"), 0, item.acquired, scope="group")
        offer_sets(model, item, shared_sets(group, GROUP))


def after_barrier(model: Model, state: Pointer, group: Pointer) -> None:
    item, shared = view(state, ITEM_STATE), view(group, GROUP_STATE)
    if model.releases:
        take_sets(model, item, shared_sets(group, GROUP))
        if shared.acquired > item.floors[GROUP] >> item.time_shift:
            item.acquired = shared.time + 1
    if model.times_differ:
        item.time = shared.time
        nd.barrier()
    item.floors[SUB_GROUP] = item.floors[GROUP] = tick(item, item.time + 1)
    item.lanes = 0


def sub_group_barrier(model: Model, state: Pointer, group: Pointer, mask: Any) -> None:
    item = view(state, ITEM_STATE)
    time, lanes = item.time, item.lanes | mask
    if model.releases:
        offer_sets(model, item, shared_sets(group, SUB_GROUP))
        op("sub_group_barrier", mask)
        take_sets(model, item, shared_sets(group, SUB_GROUP))
    if model.partial_barriers or model.releases:
        time, lanes = sub_group_reduce((time, lanes), lambda a, b: (max(a[0], b[0]), a[1] | b[1]), mask)
    floor = tick(item, time + 1)
    if model.releases and item.sets.known["groups"]:
        item.acquired = item.time
    if model.partial_barriers and existing_lanes() & ~mask:
        item.lanes, item.lanes_floor = lanes, floor
    else:
        item.lanes, item.floors[SUB_GROUP] = np.uint64(0), floor


def before_grid_barrier(model: Model, state: Pointer, group: Pointer, times: Pointer) -> None:
    """Barriers take turns at the two `times`, since a group may reach the next before another has left this one."""
    item = view(state, ITEM_STATE)
    if model.times_differ:
        before_barrier(model, state, group)
        nd.barrier()
        after_barrier(model, state, group)
    if peek(times + item.grid_parity) <= item.time:
        nd.atomic.max(times, item.grid_parity, item.time + 1)


def after_grid_barrier(model: Model, state: Pointer, times: Pointer) -> None:
    item = view(state, ITEM_STATE)
    latest = peek(times + item.grid_parity)
    item.floors[DEVICE] = op("shl", np.uint64(latest), item.time_shift)
    item.floors[SUB_GROUP] = item.floors[GROUP] = tick(item, max(item.time, latest))
    item.grid_parity ^= 1
