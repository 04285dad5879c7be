"""The thread pool's native side, in the kernel language. Workers never touch a Python object.

Each worker has a mailbox. A caller posts its job to the idle ones, works on it too, and then withdraws it from those
that have not started, so a launch never waits for a thread to wake, and several callers can share the workers.

The tiles are cut into runs, from which threads take chunks in increasing order. A kernel with an unbounded loop has one
run: the earliest unfinished tile is then always running, so a group may wait for an earlier one. Any other kernel has
a run per thread, which each drains before it helps the others, and so finds the last launch's data in its own cache.

Each thread on a job has a seat, which is its part of the stream's scratch memory. A cooperative launch gets a crew:
new threads, one for each group. A crew of one does the caller's share of a recursive kernel, since nothing is known of
the caller's stack.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ndrange.adapters.protocol import COMMAND
from ndrange.language.primitives import address, field_pointer, host_call, host_symbol, op, pointer

SMALL_LAUNCH_NANOSECONDS = 3000.0  # less work than this is done sooner than it is shared
SHORTEST_CHUNK_NANOSECONDS = 1000.0
LONGEST_CHUNK_NANOSECONDS = 100_000.0
CHUNKS_PER_THREAD = 8  # of what remains
IDLE_YIELDS = 1000  # about a quarter of a millisecond
MAX_RUNS = 64
MAX_CREW = 256
RING = 1024  # the commands that a stream holds before a caller must wait
SIGINT, SIG_IGN = 2, 1
NO_THREADS = 1  # a status of `submit`

# A mailbox holds one of the first two, or a job's address, plus `TAKEN` once the worker has begun.
IDLE, ASLEEP, TAKEN = 0, 1, 2

WORKER = np.dtype([("mailbox", "i8"), ("wake_lock", "i8"), ("seat", "i8"), ("padding", "i8", 13)])

# A chore, such as a copy, is one call, even after a fault. Its tiles only tell how long it takes.
FUNCTION = np.dtype(
    [("cost", "f8"), *((name, "i8") for name in ("entry", "seat_bytes", "unbounded", "recursive", "chore"))]
)

RUN = np.dtype([("next_tile", "i8"), ("end", "i8"), ("padding", "i8", 14)])

# One per stream, since a stream runs one launch at a time.
JOB = np.dtype(
    [
        ("runs", RUN, MAX_RUNS),
        ("run_count", "i8"),
        ("next_seat", "i8"),
        ("entry", "i8"),
        ("block", "i8"),
        ("tiles", "i8"),
        ("scratch", "i8"),
        ("seat_bytes", "i8"),
        ("shares", "i8"),
        ("shortest", "i8"),
        ("longest", "i8"),
        ("control", "i8"),
        ("report", "i8"),
        ("first_worker", "i8"),
        ("threads", "i8"),
        ("crew", "i8", MAX_CREW),
        # The rest is for `ring`.
        ("submitted", "i8"),
        ("done", "i8"),
        ("failure", "i8"),
        ("turn", "i8"),
        ("driver", "i8"),
        ("driver_state", "i8"),
        ("wake_lock", "i8"),
        ("closing", "i8"),
        ("ring", "i8", RING),
    ]
)

# Threads start in some of these. The others would be inlined at each call, and take several times as long to compile.
CALLED_BY_ADDRESS = ("serve_once", "drive", "run", "run_tiles", "reach", "finish", "submit")

# The one instance is the symbol `ndrange_pool`. A `struct sigaction` starts with its handler.
POOL = np.dtype(
    [
        ("workers", "i8"),
        ("worker_count", "i8"),
        *((name, "i8") for name in CALLED_BY_ADDRESS),
        ("main_thread", "i8"),
        ("get_handler", "i8"),  # a Python callable that returns the handler of SIGINT
        ("default_handler", "i8"),
        ("interruptible", "i8"),  # the main thread's job
        ("interrupts", "i8"),
        ("patience", "i8"),  # how many interrupts it takes to stop the job
        ("thread_attributes", "i8", 16),
        ("our_action", "i8", 32),
        ("their_action", "i8", 32),
    ]
)


def pool_state() -> Any:
    return pointer(host_symbol("ndrange_pool"), POOL)[0]


def load(place: Any) -> Any:
    return op("atomic_load", place, dtype=place.dtype, order="acquire", scope="system")


def store(place: Any, value: Any) -> None:
    op("atomic_store", place, value, order="release", scope="system")


def _add(place: Any, value: Any) -> Any:
    return op("atomic_update", place, np.int64(value), update="add", order="acq_rel", scope="system")


def replace(place: Any, expected: Any, new: Any) -> Any:
    return op("atomic_cas", place, np.int64(expected), np.int64(new), order="acq_rel", scope="system") == expected


def _stop_flag(job: Any) -> Any:
    return pointer(job.control, np.int32)


def run_tiles(job_address: Any, seat: Any) -> None:
    """Take chunks until none is left. They shrink towards the end, so that the threads finish together."""
    job = pointer(job_address, JOB)[0]
    scratch = job.scratch + seat * job.seat_bytes
    for turn in range(job.run_count):
        run = job.runs[(seat + turn) % job.run_count]
        counter = field_pointer(run, "next_tile")
        while (left := run.end - load(counter)) > 0 and load(_stop_flag(job)) == 0:
            count = min(max(left // job.shares, job.shortest), job.longest)
            first = _add(counter, count)
            if first < run.end:
                host_call(job.entry, None, job.block, first, min(first + count, run.end), scratch)


def serve(worker_address: Any) -> Any:
    """A worker's life."""
    worker = pointer(worker_address, WORKER)[0]
    mailbox = field_pointer(worker, "mailbox")
    yields = 0
    while worker_address != 0:
        mail = load(mailbox)
        if mail != IDLE:
            if replace(mailbox, mail, mail + TAKEN):
                host_call(pool_state().run_tiles, None, mail, worker.seat - pointer(mail, JOB)[0].first_worker)
                store(mailbox, np.int64(IDLE))
            yields = 0
        elif yields < IDLE_YIELDS:
            host_call("sched_yield", np.int32)
            yields += 1
        elif replace(mailbox, IDLE, ASLEEP):
            host_call("PyThread_acquire_lock", np.int32, worker.wake_lock, np.int32(1))
            yields = 0
    return 0


