"""Writes LLVM's text form. Text is several times quicker to make and parse than llvmlite's objects."""

from __future__ import annotations

import struct
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from ndrange.ir import Type


class Operand(NamedTuple):
    type: str
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    @property
    def lanes(self) -> int:
        """0 for a scalar."""
        return int(self.type[1 : self.type.index(" ")]) if self.type[0] == "<" else 0

    @property
    def element(self) -> str:
        return self.type[self.type.index(" x ") + 3 : -1] if self.type[0] == "<" else self.type


_FLOATS = {16: "half", 32: "float", 64: "double"}
_SUFFIXES = {"half": "f16", "float": "f32", "double": "f64", "ptr": "p0"}
LIKELY, UNLIKELY = ', !prof !{!"branch_weights", i32 2000, i32 1}', ', !prof !{!"branch_weights", i32 1, i32 2000}'


def type_text(type: Type) -> str:
    """For targets with one address space."""
    return _FLOATS[type.bits] if type.kind == "float" else "ptr" if type.kind == "pointer" else type.name


def vector_of(element: str, lanes: int) -> str:
    return f"<{lanes} x {element}>" if lanes else element


def suffix(type: str) -> str:
    """How an overloaded intrinsic's name spells a type."""
    like = Operand(type, "")
    element = _SUFFIXES.get(like.element) or like.element.replace("ptr addrspace(", "p").rstrip(")")
    return f"v{like.lanes}{element}" if like.lanes else element


def integer(number: int, bits: int = 64) -> Operand:
    half = 1 << bits - 1
    return Operand(f"i{bits}", str((number + half) % (2 * half) - half))


def integers(numbers: Sequence[int], bits: int) -> Operand:
    return Operand(f"<{len(numbers)} x i{bits}>", f"<{', '.join(str(integer(number, bits)) for number in numbers)}>")


def zero(type: str) -> Operand:
    return Operand(type, "zeroinitializer")


def repeated(scalar: Operand, lanes: int) -> Operand:
    """A constant in every lane."""
    return Operand(vector_of(scalar.type, lanes), f"splat ({scalar})") if lanes else scalar


def constant_like(like: Operand, number: float) -> Operand:
    """A constant of the type of `like`. A float must be exact in that type."""
    if like.element[0] == "i":
        return repeated(integer(int(number), int(like.element[1:])), like.lanes)
    return repeated(Operand(like.element, f"0x{struct.pack('>d', number).hex()}"), like.lanes)


def float_constant(type: Type, bits: int) -> Operand:
    if type.bits == 16:
        return Operand("half", f"0xH{bits:04x}")
    if type.bits == 32:
        # LLVM spells a float as the equal double. Converting would quieten a NaN, so that one is widened by hand.
        special = bits >> 31 << 63 | 0x7FF << 52 | (bits & 0x7FFFFF) << 29
        widened = struct.unpack("Q", struct.pack("d", *struct.unpack("f", struct.pack("I", bits))))[0]
        bits = special if bits >> 23 & 0xFF == 0xFF else widened
    return Operand(_FLOATS[type.bits], f"0x{bits:016x}")


def quoted(text: str | bytes) -> str:
    data = text.encode() if isinstance(text, str) else text
    return '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02x}" for b in data) + '"'


class ModuleWriter:
    def __init__(self) -> None:
        self.parts: list[str] = []
        self.declarations: dict[str, str] = {}

    def plain_loop(self) -> str:
        """The hint that keeps LLVM from vectorizing a loop over items, which our own cost model has decided on."""
        name = f"!{len(self.declarations) + 1}"
        self.declarations[name] = f'{name} = distinct !{{{name}, !{{!"llvm.loop.vectorize.enable", i1 false}}}}'
        return f", !llvm.loop {name}"

    def text(self) -> str:
        return "\n".join([*self.declarations.values(), *self.parts, ""])


