"""Kernels and helpers that many checks share."""

from __future__ import annotations

import contextlib
import gc
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

import ndrange as nd
from ndrange.runtime.pool import return_surplus

PATIENCE = 20.0  # seconds, after which a check stops waiting for what should come at once


@nd.kernel
def add(out: Any, x: Any, amount: Any = 1) -> None:
    i = nd.global_id(0)
    out[i] = x[i] + amount


@nd.kernel
def scatter(out: Any, places: Any) -> None:
    out[places[nd.global_id(0)]] = 1


@nd.kernel
def spin(flag: Any) -> None:
    nd.atomic.store(flag, 1, 1, scope="system")
    while nd.atomic.load(flag, 0, scope="system") == 0:
        pass


@nd.kernel
def raise_flag(flag: Any) -> None:
    nd.atomic.store(flag, 0, 1, scope="system")


def counters(queue: nd.Queue, size: int = 4, kind: Any = "device") -> nd.Array:
    return nd.zeros(size, np.int32, queue=queue, kind=kind)


def bump(x: nd.Array, amount: int = 1, **keywords: Any) -> nd.Event:
    return add(x, x, amount, global_size=len(x), **keywords)


def holds(array: nd.Array, expected: Any) -> bool:
    return bool(np.all(array.numpy() == expected))


def sibling(queue: nd.Queue, profile: bool = False) -> nd.Queue:
    return nd.Queue(queue.device, context=queue.context, profile=profile)


def plain_context(*devices: nd.Device) -> nd.Context:
    """One without sanitizers, for checks of what they change on purpose."""
    return nd.Context(devices, sanitize="")


def other_device(device: nd.Device) -> nd.Device:
    """There is always one: a part of the device, or else the CPU."""
    return device.partition(1)[0] if device.properties.partitionable else nd.default_queue("cpu").device


def overlaps(device: nd.Device) -> bool:
    return device.properties.concurrent_queues and "host" in device.properties.memory_kinds


class Spinner:
    """A kernel that runs until its `flag` is raised. The host sees `words`: the flag, and whether it has begun."""

    def __init__(self, queue: nd.Queue) -> None:
        self.flag = counters(queue, 2, "host")
        self.words = np.asarray(self.flag)
        for _ in range(2):  # a driver may be unable to load code while a kernel runs
            raise_flag(self.flag, global_size=1)
            spin(self.flag, global_size=1)
        queue.wait()
        self.words[:] = 0

    def start(self, **keywords: Any) -> nd.Event:
        return spin(self.flag, global_size=1, **keywords)

    def release(self) -> None:
        self.words[0] = 1


@contextlib.contextmanager
def spinning(queue: nd.Queue) -> Iterator[Spinner]:
    """If the block gets stuck behind the kernel, the kernel is released and the check fails."""
    gc.collect()  # a context of an earlier check frees its memory, for which a driver may wait for all kernels
    return_surplus()
    spinner, rescued = Spinner(queue), threading.Event()

    def rescue() -> None:
        rescued.set()
        spinner.release()

    timer = threading.Timer(PATIENCE, rescue)
    timer.start()
    try:
        yield spinner
    finally:
        timer.cancel()
        spinner.release()
    assert not rescued.is_set(), "the check was stuck behind a running kernel"
