"""Copies and fills of any layout, from an adapter's plain ones and one kernel."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ndrange.adapters.protocol import Stream
from ndrange.language import global_id
from ndrange.runtime import foreign
from ndrange.runtime.array import Array
from ndrange.runtime.creation import empty
from ndrange.runtime.layout import HostArray, address_of, make_layout, overlap, span_of
from ndrange.runtime.python_kernel import kernel
from ndrange.runtime.queue import Event, Queue

FILL_CHUNK_BYTES = 1 << 26  # a long pattern is doubled up to this, and then repeated


def copy(queue: Queue, target: Any, source: Any, wait_for: Sequence[Event]) -> Event:
    target, source = _operand(target, queue, "target"), _operand(source, queue, "source")
    if target.shape != source.shape:
        raise ValueError(f"cannot copy shape {source.shape} into shape {target.shape}")
    if target.dtype != source.dtype:
        raise TypeError(f"cannot copy {source.dtype} into {target.dtype}")
    if isinstance(source, np.ndarray):
        if isinstance(target, np.ndarray):
            return queue.submit(lambda stream: _copy_on_host(stream, target, source), (), wait_for, blocking=True)
        source = np.asarray(source, order="C")
    if isinstance(target, np.ndarray) and not target.flags.c_contiguous:
        packed = np.empty(target.shape, target.dtype)
        event = copy(queue, packed, source, wait_for)
        np.copyto(target, packed)
        return event

    layouts = _layout(target), _layout(source)
    apart = not overlap(*map(span_of, layouts))
    if not target.size or (apart and all(layout.flags.c_contiguous for layout in layouts)):
        return _copy_bytes(queue, target, source, wait_for)
    if apart and isinstance(target, Array) and isinstance(source, Array):
        return _copy_strided(queue, target, source, wait_for)
    between = empty(target.shape, target.dtype, queue=queue)
    copy(queue, between, source, wait_for)
    return copy(queue, target, between, ())


def fill(queue: Queue, target: Any, value: Any, wait_for: Sequence[Event]) -> Event:
    target = _operand(target, queue, "target")
    element = np.zeros((), target.dtype)
    if not isinstance(value, tuple) and np.ndim(value):
        raise TypeError("`fill` takes one value; use `copy` for an array")
    try:
        element[()] = value
    except OverflowError as error:
        raise ValueError(str(error)) from None
    if isinstance(target, np.ndarray):
        return copy(queue, target, np.broadcast_to(element, target.shape), wait_for)
    if not target.layout.flags.c_contiguous:
        single = empty(1, target.dtype, queue=queue)
        fill(queue, single, element, wait_for)
        repeated = make_layout(single.ptr, target.shape, target.dtype, [0] * target.ndim)
        return _copy_strided(queue, target, Array(repeated, single.allocation, queue), ())
    address, pattern = target.ptr, element.tobytes()
    return queue.submit(
        lambda stream: _fill_bytes(stream, address, pattern, target.nbytes), [target.allocation], wait_for
    )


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


def _copy_on_host(stream: Stream, target: HostArray, source: HostArray) -> None:
    stream.synchronize()
    np.copyto(target, source)


def _copy_bytes(queue: Queue, target: Array | HostArray, source: Array | HostArray, wait_for: Sequence[Event]) -> Event:
    def work(stream: Stream) -> None:
        if target.nbytes:
            stream.copy(address_of(_layout(target)), address_of(_layout(source)), target.nbytes)

    allocations = [array.allocation for array in (target, source) if isinstance(array, Array)]
    return queue.submit(work, allocations, wait_for, blocking=len(allocations) < 2)


def _fill_bytes(stream: Stream, address: int, pattern: bytes, nbytes: int) -> None:
    if not nbytes:
        return
    for size in (1, 2, 4):
        if pattern == pattern[:size] * (len(pattern) // size) and not address % size:
            stream.fill(address, pattern[:size], nbytes // size)
            return
    for offset in range(len(pattern)):
        stream.fill(address + offset, pattern[offset : offset + 1], 1)
    filled = chunk = len(pattern)
    while filled < nbytes:
        chunk = filled if filled <= FILL_CHUNK_BYTES else chunk
        stream.copy(address + filled, address, min(chunk, nbytes - filled))
        filled += chunk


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
