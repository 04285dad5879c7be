"""Runs a group with each item as a state machine: the scheme that is right for any control flow.

`passes.resumable` makes the function that runs an item until it returns, or waits for what it notes in its frame.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ndrange import language as nd
from ndrange.ir import abi
from ndrange.ir.abi import ACTIVE_MASK, BALLOT, BARRIER, DONE, READY, SHUFFLE
from ndrange.language.primitives import Pointer, op, pointer

_PATIENCE = 1000  # the turns that lanes wait for others to join their active mask; those may be waiting for them
_STOPPED, _PAUSED = 16, 17  # bits beside those for what items wait for


def run_group(frames: Pointer, frame_bytes: int, items: int, size: int, resume: str) -> None:
    stop = pointer(op("context", field="control"), np.uint32)
    for item in range(items):
        frame = _frame(frames, frame_bytes, item)
        frame.state, frame.waits_for = 0, READY
    while op("atomic_load", stop, dtype=np.uint32, order="relaxed", scope="device") == 0:
        seen = 0
        for first in range(0, items, size):
            seen |= _run_sub_group(frames, frame_bytes, first, min(size, items - first), size, resume, stop)
        if seen == 1 << DONE:
            return
        if seen & 1 << READY:
            continue
        # Lanes that wait for lanes that wait elsewhere would hang a GPU. Here they go on without them.
        stuck = seen & ~(1 << DONE | 1 << BARRIER) != 0
        for first in range(0, items, size):
            if stuck:
                _meet(frames + first * frame_bytes, frame_bytes, min(size, items - first), size, True)
            else:
                for item in range(first, min(first + size, items)):
                    frame = _frame(frames, frame_bytes, item)
                    if frame.waits_for == BARRIER:
                        frame.waits_for = READY


def run_item(
    frame: Pointer, item: int, paused: Pointer, pauses: bool, note_bytes: int, items: int, size: int, resume: str
) -> bool:
    """The same on a device whose items run by themselves, but must all come to each of its barriers.

    An item shows the first `note_bytes` of its frame to the first lane of its sub-group. If the group `pauses`, all its
    memory starts as zeros and outlasts the launch. It then makes way for others once an item sets `paused`, or after a
    long while, and returns True; the next launch goes on from there.
    """
    notes = pointer(nd.local_array(items * note_bytes // 8, np.int64), np.uint8)
    summaries = nd.local_array((items + size - 1) // size, np.int32)
    mine, shown = _frame(frame, 0, 0), _frame(notes, note_bytes, item)
    stop = pointer(op("context", field="control"), np.uint32)
    stuck, turns = False, 0
    if not pauses:
        mine.state, mine.waits_for = 0, READY
    while True:
        if mine.waits_for == READY:
            op("call", frame, np.int64(item), callee=resume, returns=())
            op("copy", notes + item * note_bytes, frame, note_bytes, align=8)
        nd.barrier()
        if item & size - 1 == 0:
            lanes, seen = min(size, items - item), 0
            for lane in range(lanes):
                seen |= 1 << int(_frame(notes, note_bytes, item + lane).waits_for)
            if note_bytes > 8 and seen >> BARRIER + 1 != 0:
                seen |= int(_meet(notes + item * note_bytes, note_bytes, lanes, size, stuck)) << READY
            stopped = op("load", stop, dtype=np.uint32, align=4, volatile=True) != 0
            makes_way = pauses and (paused[0] != 0 or turns == _PATIENCE)
            summaries[item // size] = seen | int(stopped) << _STOPPED | int(makes_way) << _PAUSED
        nd.barrier()
        seen = 0
        for index in range(len(summaries)):
            seen |= int(summaries[index])
        if seen == 1 << DONE or seen >> _STOPPED != 0:
            if pauses:
                paused[0] = 0
            return seen >> _STOPPED == 1 << _PAUSED - _STOPPED
        turns += 1
        stuck = seen & 1 << READY == 0 and seen >> BARRIER + 1 != 0
        released = seen & ~(1 << DONE) == 1 << BARRIER and mine.waits_for == BARRIER
        mine.waits_for = READY if released else shown.waits_for
        if note_bytes > 8:
            mine.result = shown.result


def _frame(frames: Pointer, frame_bytes: int, item: int) -> Any:
    return pointer(frames + item * frame_bytes, abi.ITEM_FRAME, align=8)[0]


def _run_sub_group(
    frames: Pointer, frame_bytes: int, first: int, lanes: int, size: int, resume: str, stop: Pointer
) -> int:
    """Give each ready item a turn. Return a bit for each thing that one of them waits for."""
    seen = 0
    for item in range(first, first + lanes):
        frame = _frame(frames, frame_bytes, item)
        if frame.waits_for == READY and stop[0] == 0:
            op("call", frames + item * frame_bytes, np.int64(item), callee=resume, returns=())
        seen |= 1 << int(frame.waits_for)
    if seen >> BARRIER + 1 != 0 and _meet(frames + first * frame_bytes, frame_bytes, lanes, size, False):
        seen |= 1 << READY
    return seen


def _meet(frames: Pointer, frame_bytes: int, lanes: int, size: int, forced: bool) -> bool:
    """Complete the sub-group operations at which all of their lanes wait. Return whether there was one."""
    living, unseen, earliest, met, running = 0, 0, 1 << 32, False, False
    for lane in range(lanes):
        frame = _frame(frames, frame_bytes, lane)
        living |= int(frame.waits_for != DONE) << lane
        unseen |= int(frame.waits_for > BARRIER) << lane
        running |= frame.waits_for == READY
        if frame.waits_for == ACTIVE_MASK:
            earliest = min(earliest, int(frame.state))
    while unseen != 0:
        leader = _frame(frames, frame_bytes, op("ctz", unseen))
        kind, mask, state, present, votes = leader.waits_for, leader.mask, leader.state, 0, 0
        for lane in range(lanes):
            frame = _frame(frames, frame_bytes, lane)
            if frame.waits_for == kind and frame.mask == mask and (kind != ACTIVE_MASK or frame.state == state):
                present |= 1 << lane
                votes |= (frame.value & 1) << lane
        unseen &= ~present
        complete = forced or mask & living & ~present == 0
        if kind == ACTIVE_MASK:
            # The lanes furthest behind learn their active mask first, so that they can catch up with the others.
            leader.lane += 1
            complete = state == earliest and not met and (not running or leader.lane > _PATIENCE)
        if complete:
            met = True
            for lane in range(lanes):
                if present >> lane & 1:
                    frame = _frame(frames, frame_bytes, lane)
                    source = frame.lane & size - 1
                    frame.result = votes & mask if kind == BALLOT else present
                    if kind == SHUFFLE:
                        frame.result = _frame(frames, frame_bytes, source if present >> source & 1 else lane).value
                    frame.waits_for = READY
    return met
