"""A CPU thread's table of atomic updates that it has yet to apply; see `passes.defer_atomics`."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ndrange.backends.llvm.writer import LIKELY, Operand, Writer, integer, type_text, zero
from ndrange.ir import Type

_ENTRIES = 512
TABLE_BYTES = 16 * _ENTRIES


class DeferredUpdates:
    """Direct-mapped: the addresses, null where free, then the sums. `apply` makes a real atomic update."""

    def __init__(
        self, writer: Writer, table: Operand, type: Type, apply: Callable[[Sequence[Operand]], object]
    ) -> None:
        self.writer, self.table, self.type, self.apply = writer, table, type, apply

    def clear(self) -> None:
        self.writer.call("void", "llvm.memset.p0.i64", self.table, integer(0, 8), integer(8 * _ENTRIES), integer(0, 1))

    def add(self, pointer: Operand, value: Operand, combine: Callable[[Operand], Operand]) -> None:
        w, (hit, miss, end) = self.writer, (self.writer.fresh() for _ in range(3))
        element = w.binary("lshr", w.cast("ptrtoint", pointer, "i64"), self.type.size.bit_length() - 1)
        tag, total = self._entry(w.binary("and", element, _ENTRIES - 1))
        w.branch(w.compare("icmp eq", w.load("ptr", tag), pointer), hit, miss, LIKELY)
        with w.scope():
            w.label(hit)
            w.store(combine(w.load(value.type, total)), total)
            w.jump(end)
        with w.scope():
            w.label(miss)
            self._evict(tag, total)
            w.store(pointer, tag)
            w.store(value, total)
        w.fall_into(end)

    def flush(self) -> None:
        with self.writer.counting(integer(0), integer(_ENTRIES)) as index:
            self._evict(*self._entry(index))

    def _entry(self, index: Operand) -> tuple[Operand, Operand]:
        tag = self.writer.offset(self.table, index, 8)
        return tag, self.writer.offset(tag, 8 * _ENTRIES)

    def _evict(self, tag: Operand, total: Operand) -> None:
        w, pointer = self.writer, self.writer.load("ptr", tag)
        with w.when(w.compare("icmp ne", pointer, zero("ptr"))):
            self.apply([pointer, w.load(type_text(self.type), total)])
