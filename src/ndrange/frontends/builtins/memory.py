"""Vector loads and stores, of halves too, and copies by a whole group."""

from __future__ import annotations

from collections.abc import Sequence

from ndrange.frontends.builtins.conversions import convert, rounding_in
from ndrange.frontends.builtins.invocation import Invocation, builtin, code_of, family, library_name, type_of
from ndrange.ir import I64, Builder, Const, Value, ops

# NumPy aligns its arrays to no more, whatever a `float8` may claim, and no GPU's accesses are wider.
MAX_ALIGNMENT = 16


def alignment_at(align: int, offset: int = 0) -> int:
    """What an access may promise, `offset` bytes after an address that C says is aligned to `align`."""
    bits = align | offset | MAX_ALIGNMENT
    return bits & -bits


def store_lanes(builder: Builder, pointer: Value, lanes: Sequence[Value], align: int) -> None:
    for index, lane in enumerate(lanes):
        offset = index * lane.type.size
        builder.emit(ops.STORE, builder.offset(pointer, offset), lane, align=alignment_at(align, offset))


def _storage_lanes(lanes: int) -> int:
    return 4 if lanes == 3 else lanes


def _vector_address(call: Invocation, lanes: int) -> tuple[Value, int]:
    """The address that the last two operands give, and its alignment."""
    offset, pointer = call.operands[-2:]
    size, aligned = type_of(pointer.code).size, "a_half" in call.name
    stride = size * (_storage_lanes(lanes) if aligned else lanes)
    nbytes = call.builder.emit(ops.MUL, offset.value, Const(I64, stride), nsw=True)
    return call.builder.emit(ops.PTR_ADD, pointer.value, nbytes), stride if aligned else size


@family(r"vload(a?_half)?\d*")
def _load(call: Invocation) -> list[Value]:
    builder, stored = call.builder, call.operands[-1].code
    (address, align), type = _vector_address(call, len(call.result)), type_of(stored)
    lanes: list[Value] = [
        builder.emit(ops.LOAD, builder.offset(address, offset), type=type, align=alignment_at(align, offset))
        for offset in range(0, len(call.result) * type.size, type.size)
    ]
    if type is call.result[0]:
        return lanes
    return [convert(builder, lane, stored, code_of(call.result[0], signed=True)) for lane in lanes]


@family(r"vstore(a?_half)?\d*(_rt[ezpn])?")
def _store(call: Invocation) -> list[Value]:
    data, _, pointer = call.operands
    address, align = _vector_address(call, len(data.values))
    lanes = [convert(call.builder, lane, data.code, pointer.code, rounding_in(call.name)) for lane in data.values]
    store_lanes(call.builder, address, lanes, align)
    return []


@builtin("async_work_group_copy", "async_work_group_strided_copy")
def _group_copy(call: Invocation) -> list[Value]:
    target, source, count, *strides, event = call.operands
    one = Const(I64, 1)
    stride = strides[0].value if strides else one
    steps = (one, stride) if target.value.type.space == "local" else (stride, one)
    types = [f"{pointer.value.type.space}*{pointer.code}" for pointer in (target, source)]
    callee = library_name("opencl.copies.group_copy", [*types, "i8", "i8", "i8"], [_storage_lanes(target.lanes)])
    call.builder.call(callee, [target.value, source.value, count.value, *steps])
    return event.values


@builtin("wait_group_events")
def _wait(call: Invocation) -> list[Value]:
    call.builder.emit(ops.BARRIER)
    return []


@builtin("prefetch")
def _prefetch(call: Invocation) -> list[Value]:
    """Only a hint."""
    return []
