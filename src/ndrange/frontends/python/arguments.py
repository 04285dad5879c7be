"""What a Python kernel is specialised on, and what a launch must do to run the result.

The runtime calls `classify` on each argument, `translate_kernel` on the types, and packs one IR parameter per `Slot`.
A `Translation` serves a later launch if the types are equal, its `baked` values and `local_size` are the same, and all
its `captures` hold. Importing this module does not load the translator.
"""

from __future__ import annotations

import functools
import inspect
import math
import re
import time
import types as python_types
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from ndrange.ir.nodes import Module
from ndrange.ir.types import F64, FLOAT, I8, I32, I64, INT, POINTER, Type
from ndrange.language.annotations import COMPILED_IN

SMALL = 2**31 - 1
MAX_RECORD_PARTS = 512
IMPORT_TIME = time.time()  # a source file written later may no longer match its functions

Layout = Literal["contiguous", "rows", "strided"]


@dataclass(frozen=True, slots=True)
class ArrayType:
    """An array. Each field but `dtype` and `rank` is a promise, so code for a weaker type also serves a stronger one.

    `layout` is `contiguous` for C order, `rows` when only the last axis is dense, else `strided`. The stride of an axis
    of extent 1 does not matter. `alignment` divides the address and the strides, and is at most `natural_alignment`.
    `small` says that each extent and stride, the number of elements and the bytes spanned are at most `SMALL`.
    """

    dtype: np.dtype[Any]
    rank: int
    layout: Layout
    alignment: int
    writable: bool
    small: bool


@dataclass(frozen=True, slots=True)
class ScalarType:
    """A NumPy scalar: bool, integer, float, complex or structured."""

    dtype: np.dtype[Any]


@dataclass(frozen=True, slots=True)
class WeakType:
    """A Python number. An `int` fits in 64 signed bits, and in 32 if `small`."""

    kind: Literal["bool", "int", "float", "complex"]
    small: bool = False


@dataclass(frozen=True, slots=True)
class TupleType:
    """`names` holds the fields of a named tuple."""

    items: tuple[ArgumentType, ...]
    names: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, repr=False)
class ConstantType:
    """A value that is compiled in and has no slot: None, a string, a dtype, a function, or any `nd.Const` argument.

    Make one with `constant_type`. The same object is always the same constant, so a guard may test identity first.
    """

    value: Any = field(compare=False)
    key: Hashable

    def __repr__(self) -> str:
        return f"ConstantType({getattr(self.value, '__qualname__', None) or repr(self.value)})"


ArgumentType = ArrayType | ScalarType | WeakType | TupleType | ConstantType
# Gives the type of an array that is not NumPy's, by calling `array_type`, or None for anything else.
ForeignArrays = Callable[[Any], ArrayType | None]


@dataclass(frozen=True, slots=True)
class Slot:
    """What one IR parameter holds. It is taken from `arguments[path[0]][path[1]]...`; only tuples make a path longer.

    | `part` | holds |
    | --- | --- |
    | `data` | the address of an array's first element |
    | `extent`, `stride` | that of axis `index`; strides are in bytes |
    | `bytes` | the `type.size` bytes at offset `index` of a NumPy scalar |
    | `bool`, `int`, `float` | a Python number |
    | `real`, `imag` | that part of a Python complex |
    """

    path: tuple[int, ...]
    part: Literal["data", "extent", "stride", "bytes", "bool", "int", "float", "real", "imag"]
    type: Type
    index: int = 0

    def source(self, arguments: Sequence[Any]) -> Any:
        """The array or number that the slot is taken from."""
        value: Any = arguments
        for position in self.path:
            value = value[position]
        return value

    def read(self, arguments: Sequence[Any]) -> int | float:
        """The number in any slot but `data`; for `bytes`, its bits. Arrays need `shape` and `strides` in bytes."""
        value = self.source(arguments)
        if self.part in ("extent", "stride"):
            return int((value.shape if self.part == "extent" else value.strides)[self.index])
        if self.part == "bytes":
            return int.from_bytes(value.tobytes()[self.index : self.index + self.type.size], "little")
        number: int | float = value.imag if self.part == "imag" else value.real
        return number


class _Absent:
    def __repr__(self) -> str:
        return "ABSENT"


ABSENT = _Absent()


