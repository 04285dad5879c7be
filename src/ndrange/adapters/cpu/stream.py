"""The CPU's streams, over the ring of `ring`."""

from __future__ import annotations

import copy
import ctypes
import math
import os
import struct
import time
from collections import deque
from collections.abc import Callable

import numpy as np

from ndrange.adapters.cpu import memory, native, ring
from ndrange.adapters.cpu.function import CpuFunction
from ndrange.adapters.cpu.pool import Pool
from ndrange.adapters.jit import Records, keep_forever
from ndrange.adapters.protocol import COMMAND, Function, Marker, Recording, Rows, Shortcut, Stream
from ndrange.compiler.artifacts import Size
from ndrange.errors import OutOfMemoryError
from ndrange.ir import abi

BYTES_PER_NANOSECOND = 32  # a guess at the speed of a copy, from which follows whether it runs inside the call

_COMMAND = struct.Struct(f"<{COMMAND.itemsize // 8}q")
_MOVE, _FILL = struct.Struct("<6q"), struct.Struct("<q4s4xq")
_Entry = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p)
_SUBMITTED, _DONE, _FAILURE = (abi.field_offset(native.JOB, name) // 8 for name in ("submitted", "done", "failure"))

# Drivers read their streams' memory until the process ends.
_open_streams: set[CpuStream] = keep_forever(set())


def _address(block: bytearray) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(block))


class CpuMarker(Marker):
    def __init__(self, stream: CpuStream, number: int, stamp: ctypes.Array[ctypes.c_int64] | None) -> None:
        self._stream, self._number, self._stamp = stream, number, stamp
        self.handle = id(self)

    def is_done(self) -> bool:
        return self._stream.words[_DONE] >= self._number

    def synchronize(self) -> None:
        self._stream.reach(self._number)

    def seconds_since(self, earlier: Marker) -> float:
        assert isinstance(earlier, CpuMarker) and self._stamp and earlier._stamp
        return float(self._stamp[0] - earlier._stamp[0] + (self._stamp[1] - earlier._stamp[1]) * 1e-9)

    def close(self) -> None:
        pass


class CpuRecording(Recording):
    def __init__(self, stream: CpuStream) -> None:
        self._stream, self.handle = stream, id(self)
        self._commands, self._blocks = bytearray(), list[bytearray]()

    def add(self, command: bytes, block: bytearray) -> None:
        self._commands += command
        self._blocks.append(block)

    def replay(self) -> None:
        if self._blocks:
            stream = self._stream
            stream.check(stream.pool.start().submit_all(stream.handle, _address(self._commands), len(self._blocks)))

    def close(self) -> None:
        pass


class _Scratch:
    """Only grows, so it stays enough for every launch that is repeated. Running launches may use an earlier mapping."""

    def __init__(self, job: Records) -> None:
        self._job, self.mappings = job, list[memory.Pages]()
        self.reserve(1, is_idle=True)

    def reserve(self, nbytes: int, is_idle: bool) -> None:
        if not self.mappings or nbytes > self.mappings[-1].nbytes:
            self.mappings.append(memory.Pages(nbytes))
            self._job.update(scratch=self.mappings[-1].address)
        if is_idle:
            del self.mappings[:-1]


