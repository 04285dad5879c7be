"""The instructions of work-groups and sub-groups, each as the function of OpenCL C that it stands for."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from ndrange.frontends.builtins import Operand
from ndrange.frontends.llvm import UnsupportedConstructError
from ndrange.frontends.spirv.atomics import execution_scope
from ndrange.frontends.spirv.scope import Operation, Scope, handles, numbers
from ndrange.frontends.spirv.words import require
from ndrange.ir import I1, I32, I64, Const, Type, Value, ops
from ndrange.ir.spirv_numbers import GROUP_OPERATIONS

_COMBINERS = {
    "IAdd": "add", "FAdd": "add", "IMul": "mul", "FMul": "mul", "SMin": "min", "UMin": "min", "FMin": "min",
    "SMax": "max", "UMax": "max", "FMax": "max", "BitwiseAnd": "and", "BitwiseOr": "or", "BitwiseXor": "xor",
    "LogicalAnd": "and", "LogicalOr": "or", "LogicalXor": "xor",
}  # fmt: skip
_FORMS = {"Reduce": "reduce", "InclusiveScan": "scan_inclusive", "ExclusiveScan": "scan_exclusive"}
_BIT_COUNTS = {"Reduce": "bit_count", "InclusiveScan": "inclusive_scan", "ExclusiveScan": "exclusive_scan"}
# Each has its function, and how many integers follow the value.
_MOVES = {
    "Broadcast": ("non_uniform_broadcast", 1), "BroadcastFirst": ("broadcast_first", 0), "Shuffle": ("shuffle", 1),
    "ShuffleXor": ("shuffle_xor", 1), "ShuffleUp": ("shuffle_up", 1), "ShuffleDown": ("shuffle_down", 1),
}  # fmt: skip
_OF_BALLOTS = {
    "InverseBallot": "inverse_ballot", "BallotBitExtract": "ballot_bit_extract", "BallotFindLSB": "ballot_find_lsb",
    "BallotFindMSB": "ballot_find_msb", "BallotBitCount": "ballot_",
}  # fmt: skip
_NON_UNIFORM = "GroupNonUniform"


def _operand(scope: Scope, id: int, kinds: str = "int float", *, signed: bool = True) -> Operand:
    """OpenCL C has an `int` where SPIR-V has a `bool`."""
    lanes = [scope.emit(ops.ZEXT, x, type=I32) if x.type is I1 else x for x in scope.lanes(id)]
    return numbers(lanes, kinds, signed=signed)


def _indices(scope: Scope, ids: Sequence[int]) -> list[Operand]:
    lanes = [lane for id in ids for lane in numbers(scope.lanes(id), "int").values]
    return [Operand([scope.builder.resize(lane, I32, signed=False)], "u4") for lane in lanes]


def _as_result(scope: Scope, lanes: list[Value], type: Type) -> list[Value]:
    if type is I1:
        return [scope.emit(ops.NE, lane, Const(lane.type, 0)) for lane in lanes]
    return [scope.builder.resize(lane, type, signed=False) for lane in lanes]


def _of_value(scope: Scope, operation: Operation, name: str, value: Operand, indices: list[Operand]) -> list[Value]:
    lanes = scope.builtin(name, [value, *indices], [value.value.type])
    return _as_result(scope, lanes, operation.result.type)


def _in_sub_group(scope: Scope, operation: Operation) -> Sequence[int]:
    """The operands after the scope."""
    if execution_scope(scope, operation.operands[0]) != "sub_group":
        raise UnsupportedConstructError("a non-uniform operation on a whole work-group")
    return operation.operands[1:]


@handles(*(f"Group{name}{suffix}" for name in _COMBINERS for suffix in ("", "KHR")))
@handles(*(_NON_UNIFORM + name for name in _COMBINERS))
def _combine(scope: Scope, operation: Operation) -> list[Value]:
    name = operation.name.removeprefix(_NON_UNIFORM).removeprefix("Group").removesuffix("KHR")
    group, form, cluster = execution_scope(scope, operation.operands[0]), GROUP_OPERATIONS[operation.operands[1]], []
    value = _operand(scope, operation.operands[2], "float" if name[0] == "F" else "int", signed=name[0] != "U")
    if operation.name.startswith(_NON_UNIFORM):
        _in_sub_group(scope, operation)
        group = "sub_group_non_uniform"
        if form == "ClusteredReduce":
            group, form, cluster = "sub_group_clustered", "Reduce", _indices(scope, [operation.operands[3]])[:1]
    return _of_value(scope, operation, f"{group}_{_FORMS[form]}_{_COMBINERS[name]}", value, cluster)


@handles("GroupAll", "GroupAny", "GroupNonUniformAll", "GroupNonUniformAny")
def _vote(scope: Scope, operation: Operation) -> list[Value]:
    group = execution_scope(scope, operation.operands[0])
    if operation.name.startswith(_NON_UNIFORM):
        _in_sub_group(scope, operation)
        group += "_non_uniform"
    votes = scope.builtin(f"{group}_{operation.name[-3:].lower()}", [_operand(scope, operation.operands[1])], [I32])
    return _as_result(scope, votes, I1)


@handles("GroupNonUniformAllEqual")
def _all_equal(scope: Scope, operation: Operation) -> list[Value]:
    value = _operand(scope, _in_sub_group(scope, operation)[0])
    votes = scope.builtin("sub_group_non_uniform_all_equal", [value], [I32])
    return _as_result(scope, [functools.reduce(lambda a, b: scope.emit(ops.AND, a, b), votes)], I1)


@handles("GroupNonUniformElect")
def _elect(scope: Scope, operation: Operation) -> list[Value]:
    _in_sub_group(scope, operation)
    return _as_result(scope, scope.builtin("sub_group_elect", [], [I32]), I1)


@handles("GroupBroadcast")
def _broadcast(scope: Scope, operation: Operation) -> list[Value]:
    group, indices = execution_scope(scope, operation.operands[0]), _indices(scope, [operation.operands[2]])
    require(len(indices) <= (3 if group == "work_group" else 1), "its id has too many dimensions")
    return _of_value(scope, operation, f"{group}_broadcast", _operand(scope, operation.operands[1]), indices)


@handles(*(_NON_UNIFORM + name for name in _MOVES), "GroupNonUniformRotateKHR")
def _move(scope: Scope, operation: Operation) -> list[Value]:
    value, *rest = _in_sub_group(scope, operation)
    rotation = ("clustered_rotate", 2) if len(rest) > 1 else ("rotate", 1)
    (name, count), indices = _MOVES.get(operation.name.removeprefix(_NON_UNIFORM), rotation), _indices(scope, rest)
    require(len(indices) == count, "it has the wrong number of operands")
    return _of_value(scope, operation, f"sub_group_{name}", _operand(scope, value), indices)


@handles("GroupNonUniformBallot")
def _ballot(scope: Scope, operation: Operation) -> list[Value]:
    predicate = _operand(scope, _in_sub_group(scope, operation)[0])
    require(predicate.lanes == 1, "its predicate is not a scalar")
    return scope.builtin("sub_group_ballot", [predicate], [I32] * 4)


@handles(*(_NON_UNIFORM + name for name in _OF_BALLOTS))
def _of_ballot(scope: Scope, operation: Operation) -> list[Value]:
    name, ids = _OF_BALLOTS[operation.name.removeprefix(_NON_UNIFORM)], _in_sub_group(scope, operation)
    if operation.name.endswith("BitCount"):
        name, ids = name + _BIT_COUNTS[GROUP_OPERATIONS[ids[0]]], ids[1:]
    ballot, indices = _operand(scope, ids[0], signed=False), _indices(scope, ids[1:])
    require(ballot[1:] == ("u4", 4) and len(indices) == ("extract" in name), "its operands are of the wrong types")
    return _as_result(scope, scope.builtin(f"sub_group_{name}", [ballot, *indices], [I32]), operation.result.type)


@handles("SubgroupShuffleINTEL", "SubgroupShuffleXorINTEL")
def _intel_shuffle(scope: Scope, operation: Operation) -> list[Value]:
    (index,) = _indices(scope, operation.operands[1:])
    name = "sub_group_shuffle_xor" if "Xor" in operation.name else "sub_group_shuffle"
    return _of_value(scope, operation, name, _operand(scope, operation.operands[0]), [index])


@handles("SubgroupShuffleDownINTEL", "SubgroupShuffleUpINTEL")
def _intel_window(scope: Scope, operation: Operation) -> list[Value]:
    """Reads from two sub-groups' worth of values laid end to end, starting at the first going down, else the second."""
    emit, down, (delta,) = scope.emit, "Down" in operation.name, _indices(scope, operation.operands[2:])
    lane, size = _lane_and_size(scope)
    index = emit(ops.ADD, lane, delta.value) if down else emit(ops.SUB, emit(ops.ADD, lane, size), delta.value)
    source, in_first = Operand([emit(ops.UREM, index, size)], "u4"), emit(ops.ULT, index, size)
    values = (_operand(scope, id) for id in operation.operands[:2])
    first, second = (_of_value(scope, operation, "sub_group_shuffle", value, [source]) for value in values)
    return [emit(ops.SELECT, in_first, a, b) for a, b in zip(first, second, strict=True)]


