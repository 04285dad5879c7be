"""C's `printf` as one `print` of scalars.

The host cannot follow a device's pointers, so strings travel in the format. One that is known takes the place of its
`%s`. Otherwise the format gets the program's strings appended, and the operand is a position among them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ndrange.frontends.builtins.invocation import code_of
from ndrange.ir import I64, Builder, Const, Instr, Module, Value, Variable, compile_error, ops
from ndrange.ir.nodes import made_by
from ndrange.ir.printf import CONVERSION, ESCAPED, format_printf

_NULL = b"(null)"


class Printer:
    """Lowers the calls of `printf` in one module. Call `finish` once the module is whole."""

    def __init__(self) -> None:
        self._rows = Variable("printf.strings", "constant", 0, 8)  # as `library.strings.locate` reads them
        self._with_strings: list[Instr] = []

    def print(self, builder: Builder, format: Value, arguments: Sequence[Sequence[Value]]) -> None:
        """Each argument is given by its lanes. A choice between two formats becomes a choice between two prints."""
        format = _uncast(format)
        if made_by(format, ops.SELECT):
            arms, done = [builder.new_block(), builder.new_block()], builder.new_block()
            builder.branch(format.args[0], *arms)
            for builder.block, chosen in zip(arms, format.args[1:], strict=True):
                self.print(builder, chosen, arguments)
                builder.jump(done)
            builder.block = done
            return
        written = constant_string(format)
        if written is None:
            raise compile_error(builder.location, "the format of `printf` must be a string literal")
        call = _Call(builder, iter(arguments), self._rows)
        text = re.sub(f"{CONVERSION}|%.?", call.conversion, written.decode(errors=ESCAPED))
        dtypes = tuple(code_of(operand.type, signed=False) for operand in call.operands)
        instr = builder.emit(ops.PRINT, *call.operands, format=text, dtypes=dtypes, style="c")
        if call.locates_strings:
            self._with_strings.append(instr)

    def finish(self, module: Module) -> None:
        if not self._with_strings:
            return
        used = {
            value for function in module.functions.values() for instr in function.instrs() for value in instr.uses()
        }
        used |= {target for variable in module.variables.values() for _, target, _ in variable.pointers}
        strings = [variable for variable in module.variables.values() if variable in used and _is_text(variable)]
        # The first row stands for the null pointer.
        contents = [_NULL + b"\0", *(string.data.ljust(string.size, b"\0") for string in strings)]
        self._rows.data = b"".join(bytes(8) + len(content).to_bytes(8, "little") for content in contents)
        self._rows.pointers = [(16 * row, string, 0) for row, string in enumerate(strings, 1)]
        self._rows.size = len(self._rows.data) + 16
        module.variables[self._rows.name] = self._rows
        appended = "\0" + b"".join(contents).decode("latin-1")
        for instr in self._with_strings:
            instr.attrs = {**instr.attrs, "format": instr.attrs["format"] + appended}


def constant_string(pointer: Value) -> bytes | None:
    """The text that `pointer` points to, if that is plain from how the pointer was made."""
    pointer, offset = _uncast(pointer), 0
    while made_by(pointer, ops.PTR_ADD) and isinstance(step := pointer.args[1], Const):
        pointer, offset = _uncast(pointer.args[0]), offset + step.signed
    if isinstance(pointer, Variable) and pointer.space != "local" and not pointer.mutable and offset >= 0:
        end = pointer.data.find(0, offset)
        return pointer.data[offset : end if end >= 0 else None]
    return None


def _is_text(variable: Variable) -> bool:
    return variable.space != "local" and not variable.mutable and variable.align == 1


def _uncast(pointer: Value) -> Value:
    while made_by(pointer, ops.SPACE_CAST):
        pointer = pointer.args[0]
    return pointer


class _Call:
    """Collects the operands of one print, conversion by conversion."""

    def __init__(self, builder: Builder, arguments: Iterator[Sequence[Value]], rows: Variable) -> None:
        self._builder = builder
        self._arguments = arguments
        self._rows = rows
        self.operands: list[Value] = []
        self.locates_strings = False

    def conversion(self, match: re.Match[str]) -> str:
        """What stands for the conversion in the print's format."""
        _, width, precision, lanes, _, letter = match.groups()
        if letter is None:
            raise compile_error(self._builder.location, f"`printf` has no conversion that starts with `{match[0]}`")
        if letter == "%":
            return "%%"
        self.operands += [self._next(match[0], "int")[0] for part in (width, precision) if part == "*"]
        if letter != "s":
            values = self._next(match[0], "float" if letter in "aAeEfFgG" else "int pointer", int(lanes or 1))
            self.operands += [self._builder.emit(ops.PTR_TO_INT, x) if x.type.kind == "pointer" else x for x in values]
            return match[0]
        (pointer,) = self._next(match[0], "pointer")
        text = _NULL if _uncast(pointer) == Const(pointer.type, 0) else constant_string(pointer)
        if text is not None and all(len(part or "") < 4 and part != "*" for part in (width, precision)):
            return format_printf(f"{match[0]}\0{text.decode('latin-1')}\0", [0]).replace("%", "%%")
        self.operands.append(self._locate(pointer, match[0]))
        return match[0]

    def _locate(self, pointer: Value, conversion: str) -> Value:
        builder, message = self._builder, f"the argument for `{conversion}` of `printf` must be a constant string"
        if pointer.type.space not in ("constant", "generic") and not isinstance(pointer, Const):
            raise compile_error(builder.location, message)
        address = builder.emit(ops.PTR_TO_INT, pointer)
        (position,) = builder.call("strings.locate(u8,constant*u8)", [address, self._rows], [I64])
        builder.emit(ops.CHECK, builder.emit(ops.SLE, Const(I64, 0), position), kind="assert", message=message)
        self.locates_strings = True
        return position

    def _next(self, conversion: str, kinds: str, lanes: int = 1) -> Sequence[Value]:
        values = next(self._arguments, None)
        if values is None:
            raise compile_error(self._builder.location, f"`printf` has no argument for `{conversion}`")
        if len(values) != lanes or values[0].type.kind not in kinds:
            raise compile_error(self._builder.location, f"the argument of `printf` for `{conversion}` has another type")
        return values
