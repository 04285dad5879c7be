"""The instructions that make addresses and access memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ndrange.frontends.builtins import Operand
from ndrange.frontends.builtins.memory import alignment_at
from ndrange.frontends.llvm.memory import element_address, load_scalar, store_value
from ndrange.frontends.llvm.scope import cast_space
from ndrange.frontends.llvm.shapes import Shape
from ndrange.frontends.spirv.positions import built_in_value
from ndrange.frontends.spirv.scope import Operation, Scope, handles
from ndrange.frontends.spirv.words import require
from ndrange.ir import I8, I32, I64, Const, Value, ops
from ndrange.ir.nodes import made_by

# The bits of a memory operand. `Aligned` and the two lists of aliases each take one more word.
_VOLATILE, _ALIGNED, _WITH_WORD = 0x1, 0x2, 0x30002
LOCAL_MEMORY, GLOBAL_MEMORY = 0x100, 0x200  # in memory semantics


class _Access(NamedTuple):
    align: int
    attributes: dict[str, Any]
    rest: Sequence[int]


def _read_access(scope: Scope, words: Sequence[int], shape: Shape) -> _Access:
    """With no word on its alignment, an object has that of its type, unless it could lie in a packed struct."""
    mask = words[0] if words else 0
    align = words[1] if mask & _ALIGNED else 1 if scope.shapes.has_packed else shape.align
    attributes = {"volatile": True} if mask & _VOLATILE else {}
    return _Access(align or 1, attributes, words[1 + (mask & _WITH_WORD).bit_count() :])


def _access_through(scope: Scope, id: int, words: Sequence[int], shape: Shape) -> _Access:
    access = _read_access(scope, words, shape)
    if "Volatile" in scope.module.listing.decorations(id):
        access.attributes["volatile"] = True
    return access


@handles("Variable")
def _variable(scope: Scope, operation: Operation) -> list[Value]:
    shape, module = scope.shapes.pointee(operation.result), scope.module
    align = module.constants.alignment(operation.id, shape)
    named = {"name": module.listing.names[operation.id]} if operation.id in module.listing.names else {}
    pointer = scope.emit(ops.ALLOCA, type=None, size=shape.storage, align=align, **named)
    for id in operation.operands[1:]:
        if module.constants.is_zero(id):
            scope.emit(ops.FILL, pointer, Const(I8, 0), Const(I64, shape.size), align=alignment_at(align))
        else:
            store_value(scope.builder, pointer, *scope.operand(id), align, {})
    return [pointer]


@handles("LifetimeStart", has_result=False)
def _start_life(scope: Scope, operation: Operation) -> list[Value]:
    pointer = scope.scalar(operation.operands[0])
    if made_by(pointer, ops.ALLOCA) and (operation.operands[1] or pointer.attrs["size"]) >= pointer.attrs["size"]:
        scope.emit(ops.FORGET, pointer)
    return []


@handles("Load")
def _load(scope: Scope, operation: Operation) -> list[Value]:
    id, shape = operation.operands[0], operation.result
    if id in scope.module.constants.built_ins:
        return built_in_value(scope.builder, scope.module.constants.built_ins[id][0], shape)
    pointer, (align, attributes, _) = scope.scalar(id), _access_through(scope, id, operation.operands[1:], shape)
    return [load_scalar(scope.builder, pointer, offset, leaf, align, attributes) for offset, leaf in shape.leaves]


@handles("Store", has_result=False)
def _store(scope: Scope, operation: Operation) -> list[Value]:
    id, (shape, lanes) = operation.operands[0], scope.operand(operation.operands[1])
    align, attributes, _ = _access_through(scope, id, operation.operands[2:], shape)
    store_value(scope.builder, scope.scalar(id), shape, lanes, align, attributes)
    return []


@handles("CopyMemory", "CopyMemorySized", has_result=False)
def _copy(scope: Scope, operation: Operation) -> list[Value]:
    """A second memory operand is the source's; a single one is for both."""
    (target, shape), (source, source_shape) = map(scope.pointer, operation.operands[:2])
    words = operation.operands[2:]
    size: Value = Const(I64, shape.size)
    if operation.name == "CopyMemorySized":
        words, size = words[1:], scope.builder.resize(scope.scalar(words[0]), I64, signed=False)
    first = _read_access(scope, words, shape)
    second = _read_access(scope, first.rest or words, source_shape)
    scope.emit(ops.COPY, target, source, size, align=alignment_at(first.align, second.align))
    return []


@handles("AccessChain", "InBoundsAccessChain", "PtrAccessChain", "InBoundsPtrAccessChain")
def _address(scope: Scope, operation: Operation) -> list[Value]:
    pointer, shape = scope.pointer(operation.operands[0])
    if "Ptr" in operation.name:
        shape = Shape(0, 1, element=shape)
    indices = [scope.scalar(id) for id in operation.operands[1:]]
    return [element_address(scope.builder, pointer, shape, indices, "InBounds" in operation.name)]


@handles("PtrDiff")
def _difference(scope: Scope, operation: Operation) -> list[Value]:
    emit, ((first, shape), (second, _)) = scope.emit, map(scope.pointer, operation.operands)
    nbytes = emit(ops.SUB, emit(ops.PTR_TO_INT, first), emit(ops.PTR_TO_INT, second))
    return [scope.builder.resize(emit(ops.SDIV, nbytes, Const(I64, shape.size)), operation.result.type, signed=True)]


@handles("SizeOf")
def _size(scope: Scope, operation: Operation) -> list[Value]:
    return [Const(operation.result.type, scope.pointer(operation.operands[0])[1].size)]


@handles("PtrCastToGeneric", "GenericCastToPtr", "PtrCastToCrossWorkgroupINTEL", "CrossWorkgroupCastToPtrINTEL")
def _cast(scope: Scope, operation: Operation) -> list[Value]:
    require(operation.result.type.kind == "pointer", "its result is not a pointer")
    return [cast_space(scope.builder, scope.pointer(operation.operands[0])[0], operation.result.type)]


@handles("GenericCastToPtrExplicit")
def _checked_cast(scope: Scope, operation: Operation) -> list[Value]:
    pointer = Operand(scope.lanes(operation.operands[0]), "")
    return scope.builtin(f"to_{operation.result.type.space}", [pointer], operation.result.types)


@handles("GenericPtrMemSemantics")
def _memory_of(scope: Scope, operation: Operation) -> list[Value]:
    is_local = scope.emit(ops.IN_SPACE, scope.scalar(operation.operands[0]), space="local")
    return [scope.emit(ops.SELECT, is_local, Const(I32, LOCAL_MEMORY), Const(I32, GLOBAL_MEMORY))]
