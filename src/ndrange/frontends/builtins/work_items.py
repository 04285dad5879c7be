"""Where a work-item is, and which memory a pointer points to."""

from __future__ import annotations

from collections.abc import Sequence

from ndrange.frontends.builtins.invocation import Invocation, builtin
from ndrange.ir import I64, POINTER, Builder, Const, Op, Value, ops

# Each has a value for dimensions that do not exist.
_POSITIONS = {
    "get_global_id": (ops.GLOBAL_ID, 0),
    "get_local_id": (ops.LOCAL_ID, 0),
    "get_group_id": (ops.GROUP_ID, 0),
    "get_global_offset": (ops.GLOBAL_OFFSET, 0),
    "get_global_size": (ops.GLOBAL_SIZE, 1),
    "get_local_size": (ops.LOCAL_SIZE, 1),
    "get_enqueued_local_size": (ops.LOCAL_SIZE, 1),
    "get_num_groups": (ops.NUM_GROUPS, 1),
}
LOCAL_FENCE, GLOBAL_FENCE = 1, 2


@builtin(*_POSITIONS)
def _position(call: Invocation) -> list[Value]:
    (op, beyond), (dimension,), emit = _POSITIONS[call.name], call.operands, call.builder.emit
    position: Value = Const(I64, beyond)
    if dimension.constant is not None:
        return [emit(op, dim=dimension.constant) if dimension.constant < 3 else position]
    for dim in range(3):
        matches = emit(ops.EQ, dimension.value, Const(dimension.value.type, dim))
        position = emit(ops.SELECT, matches, emit(op, dim=dim), position)
    return [position]


@builtin("get_work_dim")
def _work_dim(call: Invocation) -> list[Value]:
    return [call.builder.resize(call.builder.emit(ops.WORK_DIM), call.result[0], signed=False)]


@builtin("get_local_linear_id")
def _local_linear_id(call: Invocation) -> list[Value]:
    return [_linear(call.builder, [call.builder.emit(ops.LOCAL_ID, dim=dim) for dim in range(3)], ops.LOCAL_SIZE)]


@builtin("get_global_linear_id")
def _global_linear_id(call: Invocation) -> list[Value]:
    emit = call.builder.emit
    ids = [emit(ops.SUB, emit(ops.GLOBAL_ID, dim=dim), emit(ops.GLOBAL_OFFSET, dim=dim)) for dim in range(3)]
    return [_linear(call.builder, ids, ops.GLOBAL_SIZE)]


def _linear(builder: Builder, ids: Sequence[Value], size: Op) -> Value:
    index = ids[2]
    for dim in (1, 0):
        index = builder.emit(ops.ADD, builder.emit(ops.MUL, index, builder.emit(size, dim=dim)), ids[dim])
    return index


@builtin("to_global", "to_local", "to_private")
def _to_space(call: Invocation) -> list[Value]:
    pointer, (type,), emit = call.operands[0].value, call.result, call.builder.emit
    inside = emit(ops.IN_SPACE, pointer, space=type.space)
    return [emit(ops.SELECT, inside, emit(ops.SPACE_CAST, pointer, type=type), Const(type, 0))]


@builtin("get_fence")
def _get_fence(call: Invocation) -> list[Value]:
    pointer, (type,), emit = call.operands[0].value, call.result, call.builder.emit
    assert pointer.type is POINTER["generic"]
    is_local = emit(ops.IN_SPACE, pointer, space="local")
    return [emit(ops.SELECT, is_local, Const(type, LOCAL_FENCE), Const(type, GLOBAL_FENCE))]
