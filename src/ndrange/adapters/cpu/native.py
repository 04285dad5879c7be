"""The thread pool's native side, in the kernel language. Workers never touch a Python object.

Each worker has a mailbox. A caller posts its job to the idle ones, works on it too, and then withdraws it from those
that have not started, so a launch never waits for a thread to wake, and several callers can share the workers.

The tiles are cut into runs, from which threads take chunks in increasing order. A kernel with an unbounded loop has one
run: the earliest unfinished tile is then always running, so a group may wait for an earlier one. Any other kernel has
a run per thread, which each drains before it helps the others, and so finds the last launch's data in its own cache.

Each thread on a job has a seat, which is its part of the stream's scratch memory. A cooperative launch gets a crew:
new threads, one for each group.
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
SIGINT, SIG_IGN = 2, 1
NO_THREADS = 1  # a status of `submit`

# A mailbox holds one of the first two, or a job's address, plus `TAKEN` once the worker has begun.
IDLE, ASLEEP, TAKEN = 0, 1, 2

WORKER = np.dtype([("mailbox", "i8"), ("wake_lock", "i8"), ("seat", "i8"), ("padding", "i8", 13)])

FUNCTION = np.dtype([("entry", "i8"), ("seat_bytes", "i8"), ("cost", "f8"), ("unbounded", "i8")])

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
        ("crew", "i8", MAX_CREW),
    ]
)

# The one instance is the symbol `ndrange_pool`. A `struct sigaction` starts with its handler.
POOL = np.dtype(
    [
        ("workers", "i8"),
        ("worker_count", "i8"),
        ("serve_once", "i8"),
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


def _pool() -> Any:
    return pointer(host_symbol("ndrange_pool"), POOL)[0]


def _load(place: Any) -> Any:
    return op("atomic_load", place, dtype=place.dtype, order="acquire", scope="system")


def _store(place: Any, value: Any) -> None:
    op("atomic_store", place, value, order="release", scope="system")


def _add(place: Any, value: Any) -> Any:
    return op("atomic_update", place, np.int64(value), update="add", order="acq_rel", scope="system")


def _replace(place: Any, expected: Any, new: Any) -> Any:
    return op("atomic_cas", place, np.int64(expected), np.int64(new), order="acq_rel", scope="system") == expected


def _stop_flag(job: Any) -> Any:
    return pointer(job.control, np.int32)


def _run_tiles(job: Any, seat: Any) -> None:
    """Take chunks until none is left. They shrink towards the end, so that the threads finish together."""
    scratch = job.scratch + seat * job.seat_bytes
    for turn in range(job.run_count):
        run = job.runs[(seat + turn) % job.run_count]
        counter = field_pointer(run, "next_tile")
        while (left := run.end - _load(counter)) > 0 and _load(_stop_flag(job)) == 0:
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
        mail = _load(mailbox)
        if mail != IDLE:
            if _replace(mailbox, mail, mail + TAKEN):
                _run_tiles(pointer(mail, JOB)[0], worker.seat)
                _store(mailbox, np.int64(IDLE))
            yields = 0
        elif yields < IDLE_YIELDS:
            host_call("sched_yield", np.int32)
            yields += 1
        elif _replace(mailbox, IDLE, ASLEEP):
            host_call("PyThread_acquire_lock", np.int32, worker.wake_lock, np.int32(1))
            yields = 0
    return 0


def serve_once(job_address: Any) -> Any:
    """The life of a member of a crew."""
    job = pointer(job_address, JOB)[0]
    _run_tiles(job, _add(field_pointer(job, "next_seat"), 1))
    return 0


def _run_with_workers(job_address: Any, wanted: Any) -> None:
    pool = _pool()
    workers = pointer(pool.workers, WORKER)
    asked = 0
    while wanted > 0 and asked < pool.worker_count:
        mailbox = field_pointer(workers[asked], "mailbox")
        state = _load(mailbox)
        if state <= ASLEEP and _replace(mailbox, state, job_address):
            wanted -= 1
            if state == ASLEEP:
                host_call("PyThread_release_lock", None, workers[asked].wake_lock)
        asked += 1
    _run_tiles(pointer(job_address, JOB)[0], 0)
    for index in range(asked):
        mailbox = field_pointer(workers[index], "mailbox")
        _replace(mailbox, job_address, IDLE)
        polls = 0
        while _load(mailbox) == job_address + TAKEN:
            polls += 1
            if polls > 20 * IDLE_YIELDS:
                host_call("usleep", np.int32, np.int32(50))
            elif polls > IDLE_YIELDS:
                host_call("sched_yield", np.int32)


def _run_with_crew(job_address: Any, size: Any) -> Any:
    job = pointer(job_address, JOB)[0]
    attributes = address(field_pointer(_pool(), "thread_attributes"))
    crew = field_pointer(job, "crew")
    started = 0
    while started < size:
        if host_call("pthread_create", np.int32, address(crew + started), attributes, _pool().serve_once, job_address):
            _store(_stop_flag(job), np.int32(1))
            break
        started += 1
    for index in range(started):
        host_call("pthread_join", np.int32, crew[index], 0)
    return started == size


def on_interrupt(signal: Any) -> None:
    """Only the main thread acts, since another could set `stop` after the launch has ended."""
    pool = _pool()
    if host_call("PyThread_get_thread_ident", np.int64) != pool.main_thread:
        host_call("pthread_kill", np.int32, pool.main_thread, np.int32(SIGINT))
    elif _add(field_pointer(pool, "interrupts"), 1) + 1 >= pool.patience and pool.their_action[0] != SIG_IGN:
        _store(_stop_flag(pointer(pool.interruptible, JOB)[0]), np.int32(1))


def _catch_interrupts(job_address: Any) -> None:
    """Python sees a signal only between bytecodes, and the main thread may be deep in a kernel."""
    pool = _pool()
    handler = host_call("PyObject_CallNoArgs", np.int64, pool.get_handler)
    host_call("Py_DecRef", None, handler)
    # A handler of the program's own may mean to carry on, and should then find whole results.
    pool.patience = 1 if handler == pool.default_handler else 2
    pool.interruptible = job_address
    pool.interrupts = 0
    ours, theirs = address(field_pointer(pool, "our_action")), address(field_pointer(pool, "their_action"))
    host_call("sigaction", np.int32, np.int32(SIGINT), ours, theirs)


def _restore_interrupts() -> Any:
    """Whether the job was stopped. An interrupt that did not stop it goes to the signal's owner."""
    pool = _pool()
    host_call("sigaction", np.int32, np.int32(SIGINT), address(field_pointer(pool, "their_action")), 0)
    interrupts = _load(field_pointer(pool, "interrupts"))
    stopped = interrupts >= pool.patience and pool.their_action[0] != SIG_IGN
    if interrupts > 0 and not stopped:
        host_call("raise", np.int32, np.int32(SIGINT))
    return stopped


