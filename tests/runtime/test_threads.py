"""The CPU's pool, and the runtime under threads, signals and forks."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ndrange as nd


@nd.kernel
def increment(x):
    x[nd.global_id(0)] += 1


@pytest.mark.parametrize("shared", [True, False])
def test_eight_threads(queue, shared):
    def work(number):
        own = queue if shared else nd.Queue(queue.device)
        x = nd.zeros(1 + number * 30_000, np.int32, queue=own)
        for _ in range(100):
            increment(x, global_size=len(x))
        return np.unique(x.numpy()).tolist()

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(work, range(8))) == [[100]] * 8


def test_a_fault_goes_to_the_thread_that_waits_in_its_launch(queue):
    def work(number):
        x, faults = np.zeros(50_000, np.int32), 0
        for _ in range(30):
            try:
                increment(x, global_size=len(x) + number % 2, queue=queue)
            except nd.KernelError:
                faults += 1
        return faults if number % 2 else (faults, int(x.min()))

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, range(4))) == [(0, 30), 30] * 2


def test_a_group_may_wait_for_an_earlier_one(cpu):
    @nd.kernel
    def chain(totals):
        group = nd.group_id(0)
        if nd.local_id(0) == 0:
            before = 0
            while group > 0 and before == 0:
                before = nd.atomic.load(totals, group - 1, order="acquire")
            nd.atomic.store(totals, group, before + 1, order="release")

    totals = np.zeros(300, np.int32)
    chain(totals, num_groups=300, local_size=32, queue=cpu)
    assert totals.tolist() == list(range(1, 301))


def test_private_arrays_larger_than_a_stack(cpu):
    @nd.kernel
    def deep(out):
        table = nd.private_array(3_000_000, np.int32)
        for i in range(len(table)):
            table[i] = i
        out[0] = table[out[0]]

    out = np.array([2_999_999])
    deep(out, global_size=1, queue=cpu)
    assert out[0] == 2_999_999


@pytest.mark.parametrize("size", [1, 100_000])
def test_ctrl_c_stops_an_endless_kernel(run_script, size):
    result = run_script(f"""
        import os, signal, threading, time
        signal.signal(signal.SIGINT, signal.default_int_handler)

        @nd.kernel
        def spin(state):
            nd.atomic.store(state, 1, 1)
            while nd.atomic.load(state, 0) == 0:
                pass

        def press(state):
            while not state[1]:
                time.sleep(0.001)
            os.kill(os.getpid(), signal.SIGINT)

        for _ in range(3):
            state = np.zeros(2, np.int32)
            threading.Thread(target=press, args=[state], daemon=True).start()
            try:
                spin(state, global_size={size})
            except KeyboardInterrupt:
                state[:] = 1, 0
                spin(state, global_size={size})
                print(state[1])
    """)
    assert (result.stdout, result.returncode) == ("1\n" * 3, 0), result.stderr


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


def test_each_item_runs_once_however_the_threads_share_them(run_script):
    source = """
        @nd.kernel
        def even(x):
            x[nd.global_id(0)] += 1

        @nd.kernel
        def uneven(x):
            for _ in range(nd.global_id(0) % 3):
                x[nd.global_id(0)] += 1

        for size in np.random.default_rng(0).integers(1, 2 ** np.arange(1, 22).repeat(3), endpoint=True).tolist():
            x = np.zeros(size, np.int32)
            even(x, global_size=size)
            uneven(x, global_size=size)
            assert np.array_equal(x, 1 + np.arange(size) % 3), size
    """
    result = run_script(source, NDRANGE_NUM_THREADS="70")
    assert result.returncode == 0, result.stderr


def test_a_programs_own_handler_gets_the_first_ctrl_c_and_whole_results(run_script):
    result = run_script("""
        import os, signal, threading, time
        signal.signal(signal.SIGINT, lambda *_: print("handled"))

        @nd.kernel
        def spin(state):
            nd.atomic.store(state, 1, 1)
            while nd.atomic.load(state, 0) == 0:
                pass
            state[2] = 7

        def press_then_release():
            while not state[1]:
                time.sleep(0.001)
            signal.pthread_kill(threading.get_ident(), signal.SIGINT)
            state[0] = 1

        state = np.zeros(3, np.int32)
        threading.Thread(target=press_then_release, daemon=True).start()
        spin(state, global_size=1)
        print(state[2])
    """)
    assert result.stdout == "handled\n7\n", result.stderr
