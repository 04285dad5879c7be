"""Threads that call functions when positions are reached. Those of a queue share one while they come in order."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable

from ndrange.compiler.forks import new_lock
from ndrange.errors import DeviceError
from ndrange.runtime.channel import prepare_exit
from ndrange.runtime.position import Position
from ndrange.runtime.resource import start_thread

Line = deque[tuple[Position, Callable[[], object]]]

_lock = new_lock()
_lines: dict[int, Line] = {}  # the latest of each channel
_threads: set[threading.Thread] = set()


def call_after(position: Position, function: Callable[[], object]) -> None:
    key = id(position.token or position)  # the line keeps it alive
    with _lock:
        line = _lines.get(key)
        if line is None or line[-1][0].ticket > position.ticket:
            line = deque()
            _threads.add(start_thread("ndrange callbacks", _serve, key, line))
            _lines[key] = line
        line.append((position, function))


def _serve(key: int, line: Line) -> None:
    with _lock:
        has_more = True
    while has_more:
        _call(*line[0])
        with _lock:
            line.popleft()
            if not (has_more := bool(line)):
                _threads.discard(threading.current_thread())
                if _lines.get(key) is line:
                    del _lines[key]


def _call(position: Position, function: Callable[[], object]) -> None:
    with contextlib.suppress(DeviceError):  # the work has ended then too
        position.synchronize()
    try:
        function()
    except Exception:
        threading.excepthook(threading.ExceptHookArgs((*sys.exc_info(), threading.current_thread())))


@atexit.register
def _finish() -> None:
    deadline = prepare_exit()
    for thread in list(_threads):
        thread.join(min(deadline - time.monotonic(), threading.TIMEOUT_MAX))


def _forget_threads() -> None:
    _lines.clear()
    _threads.clear()


os.register_at_fork(after_in_child=_forget_threads)
