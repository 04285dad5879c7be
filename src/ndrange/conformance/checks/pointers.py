"""Pointer queries, and pointers that are stored in memory."""

from __future__ import annotations

import time
from typing import Any

import numpy as np

import ndrange as nd
from ndrange.conformance.harness import check, raises
from ndrange.conformance.tools import bump, counters, holds, overlaps, sibling, spinning

SOURCE = """
typedef struct Node { global struct Node *next; long value; } Node;
typedef struct { global int *data; } Holder;

kernel void walk(global const Node *node, global long *total) {
    for (; node; node = node->next) *total += node->value;
}

kernel void follow(global const Holder *table, global int *out) {
    out[get_global_id(0)] = table->data[get_global_id(0)] + 1;
}

kernel void count_null(global const int *given, global int *out) { *out += !given; }

kernel void put(global const Holder *table) { table->data[get_global_id(0)] = 7; }

kernel void reread(global const Holder *table, global const int *seen, global int *out, int count) {
    for (int i = 0; i < count; i++) { table->data[0] += 1; *out += *seen; }
}

kernel void reread_held(Holder holder, global const int *seen, global int *out, int count) {
    for (int i = 0; i < count; i++) { holder.data[0] += 1; *out += *seen; }
}
"""


def _kernel(name: str) -> nd.Kernel:
    return nd.Program.from_source(SOURCE, options="-cl-std=CL3.0").kernel(name)


def _words(queue: nd.Queue, *words: int, kind: Any = "device") -> nd.Array:
    return nd.asarray(np.array(words, np.uint64).view(np.uint8), queue=queue, kind=kind)


def _follows(device: nd.Device) -> bool:
    return device.properties.stored_pointers


@check("pointer queries")
def an_address_finds_its_allocation(queue: nd.Queue) -> None:
    for kind in queue.device.properties.memory_kinds:
        x = counters(queue, 25, kind)
        address = x.ptr
        for offset in (0, 99):
            found = queue.context.find(address + offset)
            assert found is not None
            assert (found.ptr, found.nbytes, found.kind, found.device) == (address, 100, kind, queue.device)
        assert queue.context.find(address + 100) is None
        x.free()
        assert queue.context.find(address) is None
    assert queue.context.find(0) is None and queue.context.find(np.zeros(4).ctypes.data) is None


@check("pointer queries")
def a_range_outside_its_allocation_is_refused(queue: nd.Queue) -> None:
    x = counters(queue, 25)
    address = x.ptr
    view = nd.Array.from_native(address + 40, 15, np.int32, queue=queue)
    bump(view)
    assert holds(x, [0] * 10 + [1] * 15)
    for shape, strides in ((16, None), (12, [-4]), (9, [8])):
        with raises(ValueError, "outside an allocation"):
            nd.Array.from_native(address + 40, shape, np.int32, strides=strides, queue=queue)
    x.free()
    with raises(ValueError, "freed"):
        view.numpy()
    with raises(ValueError, "no live allocation"):
        nd.Array.from_native(address, 1, queue=queue)


@check("pointer queries")
def a_pointer_may_be_null_or_lead_to_no_element(queue: nd.Queue) -> None:
    kernel, out, whole = _kernel("count_null"), counters(queue, 1), counters(queue, 128)
    for given in (None, whole, None, None, whole[128:], counters(queue, 0), np.zeros(0, np.int32), None):
        kernel(given, out, global_size=1)
    assert holds(out, 4)


@check("stored pointers", needs=_follows)
def a_list_through_all_kinds_of_memory(queue: nd.Queue) -> None:
    nodes, total = [_words(queue, 0, 1)], nd.zeros(1, np.int64, queue=queue)
    for kind in queue.device.properties.memory_kinds * 2:
        nodes.append(_words(queue, nodes[-1].ptr, 2 ** len(nodes), kind=kind))
    _kernel("walk")(nodes[-1], total, global_size=1)
    assert holds(total, 2 ** len(nodes) - 1)


@check("stored pointers", needs=_follows)
def a_stored_pointer_may_alias_an_argument(queue: nd.Queue) -> None:
    for name in ("reread", "reread_held"):
        kernel, data, out = _kernel(name), counters(queue), counters(queue)
        cell = data[1:]
        holder = _words(queue, cell.ptr) if name == "reread" else cell.ptr.to_bytes(8, "little")
        for _ in range(3):
            kernel(holder, cell, out, 10, global_size=1)
        assert holds(out[0], sum(range(31)))


@check("stored pointers", needs=lambda device: _follows(device) and overlaps(device), refused=False)
def memory_lasts_while_a_kernel_may_reach_it(queue: nd.Queue) -> None:
    other, follow = sibling(queue), _kernel("follow")
    data, out = nd.full(1000, 5, np.int32, queue=other), counters(queue, 1000)
    table = _words(queue, data.ptr)
    follow(table, out, global_size=1000, wait_for=[other.mark()])
    with spinning(queue) as spinner:
        spinner.start()
        follow(table, out, global_size=1000)
        data.free()
        other.fill(nd.empty(1000, np.int32, queue=other), -1).wait()
    assert holds(out, 6)


@check("stored pointers", needs=lambda device: _follows(device) and overlaps(device), refused=False)
def new_memory_is_not_written_by_its_previous_life(queue: nd.Queue) -> None:
    put, other = _kernel("put"), sibling(queue)

    def reuse(writer: nd.Queue, is_rehearsal: bool = False) -> None:
        old, table = counters(queue, 1000), _words(writer, 0)
        with spinning(queue) as spinner:
            if not is_rehearsal:
                spinner.start()
            queue.fill(old, 1)
            old.free()
            new = nd.empty(1000, np.int32, queue=queue)
            writer.fill(table, new.ptr.to_bytes(8, "little"))
            put(table, global_size=1000)
            time.sleep(0.01)
        assert holds(new, 7)

    with sibling(queue) as spare:  # a driver may be unable to load code while a kernel runs
        reuse(spare, is_rehearsal=True)
    reuse(other)  # before that queue has followed a pointer
    reuse(other)
