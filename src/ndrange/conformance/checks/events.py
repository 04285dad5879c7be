"""Events: wait lists, status, times and callbacks."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable

import ndrange as nd
from ndrange.conformance.harness import check, raises
from ndrange.conformance.tools import (
    PATIENCE,
    add,
    bump,
    counters,
    holds,
    other_device,
    overlaps,
    plain_context,
    sibling,
    spinning,
)


@check("wait lists")
def events_order_queues(queue: nd.Queue) -> None:
    x, queues = counters(queue, 1 << 16), (queue, sibling(queue), sibling(queue))
    event = queue.mark()
    for step in range(30):
        event = bump(x, queue=queues[step % 3], wait_for=[event])
    assert event.queue is queues[2] and holds(x, 30)


@check("wait lists")
def arguments_bring_their_queues(queue: nd.Queue) -> None:
    x, out = counters(sibling(queue), 1 << 16), counters(queue, 1 << 16)
    for _ in range(20):
        bump(x)
    assert add(out, x, global_size=len(x)).queue is queue and holds(out, 21)


@check("wait lists")
def events_order_devices_without_blocking(queue: nd.Queue) -> None:
    other = nd.Queue(other_device(queue.device))
    for first, second in ((queue, other), (other, queue)):
        x, y = counters(first), counters(second)
        with nd.UserEvent() as gate:
            early = bump(x, wait_for=[gate])
            late = bump(y, wait_for=[early])
            assert late.status == "queued"
        late.wait()
        assert early.done and holds(x, 1) and holds(y, 1)


@check("wait lists", needs=overlaps, refused=False)
def waiting_for_a_running_kernel_does_not_block(queue: nd.Queue) -> None:
    for other in (sibling(queue), nd.Queue(other_device(queue.device))):
        x = counters(other)
        bump(x).wait()
        with spinning(queue) as spinner:
            assert not bump(x, wait_for=[spinner.start()]).done
        assert holds(x, 2)


@check("wait lists")
def bad_wait_lists_change_nothing(queue: nd.Queue) -> None:
    x = counters(queue)
    with queue.mark() as closed:
        pass
    closed.close()
    uses: list[Callable[[], object]] = [closed.wait, lambda: closed.done, lambda: bump(x, wait_for=[closed])]
    for use in uses:
        with raises(ValueError, "event is closed"):
            use()
    with raises(TypeError, "takes events"):
        bump(x, wait_for=[None])
    assert holds(x, 0)


@check("event status and user events")
def a_user_event_holds_a_queue(queue: nd.Queue) -> None:
    x, gate = counters(queue), nd.UserEvent()
    with gate:
        event = queue.fill(x, 5, wait_for=[gate])
        assert (gate.status, event.status, event.done) == ("queued", "queued", False)
        gate.complete()
        event.wait()
        assert (gate.status, event.status) == ("complete", "complete")
    bump(x, wait_for=[nd.UserEvent()])  # which nobody can complete
    assert holds(x, 6)


@check("event status and user events", needs=overlaps, refused=False)
def a_mark_is_exact(queue: nd.Queue) -> None:
    with spinning(queue) as spinner:
        before = queue.mark()
        spinner.start()
        before.wait()
        assert before.done and not queue.mark().done


@check("profiling")
def times_are_in_order(queue: nd.Queue) -> None:
    with sibling(queue, profile=True) as timed:
        x, before = counters(timed, 1 << 20), time.perf_counter()
        first, second = bump(x), timed.host_task(time.sleep, 0.01)
        assert before <= first.submit_time <= first.start_time < first.end_time
        assert math.isclose(first.end_time - first.start_time, first.duration, abs_tol=1e-6)
        assert first.start_time < second.end_time and second.duration > 0.005
    with plain_context(queue.device) as context:
        if not context.default_queue().profile:  # a trace times every queue
            with raises(ValueError, "profile=True"):
                _ = context.default_queue().mark().duration


@check("callbacks")
def callbacks_follow_their_events(queue: nd.Queue) -> None:
    x, calls, called = counters(queue), list[tuple[nd.Event, bool]](), threading.Semaphore(0)

    def note(event: nd.Event) -> None:
        calls.append((event, event.done))
        called.release()

    with nd.UserEvent() as gate:
        early = bump(x)
        late = bump(x, wait_for=[gate])
        late.add_callback(note)
        early.add_callback(note)
        assert called.acquire(timeout=PATIENCE) and calls == [(early, True)]
    assert called.acquire(timeout=PATIENCE) and calls[1:] == [(late, True)]
    with raises(TypeError, "callable"):
        late.add_callback(None)  # type: ignore[arg-type]
