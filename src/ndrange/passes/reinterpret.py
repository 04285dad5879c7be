"""The bits of a value as another type."""

from __future__ import annotations

from ndrange.ir import I64, INT, Builder, Type, Value, ops


def reinterpret(builder: Builder, value: Value, type: Type) -> Value:
    """Between types of one size."""
    if value.type is type:
        return value
    if value.type.kind == "pointer":
        return reinterpret(builder, builder.emit(ops.PTR_TO_INT, value), type)
    if type.kind == "pointer":
        return builder.emit(ops.INT_TO_PTR, reinterpret(builder, value, I64), type=type)
    return builder.emit(ops.BITCAST, value, type=type)


def to_word(builder: Builder, value: Value, word: Type = I64) -> Value:
    return builder.resize(reinterpret(builder, value, INT[value.type.bits]), word, signed=False)


def from_word(builder: Builder, word: Value, type: Type) -> Value:
    return reinterpret(builder, builder.resize(word, INT[type.bits], signed=False), type)