@dataclass(frozen=True, slots=True, eq=False)
class Capture:
    """Something outside the kernel that was compiled in. If what `kind` finds *is* `value`, it has not changed.

    | `kind` | finds |
    | --- | --- |
    | `entry` | `holder[key]` in a plain `dict`, such as a module's globals; `ABSENT` if there is no such key |
    | `cell` | `holder.cell_contents` |
    | `attribute` | `getattr(holder, key)` |
    | `items` | the items of the list `holder`, each to be compared with its place in the tuple `value` |
    """

    kind: Literal["entry", "cell", "attribute", "items"]
    holder: Any
    key: Any
    value: Any

    def holds(self) -> bool:
        """Whether the compiled code is still right. An equal number or tuple will do, though it is another object."""
        if self.kind == "entry":
            found = self.holder.get(self.key, ABSENT)
        elif self.kind == "cell":
            found = cell_contents(self.holder)
        else:
            found = getattr(self.holder, self.key, ABSENT) if self.kind == "attribute" else tuple(self.holder)
        return found is self.value or _constant_key(found, depth=0) == _constant_key(self.value, depth=0)


@dataclass(frozen=True, slots=True)
class Options:
    """The options of `@nd.kernel`."""

    sub_group_size: int | None = None
    fast_math: bool = False
    check_bounds: bool = True


@dataclass(frozen=True, slots=True, eq=False)
class Translation:
    """A Python kernel as IR, with built-ins left as calls by name.

    `arrays` are the arrays that the kernel captured. They count as further arguments after the caller's, so slots
    refer to `(*arguments, *arrays)`, and they must still have `array_types` at each launch.
    `baked` pairs each slot whose number was compiled in with what `Slot.read` gave; such a slot is still passed.
    `local_size` is None unless it was compiled in.
    """

    module: Module
    name: str
    slots: tuple[Slot, ...]
    captures: tuple[Capture, ...] = ()
    arrays: tuple[Any, ...] = ()
    array_types: tuple[ArrayType, ...] = ()
    baked: tuple[tuple[Slot, int | float], ...] = ()
    local_size: tuple[int, int, int] | None = None


def classify(value: Any, foreign: ForeignArrays | None = None) -> ArgumentType:
    """The type of an argument. Raises `TypeError` or `ValueError`, with the reason, if a kernel cannot take it."""
    if isinstance(value, np.ndarray):
        if hasattr(value, "mask"):
            raise TypeError("a kernel cannot take a masked array; pass its `.data` and `.mask`")
        return array_type(value.dtype, value.shape, value.strides, value.ctypes.data, value.flags.writeable)
    if isinstance(value, np.generic) and not isinstance(value, str):
        _check_dtype(value.dtype)
        if value.dtype.names and sum(1 for _ in scalar_parts(value.dtype)) > MAX_RECORD_PARTS:
            raise ValueError(f"a structured scalar can hold at most {MAX_RECORD_PARTS} numbers; pass an array")
        return ScalarType(value.dtype)
    if isinstance(value, bool):
        return WeakType("bool")
    if isinstance(value, int):
        if not -(2**63) <= value < 2**63:
            raise ValueError(f"{value} does not fit in a signed 64-bit integer; pass a NumPy type that holds it")
        return WeakType("int", -SMALL - 1 <= value <= SMALL)
    if isinstance(value, float | complex):
        return WeakType("float" if isinstance(value, float) else "complex")
    if isinstance(value, tuple):
        return TupleType(tuple(classify(item, foreign) for item in value), getattr(value, "_fields", ()))
    if foreign is not None and (array := foreign(value)) is not None:
        return array
    if value is None or isinstance(value, str | np.dtype) or callable(value):
        return constant_type(value)
    advice = "; pass an array or a tuple" if isinstance(value, list) else ""
    raise TypeError(f"a kernel cannot take a `{type(value).__name__}`{advice}")


def array_type(
    dtype: np.dtype[Any], shape: Sequence[int], strides: Sequence[int], address: int, writable: bool
) -> ArrayType:
    """The strongest type of an array whose `strides` are in bytes."""
    _check_dtype(dtype)
    axes = [(extent, stride) for extent, stride in zip(shape, strides, strict=True) if extent > 1]
    layout: Layout = "contiguous"
    dense, address_bits = dtype.itemsize, address | natural_alignment(dtype)
    for extent, stride in reversed(axes):
        if stride != dense and 0 not in shape:
            layout = "rows" if shape[-1] == 1 or strides[-1] == dtype.itemsize else "strided"
        dense *= extent
        address_bits |= stride
    span = dtype.itemsize + sum((extent - 1) * abs(stride) for extent, stride in axes)
    small = max(span, math.prod(shape), *shape, *map(abs, strides)) <= SMALL
    return ArrayType(dtype, len(shape), layout, address_bits & -address_bits, writable, small)


def constant_type(value: Any) -> ConstantType:
    """The type of an argument that is compiled in. Two closures of one definition over equal values are equal."""
    if isinstance(value, np.ndarray | np.void | list | dict | set | bytearray):
        raise TypeError(f"a `{type(value).__name__}` can change, so it cannot be compiled in; pass a tuple")
    return ConstantType(value, _constant_key(value, depth=3))


