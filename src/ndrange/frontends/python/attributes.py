"""The attributes of arrays, records and numbers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ndrange.frontends.python import memory
from ndrange.frontends.python.arguments import ABSENT
from ndrange.frontends.python.conversion import scalar
from ndrange.frontends.python.emitter import Emitter
from ndrange.frontends.python.operators import binary
from ndrange.frontends.python.promotion import INDEX
from ndrange.frontends.python.values import Array, Memory, Method, Record, Scalar, Symbolic, describe, type_of
from ndrange.ir import I64, Const, ops

_OF_ARRAYS: dict[str, Callable[[Emitter, Array], Any]] = {
    "shape": lambda emit, array: tuple(Scalar(INDEX, extent) for extent in array.shape),
    "strides": lambda emit, array: tuple(Scalar(INDEX, stride) for stride in array.strides),
    "ndim": lambda emit, array: len(array.shape),
    "size": memory.element_count,
    "itemsize": lambda emit, array: array.dtype.itemsize,
    "nbytes": lambda emit, array: binary(emit, "*", memory.element_count(emit, array), array.dtype.itemsize),
    "T": lambda emit, array: replace(array, shape=array.shape[::-1], strides=array.strides[::-1]),
}
_METHODS_OF_NUMBERS = {
    "conjugate": complex.conjugate,
    "conj": complex.conjugate,
    "astype": np.generic.astype,
    "view": np.generic.view,
    "item": np.generic.item,
    "bit_length": int.bit_length,
    "bit_count": int.bit_count,
}


def has_field(value: Any, name: str) -> bool:
    return isinstance(value, Record | Array) and name in (value.dtype.names or ())


def attribute(emit: Emitter, value: Any, name: str) -> Any:
    if isinstance(value, Memory):
        result = _of_memory(emit, value, name)
    elif type_of(value) is not None:
        result = _of_number(emit, value, name)
    elif isinstance(value, tuple) and name in getattr(value, "_fields", ()):
        result = getattr(value, name)
    else:
        result = ABSENT if isinstance(value, Symbolic) else emit.captures.attribute(value, name)
    if result is ABSENT:
        owner = f"module `{value.__name__}`" if isinstance(value, type(np)) else describe(value)
        hint = f"its fields are {', '.join(value.dtype.names or ())}" if isinstance(value, Record) else ""
        raise emit.error(f"{owner} has no attribute `{name}`{' in a kernel' * isinstance(value, Array)}", hint)
    return result


def _of_memory(emit: Emitter, value: Memory, name: str) -> Any:
    if isinstance(value, Array) and name in _OF_ARRAYS:
        return _OF_ARRAYS[name](emit, value)
    if name == "dtype":
        return value.dtype
    if has_field(value, name):
        return memory.load(emit, memory.field(emit, value, name))
    if isinstance(value, Array) and name[0] != "_" and (member := vars(np.ndarray).get(name)) in emit.dialect.handlers:
        return Method(member, value) if callable(member) else emit.dialect.handlers[member](emit, value)
    if isinstance(value, Array) and value.dtype.kind == "c" and name in ("real", "imag"):
        part = np.dtype(f"f{value.dtype.itemsize // 2}")
        address = emit.op(ops.PTR_ADD, value.address, Const(I64, part.itemsize * (name == "imag")))
        return replace(value, dtype=part, address=address, align=min(value.align, part.itemsize))
    return ABSENT


def _of_number(emit: Emitter, value: Any, name: str) -> Any:
    if name in _METHODS_OF_NUMBERS:
        return Method(_METHODS_OF_NUMBERS[name], value)
    if not isinstance(value, Scalar):
        return getattr(value, name, ABSENT)
    number = scalar(emit, value)
    if name in ("real", "imag"):
        imag = number.imag or Const(number.type.held, 0)
        return Scalar(number.type.real, number.value if name == "real" else imag)
    if number.type.weak:
        return ABSENT
    return {"dtype": number.type.dtype, "itemsize": number.type.dtype.itemsize}.get(name, ABSENT)
