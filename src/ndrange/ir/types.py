"""The IR's types. Every value is a scalar; integers have no sign, which lies in the operations."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Space = Literal["global", "constant", "local", "private", "generic"]
SPACES: tuple[Space, ...] = ("global", "constant", "local", "private", "generic")


@dataclass(frozen=True, eq=False, slots=True)
class Type:
    """One of the instances below; compare with `is`."""

    name: str
    kind: Literal["void", "int", "float", "pointer"]
    bits: int
    space: Space | None = None

    @property
    def size(self) -> int:
        """Bytes in memory. An `i1` is never loaded or stored."""
        return self.bits // 8

    def wrap(self, number: int) -> int:
        """The low bits of `number`, as the unsigned value that stands for them."""
        return number & ((1 << self.bits) - 1)

    def signed(self, number: int) -> int:
        """The low bits of `number`, read as two's complement."""
        half = 1 << (self.bits - 1)
        return ((number + half) & (2 * half - 1)) - half

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[object, tuple[str]]:
        return type_named, (self.name,)


VOID = Type("void", "void", 0)
I1, I8, I16, I32, I64 = (Type(f"i{bits}", "int", bits) for bits in (1, 8, 16, 32, 64))
F16, F32, F64 = (Type(f"f{bits}", "float", bits) for bits in (16, 32, 64))
POINTER: dict[Space, Type] = {space: Type(f"ptr.{space}", "pointer", 64, space) for space in SPACES}

INT = {type.bits: type for type in (I1, I8, I16, I32, I64)}
FLOAT = {type.bits: type for type in (F16, F32, F64)}
TYPES = {type.name: type for type in (VOID, *INT.values(), *FLOAT.values(), *POINTER.values())}


def type_named(name: str) -> Type:
    return TYPES[name]
