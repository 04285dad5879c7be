"""C's `printf`, with OpenCL's vector conversions, as one `print` of scalars. Strings become part of the format."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ndrange.ir import F64, I8, I16, I32, I64, Builder, Const, Instr, Value, Variable, compile_error, ops

_CONVERSION = re.compile(
    r"%(?P<flags>[-+ #0]*)(?P<width>\*|\d*)(?P<precision>\.(?:\*|\d*))?(?:v(?P<lanes>\d+))?"
    r"(?P<length>hh|hl|ll|[hljztL])?(?P<kind>.?)",
    re.DOTALL,
)
_LENGTHS = {None: I32, "hl": I32, "hh": I8, "h": I16}


def lower_printf(builder: Builder, format: Value, arguments: Sequence[Sequence[Value]]) -> None:
    """Each argument is given by its lanes."""
    pointers = [format, *(lanes[0] for lanes in arguments if lanes and lanes[0].type.kind == "pointer")]
    choice = next((source for source in map(_uncast, pointers) if _is_choice_of_strings(source)), None)
    if not isinstance(choice, Instr):
        _Printer(builder, iter(arguments)).print(format)
        return
    arms, done = [builder.new_block(), builder.new_block()], builder.new_block()
    builder.branch(choice.args[0], *arms)
    for builder.block, chosen in zip(arms, choice.args[1:], strict=True):
        (text,), *rest = ([chosen if _uncast(x) is choice else x for x in lanes] for lanes in [[format], *arguments])
        lower_printf(builder, text, rest)
        builder.jump(done)
    builder.block = done


def _uncast(pointer: Value) -> Value:
    while isinstance(pointer, Instr) and pointer.op is ops.SPACE_CAST:
        pointer = pointer.args[0]
    return pointer


def _is_choice_of_strings(pointer: Value) -> bool:
    if not isinstance(pointer, Instr) or pointer.op is not ops.SELECT:
        return False
    return all(constant_string(arm) is not None or _is_choice_of_strings(_uncast(arm)) for arm in pointer.args[1:])


def constant_string(pointer: Value) -> bytes | None:
    """The text that `pointer` points to, if that is plain from how the pointer was made."""
    pointer, offset = _uncast(pointer), 0
    while isinstance(pointer, Instr) and pointer.op is ops.PTR_ADD and isinstance(pointer.args[1], Const):
        pointer, offset = _uncast(pointer.args[0]), offset + pointer.args[1].signed
    if isinstance(pointer, Variable) and pointer.space != "local" and not pointer.mutable and offset >= 0:
        return pointer.data[offset:].partition(b"\0")[0]
    return None


class _Printer:
    def __init__(self, builder: Builder, arguments: Iterator[Sequence[Value]]) -> None:
        self._builder = builder
        self._arguments = arguments
        self._operands: list[Value] = []
        self._dtypes: list[str] = []

    def print(self, format: Value) -> None:
        text = _CONVERSION.sub(self._conversion, self._string(format, "the format").decode(errors="replace"))
        self._builder.emit(ops.PRINT, *self._operands, format=text, dtypes=tuple(self._dtypes), style="c")

    def _string(self, pointer: Value, role: str) -> bytes:
        text = constant_string(pointer)
        if text is None:
            raise compile_error(self._builder.location, f"{role} of `printf` must be a string literal")
        return text

    def _next(self, conversion: str, kind: str, lanes: int = 1) -> Sequence[Value]:
        values = next(self._arguments, None)
        if values is None:
            raise compile_error(self._builder.location, f"`printf` has no argument for `{conversion}`")
        if len(values) != lanes or values[0].type.kind not in kind:
            raise compile_error(self._builder.location, f"the argument of `printf` for `{conversion}` has another type")
        return values

    def _conversion(self, match: re.Match[str]) -> str:
        kind, width, precision = match["kind"], match["width"], match["precision"] or ""
        if kind == "%":
            return "%%"
        if not kind or kind not in "diouxXcpsaAeEfFgG":
            raise compile_error(self._builder.location, f"`printf` has no conversion `{match[0]}`")
        stars = [self._next(match[0], "int")[0] for _ in range((width + precision).count("*"))]
        if kind == "s":
            return self._text(match, stars)
        wanted = "float" if kind in "aAeEfFgG" else "int pointer"
        parts = []
        for value in self._next(match[0], wanted, int(match["lanes"] or 1)):
            operand, dtype = self._promote(value, kind, match["length"])
            self._operands += [*stars, operand]
            self._dtypes += ["i4"] * len(stars) + [dtype]
            length = "l" if operand.type is I64 and kind != "p" else ""
            parts.append(f"%{match['flags']}{width}{precision}{length}{kind}")
        return ",".join(parts)

    def _text(self, match: re.Match[str], stars: list[Value]) -> str:
        if not all(isinstance(star, Const) for star in stars):
            raise compile_error(self._builder.location, f"`printf` needs constants for each `*` of `{match[0]}`")
        text = self._string(self._next(match[0], "pointer")[0], f"the argument for `{match[0]}`")
        layout = f"%{match['flags']}{match['width']}{match['precision'] or ''}s".encode()
        numbers = [star.signed for star in stars if isinstance(star, Const)]
        return (layout % (*numbers, text)).decode(errors="replace").replace("%", "%%")

    def _promote(self, value: Value, kind: str, length: str | None) -> tuple[Value, str]:
        builder, signed = self._builder, kind in "dic"
        if value.type.kind == "float":
            return value if value.type is F64 else builder.emit(ops.FCONVERT, value, type=F64), "f8"
        if value.type.kind == "pointer":
            value = builder.emit(ops.PTR_TO_INT, value)
        type = I64 if kind == "p" else _LENGTHS.get(length, I64)
        value = builder.resize(value, type, signed=signed)
        value = builder.resize(value, I64 if type is I64 else I32, signed=signed)
        return value, f"{'i' if signed else 'u'}{value.type.size}"
