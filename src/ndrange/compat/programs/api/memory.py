"""Allocation, and hints about memory."""

from __future__ import annotations

import numpy as np

from ndrange.adapters.protocol import Advice, MemoryKind
from ndrange.compat.programs.api.addresses import Block
from ndrange.compat.programs.api.calls import Code, Failure, api, load_words, require, store
from ndrange.compat.programs.api.order import Kind
from ndrange.compat.programs.api.session import Session
from ndrange.errors import UnsupportedError
from ndrange.ir.abi import align_up
from ndrange.runtime.array import Array
from ndrange.runtime.commands import Release
from ndrange.runtime.creation import empty
from ndrange.runtime.queue import Queue

PITCH_ALIGNMENT = 512
_HOST = -1  # as a device's number
_POOL = 8  # the handle of the device's one pool
_RELEASE_THRESHOLD, _RESERVED, _USED = 4, 5, 7
_TYPES = {"host": 1, "registered": 1, "device": 2, "variable": 2, "shared": 3}  # `cudaMemoryType`

# For each `cudaMemoryAdvise`: what it means of the device, and of the host.
_ADVICE = {
    1: (Advice.READ_MOSTLY, Advice.READ_MOSTLY),
    2: (Advice.CLEAR_READ_MOSTLY, Advice.CLEAR_READ_MOSTLY),
    3: (Advice.PREFERRED_LOCATION, Advice.PREFERRED_LOCATION_HOST),
    4: (Advice.CLEAR_PREFERRED_LOCATION, Advice.CLEAR_PREFERRED_LOCATION),
    5: (Advice.ACCESSED_BY_DEVICE, Advice.ACCESSED_BY_HOST),
    6: (Advice.CLEAR_ACCESSED_BY_DEVICE, Advice.CLEAR_ACCESSED_BY_HOST),
}


def _allocate(session: Session, result: int, nbytes: int, kind: MemoryKind, queue: Queue | None = None) -> Block | None:
    """Without a `queue`, it comes from one that has no work, so that every stream may use it at once."""
    store(result, "q", 0)
    require(nbytes >= 0, Code.MemoryAllocation)
    if not nbytes:
        return None
    array = empty(nbytes, np.uint8, queue=queue or session.context.default_queue(), kind=kind)
    store(result, "q", array.ptr)
    return session.addresses.add(array, kind, session.site())


@api
def cudaMalloc(session: Session, result: int, nbytes: int) -> None:
    _allocate(session, result, nbytes, "device")


@api
def cudaMallocPitch(session: Session, result: int, pitch: int, width: int, height: int) -> None:
    require(width >= 0 and height >= 0, Code.MemoryAllocation)
    store(pitch, "Q", align_up(width, PITCH_ALIGNMENT))
    _allocate(session, result, align_up(width, PITCH_ALIGNMENT) * height, "device")


@api
def cudaMallocManaged(session: Session, result: int, nbytes: int, flags: int) -> None:
    require(flags in (1, 2))
    _allocate(session, result, nbytes, "shared")


@api
def cudaHostAlloc(session: Session, result: int, nbytes: int, flags: int) -> None:
    require(flags < 8)
    _allocate(session, result, nbytes, "host")


@api
def cudaMallocAsync(session: Session, result: int, nbytes: int, handle: int) -> None:
    """Under capture, the memory is made now and serves every launch of the graph."""
    stream = session.streams[handle]
    if block := _allocate(session, result, nbytes, "device", None if stream.capture else stream.ready()):
        block.graph_owned = stream.capture is not None


def _to_free(session: Session, address: int, *origins: str) -> Block:
    block = session.addresses.find(address)
    if block is None:
        if gone := session.addresses.find_freed(address):
            places = (gone.allocated, "allocated here"), (gone.freed, "freed here")
            raise session.misuse("invalid-free", "this memory has already been freed", *places)
        raise session.misuse("invalid-free", f"{address:#x} is not the address of an allocation")
    if address != block.start:
        message = f"the pointer is {address - block.start:,} bytes into its allocation"
    elif block.origin not in origins:
        message = f"this function cannot free {block.origin} memory"
    else:
        return block
    raise session.misuse("invalid-free", message, (block.allocated, "allocated here"))


def release(session: Session, block: Block) -> None:
    session.addresses.remove(block)
    if session.context.sanitizers:
        block.freed = session.site()
        session.addresses.freed.append(block)
    block.array.free()


@api
def cudaFree(session: Session, address: int) -> None:
    if address:
        block = _to_free(session, address, "device", "shared")
        session.synchronize()
        release(session, block)


@api
def cudaFreeHost(session: Session, address: int) -> None:
    if address:
        block = _to_free(session, address, "host")
        session.synchronize()
        release(session, block)


@api
def cudaFreeAsync(session: Session, address: int, handle: int) -> None:
    stream = session.streams[handle]
    if not address:
        return
    block = _to_free(session, address, "device")
    if stream.capture is None:
        queue = stream.ready()
        if session.context.sanitizers:
            queue.submit(Release(block.array))
        release(session, block)
    else:
        require(block.graph_owned)
        stream.capture.graph.temporaries.append(Temporary(session, block))


