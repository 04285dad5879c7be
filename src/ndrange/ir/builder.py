"""Appends instructions to a function, working out their types from the op table."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from ndrange.errors import InternalError
from ndrange.ir import ops
from ndrange.ir.nodes import TRUE, Block, Const, Edge, Function, Instr, Location, Param, Value
from ndrange.ir.ops import Op
from ndrange.ir.types import I64, TYPES, Type

GENERIC_OPERANDS = ("int", "float", "pointer", "bits", "any")


def result_type(op: Op, args: Sequence[Value]) -> Type | None:
    """The type that `op` yields for `args`, or None when the instruction must name it."""
    if op.result == "same":
        operands = reversed(list(zip(op.operands, args, strict=True)))
        return next(arg.type for word, arg in operands if word in GENERIC_OPERANDS)
    return TYPES.get(op.result)


def make(op: Op, *args: Value, type: Type | None = None, location: Location | None = None, **attrs: Any) -> Instr:
    """An instruction that belongs to no block yet."""
    type = type or result_type(op, args)
    if type is None:
        raise InternalError(f"`{op}` needs a result type")
    return Instr(op, type, list(args), attrs, location)


class Builder:
    """Emits at the end of `block`, marking each instruction with `location`. Callers set both."""

    def __init__(self, function: Function, block: Block | None = None) -> None:
        self.function = function
        self.block = block or function.blocks[0]
        self.location: Location | None = None

    def new_block(self, *types: Type) -> Block:
        block = Block([Param(type) for type in types])
        self.function.blocks.append(block)
        return block

    def emit(self, op: Op, *args: Value, type: Type | None = None, **attrs: Any) -> Instr:
        instr = make(op, *args, type=type, location=self.location, **attrs)
        self.block.instrs.append(instr)
        return instr

    def offset(self, pointer: Value, nbytes: int) -> Value:
        return self.emit(ops.PTR_ADD, pointer, Const(I64, nbytes)) if nbytes else pointer

    def all_of(self, tests: Iterable[Value]) -> Value:
        first, *others = list(tests) or [TRUE]
        for other in others:
            first = self.emit(ops.AND, first, other)
        return first

    def resize(self, value: Value, type: Type, *, signed: bool) -> Value:
        """Truncate or extend an integer."""
        if value.type is type:
            return value
        op = ops.TRUNC if type.bits < value.type.bits else ops.SEXT if signed else ops.ZEXT
        return self.emit(op, value, type=type)

    def call(self, callee: str, args: Sequence[Value], returns: Sequence[Type] = ()) -> list[Value]:
        call = self.emit(ops.CALL, *args, callee=callee, returns=tuple(returns))
        return [self.emit(ops.RESULT, call, type=type, index=index) for index, type in enumerate(returns)]

    def jump(self, target: Block, *args: Value) -> None:
        self.emit(ops.JUMP).edges = [Edge(target, list(args))]

    def branch(self, condition: Value, if_true: Block | Edge, if_false: Block | Edge) -> None:
        edges = [target if isinstance(target, Edge) else Edge(target) for target in (if_true, if_false)]
        self.emit(ops.BRANCH, condition).edges = edges
