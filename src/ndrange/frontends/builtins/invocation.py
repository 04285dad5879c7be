"""A call of a built-in, and the table that finds the code to lower it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ndrange.ir import FLOAT, I1, INT, Builder, Const, Op, Type, Value


class Operand(NamedTuple):
    """The lanes of a value, or one pointer. `code` (NumPy's, such as `u4`) and `lanes` describe it or its pointee."""

    values: list[Value]
    code: str
    lanes: int = 1

    @property
    def value(self) -> Value:
        return self.values[0]

    @property
    def constant(self) -> int | None:
        return self.value.bits if isinstance(self.value, Const) else None


@dataclass(frozen=True, slots=True)
class Invocation:
    """`result` has the type of each lane of the result. `fast` allows less accurate math."""

    builder: Builder
    name: str
    operands: Sequence[Operand]
    result: Sequence[Type]
    fast: bool = False

    @property
    def code(self) -> str:
        """That of the first operand, which picks most overloads."""
        return self.operands[0].code

    def lanes(self) -> Iterator[tuple[Value, ...]]:
        """The operands lane by lane. A scalar beside vectors stands in every lane."""
        count = max(len(operand.values) for operand in self.operands)
        return zip(*(operand.values * (count // len(operand.values)) for operand in self.operands), strict=True)

    def map_op(self, op: Op, **attributes: Any) -> list[Value]:
        return [self.builder.emit(op, *lane, **attributes) for lane in self.lanes()]

    def map_library(self, function: str, *literals: object, result: Type | None = None) -> list[Value]:
        """Call a function of the library for each lane; `literals` are further, compile-time arguments."""
        callee = library_name(function, [operand.code for operand in self.operands], literals)
        return [self.builder.call(callee, lane, [result or self.result[0]])[0] for lane in self.lanes()]

    def call_library(self, function: str, types: Sequence[str]) -> list[Value]:
        """Call a function of the library once, with all lanes of the operands, which it sees as `types`."""
        lanes = [lane for operand in self.operands for lane in operand.values]
        return self.builder.call(library_name(function, types), lanes, self.result)

    def truths(self, conditions: Sequence[Value]) -> list[Value]:
        """Conditions as OpenCL returns them: true is 1 in a scalar and -1 in a vector."""
        return [self.builder.resize(lane, self.result[0], signed=len(conditions) > 1) for lane in conditions]


Lowering = Callable[[Invocation], list[Value]]

_NAMED: dict[str, Lowering] = {}
_FAMILIES: list[tuple[str, Lowering]] = []


def builtin(*names: str) -> Callable[[Lowering], Lowering]:
    def register(lowering: Lowering) -> Lowering:
        _NAMED.update(dict.fromkeys(names, lowering))
        return lowering

    return register


def family(pattern: str) -> Callable[[Lowering], Lowering]:
    """Register a lowering for all names that match, where `builtin` has none."""

    def register(lowering: Lowering) -> Lowering:
        _FAMILIES.append((pattern, lowering))
        return lowering

    return register


def lower_builtin(call: Invocation) -> list[Value] | None:
    """Emit the call and return its result's lanes, or return None if no built-in has that name."""
    matching = (lowering for pattern, lowering in _FAMILIES if re.fullmatch(pattern, call.name))
    lowering = _NAMED.get(call.name) or next(matching, None)
    return lowering(call) if lowering else None


def library_name(function: str, types: Sequence[str], literals: Sequence[object] = ()) -> str:
    return f"{function}({','.join([*types, *(f'={literal!r}' for literal in literals)])})"


def type_of(code: str) -> Type:
    return I1 if code == "b1" else (FLOAT if code[0] == "f" else INT)[8 * int(code[1])]


def code_of(type: Type, *, signed: bool) -> str:
    return "b1" if type is I1 else f"{'f' if type.kind == 'float' else 'i' if signed else 'u'}{type.size}"
