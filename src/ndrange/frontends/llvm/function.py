"""Reads one function's body: its blocks, their parameters and terminators, and its variables' names."""

from __future__ import annotations

import heapq
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from ndrange.errors import InternalError
from ndrange.frontends.builtins.memory import alignment_at
from ndrange.frontends.llvm import memory  # noqa: F401 (registers its handlers)
from ndrange.frontends.llvm.calls import read_passed, read_result
from ndrange.frontends.llvm.dialect import Passed
from ndrange.frontends.llvm.listing import Definition
from ndrange.frontends.llvm.scope import FLAGS, HANDLERS, Scope
from ndrange.frontends.llvm.shapes import Shape
from ndrange.frontends.llvm.tokens import Tokens, UnsupportedConstructError
from ndrange.ir import I64, Block, Builder, Const, Edge, Function, Param, Value, ops

if TYPE_CHECKING:
    from ndrange.frontends.llvm.module import ModuleReader

# A declaration of the memory itself. Its expression says at most which address space that is in.
_DECLARE = re.compile(
    r"\s*#dbg_declare\(ptr[^%]*(%\S+), (!\d+), "
    r"!DIExpression\((?:DW_OP_constu, \d+, DW_OP_swap, DW_OP_xderef)?\), (!\d+)\)"
)
_CONSTRUCTS = {
    "indirectbr": "a computed `goto`",
    "callbr": "`asm goto`",
    "invoke": "a C++ exception",
    "va_arg": "a variadic function",
}


class _Phi(NamedTuple):
    shape: Shape
    incoming: dict[str, list[str]]  # by predecessor, the words of the value as `Tokens` holds them


