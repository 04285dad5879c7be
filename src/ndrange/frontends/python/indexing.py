"""Subscripts of arrays, records, pointers and tuples, with their bounds checks."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ndrange.frontends.python import memory
from ndrange.frontends.python.conversion import common_type, convert, integer, number
from ndrange.frontends.python.emitter import ONE, ZERO, Emitter
from ndrange.frontends.python.promotion import UINT64
from ndrange.frontends.python.values import (
    Array,
    Memory,
    Pointer,
    Record,
    Scalar,
    Symbolic,
    describe,
    is_static,
    known,
    like,
    type_of,
)
from ndrange.ir import I32, I64, Const, Type, Value, ops
from ndrange.ir.abi import FAULT_DETAILS, aligned_after
from ndrange.ir.nodes import made_by

MAX_SELECTED_CONSTANTS = 4


@dataclass(eq=False, slots=True)
class FromEnd(Symbolic):
    """An index written as a negative literal."""

    index: int


def mark_literals(node: ast.expr | None, key: Any) -> Any:
    """`key`, which was written as `node`, with its negative literals marked."""
    if isinstance(node, ast.Tuple) and isinstance(key, tuple) and len(key) == len(node.elts):
        return tuple(map(mark_literals, node.elts, key))
    is_literal = isinstance(node, ast.UnaryOp) and isinstance(node.operand, ast.Constant) and isinstance(key, int)
    return FromEnd(key) if is_literal and key < 0 else key


def locate(emit: Emitter, base: Memory, key: Any, name: str) -> Memory:
    """The element or view `base[key]`, checked but not loaded. `name` is what the user wrote for `base`."""
    if isinstance(key, str):
        return memory.field(emit, base, key)
    if isinstance(base, Array):
        return _locate_in_array(emit, base, key if isinstance(key, tuple) else (key,), name)
    if isinstance(base, Pointer):
        return advance(emit, base, key.index if isinstance(key, FromEnd) else key)
    assert isinstance(base, Record)
    names, position = base.dtype.names or (), key.index if isinstance(key, FromEnd) else known(key)
    if not isinstance(position, int) or not -len(names) <= position < len(names):
        raise emit.error("a record is indexed by the name or constant position of a field")
    return memory.field(emit, base, names[position])


def advance(emit: Emitter, pointer: Pointer, count: Any) -> Memory:
    size = pointer.dtype.itemsize
    offset = emit.op(ops.MUL, integer(emit, count, "an index"), Const(I64, size), nsw=True)
    return memory.place_at(emit, pointer, offset, pointer.dtype, aligned_after(pointer.align, size))


def _locate_in_array(emit: Emitter, array: Array, keys: tuple[Any, ...], name: str) -> Memory:
    given = sum(key is not None and key is not Ellipsis for key in keys)
    if given > len(array.shape):
        raise emit.error(f"too many indices: `{name}` is {describe(array)}, and has {given} here")
    if sum(key is Ellipsis for key in keys) > 1:
        raise emit.error("an index can have only one `...`")
    axes = list(zip(array.shape, array.strides, strict=True))[::-1]
    kept: list[tuple[Value, Value]] = []
    steps: list[tuple[Value, Value]] = []
    indices: list[tuple[Value, Value, Value]] = []
    for key in keys:
        if key is None:
            kept.append((ONE, ZERO))
        elif key is Ellipsis:
            kept.extend(axes.pop() for _ in range(len(array.shape) - given))
        elif isinstance(key, slice):
            extent, stride = axes.pop()
            start, length, step = _resolve_slice(emit, key, extent)
            steps.append((start, stride))
            kept.append((length, emit.op(ops.MUL, stride, step)))
        else:
            extent, stride = axes.pop()
            indices.append((*_resolve_index(emit, key, extent), extent))
            steps.append((indices[-1][0], stride))
    check_indices(emit, indices, name)
    kept.extend(reversed(axes))
    is_small = array.address in emit.small_arrays and len(indices) == len(steps)
    offset = _small_offset(emit, steps, array.dtype.itemsize) if is_small else _offset(emit, steps)
    start_of_view = memory.place_at(emit, array, offset, array.dtype, array.align)
    if not kept and not any(key is Ellipsis for key in keys):
        return start_of_view
    shape, strides = (tuple(axis[side] for axis in kept) for side in (0, 1))
    return replace(array, address=start_of_view.address, shape=shape, strides=strides)


def _offset(emit: Emitter, steps: Sequence[tuple[Value, Value]], type: Type = I64) -> Value:
    offset: Value = Const(type, 0)
    for index, stride in steps:
        if index != ZERO:
            if type is not I64:
                index, stride = emit.op(ops.TRUNC, index, type=type, nsw=True), emit.op(ops.TRUNC, stride, type=type)
            offset = emit.op(ops.ADD, offset, emit.op(ops.MUL, index, stride, nsw=True), nsw=True)
    return emit.resize(offset, I64, signed=True)


def _small_offset(emit: Emitter, steps: Sequence[tuple[Value, Value]], itemsize: int) -> Value:
    """In 32 bits, which range analysis cannot tell of a product, and in elements, which hardware scales for free."""
    if all(isinstance(stride, Const) for _, stride in steps):
        return _offset(emit, steps)
    counted = [(index, count) for index, stride in steps if (count := _in_units(emit, stride, itemsize))]
    if len(counted) < len(steps):
        return _offset(emit, steps, I32)
    return emit.op(ops.MUL, _offset(emit, counted, I32), Const(I64, itemsize), nsw=True)


def _in_units(emit: Emitter, stride: Value, unit: int) -> Value | None:
    if isinstance(stride, Const):
        return Const(I64, stride.signed // unit) if unit and not stride.signed % unit else None
    if made_by(stride, ops.MUL) and (factor := _in_units(emit, stride.args[0], unit)):
        return emit.op(ops.MUL, factor, stride.args[1], **stride.attrs)
    return None


def _resolve_index(emit: Emitter, key: Any, extent: Value) -> tuple[Value, Value]:
    """The index from the start, and the index as written."""
    if isinstance(key, FromEnd):
        written = integer(emit, key.index, "an index")
        return emit.op(ops.ADD, extent, written), written
    written = integer(emit, key, "an index")
    if emit.dialect.wraps_indices and number(emit, key).signed:
        return _from_start(emit, written, extent), written
    return written, written


def _from_start(emit: Emitter, index: Value, extent: Value) -> Value:
    return emit.op(ops.ADD, index, emit.op(ops.SELECT, emit.op(ops.SLT, index, ZERO), extent, ZERO))


def check_indices(emit: Emitter, indices: Sequence[tuple[Value, Value, Value]], name: str) -> None:
    """Each of `indices` is the index from the start, the index as written, and the extent."""
    if not emit.dialect.check_bounds:
        return
    for first in range(0, len(indices), FAULT_DETAILS // 2):
        used, written, shape = zip(*indices[first : first + FAULT_DETAILS // 2], strict=True)
        inside = emit.all_of([emit.op(ops.ULT, index, extent) for index, extent in zip(used, shape, strict=True)])
        emit.check(inside, "index", f"index out of range for `{name}`", *written, *shape)


def bound(emit: Emitter, value: Any, role: str) -> Value:
    """A bound of a slice or a range as an `i64`. One too large for that is as good as the largest."""
    largest = 2**63 - 1
    if isinstance(value, int):
        return Const(I64, max(-largest, min(value, largest)))
    result = integer(emit, value, role)
    return emit.op(ops.UMIN, result, Const(I64, largest)) if type_of(value) is UINT64 else result


def _resolve_slice(emit: Emitter, key: slice, extent: Value) -> tuple[Value, Value, Value]:
    """The start, length and step, by Python's rules."""
    step = ONE if key.step is None else bound(emit, key.step, "a slice's step")
    emit.check(emit.op(ops.NE, step, ZERO), "assert", "a slice's step is zero")
    backward = emit.op(ops.SLT, step, ZERO)
    low = emit.op(ops.SELECT, backward, Const(I64, -1), ZERO)
    high = emit.op(ops.ADD, extent, low)

    def clamp(value: Any, if_forward: Value, if_backward: Value) -> Value:
        if value is None:
            return emit.op(ops.SELECT, backward, if_backward, if_forward)
        index = _from_start(emit, bound(emit, value, "a slice's bound"), extent)
        return emit.op(ops.SMIN, emit.op(ops.SMAX, index, low), high)

    start, stop = clamp(key.start, low, high), clamp(key.stop, high, low)
    whole = key.start is None and key.stop is None and step == ONE
    return start, extent if whole else range_length(emit, start, stop, step), step


