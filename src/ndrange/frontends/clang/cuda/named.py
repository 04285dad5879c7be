"""Emits an operation, a function of the library or an OpenCL built-in, given in words. See `__nd` in ndrange/base.h."""

from __future__ import annotations

from collections.abc import Sequence

from ndrange.errors import InternalError
from ndrange.frontends.builtins import Invocation, Operand, lower_builtin
from ndrange.frontends.builtins.invocation import library_name
from ndrange.frontends.builtins.printf import constant_string
from ndrange.frontends.clang.mangling import pack_codes
from ndrange.frontends.llvm import Call
from ndrange.ir import VOID, Builder, Type, Value, ops


def lower_header_call(call: Call) -> list[Value]:
    values = [argument.values[0] for argument in call.arguments]
    texts = [constant_string(value) for value in values]
    first, *further = (text.decode(errors="replace") for text in texts if text is not None)
    codes = [""] * len(values) if first.startswith("op.") else ["", *pack_codes(call.name)]
    operands = [Operand([value], code) for value, code, text in zip(values, codes, texts, strict=True) if text is None]
    return emit_named(call.builder, [*first.split(), *further], operands, call.result.types)


def emit_named(
    builder: Builder, words: Sequence[str], operands: Sequence[Operand], result: Sequence[Type]
) -> list[Value]:
    name, *rest = words
    values = [value for operand in operands for value in operand.values]
    if name.startswith("op."):
        pairs = (word.partition("=") for word in rest)
        attributes = {key: int(text) if text.isdecimal() else text or True for key, _, text in pairs}
        instr = builder.emit(ops.OPS[name[3:]], *values, type=result[0] if result else VOID, **attributes)
        return [instr] if result else []
    if "." in name:
        return builder.call(library_name(name, [_library_type(operand) for operand in operands], rest), values, result)
    lowered = lower_builtin(Invocation(builder, name, operands, result))
    if lowered is None:
        raise InternalError(f"there is no built-in `{name}`")
    return lowered


def _library_type(operand: Operand) -> str:
    if operand.value.type.kind == "pointer":
        return f"{operand.value.type.space}*{operand.code or 'u1'}"
    return operand.code + f"x{operand.lanes}" * (operand.lanes > 1)
