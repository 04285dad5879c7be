"""`target[...] = source` for two arrays, with NumPy's broadcasting, and as if the source were read first."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ndrange.frontends.python import memory
from ndrange.frontends.python.emitter import ONE, ZERO, Emitter
from ndrange.frontends.python.values import Array, Memory, describe
from ndrange.ir import FALSE, I64, POINTER, TRUE, Const, Value, ops

MAX_READ_FIRST = 64  # elements; a source known to be this small goes through registers, so it may overlap in any way


def copy_array(emit: Emitter, target: Array, source: Array) -> None:
    source = broadcast(emit, source, target.shape)
    extents = [extent.bits for extent in target.shape if isinstance(extent, Const)]
    if len(extents) == len(target.shape) and math.prod(extents) <= MAX_READ_FIRST and source.dtype.names is None:
        positions = list(itertools.product(*map(range, extents)))
        values = [memory.load(emit, _element(emit, source, position)) for position in positions]
        for position, value in zip(positions, values, strict=True):
            memory.store(emit, _element(emit, target, position), value)
    elif (overlap := _overlap(emit, target, source)) == FALSE:
        _copy(emit, target, source)
    else:
        hint = "copy through a private array"
        fine = emit.op(ops.OR, emit.negate(overlap), _is_shifted(emit, target, source))
        emit.check(fine, "assert", f"the two sides of this assignment overlap, and differ in layout; {hint}")
        backward = emit.all_of([overlap, emit.op(ops.ULT, *_comparable(emit, source.address, target.address))])
        _copy(emit, *(_walking(emit, side, target.strides, backward) for side in (target, source)))


def broadcast(emit: Emitter, source: Array, shape: Sequence[Value]) -> Array:
    """`source` with `shape`, repeated along the axes that it lacks or where its extent is 1."""
    message = f"cannot broadcast {describe(source)} to the shape of its target"
    padding = len(shape) - len(source.shape)
    axes = [(ONE, ZERO)] * padding + list(zip(source.shape, source.strides, strict=True))
    tests, strides = [], []
    for (extent, stride), wanted in zip(axes, (*[ONE] * -padding, *shape), strict=True):
        same = TRUE if extent == wanted else emit.op(ops.EQ, extent, wanted)
        tests.append(same if same == TRUE else emit.op(ops.OR, same, emit.op(ops.EQ, extent, ONE)))
        strides.append(emit.op(ops.SELECT, same, stride, ZERO))
    if (fits := emit.all_of(tests)) == FALSE:
        raise emit.error(message)
    emit.check(fits, "assert", message)
    return replace(source, shape=tuple(shape), strides=tuple(strides[max(-padding, 0) :]))


def _element(emit: Emitter, array: Any, position: Sequence[int]) -> Memory:
    for index in position:
        array = memory.row(emit, array, Const(I64, index))
    return memory.place_at(emit, array, ZERO, array.dtype, array.align)


def _copy(emit: Emitter, target: Memory, source: Memory) -> None:
    if isinstance(target, Array) and isinstance(source, Array) and target.shape:
        emit.count_to(target.shape[0], lambda at: _copy(emit, *(memory.row(emit, x, at) for x in (target, source))))
    else:
        memory.store(emit, _element(emit, target, ()), memory.load(emit, _element(emit, source, ())))


def _comparable(emit: Emitter, *addresses: Value) -> Sequence[Value]:
    generic = POINTER["generic"]
    if len({address.type for address in addresses}) == 1:
        return addresses
    return [each if each.type is generic else emit.op(ops.SPACE_CAST, each, type=generic) for each in addresses]


def _overlap(emit: Emitter, first: Array, second: Array) -> Value:
    """Whether the bytes from the lowest element to the highest have any in common. The two have one shape."""
    spaces = {first.address.type.space, second.address.type.space}
    if len(spaces) > 1 and ("generic" not in spaces or "constant" in spaces):
        return FALSE
    (low, high), (other_low, other_high) = _span(emit, first), _span(emit, second)
    tests = [emit.op(ops.ULT, *_comparable(emit, *pair)) for pair in ((low, other_high), (other_low, high))]
    return emit.all_of([*tests, emit.op(ops.NE, memory.element_count(emit, first).value, ZERO)])


def _span(emit: Emitter, array: Array) -> tuple[Value, Value]:
    below: Value = ZERO
    above: Value = Const(I64, array.dtype.itemsize)
    for extent, stride in zip(array.shape, array.strides, strict=True):
        reach = emit.op(ops.MUL, emit.op(ops.SUB, extent, ONE), stride)
        below = emit.op(ops.ADD, below, emit.op(ops.SMIN, reach, ZERO))
        above = emit.op(ops.ADD, above, emit.op(ops.SMAX, reach, ZERO))
    return emit.op(ops.PTR_ADD, array.address, below), emit.op(ops.PTR_ADD, array.address, above)


def _is_shifted(emit: Emitter, target: Array, source: Array) -> Value:
    """Whether one is the other moved, and its axes are in an order that lets a copy go through memory one way."""
    if target.dtype.itemsize != source.dtype.itemsize:
        return FALSE
    tests: list[Value] = []
    inner: Value = ZERO
    for extent, stride, other in reversed(list(zip(target.shape, target.strides, source.strides, strict=True))):
        size = emit.op(ops.SMAX, stride, emit.op(ops.SUB, ZERO, stride))
        in_order = emit.all_of([emit.op(ops.EQ, stride, other), emit.op(ops.SLE, inner, size)])
        tests.append(emit.op(ops.OR, emit.op(ops.EQ, extent, ONE), in_order))
        inner = emit.op(ops.ADD, inner, emit.op(ops.MUL, size, emit.op(ops.SUB, extent, ONE)))
    return emit.all_of(tests)


def _walking(emit: Emitter, array: Array, guide: Sequence[Value], backward: Value) -> Array:
    """`array` with the axes flipped that make an array with the strides `guide` run up, or else down, in memory."""
    address, strides = array.address, []
    for extent, stride, step in zip(array.shape, array.strides, guide, strict=True):
        flip = emit.op(ops.XOR, backward, emit.op(ops.SLT, step, ZERO))
        last = emit.op(ops.MUL, emit.op(ops.SUB, extent, ONE), stride)
        address = emit.op(ops.PTR_ADD, address, emit.op(ops.SELECT, flip, last, ZERO))
        strides.append(emit.op(ops.SELECT, flip, emit.op(ops.SUB, ZERO, stride), stride))
    return replace(array, address=address, strides=tuple(strides))
