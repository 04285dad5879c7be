"""Cooperative launches and the grid barrier."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

import ndrange as nd
from ndrange.conformance.harness import check, raises
from ndrange.conformance.tools import counters, holds, sibling


@nd.kernel
def rotate(values: Any, rounds: Any) -> None:
    i = nd.global_id(0) + nd.global_size(0) * (nd.global_id(1) + nd.global_size(1) * nd.global_id(2))
    for _ in range(rounds):
        mine = values[i]
        nd.grid_barrier()
        values[(i + 101) % len(values)] = mine
        nd.grid_barrier()


@nd.kernel
def normalize(values: Any, totals: Any) -> None:
    i, total = nd.global_id(0), 0
    mine = nd.group.sum(values[i])
    if nd.local_id(0) == 0:
        totals[nd.group_id(0)] = mine
    nd.grid_barrier()
    for group in range(nd.num_groups(0)):
        total += totals[group]
    values[i] = total - mine


@nd.kernel
def stumble(values: Any, bad: Any) -> None:
    i = nd.global_id(0)
    values[i + len(values) * (i == bad)] = 1
    nd.grid_barrier()
    values[i] = 2


def _cooperates(device: nd.Device) -> bool:
    return device.properties.cooperative


def _rotates(queue: nd.Queue, groups: tuple[int, ...], local_size: tuple[int, ...], rounds: int) -> bool:
    host = np.arange(math.prod(groups) * math.prod(local_size), dtype=np.int32)
    values = nd.asarray(host, queue=queue)
    for _ in range(3):
        rotate(values, rounds, num_groups=groups, local_size=local_size, cooperative=True)
    return holds(values, np.roll(host, 303 * rounds))


@check("cooperative launch", needs=_cooperates)
def the_barrier_orders_all_groups_many_times(queue: nd.Queue) -> None:
    assert _rotates(queue, (1,), (64,), 3) and _rotates(queue, (12,), (64,), 20) and _rotates(queue, (7,), (1,), 5)
    assert _rotates(queue, (3, 2, 2), (5, 3, 2), 4)


@check("cooperative launch", needs=_cooperates)
def with_group_collectives(queue: nd.Queue) -> None:
    host = np.arange(6 * 100, dtype=np.int32)
    values = nd.asarray(host, queue=queue)
    normalize(values, counters(queue, 6), num_groups=6, local_size=100, cooperative=True)
    assert holds(values, host.sum() - host.reshape(6, 100).sum(1).repeat(100))


@check("cooperative launch", needs=_cooperates)
def the_stated_most_groups_run_and_too_many_are_refused(queue: nd.Queue) -> None:
    assert _rotates(queue, (1,), (64,), 1)
    most, values = rotate.max_cooperative_groups(64, device=queue.device), counters(queue)
    assert _rotates(queue, (most,), (64,), 1)
    assert rotate.max_cooperative_groups(64, 1 << 30, queue.device) == 0
    with raises(ValueError, "cooperative launch"):
        rotate(values, 1, num_groups=100 * most, local_size=64, cooperative=True)
    with raises(ValueError, "cooperative=True"):
        rotate(values, 1, num_groups=1, local_size=64)


@check("cooperative launch", needs=_cooperates)
def a_fault_before_the_barrier_does_not_hang(queue: nd.Queue) -> None:
    values = counters(queue, 8 * 64)
    for bad in (0, 200, 511):
        stumble(values, bad, num_groups=8, local_size=64, cooperative=True)
        with raises(nd.KernelError):
            queue.wait()
        stumble(values, -1, num_groups=8, local_size=64, cooperative=True)
        assert holds(values, 2)


@check("cooperative launch", needs=_cooperates)
def on_two_queues_and_in_a_graph(queue: nd.Queue) -> None:
    host = np.arange(12 * 64, dtype=np.int32)
    first, second = nd.asarray(host, queue=queue), nd.asarray(host, queue=sibling(queue))
    with queue.record() as graph:
        rotate(first, 2, num_groups=12, local_size=64, cooperative=True)
    for _ in range(3):
        graph.run()
        rotate(second, 2, num_groups=12, local_size=64, cooperative=True)
    assert holds(first, np.roll(host, 606)) and holds(second, np.roll(host, 606))
