"""Prints IR as ASCII text. Equal modules give equal text, and broken ones still print, for the verifier's sake."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from ndrange.ir.nodes import Const, Edge, Function, Instr, Location, Module, Param, Undef, Value, Variable
from ndrange.ir.types import I1, TYPES, VOID, Type

# The words that do not stand for themselves in an attribute.
KEYWORDS: dict[str, Any] = {"true": True, "false": False, "none": None, **TYPES}


def print_module(module: Module) -> str:
    variables = "".join(map(_variable, module.variables.values()))
    return "\n".join(filter(None, [variables, *map(print_function, module.functions.values())]))


def print_function(function: Function, marked: Instr | None = None) -> str:
    """The function's text, with a comment that points out the `marked` instruction."""
    return _FunctionPrinter(function).text(marked)


class _FunctionPrinter:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.labels = {block: f"b{number}" for number, block in enumerate(function.blocks)}
        self.names = _name_values(function)
        self.file = function.location.file if function.location else None

    def text(self, marked: Instr | None) -> str:
        lines = self.header()
        for number, block in enumerate(self.function.blocks):
            if number:
                lines.append(f"b{number}({self.params(block.params)}):" if block.params else f"b{number}:")
            for instr in block.instrs:
                lines.append(self.instr(instr) + ("  # <--- here" if instr is marked else ""))
        return "\n".join(lines) + "\n}\n"

    def header(self) -> list[str]:
        function, signature = self.function, self.function.signature
        params = self.params(function.params) if function.blocks else ""
        line = f"{'function' if signature is None else 'kernel'} {_symbol(function.name)}({params})"
        if function.returns:
            line += " -> " + ", ".join(type.name for type in function.returns)
        if function.linkage != "internal":
            line += f" linkage={function.linkage}"
        arguments = []
        if signature is not None:
            line += _attributes(_fields(signature, without="arguments"))
            arguments = ["  argument" + _attributes(_fields(argument)) for argument in signature.arguments]
        return [line + _location(function.location) + " {", *arguments]

    def params(self, params: list[Param]) -> str:
        return ", ".join(map(self.param, params))

    def param(self, param: Param) -> str:
        text = f"{self.names[param]}: {param.type.name}"
        return f"{text} {_quote(param.name)}" if param.name and self.names[param][1:] != param.name else text

    def instr(self, instr: Instr) -> str:
        line = "  "
        if name := self.names.get(instr):
            line += f"{name} = " if instr.type is VOID else f"{name}: {instr.type.name} = "
        line += instr.op.name
        if operands := [*map(self.value, instr.args), *map(self.edge, instr.edges)]:
            line += " " + ", ".join(operands)
        if instr.attrs:
            line += _attributes(instr.attrs)
        if instr.location is not None:
            line += _location(instr.location, self.file)
            self.file = instr.location.file
        return line

    def edge(self, edge: Edge) -> str:
        label = self.labels.get(edge.block, "<foreign block>")
        return f"{label}({', '.join(map(self.value, edge.args))})" if edge.args else label

    def value(self, value: Value) -> str:
        if isinstance(value, Const):
            return _constant(value)
        if isinstance(value, Undef):
            return f"{value.type.name} undef"
        if isinstance(value, Variable):
            return _symbol(value.name)
        return self.names.get(value) or f"<undefined {getattr(value, 'op', type(value).__name__)}>"


def _name_values(function: Function) -> dict[Value, str]:
    """Number the values in order. A parameter goes by its own name if that is plain and not taken."""
    names: dict[Value, str] = {}
    taken = set()
    for block in function.blocks:
        for param in block.params:
            if _is_word(param.name) and param.name not in taken:
                taken.add(param.name)
                names[param] = f"%{param.name}"
            else:
                names[param] = f"%{len(names) - len(taken)}"
        for instr in block.instrs:
            if instr.type is not VOID or instr.attrs.get("returns"):
                names[instr] = f"%{len(names) - len(taken)}"
    return names


def _variable(variable: Variable) -> str:
    fields = _fields(variable, without="name location type")
    if variable.data:
        fields["data"] = variable.data.hex()
    if variable.pointers:
        fields["pointers"] = tuple((offset, target.name, addend) for offset, target, addend in variable.pointers)
    else:
        del fields["pointers"]
    return f"variable {_symbol(variable.name)}{_attributes(fields)}{_location(variable.location)}\n"


def _fields(record: Any, without: str = "") -> dict[str, Any]:
    """The fields of a dataclass that differ from their defaults."""
    fields = {}
    for field in dataclasses.fields(record):
        value = getattr(record, field.name)
        if isinstance(value, np.dtype):
            value = _describe_dtype(value)
        if field.name not in without.split() and value != field.default:
            fields[field.name] = value
    return fields


def _describe_dtype(dtype: np.dtype[Any]) -> Any:
    if dtype.subdtype is not None:
        return ("array", _describe_dtype(dtype.base), dtype.shape)
    if dtype.fields is not None:
        fields = tuple((name, _describe_dtype(field[0]), field[1]) for name, field in dtype.fields.items())
        return ("struct", dtype.itemsize, dtype.isalignedstruct, fields)
    return dtype.str


def _constant(constant: Const) -> str:
    type = constant.type
    if type is I1:
        return "true" if constant.bits else "false"
    if type.kind != "float":
        return f"{type.name} {constant.signed}"
    number = constant.number
    if number != number:
        return f"{type.name} {constant.bits:#x}"
    # Unlike `str` of a NumPy scalar, these digits do not depend on the user's print options.
    shortest = float(np.format_float_scientific(number))
    return f"{type.name} {shortest if number.dtype.type(shortest) == number else float(number)}"


def _attributes(attributes: Mapping[str, Any]) -> str:
    return "".join(
        f" {name}" if value is True else f" {name}={_literal(value)}" for name, value in sorted(attributes.items())
    )


def _literal(value: Any) -> str:
    if isinstance(value, str):
        return value if _is_word(value) and value not in KEYWORDS else _quote(value)
    if isinstance(value, Type):
        return value.name
    if isinstance(value, tuple | list):
        return f"({', '.join(map(_literal, value))})"
    return str(value).lower()


def _location(location: Location | None, known_file: str | None = None) -> str:
    if location is None:
        return ""
    file, line, column, end_column = location
    place = f"{line}:{column}:{end_column}" if end_column else f"{line}:{column}" if column else line
    return f" at {place}" if file == known_file else f" at {_quote(file)}:{place}"


def _symbol(name: str) -> str:
    return "@" + (name if _is_word(name) else _quote(name))


def _is_word(text: str) -> bool:
    return text.isidentifier() and text.isascii()


def _quote(text: str) -> str:
    return '"' + text.encode("unicode_escape").decode().replace('"', '\\"') + '"'
