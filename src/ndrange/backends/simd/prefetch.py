"""Fetches ahead where the hardware will not: it follows only short strides, and only a few streams at once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product

from ndrange.analysis.shapes import VARYING
from ndrange.analysis.strides import Strides
from ndrange.analysis.structure import Loop, Node, descendants, has_barrier
from ndrange.backends.llvm.writer import Operand, integer
from ndrange.backends.simd.gang import Gang
from ndrange.backends.simd.phases import strides_in
from ndrange.ir import Instr, Value, ops

_LEAP = 2048  # bytes
_TRIPS_AHEAD, _GROUPS_AHEAD = 4, 2
_CACHE_LINE = 64


class Prefetcher:
    def __init__(self, gang: Gang, nodes: list[Node]) -> None:
        self.gang, self.writer = gang, gang.writer
        self._loops: list[Strides] = []
        pure = {node for node in descendants(nodes) if isinstance(node, Instr) and node.op.pure}
        self._group_ids = {instr for instr in pure if instr.op is ops.GROUP_ID and instr.attrs["dim"] == 0}
        self._repeated = {part for node in nodes if isinstance(node, Loop) for part in descendants(node.nodes)}
        self._groups = Strides(pure if any(map(has_barrier, nodes)) else (), {}, self._group_ids)

    @property
    def is_in_loop(self) -> bool:
        return bool(self._loops)

    @contextmanager
    def inside(self, loop: Loop) -> Iterator[None]:
        self._loops.append(strides_in(loop))
        yield
        self._loops.pop()

    def fetch_beyond(self, access: Instr, firsts: Sequence[Operand], nbytes: int) -> None:
        """`firsts` start the spans, of `nbytes` each, that `access` touches now."""
        if access.args[0].type.space == "global" and (ahead := self._distance(access, firsts[0])):
            self._fetch(firsts, nbytes, ahead)

    def fetch_onward(self, firsts: Sequence[Operand], nbytes: int) -> None:
        """For masked accesses, which the hardware does not learn from."""
        self._fetch(firsts, nbytes, integer(_LEAP))

    def _fetch(self, firsts: Sequence[Operand], nbytes: int, ahead: Operand) -> None:
        flags = [integer(flag, 32) for flag in (0, 3, 1)]  # to be read, kept close, and data
        w, lines = self.writer, range(0, max(1, nbytes - _CACHE_LINE // 2), _CACHE_LINE)
        for first, line in product(firsts[:: max(1, _CACHE_LINE // nbytes)], lines):
            w.call("void", "llvm.prefetch.p0", w.offset(w.offset(first, ahead), line), *flags)

    def _distance(self, access: Instr, first: Operand) -> Operand | None:
        w, pointer, shape = self.writer, access.args[0], self.gang.shapes[access.args[0]]
        here = w.cast("ptrtoint", first, "i64")
        if self._loops and abs(self._loops[-1].of(pointer) or 0) >= _LEAP:
            previous = w.alloca("i64", initial=integer(0))
            step = w.binary("sub", here, w.load("i64", previous))
            w.store(here, previous)
            return w.binary("mul", step, _TRIPS_AHEAD)
        shortest = 1 if self.gang.width <= shape.run < self.gang.lanes and access not in self._repeated else _LEAP
        stride = abs(self._groups.of(pointer) or 0)
        if shape.level != VARYING and not self._loops and stride >= shortest:
            return w.binary("sub", w.cast("ptrtoint", self._in_later_group(pointer), "i64"), here)
        return None

    def _in_later_group(self, value: Value) -> Operand:
        if value in self._group_ids:
            return self.writer.binary("add", self.gang.scalar(value), _GROUPS_AHEAD)
        if not (isinstance(value, Instr) and self._groups.of(value)):
            return self.gang.scalar(value)
        return self.gang.dialect.lower(value, [self._in_later_group(arg) for arg in value.args])
