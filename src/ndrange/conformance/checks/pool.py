"""The pool, and allocation in a queue's order."""

from __future__ import annotations

import numpy as np

import ndrange as nd
from ndrange.conformance.harness import check
from ndrange.conformance.tools import add, bump, counters, holds, overlaps, plain_context, sibling, spinning


@check("memory pool")
def freed_memory_is_reused_until_it_is_trimmed(queue: nd.Queue) -> None:
    with plain_context(queue.device) as context:
        pool, own = context.pool, context.default_queue()
        addresses = {counters(own, 1000).ptr for _ in range(10)}
        assert len(addresses) == 1 and 4000 <= pool.idle_bytes == pool.reserved_bytes <= 4500
        pool.trim()
        assert pool.idle_bytes == pool.reserved_bytes == 0


@check("memory pool")
def the_pool_keeps_to_its_limit(queue: nd.Queue) -> None:
    with plain_context(queue.device) as context:
        context.pool.limit = 1 << 16
        for size in range(100, 40_000, 1000):
            counters(context.default_queue(), size)
        context.default_queue().wait()
        assert context.pool.reserved_bytes <= 1 << 16


@check("memory pool")
def a_loop_that_never_waits_takes_bounded_memory(queue: nd.Queue) -> None:
    with plain_context(queue.device) as context:
        context.pool.limit = 1 << 20
        for _ in range(20):
            bump(counters(context.default_queue(), 1 << 20))
            assert context.pool.reserved_bytes <= 8 << 20


@check("queue-ordered allocation")
def memory_in_use_is_not_given_to_another_queue(queue: nd.Queue) -> None:
    other, out = sibling(queue), counters(queue, 1 << 16)
    for _ in range(4):
        source = nd.full(len(out), 5, np.int32, queue=queue)
        for _ in range(10):
            add(out, source, global_size=len(out))
        source.free()
        nd.full(len(out), -1, np.int32, queue=other)
        assert holds(out, 6)


@check("queue-ordered allocation", needs=overlaps, refused=False)
def freeing_and_allocating_do_not_wait(queue: nd.Queue) -> None:
    with plain_context(queue.device) as context:
        own, other = context.default_queue(), nd.Queue(context=context)
        x = counters(own, 1000)
        address = x.ptr
        with spinning(own) as spinner:
            spinner.start()
            own.fill(x, 1)
            x.free()
            elsewhere, again = nd.empty(1000, np.int32, queue=other), nd.empty(1000, np.int32, queue=own)
            assert again.ptr == address != elsewhere.ptr
            # A third party must follow the work of the memory's previous life.
            assert not other.fill(again, 2).done
        assert holds(again, 2)
