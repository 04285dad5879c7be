"""Kernels: launches, attributes and occupancy.

A pointer into an allocation is passed as an array, so that the runtime knows what is aligned and what overlaps, and the
native launcher takes the call. Any other is passed as a plain number, to a twin of the kernel that assumes nothing.
"""

from __future__ import annotations

import dataclasses
import functools
import re
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from ndrange.compat.programs.api import devices
from ndrange.compat.programs.api.calls import MEMORY, ORIGIN, Code, Failure, always, api, load_text, require, store
from ndrange.compat.programs.api.order import Kind, Work
from ndrange.compat.programs.api.session import Session
from ndrange.compiler import cache
from ndrange.compiler.cached import Unit
from ndrange.errors import UnsupportedError
from ndrange.ir import Argument
from ndrange.runtime import code
from ndrange.runtime.array import Array
from ndrange.runtime.c_kernel import CBinder
from ndrange.runtime.c_values import pointee_alignment
from ndrange.runtime.kernel import Kernel
from ndrange.runtime.program import Program

MOST_REMEMBERED_POINTERS = 1 << 14
_MAX_DYNAMIC_SHARED, _CARVEOUT = 8, 9  # `cudaFuncAttribute`
_MAX_X, _MAX_Y, _MAX_Z = devices.MAX_GRID

_STATIC_MARK = re.compile(r"__(static|intern)__\w*$|\.(static|intern)\..*")
_read_pointer = struct.Struct("q").unpack_from


class Entry:
    """A `__global__` function."""

    def __init__(self, program: Program, symbol: str) -> None:
        self._program, self._symbol = program, symbol
        self._twins: dict[tuple[int, ...], Kernel] = {}
        self.dynamic_limit: int | None = None

    @functools.cached_property
    def kernel(self) -> Kernel:
        return self._program.kernel(self._symbol)

    @functools.cached_property
    def most_threads(self) -> int:
        return min(devices.MAX_THREADS, self.kernel.signature.max_local_size or devices.MAX_THREADS)

    @functools.cached_property
    def readers(self) -> tuple[Callable[..., tuple[int, ...]], list[tuple[Callable[..., Any], int]]]:
        """For the list of the arguments' addresses; and for each argument, with a pointer's alignment or else 0."""
        arguments = self.kernel.signature.arguments
        return struct.Struct(f"{len(arguments)}q").unpack_from, list(map(_reader, arguments))

    def twin(self, plain: tuple[int, ...]) -> Kernel:
        """The kernel, with the pointers at these positions taken as 8 bytes, like one inside a struct."""
        if plain not in self._twins:
            name, unit = self.kernel.name, self._program.unit
            unit = cache.remember(lambda: _with_plain_pointers(unit, name, plain), "twin", unit.digest, name, plain)
            self._twins[plain] = Kernel(CBinder(name, code.Code(unit, name, self._program.variables)))
        return self._twins[plain]


def _reader(argument: Argument) -> tuple[Callable[..., Any], int]:
    if argument.kind == "pointer":
        return _read_pointer, pointee_alignment(argument)
    assert argument.dtype is not None
    return struct.Struct(f"{argument.dtype.itemsize}s").unpack_from, 0


def _with_plain_pointers(unit: Unit, name: str, plain: tuple[int, ...]) -> Unit:
    module, signature = unit.copy_module(), unit.kernels[name].signature
    arguments = list(signature.arguments)
    for position in plain:
        pointer = arguments[position]
        arguments[position] = Argument(pointer.name, "value", pointer.type_name, np.dtype(np.uint64), (0,))
    module.functions[name].signature = dataclasses.replace(signature, arguments=tuple(arguments))
    return Unit(module)


def _entry(session: Session, address: int) -> Entry:
    entry = session.kernels.get(address)
    if entry is None:
        raise Failure(Code.InvalidDeviceFunction)
    return entry


def _array_at(session: Session, address: int) -> Array | None:
    """From a pointer to its allocation's end. Sanitizers would take that for the bounds, so they get whole ones."""
    block, known = session.addresses.find(address), session.addresses.arguments
    if block is None or block.origin == "variable" or (address != block.start and session.context.sanitizers):
        return None
    if len(known) > MOST_REMEMBERED_POINTERS:
        known.clear()
    known[address] = array = block.array[address - block.start :]
    return array


def _bind(session: Session, entry: Entry, addresses: int, is_bare: bool) -> tuple[Kernel, list[Any]]:
    """If `is_bare`, no pointer is tied to its allocation, so that it may be freed before the launch."""
    read_addresses, readers = entry.readers
    if not readers:
        return entry.kernel, []
    require(addresses)
    known, values, plain = session.addresses.arguments, list[Any](), tuple[int, ...]()
    for address, (read, alignment) in zip(read_addresses(MEMORY, addresses - ORIGIN), readers):  # noqa: B905
        (value,) = read(MEMORY, address - ORIGIN)
        if not alignment:
            values.append(value)
        elif not value:
            values.append(None)
        elif not (is_bare or value % alignment) and (
            (array := known.get(value)) is not None or (array := _array_at(session, value)) is not None
        ):
            values.append(array)
        else:
            plain += (len(values),)
            values.append(struct.pack("q", session.symbols.on_device(value)))
    return entry.twin(plain) if plain else entry.kernel, values


