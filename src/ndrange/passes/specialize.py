"""Compiles in what the target and the launch know: features, the local size, the rank and the range of ids."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from ndrange.ir import I1, I64, Builder, Const, Function, Instr, Value, ops
from ndrange.passes.rewrite import rewrite


@dataclass(frozen=True)
class Grid:
    rank: int
    local_size: tuple[int, int, int] | None
    sub_group_size: int
    has_offset: bool
    id_limit: int  # no global id reaches it


def resolve_features(function: Function, features: Collection[str]) -> None:
    queries = (instr for instr in function.instrs() if instr.op is ops.HAS_FEATURE)
    function.substitute({query: Const(I1, query.attrs["name"] in features) for query in queries})


def specialize_positions(function: Function, grid: Grid) -> None:
    def lower(builder: Builder, instr: Instr) -> Value | None:
        if instr.op is ops.WORK_DIM:
            return Const(I64, grid.rank)
        if instr.op is ops.SUB_GROUP_SIZE:
            return Const(I64, grid.sub_group_size)
        if instr.op not in ops.POSITIONS:
            return None
        low, high = _range(instr, grid)
        if low == high:
            return Const(I64, low)
        return builder.emit(ops.BOUNDED, builder.emit(instr.op, **instr.attrs), low=low, high=high)

    rewrite(function, lower)


def _range(position: Instr, grid: Grid) -> tuple[int, int]:
    op, dim = position.op, position.attrs["dim"]
    is_size = op in (ops.GLOBAL_SIZE, ops.LOCAL_SIZE, ops.NUM_GROUPS)
    if dim >= grid.rank or (op is ops.GLOBAL_OFFSET and not grid.has_offset):
        return (1, 1) if is_size else (0, 0)
    local = grid.local_size[dim] if grid.local_size else 1
    if op is ops.LOCAL_SIZE:
        return local, local
    count = local if op is ops.LOCAL_ID else grid.id_limit // (local if op in (ops.GROUP_ID, ops.NUM_GROUPS) else 1)
    return (1, count) if is_size else (0, count - 1)
