"""Random chains of work, from several threads, over shared queues and one pool."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import ndrange as nd
from ndrange.conformance.tools import add, bump, holds


def run_chain(rng, queues):
    size, value, queue = rng.choice([4, 4096, 1 << 16]), rng.randrange(1000), rng.choice(queues)
    x = nd.empty(size, np.int32, queue=rng.choice(queues))
    event = queue.fill(x, value)
    for step in rng.choices(["launch", "copy", "task", "gate", "numpy"], [4, 2, 1, 1, 1], k=rng.randrange(12)):
        previous, queue = queue, rng.choice([queue, queue, *queues])
        wait_for = () if queue is previous else (event,)
        if step == "launch":
            event, value = bump(x, queue=queue, wait_for=wait_for), value + 1
        elif step == "copy":
            source, x = x, nd.empty(size, np.int32, queue=queue)
            event = queue.copy(x, source, wait_for=wait_for)
            source.free()
        elif step == "task":
            event = queue.host_task(lambda x=x, queue=queue: bump(x, 2, queue=queue), wait_for=wait_for)
            value += 2
            event.wait()  # the array may be freed next
        elif step == "gate":
            with nd.UserEvent() as gate:
                event = queue.mark(wait_for=[gate, *wait_for])
        else:
            out = np.zeros(size, np.int32)
            event = add(out, x, 0, global_size=size, queue=queue, wait_for=wait_for)
            assert (out == value).all()
    assert rng.random() < 0.5 or holds(x, value)  # the others are dropped while they are in use


def test_chains_keep_their_order(device):
    queues, interval = [nd.Queue(device) for _ in range(3)], sys.getswitchinterval()

    def work(seed):
        rng = random.Random(seed)
        for _ in range(40):
            run_chain(rng, queues)

    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(6) as threads:
            list(threads.map(work, range(6)))
    finally:
        sys.setswitchinterval(interval)