def constant_parameters(function: Callable[..., Any]) -> frozenset[str]:
    """The names of the parameters annotated `nd.Const`, whose arguments take `constant_type` and not `classify`."""

    def is_constant(annotation: Any) -> bool:
        if isinstance(annotation, str):
            return re.fullmatch(r"""['"]?(\w+\.)*Const(\[.*\])?['"]?""", annotation) is not None
        return any(mark is COMPILED_IN for mark in getattr(annotation, "__metadata__", ()))

    return frozenset(name for name, annotation in inspect.get_annotations(function).items() if is_constant(annotation))


def slots_of(type: ArgumentType, path: tuple[int, ...]) -> Iterator[Slot]:
    """The slots of one argument, in the order of the IR's parameters."""
    if isinstance(type, ArrayType):
        width = I32 if type.small else I64
        strides = {"contiguous": 0, "rows": type.rank - 1, "strided": type.rank}[type.layout]
        yield Slot(path, "data", POINTER["global"])
        yield from (Slot(path, "extent", width, axis) for axis in range(type.rank))
        yield from (Slot(path, "stride", width, axis) for axis in range(strides))
    elif isinstance(type, ScalarType):
        yield from (Slot(path, "bytes", part, offset) for offset, part in scalar_parts(type.dtype))
    elif isinstance(type, TupleType):
        for position, item in enumerate(type.items):
            yield from slots_of(item, (*path, position))
    elif isinstance(type, WeakType):
        if type.kind == "complex":
            yield from (Slot(path, "real", F64), Slot(path, "imag", F64))
        else:
            yield Slot(path, type.kind, {"bool": I8, "int": I32 if type.small else I64, "float": F64}[type.kind])


def scalar_parts(dtype: np.dtype[Any], offset: int = 0) -> Iterator[tuple[int, Type]]:
    """The offset and the type in memory of each real number in a `dtype`."""
    if dtype.subdtype is not None:
        for position in range(math.prod(dtype.shape)):
            yield from scalar_parts(dtype.base, offset + position * dtype.base.itemsize)
    elif dtype.fields is not None:
        for name in dtype.names or ():
            yield from scalar_parts(dtype.fields[name][0], offset + dtype.fields[name][1])
    elif dtype.kind == "c":
        yield from ((offset + start, FLOAT[4 * dtype.itemsize]) for start in (0, dtype.itemsize // 2))
    else:
        yield offset, (FLOAT if dtype.kind == "f" else INT)[8 * dtype.itemsize]


def natural_alignment(dtype: np.dtype[Any]) -> int:
    """The size of the widest real number in a `dtype`, whether or not it is packed."""
    base = dtype.base
    if base.names is not None:
        return max((natural_alignment(base[name]) for name in base.names), default=1)
    return base.itemsize // 2 if base.kind == "c" else base.itemsize


def is_supported(dtype: np.dtype[Any]) -> bool:
    base = dtype.base
    if base.names is not None:
        return all(is_supported(base[name]) for name in base.names)
    return base.isnative and (base.char in "?bBhHiIlLqQefdFD" or is_bfloat16(base))


def is_bfloat16(dtype: np.dtype[Any]) -> bool:
    """NumPy has none of its own; this is the one that `ml_dtypes` registers."""
    return dtype.type.__name__ == "bfloat16"


def cell_contents(cell: python_types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return ABSENT


def _check_dtype(dtype: np.dtype[Any]) -> None:
    if not is_supported(dtype):
        raise TypeError(
            f"a kernel cannot use dtype {dtype}; it takes bool, integers, float16/32/64, bfloat16, complex64/128 and"
            " structures of them, in native byte order"
        )


def _constant_key(value: Any, depth: int) -> Hashable:
    """Equal only for values that compile alike: not for 1 and 1.0, nor for 0.0 and -0.0."""
    if isinstance(value, int | float | complex | str | np.number | np.bool_):
        return _Identity(type(value)), repr(value)
    if isinstance(value, np.dtype):
        return np.dtype, value
    if isinstance(value, tuple):
        return type(value), *(_constant_key(item, depth) for item in value)
    if isinstance(value, python_types.FunctionType) and depth:
        cells = tuple(cell_contents(cell) for cell in value.__closure__ or ())
        state = (cells, value.__defaults__, tuple((value.__kwdefaults__ or {}).items()))
        return _Identity(value.__code__), _Identity(value.__globals__), _constant_key(state, depth - 1)
    if isinstance(value, python_types.MethodType):
        return _Identity(value.__func__), _Identity(value.__self__)
    if isinstance(value, functools.partial) and depth:
        return _Identity(functools.partial), _constant_key((value.func, value.args, *value.keywords.items()), depth - 1)
    return _Identity(value)


class _Identity:
    """Compares by `is`, and keeps its object alive so that the address is not used again."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)
