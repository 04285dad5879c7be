"""The sections of a SPIR-V module, with its types and constants, each declared once."""

from __future__ import annotations

import struct

from ndrange.ir import I1, I8, I32, INT, Type
from ndrange.ir import spirv_numbers as numbers

_SECTIONS = ("Capability", "ExtInstImport", "MemoryModel", "EntryPoint", "ExecutionMode", "Name", "Decorate")
_STORAGE = {
    "global": "CrossWorkgroup",
    "constant": "UniformConstant",
    "local": "Workgroup",
    "private": "Function",
    "generic": "Generic",
    "input": "Input",
}
_CAPABILITIES = {"i8": "Int8", "i16": "Int16", "f16": "Float16", "f64": "Float64"}


def encode(name: str, *operands: int) -> list[int]:
    return [len(operands) + 1 << 16 | numbers.OPCODES.numbers[name], *operands]


def string(text: str) -> tuple[int, ...]:
    data = text.encode()
    count = len(data) // 4 + 1
    return struct.unpack(f"<{count}I", data.ljust(4 * count, b"\0"))


def storage(space: str | None) -> int:
    return numbers.STORAGE_CLASSES.numbers[_STORAGE[space or ""]]


class ModuleWriter:
    def __init__(self, minor_version: int) -> None:
        self.minor_version = minor_version
        self.code: list[int] = []
        self._sections: dict[str, list[int]] = {name: [] for name in _SECTIONS}
        self._definitions: list[int] = []
        self._known: dict[tuple[object, ...], int] = {}
        self._capabilities: set[str] = set()
        self._bound = 1
        self.require("Addresses", "Kernel", "Int64")
        self.library = self.fresh()
        self.declare("ExtInstImport", self.library, *string("OpenCL.std"))
        self.declare(
            "MemoryModel", numbers.ADDRESSING_MODELS.numbers["Physical64"], numbers.MEMORY_MODELS.numbers["OpenCL"]
        )

    def finish(self) -> bytes:
        words = [numbers.MAGIC, 1 << 16 | self.minor_version << 8, 0, self._bound, 0]
        for section in (*self._sections.values(), self._definitions, self.code):
            words += section
        return struct.pack(f"<{len(words)}I", *words)

    def fresh(self) -> int:
        self._bound += 1
        return self._bound - 1

    def declare(self, name: str, *operands: int) -> None:
        self._sections[name] += encode(name, *operands)

    def require(self, *capabilities: str) -> None:
        for name in (name for name in capabilities if name not in self._capabilities):
            self._capabilities.add(name)
            self.declare("Capability", numbers.CAPABILITIES.numbers[name])

    def decorate(self, target: int, name: str, *operands: int) -> None:
        self.declare("Decorate", target, numbers.DECORATIONS.numbers[name], *operands)

    def define(self, name: str, *operands: int) -> int:
        """A type or a constant. A constant's first operand is its type."""
        if (key := (name, *operands)) not in self._known:
            self._known[key] = result = self.fresh()
            place = 0 if name.startswith("Type") else 1
            self._definitions += encode(name, *operands[:place], result, *operands[place:])
        return self._known[key]

    def type(self, type: Type) -> int:
        """A pointer points to bytes."""
        if type.kind == "pointer":
            return self.pointer(type.space, self.type(I8))
        if type.kind == "void" or type is I1:
            return self.define("TypeBool" if type is I1 else "TypeVoid")
        if type.name in _CAPABILITIES:
            self.require(_CAPABILITIES[type.name])
        return self.define("TypeInt", type.bits, 0) if type.kind == "int" else self.define("TypeFloat", type.bits)

    def pointer(self, space: str | None, pointee: int) -> int:
        if space == "generic":
            self.require("GenericPointer")
        return self.define("TypePointer", storage(space), pointee)

    def array(self, length: int, element_size: int) -> int:
        return self.define("TypeArray", self.type(INT[8 * element_size]), self.constant(I32, length))

    def constant(self, type: Type, bits: int) -> int:
        """A number, or a null pointer."""
        if type is I1 or type.kind == "pointer":
            name = "ConstantTrue" if bits else "ConstantFalse" if type is I1 else "ConstantNull"
            return self.define(name, self.type(type))
        return self.define(
            "Constant", self.type(type), *((bits & 0xFFFFFFFF, bits >> 32) if type.bits > 32 else [bits])
        )

    def variable(self, space: str, type: int, *initial: int) -> int:
        pointer, result = self.pointer(space, type), self.fresh()
        self._definitions += encode("Variable", pointer, result, storage(space), *initial)
        return result

    def built_in(self, name: str, type: int) -> int:
        if (name,) not in self._known:
            self._known[name,] = result = self.variable("input", type)
            self.declare("Name", result, *string(f"__spirv_BuiltIn{name}"))
            self.decorate(result, "BuiltIn", numbers.BUILT_INS.numbers[name])
            self.decorate(result, "Constant")
        return self._known[name,]