class CpuStream(Stream):
    """Until the pool has started, all work ends inside the call, so a small program need not wait for it to load."""

    def __init__(self, pool: Pool, units: range) -> None:
        self.pool, self._threads = pool, len(units)
        self._control, self._report = Records(abi.CONTROL), memory.Pages(abi.REPORT.itemsize)
        self.control, self.report = self._control.address, self._report.address
        self._job = Records(native.JOB, control=self.control, report=self.report)
        self._job.update(first_worker=units.start, threads=len(units))
        self.handle, self.words = self._job.address, memoryview(self._job.all.view(np.int64).data)
        self._scratch = _Scratch(self._job)
        self._stamps: deque[CpuMarker] = deque()  # that have yet to be written
        self._recording: CpuRecording | None = None
        _open_streams.add(self)

    def _submit(self, function: int, block: bytearray, tiles: Size, cooperative: bool = False) -> None:
        block = block if self._recording is None else block.copy()
        command = _COMMAND.pack(function, _address(block), len(block), *tiles, *(1,) * 6, 0, cooperative, False)
        if self._recording is None:
            self.check(self.pool.start().submit(self.handle, command))
        else:
            self._recording.add(command, block)

    def _submit_chore(self, name: str, block: bytes, nbytes: int) -> None:
        self._submit(self.pool.start().chores[name], bytearray(block), (nbytes // BYTES_PER_NANOSECOND + 1, 1, 1))

    def copy(self, target: int, source: int, nbytes: int) -> None:
        if self.pool.started:
            self.copy_rows(target, source, nbytes, Rows(1, 0, 0))
        else:
            ctypes.memmove(target, source, nbytes)

    def copy_rows(self, target: int, source: int, nbytes: int, rows: Rows) -> None:
        self._submit_chore("move", _MOVE.pack(target, source, nbytes, *rows), nbytes * rows.count)

    def fill(self, target: int, pattern: bytes, count: int) -> None:
        nbytes = len(pattern) * count
        if self.pool.started:
            self._submit_chore("fill", _FILL.pack(target, pattern * 4, nbytes), nbytes)
        else:
            word = np.frombuffer(pattern, f"u{len(pattern)}")
            np.frombuffer(memoryview((ctypes.c_char * nbytes).from_address(target)), word.dtype).fill(word[0])

    def launch(self, function: Function, block: bytearray, tiles: Size, local_memory: int, cooperative: bool) -> None:
        assert isinstance(function, CpuFunction)
        count = math.prod(tiles)
        self._scratch.reserve(function.seat_bytes * (count if cooperative else self._threads), self.is_idle())
        if not self.pool.started and not cooperative and self.pool.can_stay_idle(function.nanoseconds(count)):
            _Entry(function.entry)(_address(block), 0, count, self._scratch.mappings[-1].address)
        else:
            self._submit(function.handle, block, tiles, cooperative)

    def shortcut(self) -> Shortcut:
        return Shortcut(self.pool.start().submit_address, self.handle, can_block=True)

    def check(self, status: int) -> None:
        if status == native.NO_THREADS:
            raise OutOfMemoryError(
                "the system refused to start the threads that a cooperative or recursive kernel needs"
            )

    def record(self, work: Callable[[Stream], None]) -> Recording:
        self.pool.start()
        recorder = copy.copy(self)
        recorder._recording = recording = CpuRecording(self)
        work(recorder)
        return recording

    def mark(self, timed: bool = False) -> Marker:
        if not timed:
            return CpuMarker(self, self.words[_SUBMITTED], None)
        stamp = (ctypes.c_int64 * 2)(*divmod(time.clock_gettime_ns(ring.MONOTONIC_CLOCK), 10**9))
        if not self.is_idle():
            self._submit_chore("stamp", ctypes.addressof(stamp).to_bytes(8, "little"), 0)
        while self._stamps and self._stamps[0].is_done():
            self._stamps.popleft()
        self._stamps.append(marker := CpuMarker(self, self.words[_SUBMITTED], stamp))
        return marker

    def is_idle(self) -> bool:
        return self.words[_DONE] == self.words[_SUBMITTED]

    def reach(self, number: int) -> None:
        if self.words[_DONE] < number or self.words[_FAILURE]:
            self.check(self.pool.start().finish(self.handle, number, 0))

    def synchronize(self) -> None:
        words = self.words
        if words[_DONE] != words[_SUBMITTED] or words[_FAILURE]:
            self.reach(words[_SUBMITTED])

    def stop(self) -> None:
        self._control.update(stop=1)

    def resume(self) -> None:
        self.synchronize()
        if not ctypes.c_uint64.from_address(self.report).value:  # else whoever reads the fault does it
            self._control.update(stop=0, grid_arrivals=0)

    def close(self) -> None:
        if self._job.fields["driver_state"] != ring.ABSENT:
            self.pool.start().dismiss(self.handle)
        self._stamps.clear()
        _open_streams.discard(self)
        del self._scratch, self._report

    def forget_threads(self) -> None:
        self._job.update(driver_state=ring.ABSENT, turn=0, done=self.words[_SUBMITTED])


def _finish_all() -> None:
    """A child would inherit half-done work, and no thread to finish it."""
    for stream in _open_streams.copy():
        stream.synchronize()


def _forget_threads() -> None:
    for stream in _open_streams:
        stream.forget_threads()


os.register_at_fork(before=_finish_all, after_in_child=_forget_threads)
