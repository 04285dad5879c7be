"""Reads operands, and finds the handler of each instruction."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ndrange.frontends.builtins import Invocation, Operand, lower_builtin
from ndrange.frontends.builtins.invocation import code_of
from ndrange.frontends.llvm.shapes import Shape
from ndrange.frontends.spirv.listing import Decorations
from ndrange.frontends.spirv.words import require, unsupported_instruction
from ndrange.ir import Builder, Const, Type, Value

if TYPE_CHECKING:
    from ndrange.frontends.spirv.module import ModuleReader

_NOTHING = Shape(0, 1)

# The bits of `FPFastMathMode`.
_FAST, _RECIPROCAL, _CONTRACT, _REASSOCIATE = 0x10, 0x8, 0x10000, 0x20000


class Typed(NamedTuple):
    shape: Shape
    lanes: list[Value]


class Operation(NamedTuple):
    """An instruction, with its result's shape and id apart from its other operands."""

    name: str
    operands: Sequence[int]
    result: Shape
    id: int
    decorations: Decorations

    @property
    def is_fast(self) -> bool:
        return bool(self._fast_math & _FAST) or not ~self._fast_math & (_RECIPROCAL | _REASSOCIATE)

    @property
    def asks_contraction(self) -> bool:
        return bool(self._fast_math & (_FAST | _CONTRACT))

    @property
    def _fast_math(self) -> int:
        return self.decorations.get("FPFastMathMode", [0])[0]


Handler = Callable[["Scope", Operation], list[Value]]

_HANDLERS: dict[str, tuple[Handler, bool]] = {}


def handles(*names: str, has_result: bool = True) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        _HANDLERS.update(dict.fromkeys(names, (handler, has_result)))
        return handler

    return register


def numbers(lanes: list[Value], kinds: str = "int float", *, signed: bool = True) -> Operand:
    """A scalar or a vector as a built-in takes it. The library trusts its callers, so the type is checked here."""
    type = lanes[0].type
    is_plain = type.kind in kinds and type.bits > 1 and all(lane.type is type for lane in lanes)
    require(is_plain and len(lanes) <= 16, f"it needs operands of kind {kinds.replace(' ', ' or ')}")
    return Operand(lanes, code_of(type, signed=signed), len(lanes))


class Scope:
    """The values in sight. `contracts` says whether a multiply and an add may fuse."""

    def __init__(self, module: ModuleReader, builder: Builder, contracts: bool = False) -> None:
        self.module, self.shapes = module, module.shapes
        self.builder, self.emit = builder, builder.emit
        self.contracts = contracts
        self.values: dict[int, Typed] = {}
        self._in_built_ins: set[int] = set()

    def run(self, name: str, operands: Sequence[int]) -> None:
        if name not in _HANDLERS:
            raise unsupported_instruction(name)
        handler, has_result = _HANDLERS[name]
        if not has_result:
            handler(self, Operation(name, operands, _NOTHING, 0, {}))
            return
        shape, id = self.shape(operands[0]), operands[1]
        if name.endswith(("AccessChain", "Bitcast")) and self._is_in_built_in(operands[2]) and shape.type.space:
            shape = self.shapes.as_private(shape)
            self._in_built_ins.add(id)
        lanes = handler(self, Operation(name, operands[2:], shape, id, self.module.listing.decorations(id)))
        require([lane.type for lane in lanes] == shape.types, "its result's type does not suit its operands")
        self.values[id] = Typed(shape, lanes)

    def _is_in_built_in(self, pointer: int) -> bool:
        """Such a pointer is to a private copy, even where DPC++ declares the variable in global memory."""
        return pointer in self._in_built_ins or pointer in self.module.constants.built_ins

    def shape(self, id: int) -> Shape:
        """That of a value which is about to be split."""
        return self.module.charge_for(self.shapes[id])

    def operand(self, id: int) -> Typed:
        typed = self.values.get(id) or self.module.constants.use(self.builder, id)
        self.module.charge_for(typed.shape)
        return typed

    def lanes(self, id: int) -> list[Value]:
        return self.operand(id).lanes

    def scalar(self, id: int) -> Value:
        (value,) = self.lanes(id)
        return value

    def constant(self, id: int) -> int | None:
        value = self.scalar(id)
        return value.bits if isinstance(value, Const) else None

    def pointer(self, id: int) -> tuple[Value, Shape]:
        """A pointer, and the shape that it points to."""
        shape, (value,) = self.operand(id)
        return value, self.shapes.pointee(shape)

    def zipped(self, ids: Sequence[int]) -> list[tuple[Value, ...]]:
        return list(zip(*map(self.lanes, ids), strict=True))

    def builtin(
        self, name: str, operands: Sequence[Operand], result: Sequence[Type], fast: bool = False
    ) -> list[Value]:
        """Call a function of OpenCL C."""
        lanes = lower_builtin(Invocation(self.builder, name, operands, result, fast))
        assert lanes is not None
        return lanes
