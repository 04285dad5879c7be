"""Copies and fills of one to three dimensions."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ndrange.compat.programs.api.calls import Code, api, require, store
from ndrange.compat.programs.api.order import Kind, Work
from ndrange.compat.programs.api.session import Session
from ndrange.runtime.array import Array
from ndrange.runtime.layout import HostArray, make_layout, view_memory
from ndrange.runtime.queue import Queue

_TO_DEVICE, _TO_HOST, _WITHIN_DEVICE, _DEFAULT = 1, 2, 3, 4  # `cudaMemcpyKind`
_BYTE = np.dtype(np.uint8)

Shape = tuple[int, ...]  # slowest axis first, and bytes last


class Box(NamedTuple):
    """Some of the program's memory. `pitches` are those of all axes but the last."""

    address: int
    pitches: tuple[int, ...] = ()


def _operand(session: Session, box: Box, shape: Shape, on_device: bool) -> Array | HostArray:
    """NumPy's array stands for memory that the device does not know."""
    address, strides = box.address, (*box.pitches, 1)
    if on_device and session.symbols.managed:
        session.symbols.send_managed()
        address = session.symbols.on_device(address)
    block = session.addresses.find(address) or (session.symbols.find(address) if on_device else None)
    if block is None:
        if (gone := session.addresses.find_freed(address)) and (on_device or gone.origin == "device"):
            places = (gone.allocated, "allocated here"), (gone.freed, "freed here")
            raise session.misuse("use-after-free", "the call uses memory that has been freed", *places)
        if not address:
            raise session.misuse("null-pointer", "the call is given a null pointer")
        if on_device:
            raise session.misuse("out-of-bounds", f"the call takes {address:#x} for the device's, which it is not")
        require(address > 0)
        return view_memory(address, shape, _BYTE, strides)
    end = address + 1 + sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True))
    if end > block.end:
        message = f"the call reaches byte {end - block.start:,} of an allocation of {block.end - block.start:,}"
        raise session.misuse("out-of-bounds", message, (block.allocated, "allocated here"))
    return Array(make_layout(address, shape, _BYTE, strides), block.array.allocation, block.array.queue)


def _is_empty(shape: Shape, *boxes: Box) -> bool:
    require(min(shape) >= 0)
    if 0 in shape:
        return True
    require(all(box.pitches[-1] >= shape[-1] for box in boxes if box.pitches), Code.InvalidPitchValue)
    return False


def _operands(session: Session, target: Box, source: Box, shape: Shape, kind: int) -> list[Array | HostArray]:
    """None if there is nothing to copy."""
    require(0 <= kind <= _DEFAULT, Code.InvalidMemcpyDirection)
    if _is_empty(shape, target, source):
        return []
    return [
        _operand(session, target, shape, kind in (_TO_DEVICE, _WITHIN_DEVICE)),
        _operand(session, source, shape, kind in (_TO_HOST, _WITHIN_DEVICE)),
    ]


def copy_work(session: Session, target: Box, source: Box, shape: Shape, kind: int) -> Work:
    """For a graph, which uses the host's memory when it runs, whether or not that is pinned."""
    arrays = [_adopted(session, each) for each in _operands(session, target, source, shape, kind)]
    return lambda queue: arrays and queue.copy(*arrays)


def _adopted(session: Session, array: Array | HostArray) -> Array:
    if isinstance(array, Array):
        return array
    queue = session.context.default_queue()
    return Array.from_native(array.ctypes.data, array.shape, strides=array.strides, queue=queue, kind="host")


def _copy(session: Session, target: Box, source: Box, shape: Shape, kind: int, handle: int | None) -> None:
    """`handle` is None for the functions that wait. As in CUDA, they do not for a copy within the device."""
    stream = session.streams[handle or 0]
    if stream.capture is not None and handle is not None:
        stream.enqueue(Kind.COPY, copy_work(session, target, source, shape, kind))
        return
    stream.ready()
    if not (arrays := _operands(session, target, source, shape, kind)):
        return
    is_within = all(isinstance(array, Array) and array.kind == "device" for array in arrays)

    def copy_and_wait(queue: Queue) -> None:
        queue.copy(*arrays)
        queue.wait()

    if all(isinstance(array, Array) for array in arrays) and (is_within or handle is not None):
        stream.enqueue(Kind.COPY, lambda queue: queue.copy(*arrays))
    else:
        if session.symbols.managed:  # the host's copy may be an operand
            session.synchronize([stream])
        with session.waiting():
            stream.enqueue(Kind.COPY, copy_and_wait)


@api
def cudaMemcpyAsync(session: Session, target: int, source: int, nbytes: int, kind: int, handle: int | None) -> None:
    _copy(session, Box(target), Box(source), (nbytes,), kind, handle)


@api
def cudaMemcpy(session: Session, target: int, source: int, nbytes: int, kind: int) -> None:
    cudaMemcpyAsync(session, target, source, nbytes, kind, None)


@api
def cudaMemcpy2DAsync(session: Session, *words: int) -> None:
    _copy(session, *_read_2d(*words[:-1]), words[-1])


@api
def cudaMemcpy2D(session: Session, *words: int) -> None:
    _copy(session, *_read_2d(*words), None)


