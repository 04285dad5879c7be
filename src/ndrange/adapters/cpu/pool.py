"""Starts the process's one pool of worker threads, when a launch first needs it and again after a fork."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import ctypes
import functools
import os
import threading
from collections.abc import Callable
from typing import Any

from ndrange.adapters.cpu import native, ring
from ndrange.adapters.cpu.memory import libc
from ndrange.adapters.jit import Records, load_native
from ndrange.compiler.forks import new_lock
from ndrange.errors import OutOfMemoryError
from ndrange.ir.abi import field_offset

STACK_BYTES = 64 << 20  # untouched pages cost nothing, and kernels may recurse
UNSHARED_NANOSECONDS = 2e6  # of work; starting takes about as long, and a hundred times that with an empty cache

# `signal.getsignal` would run bytecode.
_get_handler = functools.partial(_signal.getsignal, native.SIGINT)
_allocate_lock = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))
_acquire_lock = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int)(
    ("PyThread_acquire_lock", ctypes.pythonapi)
)

_CHORES = (ring.move, ring.fill, ring.stamp)
_OF_WORKERS: list[Callable[..., Any]] = [
    native.serve,
    native.serve_once,
    native.on_interrupt,
    native.run,
    native.run_tiles,
]
_OF_STREAMS: list[Callable[..., Any]] = [
    ring.drive,
    ring.dismiss,
    ring.submit,
    ring.submit_all,
    ring.finish,
    ring.reach,
]
NATIVE_FUNCTIONS: dict[Any, int] = {
    function: function.__code__.co_argcount for function in (*_OF_WORKERS, *_OF_STREAMS, *_CHORES)
}


class Entries:
    """The native code. `chores` has a `native.FUNCTION` for each, by name."""

    def __init__(self, state: int) -> None:
        self.addresses = dict(
            zip(NATIVE_FUNCTIONS, load_native(NATIVE_FUNCTIONS, {"ndrange_pool": state}), strict=True)
        )
        self.submit_address, word, place = self.addresses[ring.submit], ctypes.c_int64, ctypes.c_void_p
        self.submit = ctypes.PYFUNCTYPE(word, place, place)(self.submit_address)
        self.submit_all = ctypes.PYFUNCTYPE(word, place, place, word)(self.addresses[ring.submit_all])
        self.finish = ctypes.PYFUNCTYPE(word, place, word, word)(self.addresses[ring.finish])
        self.dismiss = ctypes.CFUNCTYPE(word, place)(self.addresses[ring.dismiss])
        self.chores = {
            chore.__name__: Records(
                native.FUNCTION, immortal=True, entry=self.addresses[chore], cost=1, chore=1
            ).address
            for chore in _CHORES
        }


class Pool:
    """`threads` counts the caller, who works too."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._state = Records(native.POOL, immortal=True)
        self._attributes = ctypes.c_void_p(self._state.address + field_offset(native.POOL, "thread_attributes"))
        libc.pthread_attr_init(self._attributes)
        libc.pthread_attr_setstacksize(self._attributes, ctypes.c_size_t(STACK_BYTES))
        self.started, self._lock, self._unshared = False, new_lock(), 0.0
        os.register_at_fork(after_in_child=self._forget_threads)

    def _forget_threads(self) -> None:
        """In a forked child. If the parent's main thread was in a kernel, it will never give back SIGINT here."""
        self.started = False
        self._state.update(worker_count=0)
        ours, theirs = self._state.fields["our_action"], self._state.fields["their_action"]
        libc.sigaction(native.SIGINT, None, present := (ctypes.c_int64 * len(ours))())
        if ours[0] and present[0] == ours[0]:
            libc.sigaction(native.SIGINT, theirs.tobytes(), None)

    @functools.cached_property
    def _entries(self) -> Entries:
        return Entries(self._state.address)

    def can_stay_idle(self, nanoseconds: float) -> bool:
        """Whether the caller should do this much work alone, rather than start the pool for it."""
        if nanoseconds < native.SMALL_LAUNCH_NANOSECONDS:
            return True
        self._unshared += nanoseconds
        return self._unshared < UNSHARED_NANOSECONDS

    def start(self) -> Entries:
        """The native code, ready to be called."""
        if not self.started:
            with self._lock:
                if not self.started:
                    self._start(self._entries.addresses)
        return self._entries

    def _start(self, addresses: dict[Callable[..., Any], int]) -> None:
        self._state.fields["our_action"][0] = addresses[native.on_interrupt]
        self._state.update(
            **{each.__name__: at for each, at in addresses.items() if each.__name__ in native.CALLED_BY_ADDRESS},
            main_thread=threading.main_thread().ident,
            get_handler=id(_get_handler),
            default_handler=id(_signal.default_int_handler),
        )
        self._start_workers(addresses[native.serve])
        self.started = True

    def _start_workers(self, serve: int) -> None:
        workers = Records(native.WORKER, self.threads, immortal=True)
        self._state.update(workers=workers.address, worker_count=0)
        for index in range(self.threads - 1):
            lock = _allocate_lock()
            if not lock:
                raise OutOfMemoryError("cannot allocate a lock for a worker thread")
            _acquire_lock(lock, 1)
            workers.all[index]["wake_lock"], workers.all[index]["seat"] = lock, index + 1
            thread, worker = ctypes.c_void_p(), ctypes.c_void_p(workers.address + index * native.WORKER.itemsize)
            if libc.pthread_create(ctypes.byref(thread), self._attributes, ctypes.c_void_p(serve), worker):
                break  # launches are right with any number of workers
            self._state.update(worker_count=index + 1)