def _share_out(job: Any, function: Any, cooperative: Any) -> Any:
    """Set the runs and the bounds on a chunk, and return the number of threads to use."""
    threads, runs = min(job.tiles, MAX_CREW if cooperative else _pool().worker_count + 1), 1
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


def submit(job_address: Any, command_address: Any) -> Any:
    """Run a launch to its end; see `Shortcut`."""
    job, command = pointer(job_address, JOB)[0], pointer(command_address, COMMAND)[0]
    function = pointer(command.function, FUNCTION)[0]
    tiles = command.tiles[0] * command.tiles[1] * command.tiles[2]
    cooperative = command.cooperative != 0
    if tiles * function.cost < SMALL_LAUNCH_NANOSECONDS and not function.unbounded and not cooperative:
        host_call(function.entry, None, command.block, 0, tiles, job.scratch)
        return 0

    job.entry, job.block, job.tiles, job.next_seat = function.entry, command.block, tiles, 0
    job.seat_bytes = function.seat_bytes
    threads = _share_out(job, function, cooperative)
    on_main_thread = host_call("PyThread_get_thread_ident", np.int64) == _pool().main_thread
    if on_main_thread:
        _catch_interrupts(job_address)

    status = 0
    thread_state = host_call("PyEval_SaveThread", np.int64)
    if not cooperative:
        _run_with_workers(job_address, threads - 1)
    elif not _run_with_crew(job_address, threads):
        status = NO_THREADS
    host_call("PyEval_RestoreThread", None, thread_state)

    if on_main_thread and _restore_interrupts():
        host_call("PyErr_SetNone", None, pointer(host_symbol("PyExc_KeyboardInterrupt"), np.int64)[0])
        status = -1
    if status != 0 and pointer(job.report, np.int64)[0] == 0:  # no fault is waiting to be read
        pointer(job.control, np.int64)[0] = 0  # `stop` and `grid_arrivals`
    return status
