"""Copies and fills of any layout, from an adapter's plain ones and one kernel; and hints about memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ndrange.adapters.protocol import Advice, Rows
from ndrange.language import global_id
from ndrange.runtime import foreign
from ndrange.runtime.allocation import Memory
from ndrange.runtime.array import Array
from ndrange.runtime.commands import Advise, Copy, Fill, HostCopy, Prefetch
from ndrange.runtime.creation import empty
from ndrange.runtime.event import Event
from ndrange.runtime.layout import HostArray, make_layout, overlap, span_of
from ndrange.runtime.python_kernel import kernel
from ndrange.runtime.queue import Queue

NARROWEST_ROW = 64  # in bytes; a kernel moves shorter ones faster than a 2-D copy does


def copy(queue: Queue, target: Any, source: Any, wait_for: Sequence[Event]) -> Event:
    target, source = _operand(target, queue, "target"), _operand(source, queue, "source")
    if target.shape != source.shape:
        raise ValueError(f"cannot copy shape {source.shape} into shape {target.shape}")
    if target.dtype != source.dtype:
        raise TypeError(f"cannot copy {source.dtype} into {target.dtype}")
    arrays = [array for array in (target, source) if isinstance(array, Array)]
    if not arrays:
        return queue.submit(HostCopy(target, source), wait_for)
    if [array for array in arrays if _is_remote(array, queue)]:
        return _copy_through_host(queue, target, source, wait_for)

    layouts = _layout(target), _layout(source)
    apart = not overlap(*map(span_of, layouts))
    if not target.size or (apart and layouts[0].flags.c_contiguous and layouts[1].flags.c_contiguous):
        return queue.submit(Copy(target, source, target.nbytes), wait_for)
    if apart and (rows := _as_rows(*layouts, queue.device.properties.max_pitch)):
        return queue.submit(Copy(target, source, *rows), wait_for)
    if not all(queue.device.can_access(array.device, array.kind) for array in arrays):
        return _copy_through_host(queue, target, source, wait_for)
    return _copy_scattered(queue, target, source, wait_for, apart)


def _copy_scattered(queue: Queue, target: Any, source: Any, wait_for: Sequence[Event], apart: bool) -> Event:
    """The host packs and unpacks its own arrays, and the device its own."""
    if isinstance(source, np.ndarray) and not source.flags.c_contiguous:
        _refuse_recording(queue)
        if wait_for:  # they may be writing it
            queue.mark(wait_for=wait_for).wait()
        return copy(queue, target, np.asarray(source, order="C"), ())
    if isinstance(target, np.ndarray) and not target.flags.c_contiguous:
        packed = np.empty(target.shape, target.dtype)
        event = copy(queue, packed, source, wait_for)
        np.copyto(target, packed)
        return event
    if apart and isinstance(target, Array) and isinstance(source, Array):
        return _copy_strided(queue, target, source, wait_for)
    if isinstance(target, np.ndarray):
        _refuse_recording(queue)
    between = empty(target.shape, target.dtype, queue=queue)
    copy(queue, between, source, wait_for)
    return copy(queue, target, between, ())


def _refuse_recording(queue: Queue) -> None:
    if queue.open_channel().recording is not None:
        raise TypeError("a graph cannot take a copy that needs the host: one with NumPy's arrays or between devices")


def _is_remote(array: Array, queue: Queue) -> bool:
    """Whether it is on a device out of the queue's reach. Only the shared contexts are open to each other."""
    allocation = array.allocation
    allocation.hold()
    if allocation.context is queue.context:
        return allocation.device is not queue.device and not allocation.can_be_copied_by(queue.device)
    if allocation.device is queue.device or not (allocation.context.is_shared and queue.context.is_shared):
        raise ValueError("the array belongs to another context; copy it with `nd.asarray`")
    return True


def _copy_through_host(queue: Queue, target: Any, source: Any, wait_for: Sequence[Event]) -> Event:
    """Each array is moved by a queue of its own device. The copy has ended on return."""
    _refuse_recording(queue)
    queue.mark(wait_for=wait_for).wait()
    on_host = source.numpy() if isinstance(source, Array) else source
    if isinstance(target, Array):
        target.allocation.wait()
        target.allocation.context.default_queue(target.device).copy(target, on_host)
    else:
        np.copyto(target, on_host)
    return queue.mark()


def _as_rows(target: HostArray, source: HostArray, max_pitch: int) -> tuple[int, Rows | None] | None:
    """The bytes of a row and how it repeats, if that is all there is to the two layouts."""
    axes = zip(target.strides, source.strides, target.shape, strict=True)
    merged = [(1, 1, target.itemsize)]
    for to, at, extent in sorted(axis for axis in axes if axis[2] > 1):
        inner_to, inner_at, inner_extent = merged[-1]
        if (to, at) == (inner_to * inner_extent, inner_at * inner_extent):
            merged[-1] = (inner_to, inner_at, inner_extent * extent)
        else:
            merged.append((to, at, extent))
    width = merged[0][2]
    if len(merged) == 1:
        return width, None
    to, at, count = merged[1]
    fits = len(merged) == 2 and NARROWEST_ROW <= width <= min(to, at) and max(to, at) <= max_pitch
    return (width, Rows(count, to, at)) if fits else None


