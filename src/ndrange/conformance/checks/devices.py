"""Platforms, devices and their parts."""

from __future__ import annotations

import numpy as np

import ndrange as nd
from ndrange.conformance.harness import check, raises
from ndrange.conformance.tools import bump, counters, holds


@check("platforms and devices")
def a_device_is_one_object(queue: nd.Queue) -> None:
    device = queue.device
    assert nd.default_queue(device.name).device is device
    assert device.platform in nd.platforms() or device.parent
    assert device in device.platform.devices or device.parent
    assert device.name in repr(device)


@check("platforms and devices")
def limits_are_plausible(queue: nd.Queue) -> None:
    limits, free = queue.device.properties, queue.device.free_memory
    assert limits.model and limits.kind in ("cpu", "gpu", "fpga") and "device" in limits.memory_kinds
    assert min(limits.compute_units, limits.local_memory_bytes, *limits.max_local_size, *limits.max_groups) > 0
    assert all(size > 0 and size & (size - 1) == 0 for size in limits.sub_group_sizes)
    assert free is None or 0 < free <= limits.memory_bytes


@check("platforms and devices")
def bad_names_are_refused(queue: nd.Queue) -> None:
    with raises(ValueError, "unknown device 'gpu0'"):
        nd.Queue("gpu0")
    with raises(nd.DeviceError, "no device"):
        nd.Queue(f"{queue.device.backend}:999")
    with raises(TypeError, "a Device or its name"):
        nd.Queue(0)  # type: ignore[arg-type]


@check("partitioning", needs=lambda device: device.properties.partitionable)
def parts_run_kernels_on_shared_memory(queue: nd.Queue) -> None:
    device, units = queue.device, queue.device.properties.compute_units
    assert len(device.partition(1)) == units
    counts = [units // 2, units - units // 2] if units > 1 else [1]
    parts = device.partition(counts=counts)
    assert [(part.parent, part.properties.compute_units) for part in parts] == [(device, count) for count in counts]
    with nd.Context(parts) as context:
        x = counters(context.default_queue(), len(parts) << 18)
        zeroed = x.queue.mark()
        for index, part in enumerate(parts):
            bump(x[index << 18 : (index + 1) << 18], index + 1, queue=context.default_queue(part), wait_for=[zeroed])
        assert holds(x, 1 + (np.arange(len(x)) >> 18))


@check("partitioning", needs=lambda device: device.properties.partitionable)
def impossible_parts_are_refused(queue: nd.Queue) -> None:
    units = queue.device.properties.compute_units
    for counts in ([units, 1], [0], []):
        with raises(ValueError, "compute units"):
            queue.device.partition(counts=counts)
    with raises(TypeError, "`equally` or `counts`"):
        queue.device.partition()
