"""Barriers, and the functions of work-groups and sub-groups."""

from __future__ import annotations

import re

from ndrange.frontends.builtins.atomics import orders_global_memory, scope_of
from ndrange.frontends.builtins.invocation import Invocation, builtin, family
from ndrange.ir import I64, Const, Value, ops

_ALL_LANES = Const(I64, -1)
_COMBINATION = (
    r"(work_group|sub_group(?:_non_uniform|_clustered)?)_(reduce|scan_inclusive|scan_exclusive)"
    r"_(add|mul|min|max|(?:logical_)?(?:and|or|xor))"
)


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


@builtin(
    "get_sub_group_size", "get_max_sub_group_size", "get_num_sub_groups", "get_enqueued_num_sub_groups",
    "get_sub_group_id", "get_sub_group_local_id", "sub_group_elect", "sub_group_ballot", "sub_group_inverse_ballot",
)  # fmt: skip
@family(r"get_sub_group_(eq|[gl][et])_mask|sub_group_ballot_(bit_(extract|count)|(in|ex)clusive_scan|find_[lm]sb)")
def _of_whole_vectors(call: Invocation) -> list[Value]:
    types = [operand.code + f"x{len(operand.values)}" * (len(operand.values) > 1) for operand in call.operands]
    return call.call_library(f"opencl.groups.{call.name}", types)


@family(r"(work|sub)_group_(all|any|broadcast)|sub_group_non_uniform_(all|any|all_equal|broadcast)")
@family(r"sub_group_(broadcast_first|shuffle(_xor|_up|_down)?|(clustered_)?rotate)")
def _of_lanes(call: Invocation) -> list[Value]:
    return call.map_library(f"opencl.groups.{call.name}")


@family(_COMBINATION)
def _combine(call: Invocation) -> list[Value]:
    match = re.fullmatch(_COMBINATION, call.name)
    assert match is not None
    return call.map_library(f"opencl.groups.{match[1]}_combine", match[2], match[3])
