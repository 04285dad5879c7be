"""Barriers, and the functions of work-groups and sub-groups."""

from __future__ import annotations

from ndrange.frontends.builtins.atomics import orders_global_memory, scope_of
from ndrange.frontends.builtins.invocation import Invocation, builtin
from ndrange.ir import I64, Const, Value, ops

_ALL_LANES = Const(I64, -1)


@builtin("barrier", "work_group_barrier", "sub_group_barrier")
def _barrier(call: Invocation) -> list[Value]:
    emit, (flags, *scopes) = call.builder.emit, call.operands
    own = "sub_group" if call.name == "sub_group_barrier" else "group"
    scope = scope_of(scopes[0]) if scopes else own
    wider = ops.SCOPES.index(scope) > ops.SCOPES.index(own) and (scope == "group" or orders_global_memory(flags))
    if wider:
        emit(ops.FENCE, order="release", scope=scope)
    if own == "group":
        emit(ops.BARRIER)
    else:
        emit(ops.SUB_GROUP_BARRIER, _ALL_LANES)
    if wider:
        emit(ops.FENCE, order="acquire", scope=scope)
    return []
