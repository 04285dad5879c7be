"""Native handles, out and back in. A borrowed one outlives its wrapper."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np

import ndrange as nd
from ndrange.conformance.harness import check, raises
from ndrange.conformance.tools import bump, counters, holds, plain_context, sibling


@check("native handles")
def platforms_devices_and_contexts(queue: nd.Queue) -> None:
    device, platform = queue.device, queue.device.platform
    assert nd.Device.from_native(device.native_handle, device.backend) is device
    assert nd.Platform.from_native(platform.native_handle, device.backend) == platform
    with nd.Context.from_native(queue.context.native_handle, device) as context:
        assert context.devices == (device,) and holds(counters(context.default_queue()), 0)
    assert holds(counters(queue), 0)


@check("native handles")
def queues_and_events(queue: nd.Queue) -> None:
    x, other = counters(queue, 1 << 16), sibling(queue)
    with nd.Queue.from_native(queue.native_handle, queue.device) as twin:
        assert twin.native_handle == queue.native_handle
        for _ in range(10):
            bump(x, queue=twin)
            event = bump(x)
    with nd.Event.from_native(event.native_handle, queue.device) as borrowed:
        bump(x, queue=other, wait_for=[borrowed]).wait()
        assert borrowed.done
    assert event.done and holds(x, 21)


@check("native handles")
def arrays(queue: nd.Queue) -> None:
    x = counters(queue, 6)
    twin = nd.Array.from_native(x.native_handle, (2, 3), np.int32, queue=queue)
    queue.fill(twin[1], 1)
    twin.close()
    assert holds(x, [0, 0, 0, 1, 1, 1])
    with raises(ValueError, "already owns"):
        nd.Array.from_native(x.ptr, 6, np.int32, queue=queue, owned=True)
    with raises(ValueError, "null"):
        nd.Array.from_native(0, 6, queue=queue)


@check("native handles")
def a_handle_is_an_integer(queue: nd.Queue) -> None:
    classes: list[Any] = [nd.Platform, nd.Device, nd.Context, nd.Queue, nd.Event, nd.Graph]
    for cls in classes:
        with raises(TypeError, "integer"):
            cls.from_native("7")
        with raises(ValueError, "not a native handle"):
            cls.from_native(-1)


@check("native graphs", needs=lambda device: device.properties.native_graphs)
def graphs(queue: nd.Queue) -> None:
    with plain_context(queue.device) as context:
        own = context.default_queue()
        x = counters(own)
        with own.record() as graph:
            bump(x)
        with raises(nd.UnsupportedError, "layers") if context.layers else contextlib.nullcontext():
            with nd.Graph.from_native(graph.native_handle, own) as twin:
                twin.run()
            graph.run()
            assert holds(x, 2)
