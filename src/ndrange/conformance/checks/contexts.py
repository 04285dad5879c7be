"""Contexts, on one device and on several."""

from __future__ import annotations

from collections.abc import Callable

import ndrange as nd
from ndrange.conformance.harness import check, raises
from ndrange.conformance.tools import add, bump, counters, holds, other_device


@check("contexts")
def memory_of_another_context_is_refused(queue: nd.Queue) -> None:
    ours = counters(queue)
    with nd.Context(queue.device) as context:
        theirs = counters(context.default_queue())
        uses: list[Callable[[], object]] = [
            lambda: queue.fill(theirs, 1),
            lambda: queue.fill(theirs[::2], 1),
            lambda: queue.copy(theirs, ours),
            lambda: queue.copy(ours, theirs),
            lambda: queue.prefetch(theirs),
            lambda: add(ours, theirs, global_size=4, queue=queue),
            lambda: nd.Array.from_native(theirs.ptr, 4, queue=queue),
        ]
        for use in uses:
            with raises(ValueError, "another context"):
                use()
        assert holds(ours, 0) and holds(theirs, 0) and holds(nd.asarray(theirs, queue=queue), 0)


@check("contexts")
def a_closed_context_is_refused(queue: nd.Queue) -> None:
    with nd.Context(queue.device) as context:
        inner = nd.Queue(context=context)
        x = counters(inner)
        for _ in range(3):
            bump(x)
    context.close()
    uses: list[Callable[[], object]] = [x.numpy, inner.wait, lambda: bump(x), lambda: nd.Queue(context=context)]
    for use in uses:
        with raises(ValueError, "closed"):
            use()


@check("contexts")
def bad_contexts_are_refused(queue: nd.Queue) -> None:
    with raises(ValueError, "at least one device"):
        nd.Context([])
    with raises(ValueError, "not a device of"):
        nd.Queue(other_device(queue.device), context=queue.context)
    with raises(ValueError, "unknown sanitizer"):
        nd.Context(queue.device, sanitize="adress")


@check("contexts over several devices")
def kernels_use_what_their_device_can_access(queue: nd.Queue) -> None:
    with nd.Context([queue.device, other_device(queue.device)]) as context:
        for owner, user in (context.devices, context.devices[::-1]):
            for kind in owner.properties.memory_kinds:
                x, launcher = counters(context.default_queue(owner), kind=kind), context.default_queue(user)
                launcher.copy(counters(launcher), x, wait_for=[x.queue.mark()]).wait()
                for _ in range(3):
                    bump(counters(launcher))
                if user.can_access(owner, kind):
                    bump(x, queue=launcher)
                    assert holds(x, 1)
                else:
                    with raises(ValueError, "the array is on"):
                        bump(x, queue=launcher)
