"""The CPU's adapter. A partition is the same device with a share of the pool's workers."""

from __future__ import annotations

import copy
import dataclasses
import functools
import os

from ndrange.adapters import machine
from ndrange.adapters.cpu import memory
from ndrange.adapters.cpu.function import CpuFunction
from ndrange.adapters.cpu.pool import Pool
from ndrange.adapters.cpu.stream import CpuStream
from ndrange.adapters.protocol import Adapter, MemoryKind, Properties
from ndrange.compiler.artifacts import Compiled, Target
from ndrange.compiler.targets import host_target
from ndrange.ir import abi
from ndrange.ir.abi import MAX_GROUP_SIZE


class CpuAdapter(Adapter):
    def __init__(self) -> None:
        self._pool = Pool(machine.thread_count())
        self._units = range(self._pool.threads)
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
            platform="ndrange CPU",
            vendor=machine.vendor_name(),
            driver_version=os.uname().release,
            cooperative=True,
            concurrent_queues=True,
            native_graphs=True,
            partitionable=True,
            max_pitch=2**62,
        )

    @property
    def handle(self) -> int:
        return id(self)

    @functools.cached_property
    def target(self) -> Target:
        return host_target()

    def allocate(self, nbytes: int, kind: MemoryKind) -> int:
        return memory.allocate(nbytes)

    def free(self, address: int, kind: MemoryKind) -> None:
        memory.free(address)

    def free_bytes(self) -> int | None:
        return machine.available_bytes()

    def load(self, compiled: Compiled) -> CpuFunction:
        return CpuFunction(compiled)

    def create_stream(self) -> CpuStream:
        return CpuStream(self._pool, self._units)

    def partition(self, first_unit: int, units: int) -> CpuAdapter:
        part = copy.copy(self)
        part._units = self._units[first_unit : first_unit + units]
        part.properties = dataclasses.replace(self.properties, compute_units=units)
        return part
