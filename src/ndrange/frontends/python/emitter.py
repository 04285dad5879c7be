"""The state of one function's translation: where instructions go, and how to take them back.

Operations on constants are folded as they are emitted, so that compile-time values follow the same rules as all others.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ndrange.errors import CompileError
from ndrange.frontends.python.dialect import Dialect
from ndrange.ir import (
    FALSE,
    I1,
    I64,
    TRUE,
    Block,
    Builder,
    Const,
    Edge,
    Function,
    Module,
    Op,
    Space,
    Type,
    Value,
    Variable,
    compile_error,
    const,
    make,
    ops,
)
from ndrange.ir.builder import result_type
from ndrange.ir.graph import reverse_postorder

if TYPE_CHECKING:
    from ndrange.frontends.python.captures import Captures
    from ndrange.frontends.python.frame import Frame
    from ndrange.frontends.python.parameters import Parameters
    from ndrange.frontends.python.recursion import Routines

ZERO, ONE = Const(I64, 0), Const(I64, 1)

# The right operand that leaves the left one as it is.
_IDENTITIES = {ops.ADD: 0, ops.SUB: 0, ops.MUL: 1, ops.OR: 0, ops.PTR_ADD: 0}


class NoResultYet(Exception):
    """A recursive call came before the type of its result was known. The rest of its path is left out for now."""


class Checkpoint(NamedTuple):
    block: Block
    instrs: int
    blocks: int
    declarations: int
    deferred: int


class Emitter:
    """Code that follows a `return`, `break` or `raise` goes into a block that nothing enters, and `finish` drops."""

    captures: Captures
    parameters: Parameters
    routines: Routines | None = None

    def __init__(self, module: Module, name: str, dialect: Dialect, library: Dialect) -> None:
        self.module = module
        self.function = Function(name, [Block()])
        self.builder = Builder(self.function)
        self.builder.block = self.builder.new_block()
        self.dialect = dialect
        self.library = library  # for functions of `ndrange.library` that a kernel calls
        self.frames: list[Frame] = []
        self.calls_inlined = 0
        self.has_returned = False  # whether any path came back from the function that was last inlined
        self.past_limit = False  # set with an error that no second attempt could avoid
        self.declarations: list[Value] = []  # the allocas and local variables
        self.small_arrays: set[Value] = set()  # the addresses of arguments whose offsets fit in 32 bits
        self._deferred: list[CompileError] = []

    def error(self, message: str, hint: str = "") -> CompileError:
        """An error at the expression being translated, with the calls that led there."""
        if not self.frames:
            return compile_error(self.function.location, message, hint)
        *callers, innermost = [frame for frame in self.frames if not frame.is_built_in] or self.frames
        error = compile_error(innermost.location(), message, hint)
        places = dict.fromkeys(frame.location() for frame in reversed(callers))
        trail = "".join(f"\n{place.describe('note', 'called from here')}" for place in places)
        return CompileError(f"{error}{trail}", error.file, error.line)

    @property
    def caller(self) -> Frame:
        """The innermost frame that is not a built-in's."""
        return next((frame for frame in reversed(self.frames) if not frame.is_built_in), self.frames[-1])

    def defer(self, message: str, hint: str = "") -> None:
        """Report an error at the end, unless this code is translated again with wider types."""
        self._deferred.append(self.error(message, hint))

    def op(self, op: Op, *args: Value, type: Type | None = None, **attrs: Any) -> Value:
        if op is ops.SELECT and isinstance(args[0], Const):
            return args[1] if args[0].bits else args[2]
        if op.evaluate is not None and args[0].type.kind != "pointer" and all(isinstance(a, Const) for a in args):
            return _fold(op, type or result_type(op, args), args)
        if (identity := _IDENTITIES.get(op)) is not None:
            if isinstance(args[1], Const) and args[1].bits == identity:
                return args[0]
            if op.commutes and isinstance(args[0], Const) and args[0].bits == identity:
                return args[1]
        return self.builder.emit(op, *args, type=type, **attrs)

    def float_op(self, op: Op, *args: Value) -> Value:
        """A float operation, with as much licence as the dialect gives and the operation takes."""
        licence: dict[str, Any] = {name: True for name in self.dialect.float_attributes if f"{name}?" in op.attributes}
        return self.op(op, *args, **licence)

    def negate(self, condition: Value) -> Value:
        return self.op(ops.XOR, condition, TRUE)

    def all_of(self, conditions: Sequence[Value]) -> Value:
        result: Value = TRUE
        for condition in conditions:
            if FALSE in (result, condition):
                return FALSE
            if condition != TRUE:
                result = condition if result == TRUE else self.op(ops.AND, result, condition)
        return result

    def resize(self, value: Value, type: Type, *, signed: bool) -> Value:
        if value.type is type:
            return value
        return self.op(ops.TRUNC if type.bits < value.type.bits else ops.SEXT if signed else ops.ZEXT, value, type=type)

    def check(self, condition: Value, kind: str, message: str, *details: Value) -> None:
        if condition != TRUE and not self.dialect.trusted:
            self.builder.emit(ops.CHECK, condition, *details, kind=kind, message=message)

    def declare(self, space: Space, name: str, size: int | None, align: int) -> Value:
        """Uninitialised local or private memory. With no `size`, it is the launch's dynamic local memory."""
        location, size = self.builder.location, 0 if size is None else max(size, 1)
        if space == "local":
            self.declarations.append(Variable(name, space, size, align, location=location))
        else:
            self.declarations.append(make(ops.ALLOCA, location=location, size=size, align=align, name=name))
            self.op(ops.FORGET, self.declarations[-1])
        return self.declarations[-1]

    def count_to(self, stop: Value, body: Callable[[Value], None]) -> None:
        """Emit a loop over `range(stop)` that carries no variables."""
        head, inside, after = self.builder.new_block(I64), self.builder.new_block(), self.builder.new_block()
        self.builder.jump(head, ZERO)
        self.builder.block = head
        self.builder.branch(self.op(ops.SLT, head.params[0], stop), inside, after)
        self.builder.block = inside
        body(head.params[0])
        self.builder.jump(head, self.op(ops.ADD, head.params[0], ONE, nsw=True))
        self.builder.block = after

    def fork(self, condition: Value) -> tuple[Block, Block]:
        assert condition.type is I1
        blocks = self.builder.new_block(), self.builder.new_block()
        self.builder.branch(condition, *blocks)
        return blocks

    @contextmanager
    def using(self, dialect: Dialect) -> Iterator[None]:
        outer, self.dialect = self.dialect, dialect
        try:
            yield
        finally:
            self.dialect = outer

    def checkpoint(self) -> Checkpoint:
        block = self.builder.block
        return Checkpoint(
            block, len(block.instrs), len(self.function.blocks), len(self.declarations), len(self._deferred)
        )

    def roll_back(self, checkpoint: Checkpoint) -> None:
        self.builder.block = checkpoint.block
        del checkpoint.block.instrs[checkpoint.instrs :]
        del self.function.blocks[checkpoint.blocks :]
        del self.declarations[checkpoint.declarations :]
        del self._deferred[checkpoint.deferred :]

    def finish(self) -> Function:
        """Add the function, and the local memory that it declared, to the module."""
        if self._deferred:
            raise self._deferred[0]
        entry, first = self.function.blocks[:2]
        for declaration in self.declarations:
            if isinstance(declaration, Variable):
                add_variable(self.module, declaration)
            else:
                entry.instrs.append(declaration)  # type: ignore[arg-type]
        entry.instrs.append(make(ops.JUMP, location=self.function.location))
        entry.terminator.edges = [Edge(first)]
        self.function.blocks = reverse_postorder(self.function)
        self.module.functions[self.function.name] = self.function
        return self.function


def add_variable(module: Module, variable: Variable) -> None:
    """Add it under its name, numbered if that is taken."""
    stem, count = variable.name, 0
    while variable.name in module.variables:
        count += 1
        variable.name = f"{stem}.{count}"
    module.variables[variable.name] = variable


def _fold(op: Op, type: Type | None, args: Sequence[Any]) -> Const:
    assert op.evaluate is not None and type is not None
    with np.errstate(all="ignore"):
        return const(type, op.evaluate(type, args[0].type, *(arg.number for arg in args)))
