"""The trace, in the JSON format that Perfetto reads: a track of calls for each thread, and one of work for each queue.

Entries are written as their work ends, so memory stays bounded. The file is complete whenever a context has ended.
"""

from __future__ import annotations

import contextlib
import fcntl
import functools
import itertools
import json
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ndrange.compiler.forks import new_lock
from ndrange.errors import DeviceError
from ndrange.runtime.channel import Channel
from ndrange.runtime.commands import Command
from ndrange.runtime.context import Context
from ndrange.runtime.event import Event
from ndrange.runtime.layers import Layer
from ndrange.runtime.layers.sites import call_site
from ndrange.runtime.pool import Block
from ndrange.runtime.position import Position
from ndrange.runtime.queue import Queue
from ndrange.runtime.resource import Resource

HOST, DEVICES = 1, 2  # the two groups of tracks, which the format calls processes
ENTRIES_PER_WRITE = 1024
_END = b"\n]\n"


class _Work(NamedTuple):
    name: str
    details: dict[str, str]
    submitted_at: float
    start: Position
    end: Position
    clock: tuple[Position, float]


class Trace(Layer):
    """Writes the calls in its contexts, and the device's times for their work, to a file for ui.perfetto.dev."""

    needs_times = True

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path, self._process = os.path.abspath(path), os.getpid()
        with open(self._path, "wb") as file:
            file.write(b"[" + _END)
        self._lock, self._separator = new_lock(), b"\n"
        self._entries: deque[dict[str, Any]] = deque()
        self._tracks: weakref.WeakKeyDictionary[Channel, int] = weakref.WeakKeyDictionary()
        self._running: dict[int, deque[_Work]] = {}
        self._threads: set[int] = set()
        self._numbers = itertools.count(1)
        for group, name in ((HOST, "host"), (DEVICES, "devices")):
            self._entries.append({"ph": "M", "name": "process_name", "pid": group, "args": {"name": name}})

    def _name_track(self, group: int, track: int, name: str) -> None:
        self._entries.append({"ph": "M", "name": "thread_name", "pid": group, "tid": track, "args": {"name": name}})

    def _add(self, group: int, track: int, name: str, start: float, seconds: float, details: dict[str, str]) -> None:
        times = {"ts": round(start * 1e6, 3), "dur": round(seconds * 1e6, 3)}
        self._entries.append({"ph": "X", "name": name, "pid": group, "tid": track, **times, "args": details})

    def _add_call(self, name: str, start: float, details: dict[str, str]) -> None:
        if (thread := threading.get_native_id()) not in self._threads:
            self._threads.add(thread)
            self._name_track(HOST, thread, threading.current_thread().name)
        self._add(HOST, thread, name, start, time.perf_counter() - start, details)

    def opened(self, resource: Resource) -> None:
        if isinstance(resource, Queue) and resource.open_channel() not in self._tracks:
            self._tracks[resource.open_channel()] = track = next(self._numbers)
            self._name_track(DEVICES, track, f"queue {track} on {resource.device}")

    def closed(self, resource: Resource) -> None:
        self._write(everything=isinstance(resource, Context))

    def allocated(self, block: Block, queue: Queue) -> None:
        details = {"address": hex(block.address), "bytes": str(block.nbytes), "site": str(call_site())}
        self._add_call("allocate", time.perf_counter(), details)

    def release(self, block: Block, proceed: Callable[[], None]) -> None:
        start = time.perf_counter()
        proceed()
        self._add_call("free", start, {"address": hex(block.address)})

    def submit(
        self,
        queue: Queue,
        command: Command,
        wait_for: Sequence[Event],
        proceed: Callable[[Command, Sequence[Event]], Event],
    ) -> Event:
        details, start = {"what": command.describe(), "site": str(call_site())}, time.perf_counter()
        track = self._tracks[queue.open_channel()]
        try:
            event = proceed(command, wait_for)
        finally:
            self._add_call(command.name, start, details)
        if event.start and event.end and event.clock:
            work = _Work(command.name, details, event.submitted_at, event.start, event.end, event.clock)
            with self._lock:
                self._running.setdefault(track, deque()).append(work)
        if len(self._entries) > ENTRIES_PER_WRITE:
            self._write(everything=False)
        return event

    def waited(self, channel: Channel, event: Event | None) -> None:
        self._add_call("waited", time.perf_counter(), {"queue": str(self._tracks.get(channel))})

    def _collect(self, track: int, running: deque[_Work], everything: bool) -> None:
        while running and (running[0].end.is_placed if everything else running[0].end.is_done()):
            work = running.popleft()
            work.end.synchronize()
            start = max(work.clock[1] + work.start.seconds_since(work.clock[0]), work.submitted_at)
            self._add(DEVICES, track, work.name, start, work.end.seconds_since(work.start), work.details)

    def _write(self, everything: bool) -> None:
        if os.getpid() != self._process:  # the file is the parent's
            self._entries.clear()
            self._running.clear()
            return
        with self._lock, open(self._path, "r+b") as file:
            for track, running in list(self._running.items()):
                with contextlib.suppress(DeviceError):
                    self._collect(track, running, everything)
                if not running:
                    del self._running[track]
            file.seek(-len(_END), os.SEEK_END)
            while self._entries:
                file.write(self._separator + json.dumps(self._entries.popleft()).encode())
                self._separator = b",\n"
            file.write(_END)


@functools.cache
def shared_trace(path: str) -> Trace:
    """That of `NDRANGE_TRACE`. Processes inherit the variable, so one that finds the file in use takes another name."""
    try:
        claim = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)  # open, and so locked, until the process ends
        os.lseek(claim, 0, os.SEEK_END)  # which a pipe refuses
        try:
            fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(claim)
            path = f".{os.getpid()}".join(os.path.splitext(path))
        except OSError:
            pass  # a file system without locks
        return Trace(path)
    except OSError as error:
        raise ValueError(
            f"NDRANGE_TRACE must name a file that can be written, not {path!r}: {error.strerror}"
        ) from None
