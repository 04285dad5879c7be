"""Calls from a checked kernel into the sanitizer's kernel code."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

from ndrange.frontends.python import translate_function
from ndrange.ir import POINTER, Builder, Function, Instr, Param, Value, ops
from ndrange.sanitize.subject import Subject

# A value, or a value and its NumPy code where that is not `i8`, or `u1` for what a pointer points to.
Operand = Value | tuple[Value, str]


def call(
    subject: Subject, builder: Builder, function: Callable[..., Any], fixed: tuple[Hashable, ...], *operands: Operand
) -> list[Value]:
    """`function` takes what is `fixed` at compile time, then the operands."""
    values = [operand[0] if isinstance(operand, tuple) else operand for operand in operands]
    types = [_type_of(operand) for operand in operands]
    name = f"race {function.__name__} {fixed} {types}"
    if name not in subject.module.functions:
        translate_function(subject.module, partial(function, *fixed), types, name)
    return builder.call(name, values, subject.module.functions[name].returns)


def _type_of(operand: Operand) -> str:
    value, code = operand if isinstance(operand, tuple) else (operand, "")
    return f"{value.type.space}*{code or 'u1'}" if value.type.space else code or f"i{value.type.size}"


def ends_item(subject: Subject, builder: Builder, instr: Instr) -> bool:
    return instr.op in (ops.RETURN, ops.UNREACHABLE) and builder.function is subject.kernel


def group_memory(subject: Subject, builder: Builder, name: str, nbytes: int) -> Value:
    """It comes with the launch's local memory, since a GPU allows far less in variables."""
    return subject.word(builder, f"group {nbytes} {name}", POINTER["local"])


def private_state(subject: Subject, size: int) -> dict[Function, Value]:
    """Bytes for each item, as each function sees them. Recursive ones get them from their callers."""
    state = subject.after(subject.kernel, subject.kernel).emit(ops.ALLOCA, size=size, align=8)
    states: dict[Function, Value] = {subject.kernel: state}
    for function in subject.functions:
        if function is not subject.kernel:
            function.params.append(Param(state.type))
            states[function] = function.params[-1]
    for callers in subject.callers.values():
        for caller, instr in callers:
            instr.args = [*instr.args, states[caller]]
    return states
