"""The instructions that make addresses and access memory, atomically or not."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ndrange.frontends.builtins.memory import alignment_at
from ndrange.frontends.llvm.arithmetic import bit_field, joined, masked, sign_filled
from ndrange.frontends.llvm.scope import FLAGS, Scope, handles
from ndrange.frontends.llvm.shapes import Shape, array_shape, starts_shape
from ndrange.frontends.llvm.tokens import Tokens, UnsupportedConstructError, string_text
from ndrange.ir import I8, I64, INT, POINTER, Builder, Const, Instr, Type, Undef, Value, ops

_ACCESS = frozenset(("atomic", "weak", "volatile"))
_ORDERS = {"unordered": "relaxed", "monotonic": "relaxed"}
_UPDATES = {"xchg": "exchange", "min": "smin", "max": "smax", "uinc_wrap": "wrap_inc", "udec_wrap": "wrap_dec"}


@handles("alloca")
def _alloca(scope: Scope, _: str, tokens: Tokens) -> list[Value]:
    shape = scope.shape(tokens)
    count = scope.scalar(tokens) if starts_shape(tokens[-1]) else Const(I64, 1)
    if not isinstance(count, Const):
        raise UnsupportedConstructError("an array whose length is not a constant")
    type = POINTER[scope.module.shapes.space(0)]
    return [scope.allocate(array_shape(shape, count.bits), tokens.number_after("align", shape.align), type)]


@handles("getelementptr")
def _address(scope: Scope, opcode: str, tokens: Tokens) -> list[Value]:
    in_bounds, shape = "inbounds" in tokens.take(FLAGS), scope.shape(tokens)
    (pointer,), indices = scope.operand(tokens)[1], []
    while not tokens.finished:
        index_shape, (index, *_) = scope.operand(tokens)
        is_constant = isinstance(index, Const)
        indices.append(index if is_constant else sign_filled(scope.builder, index, index_shape.leaves[0][1].bits))
    return [element_address(scope.builder, pointer, Shape(0, 1, element=shape), indices, in_bounds)]


def element_address(builder: Builder, pointer: Value, shape: Shape, indices: list[Value], in_bounds: bool) -> Value:
    """Step into the `shape` at `pointer`, once for each signed index."""
    attributes, offset = {"nsw": True} if in_bounds else {}, 0
    for index in indices:
        if shape.element is None:
            assert isinstance(index, Const)
            start, shape = shape.fields[index.bits]
            offset += start
            continue
        shape = shape.element
        if isinstance(index, Const):
            offset += index.signed * shape.size
            continue
        index = builder.resize(index, I64, signed=True)
        if shape.size != 1:
            index = builder.emit(ops.MUL, index, Const(I64, shape.size), type=I64, **attributes)
        pointer = builder.emit(ops.PTR_ADD, pointer, index, type=pointer.type)
    return builder.offset(pointer, offset)


@handles("load")
def _load(scope: Scope, _: str, tokens: Tokens) -> list[Value]:
    flags, shape, pointer = tokens.take(_ACCESS), scope.shape(tokens), scope.scalar(tokens)
    if "atomic" in flags:
        return [scope.emit(ops.ATOMIC_LOAD, pointer, type=_atomic_type(shape), **_ordering(scope, tokens))]
    align = tokens.number_after("align", shape.align)
    extra = {"volatile": True} if flags else {}
    return [load_scalar(scope.builder, pointer, offset, leaf, align, extra) for offset, leaf in shape.leaves]


@handles("store")
def _store(scope: Scope, _: str, tokens: Tokens) -> list[Value]:
    flags, (shape, values), pointer = tokens.take(_ACCESS), scope.operand(tokens), scope.scalar(tokens)
    if "atomic" in flags:
        _atomic_type(shape)
        scope.emit(ops.ATOMIC_STORE, pointer, *values, **_ordering(scope, tokens))
        return []
    align = tokens.number_after("align", shape.align)
    store_value(scope.builder, pointer, shape, values, align, {"volatile": True} if flags else {})
    return []


def store_value(
    builder: Builder, pointer: Value, shape: Shape, values: list[Value], align: int, extra: dict[str, Any]
) -> None:
    parts = list(zip(shape.leaves, values, strict=True))
    if shape.is_vector:
        # Clang assigns `v.x` by loading and storing all of `v`, which would undo another item's store to `v.y`.
        present = _just_loaded(builder, pointer)
        parts = [part for part in parts if present.get(part[1]) != part[0][0] and not isinstance(part[1], Undef)]
    for (offset, leaf), value in parts:
        store_scalar(builder, pointer, offset, leaf, value, align, extra)


def _just_loaded(builder: Builder, pointer: Value) -> dict[Value, int]:
    """The values loaded through `pointer` since memory could last have changed, with their offsets."""
    loaded: dict[Value, int] = {}
    for instr in reversed(builder.block.instrs):
        if instr.op is ops.LOAD:
            address = instr.args[0]
            if address is pointer:
                loaded[instr] = 0
            elif isinstance(address, Instr) and address.op is ops.PTR_ADD and address.args[0] is pointer:
                loaded[instr] = address.args[1].bits if isinstance(address.args[1], Const) else -1
        elif not instr.op.pure:
            break
    return loaded


def _pieces(bits: int) -> Iterator[tuple[int, int]]:
    """The offsets and sizes of the accesses that make up one to an integer of an odd width."""
    total, offset = -(-bits // 8), 0
    for size in (8, 4, 2, 1):
        if total & size:
            yield offset, size
            offset += size


def load_scalar(builder: Builder, base: Value, offset: int, leaf: Shape, align: int, extra: dict[str, Any]) -> Value:
    if leaf.bits == 8 * leaf.size:
        pointer = builder.offset(base, offset)
        return builder.emit(ops.LOAD, pointer, type=leaf.type, align=alignment_at(align, offset), **extra)
    parts = [
        (8 * start, load_scalar(builder, base, offset + start, _whole(size), align, extra))
        for start, size in _pieces(leaf.bits)
    ]
    return masked(builder, joined(builder, parts, leaf.type), leaf.bits)


def store_scalar(
    builder: Builder, base: Value, offset: int, leaf: Shape, value: Value, align: int, extra: dict[str, Any]
) -> None:
    if leaf.bits == 8 * leaf.size:
        builder.emit(ops.STORE, builder.offset(base, offset), value, align=alignment_at(align, offset), **extra)
        return
    value = builder.resize(value, I8, signed=False) if leaf.bits == 1 else value
    for start, size in _pieces(leaf.bits):
        part = bit_field(builder, value, 8 * start, 8 * size, INT[8 * size])
        store_scalar(builder, base, offset + start, _whole(size), part, align, extra)


def _whole(size: int) -> Shape:
    return Shape(size, size, INT[8 * size], 8 * size)


def _atomic_type(shape: Shape) -> Type:
    if len(shape.types) > 1:
        raise UnsupportedConstructError(f"an atomic access of {shape.size} bytes")
    return shape.types[0]


def _ordering(scope: Scope, tokens: Tokens) -> dict[str, Any]:
    name = ""
    if tokens.accept("syncscope"):
        name = string_text(tokens[-2])
        tokens.skip_parentheses()
    if name not in scope.module.dialect.scopes:
        raise UnsupportedConstructError(f"the memory scope `{name}`")
    order = tokens.pop()
    return {"order": _ORDERS.get(order, order), "scope": scope.module.dialect.scopes[name]}


@handles("fence")
def _fence(scope: Scope, _: str, tokens: Tokens) -> list[Value]:
    scope.emit(ops.FENCE, **_ordering(scope, tokens))
    return []


@handles("atomicrmw")
def _update(scope: Scope, _: str, tokens: Tokens) -> list[Value]:
    tokens.take(_ACCESS)
    word, pointer, value = tokens.pop(), scope.scalar(tokens), scope.scalar(tokens)
    update, ordering = _UPDATES.get(word, word), _ordering(scope, tokens)
    if update == "fsub":
        update, value = "fadd", scope.emit(ops.FNEG, value)
    if update not in ops.UPDATES:
        raise UnsupportedConstructError(f"an atomic `{word}`")
    return [scope.emit(ops.ATOMIC_UPDATE, pointer, value, update=update, **ordering)]


@handles("cmpxchg")
def _compare_exchange(scope: Scope, _: str, tokens: Tokens) -> list[Value]:
    tokens.take(_ACCESS)
    pointer, expected, new = (scope.scalar(tokens) for _ in range(3))
    type = expected.type
    if type.kind == "pointer":
        expected, new = scope.emit(ops.PTR_TO_INT, expected), scope.emit(ops.PTR_TO_INT, new)
    old = scope.emit(ops.ATOMIC_CAS, pointer, expected, new, **_ordering(scope, tokens))
    succeeded = scope.emit(ops.EQ, old, expected)
    return [scope.emit(ops.INT_TO_PTR, old, type=type) if type.kind == "pointer" else old, succeeded]
