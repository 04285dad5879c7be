"""Reduces memory operations to those that every OpenCL device has.

Afterwards loads and stores are of aligned numbers, atomics are on integers of 32 and 64 bits in shared memory and make
only `NATIVE_UPDATES`, and copies and fills are loops.
"""

from __future__ import annotations

from collections.abc import Callable

from ndrange.ir import I32, I64, INT, Builder, Const, Edge, Function, Instr, Type, Undef, Value, ops
from ndrange.passes.reinterpret import from_word, reinterpret, to_word
from ndrange.passes.rewrite import rewrite

NATIVE_UPDATES = ("exchange", "add", "sub", "and", "or", "xor", "smin", "smax", "umin", "umax")
_ATOMICS = (ops.ATOMIC_LOAD, ops.ATOMIC_STORE, ops.ATOMIC_UPDATE, ops.ATOMIC_CAS)


def legalize_memory(function: Function) -> None:
    rewrite(function, lambda builder, instr: _atomic(builder, instr) if instr.op in _ATOMICS else None)
    rewrite(function, _lower)


def _lower(builder: Builder, instr: Instr) -> Value | None:
    if instr.op in (ops.LOAD, ops.STORE):
        return _access(builder, instr)
    if instr.op in (ops.COPY, ops.FILL):
        _copy_or_fill(builder, instr)
    elif not (instr.op in (ops.FORGET, ops.PAUSE) or (instr.op is ops.FENCE and instr.attrs["order"] == "relaxed")):
        return None
    return Undef(instr.type)


def _access(builder: Builder, instr: Instr) -> Value | None:
    type = (instr if instr.op is ops.LOAD else instr.args[1]).type
    size = min(instr.attrs["align"], type.size)
    if size == type.size and type.kind != "pointer":
        return None
    whole, piece, attrs = INT[type.bits], INT[8 * size], {**instr.attrs, "align": size}
    bits = Const(whole, 0) if instr.op is ops.LOAD else reinterpret(builder, instr.args[1], whole)
    for offset in range(0, type.size, size):
        pointer, shift = builder.offset(instr.args[0], offset), Const(whole, 8 * offset)
        if instr.op is ops.LOAD:
            part = to_word(builder, builder.emit(ops.LOAD, pointer, type=piece, **attrs), whole)
            bits = builder.emit(ops.OR, bits, builder.emit(ops.SHL, part, shift))
        else:
            builder.emit(ops.STORE, pointer, from_word(builder, builder.emit(ops.LSHR, bits, shift), piece), **attrs)
    return reinterpret(builder, bits, type) if instr.op is ops.LOAD else Undef(instr.type)


def _copy_or_fill(builder: Builder, instr: Instr) -> None:
    """A copy runs backwards when its target lies above its source."""
    target, source, nbytes = instr.args
    size = min(instr.attrs["align"], 8, nbytes.bits & -nbytes.bits or 1) if isinstance(nbytes, Const) else 1
    type, head, body, done = INT[8 * size], builder.new_block(I64), builder.new_block(), builder.new_block()
    builder.jump(head, Const(I64, 0))
    builder.block, offset = head, head.params[0]
    builder.branch(builder.emit(ops.ULT, offset, nbytes), body, done)
    builder.block = body
    onward = builder.emit(ops.ADD, offset, Const(I64, size))
    place: Value = offset
    if instr.op is ops.FILL:
        value = builder.emit(ops.MUL, to_word(builder, source, type), Const(type, 0x0101010101010101))
    else:
        if source.type is target.type or "generic" in (source.type.space, target.type.space):
            low, high = _flat_address(builder, source, target), _flat_address(builder, target, source)
            is_above = builder.emit(ops.ULT, low, high)
            place = builder.emit(ops.SELECT, is_above, builder.emit(ops.SUB, nbytes, onward), offset)
        value = builder.emit(ops.LOAD, builder.emit(ops.PTR_ADD, source, place), type=type, align=size)
    builder.emit(ops.STORE, builder.emit(ops.PTR_ADD, target, place), value, align=size)
    builder.jump(head, onward)
    builder.block = done


