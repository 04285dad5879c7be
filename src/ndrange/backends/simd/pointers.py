"""The addresses of a gang's lanes in LLVM, for a pointer that has no exact pattern."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from math import gcd
from typing import NamedTuple

from ndrange.analysis.shapes import VARYING
from ndrange.backends.llvm.writer import Operand, Writer, integer, integers
from ndrange.backends.simd.addressing import Address, Term, Windows, decompose
from ndrange.backends.simd.gang import Gang
from ndrange.ir import Value

Vectors = Sequence[Operand]


class Places(NamedTuple):
    """The addresses of one vector's lanes: `base`, plus `scale` times the signed `indices` if there are any."""

    base: Operand
    indices: Operand | None = None
    scale: int = 1

    def pointers(self, writer: Writer) -> Operand:
        return writer.offset(self.base, self.indices, self.scale) if self.indices else self.base


def places_of(gang: Gang, pointer: Value) -> list[Places]:
    """With a scalar base and 32-bit indices where possible, which is what the hardware gathers fastest."""
    shape = gang.shapes[pointer]
    if shape.level != VARYING and shape.run >= gang.width and max(map(abs, shape.pattern)) < 1 << 30:
        steps = [[step - shape.pattern[at] for step in shape.pattern[at : at + gang.width]] for at in gang.starts]
        return [Places(gang.leader(pointer, at), integers(own, 32)) for at, own in zip(gang.starts, steps, strict=True)]
    indexed = Indexed.of(gang, pointer)
    return indexed.places() if indexed else [Places(vector) for vector in gang.vectors(pointer)]


class Indexed:
    """A scalar base for each vector, plus `scale` times a vector of indices."""

    def __init__(self, gang: Gang, pointer: Value, address: Address) -> None:
        self.gang, self.writer, self.address = gang, gang.writer, address
        self.only = address.own[0] if len(address.own) == 1 and address.own[0].scale > 0 else None
        self.scale = self.only.scale if self.only else gcd(*(term.scale for term in address.own)) or 1
        self.signed = self.only.signed if self.only else True
        self.sum_bits = 32 if pointer.type.space in ("local", "private") else 64

    @classmethod
    def of(cls, gang: Gang, pointer: Value) -> Indexed | None:
        address = decompose(pointer, gang.shapes, gang.width, gang.cells)
        return cls(gang, pointer, address) if address and address.own else None

    def places(self) -> list[Places]:
        places = []
        for start, index in zip(self.gang.starts, self._indices(), strict=True):
            bits = 64 if index.element == "i64" or (index.element == "i32" and not self.signed) else 32
            extended = self.writer.resize(index, bits, "sext" if self.signed else "zext")
            places.append(Places(self._base(start), extended, self.scale))
        return places

    def follows(self, windows: Windows, size: int, active: Vectors | None) -> tuple[Operand, Vectors]:
        """Whether the active lanes follow `windows` of elements of `size`, and each segment's address if they do."""
        w, segment = self.writer, windows.segment
        steps = [step * size // self.scale for step in windows.steps]
        tests = [integer(all(step * size % self.scale == 0 for step in windows.steps), 1)]
        if self.only and self.gang.shapes[self.only.value].level != VARYING:
            leaders = [self.gang.leader(self.only.value, lane) for lane in range(0, self.gang.lanes, segment)]
        else:
            leaders, differences = self._compare(steps, segment)
            tests.append(w.binary("xor", self.gang.any(self.gang.narrowed(active, differences)), 1))
        firsts = []
        for start, leader in zip(range(0, self.gang.lanes, segment), leaders, strict=True):
            wide = w.resize(leader, 64, "sext" if self.signed else "zext")
            firsts.append(w.offset(self._base(start), wide, self.scale))
            tests += self._stays_in_range(wide, int(leader.type[1:]), steps[start : start + segment])
        return reduce(lambda a, b: w.binary("and", a, b), tests), firsts

    def _compare(self, steps: list[int], segment: int) -> tuple[list[Operand], Vectors]:
        w, gang, leaders, differences = self.writer, self.gang, [], []
        for start, index in zip(gang.starts, self._indices(), strict=True):
            own = [w.extract(index, lane) for lane in range(0, gang.width, segment)]
            offsets = integers(steps[start : start + gang.width], int(index.element[1:]))
            differences.append(w.compare("icmp ne", index, w.binary("add", gang.spread(own), offsets)))
            leaders += own
        return leaders, differences

    def _stays_in_range(self, first: Operand, bits: int, steps: list[int]) -> list[Operand]:
        """Tests that a narrow index does not wrap within the segment."""
        lowest, tests = -(1 << bits - 1) if self.signed else 0, []
        if bits < 64 and min(steps) < 0:
            tests.append(self.writer.compare("icmp sge", first, lowest - min(steps)))
        if bits < 64 and max(steps) > 0:
            tests.append(self.writer.compare("icmp slt", first, lowest + (1 << bits) - max(steps)))
        return tests

    def _indices(self) -> Vectors:
        if self.only:
            return self.gang.vectors(self.only.value)
        columns = zip(*map(self._scaled, self.address.own), strict=True)
        return [reduce(lambda a, b: self.writer.binary("add", a, b), column) for column in columns]

    def _scaled(self, term: Term) -> Vectors:
        w, extend = self.writer, "sext" if term.signed else "zext"
        extended = (w.resize(vector, self.sum_bits, extend) for vector in self.gang.vectors(term.value))
        return [w.binary("mul", vector, term.scale // self.scale) for vector in extended]

    def _base(self, lane: int) -> Operand:
        w, base = self.writer, self.gang.leader(self.address.base, lane)
        for term in self.address.shared:
            wide = w.resize(self.gang.leader(term.value, lane), 64, "sext" if term.signed else "zext")
            base = w.offset(base, w.binary("mul", wide, term.scale))
        return base
