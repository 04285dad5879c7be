"""Makes arrays, with NumPy's names and order of arguments."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ndrange.adapters.protocol import MemoryKind
from ndrange.errors import OutOfMemoryError
from ndrange.runtime import foreign
from ndrange.runtime.allocation import Allocation, Loan, Memory
from ndrange.runtime.array import Array
from ndrange.runtime.layout import address_of, make_layout
from ndrange.runtime.queue import Queue, checked_queue, default_queue

Shape = int | Iterable[int]


def empty(shape: Shape, dtype: DTypeLike = float, *, queue: Queue | None = None, kind: MemoryKind = "device") -> Array:
    """A contiguous array whose contents are undefined."""
    queue, element = checked_queue(queue), np.dtype(dtype)
    extents = tuple(map(operator.index, shape if isinstance(shape, Iterable) else (shape,)))
    if any(extent < 0 for extent in extents):
        raise ValueError(f"a shape cannot be negative: {extents}")
    if element.hasobject or not element.itemsize:
        raise TypeError(f"a device cannot hold elements of dtype {element}")
    nbytes = math.prod(extents) * element.itemsize
    if nbytes >= 2**60:
        raise OutOfMemoryError(f"cannot allocate {nbytes:,} bytes")
    channel = queue.open_channel()
    memory = Memory(queue.device, nbytes, kind)
    allocation = Allocation(queue.context, queue.device, kind, memory)
    allocation.admit(queue.context, queue.device, channel)
    return Array(make_layout(memory.address, extents, element), allocation, queue)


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