def fill(queue: Queue, target: Any, value: Any, wait_for: Sequence[Event]) -> Event:
    target = _operand(target, queue, "target")
    pattern = _pattern(target, value)
    if isinstance(target, Array) and target.layout.flags.forc:
        return queue.submit(Fill(target, pattern), wait_for)
    if len(pattern) != target.itemsize:
        if not _layout(target).flags.c_contiguous:
            raise ValueError(f"a strided view takes a pattern of one element, {target.itemsize} bytes")
        repeated = np.frombuffer(pattern * (target.nbytes // len(pattern)), target.dtype)
        return copy(queue, target, repeated.reshape(target.shape), wait_for)
    if isinstance(target, np.ndarray):
        return copy(
            queue, target, np.broadcast_to(np.frombuffer(pattern, target.dtype)[0, ...], target.shape), wait_for
        )
    target.allocation.hold()
    target.allocation.check(queue, only_copies=False)
    single = empty(1, target.dtype, queue=queue)
    queue.submit(Fill(single, pattern), wait_for)
    layout = make_layout(single.ptr, target.shape, target.dtype, [0] * target.ndim)
    return _copy_strided(queue, target, Array(layout, single.allocation, queue), ())


def _pattern(target: Array | HostArray, value: Any) -> bytes:
    if isinstance(value, bytes | bytearray) and target.dtype.kind not in "SU":
        if not value or target.nbytes % len(value):
            raise ValueError(f"a pattern of {len(value)} bytes does not divide the array's {target.nbytes:,}")
        return bytes(value)
    if not isinstance(value, tuple) and np.ndim(value):
        raise TypeError("`fill` takes one value; use `copy` for an array")
    element = np.zeros((), target.dtype)
    try:
        element[()] = value
    except OverflowError as error:
        raise ValueError(str(error)) from None
    return element.tobytes()


def _shared_span(array: Any) -> tuple[int, int]:
    """The address and the length of what a hint is about. The length is 0 for memory that does not move."""
    if not isinstance(array, Array):
        raise TypeError(f"expected an `nd.Array`, not a `{type(array).__name__}`")
    low, high = span_of(array.layout)
    return low, high - low if array.kind == "shared" and array.size else 0


def prefetch(array: Array, to_host: bool) -> Prefetch:
    return Prefetch(array, *_shared_span(array), bool(to_host))


def advise(queue: Queue, array: Array, given: Sequence[Advice]) -> Advise:
    address, nbytes = _shared_span(array)
    if not given:
        raise TypeError("give at least one member of `nd.Advice`")
    clearing = [advice for advice in Advice if advice.name.startswith("CLEAR_")]
    expanded = [each for advice in given for each in (clearing if advice is Advice.DEFAULT else [advice])]
    honoured = [advice for advice in expanded if queue.device.honours(advice) and nbytes]
    if honoured and isinstance(memory := array.allocation.hold(), Memory):
        memory.block.shelf = None  # the hints would outlive the array
    return Advise(array, address, nbytes, honoured)


def _operand(value: Any, queue: Queue, role: str) -> Any:
    array = foreign.adopt(value, queue) if foreign.is_foreign(value) else value
    if not isinstance(array, Array | np.ndarray):
        raise TypeError(f"the {role} must be an array, not a `{type(value).__name__}`")
    if array.dtype.hasobject:
        raise TypeError(f"a queue cannot move elements of dtype {array.dtype}")
    if role == "target" and not _layout(array).flags.writeable:
        raise ValueError("the target is read-only")
    return array


def _layout(array: Array | HostArray) -> HostArray:
    return array.layout if isinstance(array, Array) else array


@kernel(check_bounds=False)
def _copy_words(target: Any, source: Any, target_start: int, source_start: int, axes: Any) -> None:
    """`axes` has the extent and the two strides of each axis, fastest first."""
    rest, to, at = global_id(0), target_start, source_start
    for extent, target_stride, source_stride in axes:
        to += rest % extent * target_stride
        at += rest % extent * source_stride
        rest //= extent
    target[to] = source[at]


def _copy_strided(queue: Queue, target: Array, source: Array, wait_for: Sequence[Event]) -> Event:
    """Move the elements as the widest words that every address allows."""
    word = math.gcd(8, target.itemsize, target.ptr, source.ptr, *target.strides, *source.strides)
    axes = [*zip(target.shape, target.strides, source.strides, strict=True), (target.itemsize // word, word, word)]
    steps = tuple((extent, to // word, at // word) for extent, to, at in reversed(axes) if extent > 1)
    spans, starts = [], []
    for array in (target, source):
        low, high = span_of(array.layout)
        layout = make_layout(low, [(high - low) // word], np.dtype(f"u{word}"))
        spans.append(Array(layout, array.allocation, queue))
        starts.append((array.ptr - low) // word)
    return _copy_words(*spans, *starts, steps, global_size=target.nbytes // word, queue=queue, wait_for=wait_for)
