"""Sub-group sizes: what is reported is what runs."""

from __future__ import annotations

import contextlib
import math
from typing import Any

import numpy as np

import ndrange as nd
from ndrange.conformance.harness import check, raises
from ndrange.conformance.tools import counters, holds

SIZES = (1, 2, 4, 8, 16, 32, 64)
GROUP = (12, 6)  # which most sizes do not divide
ITEMS = math.prod(GROUP)


def survey(out: Any, values: Any) -> None:
    i = nd.group_id(0) * ITEMS + nd.local_id(1) * nd.local_size(0) + nd.local_id(0)
    value = values[i]
    out[0, i], out[1, i], out[2, i] = nd.sub_group.size(), nd.sub_group.id(), nd.sub_group.lane()
    out[3, i], out[4, i] = nd.sub_group.sum(value), nd.sub_group.exclusive_sum(value)
    out[5, i], out[6, i] = nd.sub_group.shuffle(value, 0), nd.sub_group.shuffle_up(value, 1)
    out[7, i], out[8, i] = nd.sub_group.ballot(value % 2 == 1), nd.sub_group.max(value)
    out[9, i] = nd.group.inclusive_sum(value)


def _expected(values: list[int], size: int) -> list[list[int]]:
    """For one group, by item."""
    items = []
    for index, value in enumerate(values):
        number, lane = divmod(index, size)
        peers = values[number * size : (number + 1) * size]
        ballot = sum((peer % 2) << place for place, peer in enumerate(peers))
        moved = (peers[0], peers[lane - 1] if lane else value)
        items.append([size, number, lane, sum(peers), sum(peers[:lane]), *moved, ballot, max(peers)])
        items[-1].append(sum(values[: index + 1]))
    return items


def _survey(queue: nd.Queue, required: int | None) -> None:
    kernel, out = nd.kernel(sub_group_size=required)(survey), np.zeros((10, 2 * ITEMS), np.uint64)
    values = np.random.default_rng(0).integers(1000, size=2 * ITEMS, dtype=np.int32)
    kernel(out, values, num_groups=2, local_size=GROUP, queue=queue)
    info = kernel.info(queue.device)
    assert info.required_sub_group_size == required and required in (None, info.sub_group_size)
    assert info.max_sub_groups == math.ceil(info.max_group_size / info.sub_group_size)
    expected = [item for group in values.reshape(2, -1).tolist() for item in _expected(group, info.sub_group_size)]
    assert out.T.tolist() == expected, f"with sub-groups of {info.sub_group_size}"


@check("sub-group queries")
def the_reported_size_is_the_one_that_runs(queue: nd.Queue) -> None:
    _survey(queue, None)


@check("required sub-group sizes")
def each_size_is_honoured_or_refused(queue: nd.Queue) -> None:
    for size in SIZES:
        with (
            contextlib.nullcontext() if size in queue.device.properties.sub_group_sizes else raises(nd.UnsupportedError)
        ):
            _survey(queue, size)
    with raises(ValueError, "power of two"):
        nd.kernel(sub_group_size=24)


@check("required sub-group sizes")
def opencl_c_states_its_size(queue: nd.Queue) -> None:
    size, out = queue.device.properties.sub_group_sizes[-1], counters(queue, 2)
    source = f"""__attribute__((intel_reqd_sub_group_size({size}))) kernel void ask(global int *out) {{
        if (get_local_id(0) == 0) {{ out[0] = get_max_sub_group_size(); out[1] = get_num_sub_groups(); }}
    }}"""
    kernel = nd.Program.from_source(source, options="-cl-std=CL3.0").kernel("ask")
    kernel(out, num_groups=1, local_size=2 * size + 1)
    assert holds(out, [size, 3]) and kernel.info(queue.device).required_sub_group_size == size
