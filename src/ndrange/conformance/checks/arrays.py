"""Allocations and views."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

import ndrange as nd
from ndrange.conformance.harness import check, raises
from ndrange.conformance.tools import bump, counters, holds, sibling

RECORD = np.dtype([("id", "i2"), ("position", "f4", 3)])
VIEWS: list[Any] = [np.s_[1], np.s_[:, ::2], np.s_[::-1, 1:4], np.s_[..., None], np.s_[2, 3], np.s_[:0]]


def _use_in_place(queue: nd.Queue, kind: str) -> None:
    x = counters(queue, kind=kind)
    np.asarray(x)[1] = 5
    bump(x)
    assert x.kind == kind and np.asarray(x).tolist() == [1, 6, 1, 1]


@check("device memory")
def full_and_zeros(queue: nd.Queue) -> None:
    cases: list[Any] = [("u1", 7), ("f2", 1.5), ("i4", -2), ("f8", 0.1), ("c16", 1 - 2j), (RECORD, (3, (1, 2, 3)))]
    for dtype, value in cases:
        expected = np.zeros((5, 201), dtype)
        assert holds(nd.zeros((5, 201), dtype, queue=queue), expected)
        expected[...] = value
        assert holds(nd.full((5, 201), value, dtype, queue=queue), expected)


@check("device memory")
def allocations_are_aligned_and_apart(queue: nd.Queue) -> None:
    arrays = sorted((nd.empty(size, np.uint8, queue=queue) for size in (0, 1, 513, 513, 1 << 21)), key=lambda x: x.ptr)
    assert all(x.ptr % 128 == 0 for x in arrays)
    assert all(low.ptr + max(low.nbytes, 1) <= high.ptr for low, high in zip(arrays, arrays[1:], strict=False))  # noqa: RUF007


@check("device memory")
def impossible_allocations_are_refused(queue: nd.Queue) -> None:
    nd.empty(4, queue=queue), nd.empty((4, 4), queue=queue)
    cases: list[tuple[Any, Any, Any, type[Exception], str]] = [
        (-1, "f4", "device", ValueError, "negative"),
        (4.0, float, "device", TypeError, "integer"),
        ((4, 4.0), float, "device", TypeError, "integer"),
        (1, object, "device", TypeError, "object"),
        (1, "f4", "pinned", ValueError, "kind"),
        ((2**40, 2**40), "f4", "device", nd.OutOfMemoryError, "cannot allocate"),
        *((2**50, "u1", kind, nd.OutOfMemoryError, "cannot allocate") for kind in queue.device.properties.memory_kinds),
    ]
    for shape, dtype, kind, error, message in cases:
        with raises(error, message):
            nd.empty(shape, dtype, queue=queue, kind=kind)
    assert holds(counters(queue), 0)


@check("device memory")
def a_freed_array_and_its_views_are_refused(queue: nd.Queue) -> None:
    with counters(queue, 8) as x:
        view = x[2:]
        for _ in range(3):
            bump(view)
    x.close()
    uses: list[Callable[[], object]] = [x.numpy, view.numpy, lambda: view.ptr, lambda: view[1:], lambda: bump(view)]
    uses += [lambda: queue.fill(view, 1), lambda: queue.copy(np.zeros(6, np.int32), view)]
    for use in uses:
        with raises(ValueError, "freed"):
            use()


@check("device memory")
def an_array_outlives_its_queue(queue: nd.Queue) -> None:
    with sibling(queue) as other:
        x = nd.full(3, 7, queue=other)
    assert holds(x, 7)


@check("host memory", needs=lambda device: "host" in device.properties.memory_kinds)
def host_memory_is_used_in_place(queue: nd.Queue) -> None:
    _use_in_place(queue, "host")


@check("host memory", needs=lambda device: "host" in device.properties.memory_kinds)
def an_export_keeps_its_memory(queue: nd.Queue) -> None:
    x = nd.full(8, 3.0, queue=queue, kind="host")
    exported = np.asarray(x[4:])
    x.free()
    nd.full(8, 4.0, queue=queue, kind="host").numpy()
    assert exported.tolist() == [3.0] * 4


@check("shared memory", needs=lambda device: "shared" in device.properties.memory_kinds)
def shared_memory_is_used_in_place(queue: nd.Queue) -> None:
    _use_in_place(queue, "shared")


@check("views")
def views_read_and_write_like_numpy(queue: nd.Queue) -> None:
    for index in VIEWS:
        host = np.arange(24, dtype=np.int32).reshape(4, 6)
        x = nd.asarray(host, queue=queue)
        assert x[index].shape == np.shape(host[index]) and holds(x[index], host[index])
        x[index] = host[index] = -host[index]
        assert holds(x, host)
        x[index] = host[index] = 99
        assert holds(x, host)


@check("views")
def reshape_transpose_and_reinterpret(queue: nd.Queue) -> None:
    host = np.arange(24, dtype=np.int32)
    x = nd.asarray(host, queue=queue)
    assert holds(x.reshape(4, 6).T, host.reshape(4, 6).T) and holds(x.view("u1"), host.view("u1"))
    with raises(ValueError, "contiguous"):
        x[::2].reshape(3, 4)
    with raises(TypeError, "indices"):
        x[[0, 1]]
    with raises(IndexError):
        x[24]
