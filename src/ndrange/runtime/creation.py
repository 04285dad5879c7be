"""Makes arrays, with NumPy's names and order of arguments."""

from __future__ import annotations

import functools
import math
import operator
import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ndrange.adapters.protocol import MemoryKind
from ndrange.errors import OutOfMemoryError
from ndrange.runtime import foreign, pool
from ndrange.runtime.allocation import Allocation, Loan, Memory
from ndrange.runtime.array import Array, BorrowedView
from ndrange.runtime.layout import address_of, make_layout, span_of
from ndrange.runtime.pool import capacity_for
from ndrange.runtime.queue import Queue, checked_queue, default_queue
from ndrange.runtime.resource import read_handle

Shape = int | Iterable[int]

_new = object.__new__


class _Form:
    __slots__ = ("capacity", "dtype", "extents", "nbytes")

    def __init__(self, extents: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self.extents, self.dtype, self.nbytes = extents, dtype, math.prod(extents) * dtype.itemsize
        self.capacity = capacity_for(self.nbytes)


@functools.lru_cache(maxsize=1024, typed=True)
def _form(dtype: DTypeLike, *shape: int) -> _Form:
    extents, element = tuple(map(operator.index, shape)), np.dtype(dtype)
    if any(extent < 0 for extent in extents):
        raise ValueError(f"a shape cannot be negative: {extents}")
    if element.hasobject or not element.itemsize:
        raise TypeError(f"a device cannot hold elements of dtype {element}")
    if math.prod(filter(None, extents)) * element.itemsize >= 2**60:
        raise OutOfMemoryError(f"cannot allocate an array of shape {extents}")
    return _Form(extents, element)


def _read_form(shape: Shape, dtype: DTypeLike) -> _Form:
    extents = shape if isinstance(shape, Iterable) else (shape,)
    return _form(np.dtype(dtype), *map(operator.index, extents))


def empty(shape: Shape, dtype: DTypeLike = float, *, queue: Queue | None = None, kind: MemoryKind = "device") -> Array:
    """A contiguous array whose contents are undefined. It comes from the context's pool, in the queue's order."""
    if type(queue) is not Queue:
        queue = checked_queue(queue)
    try:
        form = _form(dtype, *shape) if type(shape) is tuple else _form(dtype, shape)  # type: ignore[arg-type]
    except TypeError:  # the usual shapes and dtypes are hashable, and the rest are read with care
        form = _read_form(shape, dtype)
    context, channel = queue.context, queue.channel
    if channel is None or context.closed:
        channel = queue.open_channel()
    block = context.pool.take(queue.device, channel, kind, form.nbytes, form.capacity)
    # The three constructors, written out: calling them would add a third to the time of an allocation.
    memory, allocation, array = _new(Memory), _new(Allocation), _new(Array)
    memory.block = block
    allocation.context, allocation.device = context, queue.device
    allocation.kind, allocation.memory = kind, memory
    allocation.users = allocation.trusted_users = block.users
    block.owner = weakref.ref(allocation)
    if block.form is not form:
        block.layout, block.form = make_layout(block.address, form.extents, form.dtype), form
    array.layout, array.allocation, array.queue = block.layout, allocation, queue
    if context.layers:
        block.purpose = "array"
        for layer in context.layers:
            layer.allocated(block, queue)
    return array


def wrap_address(
    address: int,
    shape: Shape | None,
    dtype: DTypeLike,
    strides: Iterable[int] | None,
    queue: Queue | None,
    kind: MemoryKind,
    owned: bool,
) -> Array:
    """See `Array.from_native`."""
    queue = checked_queue(queue)
    form = _read_form(_elements_after(address, dtype, queue) if shape is None else shape, dtype)
    context, channel = queue.context, queue.open_channel()
    if not read_handle(address) and form.nbytes:
        raise ValueError("the address is null")
    layout = make_layout(address, form.extents, form.dtype, None if strides is None else list(strides))
    low, high = span_of(layout) if form.nbytes else (address, address)
    if (whole := context.find(address, queue)) is not None:
        if owned:
            raise ValueError(f"{address:#x} is in memory that ndrange already owns")
        if low < whole.ptr or high > whole.ptr + whole.nbytes:
            first, end = low - whole.ptr, high - whole.ptr
            raise ValueError(f"bytes {first:,} to {end:,} are outside an allocation of {whole.nbytes:,}")
        return BorrowedView(layout, whole.allocation, queue)
    if owner := pool.holder(address):
        state = "in no live allocation" if owner is context.pool else "in memory of another context"
        raise ValueError(f"{address:#x} is {state}")
    if owned and low != address:
        raise ValueError("memory that is to be owned must start at the array's first element")
    queue.device.check_allocation(0, kind)
    block = pool.Block(context.pool, queue.device, kind, low, high - low)
    block.purpose, block.is_owned, block.users = "native", owned, {channel.token}
    allocation = Allocation(context, queue.device, kind, Memory(block), block.users)
    block.owner = weakref.ref(allocation)
    if owned:
        context.pool.enter(block)
    for layer in context.layers:
        layer.allocated(block, queue)
    return Array(layout, allocation, queue)


def _elements_after(address: int, dtype: DTypeLike, queue: Queue) -> int:
    whole = queue.context.find(address, queue)
    if whole is None:
        raise ValueError(f"{address:#x} is in no live allocation of {queue.context}, so give its `shape`")
    return (whole.ptr + whole.nbytes - address) // _read_form((), dtype).nbytes


def zeros(shape: Shape, dtype: DTypeLike = float, *, queue: Queue | None = None, kind: MemoryKind = "device") -> Array:
    array = empty(shape, dtype, queue=queue, kind=kind)
    array.queue.fill(array, np.zeros((), array.dtype))
    return array


def full(
    shape: Shape,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    *,
    queue: Queue | None = None,
    kind: MemoryKind = "device",
) -> Array:
    array = empty(shape, np.asarray(fill_value).dtype if dtype is None else dtype, queue=queue, kind=kind)
    array[...] = fill_value
    return array


def asarray(
    source: Any,
    dtype: DTypeLike | None = None,
    *,
    queue: Queue | None = None,
    copy: bool | None = None,
    kind: MemoryKind | None = None,
) -> Array:
    """`source` as an array on the queue's device.

    With `copy=False` the memory is shared or `ValueError` is raised. By default what is on the device already is shared
    and the host's memory is copied, on the CPU too, so that a program means the same everywhere.
    """
    if foreign.is_foreign(source):
        device = foreign.device_of(source)
        is_local = device is None or (queue is not None and queue.device is device)
        source = foreign.adopt(source, checked_queue(queue) if is_local else default_queue(device))
    queue = source.open_queue() if queue is None and isinstance(source, Array) else checked_queue(queue)
    fits = (dtype is None or np.dtype(dtype) == getattr(source, "dtype", None)) and not copy
    if isinstance(source, Array):
        is_local = source.device is queue.device and source.allocation.context is queue.context
        if fits and is_local and kind in (None, source.kind):
            return _on_queue(source, queue)
        source.allocation.wait()
        if not is_local or (dtype is not None and np.dtype(dtype) != source.dtype):
            source = source.numpy()
    elif copy is False and fits and isinstance(source, np.ndarray) and queue.device.properties.shares_host_memory:
        return _share(source, queue, kind or "device")
    if copy is False:
        raise ValueError(f"cannot make this array on {queue.device} without a copy")
    source = source if isinstance(source, Array) else np.asarray(source, dtype)
    array = empty(source.shape, source.dtype, queue=queue, kind=kind or "device")
    queue.copy(array, source)
    return array


def _on_queue(array: Array, queue: Queue) -> Array:
    array.allocation.hold()
    if array.queue is queue:
        return array
    array.allocation.wait()
    return Array(array.layout, array.allocation, queue)


def _share(source: Any, queue: Queue, kind: MemoryKind) -> Array:
    if source.dtype.hasobject:
        raise TypeError(f"a device cannot hold elements of dtype {source.dtype}")
    layout = make_layout(address_of(source), source.shape, source.dtype, source.strides)
    layout.flags.writeable = source.flags.writeable
    return Array(layout, Allocation(queue.context, queue.device, kind, Loan(source, None)), queue)