class Temporary:
    """Memory that a graph both allocates and frees. It goes with the last copy of the graph."""

    def __init__(self, session: Session, block: Block) -> None:
        self._session, self._block = session, block

    def __del__(self) -> None:
        release(self._session, self._block)


@api
def cudaHostRegister(session: Session, address: int, nbytes: int, flags: int) -> None:
    require(address and nbytes > 0 and flags < 16)
    blocks = list(session.addresses.blocks.values())
    is_taken = any(block.start < address + nbytes and address < block.end for block in blocks)
    require(not is_taken, Code.HostMemoryAlreadyRegistered)
    try:
        session.device.adapter.register(address, nbytes)
    except UnsupportedError:
        raise Failure(Code.NotSupported) from None
    array = Array.from_native(address, nbytes, queue=session.context.default_queue(), kind="host")
    session.addresses.add(array, "registered", session.site())


@api
def cudaHostUnregister(session: Session, address: int) -> None:
    block = session.addresses.blocks.get(address)
    if block is None or block.origin != "registered":
        raise Failure(Code.HostMemoryNotRegistered)
    session.synchronize()
    session.addresses.remove(block)
    block.array.free()
    session.device.adapter.unregister(address)


@api
def cudaHostGetDevicePointer(session: Session, result: int, address: int, flags: int) -> None:
    block = session.addresses.find(address)
    require(block and block.origin in ("host", "registered") and not flags)
    store(result, "q", address)


@api
def cudaPointerGetAttributes(session: Session, result: int, address: int) -> None:
    block = session.addresses.find(address)
    if block is None:
        store(result, "iiqq", 0, -2, 0, address)
    else:
        store(result, "iiqq", _TYPES[block.origin], 0, address, 0 if block.array.kind == "device" else address)


@api
def cudaMemGetInfo(session: Session, available: int, total: int) -> None:
    whole, unused = session.device.properties.memory_bytes, session.device.free_memory
    pool = session.context.pool
    store(available, "q", min(whole, (whole - pool.reserved_bytes if unused is None else unused) + pool.idle_bytes))
    store(total, "q", whole)


def _managed(session: Session, address: int, nbytes: int, device: int) -> Array | None:
    """None for memory that hints are allowed for, and that never moves."""
    require(device in (0, _HOST), Code.InvalidDevice)
    block = session.addresses.find(address)
    if block is None:
        is_variable = session.symbols.on_device(address) != address
        require(address and (is_variable or session.device.properties.shares_host_memory))
        return None
    require(block.origin == "shared" and 0 < nbytes <= block.end - address)
    return block.array[address - block.start : address - block.start + nbytes]


@api
def cudaMemAdvise_v2(session: Session, address: int, nbytes: int, advice: int, device: int) -> None:
    require(advice in _ADVICE)
    names_a_place = advice in (3, 5, 6)
    if (array := _managed(session, address, nbytes, device * names_a_place)) is not None:
        session.context.default_queue().advise(array, _ADVICE[advice][device == _HOST])


@api
def cudaMemPrefetchAsync_v2(session: Session, address: int, nbytes: int, device: int, flags: int, handle: int) -> None:
    stream = session.streams[handle]
    if (array := _managed(session, address, nbytes, device)) is not None:
        stream.enqueue(Kind.EMPTY, lambda queue: queue.prefetch(array, to_host=device == _HOST))


@api
def cudaStreamAttachMemAsync(session: Session, handle: int, address: int, nbytes: int, flags: int) -> None:
    """Managed memory is always open to the host and to every stream."""
    session.streams[handle].ready()
    require(flags in (1, 2, 4))
    _managed(session, address, nbytes or 1, 0)


@api
def cudaDeviceGetDefaultMemPool(session: Session, result: int, device: int) -> None:
    require(device == 0, Code.InvalidDevice)
    store(result, "q", _POOL)


@api
def cudaMemPoolGetAttribute(session: Session, handle: int, attribute: int, result: int) -> None:
    pool = session.context.pool
    sizes = {
        _RELEASE_THRESHOLD: pool.limit,
        _RESERVED: pool.reserved_bytes,
        _USED: pool.reserved_bytes - pool.idle_bytes,
    }
    require(handle == _POOL and (attribute in sizes or 0 < attribute < _RELEASE_THRESHOLD))
    store(result, "Q" if attribute in sizes else "i", sizes.get(attribute, 1))


@api
def cudaMemPoolSetAttribute(session: Session, handle: int, attribute: int, value: int) -> None:
    require(handle == _POOL and 0 < attribute <= _RELEASE_THRESHOLD)
    if attribute == _RELEASE_THRESHOLD:
        session.context.pool.limit = load_words(value, 1)[0] % 2**64


@api
def cudaMemPoolTrimTo(session: Session, handle: int, nbytes: int) -> None:
    require(handle == _POOL)
    if session.context.pool.reserved_bytes > nbytes % 2**64:
        session.context.pool.trim()
