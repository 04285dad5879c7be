"""Atomics, fences and barriers. A scope or an order that is not a constant is taken to be the strongest."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ndrange.frontends.builtins import Operand
from ndrange.frontends.builtins.atomics import ordering_for
from ndrange.frontends.builtins.work_items import GLOBAL_FENCE, LOCAL_FENCE
from ndrange.frontends.llvm import UnsupportedConstructError
from ndrange.frontends.spirv.memory import GLOBAL_MEMORY
from ndrange.frontends.spirv.scope import Operation, Scope, handles
from ndrange.ir import I32, Const, Type, Value, ops
from ndrange.ir.spirv_numbers import SCOPES

_ACQUIRE, _RELEASE, _BOTH, _SEQUENTIAL = 0x2, 0x4, 0x8, 0x10
_SCOPES = {"Device": "device", "Workgroup": "group", "Subgroup": "sub_group", "Invocation": "sub_group"}
_OPENCL_SCOPES = {"sub_group": 4, "group": 1, "device": 2, "system": 3}
_UPDATES = {
    "Exchange": "exchange", "IAdd": "add", "ISub": "sub", "IIncrement": "add", "IDecrement": "sub", "SMin": "smin",
    "UMin": "umin", "SMax": "smax", "UMax": "umax", "And": "and", "Or": "or", "Xor": "xor", "FAddEXT": "fadd",
    "FMinEXT": "fmin", "FMaxEXT": "fmax",
}  # fmt: skip


def execution_scope(scope: Scope, id: int) -> str:
    """`work_group` or `sub_group`, as the names of OpenCL's built-ins start."""
    number = scope.constant(id)
    name = "that is not a constant" if number is None else SCOPES[number]
    if name not in ("Workgroup", "Subgroup"):
        raise UnsupportedConstructError(f"an execution scope {name if number is None else f'of `{name}`'}")
    return "work_group" if name == "Workgroup" else "sub_group"


def _memory_scope(scope: Scope, id: int) -> str:
    number = scope.constant(id)
    return "system" if number is None else _SCOPES.get(SCOPES[number], "system")


def _semantics(scope: Scope, id: int) -> int:
    bits = scope.constant(id)
    return -1 if bits is None else bits


def _order(semantics: int, *, reads: bool = True, writes: bool = True) -> str:
    if semantics & _SEQUENTIAL:
        return "seq_cst"
    acquires, releases = reads and semantics & (_ACQUIRE | _BOTH), writes and semantics & (_RELEASE | _BOTH)
    return "acq_rel" if acquires and releases else "acquire" if acquires else "release" if releases else "relaxed"


def _target(scope: Scope, operands: Sequence[int], type: Type, **access: bool) -> tuple[Value, dict[str, Any]]:
    """The pointer and the ordering that an atomic's operands start with."""
    if type.bits < 32:
        raise UnsupportedConstructError(f"an atomic access to {type.bits} bits")
    pointer, extent = scope.scalar(operands[0]), _memory_scope(scope, operands[1])
    # `llvm-spirv` gives OpenCL 1.x's atomics the group's scope, though they are atomic across the device.
    extent = "device" if extent == "group" else extent
    return pointer, ordering_for(pointer, _order(_semantics(scope, operands[2]), **access), extent)


@handles("AtomicLoad")
def _load(scope: Scope, operation: Operation) -> list[Value]:
    pointer, ordering = _target(scope, operation.operands, operation.result.type, writes=False)
    return [scope.emit(ops.ATOMIC_LOAD, pointer, type=operation.result.type, **ordering)]


@handles("AtomicStore", "AtomicFlagClear", has_result=False)
def _store(scope: Scope, operation: Operation) -> list[Value]:
    value = scope.scalar(operation.operands[3]) if operation.name == "AtomicStore" else Const(I32, 0)
    pointer, ordering = _target(scope, operation.operands, value.type, reads=False)
    scope.emit(ops.ATOMIC_STORE, pointer, value, **ordering)
    return []


@handles(*(f"Atomic{name}" for name in _UPDATES))
def _update(scope: Scope, operation: Operation) -> list[Value]:
    name, type = operation.name.removeprefix("Atomic"), operation.result.type
    value = Const(type, 1) if name.endswith("crement") else scope.scalar(operation.operands[3])
    pointer, ordering = _target(scope, operation.operands, type)
    return [scope.emit(ops.ATOMIC_UPDATE, pointer, value, update=_UPDATES[name], **ordering)]


@handles("AtomicCompareExchange", "AtomicCompareExchangeWeak")
def _compare_exchange(scope: Scope, operation: Operation) -> list[Value]:
    """The order on failure may be no stronger than that on success."""
    pointer, ordering = _target(scope, operation.operands, operation.result.type)
    new, expected = map(scope.scalar, operation.operands[4:])
    return [scope.emit(ops.ATOMIC_CAS, pointer, expected, new, **ordering)]


@handles("AtomicFlagTestAndSet")
def _test_and_set(scope: Scope, operation: Operation) -> list[Value]:
    pointer, ordering = _target(scope, operation.operands, I32)
    old = scope.emit(ops.ATOMIC_UPDATE, pointer, Const(I32, 1), update="exchange", **ordering)
    return [scope.emit(ops.NE, old, Const(I32, 0))]


@handles("MemoryBarrier", has_result=False)
def _fence(scope: Scope, operation: Operation) -> list[Value]:
    """`mem_fence` arrives with the group's scope and perhaps no order, and means here what it does in OpenCL C."""
    extent, semantics = _memory_scope(scope, operation.operands[0]), _semantics(scope, operation.operands[1])
    extent = "device" if extent == "group" and semantics & GLOBAL_MEMORY else extent
    order = _order(semantics)
    scope.emit(ops.FENCE, order="acq_rel" if order == "relaxed" else order, scope=extent)
    return []


@handles("ControlBarrier", has_result=False)
def _barrier(scope: Scope, operation: Operation) -> list[Value]:
    execution, memory, semantics = operation.operands
    flags = GLOBAL_FENCE if _semantics(scope, semantics) & GLOBAL_MEMORY else LOCAL_FENCE
    operands = [Operand([Const(I32, number)], "u4") for number in (flags, _OPENCL_SCOPES[_memory_scope(scope, memory)])]
    return scope.builtin(f"{execution_scope(scope, execution)}_barrier", operands, [])
