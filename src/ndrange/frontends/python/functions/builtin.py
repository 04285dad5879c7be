"""Python's built-in functions, the methods of numbers, and the module `operator`."""

from __future__ import annotations

import functools
import operator
import typing
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ndrange.frontends.python import attributes, expressions, indexing, memory, prelude, sequences
from ndrange.frontends.python.conversion import common_type, convert, integer, number, scalar, static, truth
from ndrange.frontends.python.dialect import Handler
from ndrange.frontends.python.emitter import ONE, ZERO, Emitter
from ndrange.frontends.python.loops import MAX_UNROLLED_CONSTANTS
from ndrange.frontends.python.operators import COMPARISONS, OPERATORS, binary, call_library, compare, fits, unary
from ndrange.frontends.python.promotion import BOOL, COMPLEX, FLOATING, INDEX
from ndrange.frontends.python.values import (
    Array,
    Count,
    Mapped,
    Range,
    Record,
    Reversed,
    Scalar,
    Symbolic,
    Zip,
    describe,
    is_literal,
    known,
    type_of,
)
from ndrange.ir import I64, Const, Value, ops


def _len(emit: Emitter, value: Any, /) -> Any:
    if isinstance(value, tuple | str):
        return len(value)
    if type_of(value) is not None:
        raise emit.error(f"{describe(value)} has no length")
    return Scalar(INDEX, sequences.length(emit, sequences.as_sequence(emit, value)))


def _range(emit: Emitter, first: Any, stop: Any = None, step: Any = 1, /) -> Range:
    result = Range(0, first, 1) if stop is None else Range(first, stop, step)
    if sequences.range_bounds(emit, result)[2] == ZERO:
        raise emit.error("the step of `range` cannot be zero")
    return result


def _enumerate(emit: Emitter, iterable: Any, start: Any = 0) -> Zip:
    integer(emit, start, "`start`")
    return Zip((Count(_int(emit, start)), sequences.as_sequence(emit, iterable)))


def _zip(emit: Emitter, *iterables: Any, strict: bool = False) -> Any:
    parts = tuple(sequences.as_sequence(emit, iterable) for iterable in iterables)
    if static(emit, strict, "`strict`") and parts:
        first, *others = (sequences.length(emit, part) for part in parts)
        same = emit.all_of([emit.op(ops.EQ, first, other) for other in others])
        emit.check(same, "assert", "the arguments of `zip` differ in length")
    return Zip(parts) if parts else ()


def _backwards(emit: Emitter, iterable: Any) -> Any:
    sequence = sequences.as_sequence(emit, iterable)
    if isinstance(sequence, tuple):
        return sequence[::-1]
    if isinstance(sequence, Array):
        return indexing.locate(emit, sequence, slice(None, None, -1), "")
    if not isinstance(sequence, Range):
        raise emit.error(f"cannot reverse {describe(iterable)}")
    last = sequences.item(emit, sequence, emit.op(ops.SUB, sequences.length(emit, sequence), ONE))
    if known(sequence.step) == 1:
        last = binary(emit, "-", _int(emit, sequence.stop), 1)
    step = unary(emit, "-", _int(emit, sequence.step))
    return Range(last, binary(emit, "+", _int(emit, sequence.start), step), step)


def _tuple(emit: Emitter, iterable: Any = (), /) -> tuple[Any, ...]:
    return tuple(sequences.unpack(emit, iterable))


def _map(emit: Emitter, function: Any, /, *iterables: Any) -> Mapped:
    return Mapped(function, _zip(emit, *iterables))


def _needs_loop(emit: Emitter, iterable: Any) -> bool:
    sequence = sequences.as_sequence(emit, iterable)
    count = sequences.length(emit, sequence)
    return not sequences.has_tuple(sequence) and not (isinstance(count, Const) and count.bits <= MAX_UNROLLED_CONSTANTS)


def _fold_from_first(emit: Emitter, name: str, function: Any, iterable: Any) -> Any:
    sequence = sequences.as_sequence(emit, iterable)
    emit.check(emit.op(ops.NE, sequences.length(emit, sequence), ZERO), "assert", f"`{name}` needs at least one value")
    return expressions.apply(emit, prelude.fold_from_first, function, sequence, sequences.item(emit, sequence, ZERO))


def _sum(emit: Emitter, iterable: Any, /, start: Any = 0) -> Any:
    if _needs_loop(emit, iterable):
        return expressions.apply(emit, prelude.total, iterable, start)
    return functools.reduce(functools.partial(binary, emit, "+"), _tuple(emit, iterable), start)


