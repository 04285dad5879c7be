"""Ctrl-C wherever the main thread is, and runaway recursion."""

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


def test_nor_for_those_of_a_device_that_cannot_stop_them(run_script):
    script = """
    from ndrange.adapters.cpu.stream import CpuStream
    CpuStream.stop = CpuStream.resume = lambda stream: None
    spinner.start().add_callback(print)
    queue.host_task(int)
    raise KeyboardInterrupt
    """
    assert run_script(PRESSING + script).stderr.endswith("KeyboardInterrupt\n")


def test_ctrl_c_stops_a_cooperative_launch_at_its_barrier(run_script):
    script = """
    @nd.kernel
    def meet(words):
        while True:
            words[1] = 1
            nd.grid_barrier()

    try:
        press_when(lambda: spinner.words[1])
        meet(spinner.flag, num_groups=3, local_size=4, cooperative=True).wait()
    except KeyboardInterrupt:
        bump(x)
        print(x.numpy())
    """
    assert run_script(PRESSING + script).stdout == "[1 1 1 1]\n"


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


def test_ctrl_c_after_any_call_leaves_the_queues_usable(run_script):
    """Python raises it when a call starts or a built-in one returns, which is when a profiler is told."""
    script = """
    import itertools, sys
    from ndrange.conformance.tools import add, holds
    host = np.zeros(1 << 16, np.int32)

    def work():
        y = counters(queue, 1 << 14)
        event = bump(y, queue=other, wait_for=[bump(y)])
        queue.host_task(int, wait_for=[event])
        add(host, host, global_size=len(host), queue=queue, wait_for=[event])
        assert holds(y, 2)

    def strike(frame, event, _):
        if event in ("call", "c_return") and frame.f_code.co_filename.endswith(FILES) and next(calls) == moment:
            raise KeyboardInterrupt

    FILES = ("channel.py", "position.py", "queue.py", "resource.py", "stream.py")
    sys.unraisablehook = id
    work(), work(), work()
    for moment in itertools.count():
        calls = itertools.count()
        try:
            sys.setprofile(strike)
            work()
        except KeyboardInterrupt:
            pass
        sys.setprofile(None)
        work()
        if next(calls) < moment:
            break
    print(moment > 100)
    """
    result = run_script(PRESSING + script)
    assert result.stdout == "True\n", result.stderr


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


def test_a_recursion_does_not_use_the_callers_stack(run_script):
    result = run_script("""
        import threading

        source = '''
            int depth(int n) { volatile int kept[4]; kept[n & 3] = 1; return n ? depth(n - 1) + kept[n & 3] : 0; }
            kernel void k(global int *x) { x[1] = depth(x[0]); }'''
        kernel, x = nd.Program.from_source(source).kernel("k"), np.array([30_000, 0], np.int32)
        threading.stack_size(256 << 10)
        (thread := threading.Thread(target=lambda: [kernel(x, global_size=1) for _ in range(3)])).start()
        thread.join()
        print(x[1])
    """)
    assert result.stdout == "30000\n", result.stderr


def test_a_thread_that_cannot_start_is_a_lack_of_memory(cpu, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    with monkeypatch.context() as patch, pytest.raises(nd.OutOfMemoryError):
        patch.setattr("threading.Thread.start", refuse)
        cpu.host_task(int)
    cpu.host_task(int).wait()