def _flat_address(builder: Builder, pointer: Value, other: Value) -> Value:
    if other.type.space == "generic" and pointer.type.space != "constant":
        pointer = builder.emit(ops.SPACE_CAST, pointer, type=other.type)
    return builder.emit(ops.PTR_TO_INT, pointer)


def _atomic(builder: Builder, instr: Instr) -> Value | None:
    pointer, *operands = instr.args
    type = (operands[0] if operands else instr).type
    ordering = {name: instr.attrs[name] for name in ("order", "scope")}
    if pointer.type.space in ("private", "constant"):
        old = builder.emit(ops.LOAD, pointer, type=type, align=type.size)
        if operands:
            builder.emit(ops.STORE, pointer, _updated(builder, instr, old), align=type.size)
        return old
    if type.size >= 4 and instr.attrs.get("update", "exchange") in NATIVE_UPDATES:
        words = [reinterpret(builder, value, INT[type.bits]) for value in operands]
        if instr.op is ops.ATOMIC_STORE:
            return builder.emit(instr.op, pointer, *words, **instr.attrs)
        return reinterpret(builder, builder.emit(instr.op, pointer, *words, type=INT[type.bits], **instr.attrs), type)
    word = I64 if type.size == 8 else I32
    offset: Value = Const(word, 0)
    if type.size < 4:
        past = builder.emit(ops.AND, builder.emit(ops.PTR_TO_INT, pointer), Const(I64, 3))
        pointer = builder.emit(ops.PTR_ADD, pointer, builder.emit(ops.SUB, Const(I64, 0), past))
        offset = builder.emit(ops.MUL, builder.emit(ops.TRUNC, past, type=I32), Const(I32, 8))

    def part_of(whole: Value) -> Value:
        return from_word(builder, builder.emit(ops.LSHR, whole, offset), type)

    def replace_part(whole: Value) -> Value:
        old = part_of(whole)
        new = to_word(builder, _updated(builder, instr, old), word)
        if type.size >= 4:
            return new
        change = builder.emit(ops.XOR, to_word(builder, old, word), new)
        return builder.emit(ops.XOR, whole, builder.emit(ops.SHL, change, offset))

    if not operands:
        return part_of(builder.emit(ops.ATOMIC_LOAD, pointer, type=word, **ordering))
    return part_of(_retry(builder, pointer, word, replace_part, ordering))


def _retry(
    builder: Builder, pointer: Value, word: Type, change: Callable[[Value], Value], ordering: dict[str, str]
) -> Value:
    """Compare and swap until it works. Return the word that was replaced."""
    head, done = builder.new_block(word), builder.new_block()
    builder.jump(head, builder.emit(ops.ATOMIC_LOAD, pointer, type=word, order="relaxed", scope=ordering["scope"]))
    builder.block, expected = head, head.params[0]
    seen = builder.emit(ops.ATOMIC_CAS, pointer, expected, change(expected), type=word, **ordering)
    builder.branch(builder.emit(ops.EQ, seen, expected), done, Edge(head, [seen]))
    builder.block = done
    return seen


def _updated(builder: Builder, instr: Instr, old: Value) -> Value:
    update, operand, zero = instr.attrs.get("update", "exchange"), instr.args[1], Const(old.type, 0)
    if instr.op is ops.ATOMIC_CAS:
        return builder.emit(ops.SELECT, builder.emit(ops.EQ, old, operand), instr.args[2], old)
    if update == "wrap_inc":
        more = builder.emit(ops.ADD, old, Const(old.type, 1))
        return builder.emit(ops.SELECT, builder.emit(ops.ULT, old, operand), more, zero)
    if update == "wrap_dec":
        return builder.emit(ops.UMIN, builder.emit(ops.ADD, old, Const(old.type, -1)), operand)
    return operand if update == "exchange" else builder.emit(ops.OPS[update], old, operand)
