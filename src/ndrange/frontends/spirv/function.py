"""Reads one function: its parameters, blocks, phis, terminators and calls."""

from __future__ import annotations

import heapq
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from ndrange.frontends.builtins import Operand
from ndrange.frontends.builtins.memory import alignment_at
from ndrange.frontends.clang.mangling import Parameter, demangle
from ndrange.frontends.llvm.function import ask_to_unroll, emit_switch
from ndrange.frontends.llvm.scope import cast_space
from ndrange.frontends.llvm.shapes import Shape
from ndrange.frontends.spirv.scope import Operation, Scope, Typed, handles
from ndrange.frontends.spirv.words import FAULTS, Instruction, explain, read_number, require
from ndrange.ir import I64, Block, Builder, Const, Edge, Function, Location, Param, Value, ops

if TYPE_CHECKING:
    from ndrange.frontends.spirv.module import ModuleReader

_TERMINATORS = frozenset(("Branch", "BranchConditional", "Switch", "Return", "ReturnValue", "Unreachable"))
_UNROLL, _DONT_UNROLL, _EARLIER_PARAMETERS, _PARTIAL_COUNT = 0x1, 0x2, 0xF8, 0x100  # the bits of a loop's control
# The functions of OpenCL C that LLVM's own SPIR-V target leaves as imports.
_LEFT_OVER = re.compile(
    r"__to_(global|local|private)$|_Z\d+atom(ic)?_(add|sub|xchg|inc|dec|cmpxchg|min|max|and|or|xor)P"
)


class _Target(NamedTuple):
    block: Block
    phis: list[dict[int, int]]  # for each, the id of its value by predecessor


