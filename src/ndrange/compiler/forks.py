"""Lets a forked child compile, although another thread was compiling at the time and held locks that are not ours."""

from __future__ import annotations

import functools
import os
import sys
import threading
from typing import Any


class _Held(threading.local):
    lock: Any = None


_held = _Held()


def _wait_for_llvm() -> None:
    """llvmlite makes each call under one lock. The child must not inherit that, nor LLVM's state in mid-call."""
    library = getattr(sys.modules.get("llvmlite.binding.ffi"), "lib", None)
    if library is not None:
        library._lock.__enter__()
        _held.lock = library._lock


def _release_llvm() -> None:
    lock, _held.lock = _held.lock, None
    if lock is not None:
        lock.__exit__()


def _renew_property_locks() -> None:
    """Python 3.11 computes a cached property under a lock that all instances of the class share."""
    modules = [module for name, module in sys.modules.items() if name.startswith("ndrange.")]
    for owner in {value for module in modules for value in vars(module).values() if isinstance(value, type)}:
        for member in vars(owner).values():
            if isinstance(member, functools.cached_property):
                vars(member)["lock"] = threading.RLock()


os.register_at_fork(before=_wait_for_llvm, after_in_parent=_release_llvm, after_in_child=_release_llvm)
if sys.version_info < (3, 12):
    os.register_at_fork(after_in_child=_renew_property_locks)
