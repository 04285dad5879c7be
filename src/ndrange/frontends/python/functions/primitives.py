"""The names of `ndrange.language.primitives`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ndrange.frontends.python import memory
from ndrange.frontends.python.arguments import natural_alignment
from ndrange.frontends.python.conversion import convert, dtype_from, integer, number, scalar, static
from ndrange.frontends.python.dialect import Handler
from ndrange.frontends.python.emitter import Emitter
from ndrange.frontends.python.functions.ufuncs import scalar_type_of, view
from ndrange.frontends.python.promotion import BOOL, NUMPY_BOOL, UINT64, NumberType, number_type
from ndrange.frontends.python.values import Memory, Pointer, Record, Scalar, describe
from ndrange.ir import I1, I64, POINTER, VOID, Const, Op, Type, Value, ops
from ndrange.ir.builder import GENERIC_OPERANDS
from ndrange.ir.types import TYPES
from ndrange.language import primitives

_BYTE = np.dtype(np.uint8)
_POINTER_RESULTS = ("pointer", *(type.name for type in POINTER.values()))


def _op(emit: Emitter, name: Any, /, *operands: Any, dtype: Any = None, **attributes: Any) -> Any:
    op = ops.OPS.get(static(emit, name, "the operation"))
    if op is None or op.edges is not None:
        raise emit.error(f"there is no operation `{name}`")
    words = [word for word in op.operands if word != "..."]
    if len(operands) < len(words) or (len(operands) > len(words) and "..." not in op.operands):
        raise emit.error(f"`{name}` takes {len(words)} operands, not {len(operands)}")
    attrs = {key: _attribute(emit, value) for key, value in attributes.items()}
    args, matched = _operands(emit, op, words + ["..."] * (len(operands) - len(words)), operands, dtype)
    if op is ops.PTX:
        return _inline_ptx(emit, args, dtype, attrs)
    if op.result in _POINTER_RESULTS or (op.result == "same" and isinstance(matched, Memory)):
        element = dtype_from(emit, dtype) if dtype is not None else getattr(matched, "dtype", _BYTE)
        type = (
            POINTER[attrs.pop("to", "global" if op is ops.INT_TO_PTR else "generic")]
            if op.result == "pointer"
            else None
        )
        return Pointer(element, emit.op(op, *args, type=type, **attrs), natural_alignment(element))
    if op.result == "void" or (op is ops.HOST_CALL and dtype is None):
        emit.op(op, *args, type=VOID, **attrs)
        return None
    result = _result_type(emit, op, matched, operands, dtype)
    return Scalar(result, emit.op(op, *args, type=result.held, **attrs))


def _attribute(emit: Emitter, value: Any) -> Any:
    value = static(emit, value, "an attribute")
    return value.item() if isinstance(value, np.generic) else value


def _operands(emit: Emitter, op: Op, words: list[str], operands: Sequence[Any], dtype: Any) -> tuple[list[Value], Any]:
    """The IR operands, and the type or pointer that `same` stands for."""
    lead = max((index for index, word in enumerate(words) if word in GENERIC_OPERANDS), default=None)
    linked = [index for index, word in enumerate(words) if index == lead or word == "same"]
    matched: Any = None
    if lead is not None and isinstance(operands[lead], Memory):
        matched = operands[lead]
    elif lead is not None:
        types = [number(emit, operands[index]) for index in linked]
        loose = [] if dtype is None or op.result != "same" else [scalar_type_of(emit, dtype)]
        if op in (ops.STORE, ops.ATOMIC_STORE, ops.ATOMIC_UPDATE, ops.ATOMIC_CAS) and isinstance(operands[0], Pointer):
            loose.append(number_type(operands[0].dtype))
        exact = [type for type in types if not type.weak and not type.wide]
        floating = [number_type(np.dtype(np.float64), weak=True)] * (words[lead] == "float")
        matched = (exact + loose + floating + sorted(types, key=lambda type: (type.kind != "f", type.weak)))[0]
        if any(type.held is not matched.held for type in exact):
            raise emit.error(f"the operands of `{op.name}` differ in width: {' and '.join(map(str, exact))}")
        if words[lead] in ("int", "float") and matched.held.kind != words[lead]:
            raise emit.error(f"`{op.name}` does not take {matched}")
    args = []
    for index, (word, operand) in enumerate(zip(words, operands, strict=True)):
        if isinstance(operand, Memory):
            args.append(operand.address)
        elif index in linked:
            args.append(convert(emit, operand, matched, wrap=True).value)
        elif word in TYPES:
            args.append(convert(emit, operand, _type_for(TYPES[word]), wrap=True).value)
        else:
            args.append(scalar(emit, operand).value)
    return args, matched


def _type_for(type: Type) -> NumberType:
    return NUMPY_BOOL if type is I1 else number_type(np.dtype(f"{type.kind[0]}{type.size}"))


def _result_type(emit: Emitter, op: Op, matched: Any, operands: Sequence[Any], dtype: Any) -> NumberType:
    implied = matched if op.result == "same" else _type_for(TYPES[op.result]) if op.result in TYPES else None
    if dtype is None:
        if implied is None and op in (ops.LOAD, ops.ATOMIC_LOAD) and isinstance(operands[0], Pointer):
            return number_type(operands[0].dtype)
        if implied is None:
            raise emit.error(f"`{op.name}` needs a `dtype`")
        return implied
    named = scalar_type_of(emit, dtype)
    if implied is not None and implied.held is not named.held:
        raise emit.error(f"`{op.name}` gives {implied} here, not {named}")
    return named


def _inline_ptx(emit: Emitter, args: list[Value], dtype: Any, attrs: dict[str, Any]) -> Any:
    """`dtype` is that of the result, a tuple for several, or None."""
    types = [
        scalar_type_of(emit, each) for each in (dtype if isinstance(dtype, tuple) else [dtype] * (dtype is not None))
    ]
    call = emit.op(ops.PTX, *args, returns=tuple(type.held for type in types), **attrs)
    results = [Scalar(type, emit.op(ops.RESULT, call, type=type.held, index=at)) for at, type in enumerate(types)]
    return tuple(results) if isinstance(dtype, tuple) else results[0] if results else None


def _dtype_of(emit: Emitter, value: Any) -> np.dtype[Any]:
    return value.dtype if isinstance(value, Memory) else number(emit, value).held_dtype


def _has_feature(emit: Emitter, name: Any) -> Scalar:
    return Scalar(BOOL, emit.op(ops.HAS_FEATURE, name=static(emit, name, "the feature")))


def _pointer(emit: Emitter, source: Any, dtype: Any, *, align: Any = None) -> Pointer:
    element = dtype_from(emit, dtype)
    alignment = natural_alignment(element) if align is None else int(static(emit, align, "`align`"))
    if isinstance(source, Memory):
        return Pointer(element, source.address, alignment, source.writable, source.birth)
    address = emit.builder.emit(ops.INT_TO_PTR, integer(emit, source, "an address"), type=POINTER["global"])
    return Pointer(element, address, alignment)


def _field_pointer(emit: Emitter, record: Any, name: Any) -> Pointer:
    if not isinstance(record, Record | Pointer):
        raise emit.error(f"expected a record, not {describe(record)}")
    place = memory.field(emit, record, static(emit, name, "a field's name"))
    return Pointer(place.dtype, place.address, place.align, place.writable, place.birth)


def _address(emit: Emitter, source: Any) -> Scalar:
    if not isinstance(source, Memory):
        raise emit.error(f"expected a pointer, not {describe(source)}")
    return Scalar(UINT64, emit.op(ops.PTR_TO_INT, source.address))


def _host_symbol(emit: Emitter, name: Any) -> Scalar:
    return Scalar(UINT64, emit.op(ops.HOST_SYMBOL, name=static(emit, name, "the symbol")))


def _host_call(emit: Emitter, function: Any, result: Any, *arguments: Any) -> Any:
    target = _host_symbol(emit, function) if isinstance(function, str) else function
    values = [Scalar(UINT64, Const(I64, 0)) if argument is None else argument for argument in arguments]
    return _op(emit, "host_call", target, *values, dtype=result)


HANDLERS: dict[object, Handler] = {
    primitives.op: _op,
    primitives.bitcast: view,
    primitives.dtype_of: _dtype_of,
    primitives.has_feature: _has_feature,
    primitives.pointer: _pointer,
    primitives.field_pointer: _field_pointer,
    primitives.address: _address,
    primitives.host_symbol: _host_symbol,
    primitives.host_call: _host_call,
}
