"""Child processes, whatever the parent's other threads were doing."""

import json

import pytest

# The child does what the thread was in the middle of, and then stays until the thread has ended.
FORK_WHILE_WORKING = """
    (thread := threading.Thread(target=work)).start()
    inside.wait()
    ended, end = os.pipe()
    if not os.fork():
        signal.alarm(30)
        work()
        os._exit(len(os.read(ended, 1)) - 1)
    thread.join()
    os.write(end, b".")
    print(os.wait()[1])
"""
PAUSE = """
    import os, signal, sys, threading, time
    inside = threading.Event()

    def pause_once():
        if not inside.is_set():
            inside.set()
            time.sleep(0.3)
"""
IMPORTING = """
    sys.addaudithook(lambda event, given: event == "import" and given[0] == "ndrange.runtime.pool" and pause_once())

    def work():
        assert not nd.zeros(4).numpy().any()
"""
STARTING_CLANG = """
    import subprocess
    start = subprocess._fork_exec
    subprocess._fork_exec = lambda *arguments: (pause_once(), start(*arguments))[1]

    def work():
        assert nd.Program.from_source(f"kernel void k{time.time_ns()}() {{}}").kernel_names
"""
HOLDING_A_LOCK = """
    from ndrange.runtime import pool

    def work():
        with pool._index_lock:
            pause_once()
"""


@pytest.mark.parametrize("work", [IMPORTING, STARTING_CLANG, HOLDING_A_LOCK], ids=["import", "clang", "lock"])
def test_a_fork_in_the_middle_of_another_threads_work(run_script, work):
    result = run_script(PAUSE + work + FORK_WHILE_WORKING)
    assert result.stdout == "0\n", result.stderr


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


def test_a_fork_gets_workers_of_its_own(run_script):
    source = """
        import os

        @nd.kernel
        def increment(x):
            x[nd.global_id(0)] += 1

        x = nd.zeros(1 << 20, np.int32)
        for _ in range(3):
            increment(x, global_size=len(x))
        if child := os.fork():
            os.waitpid(child, 0)
            print(np.unique(x.numpy()))
        else:
            for _ in range(3):
                increment(x, global_size=len(x))
            print(np.unique(x.numpy()), len(os.listdir("/proc/self/task")), flush=True)
    """
    result = run_script(source, NDRANGE_NUM_THREADS="5")
    assert result.stdout == "[6] 6\n[3]\n", result.stderr  # itself, four workers and the queue's driver


def test_a_child_hears_ctrl_c_although_the_parent_was_in_a_kernel(run_script):
    result = run_script("""
        import os, signal, threading, time
        from ndrange.conformance.tools import spin
        from ndrange.runtime.launcher.prebuild import prebuild
        prebuild.give_up()
        signal.signal(signal.SIGINT, signal.default_int_handler)

        def fork():
            while not flag[1]:
                time.sleep(0.001)
            if not os.fork():
                try:
                    signal.raise_signal(signal.SIGINT)
                    time.sleep(5)
                except KeyboardInterrupt:
                    os._exit(0)
                os._exit(1)
            print(os.wait()[1])
            flag[0] = 1

        flag = np.ones(2, np.int32)
        for _ in range(2):  # the next launch is a native one, which a fork does not wait for
            spin(flag, global_size=1)
        flag[:] = 0
        threading.Thread(target=fork).start()
        spin(flag, global_size=1)
    """)
    assert result.stdout == "0\n", result.stderr


def test_a_spawned_process_works_and_leaves_its_parents_trace_alone(run_script, device, tmp_path):
    source = """
        import multiprocessing

        def work(value):
            assert nd.full(4, value).numpy().tolist() == [value] * 4

        if __name__ == "__main__":
            work(1)
            nd.Queue().close()  # which writes the trace so far
            (child := multiprocessing.get_context("spawn").Process(target=work, args=[2])).start()
            child.join()
            print(child.exitcode, child.pid)
    """
    result = run_script(source, NDRANGE_DEVICE=device.name, NDRANGE_TRACE=str(tmp_path / "trace.json"))
    status, child = result.stdout.split()
    assert status == "0", result.stderr
    assert "fill" in [entry["name"] for entry in json.loads((tmp_path / "trace.json").read_text())]
    assert isinstance(json.loads((tmp_path / f"trace.{child}.json").read_text()), list)
