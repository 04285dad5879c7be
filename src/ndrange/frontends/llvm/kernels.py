"""Turns a kernel's LLVM parameters into IR parameters, and describes them to the runtime."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from ndrange.frontends.builtins.memory import alignment_at
from ndrange.frontends.llvm.dialect import Passed
from ndrange.frontends.llvm.memory import store_scalar
from ndrange.frontends.llvm.scope import Scope, cast_space
from ndrange.frontends.llvm.shapes import Leaves, Shape, scalar_shape
from ndrange.ir import I1, I8, I64, POINTER, Argument, Builder, Const, Param, Type, Value, ops

_LARGEST_SPLIT = 2048  # bytes of a variable that `passes.split_allocas` turns into values
_BYTE, _WORD = scalar_shape(I8), scalar_shape(I64)


def receive_argument(scope: Scope, parameter: Passed, name: str, c_type: str) -> Argument:
    """Bind one parameter of a kernel, whose type in the debug information is `c_type`."""
    debug, shape = scope.module.debug, parameter.copied or parameter.shape
    spelling, dtype = debug.spelling(c_type), debug.dtype(c_type)
    if parameter.copied is None:
        leaves = shape.leaves
        parameter.values.extend(add_params(scope.builder, leaves, name))
    else:
        leaves = pieces_of(shape, with_padding=dtype is not None and _has_union(dtype))
        parameter.values.append(scope.allocate(shape, parameter.align, parameter.shape.type))
        receive_copy(scope.builder, parameter.values[0], leaves, name, parameter.align)
    if shape.type.kind == "pointer":
        pointee = debug.pointee(c_type)
        kind: Literal["local", "pointer"] = "local" if shape.type.space == "local" else "pointer"
        align = alignment_at(parameter.align)
        return Argument(name, kind, spelling, debug.dtype(pointee), lanes=debug.lanes(pointee), align=align)
    dtype = np.dtype(f"V{shape.size}") if dtype is None else dtype
    return Argument(name, "value", spelling, dtype, tuple(offset for offset, _ in leaves), debug.lanes(c_type))


def receive_copy(builder: Builder, copy: Value, pieces: Leaves, name: str, align: int) -> None:
    for (offset, piece), value in zip(pieces, add_params(builder, pieces, name), strict=True):
        store_scalar(builder, copy, offset, piece, value, align, {})


def add_params(builder: Builder, leaves: Leaves, name: str) -> list[Value]:
    return [_add_param(builder, leaf.type, f"{name}.{at}" if len(leaves) > 1 else name) for at, leaf in leaves]


def _add_param(builder: Builder, type: Type, name: str) -> Value:
    """A launch passes no `i1`, and the only generic pointers that it can pass point to global memory."""
    param = Param(I8 if type is I1 else POINTER["global"] if type.space == "generic" else type, name)
    builder.function.params.append(param)
    if type is I1:
        return builder.emit(ops.NE, param, Const(I8, 0))
    return cast_space(builder, param, type)


def _has_union(dtype: np.dtype[Any]) -> bool:
    fields = list((dtype.base.fields or {}).values())
    return len({field[1] for field in fields}) < len(fields) or any(_has_union(field[0]) for field in fields)


def pieces_of(shape: Shape, *, with_padding: bool) -> Leaves:
    """The parameters that carry a struct. LLVM describes a union by one member, whose padding may be another's data.

    A large struct stays in memory, so only its pointers matter, and the rest goes in as few words as can hold it.
    """
    is_large = shape.size > _LARGEST_SPLIT
    if not (is_large or with_padding):
        return shape.leaves
    kept = [(offset, leaf) for offset, leaf in shape.leaves if not is_large or leaf.type.kind == "pointer"]
    pieces, end = list[tuple[int, Shape]](), 0
    for start, leaf in (*kept, (shape.size, _BYTE)):
        while end < start:
            pieces.append((end, _WORD if is_large and end % 8 == 0 and end + 8 <= start else _BYTE))
            end += pieces[-1][1].size
        pieces.append((start, leaf))
        end += leaf.size
    return pieces[:-1]
