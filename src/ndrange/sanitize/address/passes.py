"""Checks each access against the region that its pointer came from.

Before:  %v = load (%xs + 4 * %i)
After:   check (ult %i, %xs.size / 4);  %v = load (%xs + 4 * %i)

The test counts elements where it can, so that range analysis can narrow or remove it. A freed region has size zero.
"""

from __future__ import annotations

from math import gcd
from typing import NamedTuple

from ndrange.analysis.pointers import base_and_offset
from ndrange.ir import I64, Builder, Const, Function, Instr, Op, Value, make, ops
from ndrange.ir.nodes import made_by
from ndrange.sanitize.regions import Companion, Root
from ndrange.sanitize.subject import Subject, access_size

_KEEP = Op("keep", ("any",), "void")


def mark(function: Function, is_library: bool) -> None:
    """A read whose value is not used is still a read."""
    for block in function.blocks if not is_library else ():
        loads = [instr for instr in block.instrs if instr.op is ops.LOAD and instr.type.kind != "pointer"]
        block.instrs[-1:-1] = [make(_KEEP, load) for load in loads if not _is_plain_variable(load.args[0])]


def _is_plain_variable(pointer: Value) -> bool:
    return made_by(base_and_offset(pointer)[0], ops.ALLOCA)


def instrument(subject: Subject, checks_alignment: bool) -> None:
    subject.visit(_Checks(subject, checks_alignment).guard)
    for function in subject.functions:
        for block in function.blocks:
            block.instrs = [instr for instr in block.instrs if instr.op is not _KEEP]
        _drop_unused_loads(function, subject.original)


def _drop_unused_loads(function: Function, original: set[Instr]) -> None:
    """They take no part in races: clang reads all of a vector to get at one element."""
    used = {value for instr in function.instrs() for value in instr.uses()}
    for block in function.blocks:
        unused = {i for i in block.instrs if i.op is ops.LOAD and i.removable and i not in used and i in original}
        block.instrs = [instr for instr in block.instrs if instr not in unused or instr.type.kind == "pointer"]


class _Sum(NamedTuple):
    """`constant` plus each term's value times its scale."""

    terms: list[tuple[Value, int]]
    constant: int = 0

    @property
    def step(self) -> int:
        return gcd(*(scale for _, scale in self.terms))


def _as_sum(value: Value, scale: int = 1) -> _Sum:
    if isinstance(value, Const):
        return _Sum([], value.signed * scale)
    if made_by(value, ops.MUL) and isinstance(factor := value.args[1], Const) and abs(factor.signed * scale) < 1 << 32:
        return _Sum([(value.args[0], factor.signed * scale)])
    if made_by(value, ops.ADD):
        first, second = (_as_sum(arg, scale) for arg in value.args)
        return _Sum(first.terms + second.terms, first.constant + second.constant)
    return _Sum([(value, scale)])


class _Checks:
    def __init__(self, subject: Subject, checks_alignment: bool) -> None:
        self.subject, self.regions, self.checks_alignment = subject, subject.regions, checks_alignment
        self.start = Companion(self.regions, I64, self._start_of).of

    def guard(self, builder: Builder, instr: Instr) -> None:
        for pointer, writes in reversed(self.subject.accesses(instr)):
            size, align = access_size(instr), instr.attrs.get("align") or access_size(instr).bits  # type: ignore[attr-defined]
            offset = self.regions.offset(builder, pointer)
            tests = [self._inside(builder, offset, size, self.regions.size(builder, pointer))]
            if self.checks_alignment and align > 1:
                tests += self._aligned(builder, pointer, offset, align)
            site = self.subject.site(
                builder, "write" if writes else "read", (align, instr.op.name.startswith("atomic"))
            )
            details = [*self.regions.place(builder, pointer), size]
            for test in tests:
                self.subject.guards[self.subject.stop_unless(builder, test, site, details)] = instr

    def _inside(self, builder: Builder, offset: Value, size: Value, limit: Value) -> Value:
        emit = builder.emit
        if not isinstance(size, Const):
            fits = emit(ops.AND, emit(ops.ULE, size, limit), emit(ops.ULE, offset, emit(ops.SUB, limit, size)))
            return emit(ops.OR, fits, emit(ops.EQ, size, Const(I64, 0)))
        parts = _as_sum(offset)
        step = parts.step & -parts.step or 1
        first, within = divmod(parts.constant, step)
        index: Value = Const(I64, first)
        for value, scale in parts.terms:
            index = emit(ops.ADD, emit(ops.MUL, value, Const(I64, scale // step), nsw=True), index, nsw=True)
        room = emit(ops.ADD, limit, Const(I64, step - within - size.bits), nsw=True) if size.bits else None
        if room is None:
            return Const(emit(ops.EQ, size, size).type, 1)
        count = emit(ops.SMAX, emit(ops.ASHR, room, Const(I64, step.bit_length() - 1)), Const(I64, 0))
        return emit(ops.ULT, index, count)

    def _aligned(self, builder: Builder, pointer: Value, offset: Value, align: int) -> list[Value]:
        """Only the terms that may break the alignment are looked at, so the test is mostly the same for all items."""
        parts, emit = _as_sum(offset), builder.emit
        total = emit(ops.ADD, self.start(builder, pointer), Const(I64, parts.constant % align))
        for value, scale in parts.terms:
            if scale % align:
                total = emit(ops.ADD, total, emit(ops.MUL, value, Const(I64, scale)))
        return [emit(ops.EQ, emit(ops.AND, total, Const(I64, align - 1)), Const(I64, 0))]

    def _start_of(self, builder: Builder, root: Root) -> Value:
        """A number that is as aligned as the region's start."""
        return self.regions.word(builder, root, "start", I64, "") if root.info.kind == "global" else Const(I64, 0)
