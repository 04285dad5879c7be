"""The launcher itself, in the kernel language: a `vectorcall` function that runs the plans of `tables`.

It holds the GIL from the first step that looks at an array until it has the queue's lock.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ndrange.adapters.protocol import COMMAND
from ndrange.frontends.python.arguments import SMALL
from ndrange.ir import abi, premises
from ndrange.language import private_array
from ndrange.language.primitives import address, bitcast, host_call, host_symbol, pointer
from ndrange.runtime.channel import Channel
from ndrange.runtime.event import Event
from ndrange.runtime.launch import FACT_ALIGNMENT
from ndrange.runtime.launcher import objects, tables, tensors
from ndrange.runtime.queue import Queue
from ndrange.runtime.reports import TELLTALES

NO_FIT = -1  # never an object's address
EQUAL = 2  # Py_EQ
LARGEST_FLOAT32 = float(np.finfo(np.float32).max)
QUEUE_CHANNEL = objects.slot_offset(Queue, "channel")
CHANNEL_BACKLOG, CHANNEL_RECORDING, CHANNEL_TICKET = (
    objects.slot_offset(Channel, name) for name in ("backlog", "recording", "ticket")
)
EVENT_QUEUE, EVENT_TICKET = objects.slot_offset(Event, "queue"), objects.slot_offset(Event, "ticket")
PLAN_BYTES, STEP_BYTES = tables.PLAN.itemsize, tables.STEP.itemsize

# What a plan's steps have seen of the arrays, and room for a call's second result.
SEEN = np.dtype(
    [
        ("count", "i8"),
        ("facts", "i8"),
        ("overflow", "i8"),
        ("low", "i8", tables.MAX_ARRAYS),
        ("high", "i8", tables.MAX_ARRAYS),
        ("written", "i8", tables.MAX_ARRAYS),
    ]
)
SEEN_WORDS, OVERFLOW = SEEN.itemsize // 8, abi.field_offset(SEEN, "overflow")


def _word(place: Any) -> Any:
    return pointer(place, np.int64, align=1)[0]


def _put(place: Any, width: Any, bits: Any) -> None:
    if width == 8:
        pointer(place, np.int64, align=1)[0] = bits
    elif width == 4:
        pointer(place, np.int32, align=1)[0] = bits
    elif width == 2:
        pointer(place, np.int16, align=1)[0] = bits
    elif width == 1:
        pointer(place, np.int8)[0] = bits


def _note_span(seen: Any, low: Any, high: Any, written: Any) -> None:
    for other in range(seen.count):
        if (written | seen.written[other]) != 0 and max(low, seen.low[other]) < min(high, seen.high[other]):
            seen.facts |= tables.OVERLAPPING
    seen.low[seen.count], seen.high[seen.count], seen.written[seen.count] = low, high, written
    seen.count += 1


def _take_array(step: Any, subject: Any, frame: Any, seen: Any) -> Any:
    array = pointer(subject, objects.NDARRAY)[0]
    rank = np.int64(array.rank)
    if step.rank >= 0 and rank != step.rank:
        return False
    if array.descriptor != step.dtype_object:  # noqa: SIM102
        if host_call("PyObject_RichCompareBool", np.int32, array.descriptor, step.dtype_object, np.int32(EQUAL)) != 1:
            return False
    place = frame + step.target
    _put(place, 8, array.data)
    low, high, address_bits = array.data, array.data + step.item_bytes, array.data | step.natural
    count, size_bits, dense_rows = 1, 0, False
    for axis in range(rank):
        extent, stride = _word(array.extents + 8 * axis), _word(array.steps + 8 * axis)
        count *= extent
        size_bits |= extent | abs(stride)
        dense_rows = extent == 1 or stride == step.item_bytes
        low += min((extent - 1) * stride, 0)
        high += max((extent - 1) * stride, 0)
        if step.rank >= 0:
            address_bits |= stride if extent > 1 else 0
            _put(place + 8 + axis * step.width, step.width, extent)
        if axis < step.stride_count:
            _put(place + 8 + (rank + axis) * step.width, step.width, stride)
    traits = np.int64(array.flag_bits & 0xFFFF) | (address_bits & -address_bits) << tables.ALIGNMENT_SHIFT
    traits |= tables.DENSE_ROWS if dense_rows else 0
    traits |= tables.SMALL if (size_bits | count | (high - low)) <= SMALL else 0
    seen.facts |= tables.MISALIGNED if array.data & (FACT_ALIGNMENT - 1) else 0
    _note_span(seen, low, high, step.written)
    return count > 0 and (traits & step.second) == step.first


def _take_step(step: Any, subject: Any, frame: Any, seen_address: Any) -> Any:
    """Whether the call still fits. The types that steps expect cannot fail to convert, but for a huge integer."""
    action, seen = step.action, pointer(seen_address, SEEN)[0]
    if action == tables.SAME:
        return subject == step.first
    if action == tables.ARRAY:
        return _take_array(step, subject, frame, seen)
    if action == tables.INTEGER:
        number = host_call("PyLong_AsLongLongAndOverflow", np.int64, subject, seen_address + OVERFLOW)
        _put(frame + step.target, step.width, number)
        return step.first <= number <= step.second and np.int32(seen.overflow) == 0
    if action == tables.ENTRY:
        return host_call("PyDict_GetItemWithError", np.int64, subject, step.second) == step.first
    if action == tables.WORD:
        return (_word(subject + step.offset) & step.second) == step.first
    if action == tables.MEMBER:
        return host_call("PySet_Contains", np.int32, subject, step.first) == 1
    if action == tables.FLOAT:
        real = host_call("PyFloat_AsDouble", np.float64, subject)
        bits = bitcast(real, np.int64) if step.width == 8 else np.int64(bitcast(np.float32(real), np.int32))
        _put(frame + step.target, step.width, bits)
        return step.width == 8 or not abs(real) > LARGEST_FLOAT32
    if action == tables.BYTES:
        host_call("memcpy", np.int64, frame + step.target, subject + step.offset, step.width)
    elif action == tables.CALL:
        answer = host_call("PyObject_CallOneArg", np.int64, step.second, subject)
        host_call("Py_DecRef", None, answer)
        if answer == 0:
            host_call("PyErr_Clear", None)
        return answer == step.first
    elif action == tables.ATTRIBUTE:
        found = host_call("PyObject_GetAttr", np.int64, subject, step.second)
        host_call("Py_DecRef", None, found)
        host_call("PyErr_Clear", None)
        return found == step.first
    return True


def _take_steps(plan_address: Any, arguments: Any, frame: Any) -> Any:
    plan = pointer(plan_address, tables.PLAN)[0]
    steps = pointer(plan_address + PLAN_BYTES, tables.STEP)
    host_call("memcpy", np.int64, frame, plan_address + PLAN_BYTES + plan.step_count * STEP_BYTES, plan.frame_bytes)
    seen_address = np.int64(address(pointer(private_array(SEEN_WORDS, np.int64), np.int64)))
    seen = pointer(seen_address, SEEN)[0]
    seen.count, seen.facts = 0, 0
    subject, room = np.int64(0), np.int64(address(pointer(private_array(tensors.ROOM_WORDS, np.int64), np.int64)))
    for index in range(plan.step_count):
        step = steps[index]
        if step.source >= 0:
            subject = _word(arguments + 8 * step.source)
        elif step.source != tables.PREVIOUS:
            subject = step.constant if step.source == tables.CONSTANT else frame
        if step.follow != 0:
            subject = _word(subject + step.follow)
        if step.expected_type != 0 and _word(subject + objects.TYPE) != step.expected_type:
            return False
        if step.action == tables.TENSOR:
            if not tensors.take_tensor(step, subject, room):
                return False
            subject = room
        elif not _take_step(step, subject, frame, seen_address):
            return False
    return seen.facts == plan.facts


def _count_tiles(plan: Any, frame: Any) -> Any:
    command, header = pointer(frame, COMMAND)[0], pointer(frame + tables.BLOCK, abi.HEADER)[0]
    command.block = frame + tables.BLOCK
    items = 1
    for axis in range(plan.rank):
        size = header.global_size[axis] * plan.scale[axis]
        items *= size
        if np.uint32(size) % np.uint32(plan.multiple[axis]) != 0:
            return False
        header.global_size[axis] = size
        command.tiles[axis] = np.int64(np.uint32(size - 1) // np.uint32(command.tile[axis])) + 1
    return plan.fewest_items <= items <= plan.most_items


def _field(step: Any, frame: Any) -> Any:
    place = frame + tables.BLOCK + step.first
    return _word(place) if step.second == 8 else np.int64(pointer(place, np.int32, align=1)[0])


def _meets_premises(plan_address: Any, frame: Any) -> Any:
    """They held for the plan's own frame, so they need no working out if their fields are the same."""
    plan = pointer(plan_address, tables.PLAN)[0]
    first_frame = plan_address + PLAN_BYTES + plan.step_count * STEP_BYTES
    steps = pointer(first_frame + plan.frame_bytes, tables.PREMISE, align=1)
    for index in range(plan.premise_count):
        if steps[index].action != premises.FIELD:
            break
        if _field(steps[index], frame) != _field(steps[index], first_frame):
            return _proves(steps, plan.premise_count, frame)
    return True


