"""A stream's waiting commands and who runs them, in the kernel language.

A small command on an idle stream runs at once. Any other is copied into the stream's ring, which is run by whichever
thread has the turn: one that waits for the stream, or else the stream's driver. The driver dozes before it looks, so
a caller who waits straight away does the work itself, and no thread has to be woken at either end.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ndrange.adapters.cpu import native
from ndrange.adapters.cpu.native import JOB, RING, load, replace, store
from ndrange.adapters.protocol import COMMAND
from ndrange.language.primitives import address, field_pointer, host_call, host_symbol, op, pointer

SHORTEST_DOZE, LONGEST_DOZE = 50, 800  # microseconds
WAITER_YIELDS = 100
EVERYTHING = 2**62
COMMAND_BYTES = COMMAND.itemsize
MONOTONIC_CLOCK = 1

ABSENT, AWAKE, ASLEEP = 0, 1, 2  # the driver

MOVE = np.dtype([(name, "i8") for name in ("target", "source", "nbytes", "rows", "target_pitch", "source_pitch")])
FILL = np.dtype([("target", "i8"), ("word", "u4"), ("nbytes", "i8")], align=True)


def move(block: Any, first: Any, end: Any, scratch: Any) -> None:
    copy = pointer(block, MOVE)[0]
    for row in range(copy.rows):
        target, source = copy.target + row * copy.target_pitch, copy.source + row * copy.source_pitch
        host_call("memcpy", np.int64, target, source, copy.nbytes)


def fill(block: Any, first: Any, end: Any, scratch: Any) -> None:
    """Repeat a word, by copying from the part that is filled and still in the cache."""
    job = pointer(block, FILL)[0]
    if job.word == (job.word & 0xFF) * np.uint32(0x01010101):
        host_call("memset", np.int64, job.target, np.int32(job.word & 0xFF), job.nbytes)
        return
    filled = min(job.nbytes, 4)
    host_call("memcpy", np.int64, job.target, address(field_pointer(job, "word")), filled)
    while filled < job.nbytes:
        length = min(filled, job.nbytes - filled, 16384)
        host_call("memcpy", np.int64, job.target + filled, job.target, length)
        filled += length


def stamp(block: Any, first: Any, end: Any, scratch: Any) -> None:
    host_call("clock_gettime", np.int32, np.int32(MONOTONIC_CLOCK), pointer(block, np.int64)[0])


def _exchange(place: Any, value: Any) -> Any:
    return op("atomic_update", place, np.int64(value), update="exchange", order="acq_rel", scope="system")


def _done(job: Any) -> Any:
    return load(field_pointer(job, "done"))


def _submitted(job: Any) -> Any:
    return load(field_pointer(job, "submitted"))


def _take_turn(job_address: Any, until: Any) -> Any:
    """Run the commands numbered below `until`, unless another thread has the turn."""
    job = pointer(job_address, JOB)[0]
    if not replace(field_pointer(job, "turn"), 0, 1):
        return False
    while (number := _done(job)) < min(until, _submitted(job)):
        host_call(native.pool_state().run, None, job_address, job.ring[number % RING])
        host_call("free", None, job.ring[number % RING])
        store(field_pointer(job, "done"), number + 1)
    store(field_pointer(job, "turn"), np.int64(0))
    return True


def drive(job_address: Any) -> Any:
    """A driver's life. Its dozes lengthen while others do the work, and it sleeps after a long one with no news."""
    job = pointer(job_address, JOB)[0]
    doze = SHORTEST_DOZE
    while load(field_pointer(job, "closing")) == 0:
        before = _submitted(job)
        host_call("usleep", np.int32, np.int32(doze))
        if _done(job) < _submitted(job) and _take_turn(job_address, EVERYTHING):
            doze = SHORTEST_DOZE
        elif doze < LONGEST_DOZE:
            doze *= 2
        elif _submitted(job) == before:
            _sleep(job)
            doze = SHORTEST_DOZE
    return 0


def _sleep(job: Any) -> None:
    state = field_pointer(job, "driver_state")
    _exchange(state, ASLEEP)
    is_unattended = load(field_pointer(job, "turn")) == 0 and _done(job) < _submitted(job)
    is_needed = is_unattended or load(field_pointer(job, "closing")) != 0
    if not (is_needed and replace(state, ASLEEP, AWAKE)):
        host_call("PyThread_acquire_lock", np.int32, job.wake_lock, np.int32(1))


