"""Compiles the launcher's native code into an empty cache in another process, while launches take the Python path.

It would otherwise stall one launch, most likely in somebody's timing loop. A thread would not help: it needs the GIL.
The process has the lowest priority, so that it takes no core from the kernels.
"""

from __future__ import annotations

import atexit
import os
import sys
from typing import Any

from ndrange.compiler import cache

PATIENCE = 256  # launches; a program that makes more in so short a time is better served by compiling at once
SECONDS_AT_EXIT = 3.0  # on a busy machine it may get no time at all; what it has finished by then is kept

_KEY = "the runtime's native code"
_PROGRAM = f"import os, sys; os.nice(19); sys.path[:] = sys.argv[1:]; from {__name__} import build; build()"


def build() -> None:
    from ndrange.adapters.cpu.pool import NATIVE_FUNCTIONS
    from ndrange.adapters.gpu.native import submit
    from ndrange.compiler.cached import compile_native
    from ndrange.compiler.targets import host_target
    from ndrange.runtime.launcher.native import call

    for functions in ({call: 4}, NATIVE_FUNCTIONS, {submit: 2}):
        compile_native(functions, host_target())
    cache.store(cache.make_key(_KEY, host_target()), True)


def _start() -> Any:
    """The process, or None if there is no need or no way. An embedded or frozen Python has no interpreter to start."""
    from ndrange.compiler.targets import host_target

    is_plain = os.path.basename(sys.executable or "").startswith("python") and not getattr(sys, "frozen", False)
    if cache.load(key := cache.make_key(_KEY, host_target())) or not is_plain:
        return None
    cache.store(key, False)
    if cache.load(key) is None:  # the cache keeps nothing
        return None
    from subprocess import DEVNULL, Popen

    try:
        child = Popen(
            [sys.executable, "-c", _PROGRAM, *map(str, sys.path)], stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL
        )
    except OSError:
        return None
    atexit.register(_finish, child)
    return child


def _finish(child: Any) -> None:
    from subprocess import TimeoutExpired

    try:
        child.wait(SECONDS_AT_EXIT)
    except TimeoutExpired:
        child.kill()
        child.wait()


class Prebuild:
    def __init__(self) -> None:
        self._asked, self._child = 0, None

    def is_under_way(self) -> bool:
        """Asked by each launch that would like a plan."""
        self._asked += 1
        if self._asked == 1:
            self._child = _start()
        return self._asked <= PATIENCE and self._child is not None and self._child.poll() is None

    def give_up(self) -> None:
        """Let the next launch compile whatever is missing."""
        self._asked = PATIENCE


prebuild = Prebuild()