def _proves(steps: Any, count: Any, frame: Any) -> Any:
    lows, highs = private_array(premises.MOST_STEPS, np.int64), private_array(premises.MOST_STEPS, np.int64)
    for index in range(count):
        action, first, second = steps[index].action, steps[index].first, steps[index].second
        if action == premises.REQUIRE:
            if not premises.is_true(lows[first]):
                return False
        elif action == premises.CONSTANT:
            lows[index], highs[index] = first, second
        elif action == premises.FIELD:
            lows[index], highs[index] = premises.point(_field(steps[index], frame))
        else:
            operands = lows[first], highs[first], lows[second], highs[second]
            lows[index], highs[index] = premises.combine(action, steps[index].gap, *operands)
    return True


def _has_names(names: Any, expected: Any) -> Any:
    count = _word(expected + objects.LENGTH)
    if count != (_word(names + objects.LENGTH) if names != 0 else 0):
        return False
    for index in range(count):
        if _word(names + objects.TUPLE_ITEMS + 8 * index) != _word(expected + objects.TUPLE_ITEMS + 8 * index):
            return False
    return True


def _attend(plan: Any, status: Any) -> Any:
    """Let Python read the report or raise the status. Returns -1 if it raised."""
    number = host_call("PyLong_FromLongLong", np.int64, status)
    result = host_call("PyObject_CallOneArg", np.int64, plan.attend, number)
    host_call("Py_DecRef", None, number)
    host_call("Py_DecRef", None, result)
    return 0 if result != 0 else -1


