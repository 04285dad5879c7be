"""The CPU's pool, and the runtime under threads and signals."""

import numpy as np
import pytest

import ndrange as nd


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


def test_ctrl_c_stops_queued_kernels_in_a_wait(run_script):
    result = run_script("""
        import os, signal, threading, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        from ndrange.conformance.tools import Spinner, bump, counters

        def press():
            while not spinner.words[1]:
                time.sleep(0.001)
            time.sleep(0.05)
            os.kill(os.getpid(), signal.SIGINT)

        queue = nd.Queue()
        spinner, x = Spinner(queue), counters(queue)
        spinner.start(), spinner.start()
        try:
            threading.Thread(target=press, daemon=True).start()
            queue.wait()
        except KeyboardInterrupt:
            bump(x)
            print(x.numpy())
    """)
    assert (result.stdout, result.returncode) == ("[1 1 1 1]\n", 0), result.stderr


def test_parts_and_queues_share_many_workers(run_script):
    source = """
        import random, time
        from concurrent.futures import ThreadPoolExecutor
        from ndrange.conformance.tools import bump, counters, holds

        def work(device):
            rng, queues = random.Random(device.name), [nd.Queue(device), nd.Queue(device)]
            x = counters(queues[0], 1 << 17)
            event = queues[0].mark()
            for step in range(300):
                event = bump(x, queue=rng.choice(queues), wait_for=[event])
                if rng.random() < 0.1:
                    rng.choice([event.wait, lambda: time.sleep(0.003)])()
            while not event.done:
                time.sleep(0.001)
            return holds(x, 300)

        cpu = nd.Queue().device
        with ThreadPoolExecutor(4) as threads:
            assert all(threads.map(work, [cpu, *cpu.partition(counts=[1, 3, 4])]))
    """
    result = run_script(source, NDRANGE_NUM_THREADS="8")
    assert result.returncode == 0, result.stderr


def test_eight_threads_race_through_a_cold_start(run_script, tmp_path):
    source = """
        import sys, threading
        from concurrent.futures import ThreadPoolExecutor

        def increment(x):
            x[nd.global_id(0)] += 1

        def work(number):
            gate.wait()
            x = nd.zeros(5000 + number, np.int32, queue=nd.Queue() if number % 2 else None)
            kernel = kernels.setdefault(number % 3, nd.kernel(increment))
            for _ in range(50):
                kernel(x, global_size=len(x))
            return np.unique(x.numpy()).tolist()

        gate, kernels = threading.Barrier(8), {}
        sys.setswitchinterval(1e-4)
        with ThreadPoolExecutor(8) as threads:
            assert list(threads.map(work, range(8))) == [[50]] * 8
    """
    result = run_script(source, NDRANGE_CACHE_DIR=str(tmp_path), NDRANGE_VERIFY="")
    assert result.returncode == 0, result.stderr


def test_the_program_may_end_while_threads_launch_and_work_is_queued(run_script, device):
    source = """
        import threading
        from ndrange.conformance.tools import bump, counters

        def launch_for_ever(queue):
            while True:
                bump(counters(queue, 1 << 18)).wait()
                running.release()

        running = threading.Semaphore(0)
        for _ in range(2):
            threading.Thread(target=launch_for_ever, args=[nd.Queue()], daemon=True).start()
        for _ in range(20):
            running.acquire()
            bump(counters(nd.default_queue(), 1 << 20))
    """
    result = run_script(source, NDRANGE_DEVICE=device.name)
    assert (result.returncode, result.stderr) == (0, "")


def test_the_programs_end_finishes_tasks_and_callbacks(run_script, device):
    source = """
        gate = nd.UserEvent()
        queue = nd.Queue()
        queue.host_task(print, "task", wait_for=[gate]).add_callback(lambda event: print("callback"))
        queue.host_task(int, "many")
    """
    result = run_script(source, NDRANGE_DEVICE=device.name)
    assert result.stdout == "task\ncallback\n"
    assert "nothing waited for work that failed" in result.stderr


def test_the_pool_starts_only_once_there_is_work_to_pay_for_it(run_script):
    done = run_script("""
        @nd.kernel
        def set_ones(x):
            if nd.global_id(0) < len(x):
                x[nd.global_id(0)] = 1

        x, queue = np.zeros(1024, np.int32), nd.Queue()
        for items in (1 << 18, 1 << 29):
            set_ones(x, global_size=items, queue=queue).wait()
            print(x.sum(), queue.device.adapter._pool.started)
    """)
    assert done.stdout == "1024 False\n1024 True\n", done.stderr
