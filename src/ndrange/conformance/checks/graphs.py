"""Graphs: record, replay and update."""

from __future__ import annotations

import weakref
from collections.abc import Callable

import numpy as np

import ndrange as nd
from ndrange.conformance.harness import check, raises
from ndrange.conformance.tools import add, bump, counters, holds, other_device, scatter, sibling


@check("graphs")
def recording_runs_nothing_and_each_run_runs_all(queue: nd.Queue) -> None:
    for size in (8, 1 << 17):
        x, y = counters(queue, size), counters(queue, size)
        for _ in range(3):
            bump(x, 0)
        with queue.record() as graph:
            queue.fill(y, 100)
            for _ in range(5):
                bump(x)
            queue.copy(y[::2], x[::2])
            queue.copy(x[:2], y[2:4])
        assert len(graph) == 8 and holds(x, 0) and holds(y, 0)
        graph.run()
        graph.run().wait()
        assert holds(x, [10, 100] + [10] * (size - 2)) and holds(y, [10, 100] * (size // 2))


@check("graphs")
def a_graph_keeps_its_arrays_and_refuses_freed_ones(queue: nd.Queue) -> None:
    out, source = counters(queue), nd.full(4, 5, np.int32, queue=queue)
    with queue.record() as graph:
        bump(out)
        add(out[1:], source, global_size=3)
    view = weakref.ref(source)
    del source
    nd.full(4, -1, np.int32, queue=queue)
    graph.run()
    kept = view()
    assert holds(out, [1, 6, 6, 6]) and kept is not None
    kept.free()
    with raises(ValueError, "freed"):
        graph.run()
    assert holds(out, [1, 6, 6, 6])


@check("graphs")
def host_tasks_hints_and_other_queues(queue: nd.Queue) -> None:
    x, other, seen = counters(queue), sibling(queue), list[int]()
    with queue.record() as graph:
        graph.include(other)
        first = bump(x, wait_for=[nd.Queue(queue.device).mark()])
        second = bump(x, 10, queue=other, wait_for=[first])
        queue.prefetch(x, wait_for=[second])
        queue.host_task(lambda: seen.append(int(x.numpy()[0])))
    graph.run(other, wait_for=[graph.run()]).wait()
    assert seen == [11, 22]


@check("graphs")
def a_run_follows_events_and_reports_faults(queue: nd.Queue) -> None:
    out, places = counters(queue), nd.asarray([9], queue=queue)
    with queue.record() as graph:
        scatter(out, places, global_size=1)
    for runner in (queue, sibling(queue)):
        with nd.UserEvent() as gate:
            event = graph.run(runner, wait_for=[gate])
            assert not event.done
        with raises(nd.KernelError):
            event.wait()
    queue.fill(places, 2)
    with queue.record() as outer:
        graph.run()
    outer.run()
    assert holds(out, [0, 0, 1, 0])


@check("graphs")
def misuse_is_refused(queue: nd.Queue) -> None:
    x, host = counters(queue), np.zeros(4, np.int32)
    with queue.record() as graph:
        uses: list[Callable[[], object]] = [x.numpy, lambda: queue.copy(x, host), lambda: add(x, host, global_size=4)]
        for use in uses:
            with raises(TypeError, "NumPy"):
                use()
        node = bump(x)
        uses = [queue.wait, queue.record, graph.run, node.wait]
        for use in uses:
            with raises(ValueError, "record"):
                use()
    with raises(ValueError, "needs a queue on"):
        graph.run(nd.Queue(other_device(queue.device)))
    with graph:
        assert len(graph) == 1
    graph.close()
    with raises(ValueError, "graph is closed"):
        graph.run()
    with raises(ZeroDivisionError), queue.record():
        bump(x, 1 // len(host[:0]))
    with queue.record() as empty:
        pass
    empty.run().wait()
    bump(x)
    assert holds(x, 1)


@check("graph updates")
def arguments_and_sizes_change(queue: nd.Queue) -> None:
    x, y = counters(queue), counters(queue)
    with queue.record() as graph:
        node = bump(x)
        queue.fill(x[:1], 0)
    graph.run()
    graph.update(node, y, x, 10)
    graph.run()
    graph.update(0, y, y, amount=100, global_size=2)
    graph.run()
    assert holds(x, [0, 1, 1, 1]) and holds(y, [110, 111, 11, 11])


@check("graph updates")
def a_bad_update_changes_nothing(queue: nd.Queue) -> None:
    x = counters(queue)
    with queue.record() as graph:
        node, fill = bump(x), queue.fill(x[:1], 0)
    with raises(TypeError, "NumPy"):
        graph.update(node, x, np.zeros(4, np.int32))
    with raises(TypeError, "missing"):
        graph.update(node, x)
    with raises(ValueError, "only a launch"):
        graph.update(fill, x, x)
    with raises(ValueError, "none is number 2"):
        graph.update(2, x, x)
    graph.run()
    assert holds(x, [0, 1, 1, 1])