def _lane_and_size(scope: Scope) -> list[Value]:
    return [scope.builtin(name, [], [I32])[0] for name in ("get_sub_group_local_id", "get_max_sub_group_size")]


def _block_addresses(scope: Scope, id: int, type: Type, count: int) -> list[Value]:
    """Each lane has every so-manyth element of a block."""
    emit, pointer = scope.emit, scope.scalar(id)
    lane, size = (emit(ops.ZEXT, number, type=I64) for number in _lane_and_size(scope))
    indices = (emit(ops.ADD, lane, emit(ops.MUL, size, Const(I64, row))) for row in range(count))
    return [emit(ops.PTR_ADD, pointer, emit(ops.MUL, index, Const(I64, type.size))) for index in indices]


@handles("SubgroupBlockReadINTEL")
def _read_block(scope: Scope, operation: Operation) -> list[Value]:
    type = operation.result.type
    addresses = _block_addresses(scope, operation.operands[0], type, len(operation.result.types))
    return [scope.emit(ops.LOAD, address, type=type, align=type.size) for address in addresses]


@handles("SubgroupBlockWriteINTEL", has_result=False)
def _write_block(scope: Scope, operation: Operation) -> list[Value]:
    data = numbers(scope.lanes(operation.operands[1]))
    addresses = _block_addresses(scope, operation.operands[0], data.value.type, data.lanes)
    for address, lane in zip(addresses, data.values, strict=True):
        scope.emit(ops.STORE, address, lane, align=lane.type.size)
    return []


@handles("GroupAsyncCopy")
def _copy(scope: Scope, operation: Operation) -> list[Value]:
    if execution_scope(scope, operation.operands[0]) != "work_group":
        raise UnsupportedConstructError("a copy by a sub-group")
    (target, shape), (source, _) = map(scope.pointer, operation.operands[1:3])
    element = numbers([Const(type, 0) for type in scope.module.charge_for(shape).types])
    require(shape.bits, "it copies neither scalars nor vectors")
    count, stride, event = map(scope.scalar, operation.operands[3:])
    pointers = [element._replace(values=[pointer]) for pointer in (target, source)]
    sizes = [Operand([scope.builder.resize(size, I64, signed=False)], "u8") for size in (count, stride)]
    return scope.builtin("async_work_group_strided_copy", [*pointers, *sizes, Operand([event], "u8")], [I64])


@handles("GroupWaitEvents", has_result=False)
def _wait(scope: Scope, operation: Operation) -> list[Value]:
    return scope.builtin("wait_group_events", [], [])
