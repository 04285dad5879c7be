"""Runs interpreted work-items in a fixed order, and gives barriers and sub-group operations their meaning.

An item runs until it waits. Groups run one after another, unless one seems to spin: then the next starts beside it.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from ndrange.ir import ops
from ndrange.ir.arithmetic import Number
from ndrange.ir.graph import reverse_postorder
from ndrange.ir.interpreter.item import Item
from ndrange.ir.interpreter.launch import Launch
from ndrange.ir.nodes import Instr


def run_groups(launch: Launch) -> None:
    running: list[_Group] = []
    waiting = _positions(launch.num_groups)
    while True:
        if not running or any(group.spinning for group in running):
            running += [_Group(launch, group_id) for group_id in itertools.islice(waiting, 1)]
        if not running:
            return
        for group in running:
            group.step()
        running = [group for group in running if group.lanes]


def _positions(size: tuple[int, ...]) -> Iterator[tuple[int, int, int]]:
    return ((x, y, z) for z in range(size[2]) for y in range(size[1]) for x in range(size[0]))


class _Lane:
    """A work-item as its group sees it: ready to run, or waiting at `collective`."""

    def __init__(self, item: Item, linear_id: int) -> None:
        self.item = item
        self.sub_group, self.number = divmod(linear_id, item.launch.sub_group_size)
        self.generator = item.run()
        self.collective: Instr | None = None
        self.operands: list[Number] = []
        self.result: Number = None

    def advance(self) -> None:
        try:
            self.collective, self.operands = self.generator.send(self.result) or (None, [])
        except StopIteration:
            return

    def waits_at(self, *operations: ops.Op) -> bool:
        return self.collective is not None and self.collective.op in operations

    def release(self, result: Number = None) -> None:
        self.collective, self.result = None, result


class _Group:
    def __init__(self, launch: Launch, group_id: tuple[int, int, int]) -> None:
        self.launch = launch
        self.spinning = False
        shared, self.allocations = launch.allocate_group()
        self.lanes = [  # those that exist and have not returned
            _Lane(Item(launch, group_id, local_id, shared), linear_id)
            for linear_id, local_id in enumerate(_positions(launch.local_size))
            if all(group_id[d] * launch.local_size[d] + local_id[d] < launch.global_size[d] for d in range(3))
        ]

    def step(self) -> None:
        """Run each ready item until it waits, then release those whose wait is over."""
        for lane in self.lanes:
            if lane.collective is None:
                lane.advance()
        self.lanes = [lane for lane in self.lanes if lane.item.frames]
        self.spinning = any(lane.collective is None for lane in self.lanes)
        if not self.lanes:
            for address in self.allocations:
                self.launch.memory.free(address)
        elif all(lane.waits_at(ops.BARRIER) for lane in self.lanes):
            for lane in self.lanes:
                lane.release()
        else:
            for _, members in itertools.groupby(self.lanes, lambda lane: lane.sub_group):
                lanes = list(members)
                if not _release_masked(lanes, self.launch.sub_group_size):
                    _release_active_mask(lanes)
            self.refuse_deadlock()

    def refuse_deadlock(self) -> None:
        if all(lane.collective is not None for lane in self.lanes):
            lane = next(lane for lane in self.lanes if not lane.waits_at(ops.BARRIER))
            instr = lane.item.frames[-1].current
            raise lane.item.fault(instr, f"deadlock: `{instr.op}` waits for a lane that waits elsewhere")


def _release_masked(lanes: list[_Lane], size: int) -> bool:
    """Complete each operation at which all lanes of its mask wait. As in CUDA, it may be several instructions."""
    meetings: dict[tuple[ops.Op, int], dict[int, _Lane]] = {}
    for lane in lanes:
        if lane.collective is not None and lane.waits_at(ops.SUB_GROUP_BARRIER, ops.SHUFFLE, ops.BALLOT):
            meetings.setdefault((lane.collective.op, lane.operands[0]), {})[lane.number] = lane
    released = False
    for (op, mask), present in meetings.items():
        if all(lane.number in present for lane in lanes if mask >> lane.number & 1):
            released = True
            for lane in present.values():
                if op is ops.SHUFFLE:
                    lane.release(present.get(lane.operands[2] % size, lane).operands[1])
                elif op is ops.BALLOT:
                    lane.release(mask & sum(other.operands[1] << number for number, other in present.items()))
                else:
                    lane.release()
    return released


def _release_active_mask(lanes: list[_Lane]) -> None:
    """Answer the lanes that are furthest behind, so that they can catch up with the others, as they would in SIMD."""
    waiting = {lane: _place(lane.item) for lane in lanes if lane.waits_at(ops.ACTIVE_MASK)}
    earliest = min(waiting.values(), default=None)
    together = [lane for lane, place in waiting.items() if place == earliest]
    for lane in together:
        lane.release(sum(1 << other.number for other in together))


def _place(item: Item) -> list[tuple[int, int]]:
    return [(reverse_postorder(frame.function).index(frame.block), frame.position) for frame in item.frames]
