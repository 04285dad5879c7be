"""LLVM's types, called shapes to tell them from the IR's. A value of any shape is a list of IR scalars.

Layout is natural alignment, on which the 64-bit SPIR and NVPTX targets agree. An integer of an odd width is held,
zero-extended, in the next wider IR type, and one of 128 bits as two halves.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from ndrange.frontends.llvm.listing import Listing
from ndrange.frontends.llvm.tokens import Tokens, UnsupportedConstructError, string_text
from ndrange.ir import F16, F32, F64, I64, INT, POINTER, VOID, Space, Type
from ndrange.ir.abi import MAX_OBJECT_BYTES, align_up

MAX_SCALARS = 1 << 15
WIDE = 128

Leaves = list[tuple[int, "Shape"]]  # scalars, with their offsets

_START = re.compile(r"i\d+$|ptr\b|[%<{\[]|(?:void|half|bfloat|float|double|fp128|x86_fp80|target|metadata)$")
_FOREIGN = {
    "bfloat": (2, "the type `__bf16`"),
    "fp128": (16, "128-bit floating point"),
    "x86_fp80": (16, "the type `long double`"),
}
_OPAQUE = {"Image": "an image", "Sampler": "an image sampler", "Pipe": "a pipe", "ReserveId": "a pipe"}


@dataclass(eq=False)
class Shape:
    """A scalar, a vector or array of `count` of `element`, or a struct of `fields` with their offsets.

    `type` and `bits` describe a scalar, or a vector's lanes. A shape with a `refusal` has a size but no values.
    """

    size: int
    align: int
    type: Type = VOID
    bits: int = 0
    element: Shape | None = None
    count: int = 1
    fields: tuple[tuple[int, Shape], ...] = ()
    refusal: str = ""

    @property
    def is_vector(self) -> bool:
        return self.element is not None and self.type is not VOID

    @cached_property
    def leaves(self) -> Leaves:
        """Each scalar within, with its offset."""
        if self.refusal:
            raise UnsupportedConstructError(self.refusal)
        if self.element is None and self.type is not VOID:
            return [(0, self)]
        parts = [self.element] if self.element else [member for _, member in self.fields]
        total = self.count * sum(len(part.leaves) for part in parts)
        if total > MAX_SCALARS:
            raise UnsupportedConstructError(f"a value of more than {MAX_SCALARS} numbers")
        if not total:  # There may be billions of empty structs.
            return []
        return [(start + offset, leaf) for start, member in self.members() for offset, leaf in member.leaves]

    @cached_property
    def types(self) -> list[Type]:
        return [leaf.type for _, leaf in self.leaves]

    @property
    def storage(self) -> int:
        """The bytes of a variable of this shape."""
        if self.size > MAX_OBJECT_BYTES:
            raise UnsupportedConstructError(f"a variable of over {MAX_OBJECT_BYTES >> 40} TiB")
        return max(self.size, 1)

    def members(self) -> list[tuple[int, Shape]]:
        if self.element is None:
            return list(self.fields)
        return [(index * self.element.size, self.element) for index in range(self.count)]


def starts_shape(word: str) -> bool:
    return _START.match(word) is not None


class Shapes:
    """Reads a module's shapes, given the meaning of its address-space numbers."""

    def __init__(self, listing: Listing, spaces: Mapping[int, Space]) -> None:
        self._named = listing.types
        self._spaces = spaces
        self._known = {"void": Shape(0, 1), "opaque": Shape(0, 1), "metadata": Shape(0, 1, refusal="metadata")}
        for name, type in (("half", F16), ("float", F32), ("double", F64)):
            self._known[name] = scalar_shape(type)
        halves = (0, scalar_shape(I64)), (8, scalar_shape(I64))
        self._known["i128"] = Shape(16, 16 if "i128:128" in listing.layout else 8, bits=WIDE, fields=halves)

    def read(self, tokens: Tokens) -> Shape:
        word = tokens.pop()
        if word in self._known:
            return self._known[word]
        if word == "{":
            return self._struct(tokens, packed=False)
        if word == "<" and tokens.accept("{"):
            shape = self._struct(tokens, packed=True)
            tokens.pop()
            return shape
        if word in ("[", "<"):
            count, _, element, _ = int(tokens.pop()), tokens.pop(), self.read(tokens), tokens.pop()
            if word == "<":
                return vector_shape(element, count)
            return array_shape(element, count)
        if word == "target":
            return _target(tokens)
        shape = self._known[word] = self._word(word)
        return shape

    def space(self, number: int) -> Space:
        if number not in self._spaces:
            raise UnsupportedConstructError(f"address space {number}")
        return self._spaces[number]

    def _word(self, word: str) -> Shape:
        if word[0] == "%":
            return self.read(Tokens(self._named[word]))
        if word[0] == "<":
            count, _, element = word[1:-1].split()
            return vector_shape(self.read(Tokens(element)), int(count))
        if word.startswith("ptr"):
            return scalar_shape(POINTER[self.space(int(word[len("ptr addrspace(") : -1] or 0))])
        if word in _FOREIGN:
            size, refusal = _FOREIGN[word]
            return Shape(size, size, refusal=refusal)
        return _integer(int(word.removeprefix("i")))

    def _struct(self, tokens: Tokens, *, packed: bool) -> Shape:
        members = []
        while not tokens.accept("}"):
            members.append(self.read(tokens))
        return struct_shape(members, packed=packed)


def array_shape(element: Shape, count: int) -> Shape:
    return Shape(element.size * count, element.align, element=element, count=count)


def struct_shape(members: list[Shape], *, packed: bool) -> Shape:
    fields, end, align = [], 0, 1
    for member in members:
        if not packed:
            end, align = align_up(end, member.align), max(align, member.align)
        fields.append((end, member))
        end += member.size
    return Shape(align_up(end, align), align, fields=tuple(fields))


def _power_of_two(number: int) -> int:
    return 1 << (number - 1).bit_length()


def scalar_shape(type: Type) -> Shape:
    return Shape(type.size, type.size, type, type.bits)


def _integer(bits: int) -> Shape:
    size = _power_of_two(-(-bits // 8))
    if bits > 64:
        return Shape(size, min(size, 16), refusal=f"an integer of {bits} bits")
    return Shape(size, size, INT[1 if bits == 1 else 8 * size], bits)


def vector_shape(element: Shape, count: int) -> Shape:
    size = _power_of_two(element.size * count)
    refusal = "a vector of 128-bit integers" if element.bits == WIDE else element.refusal
    return Shape(size, size, element.type, element.bits, element, count, refusal=refusal)


def _target(tokens: Tokens) -> Shape:
    """One of OpenCL's opaque types. An event needs no state, since our copies finish before they return."""
    name = string_text(tokens[-2]).removeprefix("spirv.").removeprefix("Signed")
    tokens.skip_parentheses()
    if name == "Event":
        return scalar_shape(I64)
    return Shape(8, 8, refusal=_OPAQUE.get(name, "enqueueing from the device"))