def range_length(emit: Emitter, start: Value, stop: Value, step: Value) -> Value:
    backward = emit.op(ops.SLT, step, ZERO)
    low, high = emit.op(ops.SELECT, backward, stop, start), emit.op(ops.SELECT, backward, start, stop)
    span = emit.op(ops.SUB, emit.op(ops.SMAX, high, low), low)
    stride = emit.op(ops.SELECT, backward, emit.op(ops.SUB, ZERO, step), step)
    if stride == ONE:
        return span
    rounded_up = emit.op(ops.ADD, emit.op(ops.UDIV, emit.op(ops.SUB, span, ONE), stride), ONE)
    return emit.op(ops.SELECT, emit.op(ops.EQ, span, ZERO), ZERO, rounded_up)


def tuple_item(emit: Emitter, items: tuple[Any, ...], key: Any, name: str) -> Any:
    if isinstance(key, slice):
        bounds = known((key.start, key.stop, key.step))
        if not all(part is None or (is_static(part) and number(emit, part).is_integer) for part in bounds):
            raise emit.error("the bounds of a tuple's slice must be constant integers")
        if bounds[2] == 0:
            raise emit.error("a slice's step cannot be zero")
        return items[slice(*bounds)]
    key = key.index if isinstance(key, FromEnd) else key
    index = integer(emit, int(key) if isinstance(key, bool) else key, "an index")
    if isinstance(index, Const) and -len(items) <= index.signed < len(items):
        return items[index.signed]
    if isinstance(index, Const) or not items:
        raise emit.error(f"the index is out of range: `{name}` is {describe(items)}")
    length = Const(I64, len(items))
    index, written = _resolve_index(emit, key, length)
    check_indices(emit, [(index, written, length)], name)
    return select_item(emit, items, index)


def select_item(emit: Emitter, items: Sequence[Any], index: Value) -> Any:
    """`items[index]`, for an index that is in range and not known until run time."""
    first = items[0]
    if isinstance(first, tuple) and all(isinstance(item, tuple) and len(item) == len(first) for item in items):
        return like(first, [select_item(emit, column, index) for column in zip(*items, strict=True)])
    if any(type_of(item) is None for item in items):
        raise emit.error("only a tuple of numbers can be indexed at run time", "loop over it, or use a constant index")
    type = common_type(emit, items)
    numbers = [convert(emit, item, type) for item in items]
    if len(items) > MAX_SELECTED_CONSTANTS and is_static(constants := known(tuple(numbers))):
        table = emit.captures.table(constants, type.held_dtype)
        return Scalar(type, *memory.load(emit, memory.row(emit, table, index)).parts)
    parts = numbers[0].parts
    for position, item in enumerate(numbers[1:], 1):
        chosen = emit.op(ops.EQ, index, Const(I64, position))
        parts = tuple(emit.op(ops.SELECT, chosen, new, old) for new, old in zip(item.parts, parts, strict=True))
    return Scalar(type, *parts)