def _submit(plan: Any, frame: Any) -> Any:
    """The launch's event, or null with an exception set, or NO_FIT if the queue cannot take it directly."""
    channel = _word(plan.queue + QUEUE_CHANNEL)
    if channel != plan.channel or _word(channel + CHANNEL_BACKLOG) != _word(channel + CHANNEL_RECORDING):
        return np.int64(NO_FIT)  # the two are equal only if both are None
    host_call("Py_IncRef", None, channel)
    event = _submit_to_channel(plan, frame)
    host_call("Py_DecRef", None, channel)
    return event


def _submit_to_channel(plan: Any, frame: Any) -> Any:
    acquired = host_call("PyObject_Call", np.int64, plan.acquire, plan.acquire_arguments, 0)
    host_call("Py_DecRef", None, acquired)
    if acquired != np.int64(host_symbol("_Py_TrueStruct")):
        return np.int64(NO_FIT if acquired != 0 else 0)
    status = host_call(plan.submit, np.int64, plan.state, frame)
    reported = np.int64(0)
    if plan.report != 0:
        for telltale in TELLTALES:
            reported |= _word(plan.report + 8 * telltale)
    if status >= 0 and (status | reported) != 0:
        status = _attend(plan, status)
    host_call("Py_DecRef", None, host_call(plan.release, np.int64, plan.lock, 0))
    if status != 0:
        return np.int64(0)
    ticket = _word(plan.channel + CHANNEL_TICKET)
    host_call("Py_IncRef", None, ticket)
    if _word(_word(plan.latest + objects.LIST_ITEMS)) != plan.subject:
        host_call("Py_IncRef", None, plan.subject)
        host_call("PyList_SetItem", np.int32, plan.latest, 0, plan.subject)
    event = host_call("PyType_GenericAlloc", np.int64, host_symbol("ndrange_event_class"), 0)
    if event != 0:
        host_call("Py_IncRef", None, plan.queue)
        pointer(event + EVENT_QUEUE, np.int64)[0] = plan.queue
        pointer(event + EVENT_TICKET, np.int64)[0] = ticket
    return event


def call(kernel: Any, arguments: Any, count_and_flag: Any, names: Any) -> Any:
    frame = np.int64(address(pointer(private_array(tables.MAX_FRAME_BYTES // 8 + 1, np.int64), np.int64)))
    count, index = count_and_flag & 0x7FFF_FFFF_FFFF_FFFF, 0
    # A step may run Python code, which may change the list.
    while index < _word(_word(kernel + objects.PAYLOAD) + objects.LENGTH):
        owner = _word(_word(_word(kernel + objects.PAYLOAD) + objects.LIST_ITEMS) + 8 * index)
        plan = pointer(owner + objects.BYTES_DATA, tables.PLAN)[0]
        index += 1
        if plan.positional_count == count and _has_names(names, plan.keywords):
            host_call("Py_IncRef", None, owner)
            fits = _take_steps(owner + objects.BYTES_DATA, arguments, frame) and _count_tiles(plan, frame)
            fits = fits and _meets_premises(owner + objects.BYTES_DATA, frame)
            result = _submit(plan, frame) if fits else np.int64(NO_FIT)
            host_call("Py_DecRef", None, owner)
            if result != NO_FIT:
                return result
    method = host_call("PyObject_GetAttr", np.int64, kernel, host_symbol("ndrange_call_name"))
    if method == 0:
        return method
    result = host_call("PyObject_Vectorcall", np.int64, method, arguments, count_and_flag, names)
    host_call("Py_DecRef", None, method)
    return result
