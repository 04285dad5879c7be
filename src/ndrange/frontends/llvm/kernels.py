"""Turns a kernel's LLVM parameters into IR parameters, and describes them to the runtime."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from ndrange.frontends.builtins.memory import alignment_at
from ndrange.frontends.llvm.dialect import Passed
from ndrange.frontends.llvm.memory import store_scalar
from ndrange.frontends.llvm.scope import Scope, cast_space
from ndrange.frontends.llvm.shapes import Shape
from ndrange.ir import I1, I8, POINTER, Argument, Builder, Const, Param, Type, Value, ops


def receive_argument(scope: Scope, parameter: Passed, name: str, c_type: str) -> Argument:
    """Bind one parameter of a kernel, whose type in the debug information is `c_type`."""
    debug, shape = scope.module.debug, parameter.copied or parameter.shape
    spelling, dtype = debug.spelling(c_type), debug.dtype(c_type)
    leaves = with_padding(shape) if dtype is not None and _has_union(dtype) else shape.leaves
    names = [name] if len(leaves) == 1 else [f"{name}.{offset}" for offset, _ in leaves]
    values = [add_param(scope.builder, leaf.type, name) for (_, leaf), name in zip(leaves, names, strict=True)]
    if parameter.copied is None:
        parameter.values.extend(values)
    else:
        parameter.values.append(scope.allocate(shape, parameter.align, parameter.shape.type))
        for (offset, leaf), value in zip(leaves, values, strict=True):
            store_scalar(scope.builder, parameter.values[0], offset, leaf, value, parameter.align, {})
    if shape.type.kind == "pointer":
        pointee = debug.pointee(c_type)
        kind: Literal["local", "pointer"] = "local" if shape.type.space == "local" else "pointer"
        align = alignment_at(parameter.align)
        return Argument(name, kind, spelling, debug.dtype(pointee), lanes=debug.lanes(pointee), align=align)
    dtype = np.dtype(f"V{shape.size}") if dtype is None else dtype
    return Argument(name, "value", spelling, dtype, tuple(offset for offset, _ in leaves), debug.lanes(c_type))


def add_param(builder: Builder, type: Type, name: str) -> Value:
    """A launch passes no `i1`, and the only generic pointers that it can pass point to global memory."""
    param = Param(I8 if type is I1 else POINTER["global"] if type.space == "generic" else type, name)
    builder.function.params.append(param)
    if type is I1:
        return builder.emit(ops.NE, param, Const(I8, 0))
    return cast_space(builder, param, type)


def _has_union(dtype: np.dtype[Any]) -> bool:
    fields = list((dtype.base.fields or {}).values())
    return len({field[1] for field in fields}) < len(fields) or any(_has_union(field[0]) for field in fields)


def with_padding(shape: Shape) -> list[tuple[int, Shape]]:
    """LLVM describes a union by one member, whose padding may be another member's data."""
    covered = {offset + byte for offset, leaf in shape.leaves for byte in range(leaf.size)}
    padding = [(offset, Shape(1, 1, I8, 8)) for offset in range(shape.size) if offset not in covered]
    return sorted(shape.leaves + padding, key=lambda leaf: leaf[0])
