"""Long runs, large sizes, and the end of memory."""

import gc
import sys
from pathlib import Path

import numpy as np
import pytest

import ndrange as nd
from ndrange.conformance.tools import add, bump, counters, holds


def growth(step, count):
    """In Python's blocks, over `count` steps that follow as many others."""
    sizes = []
    for _ in range(2):
        for _ in range(count):
            step()
        gc.collect()
        sizes.append(sys.getallocatedblocks())
    return sizes[1] - sizes[0]


def test_launches_that_nobody_waits_for_keep_nothing(queue):
    x, other, latest = counters(queue), nd.Queue(queue.device), [queue.mark()]

    def alternate():
        for each in (other, queue):
            latest[0] = bump(x, queue=each, wait_for=latest)
        latest[0].wait()

    assert growth(lambda: add(x, x, global_size=4), 20_000) < 200
    assert growth(lambda: add(nd.empty(4, np.int32, queue=queue), x, global_size=4), 5000) < 200
    latest[0] = queue.mark()
    assert growth(alternate, 500) < 200
    assert holds(x, 42_000)


def test_programs_that_are_dropped_keep_nothing(cpu):
    def step():
        kernel = nd.Program.from_source("kernel void k(global int *x) { *x += 1; }").kernel("k")
        for _ in range(3):
            kernel(x, global_size=1)
        cpu.wait()
        code.append(Path("/proc/self/maps").read_text().count(" r-xp 00000000 00:00 "))

    x, code = counters(cpu, 1), []
    assert growth(step, 130) < 130
    assert code[-1] <= code[129] + 2 and holds(x, 780)


def test_a_launch_of_more_items_than_32_bits_count(queue):
    @nd.kernel
    def note(out):
        if nd.global_id(0) & (2**30 - 1) == 5:
            out[nd.global_id(0) >> 30] += nd.global_id(0)

    note(out := np.zeros(6, np.int64), global_size=2**32 + 256, queue=queue)
    assert out.tolist() == [5 + (n << 30) for n in range(5)] + [0]


def test_an_array_of_more_bytes_than_32_bits_count(queue):
    """Few of its pages are touched, so it costs the host little."""
    try:
        x = nd.empty(2**32 + 64, np.uint8, queue=queue)
    except nd.OutOfMemoryError as error:
        pytest.skip(str(error))
    for start in (0, 2**31 - 32, 2**32 - 32):
        x[start : start + 64] = start % 251
        add(x, x, global_size=64, global_offset=start)
    assert x[:: 2**31].numpy().tolist() == [1, (2**31 - 32) % 251 + 1, (2**32 - 32) % 251 + 1]
    with pytest.raises(nd.KernelError) as caught:
        add(x, x, global_size=1, global_offset=len(x)).wait()
    assert caught.value.index == (len(x),)


def test_exhausted_memory_is_an_error_after_which_all_works(run_script):
    result = run_script("""
        import contextlib, resource
        from ndrange.conformance.tools import bump, counters, holds

        x = counters(nd.default_queue(), 1 << 20)
        bump(x).wait()
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + (1 << 30), resource.RLIM_INFINITY))
        for make in (lambda: nd.empty(1 << 24, np.uint8), nd.Queue):  # the queues need what the pool then keeps
            kept = []
            with contextlib.suppress(nd.OutOfMemoryError):
                while True:
                    kept.append(make())
            print(len(kept) > 10)
        del kept
        bump(y := counters(nd.Queue(), 1 << 22))
        print(holds(y, 1))
    """)
    assert result.stdout == "True\n" * 3, result.stderr
