"""Chooses among a function's declared signatures, and gives launch arguments their Numba types."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ndrange.compat.cuda import type_system as types
from ndrange.frontends.python.arguments import ArgumentType, ArrayType, ScalarType, TupleType, WeakType
from ndrange.runtime.layout import make_layout

_EXACT, _SAFE, _UNSAFE, _IMPOSSIBLE = 0, 1, 1 << 10, 1 << 20
_WEAK = {"bool": types.boolean, "int": types.int64, "float": types.float64, "complex": types.complex128}
_SAMPLE_EXTENT = 8


def choose_signature(name: str, declared: Sequence[types.Signature], given: Sequence[types.Type]) -> types.Signature:
    """The one that needs the fewest and safest conversions."""
    actual = types.Tuple(tuple(given))
    best = min(declared, key=lambda signature: _cost(actual, types.Tuple(signature.args)))
    if _cost(actual, types.Tuple(best.args)) >= _IMPOSSIBLE:
        choices = " or ".join(f"({', '.join(map(repr, signature.args))})" for signature in declared)
        raise TypeError(f"No matching definition: `{name}` takes {choices}, not ({', '.join(map(repr, given))})")
    return best


def _cost(given: types.Type, wanted: types.Type) -> int:
    """A layout is never an obstacle, since code is made for the strides that an array really has."""
    if given == wanted:
        return _EXACT
    if isinstance(given, types.Tuple) and isinstance(wanted, types.Tuple) and len(given.types) == len(wanted.types):
        return sum(map(_cost, given.types, wanted.types))
    if isinstance(given, types.Array) and isinstance(wanted, types.Array) and given.ndim == wanted.ndim:
        first, second = given.dtype.dtype, wanted.dtype.dtype
        differ_in_sign = {first.kind, second.kind} == set("iu") and first.itemsize == second.itemsize
        return _EXACT if first == second else _UNSAFE if differ_in_sign else _IMPOSSIBLE
    if isinstance(given, types.Element) and isinstance(wanted, types.CPointer) and given.dtype.kind in "iu":
        return _UNSAFE
    if not (isinstance(given, types.Element) and isinstance(wanted, types.Element)):
        return _IMPOSSIBLE
    kinds = given.dtype.kind, wanted.dtype.kind
    if "V" in kinds or (kinds[0] == "c" and kinds[1] != "c"):
        return _IMPOSSIBLE
    return (_SAFE if np.can_cast(given.dtype, wanted.dtype) else _UNSAFE) + (kinds[0] != kinds[1])


def numba_type(argument: ArgumentType) -> types.Type:
    if isinstance(argument, ArrayType):
        element = types.from_dtype(argument.dtype)
        if argument.rank == 0 and argument.dtype.names:
            return element
        return types.Array(element, argument.rank, "C" if argument.layout == "contiguous" else "A")
    if isinstance(argument, ScalarType):
        return types.from_dtype(argument.dtype)
    if isinstance(argument, WeakType):
        return _WEAK[argument.kind]
    if isinstance(argument, TupleType):
        return types.Tuple(tuple(map(numba_type, argument.items)))
    return types.none if argument.value is None else types.Constant(argument)


def sample(type: types.Type) -> Any:
    """An argument of that type, to compile for. An array has no memory behind it."""
    if isinstance(type, types.Array):
        whole = make_layout(0, (2 * _SAMPLE_EXTENT,) * type.ndim, type.dtype.dtype)
        return whole if type.layout == "C" or not type.ndim else whole[..., ::2]
    if isinstance(type, types.Element):
        return make_layout(0, (), type.dtype) if type.dtype.names else type.dtype.type(1)
    if isinstance(type, types.Tuple):
        return tuple(map(sample, type.types))
    if isinstance(type, types.Constant):
        return type.key and type.key.value
    return 0
