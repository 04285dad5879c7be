"""C's `printf` as one `print` of scalars. The host cannot follow a device's pointers, so strings join the format."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ndrange.frontends.builtins.invocation import code_of
from ndrange.ir import Builder, Const, Value, Variable, compile_error, ops
from ndrange.ir.nodes import made_by
from ndrange.ir.printf import CONVERSION


def lower_printf(builder: Builder, format: Value, arguments: Sequence[Sequence[Value]]) -> None:
    """Each argument is given by its lanes. A choice between two strings becomes a choice between two prints."""
    passed = [[format], *arguments]
    choice = next((_uncast(x) for lanes in passed for x in lanes if _is_choice_of_strings(_uncast(x))), format)
    if not made_by(choice, ops.SELECT) or not _is_choice_of_strings(choice):
        _Printer(builder, arguments).print(format)
        return
    arms, done = [builder.new_block(), builder.new_block()], builder.new_block()
    builder.branch(choice.args[0], *arms)
    for builder.block, chosen in zip(arms, choice.args[1:], strict=True):
        (text,), *rest = ([chosen if _uncast(x) is choice else x for x in lanes] for lanes in passed)
        lower_printf(builder, text, rest)
        builder.jump(done)
    builder.block = done


def constant_string(pointer: Value) -> bytes | None:
    """The text that `pointer` points to, if that is plain from how the pointer was made."""
    pointer, offset = _uncast(pointer), 0
    while made_by(pointer, ops.PTR_ADD) and isinstance(step := pointer.args[1], Const):
        pointer, offset = _uncast(pointer.args[0]), offset + step.signed
    if isinstance(pointer, Variable) and pointer.space != "local" and not pointer.mutable and offset >= 0:
        return pointer.data[offset:].partition(b"\0")[0]
    return None


def _uncast(pointer: Value) -> Value:
    while made_by(pointer, ops.SPACE_CAST):
        pointer = pointer.args[0]
    return pointer


def _is_choice_of_strings(pointer: Value) -> bool:
    if not made_by(pointer, ops.SELECT):
        return False
    return all(constant_string(arm) is not None or _is_choice_of_strings(_uncast(arm)) for arm in pointer.args[1:])


class _Printer:
    def __init__(self, builder: Builder, arguments: Sequence[Sequence[Value]]) -> None:
        self._builder = builder
        self._arguments = iter(arguments)
        self._operands: list[Value] = []

    def print(self, format: Value) -> None:
        written = self._string(format, "the format").decode(errors="replace")
        text = re.sub(f"{CONVERSION}|%.?", self._conversion, written)
        dtypes = tuple(code_of(operand.type, signed=False) for operand in self._operands)
        self._builder.emit(ops.PRINT, *self._operands, format=text, dtypes=dtypes, style="c")

    def _conversion(self, match: re.Match[str]) -> str:
        flags, width, precision, lanes, _, letter = match.groups()
        if letter is None:
            raise compile_error(self._builder.location, f"`printf` has no conversion that starts with `{match[0]}`")
        if letter == "%":
            return "%%"
        stars = [self._next(match[0], "int")[0] for part in (width, precision) if part == "*"]
        if letter == "s":
            return self._text(f"%{flags}{width}{'' if precision is None else f'.{precision}'}s", stars)
        values = self._next(match[0], "float" if letter in "aAeEfFgG" else "int pointer", int(lanes or 1))
        self._operands += stars
        self._operands += [self._builder.emit(ops.PTR_TO_INT, x) if x.type.kind == "pointer" else x for x in values]
        return match[0]

    def _text(self, conversion: str, stars: list[Value]) -> str:
        numbers = [star.signed for star in stars if isinstance(star, Const)]
        if len(numbers) < len(stars):
            raise compile_error(self._builder.location, f"`printf` needs a constant for each `*` of `{conversion}`")
        (pointer,) = self._next(conversion, "pointer")
        is_null = _uncast(pointer) == Const(pointer.type, 0)
        text = b"(null)" if is_null else self._string(pointer, f"the argument for `{conversion}`")
        return (conversion.encode() % (*numbers, text)).decode(errors="replace").replace("%", "%%")

    def _string(self, pointer: Value, role: str) -> bytes:
        text = constant_string(pointer)
        if text is None:
            raise compile_error(self._builder.location, f"{role} of `printf` must be a string literal")
        return text

    def _next(self, conversion: str, kinds: str, lanes: int = 1) -> Sequence[Value]:
        values = next(self._arguments, None)
        if values is None:
            raise compile_error(self._builder.location, f"`printf` has no argument for `{conversion}`")
        if len(values) != lanes or values[0].type.kind not in kinds:
            raise compile_error(self._builder.location, f"the argument of `printf` for `{conversion}` has another type")
        return values
