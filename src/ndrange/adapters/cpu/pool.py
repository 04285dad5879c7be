"""Starts the process's one pool of worker threads, when a launch first needs it and again after a fork."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import ctypes
import functools
import os
import threading

from ndrange.adapters.cpu import native
from ndrange.adapters.cpu.memory import libc
from ndrange.adapters.jit import Records, load_native
from ndrange.errors import OutOfMemoryError
from ndrange.ir.abi import field_offset

STACK_BYTES = 64 << 20  # untouched pages cost nothing, and kernels may recurse

# `signal.getsignal` would run bytecode.
_get_handler = functools.partial(_signal.getsignal, native.SIGINT)
_allocate_lock = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))
_acquire_lock = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int)(
    ("PyThread_acquire_lock", ctypes.pythonapi)
)


class Pool:
    """`threads` counts the caller, who works too."""

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._state = Records(native.POOL, immortal=True)
        self._attributes = ctypes.c_void_p(self._state.address + field_offset(native.POOL, "thread_attributes"))
        libc.pthread_attr_init(self._attributes)
        libc.pthread_attr_setstacksize(self._attributes, ctypes.c_size_t(STACK_BYTES))
        self._forget_workers()
        os.register_at_fork(after_in_child=self._forget_workers)

    def _forget_workers(self) -> None:
        self.started = False
        self._lock = threading.Lock()
        self._state.update(worker_count=0)

    @functools.cached_property
    def _entries(self) -> list[int]:
        functions = {native.submit: 2, native.serve: 1, native.serve_once: 1, native.on_interrupt: 1}
        return load_native(functions, {"ndrange_pool": self._state.address})  # type: ignore[arg-type]

    def start(self) -> int:
        """The address of `native.submit`, ready to be called."""
        with self._lock:
            submit, serve, serve_once, on_interrupt = self._entries
            if not self.started:
                self._state.fields["our_action"][0] = on_interrupt
                self._state.update(
                    serve_once=serve_once,
                    main_thread=threading.main_thread().ident,
                    get_handler=id(_get_handler),
                    default_handler=id(_signal.default_int_handler),
                )
                self._start_workers(serve)
                self.started = True
        return submit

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