class Writer:
    """One function. Pure instructions are shared within a `scope`, whose start must dominate its whole text."""

    def __init__(self, module: ModuleWriter) -> None:
        self.module = module
        self.lines: list[str] = []
        self.allocas: list[str] = []
        self.block = "entry"
        self.known: dict[Hashable, Any] = {}
        self._count = 0

    def finish(self, head: str) -> None:
        self.module.parts.append("\n".join([f"{head} {{", "entry:", *self.allocas, *self.lines, "}"]))

    def fresh(self, prefix: str = "b") -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    @contextmanager
    def scope(self) -> Iterator[None]:
        depth = len(self.known)
        yield
        for _ in range(len(self.known) - depth):
            self.known.popitem()

    def emit(self, type: str, text: str) -> Operand:
        name = self.fresh("%v")
        self.lines.append(text if type == "void" else f"{name} = {text}")
        return Operand(type, name)

    def pure(self, type: str, text: str) -> Operand:
        result: Operand | None = self.known.get(text)
        if result is None:
            result = self.known[text] = self.emit(type, text)
        return result

    def binary(self, opcode: str, a: Operand, b: Operand | float) -> Operand:
        other = b if isinstance(b, Operand) else constant_like(a, b)
        return self.pure(a.type, f"{opcode} {a}, {other.name}")

    def compare(self, predicate: str, a: Operand, b: Operand | float) -> Operand:
        other = b if isinstance(b, Operand) else constant_like(a, b)
        return self.pure(vector_of("i1", a.lanes), f"{predicate} {a}, {other.name}")

    def select(self, test: Operand, a: Operand, b: Operand) -> Operand:
        return self.pure(a.type, f"select {test}, {a}, {b}")

    def cast(self, opcode: str, value: Operand, element: str) -> Operand:
        type = vector_of(element, value.lanes)
        return value if type == value.type else self.pure(type, f"{opcode} {value} to {type}")

    def resize(self, value: Operand, bits: int, extend: str = "sext") -> Operand:
        return self.cast("trunc" if bits < int(value.element[1:]) else extend, value, f"i{bits}")

    def bitcast(self, value: Operand, type: str) -> Operand:
        return value if type == value.type else self.pure(type, f"bitcast {value} to {type}")

    def offset(self, pointer: Operand, index: Operand | int, stride: int = 1) -> Operand:
        if index == 0:
            return pointer
        steps = index if isinstance(index, Operand) else integer(index)
        type = vector_of(pointer.element, pointer.lanes or steps.lanes)
        return self.pure(type, f"getelementptr [{stride} x i8], {pointer}, {steps}")

    def splat(self, scalar: Operand, lanes: int) -> Operand:
        if scalar.name[0] != "%":
            return repeated(scalar, lanes)
        type = vector_of(scalar.type, lanes)
        first = self.pure(type, f"insertelement {type} poison, {scalar}, i64 0")
        return self.pure(type, f"shufflevector {first}, {type} poison, <{lanes} x i32> zeroinitializer")

    def extract(self, vector: Operand, lane: Operand | int) -> Operand:
        return self.pure(
            vector.element, f"extractelement {vector}, {lane if isinstance(lane, Operand) else integer(lane)}"
        )

    def shuffle(self, vector: Operand, picks: Sequence[int], second: Operand | None = None) -> Operand:
        """Picks past the end of `vector` come from `second`, or are zero."""
        if list(picks) == list(range(vector.lanes)):
            return vector
        text = f"shufflevector {vector}, {second or zero(vector.type)}, {integers(picks, 32)}"
        return self.pure(vector_of(vector.element, len(picks)), text)

    def concatenate(self, vectors: Sequence[Operand]) -> Operand:
        """Join a power of two of equal vectors."""
        while len(vectors) > 1:
            vectors = [self.shuffle(a, range(2 * a.lanes), b) for a, b in zip(vectors[::2], vectors[1::2], strict=True)]
        return vectors[0]

    def call(self, type: str, name: str, *args: Operand, pure: bool = False, flags: str = "") -> Operand:
        """Call an external function or an intrinsic, declaring it."""
        if name not in self.module.declarations:
            types = ", ".join(arg.type.partition(" align ")[0] for arg in args)
            self.module.declarations[name] = f"declare {type} @{name}({types})"
        return (self.pure if pure else self.emit)(type, f"call {flags}{type} @{name}({', '.join(map(str, args))})")

    def intrinsic(self, name: str, *args: Operand) -> Operand:
        """A pure intrinsic that is overloaded on, and returns, its first operand's type."""
        return self.call(args[0].type, f"llvm.{name}.{suffix(args[0].type)}", *args, pure=True)

    def alloca(self, type: str, align: int = 0, initial: Operand | None = None, space: int = 0) -> Operand:
        place = Operand(f"ptr addrspace({space})" if space else "ptr", self.fresh("%s"))
        details = f", align {align}" * bool(align) + f", addrspace({space})" * bool(space)
        self.allocas.append(f"{place.name} = alloca {type}{details}")
        if initial:
            self.allocas.append(f"store {initial}, {place}")
        return place

    def load(self, type: str, pointer: Operand, align: int = 0, volatile: bool = False, extra: str = "") -> Operand:
        text = f"load {'volatile ' * volatile}{type}, {pointer}" + (f", align {align}" if align else "")
        return self.emit(type, text + extra)

    def store(self, value: Operand, pointer: Operand, align: int = 0, volatile: bool = False) -> None:
        self.lines.append(f"store {'volatile ' * volatile}{value}, {pointer}" + (f", align {align}" if align else ""))

    def label(self, name: str) -> None:
        self.lines.append(f"{name}:")
        self.block = name

    def jump(self, label: str) -> None:
        self.lines.append(f"br label %{label}")

    def fall_into(self, label: str) -> None:
        self.jump(label)
        self.label(label)

    def branch(self, test: Operand, if_true: str, if_false: str, hint: str = "") -> None:
        self.lines.append(f"br {test}, label %{if_true}, label %{if_false}{hint}")

    def leave_if(self, test: Operand, label: str, hint: str = "") -> None:
        self.branch(test, label, onward := self.fresh(), hint)
        self.label(onward)

    @contextmanager
    def when(self, test: Operand, hint: str = "") -> Iterator[str]:
        """Run the body if `test` holds. Yields the label after it."""
        body, end = self.fresh(), self.fresh()
        self.branch(test, body, end, hint)
        self.label(body)
        with self.scope():
            yield end
        self.fall_into(end)

    @contextmanager
    def counting(self, start: Operand, end: Operand) -> Iterator[Operand]:
        """Run the body for each index from `start` up to `end`, which must be greater."""
        counter, head, done = self.alloca(start.type), self.fresh(), self.fresh()
        self.store(start, counter)
        self.fall_into(head)
        with self.scope():
            index = self.load(start.type, counter)
            yield index
            self.store(following := self.binary("add nuw nsw", index, 1), counter)
            self.branch(self.compare("icmp slt", following, end), head, done, self.module.plain_loop())
        self.label(done)
