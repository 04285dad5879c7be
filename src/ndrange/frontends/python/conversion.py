"""Turns numbers of one type into another, and values into the forms that other code needs."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ndrange.errors import CompileError
from ndrange.frontends.python.arguments import is_supported
from ndrange.frontends.python.emitter import Emitter
from ndrange.frontends.python.promotion import FLOAT32, INDEX, NUMPY_BOOL, UINT64, NumberType
from ndrange.frontends.python.values import Array, Scalar, describe, is_static, known, type_of
from ndrange.ir import FALSE, I16, I32, I64, TRUE, Const, Value, const, ops


def number(emit: Emitter, value: Any) -> NumberType:
    """The type of what must be a number."""
    type = type_of(value)
    if type is None:
        hint = "a kernel works on one element at a time; index the array" if isinstance(value, Array) else ""
        raise emit.error(f"expected a number, not {describe(value)}", hint)
    return type


def scalar(emit: Emitter, value: Any) -> Scalar:
    return value if isinstance(value, Scalar) else convert(emit, value, number(emit, value))


def convert(emit: Emitter, value: Any, target: NumberType, *, wrap: bool = False) -> Scalar:
    """Convert as `astype` does. A Python integer that does not fit is an error, as in NumPy, unless `wrap` is set."""
    source = number(emit, value)
    if source.kind == "c" and target.kind not in "cb":
        raise emit.error(f"cannot convert {source} to {target}", "take its `.real`, `.imag` or `abs()`")
    if not isinstance(value, Scalar):
        if isinstance(value, int):
            return _from_integer(emit, value, target, wrap)
        numbers = (value.real, value.imag) if source.kind == "c" else (value,)
        value = Scalar(source, *(const(source.held, part) for part in numbers))
    assert isinstance(value, Scalar)
    if source is target:
        return value
    if target.kind == "b":
        tests = [_is_nonzero(emit, part) for part in value.parts]
        return Scalar(target, functools.reduce(lambda a, b: emit.op(ops.OR, a, b), tests))
    parts = [_convert_part(emit, part, source, target) for part in value.parts]
    if target.kind == "c" and len(parts) == 1:
        parts.append(Const(target.held, 0))
    return Scalar(target, *parts)


def _from_integer(emit: Emitter, value: int, target: NumberType, wrap: bool) -> Scalar:
    if target.kind == "b":
        return Scalar(target, TRUE if value else FALSE)
    if not target.is_integer:
        try:
            return convert(emit, float(value), target)
        except OverflowError:
            raise emit.error(f"this integer is too large for {target}") from None
    low, high = target.limits
    if not (low <= value <= high or wrap or emit.dialect.trusted):
        text = str(value) if value.bit_length() <= 128 else "this integer"
        if target.held is I64 and target.signed:
            emit.defer(f"{text} does not fit in 64 signed bits", "for unsigned arithmetic, use np.uint64")
        else:
            emit.defer(f"{text} does not fit in {target}", f"use a type that holds it in place of {target}")
    return Scalar(target, Const(target.held, value))


def _is_nonzero(emit: Emitter, value: Value) -> Value:
    if value.type.bits == 1:
        return value
    return emit.op(ops.FNE if value.type.kind == "float" else ops.NE, value, Const(value.type, 0))


def _convert_part(emit: Emitter, value: Value, source: NumberType, target: NumberType) -> Value:
    held = target.held
    if value.type.kind == "int":
        if held.kind == "int":
            return emit.resize(value, held, signed=source.signed)
        if source.kind == "b":
            return emit.op(ops.SELECT, value, const(held, 1), const(held, 0))
        return emit.op(ops.SITOFP if source.signed else ops.UITOFP, value, type=held)
    if held.kind == "float":
        return value if value.type is held else emit.op(ops.FCONVERT, value, type=held)
    # Going through a wider signed integer wraps what is a little out of range, as NumPy does on x86-64.
    truncated = emit.op(ops.FPTOSI, value, type=I32 if held.bits < 32 or (held is I32 and target.signed) else I64)
    if target is UINT64:
        negative = emit.op(ops.FLT, value, Const(value.type, 0))
        return emit.op(ops.SELECT, negative, truncated, emit.op(ops.FPTOUI, value, type=I64))
    return emit.resize(truncated, held, signed=True)


def from_bfloat16(emit: Emitter, bits: Value) -> Scalar:
    """A bfloat16 is the upper half of a float32, and a kernel computes with it as one."""
    word = emit.op(ops.SHL, emit.resize(bits, I32, signed=False), Const(I32, 16))
    return Scalar(FLOAT32, emit.op(ops.BITCAST, word, type=FLOAT32.held))


def to_bfloat16(emit: Emitter, value: Any) -> Value:
    """The bits of the nearest bfloat16, ties to even. NaN is set apart, since rounding could carry out of it."""
    single, half = convert(emit, value, FLOAT32).value, Const(I32, 16)
    word = emit.op(ops.BITCAST, single, type=I32)
    bias = emit.op(ops.ADD, emit.op(ops.AND, emit.op(ops.LSHR, word, half), Const(I32, 1)), Const(I32, 0x7FFF))
    quiet = emit.op(ops.OR, word, Const(I32, 1 << 22))
    rounded = emit.op(ops.SELECT, emit.op(ops.FNE, single, single), quiet, emit.op(ops.ADD, word, bias))
    return emit.resize(emit.op(ops.LSHR, rounded, half), I16, signed=False)


def cannot_meet(emit: Emitter, verb: str, first: NumberType, second: NumberType) -> CompileError:
    return emit.error(f"cannot {verb} {first} and {second}", "convert one side with np.uint64() or np.int64()")


def common_type(emit: Emitter, values: Sequence[Any], verb: str = "combine") -> NumberType:
    result, *others = (number(emit, value) for value in values)
    for other in others:
        if (joined := emit.dialect.promotion.common(result, other)) is None:
            raise cannot_meet(emit, verb, result, other)
        result = joined
    return result


def truth(emit: Emitter, value: Any) -> Value:
    """`bool(value)`, as an `i1`."""
    if type_of(value) is not None:
        return convert(emit, value, NUMPY_BOOL).value
    if not isinstance(value, tuple | str | None) and not callable(value):
        hint = "test an element, or its `len()`" if isinstance(value, Array) else ""
        raise emit.error(f"{describe(value)} is neither true nor false in a kernel", hint)
    return TRUE if value else FALSE


def integer(emit: Emitter, value: Any, role: str) -> Value:
    """An integer as an `i64`. A `uint64` keeps its bits."""
    type = type_of(value)
    if type is None or not type.is_integer:
        hint = "use `//` or `int()`; a variable is a float if anything assigned to it is"
        raise emit.error(f"{role} must be an integer, not {describe(value)}", hint if type and type.kind == "f" else "")
    return convert(emit, value, INDEX).value


def static(emit: Emitter, value: Any, role: str) -> Any:
    """What must be known at compile time."""
    value = known(value)
    if not is_static(value):
        raise emit.error(
            f"{role} must be known at compile time", "use a constant, or annotate the parameter `nd.Const`"
        )
    return value


def dtype_from(emit: Emitter, value: Any) -> np.dtype[Any]:
    value = static(emit, value, "a dtype")
    try:
        dtype: np.dtype[Any] = np.dtype(value)
    except (TypeError, ValueError):
        raise emit.error(f"expected a dtype, not {describe(value)}", "write, for example, np.float32") from None
    if not is_supported(dtype):
        raise emit.error(f"a kernel cannot use dtype {dtype}")
    return dtype