def _wake(job: Any) -> None:
    if _exchange(field_pointer(job, "driver_state"), AWAKE) == ASLEEP:
        host_call("PyThread_release_lock", None, job.wake_lock)


def _has_driver(job_address: Any) -> Any:
    job = pointer(job_address, JOB)[0]
    if load(field_pointer(job, "driver_state")) != ABSENT:
        return True
    job.wake_lock = host_call("PyThread_allocate_lock", np.int64)
    if job.wake_lock == 0:
        return False
    host_call("PyThread_acquire_lock", np.int32, job.wake_lock, np.int32(1))
    job.driver_state = AWAKE
    if native.start_thread(field_pointer(job, "driver"), native.pool_state().drive, job_address):
        return True
    host_call("PyThread_free_lock", None, job.wake_lock)
    job.driver_state = ABSENT
    return False


def dismiss(job_address: Any) -> Any:
    """End the driver of an idle stream. Called without the GIL."""
    job = pointer(job_address, JOB)[0]
    store(field_pointer(job, "closing"), np.int64(1))
    _wake(job)
    host_call("pthread_join", np.int32, job.driver, 0)
    host_call("PyThread_free_lock", None, job.wake_lock)
    return 0


def reach(job_address: Any, until: Any) -> None:
    job, polls = pointer(job_address, JOB)[0], 0
    while _done(job) < until:
        if _take_turn(job_address, until):
            if _done(job) < _submitted(job):
                _wake(job)
        elif polls < WAITER_YIELDS:
            host_call("sched_yield", np.int32)
            polls += 1
        else:
            host_call("usleep", np.int32, np.int32(20))


def finish(job_address: Any, until: Any, command_address: Any) -> Any:
    """Wait for the commands numbered below `until`, then run one more if it is given. Returns as `Shortcut` does."""
    job = pointer(job_address, JOB)[0]
    on_main_thread = host_call("PyThread_get_thread_ident", np.int64) == native.pool_state().main_thread
    if on_main_thread:
        native.catch_interrupts(job_address)
    thread_state = host_call("PyEval_SaveThread", np.int64)
    host_call(native.pool_state().reach, None, job_address, until)
    if command_address != 0:
        host_call(native.pool_state().run, None, job_address, command_address)
    status = _exchange(field_pointer(job, "failure"), 0)
    if on_main_thread and native.restore_interrupts():
        status = -1
    if status != 0:
        host_call(native.pool_state().reach, None, job_address, _submitted(job))  # the kernels see `stop`
        if pointer(job.report, np.int64)[0] == 0:  # no fault is waiting to be read
            pointer(job.control, np.int64)[0] = 0  # `stop` and `grid_arrivals`
    host_call("PyEval_RestoreThread", None, thread_state)
    if status == -1:
        host_call("PyErr_SetNone", None, pointer(host_symbol("PyExc_KeyboardInterrupt"), np.int64)[0])
    return status


def _finish(job_address: Any, until: Any, command_address: Any) -> Any:
    return host_call(native.pool_state().finish, np.int64, job_address, until, command_address)


def submit(job_address: Any, command_address: Any) -> Any:
    """See `Shortcut`. A command for which there is no room, or no driver, runs inside the call."""
    job, command = pointer(job_address, JOB)[0], pointer(command_address, COMMAND)[0]
    number, done = _submitted(job), _done(job)
    if done == number and native.is_small(command) and job.failure == 0:
        native.run_alone(job, command)
        return 0
    if command.blocking or not _has_driver(job_address):
        return _finish(job_address, number, command_address)
    if number - done == RING and (status := _finish(job_address, done + RING // 2, 0)) != 0:
        return status
    kept = host_call("malloc", np.int64, COMMAND_BYTES + command.block_bytes)
    if kept == 0:
        return _finish(job_address, number, command_address)
    host_call("memcpy", np.int64, kept, command_address, COMMAND_BYTES)
    pointer(kept, COMMAND)[0].block = kept + COMMAND_BYTES
    host_call("memcpy", np.int64, kept + COMMAND_BYTES, command.block, command.block_bytes)
    job.ring[number % RING] = kept
    store(field_pointer(job, "submitted"), number + 1)
    _wake(job)
    return 0


def submit_all(job_address: Any, commands_address: Any, count: Any) -> Any:
    for command_address in range(commands_address, commands_address + count * COMMAND_BYTES, COMMAND_BYTES):
        if (status := host_call(native.pool_state().submit, np.int64, job_address, command_address)) != 0:
            return status
    return np.int64(0)