def _reduce(emit: Emitter, function: Any, iterable: Any, /, *initial: Any) -> Any:
    if _needs_loop(emit, iterable):
        if initial:
            return expressions.apply(emit, prelude.fold, function, iterable, initial[0])
        return _fold_from_first(emit, "reduce", function, iterable)
    items = (*initial[:1], *_tuple(emit, iterable))
    if not items:
        raise emit.error("`reduce` needs at least one value")
    return functools.reduce(functools.partial(expressions.apply, emit, function), items)


def _any_is(emit: Emitter, wanted: bool, iterable: Any) -> Value:
    """Items that are yet to be computed must not be, once the answer is known."""
    if isinstance(iterable, Mapped) or _needs_loop(emit, iterable):
        return truth(emit, expressions.apply(emit, prelude.any_is, wanted, iterable))
    tests = [truth(emit, item) for item in _tuple(emit, iterable)]
    return emit.negate(emit.all_of([emit.negate(test) if wanted else test for test in tests]))


def extreme(name: str, emit: Emitter, /, *values: Any) -> Any:
    """`min` or `max`. As in Python, a later value wins only if it compares better, so NaN wins only by being first."""
    if len(values) == 1 and _needs_loop(emit, values[0]):
        return _fold_from_first(emit, name, min if name == "min" else max, values[0])
    items: Sequence[Any] = _tuple(emit, values[0]) if len(values) == 1 else values
    if not items:
        raise emit.error(f"`{name}` needs at least one value")
    type = common_type(emit, items, f"take the {name} of")
    if all(map(is_literal, items)) and type.kind != "c":
        return min(items) if name == "min" else max(items)
    best = items[0]
    for item in items[1:]:
        old, new = convert(emit, best, type), convert(emit, item, type)
        if type.held.kind == "int" and fits(best, type) and fits(item, type):
            best = Scalar(type, emit.op(ops.OPS[("s" if type.signed else "u") + name], old.value, new.value))
        else:
            # Integers compare by value, so one that the type cannot hold still loses when it should.
            better = compare(emit, "<" if name == "min" else ">", *((item, best) if type.is_integer else (new, old)))
            best = Scalar(type, emit.op(ops.SELECT, truth(emit, better), new.value, old.value))
    return best


def absolute(emit: Emitter, value: Any, /) -> Any:
    type = number(emit, value)
    if is_literal(value):
        return abs(value)
    if type.kind == "c":
        parts = [Scalar(type.real, part) for part in scalar(emit, value).parts]
        return call_library(emit, "math.hypot", parts, [type.real])[0]
    if type.kind == "f":
        return Scalar(type, emit.op(ops.FABS, scalar(emit, value).value))
    if not type.signed:
        return convert(emit, value, INDEX) if type is BOOL else value
    negated = unary(emit, "-", value)
    return Scalar(negated.type, emit.op(ops.SMAX, convert(emit, value, negated.type).value, negated.value))


def _int(emit: Emitter, value: Any = 0, /) -> Any:
    if isinstance(value, int) or (isinstance(value, np.integer | float) and np.isfinite(value)):
        return int(value)
    return convert(emit, value, INDEX)


def _float(emit: Emitter, value: Any = 0.0, /) -> Any:
    if isinstance(value, str):
        try:
            return float(value)
        except ValueError:
            raise emit.error(f"{value!r} is not a number") from None
    return known(convert(emit, value, FLOATING))


def _complex(emit: Emitter, real: Any = 0.0, imag: Any = None) -> Any:
    if imag is None:
        return known(convert(emit, real, COMPLEX))
    return known(Scalar(COMPLEX, *(convert(emit, part, FLOATING).value for part in (real, imag))))


def round_to(emit: Emitter, value: Scalar, digits: int) -> Any:
    """NumPy's rounding of a float: scale, round to even, and scale back."""
    scale = 10.0 ** min(abs(digits), 308)
    scaled = binary(emit, "*" if digits >= 0 else "/", value, scale) if digits else value
    rounded = Scalar(value.type, *(emit.op(ops.RINT, part) for part in scaled.parts))
    return binary(emit, "/" if digits >= 0 else "*", rounded, scale) if digits else rounded


def _round(emit: Emitter, value: Any, /, ndigits: Any = None) -> Any:
    type = number(emit, value)
    if ndigits is None:
        return _int(emit, round_to(emit, scalar(emit, value), 0) if type.kind == "f" else value)
    integer(emit, ndigits, "`ndigits`")
    digits = int(static(emit, ndigits, "`ndigits`"))
    if is_literal(value) and type.kind != "c":
        return round(value, digits)
    if type.weak or type.kind != "f":
        raise emit.error(f"a kernel cannot round {type} to digits as Python does", "use np.round")
    return round_to(emit, scalar(emit, value), digits)


