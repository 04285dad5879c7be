"""Advice and prefetching."""

from __future__ import annotations

import numpy as np

import ndrange as nd
from ndrange.conformance.harness import check, raises
from ndrange.conformance.tools import bump, counters, holds


@check("advice and prefetch accepted")
def no_hint_changes_a_result(queue: nd.Queue) -> None:
    for kind in queue.device.properties.memory_kinds:
        x = counters(queue, 5000, kind)
        for advice in nd.Advice:
            queue.advise(x, advice)
            queue.prefetch(x[100:], to_host=advice.value % 2 == 0)
            bump(x)
        queue.advise(x[:0], nd.Advice.READ_MOSTLY, nd.Advice.ACCESSED_BY_HOST).wait()
        queue.prefetch(x[:0]).wait()
        assert holds(x, len(nd.Advice))


@check("advice and prefetch accepted")
def numbers_are_not_advice(queue: nd.Queue) -> None:
    x = counters(queue)
    with raises(TypeError, "nd.Advice"):
        queue.advise(x, 0)  # type: ignore[arg-type]
    with raises(TypeError, "nd.Advice"):
        queue.advise(x)
    with raises(TypeError, "nd.Array"):
        queue.prefetch(np.zeros(4))
    x.free()
    with raises(ValueError, "freed"):
        queue.advise(x, nd.Advice.READ_MOSTLY)


@check("advice honoured", needs=lambda device: device.properties.advice, refused=False)
def the_device_tells_which_it_honours(queue: nd.Queue) -> None:
    honoured = set(filter(queue.device.honours, nd.Advice))
    assert honoured == {nd.Advice.DEFAULT, *queue.device.properties.advice}
    x = counters(queue, 1 << 16, "shared")
    queue.advise(x, *queue.device.properties.advice)
    bump(x)
    assert (np.asarray(x) == 1).all()
