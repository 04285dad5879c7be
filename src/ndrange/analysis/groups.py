"""Whether a kernel can tell how its items are grouped."""

from __future__ import annotations

from collections.abc import Iterable

from ndrange.ir import Function, ops

_GROUP_QUERIES = frozenset({ops.LOCAL_ID, ops.GROUP_ID, ops.LOCAL_SIZE, ops.NUM_GROUPS})


def observes_groups(functions: Iterable[Function]) -> bool:
    for function in functions:
        values = (*function.params, *(value for instr in function.instrs() for value in instr.uses()))
        if any(value.type.space == "local" for value in values):
            return True
        if any(instr.op in _GROUP_QUERIES or instr.op.converges for instr in function.instrs()):
            return True
    return False