def serve_once(job_address: Any) -> Any:
    """The life of a member of a crew."""
    job = pointer(job_address, JOB)[0]
    host_call(pool_state().run_tiles, None, job_address, _add(field_pointer(job, "next_seat"), 1))
    return 0


def _run_with_workers(job_address: Any, wanted: Any, recursive: Any) -> None:
    pool, job = pool_state(), pointer(job_address, JOB)[0]
    workers = pointer(pool.workers, WORKER) + job.first_worker
    asked = 0
    while wanted > 0 and asked < min(job.threads - 1, pool.worker_count - job.first_worker):
        mailbox = field_pointer(workers[asked], "mailbox")
        state = load(mailbox)
        if state <= ASLEEP and replace(mailbox, state, job_address):
            wanted -= 1
            if state == ASLEEP:
                host_call("PyThread_release_lock", None, workers[asked].wake_lock)
        asked += 1
    if recursive:
        _run_with_crew(job_address, 1)
    else:
        host_call(pool.run_tiles, None, job_address, 0)
    for index in range(asked):
        mailbox = field_pointer(workers[index], "mailbox")
        replace(mailbox, job_address, IDLE)
        polls = 0
        while load(mailbox) == job_address + TAKEN:
            polls += 1
            if polls > 20 * IDLE_YIELDS:
                host_call("usleep", np.int32, np.int32(50))
            elif polls > IDLE_YIELDS:
                host_call("sched_yield", np.int32)


def start_thread(thread: Any, function: Any, argument: Any) -> Any:
    attributes = address(field_pointer(pool_state(), "thread_attributes"))
    return host_call("pthread_create", np.int32, address(thread), attributes, function, argument) == 0


def _run_with_crew(job_address: Any, size: Any) -> None:
    job = pointer(job_address, JOB)[0]
    crew = field_pointer(job, "crew")
    started = 0
    while started < size:
        if not start_thread(crew + started, pool_state().serve_once, job_address):
            store(field_pointer(job, "failure"), np.int64(NO_THREADS))
            store(_stop_flag(job), np.int32(1))
            break
        started += 1
    for index in range(started):
        host_call("pthread_join", np.int32, crew[index], 0)


