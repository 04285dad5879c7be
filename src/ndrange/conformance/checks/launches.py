"""Launch sizes and arguments."""

from __future__ import annotations

from typing import Any

import numpy as np

import ndrange as nd
from ndrange.conformance.harness import check, raises
from ndrange.conformance.tools import add, bump, counters, holds


@nd.kernel
def visit(seen: Any) -> None:
    seen[nd.global_id(2), nd.global_id(1), nd.global_id(0)] += 1


@nd.kernel
def count_groups(sizes: Any) -> None:
    if nd.local_id(0) == 0:
        sizes[nd.group_id(0)] = nd.local_size(0)


@nd.kernel
def relay(first: Any, second: Any, out: Any) -> None:
    first[3] = 7
    out[0] = second[1]


@nd.kernel
def last_id(out: Any, offset: Any) -> None:
    out[nd.global_id(0) - offset] = nd.global_id(0)


def reverse(x: Any) -> None:
    part = nd.local_array(len(x), x.dtype)
    part[nd.local_id(0)] = x[nd.local_id(0)]
    nd.barrier()
    x[nd.local_id(0)] = part[len(x) - 1 - nd.local_id(0)]


@check("launches")
def exactly_the_global_size_runs(queue: nd.Queue) -> None:
    for size in (0, 1, 1000, 1_000_003):
        out = np.zeros(size + 70, np.int32)
        add(out, np.arange(len(out), dtype=np.int32), amount=2, global_size=size, queue=queue)
        assert np.array_equal(out[:size], np.arange(size) + 2) and not out[size:].any()


@check("launches")
def three_dimensions_with_an_offset(queue: nd.Queue) -> None:
    seen, expected = np.zeros((2, 7, 9, 80), np.int32)
    visit(seen, global_size=(67, 5, 3), global_offset=(2, 3, 1), queue=queue)
    expected[1:4, 3:8, 2:69] = 1
    assert np.array_equal(seen, expected)


@check("launches")
def more_rows_than_a_grid_holds(queue: nd.Queue) -> None:
    seen = np.zeros((70001, 2, 1), np.int32)
    visit(seen, global_size=(1, 2, 70001), local_size=(1, 2, 1), queue=queue)
    assert (seen == 1).all()


@check("launches")
def ids_beyond_32_bits(queue: nd.Queue) -> None:
    out = nd.zeros(100, np.int64, queue=queue)
    for offset in (1, 1, 1, 2**31 - 50, 2**40, 1):
        last_id(out, offset, global_size=100, global_offset=offset)
        assert holds(out, range(offset, offset + 100))


@check("launches")
def groups_of_given_and_picked_sizes(queue: nd.Queue) -> None:
    sizes = np.zeros(1000, np.int32)
    count_groups(sizes, num_groups=3, local_size=50, queue=queue)
    assert sizes[:4].tolist() == [50, 50, 50, 0]
    count_groups(sizes, global_size=1000, queue=queue)
    assert sizes.sum() == 1000


@check("launches")
def bad_launches_change_nothing(queue: nd.Queue) -> None:
    out, cases = np.zeros(4, np.int32), list[tuple[dict[str, Any], type[Exception], str]]()
    cases += [
        ({}, TypeError, "give `global_size` or `num_groups`"),
        ({"global_size": 4, "num_groups": 1}, TypeError, "not both"),
        ({"global_size": 4.0}, TypeError, "integers"),
        ({"global_size": -1}, ValueError, "negative"),
        ({"global_size": (1, 1, 1, 1)}, ValueError, "one to three"),
        ({"global_size": (2**40, 2**40)}, ValueError, "below"),
        ({"global_size": 4, "local_size": 3}, ValueError, "does not divide"),
        ({"global_size": 4, "local_size": 0}, ValueError, "positive"),
        ({"num_groups": 1, "local_size": 1 << 20}, ValueError, "too large"),
        ({"global_size": 4, "local_memory": 1 << 30}, ValueError, "local memory"),
        ({"global_size": 4, "local_sise": 2}, TypeError, "local_sise"),
        ({"global_size": 4, "amount": [1]}, TypeError, "argument `amount`"),
    ]
    for keywords, error, message in cases:
        with raises(error, message):
            add(out, np.ones(4, np.int32), queue=queue, **keywords)
    assert not out.any()


@check("launches")
def a_closed_kernel_is_refused(queue: nd.Queue) -> None:
    x = counters(queue, 64)
    with nd.kernel(reverse) as kernel:
        for _ in range(3):
            kernel(x, num_groups=1, local_size=64)
    kernel.close()
    with raises(ValueError, "closed"):
        kernel(x, num_groups=1, local_size=64)


@check("launches")
def info_follows_the_arguments(queue: nd.Queue) -> None:
    kernel, x = nd.kernel(reverse), np.arange(64, dtype=np.int32)
    with raises(ValueError, "specialize"):
        kernel.info(queue.device)
    assert kernel.specialize(np.zeros(256, np.float64), queue=queue).info(queue.device).local_memory == 2048
    kernel(x, num_groups=1, local_size=64, queue=queue)
    assert x[0] == 63 and kernel.info(queue.device).local_memory == 256


@check("launches")
def the_largest_group_runs(queue: nd.Queue) -> None:
    sizes = counters(queue)
    largest = count_groups.specialize(sizes).info(queue.device).max_group_size
    count_groups(sizes, num_groups=4, local_size=min(largest, queue.device.properties.max_local_size[0]))
    assert holds(sizes, min(largest, queue.device.properties.max_local_size[0]))
    with raises(ValueError, "too large"):
        count_groups(sizes, num_groups=1, local_size=largest + 1)


@check("NumPy arguments")
def overlapping_arguments_overlap_on_the_device(queue: nd.Queue) -> None:
    data, out = np.zeros(8, np.int32), np.zeros(1, np.int32)
    relay(data[:4], data[2:], out, global_size=1, queue=queue)
    assert (data[3], out[0]) == (7, 7)


@check("NumPy arguments")
def interleaved_views(queue: nd.Queue) -> None:
    data = np.arange(12, dtype=np.int32)
    add(data[::-2], data[::2], 100, global_size=6, queue=queue)
    assert data.tolist() == [0, 110, 2, 108, 4, 106, 6, 104, 8, 102, 10, 100]


@check("NumPy arguments")
def the_call_follows_earlier_work_and_waits(queue: nd.Queue) -> None:
    x, out = counters(queue, 1 << 16), np.zeros(1 << 16, np.int32)
    for step in range(6):
        bump(x)
        if step % 3 == 2:
            queue.host_task(bump, x, 0)
        add(out, x, 0, global_size=len(x))
        assert (out == step + 1).all()
