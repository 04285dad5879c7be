"""Copies and fills."""

from __future__ import annotations

from typing import Any

import numpy as np

import ndrange as nd
from ndrange.conformance.harness import check, raises
from ndrange.conformance.tools import counters, holds, other_device


def _random_view(rng: np.random.Generator, shape: tuple[int, ...], extents: Any) -> tuple[slice, ...]:
    steps = rng.choice([1, 1, 1, 2, -1], len(shape)).tolist()
    firsts = [int(rng.integers(size - 2 * extent + 1)) for size, extent in zip(shape, extents, strict=True)]
    return tuple(
        slice(first, first + step * extent, step) if step > 0 else slice(first + extent, first, -1)
        for first, extent, step in zip(firsts, extents, steps, strict=True)
    )


@check("copies")
def between_all_kinds_of_memory(queue: nd.Queue) -> None:
    host, kinds = np.arange(300_001, dtype=np.int32), queue.device.properties.memory_kinds
    for source in (host, *(nd.asarray(host, queue=queue, kind=kind) for kind in kinds)):
        for target in (np.zeros_like(host), *(counters(queue, len(host), kind) for kind in kinds)):
            queue.copy(target, source)
            assert np.array_equal(np.asarray(target), host)


@check("copies")
def overlapping_ranges(queue: nd.Queue) -> None:
    x = nd.asarray(np.arange(1000), queue=queue)
    queue.copy(x[1:], x[:-1])
    assert holds(x, [0, *range(999)])


@check("copies")
def bad_copies_change_nothing(queue: nd.Queue) -> None:
    x, frozen = counters(queue), np.broadcast_to(np.int32(1), 4)
    with raises(ValueError, "shape"):
        queue.copy(x, np.ones(5, np.int32))
    with raises(TypeError, "float64 into int32"):
        queue.copy(x, np.ones(4))
    with raises(TypeError, "must be an array"):
        queue.copy(x, [1, 2, 3, 4])
    with raises(ValueError, "read-only"):
        queue.copy(frozen, x)
    assert holds(x, 0)


@check("2-D and strided copies")
def rectangles(queue: nd.Queue) -> None:
    host = np.arange(50 * 70, dtype=np.int32).reshape(50, 70)
    x, y, back = nd.asarray(host, queue=queue), nd.zeros((60, 90), np.int32, queue=queue), np.zeros((40, 80), np.int32)
    expected = np.zeros(y.shape, np.int32)
    expected[5:25, 3:43], expected[30:50, 50:90] = host[10:30, 20:60], host[:20, 1:41]
    queue.copy(y[5:25, 3:43], x[10:30, 20:60])
    queue.copy(y[30:50, 50:90], host[:20, 1:41])
    queue.copy(back[::2, 7:47], y[5:25, 3:43])
    assert holds(y, expected) and back.sum() == host[10:30, 20:60].sum()
    assert np.array_equal(back[::2, 7:47], host[10:30, 20:60])


@check("2-D and strided copies")
def any_two_views(queue: nd.Queue) -> None:
    rng, shape = np.random.default_rng(0), (5, 9, 70)
    expected = [rng.integers(1000, size=shape, dtype=np.int32) for _ in range(3)]
    arrays: list[Any] = [nd.asarray(expected[0], queue=queue), nd.asarray(expected[1], queue=queue), expected[2].copy()]
    for _ in range(60):
        extents = [int(rng.integers(1, size // 2 + 1)) for size in shape]
        (to, at), target, source = rng.integers(3, size=2), *(_random_view(rng, shape, extents) for _ in range(2))
        queue.copy(arrays[to][target], arrays[at][source])
        expected[to][target] = expected[at][source].copy()
        assert np.array_equal(np.asarray(arrays[to]), expected[to]), (to, target, at, source)


@check("copies between devices")
def between_devices(queue: nd.Queue) -> None:
    devices, host = (queue.device, other_device(queue.device)), np.arange(6000, dtype=np.int32).reshape(60, 100)
    with nd.Context(devices) as context:
        for queues in (list(map(nd.default_queue, devices)), list(map(context.default_queue, devices))):
            for source, target in (queues, queues[::-1]):
                for mover, view in ((mover, view) for mover in queues for view in (np.s_[:, :], np.s_[::2, ::3])):
                    x, y = nd.asarray(host, queue=source), nd.zeros(host.shape, np.int32, queue=target)
                    mover.copy(y[view], x[view], wait_for=[target.mark()])
                    assert holds(y[view], host[view]) and y.numpy().sum() == host[view].sum()


@check("fills")
def patterns_of_any_length(queue: nd.Queue) -> None:
    for length in (1, 2, 3, 4, 8, 12, 129, 1000):
        for start in (0, 1):
            pattern, x = bytes(i * 7 % 251 + 1 for i in range(length)), nd.zeros(length * 37 + 2, "u1", queue=queue)
            queue.fill(x[start : start - 2], pattern)
            assert x.numpy().tobytes() == bytes(start) + pattern * 37 + bytes(2 - start)


@check("fills")
def views_and_numpy_arrays(queue: nd.Queue) -> None:
    expected = np.zeros((40, 50))
    for target in (nd.asarray(expected, queue=queue), expected.copy()):
        queue.fill(target[3:30, 5::2], 0.1)
        expected[3:30, 5::2] = 0.1
        assert np.array_equal(np.asarray(target), expected)


@check("fills")
def bad_fills_change_nothing(queue: nd.Queue) -> None:
    x = nd.zeros(4, np.uint8, queue=queue)
    for value, message in ((256, "256"), (b"abc", "does not divide"), (b"", "does not divide")):
        with raises(ValueError, message):
            queue.fill(x, value)
    with raises(ValueError, "one element"):
        queue.fill(x[::2], b"ab")
    with raises(TypeError, "one value"):
        queue.fill(x, [1, 2, 3, 4])
    assert holds(x, 0)
