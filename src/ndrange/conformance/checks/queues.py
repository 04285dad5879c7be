"""Queues: order, overlap, host tasks and threads."""

from __future__ import annotations

import pickle
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import ndrange as nd
from ndrange.conformance.harness import check, raises
from ndrange.conformance.tools import PATIENCE, add, bump, counters, holds, overlaps, raise_flag, sibling, spinning


@check("queues")
def work_runs_in_order(queue: nd.Queue) -> None:
    x, y = counters(queue, 1 << 16), counters(queue, 1 << 16)
    for _ in range(1500):  # more than a device may hold at once
        add(y, x, global_size=len(x))
        add(x, y, global_size=3)
    queue.copy(x[3:], y[3:])
    queue.fill(y, 0)
    assert holds(x[:3], 3000) and holds(x[3:], 1)


@check("queues")
def a_closed_queue_is_refused(queue: nd.Queue) -> None:
    x = counters(queue)
    with sibling(queue) as other:
        event = bump(x, queue=other, wait_for=[queue.mark()])
    other.close()
    assert event.done and holds(x, 1)
    uses: list[Callable[[], object]] = [other.wait, other.mark, other.record, lambda: bump(x, queue=other)]
    uses += [lambda: other.fill(x, 1), lambda: counters(other), lambda: other.host_task(print)]
    for use in uses:
        with raises(ValueError, "queue is closed"):
            use()
    with raises(TypeError, "cannot be pickled"):
        pickle.dumps(queue)


@check("queues")
def any_thread_may_use_them(queue: nd.Queue) -> None:
    def work(number: int) -> bool:
        own = queue if number % 2 else sibling(queue)
        x = counters(own, 1 + number * 30_000)
        for step in range(100):
            event = bump(x)
            if step % 30 == 0:
                own.host_task(int)
                queue.mark(wait_for=[event])
        return holds(x, 100)

    with ThreadPoolExecutor(8) as threads:
        assert all(threads.map(work, range(8)))


@check("overlapping queues", needs=overlaps, refused=False)
def work_starts_without_a_wait(queue: nd.Queue) -> None:
    with spinning(queue) as spinner:
        event = spinner.start()
        while not spinner.words[1] and not spinner.words[0]:
            time.sleep(0.001)
        assert event.status == "submitted"


@check("overlapping queues", needs=overlaps, refused=False)
def a_kernel_overlaps_another_queues_kernel(queue: nd.Queue) -> None:
    other = sibling(queue)
    with spinning(queue) as spinner:
        spinner.start()
        raise_flag(spinner.flag, global_size=1, queue=other)
        queue.wait()


@check("overlapping queues", needs=overlaps, refused=False)
def a_kernel_overlaps_a_host_task(queue: nd.Queue) -> None:
    other = sibling(queue)
    with spinning(queue) as spinner:
        spinner.start()
        other.host_task(spinner.release)
        queue.wait()


@check("host tasks")
def a_task_takes_its_turn(queue: nd.Queue) -> None:
    x, seen = counters(queue, 1 << 16), list[int]()

    def task(amount: int) -> None:
        seen.append(int(x.numpy()[-1]))
        bump(x, amount)

    for _ in range(4):
        bump(x)
        queue.host_task(task, 10)
    assert holds(x, 44) and seen == [1, 12, 23, 34]


@check("host tasks")
def a_task_does_not_block_its_caller(queue: nd.Queue) -> None:
    x, release = counters(queue), threading.Event()
    for _ in range(3):
        before = bump(x)
    task = queue.host_task(release.wait, PATIENCE)
    after = bump(x)
    before.wait()
    assert (task.status, after.status) == ("queued", "queued")
    release.set()
    assert holds(x, 4) and task.done and after.done


@check("host tasks")
def a_task_reads_what_a_later_queue_waits_for(queue: nd.Queue) -> None:
    other, seen = sibling(queue), list[int]()
    x = nd.full(4, 3, np.int32, queue=other)
    with nd.UserEvent() as gate:
        task = queue.host_task(lambda: seen.append(int(x.numpy()[0])), wait_for=[gate, other.mark()])
        bump(x, wait_for=[task])
    assert holds(x, 4) and seen == [3]


@check("host tasks")
def what_a_task_raises_is_raised_once(queue: nd.Queue) -> None:
    x = counters(queue)
    queue.host_task(int, "many")
    bump(x)
    with raises(ValueError, "many"):
        queue.wait()
    assert holds(x, 1)
    with raises(TypeError, "callable"):
        queue.host_task(3)  # type: ignore[arg-type]
