"""The IR's data: modules of functions, each a control-flow graph of blocks with parameters, in SSA form.

Values do not track their uses; a pass replaces them in one sweep with `Function.substitute`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeGuard

import numpy as np

from ndrange.errors import CompileError, quote_source
from ndrange.ir import arithmetic
from ndrange.ir.ops import AND, Op
from ndrange.ir.signature import Signature
from ndrange.ir.types import I1, POINTER, Space, Type

# How other modules see a symbol. A `weak` definition gives way to any other; only a variable can be an `import`.
Linkage = Literal["internal", "export", "weak", "import"]


class Location(NamedTuple):
    """A span of the user's source. Columns count from 1, and are 0 when unknown."""

    file: str
    line: int
    column: int = 0
    end_column: int = 0

    def describe(self, severity: str, message: str) -> str:
        place = f"{self.file}:{self.line}" + (f":{self.column}" if self.column else "")
        return f"{place}: {severity}: {message}{quote_source(*self)}"


def compile_error(location: Location | None, message: str, hint: str = "") -> CompileError:
    advice = f"\nhint: {hint}" if hint else ""
    if location is None:
        return CompileError(f"error: {message}{advice}")
    return CompileError(location.describe("error", message) + advice, location.file, location.line)


class Value:
    __slots__ = ("type",)
    type: Type


class Const(Value):
    """A constant of any type, by its bits. Equal constants compare and hash equal."""

    __slots__ = ("bits",)

    def __init__(self, type: Type, bits: int) -> None:
        self.type = type
        self.bits = type.wrap(bits)

    @property
    def signed(self) -> int:
        return self.type.signed(self.bits)

    @property
    def number(self) -> arithmetic.Number:
        return arithmetic.from_bits(self.type, self.bits)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Const) and self.bits == other.bits and self.type is other.type

    def __hash__(self) -> int:
        return hash(self.bits)

    def __repr__(self) -> str:
        return f"{self.type}({self.number})"


def const(type: Type, number: arithmetic.Number) -> Const:
    return Const(type, arithmetic.to_bits(type, number))


FALSE, TRUE = Const(I1, 0), Const(I1, 1)


class Undef(Value):
    """What an uninitialised variable holds: any value, but no licence to drop the code that reads it."""

    __slots__ = ()

    def __init__(self, type: Type) -> None:
        self.type = type


class Param(Value):
    """A block's parameter. Those of the entry block are the function's."""

    __slots__ = ("name",)

    def __init__(self, type: Type, name: str = "") -> None:
        self.type = type
        self.name = name


@dataclass(eq=False, slots=True)
class Variable(Value):
    """The address of memory declared at module level.

    A `local` variable exists once per group and has no `data`; with `size` 0 it is the launch's dynamic local memory.
    A `global` or `constant` one starts as `data` padded with zeros, plus `pointers`, each (offset, target, addend).
    If `mutable`, the kernel or the host may change it, and it lives in the program's block of variables.
    """

    name: str
    space: Space
    size: int
    align: int
    data: bytes = b""
    pointers: list[tuple[int, Variable, int]] = field(default_factory=list, repr=False)
    mutable: bool = False
    location: Location | None = None
    linkage: Linkage = "internal"
    source_name: str = ""  # for reports; if it is mutable, the host may ask for it so, and see it as `dtype`
    dtype: np.dtype[Any] | None = None
    type: Type = field(init=False)

    def __post_init__(self) -> None:
        self.type = POINTER[self.space]


@dataclass(eq=False, slots=True)
class Edge:
    block: Block
    args: list[Value] = field(default_factory=list)


class Instr(Value):
    """An instruction, and the value it yields. `attrs` may be shared between instructions, so never change it."""

    __slots__ = ("args", "attrs", "edges", "location", "op")

    def __init__(
        self,
        op: Op,
        type: Type,
        args: list[Value],
        attrs: Mapping[str, Any],
        location: Location | None = None,
        edges: Sequence[Edge] = (),
    ) -> None:
        self.op = op
        self.type = type
        self.args = args
        self.attrs = attrs
        self.location = location
        self.edges = edges

    def uses(self) -> list[Value]:
        """The operands, and the values passed along the edges."""
        return self.args + [value for edge in self.edges for value in edge.args] if self.edges else self.args

    @property
    def removable(self) -> bool:
        """Whether nothing is lost by dropping the instruction when its value is unused."""
        return self.op.pure or (self.op.reads and not self.attrs.get("volatile"))

    def __repr__(self) -> str:
        return f"<{self.op} {self.type} at {id(self):#x}>"


def made_by(value: Value, *candidates: Op) -> TypeGuard[Instr]:
    return isinstance(value, Instr) and value.op in candidates


def conjuncts(test: Value) -> list[Value]:
    return [part for side in test.args for part in conjuncts(side)] if made_by(test, AND) else [test]


class Block:
    """Straight-line code. The last instruction, and no other, is a terminator."""

    __slots__ = ("instrs", "params")

    def __init__(self, params: Sequence[Param] = ()) -> None:
        self.params = list(params)
        self.instrs: list[Instr] = []

    @property
    def terminator(self) -> Instr:
        return self.instrs[-1]

    @property
    def successors(self) -> list[Block]:
        return [edge.block for edge in self.instrs[-1].edges]


@dataclass(eq=False, slots=True)
class Function:
    """`blocks[0]` is the entry, which no edge enters. A kernel has a `signature` and returns nothing."""

    name: str
    blocks: list[Block]
    returns: tuple[Type, ...] = ()
    signature: Signature | None = None
    location: Location | None = None
    linkage: Linkage = "internal"  # other modules see a kernel whatever this says

    @property
    def params(self) -> list[Param]:
        return self.blocks[0].params

    def instrs(self) -> Iterator[Instr]:
        for block in self.blocks:
            yield from block.instrs

    def substitute(self, replacements: Mapping[Value, Value]) -> None:
        """Replace each use of a key by its value, following chains of replacements."""
        if not replacements:
            return
        for instr in self.instrs():
            instr.args = [resolve(value, replacements) for value in instr.args]
            for edge in instr.edges:
                edge.args = [resolve(value, replacements) for value in edge.args]


def all_values(function: Function) -> list[Value]:
    params = [param for block in function.blocks for param in block.params]
    return list(dict.fromkeys([*params, *(value for instr in function.instrs() for value in (instr, *instr.uses()))]))


def literal_as(value: Value, type: Type) -> Value:
    return Const(type, value.bits) if isinstance(value, Const) else Undef(type)


def resolve(value: Value, replacements: Mapping[Value, Value]) -> Value:
    while value in replacements:
        value = replacements[value]
    return value


@dataclass(eq=False, slots=True)
class Module:
    """A callee that is not among `functions` is a built-in such as `math.exp(f4)`, or awaits another module."""

    functions: dict[str, Function] = field(default_factory=dict)
    variables: dict[str, Variable] = field(default_factory=dict)

    def kernels(self) -> dict[str, Function]:
        return {name: function for name, function in self.functions.items() if function.signature is not None}
