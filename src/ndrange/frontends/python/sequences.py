"""What can be iterated: tuples, arrays, ranges, and zips and maps of them."""

from __future__ import annotations

from typing import Any

from ndrange.frontends.python import expressions, indexing, memory
from ndrange.frontends.python.emitter import ZERO, Emitter
from ndrange.frontends.python.operators import binary
from ndrange.frontends.python.promotion import INDEX, LITERAL, NumberType
from ndrange.frontends.python.values import (
    Array,
    Count,
    Mapped,
    Range,
    Record,
    Reversed,
    Scalar,
    Zip,
    describe,
    type_of,
)
from ndrange.ir import I64, Const, Value, ops

MAX_UNROLLED = 4096


def as_sequence(emit: Emitter, value: Any) -> Any:
    if isinstance(value, range):
        return Range(value.start, value.stop, value.step)
    if isinstance(value, Reversed):
        return value.sequence
    if isinstance(value, str):
        return tuple(value)
    if isinstance(value, Record):
        return tuple(memory.load(emit, memory.field(emit, value, name)) for name in value.dtype.names or ())
    if isinstance(value, tuple | Range | Zip | Mapped | Count) or (isinstance(value, Array) and value.shape):
        return value
    hint = "use `range()` to count" if type_of(value) else ""
    raise emit.error(f"cannot iterate over {describe(value)}", hint)


def range_bounds(emit: Emitter, sequence: Range) -> list[Value]:
    return [
        indexing.bound(emit, part, "an argument of `range`") for part in (sequence.start, sequence.stop, sequence.step)
    ]


def counter_type(sequence: Range) -> NumberType:
    """A range's variable widens an `int32` unless only literals bound it."""
    literal = all(type_of(part) is LITERAL for part in (sequence.start, sequence.stop, sequence.step))
    return LITERAL if literal else INDEX


def length(emit: Emitter, sequence: Any) -> Value:
    if isinstance(sequence, tuple):
        return Const(I64, len(sequence))
    if isinstance(sequence, Array):
        return sequence.shape[0]
    if isinstance(sequence, Range):
        start, stop, step = range_bounds(emit, sequence)
        emit.check(emit.op(ops.NE, step, ZERO), "assert", "the step of `range` is zero")
        return indexing.range_length(emit, start, stop, step)
    if isinstance(sequence, Mapped):
        return length(emit, sequence.arguments)
    shortest, *others = (length(emit, part) for part in sequence.sequences if not isinstance(part, Count))
    for other in others:
        shortest = emit.op(ops.SMIN, shortest, other)
    return shortest


def item(emit: Emitter, sequence: Any, index: Value) -> Any:
    """The item at an index that is known to be in range."""
    if isinstance(sequence, tuple):
        return sequence[index.bits] if isinstance(index, Const) else indexing.select_item(emit, sequence, index)
    if isinstance(sequence, Array):
        return memory.load(emit, memory.row(emit, sequence, index))
    if isinstance(sequence, Zip):
        return tuple(item(emit, part, index) for part in sequence.sequences)
    if isinstance(sequence, Mapped):
        return expressions.apply(emit, sequence.function, *item(emit, sequence.arguments, index))
    if isinstance(sequence, Count):
        return binary(emit, "+", sequence.start, index.bits if isinstance(index, Const) else Scalar(INDEX, index))
    start, _, step = range_bounds(emit, sequence)
    value, type = emit.op(ops.ADD, start, emit.op(ops.MUL, index, step)), counter_type(sequence)
    return value.signed if isinstance(value, Const) and type is LITERAL else Scalar(type, value)


def has_tuple(sequence: Any) -> bool:
    """Whether the items may differ in type, so that a walk is best unrolled."""
    if isinstance(sequence, Zip):
        return any(map(has_tuple, sequence.sequences))
    return isinstance(sequence, tuple | Mapped)


def unpack(emit: Emitter, value: Any, expected: int | None = None) -> tuple[Any, ...]:
    """All the items. If their number is not known at compile time, it is checked to be `expected`."""
    sequence = as_sequence(emit, value)
    if isinstance(sequence, tuple):
        return sequence
    count = length(emit, sequence)
    if not isinstance(count, Const):
        if expected is None:
            raise emit.error(f"the length of {describe(value)} is not known at compile time", "use a `for` loop")
        count, actual = Const(I64, expected), count
        emit.check(emit.op(ops.EQ, actual, count), "assert", f"expected {expected} values to unpack")
    if count.bits > MAX_UNROLLED:
        raise emit.error(f"a tuple can have at most {MAX_UNROLLED} items", "use a `for` loop")
    return tuple(item(emit, sequence, Const(I64, index)) for index in range(count.bits))