def on_interrupt(signal: Any) -> None:
    """Only the main thread acts, since another could set `stop` after the launch has ended."""
    pool = pool_state()
    if host_call("PyThread_get_thread_ident", np.int64) != pool.main_thread:
        host_call("pthread_kill", np.int32, pool.main_thread, np.int32(SIGINT))
    elif _add(field_pointer(pool, "interrupts"), 1) + 1 >= pool.patience and pool.their_action[0] != SIG_IGN:
        store(_stop_flag(pointer(pool.interruptible, JOB)[0]), np.int32(1))


def catch_interrupts(job_address: Any) -> None:
    """Python sees a signal only between bytecodes, and the main thread may be deep in a kernel."""
    pool = pool_state()
    handler = host_call("PyObject_CallNoArgs", np.int64, pool.get_handler)
    host_call("Py_DecRef", None, handler)
    # A handler of the program's own may mean to carry on, and should then find whole results.
    pool.patience = 1 if handler == pool.default_handler else 2
    pool.interruptible = job_address
    pool.interrupts = 0
    ours, theirs = address(field_pointer(pool, "our_action")), address(field_pointer(pool, "their_action"))
    host_call("sigaction", np.int32, np.int32(SIGINT), ours, theirs)


def restore_interrupts() -> Any:
    """Whether the job was stopped. An interrupt that did not stop it goes to the signal's owner."""
    pool = pool_state()
    host_call("sigaction", np.int32, np.int32(SIGINT), address(field_pointer(pool, "their_action")), 0)
    interrupts = load(field_pointer(pool, "interrupts"))
    stopped = interrupts >= pool.patience and pool.their_action[0] != SIG_IGN
    if interrupts > 0 and not stopped:
        host_call("raise", np.int32, np.int32(SIGINT))
    return stopped


def _share_out(job: Any, function: Any, cooperative: Any) -> Any:
    """Set the runs and the bounds on a chunk, and return the number of threads to use."""
    threads, runs = min(job.tiles, MAX_CREW if cooperative else job.threads), 1
    if not cooperative and not function.unbounded:
        threads = min(threads, int(job.tiles * function.cost / SMALL_LAUNCH_NANOSECONDS) + 1)
        runs = min(threads, MAX_RUNS)
    length = (job.tiles + runs - 1) // runs
    for index in range(runs):
        job.runs[index].next_tile, job.runs[index].end = index * length, min((index + 1) * length, job.tiles)
    job.run_count, job.shares = runs, threads * CHUNKS_PER_THREAD // runs
    job.longest = 1 if cooperative else int(LONGEST_CHUNK_NANOSECONDS / function.cost) + 1
    job.shortest = min(int(SHORTEST_CHUNK_NANOSECONDS / function.cost), length // job.shares) + 1
    return threads


def _tile_count(command: Any) -> Any:
    return command.tiles[0] * command.tiles[1] * command.tiles[2]


def is_small(command: Any) -> Any:
    function = pointer(command.function, FUNCTION)[0]
    is_brief = _tile_count(command) * function.cost < SMALL_LAUNCH_NANOSECONDS
    return is_brief and not function.unbounded and not command.cooperative


def run_alone(job: Any, command: Any) -> None:
    host_call(pointer(command.function, FUNCTION)[0].entry, None, command.block, 0, _tile_count(command), job.scratch)


def run(job_address: Any, command_address: Any) -> None:
    """Run a command to its end, without the GIL."""
    job, command = pointer(job_address, JOB)[0], pointer(command_address, COMMAND)[0]
    function = pointer(command.function, FUNCTION)[0]
    if function.chore or is_small(command):
        run_alone(job, command)
        return
    job.entry, job.block, job.tiles, job.next_seat = function.entry, command.block, _tile_count(command), 0
    job.seat_bytes = function.seat_bytes
    threads = _share_out(job, function, command.cooperative != 0)
    if command.cooperative:
        _run_with_crew(job_address, threads)
    else:
        _run_with_workers(job_address, threads - 1, function.recursive)