class FunctionReader(Scope):
    """Blocks are read as they are reached, so each comes after its dominators and names need no forward references."""

    def __init__(self, module: ModuleReader, function: Function, definition: Definition) -> None:
        super().__init__(module, Builder(function))
        self.builder.location = function.location
        self._definition = definition
        self._label = ""
        self._texts: dict[str, tuple[int, list[str]]] = {}
        self._blocks: dict[str, tuple[Block, list[_Phi]]] = {}
        self._waiting: list[tuple[int, str, list[str]]] = []

    def read_parameters(self) -> list[Passed]:
        """Read the header. The caller fills in each parameter's values."""
        self.builder.function.returns = tuple(read_result(self, Tokens(self._definition.prefix)).types)
        tokens, parameters = Tokens(self._definition.suffix), []
        tokens.pop()
        while not tokens.accept(")"):
            if tokens[-1] == "...":
                raise UnsupportedConstructError(_CONSTRUCTS["va_arg"])
            parameters.append(read_passed(self, tokens))
            self.values[tokens.pop()] = parameters[-1].values
        return parameters

    def receive(self, parameter: Passed) -> None:
        """Bind a parameter of a plain function. The callee makes the copy of what is passed by value."""
        params = [Param(type) for type in parameter.shape.types]
        self.builder.function.params.extend(params)
        if parameter.copied is None:
            parameter.values.extend(params)
            return
        size = Const(I64, parameter.copied.size)
        parameter.values.append(self.allocate(parameter.copied, parameter.align, parameter.shape.type))
        self.emit(ops.COPY, *parameter.values, *params, size, align=alignment_at(parameter.align))

    def read_body(self) -> None:
        body = self._definition.body.replace("\n    i", " i").replace("\n  ]", " ]")  # A `switch` spans lines.
        if body[0] == " ":  # An unnamed entry block takes the next number.
            body = f"{sum(name[1:].isdigit() for name in self.values)}:\n{body}"
        for position, text in enumerate(body.split("\n\n")):
            heading, *lines = text.split("\n")
            self._texts["%" + heading.partition(":")[0]] = position, lines
        entry = next(iter(self._texts))
        self._read_block(entry, self._texts[entry][1])
        while self._waiting:
            _, label, lines = heapq.heappop(self._waiting)
            self.builder.block = self._blocks[label][0]
            self.builder.function.blocks.append(self.builder.block)
            self._read_block(label, lines)

    def _read_block(self, label: str, lines: list[str]) -> None:
        self._label = label
        builder, place = self.builder, self.module.debug.place
        for line in lines:
            if line[2] == " ":
                self._declare(line)
                continue
            text, found, attachments = line.rpartition(", !dbg ")
            if found:
                builder.location = place(attachments.partition(",")[0]) or builder.location
            tokens = Tokens(text or line)
            name = ""
            if line[2] == "%":
                name, _ = tokens.pop(), tokens.pop()
            opcode = tokens.pop()
            try:
                if opcode in HANDLERS:
                    self.values[name] = HANDLERS[opcode](self, opcode, tokens)
                else:
                    self._terminate(opcode, tokens)
                    self._pass_on_hint(line)
            except (LookupError, ValueError) as error:
                raise InternalError(f"cannot read the LLVM instruction `{line.strip()}`") from error

    def _declare(self, record: str) -> None:
        """A variable's declaration names its memory and starts its life.

        Lifetime markers would say the same, but with them clang routes every `break` and `return` through shared
        clean-up blocks, which hides the shape of loops and which branches are uniform.
        """
        match = _DECLARE.match(record)
        alloca = self.allocas.pop(self.values[match[1]][0], None) if match else None
        if match is None or alloca is None:
            return
        debug = self.module.debug
        alloca.attrs = {**alloca.attrs, "name": debug.name(match[2])}
        alloca.location = self.builder.location = debug.place(match[3]) or self.builder.location
        if "arg" not in debug.node(match[2]):
            self.emit(ops.FORGET, alloca)

    def _terminate(self, opcode: str, tokens: Tokens) -> None:
        if opcode == "br" and tokens[-1] == "label":
            edge = self._edge(tokens)
            self.builder.jump(edge.block, *edge.args)
        elif opcode == "br":
            self.builder.branch(self.scalar(tokens), self._edge(tokens), self._edge(tokens))
        elif opcode == "ret":
            self.emit(ops.RETURN, *([] if tokens[-1] == "void" else self.operand(tokens)[1]))
        elif opcode == "switch":
            value, default, _ = self.scalar(tokens), self._edge(tokens), tokens.pop()
            cases = []
            while not tokens.accept("]"):
                label = self.scalar(tokens)
                assert isinstance(label, Const)
                cases.append((label.bits, self._edge(tokens)))
            emit_switch(self.builder, value, sorted(cases, key=lambda case: case[0]), default)
        elif opcode == "unreachable":
            self.emit(ops.UNREACHABLE)
        else:
            raise UnsupportedConstructError(_CONSTRUCTS.get(opcode, f"the LLVM instruction `{opcode}`"))

    def _pass_on_hint(self, terminator: str) -> None:
        """Clang marks the back edge, and a loop's test is there or in its header."""
        _, found, loop = terminator.rpartition(", !llvm.loop ")
        if found and (trips := self.module.listing.unroll_hint(loop.partition(",")[0])) is not None:
            latch = self.builder.block
            ask_to_unroll(latch if latch.terminator.op is ops.BRANCH else latch.successors[0], trips)

    def _edge(self, tokens: Tokens) -> Edge:
        _, label = tokens.pop(), tokens.pop()
        block, phis = self._blocks.get(label) or self._open(label)
        args: list[Value] = []
        for shape, incoming in phis:
            words = Tokens("")
            words += incoming[self._label]
            args += self.value(words, shape)
        return Edge(block, args)

    def _open(self, label: str) -> tuple[Block, list[_Phi]]:
        """Make a block with a parameter for each scalar of its phis, and queue the rest of it."""
        block, phis = Block(), list[_Phi]()
        position, lines = self._texts[label]
        for line in lines:
            name, found, rest = line.partition(" = phi ")
            if not found or '"' in name:
                break
            tokens = Tokens(rest)
            tokens.take(FLAGS)
            shape = self.shape(tokens)
            params = [Param(type) for type in shape.types]
            block.params += params
            self.values[name.strip()] = [*params]
            phis.append(_Phi(shape, _read_incoming(tokens)))
        heapq.heappush(self._waiting, (position, label, lines[len(phis) :]))
        self._blocks[label] = block, phis
        return block, phis


def _read_incoming(tokens: Tokens) -> dict[str, list[str]]:
    incoming = {}
    while tokens.accept("["):
        words, depth = [], 0
        while (word := tokens.pop()) != "]" or depth:
            depth += (word == "[") - (word == "]")
            words.append(word)
        label = words.pop()
        incoming[label] = words[::-1]
    return incoming


def ask_to_unroll(block: Block, trips: int) -> None:
    """Leave the hint on the block's test. A loop with no test at either end has no length to go by."""
    if block.instrs and block.terminator.op is ops.BRANCH:
        block.terminator.attrs = {"unroll": trips}


def emit_switch(builder: Builder, value: Value, cases: Sequence[tuple[int, Edge]], default: Edge) -> None:
    """End the block with a binary search among `cases`, which are in unsigned order."""
    if not cases:
        builder.jump(default.block, *default.args)
    elif len(cases) == 1:
        ((label, edge),) = cases
        matches = builder.emit(ops.EQ, value, Const(value.type, label))
        builder.branch(matches, edge, Edge(default.block, list(default.args)))
    else:
        middle = len(cases) // 2
        below, above = builder.new_block(), builder.new_block()
        builder.branch(builder.emit(ops.ULT, value, Const(value.type, cases[middle][0])), below, above)
        for builder.block, half in ((below, cases[:middle]), (above, cases[middle:])):
            emit_switch(builder, value, half, default)
