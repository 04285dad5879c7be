"""What a user may say about a build: specialisation constants and kernels' properties, and how the build went."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ndrange.compiler.cached import Unit, specializable_constants
from ndrange.ir import Signature
from ndrange.runtime.c_values import encode
from ndrange.runtime.geometry import pad, read_size
from ndrange.runtime.options import read_count

Properties = Mapping[str, Mapping[str, Any]]  # by kernel

_PROPERTIES = ("required_local_size", "max_local_size", "sub_group_size")


@dataclass(frozen=True, slots=True)
class BuildInfo:
    """How far a program has come on one device: `compiled` is translated, and `built` has the device's code too."""

    status: Literal["none", "compiled", "built", "error"]
    log: str
    options: str


def encode_constants(il: bytes, values: Mapping[int, Any] | None) -> dict[int, bytes]:
    """The bytes of each specialisation constant that is given a value."""
    if values is not None and not isinstance(values, Mapping):
        raise TypeError(f"`spec_constants` maps ids to values, and is not a `{type(values).__name__}`")
    dtypes, encoded = specializable_constants(il) if values else {}, {}
    for number, value in (values or {}).items():
        if read_count(number, "spec_constants") not in dtypes:
            known = ", ".join(map(str, sorted(dtypes))) or "none"
            raise ValueError(f"the module has no specialisation constant with id {number}; it has {known}")
        dtype = np.dtype(dtypes[number])
        try:
            if isinstance(value, np.generic) and value.itemsize != dtype.itemsize:
                raise ValueError(f"expected a size of {dtype.itemsize} bytes, and a {value.dtype} has {value.itemsize}")
            encoded[int(number)] = encode(value, dtype, signless=True)
        except (TypeError, ValueError) as error:
            raise type(error)(f"specialisation constant {number} ({dtype}): {error}") from None
    return encoded


def read_properties(properties: Properties | None) -> Properties:
    """A checked copy."""
    if properties is None:
        return {}
    if not isinstance(properties, Mapping) or not all(isinstance(each, Mapping) for each in properties.values()):
        raise TypeError('`properties` maps names of kernels to dictionaries, as in {"k": {"sub_group_size": 8}}')
    return {kernel: {name: _read(name, given[name]) for name in given} for kernel, given in properties.items()}


def _read(name: str, value: Any) -> Any:
    if name not in _PROPERTIES:
        raise ValueError(f"unknown property {name!r}; the properties are {', '.join(_PROPERTIES)}")
    numbers = read_size(value, name) if name == "required_local_size" else (read_count(value, name),)
    if not numbers or 0 in numbers:
        raise ValueError(f"`{name}` must be positive, not {value}")
    return pad(numbers) if name == "required_local_size" else numbers[0]


def with_properties(unit: Unit, properties: Properties) -> Unit:
    if not properties:
        return unit
    module = unit.copy_module()
    for name, given in properties.items():
        if name not in unit.kernels:
            raise ValueError(f"`properties` names {name!r}, but the kernels are {', '.join(unit.kernels) or 'none'}")
        module.functions[name].signature = _tightened(name, unit.kernels[name].signature, given)
    return Unit(module, unit.source)


def _tightened(kernel: str, signature: Signature, given: Mapping[str, Any]) -> Signature:
    for name, value in given.items():
        if (declared := getattr(signature, name)) not in (None, value):
            raise ValueError(f"`{kernel}` declares `{name}` as {declared}, so it cannot be {value}")
    signature = replace(signature, **given)
    if signature.max_local_size and math.prod(signature.required_local_size or ()) > signature.max_local_size:
        raise ValueError(f"`{kernel}` would require groups of more than its `max_local_size`")
    return signature
