"""The CPU's adapter. Work ends inside the call that submits it, and streams overlap when different threads call."""

from __future__ import annotations

import ctypes
import functools
import math
import time

import numpy as np

from ndrange.adapters.cpu import machine, memory, native
from ndrange.adapters.cpu.pool import Pool
from ndrange.adapters.jit import Records, load_object
from ndrange.adapters.protocol import COMMAND, Function, Marker, MemoryKind, Properties, Shortcut
from ndrange.compiler.artifacts import Compiled, Size, Target
from ndrange.compiler.targets import host_target
from ndrange.errors import OutOfMemoryError
from ndrange.ir import abi

MAX_GROUP_SIZE = abi.MAX_GROUP_SIZE

_Entry = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p)
_Submit = ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p)


class CpuFunction:
    max_group_size = MAX_GROUP_SIZE

    def __init__(self, compiled: Compiled) -> None:
        self._library = load_object(compiled.code, [compiled.entry])
        self.compiled = compiled
        self.private_bytes = compiled.private_bytes
        self.entry = self._library[compiled.entry]
        self.seat_bytes = abi.align_up(compiled.scratch_bytes, abi.DYNAMIC_LOCAL_ALIGNMENT) + abi.MOST_CPU_LOCAL_BYTES
        self._record = Records(
            native.FUNCTION,
            entry=self.entry,
            seat_bytes=self.seat_bytes,
            cost=max(compiled.cost, 1.0),
            unbounded=compiled.unbounded,
        )
        self.handle = self._record.address

    def is_small(self, tiles: int) -> bool:
        brief = tiles * max(self.compiled.cost, 1.0) < native.SMALL_LAUNCH_NANOSECONDS
        return brief and not self.compiled.unbounded

    def resident_groups(self, local_memory: int) -> int:
        return native.MAX_CREW

    def close(self) -> None:
        self._library.close()


class CpuMarker:
    handle = 0

    def __init__(self) -> None:
        self.time = time.perf_counter()

    def is_done(self) -> bool:
        return True

    def synchronize(self) -> None:
        pass

    def seconds_since(self, earlier: Marker) -> float:
        assert isinstance(earlier, CpuMarker)
        return self.time - earlier.time

    def close(self) -> None:
        pass


class CpuStream:
    immediate = True

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._control, self._report = Records(abi.CONTROL), memory.Pages(abi.REPORT.itemsize)
        self.control, self.report = self._control.address, self._report.address
        self._scratch = memory.Pages(1)
        self._job = Records(native.JOB, control=self.control, report=self.report, scratch=self._scratch.address)
        self._command = Records(COMMAND)
        self.handle = self._job.address

    def copy(self, target: int, source: int, nbytes: int) -> None:
        ctypes.memmove(target, source, nbytes)

    def fill(self, target: int, pattern: bytes, count: int) -> None:
        word = np.frombuffer(pattern, f"u{len(pattern)}")
        memory = (ctypes.c_char * (len(pattern) * count)).from_address(target)
        np.frombuffer(memoryview(memory), word.dtype).fill(word[0])

    def launch(self, function: Function, block: bytearray, tiles: Size, local_memory: int, cooperative: bool) -> None:
        assert isinstance(function, CpuFunction)
        self._reserve(function.seat_bytes * (math.prod(tiles) if cooperative else self._pool.threads))
        address = ctypes.addressof(ctypes.c_char.from_buffer(block))
        if not self._pool.started and not cooperative and function.is_small(math.prod(tiles)):
            # A program that runs nothing larger need not wait for the pool to be compiled.
            _Entry(function.entry)(address, 0, math.prod(tiles), self._scratch.address)
            return
        self._command.all[0] = (function.handle, address, tiles, function.compiled.tile, local_memory, cooperative)
        self.check(_Submit(self._pool.start())(self.handle, self._command.address))

    def _reserve(self, nbytes: int) -> None:
        """Scratch memory only grows, so it stays enough for every launch that a shortcut repeats."""
        if nbytes > self._scratch.nbytes:
            self._scratch = memory.Pages(nbytes)
            self._job.update(scratch=self._scratch.address)

    def shortcut(self) -> Shortcut:
        return Shortcut(self._pool.start(), self.handle)

    def check(self, status: int) -> None:
        if status == native.NO_THREADS:
            raise OutOfMemoryError("the system refused to start the threads that this launch needs")

    def mark(self, timed: bool = False) -> Marker:
        return CpuMarker()

    def wait_for(self, marker: Marker) -> None:
        pass

    def synchronize(self) -> None:
        pass

    def close(self) -> None:
        del self._scratch, self._report


class CpuAdapter:
    handle = 0

    def __init__(self) -> None:
        self._pool = Pool(machine.thread_count())
        self.properties = Properties(
            backend="cpu",
            index=0,
            kind="cpu",
            model=machine.model_name(),
            compute_units=self._pool.threads,
            memory_bytes=machine.memory_bytes(),
            local_memory_bytes=abi.MOST_CPU_LOCAL_BYTES,
            max_group_size=MAX_GROUP_SIZE,
            max_local_size=(MAX_GROUP_SIZE,) * 3,
            max_groups=(2**62,) * 3,
            max_parameter_bytes=1 << 20,
            sub_group_sizes=(1, 2, 4, 8, 16, 32, 64),
            shares_host_memory=True,
        )

    @functools.cached_property
    def target(self) -> Target:
        return host_target()

    def allocate(self, nbytes: int, kind: MemoryKind) -> int:
        return memory.allocate(nbytes)

    def free(self, address: int, kind: MemoryKind) -> None:
        memory.free(address)

    def load(self, compiled: Compiled) -> CpuFunction:
        return CpuFunction(compiled)

    def create_stream(self) -> CpuStream:
        return CpuStream(self._pool)

    def order_streams(self, first: int, then: int) -> None:
        pass

    def owns(self, address: int) -> bool:
        return False
