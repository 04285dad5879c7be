"""Lets a process fork while other threads use ndrange. The child has none of those threads to finish what they began.

Importing this registers the handlers, and loads little else.
"""

from __future__ import annotations

import _imp
import contextlib
import functools
import os
import sys
import threading
import time
import weakref
from types import FrameType

LONGEST_WAIT = 20.0  # seconds; the other thread may in turn be waiting for the fork

_locks: weakref.WeakSet[threading.RLock] = weakref.WeakSet()
_held: dict[int, contextlib.ExitStack] = {}  # through a fork, by thread


def new_lock() -> threading.RLock:
    """One that is free in a forked child, unless the thread that forked holds it."""
    _locks.add(lock := threading.RLock())
    return lock


def _is_midway(frame: FrameType | None) -> bool:
    """Whether a thread is importing for us, or starting a program for us.

    A child would wait for ever for the half-made module, and would hold open the pipes whose end the thread awaits.
    """
    is_inside = False
    while frame is not None:
        module, function = str(frame.f_globals.get("__name__")), frame.f_code.co_qualname
        if module.partition(".")[0] == "ndrange" and (is_inside or function == "<module>"):
            return True
        is_inside = is_inside or function in ("_find_and_load", "Popen.__init__")
        frame = frame.f_back
    return False


def _wait_for_a_safe_moment() -> None:
    deadline, thread = time.monotonic() + LONGEST_WAIT, threading.get_ident()
    while True:
        with contextlib.ExitStack() as locks:
            # llvmlite makes each call under one lock. The child must not inherit that, nor LLVM's state in mid-call.
            if (library := getattr(sys.modules.get("llvmlite.binding.ffi"), "lib", None)) is not None:
                locks.enter_context(library._lock)
            _imp.acquire_lock()  # so that no import begins
            locks.callback(_imp.release_lock)
            is_safe = not any(_is_midway(frame) for other, frame in sys._current_frames().items() if other != thread)
            if is_safe or time.monotonic() > deadline:
                _held[thread] = locks.pop_all()
                return
        time.sleep(0.002)


def _release() -> None:
    if locks := _held.pop(threading.get_ident(), None):
        locks.close()


def _free_locks() -> None:
    _release()
    for lock in _locks:
        if lock.acquire(blocking=False):
            lock.release()
        else:
            lock._at_fork_reinit()  # type: ignore[attr-defined]


def _renew_property_locks() -> None:
    """Python 3.11 computes a cached property under a lock that all instances of the class share."""
    modules = [module for name, module in sys.modules.items() if name.startswith("ndrange.")]
    for owner in {value for module in modules for value in vars(module).values() if isinstance(value, type)}:
        for member in vars(owner).values():
            if isinstance(member, functools.cached_property):
                vars(member)["lock"] = threading.RLock()


os.register_at_fork(before=_wait_for_a_safe_moment, after_in_parent=_release, after_in_child=_free_locks)
if sys.version_info < (3, 12):
    os.register_at_fork(after_in_child=_renew_property_locks)