def launch_work(session: Session, words: tuple[int, ...], cooperative: bool = False, for_graph: bool = True) -> Work:
    function, grid_x, grid_y, grid_z, x, y, z, addresses, shared = words
    entry = _entry(session, function)
    fits = 0 < grid_x <= _MAX_X and 0 < grid_y <= _MAX_Y and 0 < grid_z <= _MAX_Z and z <= devices.MAX_BLOCK[2]
    if not (fits and 0 < x * y * z <= entry.most_threads):
        raise Failure(Code.InvalidValue if fits and 0 < x * y * z <= devices.MAX_THREADS else Code.InvalidConfiguration)
    if shared:
        require(0 < shared <= (entry.dynamic_limit or devices.DEFAULT_SHARED_BYTES))
    grid: Any
    block: Any
    if grid_z == z == 1:
        grid, block = (grid_x, x) if grid_y == y == 1 else ((grid_x, grid_y), (x, y))
    else:
        grid, block = (grid_x, grid_y, grid_z), (x, y, z)
    kernel, values = _bind(session, entry, addresses, for_graph and bool(session.context.sanitizers))
    if cooperative:
        most = entry.kernel.max_cooperative_groups(block, shared, session.device)
        require(grid_x * grid_y * grid_z <= most, Code.CooperativeLaunchTooLarge)
    return lambda queue: kernel(
        *values, num_groups=grid, local_size=block, local_memory=shared, cooperative=cooperative, queue=queue
    )


@api
def cudaLaunchKernel(session: Session, *words: int, cooperative: bool = False) -> None:
    if session.symbols.managed:
        session.symbols.send_managed()
    stream = session.streams[words[-1]]
    stream.enqueue(Kind.KERNEL, launch_work(session, words[:-1], cooperative, stream.capture is not None))


@api
def cudaLaunchCooperativeKernel(session: Session, *words: int) -> None:
    cudaLaunchKernel(session, *words, cooperative=True)


@always
def register_kernel(session: Session, program: int, address: int, symbol: int) -> None:
    session.kernels[address] = Entry(*_find_symbol(session, program, symbol))


@always
def register_variable(session: Session, program: int, address: int, symbol: int, is_managed: int) -> None:
    session.symbols.register(*_find_symbol(session, program, symbol), address, bool(is_managed))


def _find_symbol(session: Session, number: int, address: int) -> tuple[Program, str]:
    """See `linking`. With `-rdc=true`, clang marks the names of `static` things, and the device's side does not."""
    if number not in session.programs:
        raise UnsupportedError("a C++ file has device code: give it the suffix .cu, or pass -x cu")
    program, symbol = session.programs[number], _STATIC_MARK.sub("", load_text(address))
    numbered, unit = f"{symbol}.{number}", program.unit
    return program, numbered if numbered in unit.kernels or numbered in unit.variables.places else symbol


@api
def describe_kernel(session: Session, function: int, shared: int, private: int, threads: int, dynamic: int) -> None:
    entry = _entry(session, function)
    info = entry.kernel.info(session.device)
    store(shared, "q", info.local_memory)
    store(private, "q", info.private_memory)
    store(threads, "i", min(info.max_group_size, entry.most_threads))
    store(dynamic, "i", entry.dynamic_limit or max(0, devices.DEFAULT_SHARED_BYTES - info.local_memory))


@api
def cudaFuncSetAttribute(session: Session, function: int, attribute: int, value: int) -> None:
    entry = _entry(session, function)
    if attribute == _MAX_DYNAMIC_SHARED:
        require(0 <= value <= devices.most_shared_bytes(session.device))
        entry.dynamic_limit = value
    else:
        require(attribute == _CARVEOUT and -1 <= value <= 100)


@api
def cudaOccupancyMaxActiveBlocksPerMultiprocessor(
    session: Session, result: int, function: int, threads: int, shared: int
) -> None:
    entry, device = _entry(session, function), session.device
    require(threads > 0 and shared >= 0)
    blocks = 0
    if threads <= entry.most_threads and shared <= (entry.dynamic_limit or devices.DEFAULT_SHARED_BYTES):
        blocks = min(devices.BLOCKS_PER_UNIT, devices.THREADS_PER_UNIT // threads)
        if device.properties.cooperative:
            resident = entry.kernel.max_cooperative_groups(threads, shared, device)
            blocks = min(blocks, resident // device.properties.compute_units or min(resident, 1))
    store(result, "i", blocks)
