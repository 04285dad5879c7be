"""Loads and stores of numbers and records, and the layout of arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ndrange.errors import ArgumentError
from ndrange.frontends.python.arguments import is_bfloat16, natural_alignment
from ndrange.frontends.python.conversion import convert, from_bfloat16, to_bfloat16
from ndrange.frontends.python.emitter import ONE, Emitter
from ndrange.frontends.python.promotion import INDEX, number_type
from ndrange.frontends.python.values import Array, Memory, Record, Scalar, describe, type_of
from ndrange.ir import I8, I16, I64, Const, Value, ops
from ndrange.ir.abi import aligned_after


def dense_strides(emit: Emitter, itemsize: int, shape: Sequence[Value]) -> tuple[Value, ...]:
    strides: list[Value] = [Const(I64, itemsize)]
    for extent in reversed(shape[1:]):
        strides.append(emit.op(ops.MUL, strides[-1], extent, nsw=True))
    return tuple(reversed(strides)) if shape else ()


def dense_array(emit: Emitter, start: Memory, shape: Sequence[int]) -> Array:
    """A C-ordered array of `start.dtype`, whose own shape, if it has one, gives the last axes."""
    dtype = start.dtype.base
    extents = tuple(Const(I64, extent) for extent in (*shape, *start.dtype.shape))
    align = aligned_after(start.align, dtype.itemsize)
    strides = dense_strides(emit, dtype.itemsize, extents)
    return Array(dtype, start.address, align, start.writable, start.birth, extents, strides)


def element_count(emit: Emitter, array: Array) -> Scalar:
    count: Value = ONE
    for extent in array.shape:
        count = emit.op(ops.MUL, count, extent, nsw=True)
    return Scalar(INDEX, count)


def place_at(emit: Emitter, base: Memory, offset: Value, dtype: np.dtype[Any], align: int) -> Memory:
    return Memory(dtype, emit.op(ops.PTR_ADD, base.address, offset), align, base.writable, base.birth)


def row(emit: Emitter, array: Array, index: Value) -> Memory:
    """`array[index]`, unchecked and not yet loaded."""
    offset = emit.op(ops.MUL, index, array.strides[0], nsw=True)
    start = place_at(emit, array, offset, array.dtype, array.align)
    if len(array.shape) == 1:
        return start
    return replace(array, address=start.address, shape=array.shape[1:], strides=array.strides[1:])


def field(emit: Emitter, base: Memory, name: str) -> Memory:
    """A field of a record, or the view of that field in each record of an array."""
    fields: Any = base.dtype.fields or {}
    if name not in fields:
        hint = f"its fields are {', '.join(base.dtype.names)}" if base.dtype.names else ""
        raise emit.error(f"{describe(base)} has no field `{name}`", hint)
    dtype, offset = fields[name][:2]
    start = place_at(emit, base, Const(I64, offset), dtype, aligned_after(base.align, offset))
    if not isinstance(base, Array):
        return dense_array(emit, start, ()) if dtype.shape else start
    inner = dense_array(emit, start, ())
    return replace(inner, shape=base.shape + inner.shape, strides=base.strides + inner.strides)


def load(emit: Emitter, place: Memory) -> Any:
    """The number at `place`. Records and arrays stay views."""
    if isinstance(place, Array):
        return place
    if place.dtype.shape:
        return dense_array(emit, place, ())
    if place.dtype.names is not None:
        return Record(place.dtype, place.address, place.align, place.writable, place.birth)
    if is_bfloat16(place.dtype):
        return from_bfloat16(emit, emit.op(ops.LOAD, place.address, type=I16, align=min(place.align, 2)))
    type = number_type(place.dtype)
    held = I8 if type.kind == "b" else type.held
    parts = [emit.op(ops.LOAD, address, type=held, align=align) for address, align in _parts(emit, place)]
    return Scalar(type, emit.op(ops.NE, parts[0], Const(I8, 0))) if type.kind == "b" else Scalar(type, *parts)


def require_writable(emit: Emitter, place: Memory, name: str) -> None:
    if not place.writable:
        hint = "pass a writable array, such as a `.copy()`"
        error = emit.error(f"cannot write to `{name}`, which is read-only", hint)
        raise ArgumentError(str(error), error.file, error.line)


def store(emit: Emitter, place: Memory, value: Any) -> None:
    """`place[...] = value`."""
    if place.dtype.shape:
        place = dense_array(emit, place, ())
    if isinstance(place, Array) and isinstance(value, Array):
        from ndrange.frontends.python.assignment import copy_array

        copy_array(emit, place, value)
    elif isinstance(place, Array) and place.shape:
        _store_array(emit, place, value)
    elif place.dtype.names is not None:
        _store_record(emit, place, value)
    elif type_of(value) is None:
        raise emit.error(f"cannot store {describe(value)} in an element of dtype {place.dtype}")
    elif is_bfloat16(place.dtype):
        emit.op(ops.STORE, place.address, to_bfloat16(emit, value), align=min(place.align, 2))
    else:
        number = convert(emit, value, number_type(place.dtype), wrap=True)
        for (address, align), part in zip(_parts(emit, place), number.parts, strict=True):
            stored = emit.resize(part, I8, signed=False) if number.type.kind == "b" else part
            emit.op(ops.STORE, address, stored, align=align)


def _parts(emit: Emitter, place: Memory) -> list[tuple[Value, int]]:
    size = natural_alignment(place.dtype)
    offsets = range(0, place.dtype.itemsize, size)
    return [(emit.op(ops.PTR_ADD, place.address, Const(I64, at)), min(place.align, size)) for at in offsets]


def _store_array(emit: Emitter, array: Array, value: Any) -> None:
    # A tuple spreads along the last axes, as in NumPy's broadcasting.
    if _depth(value) - (array.dtype.names is not None) < len(array.shape):
        emit.count_to(array.shape[0], lambda index: store(emit, row(emit, array, index), value))
        return
    message = f"cannot assign {describe(value)} to an array of another length"
    fits = emit.op(ops.EQ, array.shape[0], Const(I64, len(value)))
    if isinstance(fits, Const) and not fits.bits:
        raise emit.error(message)
    emit.check(fits, "assert", message)
    for index, item in enumerate(value):
        store(emit, row(emit, array, Const(I64, index)), item)


def _depth(value: Any) -> int:
    return 1 + _depth(value[0]) if isinstance(value, tuple) and value else int(isinstance(value, tuple))


def _store_record(emit: Emitter, place: Memory, value: Any) -> None:
    names = place.dtype.names or ()
    if isinstance(value, Record) and value.dtype == place.dtype and _has_no_gaps(place.dtype):
        size = Const(I64, place.dtype.itemsize)
        emit.op(ops.COPY, place.address, value.address, size, align=min(place.align, value.align))
        return
    if isinstance(value, Record):
        sources = [field(emit, value, name) for name in value.dtype.names or ()]
        value = tuple(_elements(emit, source) for source in sources)
    items = (value,) * len(names) if type_of(value) is not None else value
    if not isinstance(items, tuple) or len(items) != len(names):
        raise emit.error(f"cannot store {describe(value)} in a record of {len(names)} fields")
    for name, item in zip(names, items, strict=True):
        store(emit, field(emit, place, name), item)


def _has_no_gaps(dtype: np.dtype[Any]) -> bool:
    """Gaps may hold the fields that a view leaves out, so a copy must not touch them."""
    fields = [dtype.base[name] for name in dtype.base.names or ()]
    return not fields or (sum(f.itemsize for f in fields) == dtype.base.itemsize and all(map(_has_no_gaps, fields)))


def _elements(emit: Emitter, place: Memory) -> Any:
    """The contents of a field, with a subarray as nested tuples."""
    if not isinstance(place, Array):
        return load(emit, place)
    length = place.shape[0]
    assert isinstance(length, Const)
    return tuple(_elements(emit, row(emit, place, Const(I64, index))) for index in range(length.bits))
