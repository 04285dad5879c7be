"""Races between queues, and the events and waits that order them."""

import numpy as np
import pytest
from sanitize.race_support import marked

import ndrange as nd
from ndrange.conformance.tools import overlaps, spinning
from ndrange.runtime.commands import Release
from ndrange.sanitize.race import queues as history


@pytest.fixture
def queues(device):
    with nd.Context(device, sanitize="race") as context:
        yield [nd.Queue(context=context) for _ in range(3)]


@nd.kernel
def write(values, first, step):
    values[first + nd.global_id(0) * step] = 1  # race


@nd.kernel
def read(values, total, first, step):
    value = values[first + nd.global_id(0) * step]  # race
    nd.atomic.add(total, 0, np.int32(value))


def arrays(queue, dtype=np.int32):
    made = nd.zeros(256, dtype, queue=queue), nd.zeros(1, np.int32, queue=queue)
    queue.wait()
    return made


def findings(queues):
    found = []
    for queue in queues:
        try:
            queue.wait()
        except nd.SanitizerError as error:
            found += error.findings
    return found


def lines(found):
    assert [finding.kind for finding in found] == ["race"]
    return [{place.line} for place in found[0].locations[:2]]


@pytest.mark.parametrize("reads_first", [False, True])
def test_a_read_and_a_write_without_an_event(queues, reads_first):
    values, total = arrays(queues[0])
    steps = [(write, (values, 0, 1)), (read, (values, total, 63, 1))][:: -1 if reads_first else 1]
    for queue, (kernel, arguments) in zip(queues, steps, strict=False):
        kernel(*arguments, global_size=64, queue=queue)
    found = findings(queues)
    assert lines(found) == [marked(kernel, "race") for kernel, _ in reversed(steps)]
    assert "at byte 252" in found[0].message


@pytest.mark.parametrize("order", ["event", "chain", "queue wait", "event wait", "early event"])
def test_what_orders_two_queues(queues, order):
    first, second, third = queues
    values, total = arrays(first)
    early = first.mark()
    event = write(values, 0, 1, global_size=64, queue=first)
    wait_for = {"event": [event], "chain": [third.mark(wait_for=[event])], "early event": [early]}.get(order, [])
    if order.endswith("wait"):
        (first if order == "queue wait" else event).wait()
    read(values, total, 0, 1, global_size=64, queue=second, wait_for=wait_for)
    assert len(findings(queues)) == (order == "early event")


@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_queues_may_use_different_parts_of_an_array(queues, dtype):
    values, total = arrays(queues[0], dtype)
    for _ in range(3):
        write(values, 0, 3, global_size=64, queue=queues[0])
        write(values, 1, 3, global_size=64, queue=queues[1])
        read(values, total, 2, 3, global_size=64, queue=queues[2])
    assert not findings(queues)


def test_queues_may_share_reads_and_atomics(queues):
    values, total = arrays(queues[0])
    for queue in queues:
        read(values, total, 0, 1, global_size=64, queue=queue)
    assert not findings(queues)


@pytest.mark.parametrize("start", [63, 64])
def test_a_copy_or_a_fill_and_a_kernel(queues, start):
    (values, _), (spare, _) = arrays(queues[0]), arrays(queues[0])
    for command in (lambda: queues[1].fill(values[start:], 2), lambda: queues[1].copy(spare[start:], values[start:])):
        write(values, 0, 1, global_size=64, queue=queues[0])
        command()
        found = findings(queues)
        assert lines(found)[1] == marked(write, "race") if start < 64 else not found


@pytest.mark.parametrize("budget", [0, history.MOST_UNREAD_BYTES])
def test_a_race_with_work_long_past(queues, monkeypatch, budget):
    monkeypatch.setattr(history, "MOST_UNREAD_BYTES", budget)
    values, total = arrays(queues[0])
    for first in range(0, 200, 10):
        write(values, first, 1, global_size=10, queue=queues[0])
    read(values, total, 5, 1, global_size=1, queue=queues[1])
    assert lines(findings(queues)) == [marked(read, "race"), marked(write, "race")]


def test_a_graph_of_two_queues(queues):
    first, second, _ = queues
    values, total = arrays(first)
    with first.record() as graph:
        write(values, 0, 1, global_size=64, queue=first)
    for waits in (True, False):
        event = graph.run()
        read(values, total, 0, 1, global_size=64, queue=second, wait_for=[event] * waits)
        assert len(findings(queues)) == (not waits)


def ready_to_overlap(queues):
    """An array that each queue has written, so that nothing is left to load while a kernel spins."""
    values, _ = arrays(queues[0])
    for queue in queues:
        write(values, 0, 1, global_size=64, queue=queue).wait()
    if not overlaps(queues[0].device):
        pytest.skip("the device's queues do not overlap")
    return values


def test_a_launch_does_not_wait_for_the_queue_that_it_may_race_with(queues):
    values = ready_to_overlap(queues)
    with spinning(queues[0]) as spinner:
        spinner.start()
        for queue in queues[:2]:
            write(values, 0, 1, global_size=64, queue=queue)
    assert lines(findings(queues)) == [marked(write, "race")] * 2


def test_nothing_waits_for_ever_for_a_kernel_that_waits_for_the_host(queues, monkeypatch):
    monkeypatch.setattr(history, "MOST_UNREAD_BYTES", 0)
    monkeypatch.setattr(history, "PATIENCE_SECONDS", 0.01)
    values = ready_to_overlap(queues)
    with spinning(queues[0]) as spinner:
        spinner.start()
        for queue in (queues[0], queues[0], queues[1]):
            write(values, 0, 1, global_size=64, queue=queue)
        queues[1].wait()
    assert lines(findings(queues)) == [marked(write, "race")] * 2


@pytest.mark.parametrize("waits", [False, True])
def test_a_free_in_the_order_of_a_queue(queues, waits):
    values, total = arrays(queues[0])
    event = read(values, total, 0, 1, global_size=64, queue=queues[0])
    queues[1].submit(Release(values), [event] * waits)
    values.free()
    found = [(finding.kind, {finding.locations[0].line}) for finding in findings(queues)]
    assert found == [("use-after-free", marked(read, "race"))] * (not waits)
