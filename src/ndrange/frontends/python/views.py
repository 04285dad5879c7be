"""The methods that see an array's bytes in another way: `reshape`, `ravel` and `view`. None of them copies."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ndrange.frontends.python import memory
from ndrange.frontends.python.conversion import dtype_from, integer
from ndrange.frontends.python.dialect import Handler
from ndrange.frontends.python.emitter import ONE, ZERO, Emitter
from ndrange.frontends.python.values import Array
from ndrange.ir import I64, TRUE, Const, Value, ops
from ndrange.ir.abi import aligned_after


def extents_of(emit: Emitter, shape: Any) -> tuple[Value, ...]:
    return tuple(integer(emit, extent, "an extent") for extent in (shape if isinstance(shape, tuple) else (shape,)))


def _is_dense(emit: Emitter, array: Array, first_axis: int) -> Value:
    wanted = memory.dense_strides(emit, array.dtype.itemsize, array.shape)
    axes = list(zip(array.shape, array.strides, wanted, strict=True))[first_axis:]
    tests = [
        emit.op(ops.OR, emit.op(ops.EQ, stride, dense), emit.op(ops.EQ, extent, ONE))
        for extent, stride, dense in axes
        if stride != dense
    ]
    is_dense = emit.all_of(tests)
    is_empty = emit.op(ops.EQ, memory.element_count(emit, array).value, ZERO)
    return is_dense if is_dense == TRUE else emit.op(ops.OR, is_dense, is_empty)


def _reshape(emit: Emitter, array: Array, *shape: Any) -> Array:
    emit.check(_is_dense(emit, array, 0), "assert", "only a contiguous array can be reshaped")
    given, count = extents_of(emit, shape[0] if len(shape) == 1 else shape), memory.element_count(emit, array).value
    is_open = [emit.op(ops.SLT, extent, ZERO) for extent in given]
    fixed = tuple(emit.op(ops.SELECT, test, ONE, extent) for test, extent in zip(is_open, given, strict=True))
    rest = emit.op(ops.UDIV, count, memory.element_count(emit, replace(array, shape=fixed)).value)
    extents = tuple(emit.op(ops.SELECT, test, rest, extent) for test, extent in zip(is_open, given, strict=True))
    # The count is checked by division, since the product of wrong extents could wrap round to the right one.
    left: Value = count
    tests: list[Value] = []
    for extent in extents:
        tests.append(emit.op(ops.EQ, emit.op(ops.UREM, left, extent), ZERO))
        left = emit.op(ops.UDIV, left, extent)
    has_zero = emit.negate(emit.all_of([emit.op(ops.NE, extent, ZERO) for extent in extents]))
    fits = emit.op(
        ops.SELECT, has_zero, emit.op(ops.EQ, count, ZERO), emit.all_of([*tests, emit.op(ops.EQ, left, ONE)])
    )
    emit.check(fits, "assert", "the new shape does not have the array's number of elements")
    strides = memory.dense_strides(emit, array.dtype.itemsize, extents)
    return replace(array, shape=extents, strides=strides, align=aligned_after(array.align, array.dtype.itemsize))


def _view(emit: Emitter, array: Array, dtype: Any) -> Array:
    element = dtype_from(emit, dtype)
    if element.itemsize == array.dtype.itemsize:
        return replace(array, dtype=element)
    if not array.shape:
        raise emit.error("a 0-D array can only be viewed with a dtype of the same size")
    size, row = Const(I64, element.itemsize), emit.op(ops.MUL, array.shape[-1], Const(I64, array.dtype.itemsize))
    fits = emit.all_of([_is_dense(emit, array, -1), emit.op(ops.EQ, emit.op(ops.UREM, row, size), ZERO)])
    emit.check(fits, "assert", f"the last axis must be contiguous, and hold a whole number of {element}")
    shape, strides = (*array.shape[:-1], emit.op(ops.UDIV, row, size)), (*array.strides[:-1], size)
    align = aligned_after(array.align, element.itemsize)
    return replace(array, dtype=element, shape=shape, strides=strides, align=align)


HANDLERS: dict[object, Handler] = {
    np.ndarray.reshape: _reshape,
    np.ndarray.ravel: lambda emit, array, /: _reshape(emit, array, -1),
    np.ndarray.view: _view,
}
