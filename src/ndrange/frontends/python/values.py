"""What an expression can stand for while it is translated.

Whatever is known at compile time stands for itself: a Python or NumPy number, a string, a dtype, a function, a module.
A tuple is a Python tuple of such values. Everything else is one of the classes here.
"""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ndrange.frontends.python.arguments import is_supported
from ndrange.frontends.python.promotion import BOOL, COMPLEX, FLOATING, LITERAL, NumberType, number_type
from ndrange.ir import Const, Value

if TYPE_CHECKING:
    from ndrange.frontends.python.frame import Frame


class Symbolic:
    """The base of all values that do not stand for themselves."""

    __slots__ = ()


@dataclass(eq=False, slots=True)
class Scalar(Symbolic):
    """A number. `imag` is set when it is complex."""

    type: NumberType
    value: Value
    imag: Value | None = None

    @property
    def parts(self) -> tuple[Value, ...]:
        return (self.value,) if self.imag is None else (self.value, self.imag)


@dataclass(eq=False, slots=True)
class Memory(Symbolic):
    """`dtype` at `address`, which is a multiple of `align`.

    `birth` numbers the local or private array that it lies in, counting from 1 in the order of their declarations.
    """

    dtype: np.dtype[Any]
    address: Value
    align: int
    writable: bool = True
    birth: int = 0


@dataclass(eq=False, slots=True)
class Record(Memory):
    """A view of one structure."""


@dataclass(eq=False, slots=True)
class Pointer(Memory):
    """Elements with no bounds, for the library."""


@dataclass(eq=False, slots=True)
class Array(Memory):
    """`shape` and `strides`, in bytes, hold `i64` values. `align` divides the strides too."""

    shape: tuple[Value, ...] = ()
    strides: tuple[Value, ...] = ()


@dataclass(eq=False, slots=True)
class Range(Symbolic):
    start: Any
    stop: Any
    step: Any


class OneShot(Symbolic):
    """An iterator. Python's is used up by a walk, so a variable that holds one can be read once."""

    __slots__ = ()


@dataclass(eq=False, slots=True)
class Reversed(OneShot):
    """`sequence` is already in its new order."""

    sequence: Any


@dataclass(eq=False, slots=True)
class Mapped(OneShot):
    """A `map` or a generator expression. Each tuple of `arguments` is passed to `function` only when its turn comes."""

    function: Any
    arguments: Any


@dataclass(eq=False, slots=True)
class Zip(OneShot):
    """Sequences walked together. `enumerate` is a `Zip` whose first sequence is a `Count`."""

    sequences: tuple[Any, ...]


@dataclass(eq=False, slots=True)
class Count(Symbolic):
    start: Any


@dataclass(eq=False, slots=True)
class Closure(Symbolic):
    """A function defined in translated code. It reads the variables of `frame` as they are when it is called."""

    node: ast.FunctionDef | ast.Lambda
    frame: Frame
    temporaries: Mapping[str, Any]  # the variables of the comprehensions around the definition
    defaults: tuple[Any, ...]
    keyword_defaults: dict[str, Any]


@dataclass(eq=False, slots=True)
class Method(Symbolic):
    """`function`, with `receiver` as its first argument."""

    function: Any
    receiver: Any


@dataclass(eq=False, slots=True)
class Keywords(Symbolic):
    """The `**kwargs` of a call, which can only be passed on."""

    items: dict[str, Any]


@dataclass(eq=False, slots=True)
class Text(Symbolic):
    """An f-string with numbers that are not known yet. `pieces` are strings and (value, format) pairs."""

    pieces: list[str | tuple[Any, str]]


@dataclass(eq=False, slots=True)
class MaybeUnbound(Symbolic):
    """A variable that holds `value` only where the `i1` `bound` is true."""

    bound: Value
    value: Any


@dataclass(eq=False, slots=True)
class Conflict(Symbolic):
    """What paths leave behind when they cannot agree on a type. It is an error only to use it."""

    reason: str
    hint: str = ""


UNBOUND = Symbolic()


def type_of(value: Any) -> NumberType | None:
    """The type of a number, or None for anything else."""
    if isinstance(value, Scalar):
        return value.type
    if isinstance(value, np.number | np.bool_):
        return number_type(value.dtype) if is_supported(value.dtype) else None
    if isinstance(value, int):
        return BOOL if isinstance(value, bool) else LITERAL
    return FLOATING if isinstance(value, float) else COMPLEX if isinstance(value, complex) else None


def is_literal(value: Any) -> bool:
    """Whether it is a Python number, with which Python itself can compute."""
    return isinstance(value, int | float | complex) and not isinstance(value, np.generic)


def known(value: Any) -> Any:
    """The value with each constant `Scalar` in it replaced by its Python or NumPy number."""
    if isinstance(value, tuple):
        return like(value, [known(item) for item in value])
    if not isinstance(value, Scalar) or not isinstance(value.value, Const):
        return value
    type = value.type
    number = value.value.signed if type.signed else value.value.number
    if value.imag is not None:
        if not isinstance(value.imag, Const):
            return value
        number = complex(number, value.imag.number)
    number = type.held_dtype.type(number)
    return number.item() if type.weak else number


def is_static(value: Any) -> bool:
    """Whether it stands for itself, through and through."""
    if isinstance(value, tuple):
        return all(map(is_static, value))
    return not isinstance(value, Symbolic)


def like(original: tuple[Any, ...], items: list[Any]) -> tuple[Any, ...]:
    """A tuple of `items` with the field names of `original`, if it has any."""
    return tuple.__new__(type(original), items) if hasattr(original, "_fields") else tuple(items)


def describe(value: Any) -> str:
    """What to call the value's type in an error."""
    if (number := type_of(value)) is not None:
        return str(number)
    if isinstance(value, Array):
        return f"a {len(value.shape)}-D {'structured' if value.dtype.names else value.dtype.name} array"
    if isinstance(value, tuple):
        return f"a tuple of {len(value)}"
    if value is None:
        return "None"
    if isinstance(value, Closure | Method) or (callable(value) and not isinstance(value, type)):
        return "a function"
    if isinstance(value, Symbolic):
        return "an iterator" if isinstance(value, OneShot) else f"a {type(value).__name__.lower()}"
    return "a string" if isinstance(value, str) else f"an object of type `{type(value).__name__}`"
