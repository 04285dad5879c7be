"""Reads operands: the names of values, literals and constant expressions."""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import TYPE_CHECKING

from ndrange.frontends.llvm.shapes import WIDE, Shape
from ndrange.frontends.llvm.tokens import Tokens, UnsupportedConstructError, string_bytes, symbol_name
from ndrange.ir import F64, I8, Builder, Const, Instr, Type, Undef, Value, ops

if TYPE_CHECKING:
    from ndrange.frontends.llvm.module import ModuleReader

Handler = Callable[["Scope", str, Tokens], list[Value]]

# By opcode. A handler reads the rest of its instruction, or the inside of a constant expression.
HANDLERS: dict[str, Handler] = {}

FLAGS = frozenset(
    "nsw nuw nusw exact disjoint nneg samesign inbounds fast nnan ninf nsz arcp contract afn reassoc".split()  # noqa: SIM905
)
_WORDS = frozenset(("true", "false", "null", "none", "undef", "poison", "zeroinitializer", "splat", "blockaddress"))


def handles(*opcodes: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(opcodes, handler))
        return handler

    return register


def starts_value(word: str) -> bool:
    return not word[0].isalpha() or word in _WORDS or word in HANDLERS or word[-1] == '"'


def cast_space(builder: Builder, pointer: Value, type: Type) -> Value:
    """`pointer` as one of another address space. Null stays null."""
    if pointer.type is type:
        return pointer
    if isinstance(pointer, Const) and not pointer.bits:
        return Const(type, 0)
    if "generic" in (pointer.type.space, type.space):
        return builder.emit(ops.SPACE_CAST, pointer, type=type)
    raise UnsupportedConstructError(f"a cast of a {pointer.type.space} pointer to a {type.space} one")


class Scope:
    """The values in sight, and the place where the instructions of constant expressions go."""

    def __init__(self, module: ModuleReader, builder: Builder) -> None:
        self.module = module
        self.builder = builder
        self.emit = builder.emit
        self.shape = module.shapes.read
        self.values: dict[str, list[Value]] = {}
        self.allocas: dict[Value, Instr] = {}  # by the pointer that the code knows each as

    def allocate(self, shape: Shape, align: int, type: Type) -> Value:
        alloca = self.emit(ops.ALLOCA, size=shape.storage, align=align)
        pointer = cast_space(self.builder, alloca, type)
        self.allocas[pointer] = alloca
        return pointer

    def operand(self, tokens: Tokens) -> tuple[Shape, list[Value]]:
        shape = self.shape(tokens)
        return shape, self.value(tokens, shape)

    def scalar(self, tokens: Tokens) -> Value:
        values = self.value(tokens, self.shape(tokens))
        if len(values) > 1:
            raise UnsupportedConstructError("this use of a 128-bit integer or a vector")
        return values[0]

    def value(self, tokens: Tokens, shape: Shape) -> list[Value]:
        word = tokens.pop()
        first = word[0]
        if first == "%":
            return self.values[word]
        if first.isdigit() or first == "-":
            if shape.bits == WIDE:
                return [Const(type, int(word) >> 64 * half) for half, type in enumerate(shape.types)]
            return [_literal(word, shape)]
        if first == "@":
            return [cast_space(self.builder, self.module.address(symbol_name(word), shape.type), shape.type)]
        if word in ("zeroinitializer", "null", "none", "false", "true"):
            return [Const(type, word == "true") for type in shape.types]
        if word in ("undef", "poison"):
            return [Undef(type) for type in shape.types]
        if word[-1] == '"':
            return [Const(I8, byte) for byte in string_bytes(word)]
        if first in "<{[":
            return self._aggregate(word, tokens, shape)
        return self._expression(word, tokens, shape)

    def _aggregate(self, opening: str, tokens: Tokens, shape: Shape) -> list[Value]:
        packed = opening == "<" and not shape.is_vector and tokens.accept("{")
        values = [value for _ in shape.members() for value in self.operand(tokens)[1]]
        del tokens[-1 - packed :]
        return values

    def _expression(self, opcode: str, tokens: Tokens, shape: Shape) -> list[Value]:
        if opcode != "splat" and opcode not in HANDLERS:
            raise UnsupportedConstructError("the address of a label" if opcode == "blockaddress" else f"`{opcode}`")
        tokens.take(FLAGS)
        if tokens.accept("inrange"):
            tokens.skip_parentheses()
        tokens.pop()
        values = self.operand(tokens)[1] * shape.count if opcode == "splat" else HANDLERS[opcode](self, opcode, tokens)
        tokens.pop()
        return values


def _literal(word: str, shape: Shape) -> Const:
    (type,) = shape.types
    if type.kind != "float":
        return Const(type, int(word) & ((1 << shape.bits) - 1))
    if word.startswith("0xH"):
        return Const(type, int(word[3:], 16))
    # A `float` is spelled as the `double` of the same value.
    double = int(word, 16) if word.startswith("0x") else struct.unpack("<Q", struct.pack("<d", float(word)))[0]
    if type is F64:
        return Const(type, double)
    if double >> 52 & 0x7FF == 0x7FF:  # Converting a NaN could change its payload.
        return Const(type, double >> 63 << 31 | double >> 29 & 0x7FFFFFFF)
    return Const(type, struct.unpack("<I", struct.pack("<f", *struct.unpack("<d", struct.pack("<Q", double))))[0])