class FunctionReader(Scope):
    """Blocks are read as they are reached, so each comes after its dominators and ids need no forward references."""

    def __init__(self, module: ModuleReader, function: Function, id: int, contracts: bool) -> None:
        super().__init__(module, Builder(function), contracts)
        self.id, self.function, self.definition = id, function, module.listing.functions[id]
        self.current = self.definition.header  # the instruction to blame
        self._label = 0
        self._positions = {label: position for position, label in enumerate(self.definition.blocks)}
        self._targets: dict[int, _Target] = {}
        self._waiting: list[tuple[int, int]] = []

    def read(self) -> None:
        try:
            require(self.definition.blocks, "it has no body, and is not imported")
            self.function.returns = tuple(self.shape(self.current.operands[0]).types)
            entry = next(iter(self.definition.blocks))
            lines = (each for each in self.definition.blocks[entry] if each.name == "Line")
            if line := self.definition.line or next(lines, None):
                self.function.location = self.builder.location = self._location(line)
            self.read_parameters()
            self._read_block(entry)
            while self._waiting:
                _, label = heapq.heappop(self._waiting)
                self.builder.block = self._targets[label].block
                self.function.blocks.append(self.builder.block)
                self._read_block(label)
        except FAULTS as fault:
            raise explain(fault, self.current, self.builder.location) from None

    def read_parameters(self) -> None:
        """The callee makes the copy of what is passed by value."""
        for parameter in self.definition.parameters:
            self.current = parameter
            shape, id = self.shape(self.current.operands[0]), self.current.operands[1]
            params = [Param(type) for type in shape.types]
            self.function.params.extend(params)
            self.values[id] = Typed(shape, [*params])
            if "ByVal" in self.module.listing.decorations(id):
                copied = self.shapes.pointee(shape)
                copy = self.allocate_copy(id, shape)
                self.emit(ops.COPY, copy, *params, Const(I64, copied.size), align=alignment_at(copied.align))

    def allocate_copy(self, id: int, pointer: Shape) -> Value:
        """Memory for the `ByVal` parameter `id`, which stands for it from now on."""
        copied = self.shapes.pointee(pointer)
        copy = self.emit(ops.ALLOCA, size=copied.storage, align=self.module.constants.alignment(id, copied))
        self.values[id] = Typed(pointer, [cast_space(self.builder, copy, pointer.type)])
        return copy

    def _location(self, line: Instruction) -> Location | None:
        if line.name == "NoLine" or not line.operands[1]:
            return None
        return Location(self.module.listing.strings[line.operands[0]], line.operands[1], line.operands[2])

    def _read_block(self, label: int) -> None:
        self._label, ended, instructions = label, False, self.definition.blocks[label]
        trips = None
        self.module.charge(1 + len(instructions))
        for self.current in instructions:
            name, operands, _ = self.current
            if name in ("Line", "NoLine"):
                self.builder.location = self._location(self.current) or self.function.location
                continue
            require(not ended, "it comes after the end of its block")
            if ended := name in _TERMINATORS:
                self._terminate(name, operands)
            elif name == "LoopMerge":
                trips = _unroll_hint(operands[2], operands[3:])
            elif name != "Phi":
                self.run(name, operands)
        require(ended, f"the block %{label} has no terminator")
        if trips is not None:
            ask_to_unroll(self.builder.block, trips)

    def _terminate(self, name: str, operands: Sequence[int]) -> None:
        if name == "Branch":
            edge = self._edge(operands[0])
            self.builder.jump(edge.block, *edge.args)
        elif name == "BranchConditional":
            self.builder.branch(self.scalar(operands[0]), self._edge(operands[1]), self._edge(operands[2]))
        elif name == "Switch":
            self._switch(self.scalar(operands[0]), self._edge(operands[1]), operands[2:])
        elif name == "Unreachable":
            self.emit(ops.UNREACHABLE)
        else:
            self.emit(ops.RETURN, *(self.lanes(operands[0]) if name == "ReturnValue" else ()))

    def _switch(self, value: Value, default: Edge, words: Sequence[int]) -> None:
        width, cases = 1 + (value.type.bits > 32), {}
        for start in range(0, len(words), width + 1):
            cases[value.type.wrap(read_number(words[start : start + width]))] = self._edge(words[start + width])
        self.module.charge(len(cases) * (1 + len(default.args)))
        emit_switch(self.builder, value, sorted(cases.items(), key=lambda case: case[0]), default)

    def _edge(self, label: int) -> Edge:
        require(self._positions.get(label), f"%{label} is not a block that a branch may lead to")
        block, phis = self._targets.get(label) or self._open(label)
        require(all(self._label in phi for phi in phis), f"a phi in %{label} has no value for this branch")
        return Edge(block, [lane for phi in phis for lane in self.lanes(phi[self._label])])

    def _open(self, label: int) -> _Target:
        """Make a block with a parameter for each scalar of its phis, and queue the rest of it."""
        target = self._targets[label] = _Target(Block(), [])
        for name, operands, _ in self.definition.blocks[label]:
            if name == "Phi":
                shape = self.shape(operands[0])
                params = [Param(type) for type in shape.types]
                target.block.params += params
                self.values[operands[1]] = Typed(shape, [*params])
                self.module.charge(len(operands))
                target.phis.append(dict(zip(operands[3::2], operands[2::2], strict=True)))
        heapq.heappush(self._waiting, (self._positions[label], label))
        return target


def _unroll_hint(control: int, parameters: Sequence[int]) -> int | None:
    if control & _PARTIAL_COUNT:
        return parameters[(control & _EARLIER_PARAMETERS).bit_count()]
    return 1 if control & _DONT_UNROLL else 0 if control & _UNROLL else None


@handles("FunctionCall")
def _call(scope: Scope, operation: Operation) -> list[Value]:
    callee = scope.module.callee(operation.operands[0], scope.contracts)
    arguments = [scope.lanes(id) for id in operation.operands[1:]]
    if _LEFT_OVER.match(callee) and not scope.module.listing.functions[operation.operands[0]].blocks:
        name, types = demangle(callee) or (callee.removeprefix("__"), [Parameter("")])
        operands = [Operand(lanes, *type) for lanes, type in zip(arguments, types, strict=True)]
        return scope.builtin(name, operands, operation.result.types)
    return scope.builder.call(callee, [lane for lanes in arguments for lane in lanes], operation.result.types)
