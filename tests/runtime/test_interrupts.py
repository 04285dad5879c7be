"""Ctrl-C wherever the main thread is, runaway recursion, and a fork in the middle of a compile."""

import numpy as np
import pytest

import ndrange as nd

PRESSING = """
    import os, signal, threading, time
    signal.signal(signal.SIGINT, signal.default_int_handler)
    from ndrange.conformance.tools import Spinner, bump, counters

    def press_when(has_begun):
        def press():
            while not has_begun():
                time.sleep(0.001)
            time.sleep(0.1)
            os.kill(os.getpid(), signal.SIGINT)
        threading.Thread(target=press, daemon=True).start()

    queue, other = nd.Queue(), nd.Queue()
    spinner, x = Spinner(queue), counters(queue)
"""


def test_ctrl_c_stops_kernels_that_a_queues_own_thread_waits_for(run_script):
    script = """
    def behind_a_task():
        spinner.start(), queue.host_task(int), spinner.start()
        queue.wait()

    def in_a_blocking_call():
        spinner.start(), queue.host_task(int)
        queue.copy(np.zeros(4, x.dtype), x)

    def on_another_queue():
        other.mark(wait_for=[spinner.start()])
        other.wait()

    for wait in (behind_a_task, in_a_blocking_call, on_another_queue):
        spinner.words[:] = 0
        try:
            press_when(lambda: spinner.words[1])
            wait()
        except KeyboardInterrupt:
            bump(x)
            print(x.numpy())
    """
    result = run_script(PRESSING + script)
    assert (result.stdout, result.returncode) == ("[1 1 1 1]\n[2 2 2 2]\n[3 3 3 3]\n", 0), result.stderr


def test_a_program_that_ctrl_c_ends_does_not_wait_for_its_kernels(run_script):
    script = """
    spinner.start().add_callback(print)
    press_when(lambda: spinner.words[1])
    time.sleep(40)
    """
    assert run_script(PRESSING + script).stderr.endswith("KeyboardInterrupt\n")


def test_ctrl_c_stops_a_recursion_without_loops(run_script):
    script = """
    source = '''
        long count(long n) { return n < 2 ? n : count(n - 1) + count(n - 2); }
        kernel void k(volatile global long *x) { x[0] = 1; x[0] = count(x[1]); }'''
    words = np.array([0, 90])
    try:
        press_when(lambda: words[0])
        nd.Program.from_source(source).kernel("k")(words, global_size=1)
    except KeyboardInterrupt:
        print("stopped")
    """
    assert run_script(PRESSING + script).stdout == "stopped\n"


def test_a_recursion_past_the_stack_is_a_fault(cpu):
    source = """
        int depth(int n) { volatile int kept[WORDS]; kept[n & 3] = 1; return n ? depth(n - 1) + kept[n & 3] : 0; }
        kernel void k(global int *x) { x[1] = depth(x[0]); }"""
    kernel = nd.Program.from_source(source, options="-DWORDS=4").kernel("k")
    with pytest.raises(nd.KernelError, match="the recursion is too deep"):
        kernel(np.array([2**30, 0], np.int32), global_size=1, queue=cpu)
    kernel(x := np.array([10_000, 0], np.int32), global_size=1, queue=cpu)
    assert x[1] == 10_000
    with pytest.raises(nd.CompileError, match="over 1 MiB of variables"):
        nd.Program.from_source(source, options="-DWORDS=4000000").build(device="cpu")


def test_a_fork_compiles_although_another_thread_was_compiling(run_script):
    result = run_script("""
        import os, signal, threading, time
        from llvmlite.binding import ffi
        from ndrange.compiler.cached import Unit

        def put(value):
            x = np.zeros(1, np.int64)
            nd.Program.from_source("kernel void k(global long *x) { *x = %d; }" % value).kernel("k")(x, global_size=1)
            return x[0] == value

        def dawdle(unit, name):
            Unit.traits = traits
            with ffi.lib._lock:
                inside.set()
                time.sleep(0.2)
            forked.wait()
            return traits(unit, name)

        put(1)
        inside, forked, traits, Unit.traits = threading.Event(), threading.Event(), Unit.traits, dawdle
        threading.Thread(target=put, args=[2]).start()
        inside.wait()
        if not os.fork():
            signal.alarm(30)
            os._exit(0 if put(time.time_ns()) else 1)
        forked.set()
        print(os.wait()[1])
    """)
    assert result.stdout == "0\n", result.stderr


def test_a_thread_that_cannot_start_is_a_lack_of_memory(cpu, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    with monkeypatch.context() as patch, pytest.raises(nd.OutOfMemoryError):
        patch.setattr("threading.Thread.start", refuse)
        cpu.host_task(int)
    cpu.host_task(int).wait()
