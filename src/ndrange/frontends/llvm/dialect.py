"""What the reader needs to know about the language that a module was written in."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from ndrange.frontends.llvm.listing import Definition, Listing
from ndrange.frontends.llvm.shapes import Shape
from ndrange.frontends.llvm.tokens import UnsupportedConstructError
from ndrange.ir import Builder, Module, Signature, Space, Value


class Passed(NamedTuple):
    """An argument or a parameter. With `copied`, it points to an object of that shape that is passed by value."""

    shape: Shape
    values: list[Value]
    align: int = 1
    copied: Shape | None = None


@dataclass(frozen=True, slots=True)
class Call:
    """A call of a function that the module does not define; or of inline assembly, whose text is then `name`."""

    builder: Builder
    name: str
    arguments: list[Passed]
    result: Shape
    fast: bool = False

    @property
    def values(self) -> list[Value]:
        """Those of all the arguments."""
        return [value for argument in self.arguments for value in argument.values]


class Kernel(NamedTuple):
    """The definition that holds a kernel's code, and its requirements. The reader fills in the arguments."""

    definition: Definition
    signature: Signature


class Dialect(ABC):
    spaces: ClassVar[Mapping[int, Space]]
    scopes: ClassVar[Mapping[str, str]]  # of atomics, by the name in `syncscope`; the default's is empty
    clamps_shifts: ClassVar[bool] = False  # a shift by the width or more leaves no bit, as in PTX

    @abstractmethod
    def kernel(self, listing: Listing, name: str) -> Kernel | None:
        """Describe the function defined as `name`, if it is a kernel."""

    @abstractmethod
    def builtin(self, call: Call) -> list[Value] | None:
        """Emit a call of one of the language's own functions. None means that another module is to define it."""

    def exports(self, name: str) -> bool:
        """Whether a function with external linkage is read even if nothing here calls it."""
        return True

    def finish(self, module: Module) -> None:  # noqa: B027
        """Called once all of the module has been read."""

    def assembly(self, call: Call, constraints: str) -> list[Value]:
        if call.name.strip() or call.result.leaves:
            raise UnsupportedConstructError("inline assembly")
        return []