def _isinstance(emit: Emitter, value: Any, kinds: Any, /) -> bool:
    kinds, type = static(emit, kinds, "the class"), type_of(value)
    if isinstance(value, Scalar) and type is not None:
        value = type.dtype.type(0).item() if type.weak else type.dtype.type(0)
    elif isinstance(value, Array | Record):
        value = np.empty(0) if isinstance(value, Array) else np.void(0)
    elif isinstance(value, Range):
        value = range(0)
    try:
        return isinstance(value, kinds)
    except TypeError as error:
        raise emit.error(str(error)) from None


def _type(emit: Emitter, value: Any, /) -> type:
    if isinstance(value, Scalar):
        return type(value.type.dtype.type(0).item()) if value.type.weak else value.type.dtype.type
    if isinstance(value, Symbolic):
        raise emit.error(f"cannot take the type of {describe(value)}", "use `isinstance` or `.dtype`")
    return type(value)


def conjugate(emit: Emitter, value: Any, /) -> Any:
    result = scalar(emit, value)
    return result if result.imag is None else replace(result, imag=emit.op(ops.FNEG, result.imag))


def _item(emit: Emitter, value: Any, /) -> Scalar:
    return convert(emit, value, {"b": BOOL, "f": FLOATING, "c": COMPLEX}.get(number(emit, value).kind, INDEX))


def _magnitude(emit: Emitter, value: Any) -> Value:
    bits = integer(emit, value, "a number whose bits are counted")
    return emit.op(ops.SMAX, bits, emit.op(ops.SUB, ZERO, bits)) if number(emit, value).signed else bits


def bit_count(emit: Emitter, value: Any, /) -> Scalar:
    return Scalar(INDEX, emit.op(ops.POPCOUNT, _magnitude(emit, value)))


def _bit_length(emit: Emitter, value: Any, /) -> Scalar:
    return Scalar(INDEX, emit.op(ops.SUB, Const(I64, 64), emit.op(ops.CLZ, _magnitude(emit, value))))


def _fill(emit: Emitter, array: Array, value: Any, /) -> None:
    memory.require_writable(emit, array, "the array")
    memory.store(emit, array, value)


def _getattr(emit: Emitter, value: Any, name: Any, /) -> Any:
    return attributes.attribute(emit, value, str(static(emit, name, "an attribute's name")))


def _operator(symbol: str) -> Handler:
    apply = expressions.compare if symbol in COMPARISONS else expressions.binary
    return lambda emit, left, right, /: apply(emit, symbol, left, right)


HANDLERS: dict[object, Handler] = {
    len: _len,
    range: _range,
    enumerate: _enumerate,
    zip: _zip,
    reversed: lambda emit, iterable, /: Reversed(_backwards(emit, iterable)),
    tuple: _tuple,
    map: _map,
    sum: _sum,
    functools.reduce: _reduce,
    all: lambda emit, iterable, /: Scalar(BOOL, emit.negate(_any_is(emit, False, iterable))),
    any: lambda emit, iterable, /: Scalar(BOOL, _any_is(emit, True, iterable)),
    min: functools.partial(extreme, "min"),
    max: functools.partial(extreme, "max"),
    abs: absolute,
    int: _int,
    float: _float,
    complex: _complex,
    bool: lambda emit, value=False, /: known(Scalar(BOOL, truth(emit, value))),
    round: _round,
    pow: _operator("**"),
    divmod: lambda emit, a, b, /: tuple(expressions.binary(emit, symbol, a, b) for symbol in ("//", "%")),
    isinstance: _isinstance,
    type: _type,
    getattr: _getattr,
    typing.cast: lambda emit, type, value, /: value,
    complex.conjugate: conjugate,
    int.bit_count: bit_count,
    int.bit_length: _bit_length,
    np.generic.item: _item,
    np.ndarray.fill: _fill,
    operator.neg: lambda emit, value, /: expressions.unary(emit, "-", value),
    operator.invert: lambda emit, value, /: expressions.unary(emit, "~", value),
    operator.pos: lambda emit, value, /: expressions.unary(emit, "+", value),
    operator.not_: lambda emit, value, /: Scalar(BOOL, emit.negate(truth(emit, value))),
    operator.abs: absolute,
    **{entry.fold: _operator(symbol) for symbol, entry in OPERATORS.items()},
    **{function: _operator(symbol) for symbol, function in COMPARISONS.items()},
}
