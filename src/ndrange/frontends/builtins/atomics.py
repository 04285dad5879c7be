"""Fences, and both kinds of atomics: those of OpenCL 1.x, which are relaxed, and those modelled on C11."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ndrange.frontends.builtins.invocation import Invocation, Operand, builtin, family, type_of
from ndrange.frontends.builtins.work_items import GLOBAL_FENCE
from ndrange.ir import I32, INT, Builder, Const, Type, Value, ops

# By the values of `memory_order` and `memory_scope`. One that is not a constant is taken to be the strongest.
_ORDERS: dict[int | None, str] = {0: "relaxed", 2: "acquire", 3: "release", 4: "acq_rel"}
_SCOPES: dict[int | None, str] = {0: "sub_group", 1: "group", 2: "device", 4: "sub_group"}
_FENCES = {"mem_fence": "acq_rel", "read_mem_fence": "acquire", "write_mem_fence": "release"}


def scope_of(operand: Operand) -> str:
    return _SCOPES.get(operand.constant, "system")


def orders_global_memory(flags: Operand) -> bool:
    return flags.constant is None or bool(flags.constant & GLOBAL_FENCE)


def ordering_for(pointer: Value, order: str, scope: str) -> dict[str, Any]:
    return {"order": order, "scope": "group" if pointer.type.space == "local" and scope != "sub_group" else scope}


def _explicit(pointer: Operand, given: Sequence[Operand]) -> dict[str, Any]:
    """The ordering of a C11 atomic, from its optional order and scope."""
    order = _ORDERS.get(given[0].constant, "seq_cst") if given else "seq_cst"
    return ordering_for(pointer.value, order, scope_of(given[1]) if len(given) > 1 else "device")


def _update(builder: Builder, name: str, pointer: Operand, value: Value, ordering: dict[str, Any]) -> list[Value]:
    kind = pointer.code[0]
    if kind == "f" and name == "sub":
        name, value = "add", builder.emit(ops.FNEG, value)
    if name in ("min", "max") or (kind == "f" and name == "add"):
        name = {"i": "s"}.get(kind, kind) + name
    return [builder.emit(ops.ATOMIC_UPDATE, pointer.value, value, update=name, **ordering)]


def _retyped(builder: Builder, value: Value, type: Type) -> Value:
    return value if value.type is type else builder.emit(ops.BITCAST, value, type=type)


@builtin(*_FENCES)
def _legacy_fence(call: Invocation) -> list[Value]:
    # These promise order only within the group, but programs use them to publish data to other groups.
    scope = "device" if orders_global_memory(call.operands[0]) else "group"
    call.builder.emit(ops.FENCE, order=_FENCES[call.name], scope=scope)
    return []


@builtin("atomic_work_item_fence")
def _fence(call: Invocation) -> list[Value]:
    _, order, scope = call.operands
    call.builder.emit(ops.FENCE, order=_ORDERS.get(order.constant, "seq_cst"), scope=scope_of(scope))
    return []


@family(r"atom(ic)?_(add|sub|xchg|inc|dec|cmpxchg|min|max|and|or|xor)")
def _legacy(call: Invocation) -> list[Value]:
    name, (pointer, *rest) = call.name.partition("_")[2], call.operands
    ordering = ordering_for(pointer.value, "relaxed", "device")
    if name == "cmpxchg":
        return [call.builder.emit(ops.ATOMIC_CAS, pointer.value, rest[0].value, rest[1].value, **ordering)]
    name = {"xchg": "exchange", "inc": "add", "dec": "sub"}.get(name, name)
    return _update(call.builder, name, pointer, rest[0].value if rest else Const(call.result[0], 1), ordering)


@family(r"atomic_(fetch_(add|sub|min|max|and|or|xor)|exchange)(_explicit)?")
def _fetch(call: Invocation) -> list[Value]:
    name = call.name.removesuffix("_explicit").rpartition("_")[2]
    pointer, operand, *given = call.operands
    return _update(call.builder, name, pointer, operand.value, _explicit(pointer, given))


@builtin("atomic_init")
def _initialize(call: Invocation) -> list[Value]:
    pointer, operand = call.operands
    call.builder.emit(ops.STORE, pointer.value, operand.value, align=operand.value.type.size)
    return []


@builtin("atomic_load", "atomic_load_explicit")
def _load(call: Invocation) -> list[Value]:
    pointer, *given = call.operands
    return [call.builder.emit(ops.ATOMIC_LOAD, pointer.value, type=call.result[0], **_explicit(pointer, given))]


@builtin("atomic_store", "atomic_store_explicit")
def _store(call: Invocation) -> list[Value]:
    pointer, operand, *given = call.operands
    call.builder.emit(ops.ATOMIC_STORE, pointer.value, operand.value, **_explicit(pointer, given))
    return []


@family(r"atomic_compare_exchange_(strong|weak)(_explicit)?")
def _compare_exchange(call: Invocation) -> list[Value]:
    builder, (pointer, expected, desired, *given) = call.builder, call.operands
    type = INT[type_of(pointer.code).bits]
    ordering = _explicit(pointer, given[::2])  # The order on failure may be no stronger than that on success.
    wanted = builder.emit(ops.LOAD, expected.value, type=type, align=type.size)
    old = builder.emit(ops.ATOMIC_CAS, pointer.value, wanted, _retyped(builder, desired.value, type), **ordering)
    succeeded = builder.emit(ops.EQ, old, wanted)
    if expected.value.type.space == "private":
        builder.emit(ops.STORE, expected.value, old, align=type.size)
        return [succeeded]
    failed, done = builder.new_block(), builder.new_block()  # Others may read `expected`, so write only on failure.
    builder.branch(succeeded, done, failed)
    builder.block = failed
    builder.emit(ops.STORE, expected.value, old, align=type.size)
    builder.jump(done)
    builder.block = done
    return [succeeded]


@builtin("atomic_flag_test_and_set", "atomic_flag_test_and_set_explicit")
def _test_and_set(call: Invocation) -> list[Value]:
    pointer, *given = call.operands
    (old,) = _update(call.builder, "exchange", pointer, Const(I32, 1), _explicit(pointer, given))
    return [call.builder.emit(ops.NE, old, Const(I32, 0))]


@builtin("atomic_flag_clear", "atomic_flag_clear_explicit")
def _clear(call: Invocation) -> list[Value]:
    pointer, *given = call.operands
    call.builder.emit(ops.ATOMIC_STORE, pointer.value, Const(I32, 0), **_explicit(pointer, given))
    return []