def _read_2d(*words: int) -> tuple[Box, Box, Shape, int]:
    target, target_pitch, source, source_pitch, width, height, kind = words
    return Box(target, (target_pitch,)), Box(source, (source_pitch,)), (height, width), kind


@api
def cudaMemcpy3DAsync(session: Session, *words: int) -> None:
    _copy(session, *read_3d(*words[:-1]), words[-1])


@api
def cudaMemcpy3D(session: Session, *words: int) -> None:
    _copy(session, *read_3d(*words), None)


def read_3d(*words: int) -> tuple[Box, Box, Shape, int]:
    """From the members of a `cudaMemcpy3DParms`."""
    width, height, depth, kind = words[12:]
    shape = depth, height, width
    return _box(shape, *words[:6]), _box(shape, *words[6:12]), shape, kind


def _box(shape: Shape, address: int, pitch: int, rows: int, x: int = 0, y: int = 0, z: int = 0) -> Box:
    require(min(x, y, z) >= 0 and (y + shape[1] <= rows or z + shape[0] <= 1))
    return Box(address + (z * rows + y) * pitch + x, (rows * pitch, pitch))


def _in_symbol(session: Session, symbol: int, nbytes: int, offset: int) -> int:
    block = session.symbols.block(symbol)
    if not 0 <= offset <= offset + nbytes <= block.end - block.start:
        message = f"the call reaches byte {offset + nbytes:,} of a variable of {block.end - block.start:,}"
        raise session.misuse("out-of-bounds", message)
    return block.start + offset


@api
def cudaMemcpyToSymbolAsync(
    session: Session, symbol: int, source: int, nbytes: int, offset: int, kind: int, handle: int | None
) -> None:
    require(kind in (_TO_DEVICE, _WITHIN_DEVICE, _DEFAULT), Code.InvalidMemcpyDirection)
    cudaMemcpyAsync(session, _in_symbol(session, symbol, nbytes, offset), source, nbytes, kind, handle)


@api
def cudaMemcpyToSymbol(session: Session, symbol: int, source: int, nbytes: int, offset: int, kind: int) -> None:
    cudaMemcpyToSymbolAsync(session, symbol, source, nbytes, offset, kind, None)


@api
def cudaMemcpyFromSymbolAsync(
    session: Session, target: int, symbol: int, nbytes: int, offset: int, kind: int, handle: int | None
) -> None:
    require(kind in (_TO_HOST, _WITHIN_DEVICE, _DEFAULT), Code.InvalidMemcpyDirection)
    cudaMemcpyAsync(session, target, _in_symbol(session, symbol, nbytes, offset), nbytes, kind, handle)


@api
def cudaMemcpyFromSymbol(session: Session, target: int, symbol: int, nbytes: int, offset: int, kind: int) -> None:
    cudaMemcpyFromSymbolAsync(session, target, symbol, nbytes, offset, kind, None)


@api
def cudaGetSymbolAddress(session: Session, result: int, symbol: int) -> None:
    store(result, "q", session.symbols.block(symbol).start)


@api
def cudaGetSymbolSize(session: Session, result: int, symbol: int) -> None:
    store(result, "q", session.symbols.block(symbol).array.nbytes)


def fill_work(session: Session, box: Box, shape: Shape, value: int, size: int = 1) -> Work:
    """`value` has `size` bytes."""
    require(size in (1, 2, 4) and not any(number % size for number in (box.address, *box.pitches)))
    if _is_empty(shape, box):
        return lambda queue: None
    target = _operand(session, box, shape, on_device=True).view(f"u{size}")
    return lambda queue: queue.fill(target, value % 256**size)


def _fill(session: Session, box: Box, shape: Shape, byte: int, handle: int | None) -> None:
    """Without a `handle` it waits only if the host could see the memory."""
    stream = session.streams[handle or 0]
    stream.enqueue(Kind.FILL, fill_work(session, box, shape, byte))
    block = session.addresses.find(box.address)
    if handle is None and (block is None or block.array.kind != "device"):
        session.synchronize([stream])


@api
def cudaMemsetAsync(session: Session, address: int, byte: int, nbytes: int, handle: int | None) -> None:
    _fill(session, Box(address), (nbytes,), byte, handle)


@api
def cudaMemset(session: Session, address: int, byte: int, nbytes: int) -> None:
    cudaMemsetAsync(session, address, byte, nbytes, None)


@api
def cudaMemset2DAsync(
    session: Session, address: int, pitch: int, byte: int, width: int, height: int, handle: int | None
) -> None:
    _fill(session, Box(address, (pitch,)), (height, width), byte, handle)


@api
def cudaMemset2D(session: Session, address: int, pitch: int, byte: int, width: int, height: int) -> None:
    cudaMemset2DAsync(session, address, pitch, byte, width, height, None)


@api
def cudaMemset3DAsync(session: Session, *words: int) -> None:
    _fill(session, *_read_fill_3d(*words[:-1]), words[-1])


@api
def cudaMemset3D(session: Session, *words: int) -> None:
    _fill(session, *_read_fill_3d(*words), None)


def _read_fill_3d(*words: int) -> tuple[Box, Shape, int]:
    address, pitch, rows, byte, width, height, depth = words
    return _box((depth, height, width), address, pitch, rows), (depth, height, width), byte
