"""Parses the IR's text form in linear time. Any text that is not a module raises `ValueError`.

Only syntax and names are checked here; `verify` checks the rest.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ndrange.ir.builder import result_type
from ndrange.ir.nodes import (
    FALSE,
    TRUE,
    Block,
    Const,
    Edge,
    Function,
    Instr,
    Location,
    Module,
    Param,
    Undef,
    Value,
    Variable,
    const,
)
from ndrange.ir.ops import OPS
from ndrange.ir.printer import KEYWORDS
from ndrange.ir.signature import Argument, Signature
from ndrange.ir.types import SPACES, TYPES, VOID, Type

_Item = TypeVar("_Item")

# The closing quote is optional so that an unclosed string is scanned only once.
_TOKEN = r'"(?:[^"\\]|\\.)*+"?|#.*|->|[%-]?[\w.][\w.+-]*|\S'
_STRING = r'"(?:[^"\\]|\\[\\"nrt]|\\x[0-9a-f]{2}|\\u[0-9a-f]{4}|\\U[0-9a-f]{8})*+"'
_SCALAR_DTYPE = r"[<>|][biufcSV]\d{1,9}"
_MAX_NESTING = 64
_END = "the end of the line"


def parse_module(text: str) -> Module:
    parser, number = _Parser(), 0
    tokenize = re.compile(_TOKEN, re.ASCII).findall
    try:
        for line in text.removeprefix("\ufeff").split("\n"):
            number += 1
            if tokens := [token for token in tokenize(line) if token[0] != "#"]:
                parser.line(_Line(tokens))
        return parser.finish()
    except ValueError as error:
        raise ValueError(f"invalid IR at line {number}: {str(error)[:200]}") from None


class _Line:
    """The tokens of one line, and the grammar that needs no context."""

    def __init__(self, tokens: list[str]) -> None:
        self.remaining = [_END, *reversed(tokens)]

    @property
    def next(self) -> str:
        return self.remaining[-1]

    def unexpected(self, wanted: str) -> ValueError:
        return ValueError(f"expected {wanted}, found {self.next if self.next is _END else ascii(self.next)}")

    def take(self, wanted: str, matches: object = True) -> str:
        if not matches or self.next is _END:
            raise self.unexpected(wanted)
        return self.remaining.pop()

    def accept(self, token: str) -> bool:
        return self.next == token and bool(self.remaining.pop())

    def expect(self, token: str) -> None:
        self.take(repr(token), self.next == token)

    def word(self, wanted: str) -> str:
        return self.take(wanted, self.next.isidentifier())

    def integer(self) -> int:
        return int(self.take("an integer", self.next.removeprefix("-")[:1].isdigit()), 0)

    def string(self) -> str:
        token = self.take("a string", re.fullmatch(_STRING, self.next))
        return token[1:-1].encode("ascii", "backslashreplace").decode("unicode_escape")

    def type(self) -> Type:
        return TYPES[self.take("a type", self.next in TYPES)]

    def symbol(self) -> str:
        self.expect("@")
        return self.string() if self.next[0] == '"' else self.word("a name")

    def separated(self, item: Callable[[], _Item]) -> list[_Item]:
        items = [item()]
        while self.accept(","):
            items.append(item())
        return items

    def parenthesized(self, item: Callable[[], _Item]) -> list[_Item]:
        """The items in parentheses; none if there are no parentheses."""
        if not self.accept("(") or self.accept(")"):
            return []
        items = self.separated(item)
        self.expect(")")
        return items

    def literal(self, depth: int = 0) -> Any:
        if self.next == "(":
            if depth == _MAX_NESTING:
                raise ValueError(f"tuples nest more than {_MAX_NESTING} deep")
            return tuple(self.parenthesized(lambda: self.literal(depth + 1)))
        if self.next in KEYWORDS:
            return KEYWORDS[self.take("a keyword")]
        if self.next[0] == '"':
            return self.string()
        return self.word("a word") if self.next.isidentifier() else self.integer()

    def attributes(self) -> dict[str, Any]:
        attributes: dict[str, Any] = {}
        while self.next.isidentifier() and self.next != "at":
            name = self.word("an attribute")
            _define(attributes, name, self.literal() if self.accept("=") else True)
        return attributes

    def location(self, file: str | None = None) -> Location | None:
        if not self.accept("at"):
            return None
        if file is None or self.next[0] == '"':
            file = self.string()
            self.expect(":")
        line = self.integer()
        column, end_column = (self.integer() if self.accept(":") else 0 for _ in range(2))
        return Location(file, line, column, end_column)

    def constant(self) -> Value:
        if self.next in ("true", "false"):
            return TRUE if self.take("a value") == "true" else FALSE
        type = TYPES[self.take("a value", self.next in TYPES and self.next != VOID.name)]
        if self.accept("undef"):
            return Undef(type)
        if type.kind == "float" and not self.next.startswith("0x"):
            return const(type, float(self.take("a number")))
        number = self.integer()
        if not -(1 << type.bits - 1) <= number < 1 << type.bits:
            raise ValueError(f"the constant does not fit {type}")
        return Const(type, number)


class _Parser:
    """The top level of a module."""

    def __init__(self) -> None:
        self.module = Module()
        self.pointers: list[tuple[Variable, Any]] = []
        self.open: _FunctionParser | None = None

    def line(self, line: _Line) -> None:
        if self.open is None:
            self.declaration(line)
        elif line.accept("}"):
            function, self.open = self.open.finish(), None
            _define(self.module.functions, function.name, function)
        else:
            self.open.line(line)
        if line.next is not _END:
            raise line.unexpected(_END)

    def declaration(self, line: _Line) -> None:
        word = line.take("`variable`, `function` or `kernel`", line.next in ("variable", "function", "kernel"))
        if word != "variable":
            self.open = _FunctionParser(line, self.module.variables, is_kernel=word == "kernel")
            return
        name, fields = line.symbol(), line.attributes()
        optional = {
            "data": str,
            "pointers": tuple,
            "mutable": bool,
            "linkage": str,
            "source_name": str,
            "dtype": object,
        }
        _check_fields(fields, {"space": str, "size": int, "align": int}, optional)
        if fields["space"] not in SPACES:
            raise ValueError(f"unknown address space {fields['space']!a}")
        pointers, data = fields.pop("pointers", ()), bytes.fromhex(fields.pop("data", ""))
        variable = Variable(name, data=data, location=line.location(), **_with_dtype(fields))
        _define(self.module.variables, name, variable)
        self.pointers += [(variable, pointer) for pointer in pointers]

    def finish(self) -> Module:
        if self.open is not None:
            raise ValueError("the text ends inside a function")
        for variable, pointer in self.pointers:
            match pointer:
                case (int(offset), str(target), int(addend)) if target in self.module.variables:
                    variable.pointers.append((offset, self.module.variables[target], addend))
                case _:
                    raise ValueError(f"a pointer in {variable.name!a} is not (offset, variable, addend)")
        return self.module


class _FunctionParser:
    """One function. Blocks and values may be used before they are defined."""

    def __init__(self, line: _Line, variables: dict[str, Variable], is_kernel: bool) -> None:
        self.variables = variables
        self.values: dict[str, Value] = {}
        self.forward: dict[Value, str] = {}
        self.blocks: dict[str, Block] = {}
        self.edges: list[tuple[Edge, str]] = []
        self.arguments: list[Argument] = []
        self.function = Function(line.symbol(), [self.block(line)])
        if line.accept("->"):
            self.function.returns = tuple(line.separated(line.type))
        attributes = line.attributes()
        self.function.linkage = attributes.pop("linkage", "internal")
        self.requirements = attributes if is_kernel else None
        optional = {"required_local_size": tuple, "max_local_size": int, "sub_group_size": int}
        _check_fields(attributes, {}, optional | {"flush_subnormals": bool, "symbol": str} if is_kernel else {})
        self.function.location = line.location()
        self.file = self.function.location.file if self.function.location else None
        line.expect("{")

    def line(self, line: _Line) -> None:
        if self.requirements is not None and line.accept("argument"):
            self.arguments.append(_argument(line.attributes()))
        elif line.remaining[1] == ":":
            label, block = line.word("a label"), self.block(line)
            line.expect(":")
            _define(self.blocks, label, block)
            self.function.blocks.append(block)
        else:
            self.function.blocks[-1].instrs.append(self.instr(line))

    def finish(self) -> Function:
        for edge, label in self.edges:
            edge.block = _look_up(self.blocks, label, "block")
        self.function.substitute({use: _look_up(self.values, name, "value") for use, name in self.forward.items()})
        if self.requirements is not None:
            self.function.signature = Signature(tuple(self.arguments), **self.requirements)
        return self.function

    def block(self, line: _Line) -> Block:
        return Block(line.parenthesized(lambda: self.param(line)))

    def param(self, line: _Line) -> Param:
        name = line.take("a parameter", line.next[0] == "%")
        line.expect(":")
        param = Param(line.type(), name[1:] if name[1:].isidentifier() else "")
        if line.next[0] == '"':
            param.name = line.string()
        _define(self.values, name, param)
        return param

    def instr(self, line: _Line) -> Instr:
        name, type = None, None
        if line.next[0] == "%":
            name = line.take("a name")
            type = line.type() if line.accept(":") else None
            line.expect("=")
        instr = Instr(OPS[line.take("an operation", line.next in OPS)], VOID, [], {})
        if line.next[0] in "%@" or line.next in KEYWORDS:
            instr.args.append(self.value(line))
            if not instr.op.edges:
                instr.args += line.separated(lambda: self.value(line)) if line.accept(",") else []
        if instr.op.edges:
            if instr.args:
                line.expect(",")
            instr.edges = line.separated(lambda: self.edge(line))
        instr.attrs, instr.location = line.attributes(), line.location(self.file)
        if instr.location is not None:
            self.file = instr.location.file
        instr.type = type or self.infer_type(instr, named=name is not None)
        if name is not None:
            _define(self.values, name, instr)
        return instr

    def infer_type(self, instr: Instr, named: bool) -> Type:
        op = instr.op
        if op.result == "same":
            if len(instr.args) != len(op.operands):
                raise ValueError(f"`{op}` takes {len(op.operands)} operands, not {len(instr.args)}")
            type = None if any(arg in self.forward for arg in instr.args) else result_type(op, instr.args)
        else:
            type = result_type(op, instr.args)
        if type is None and named:
            raise ValueError(f"the result of this `{op}` needs a type, as in `%x: i32 = {op}`")
        return type or VOID

    def edge(self, line: _Line) -> Edge:
        label = line.word("a label")
        edge = Edge(Block(), line.parenthesized(lambda: self.value(line)))
        self.edges.append((edge, label))
        return edge

    def value(self, line: _Line) -> Value:
        if line.next == "@":
            return _look_up(self.variables, line.symbol(), "variable")
        if line.next[0] != "%":
            return line.constant()
        name = line.take("a value")
        if name in self.values:
            return self.values[name]
        placeholder = Param(VOID)
        self.forward[placeholder] = name
        return placeholder


def _define(scope: dict[str, _Item], name: str, item: _Item) -> None:
    if name in scope:
        raise ValueError(f"{name!a} is defined twice")
    scope[name] = item


def _look_up(scope: dict[str, _Item], name: str, noun: str) -> _Item:
    if name not in scope:
        raise ValueError(f"the {noun} {name!a} is not defined")
    return scope[name]


def _check_fields(fields: dict[str, Any], required: dict[str, type], optional: dict[str, type]) -> None:
    if missing := required.keys() - fields:
        raise ValueError(f"`{min(missing)}` is missing")
    for name, value in fields.items():
        kind = _look_up(required | optional, name, "attribute")
        if not isinstance(value, kind):
            raise ValueError(f"`{name}` must be of type {kind.__name__}")


def _argument(fields: dict[str, Any]) -> Argument:
    optional = {"dtype": object, "offsets": tuple, "lanes": int, "align": int, "signless": bool}
    _check_fields(fields, {"name": str, "kind": str, "type_name": str}, optional)
    return Argument(**_with_dtype(fields))


def _with_dtype(fields: dict[str, Any]) -> dict[str, Any]:
    if "dtype" in fields:
        try:
            fields["dtype"] = _dtype(fields["dtype"])
        except (TypeError, OverflowError) as error:
            raise ValueError(f"invalid dtype: {error}") from None
    return fields


def _dtype(description: Any) -> Any:
    match description:
        case str() if re.fullmatch(_SCALAR_DTYPE, description):
            return np.dtype(description)
        case ("array", base, tuple(shape)):
            return np.dtype((_dtype(base), shape))
        case ("struct", int(size), bool(aligned), tuple(fields)):
            layout: Any = {
                "names": [name for name, _, _ in fields],
                "formats": [_dtype(field) for _, field, _ in fields],
                "offsets": [offset for _, _, offset in fields],
                "itemsize": size,
            }
            return np.dtype(layout, align=aligned)
    raise ValueError("invalid dtype")
