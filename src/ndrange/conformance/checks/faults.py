"""What kernels report: faults and printed output."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

import ndrange as nd
from ndrange.conformance.harness import check, raises
from ndrange.conformance.tools import add, counters, holds, scatter


@nd.kernel
def greet(values: Any) -> None:
    print("item", nd.global_id(0), values[nd.global_id(0)])


@check("kernel faults")
def a_fault_names_its_place_and_leaves_the_queue_usable(queue: nd.Queue) -> None:
    guarded = np.zeros(12, np.int32)
    for _ in range(4):
        with raises(nd.KernelError) as caught:
            scatter(guarded[4:8], np.array([0, 1, 5, 2]), global_size=4, queue=queue)
        error, code = caught[0], vars(scatter)["__wrapped__"].__code__
        assert (error.file, error.line) == (code.co_filename, code.co_firstlineno + 2)
        assert (error.work_item, error.index, error.shape) == ((2, 0, 0), (5,), (4,))
        scatter(guarded[4:8], np.arange(4), global_size=4, queue=queue)
        assert guarded.tolist() == [0] * 4 + [1] * 4 + [0] * 4


@check("kernel faults")
def a_fault_is_raised_once_by_the_next_wait(queue: nd.Queue) -> None:
    out, places = counters(queue), nd.asarray([9], queue=queue)
    waits: list[Callable[[nd.Event], object]] = [nd.Event.wait, lambda _: queue.wait(), lambda _: out.numpy()]
    for wait in (*waits, lambda _: queue.mark().wait(), lambda _: queue.host_task(int).wait(), *waits):
        event = scatter(out, places, global_size=1)
        with raises(nd.KernelError):
            wait(event)
        assert holds(out, 0)


@check("kernel faults")
def a_fault_goes_to_the_thread_that_waits_in_its_launch(queue: nd.Queue) -> None:
    def work(number: int) -> tuple[int, int]:
        x, faults = np.zeros(50_000, np.int32), 0
        for _ in range(30):
            try:
                add(x, x, global_size=len(x) + number % 2, queue=queue)
            except nd.KernelError:
                faults += 1
        return faults, 0 if faults else int(x.min())

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, range(4))) == [(0, 30), (30, 0)] * 2


@check("printing")
def output_comes_by_the_next_wait(queue: nd.Queue) -> None:
    values = nd.asarray([1.5, 2.5], np.float32, queue=queue)
    for size in (2, 1, 2, 1):
        with contextlib.redirect_stdout(io.StringIO()) as output:
            greet(values, global_size=size)
            queue.wait()
        assert sorted(output.getvalue().splitlines()) == ["item 0 1.5", "item 1 2.5"][:size]
