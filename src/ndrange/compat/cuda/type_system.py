"""Numba's names for types and signatures. `adopt` takes Numba's own objects to these, without importing Numba."""

from __future__ import annotations

import builtins
from dataclasses import dataclass, field
from typing import Any

import numpy as np


class Type:
    """Calling a type with types makes a signature that returns it."""

    def __call__(self, *arguments: Any) -> Any:
        return Signature(self, tuple(map(adopt, arguments)))


@dataclass(frozen=True, repr=False)
class Element(Type):
    """A number or a record. NumPy takes one wherever it takes a dtype."""

    dtype: np.dtype[Any]

    def __call__(self, *arguments: Any) -> Any:
        if all(map(is_type, arguments)):
            return super().__call__(*arguments)
        return np.asarray(*arguments).astype(self.dtype)[()]

    def __getitem__(self, axes: Any) -> Array:
        axes = axes if isinstance(axes, tuple) else (axes,)
        return Array(self, len(axes), "C" if axes[-1].step == 1 else "F" if axes[0].step == 1 else "A")

    @property
    def bitwidth(self) -> int:
        return 8 * self.dtype.itemsize

    def __repr__(self) -> str:
        return f"Record({self.dtype})" if self.dtype.names else self.dtype.name


@dataclass(frozen=True, repr=False)
class Array(Type):
    dtype: Element
    ndim: int
    layout: str
    readonly: builtins.bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", adopt(self.dtype))

    def __repr__(self) -> str:
        return f"array({self.dtype}, {self.ndim}d, {self.layout})"


@dataclass(frozen=True)
class CPointer(Type):
    """An address, passed as an integer. Its indices cannot be checked."""

    dtype: Element

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", adopt(self.dtype))


@dataclass(frozen=True)
class Tuple(Type):
    types: tuple[Type, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "types", tuple(map(adopt, self.types)))


def UniTuple(dtype: Any, count: int) -> Tuple:
    return Tuple((dtype,) * count)


@dataclass(frozen=True, repr=False)
class Constant(Type):
    """That of an argument that is compiled in, such as None or a function."""

    key: Any

    def __repr__(self) -> str:
        return "none" if self.key is None else "constant"


@dataclass(frozen=True)
class Signature:
    """`return_type` is None if it is not declared."""

    return_type: Type | None
    args: tuple[Type, ...]

    def __repr__(self) -> str:
        return f"({', '.join(map(repr, self.args))}) -> {self.return_type}"


def from_dtype(dtype: Any) -> Element:
    """The type of the elements of an array with that dtype."""
    given = np.dtype(dtype)
    return Element(np.dtype((np.void, given)) if given.names else given)


def as_dtype(value: Any) -> np.dtype[Any]:
    """Takes Numba's types as well as all that NumPy takes."""
    value = adopt(value) if is_type(value) else value
    dtype: np.dtype[Any] = np.dtype(value)
    return dtype


def is_type(value: Any) -> builtins.bool:
    return isinstance(value, Type) or "Type" in _numba_classes(value)


def _numba_classes(value: Any) -> set[str]:
    return {cls.__name__ for cls in type(value).__mro__ if cls.__module__.partition(".")[0] == "numba"}


def adopt(value: Any) -> Type:
    """One of our types, for one of ours or of Numba's."""
    if isinstance(value, Type):
        return value
    classes = _numba_classes(value)
    if classes & {"Number", "Boolean"}:
        return from_dtype(value.name)
    if "Record" in classes:
        return from_dtype(value.dtype)
    if "Array" in classes:
        return Array(value.dtype, value.ndim, value.layout)
    if "CPointer" in classes:
        return CPointer(value.dtype)
    if "BaseTuple" in classes:
        return Tuple(value.types)
    if "NoneType" in classes:
        return none
    raise TypeError(f"expected the type of a number, a record, an array, a pointer or a tuple, not {value!r}")


def read_signature(value: Any) -> Signature:
    """From text such as `void(f4[:], i8)`, a signature, or a tuple of argument types."""
    if isinstance(value, str):
        try:
            value = eval(value, {"__builtins__": {}}, {name: globals()[name] for name in __all__})
        except (NameError, SyntaxError) as error:
            raise TypeError(f"{value!r} is not a signature: {error}") from None
    if isinstance(value, tuple):
        return Signature(None, tuple(map(adopt, value)))
    if not hasattr(value, "return_type"):
        raise TypeError(f"expected a function or a signature, not {value!r}")
    return Signature(None if value.return_type is None else adopt(value.return_type), tuple(map(adopt, value.args)))


void = none = Constant(None)
boolean = bool_ = bool = b1 = from_dtype(np.bool_)
int8 = char = i1 = from_dtype(np.int8)
int16 = short = i2 = from_dtype(np.int16)
int32 = intc = i4 = from_dtype(np.int32)
int64 = intp = int_ = long_ = longlong = ssize_t = i8 = from_dtype(np.int64)
uint8 = byte = uchar = u1 = from_dtype(np.uint8)
uint16 = ushort = u2 = from_dtype(np.uint16)
uint32 = uintc = u4 = from_dtype(np.uint32)
uint64 = uintp = uint = ulong = ulonglong = size_t = u8 = from_dtype(np.uint64)
float16 = f2 = from_dtype(np.float16)
float32 = f4 = from_dtype(np.float32)
float64 = double = f8 = from_dtype(np.float64)
complex64 = c8 = from_dtype(np.complex64)
complex128 = c16 = from_dtype(np.complex128)

__all__ = [
    "Array", "CPointer", "Tuple", "UniTuple", "b1", "bool", "bool_", "boolean", "byte", "c8", "c16", "char",
    "complex64", "complex128", "double", "f2", "f4", "f8", "float16", "float32", "float64", "i1", "i2", "i4", "i8",
    "int8", "int16", "int32", "int64", "int_", "intc", "intp", "long_", "longlong", "none", "short", "size_t",
    "ssize_t", "u1", "u2", "u4", "u8", "uchar", "uint", "uint8", "uint16", "uint32", "uint64", "uintc", "uintp",
    "ulong", "ulonglong", "ushort", "void",
]  # fmt: skip
