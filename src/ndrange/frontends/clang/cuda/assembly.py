"""Inline PTX. What `instructions` knows becomes IR, so that it runs on every device; the rest runs only on CUDA."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from ndrange.frontends.clang.cuda.instructions import Statement, find_lowering
from ndrange.frontends.clang.cuda.registers import Registers, UnknownPtxError, reinterpret
from ndrange.frontends.llvm import Call
from ndrange.ir import I64, Builder, Const, Edge, Undef, Value, ops

_COMMENT = re.compile(r"//.*|/\*[\s\S]*?\*/")
_STATEMENT = re.compile(r"[\s{}]*(?:@(!?\s*[%\w]+)\s+)?([\w.:]+)\s*(.*)", re.DOTALL)
_OPERAND = re.compile(r"\{[^}]*\}|\[[^\]]*\]|[^,\s][^,]*")


def lower_assembly(call: Call, constraints: str) -> list[Value]:
    builder = call.builder
    start, count, blocks = builder.block, len(builder.block.instrs), len(builder.function.blocks)
    try:
        statements = _parse(call.name)
        if all(find_lowering(statement).everywhere for statement in statements):
            return _translate(call, constraints, statements)
        has_ptx = builder.emit(ops.HAS_FEATURE, name="ptx")
        return _either(
            builder,
            has_ptx,
            lambda: _pass_through(call, constraints),
            lambda: _translate(call, constraints, statements),
        )
    except UnknownPtxError:
        builder.block = start
        del start.instrs[count:], builder.function.blocks[blocks:]
        return _pass_through(call, constraints)


def _parse(text: str) -> list[Statement]:
    statements = []
    for part in re.sub(r"\$\{(\d+)\}", r"$\1", _COMMENT.sub("", text)).split(";"):
        if match := _STATEMENT.fullmatch(part):
            statements.append(Statement(match[2], [word.strip() for word in _OPERAND.findall(match[3])], match[1]))
        elif part.strip(" \t\r\n{}"):
            raise UnknownPtxError
    declared = [name for statement in statements if statement.opcode.startswith(".reg") for name in statement.operands]
    if len(set(declared)) < len(declared):  # One may hide another, and scopes are not followed.
        raise UnknownPtxError
    return [statement for statement in statements if not statement.opcode.startswith(".reg")]


def _pass_through(call: Call, constraints: str) -> list[Value]:
    builder, types = call.builder, tuple(call.result.types)
    instr = builder.emit(ops.PTX, *call.values, text=call.name, constraints=constraints, returns=types)
    return [builder.emit(ops.RESULT, instr, type=type, index=index) for index, type in enumerate(types)]


def _translate(call: Call, constraints: str, statements: Sequence[Statement]) -> list[Value]:
    """The outputs are `$0` and up. An input whose constraint is a number is that output's first value."""
    types, registers = call.result.types, Registers(call.builder)
    registers.values |= {f"${number}": Undef(type) for number, type in enumerate(types)}
    inputs = constraints.split(",")[len(types) :]
    for number, (constraint, argument) in enumerate(zip(inputs, call.arguments, strict=False), len(types)):
        if len(argument.values) != 1:
            raise UnknownPtxError
        registers.values[f"${constraint if constraint.isdecimal() else number}"] = argument.values[0]
    for statement in statements:
        if statement.guard:
            _run_guarded(registers, statement)
        else:
            find_lowering(statement).run(registers, statement)
    return [reinterpret(call.builder, registers.values[f"${number}"], type) for number, type in enumerate(types)]


def _run_guarded(registers: Registers, statement: Statement) -> None:
    builder, before, written = registers.builder, dict(registers.values), dict[str, Value]()

    def run() -> list[Value]:
        find_lowering(statement).run(registers, statement)
        written.update({name: value for name, value in registers.values.items() if value is not before.get(name)})
        return list(written.values())

    def skip() -> list[Value]:
        return [reinterpret(builder, before.get(name, Const(I64, 0)), value.type) for name, value in written.items()]

    merged = _either(builder, registers.read(statement.guard or "", "b1"), run, skip)
    registers.values.update(zip(written, merged, strict=True))


def _either(builder: Builder, test: Value, *arms: Callable[[], list[Value]]) -> list[Value]:
    """The values of the first arm if `test` holds, else those of the second."""
    starts, join = [builder.new_block(), builder.new_block()], None
    builder.branch(test, *map(Edge, starts))
    for builder.block, arm in zip(starts, arms, strict=True):
        values = arm()
        join = join or builder.new_block(*(value.type for value in values))
        builder.jump(join, *values)
    assert join is not None
    builder.block = join
    return list(join.params)
