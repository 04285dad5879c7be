"""Accesses whose lanes keep to no pattern, but rise within two registers' worth of memory.

So they do at a clamped edge, and in a sorting network or a transform whose distance is short. With AVX-512 that takes a
permutation, at a fraction of the cost of a gather.
"""

from __future__ import annotations

from collections.abc import Sequence

from ndrange.backends.llvm.scalar import aligned
from ndrange.backends.llvm.writer import Operand, Writer, constant_like, integer, suffix, vector_of, zero
from ndrange.backends.simd.gang import Gang, Mask
from ndrange.backends.simd.pointers import Places

_LANES, _REACH = 16, 32


class Nearby:
    def __init__(self, gang: Gang, places: Sequence[Places], element: str, align: int) -> None:
        self.gang, self.writer, self.element, self.align = gang, gang.writer, element, align
        self.spans = [(own.base, own.indices) for own in places if own.indices]

    @classmethod
    def of(cls, gang: Gang, places: Sequence[Places], element: str, align: int) -> Nearby | None:
        suits = all(own.indices and own.indices.type == vector_of("i32", _LANES) and own.scale == 4 for own in places)
        return cls(gang, places, element, align) if suits and element in ("float", "i32") else None

    def holds(self, mask: Mask, is_store: bool) -> Operand:
        """Whether all lanes are active and rise, without wrapping. Those of a store must not meet."""
        w, tests = self.writer, list(mask or ())
        for _, indices in self.spans:
            offsets = _offsets(w, indices)
            following = w.shuffle(offsets, range(1, _LANES + 1), constant_like(offsets, _REACH - (not is_store)))
            tests.append(w.compare("icmp ult" if is_store else "icmp ule", offsets, following))
            tests.append(w.compare("icmp sge", indices, w.shuffle(indices, [0] * _LANES)))
        return self.gang.all(tests)

    def load(self) -> list[Operand]:
        w, type, vectors = self.writer, vector_of(self.element, _LANES), []
        for base, indices in self.spans:
            offsets = _offsets(w, indices)
            wanted = w.binary("add", w.binary("shl", integer(2, 32), w.extract(offsets, _LANES - 1)), -1)
            low, high = (
                w.call(type, f"llvm.masked.load.{suffix(type)}.p0", *half, zero(type))
                for half in self._halves(base, indices, wanted)
            )
            name = f"llvm.x86.avx512.vpermi2var.{'d' if self.element == 'i32' else 'ps'}.512"
            vectors.append(w.call(type, name, low, offsets, high, pure=True))
        return vectors

    def store(self, vectors: Sequence[Operand]) -> None:
        w = self.writer
        for (base, indices), vector in zip(self.spans, vectors, strict=True):
            offsets, kind = _offsets(w, indices), suffix(vector.type)
            bits = w.binary("shl", w.splat(integer(1, 32), _LANES), offsets)
            wanted = w.call("i32", f"llvm.vector.reduce.or.{suffix(bits.type)}", bits, pure=True)
            halves = self._halves(base, indices, wanted)
            in_high = w.compare("icmp uge", offsets, _LANES)
            rest = w.call(vector.type, f"llvm.x86.avx512.mask.compress.{kind}", vector, vector, in_high, pure=True)
            for (pointer, mask), values in zip(halves, (vector, rest), strict=True):
                spread = w.call(vector.type, f"llvm.x86.avx512.mask.expand.{kind}", values, values, mask, pure=True)
                w.call("void", f"llvm.masked.store.{kind}.p0", spread, pointer, mask)

    def _halves(self, base: Operand, indices: Operand, wanted: Operand) -> list[tuple[Operand, Operand]]:
        """The address and the mask of each register's worth."""
        w = self.writer
        first, mask = w.offset(base, w.resize(w.extract(indices, 0), 64), 4), w.bitcast(wanted, vector_of("i1", _REACH))
        return [
            (aligned(w.offset(first, 4 * at), self.align), w.shuffle(mask, range(at, at + _LANES)))
            for at in range(0, _REACH, _LANES)
        ]


def _offsets(w: Writer, indices: Operand) -> Operand:
    return w.binary("sub", indices, w.shuffle(indices, [0] * _LANES))
