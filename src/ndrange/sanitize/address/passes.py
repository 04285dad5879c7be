"""Checks each access against the region that its pointer came from.

Before:  %v = load (%xs + 4 * %i)
After:   check (ult %i, %xs.size / 4);  %v = load (%xs + 4 * %i)

The test counts elements where it can, so that range analysis can narrow or remove it. The parts of a vector or a struct
share one check. A freed region has size zero.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from math import gcd
from typing import NamedTuple

from ndrange.analysis.pointers import addresses, base_and_offset, base_of
from ndrange.ir import I64, Builder, Const, Function, Instr, Op, Value, Variable, make, ops
from ndrange.ir.nodes import made_by
from ndrange.sanitize.address.heap import ALLOCATED, FREEING, Heap, mark_heap
from ndrange.sanitize.checked import COMMON_ALIGNMENT
from ndrange.sanitize.regions import Companion, Root
from ndrange.sanitize.subject import Subject, access_size

_KEEP = Op("keep", ("any",), "void")
_ALIGNED = Op("aligned", ("pointer",), "void", ("align", "size", "writes"))
_WIDEST_ACCESS = 16
_ZERO = Const(I64, 0)


def mark(function: Function, is_library: bool) -> None:
    """A read whose value is not used is still a read, and an access may need more alignment than it promises."""
    if is_library:
        return
    mark_heap(function)
    for block in function.blocks:
        block.instrs = [each for instr in block.instrs for each in (*_demands(instr), instr)]
        loads = [instr for instr in block.instrs if instr.op is ops.LOAD and instr.type.kind != "pointer"]
        block.instrs[-1:-1] = [make(_KEEP, load) for load in loads if not _is_plain_variable(load.args[0])]


def _demands(instr: Instr) -> Iterator[Instr]:
    """Clang promises only a declared array's own alignment for what is cast from it, and a copy the lesser of two."""
    if instr.op not in (ops.LOAD, ops.STORE, ops.COPY) or not isinstance(size := access_size(instr), Const):
        return
    sides = instr.attrs.get("sides", (instr.attrs["align"],) * 2)
    is_one_access = instr.op is not ops.COPY or size.bits == max(sides) <= _WIDEST_ACCESS
    for position, pointer in enumerate(addresses(instr)):
        align = size.bits if is_one_access and _is_local_element(pointer, size.bits) else sides[position]
        if align > instr.attrs["align"] and not made_by(base_of(pointer), ops.ALLOCA):
            writes = instr.op is not ops.LOAD and not position
            yield make(_ALIGNED, pointer, location=instr.location, align=align, size=size.bits, writes=writes)


def _is_local_element(pointer: Value, size: int) -> bool:
    """Whether it is `&array[i]`, for a local array of numbers that are smaller than `size`."""
    array = base_of(pointer)
    if not (isinstance(array, Variable) and array.space == "local" and made_by(pointer, ops.PTR_ADD)):
        return False
    return [scale for _, scale in _as_sum(pointer.args[1]).terms] == [array.align] and array.align < size


def _is_plain_variable(pointer: Value) -> bool:
    return made_by(base_and_offset(pointer)[0], ops.ALLOCA)


def instrument(subject: Subject, checks_alignment: bool) -> int:
    """Returns the size of the program's heap."""
    checks = _Checks(subject, checks_alignment)
    subject.visit(checks.guard)
    for function in subject.functions:
        for block in function.blocks:
            block.instrs = [instr for instr in block.instrs if instr.op not in (_KEEP, _ALIGNED, ALLOCATED, FREEING)]
        _drop_unused_loads(function)
    return checks.heap.size


def _drop_unused_loads(function: Function) -> None:
    """They take no part in races: clang reads all of a vector to get at one element."""
    used = {value for instr in function.instrs() for value in instr.uses()}

    def is_unused(instr: Instr) -> bool:
        return instr.op is ops.LOAD and instr.removable and instr.type.kind != "pointer" and instr not in used

    for block in function.blocks:
        block.instrs = [instr for instr in block.instrs if not is_unused(instr)]


class _Sum(NamedTuple):
    """`constant` plus each term's value times its scale."""

    terms: list[tuple[Value, int]]
    constant: int = 0


def _as_sum(value: Value) -> _Sum:
    if isinstance(value, Const):
        return _Sum([], value.signed)
    if made_by(value, ops.MUL) and isinstance(factor := value.args[1], Const) and abs(factor.signed) < 1 << 32:
        return _Sum([(value.args[0], factor.signed)])
    if made_by(value, ops.ADD):
        first, second = map(_as_sum, value.args)
        return _Sum(first.terms + second.terms, first.constant + second.constant)
    return _Sum([(value, 1)])


@dataclass
class _Run:
    """Loads, or stores, of consecutive bytes that one expression of the source makes."""

    first: Instr
    base: Value
    end: int
    size: int


def _find_runs(function: Function) -> dict[Instr, _Run]:
    runs: dict[Instr, _Run] = {}
    for block in function.blocks:
        latest: dict[Op, _Run] = {}
        for instr in block.instrs:
            if instr.op not in (ops.LOAD, ops.STORE):
                latest = latest if instr.op.pure else {}
                continue
            (base, start), size = base_and_offset(instr.args[0]), (instr.args[1:] or [instr])[0].type.size
            run = latest.get(instr.op)
            continues = run and (run.base, run.end, run.first.location) == (base, start, instr.location)
            if (
                run
                and continues
                and run.first.attrs["align"] >= instr.attrs["align"]
                and not run.size % instr.attrs["align"]
            ):
                run.end, run.size = run.end + size, run.size + size
            else:
                run = latest[instr.op] = _Run(instr, base, start + size, size)
            runs[instr] = run
    return runs


class _Checks:
    def __init__(self, subject: Subject, checks_alignment: bool) -> None:
        self.subject, self.regions, self.checks_alignment = subject, subject.regions, checks_alignment
        self.heap = Heap(subject)
        self.runs = {instr: run for function in subject.functions for instr, run in _find_runs(function).items()}
        self.starts = [Companion(self.regions, I64, partial(self._start_of, is_wide)).of for is_wide in (False, True)]

    def guard(self, builder: Builder, instr: Instr) -> None:
        if instr.op in (ALLOCATED, FREEING):
            self.heap.follow(builder, instr)
        if instr.op is _ALIGNED and self.checks_alignment:
            pointer, (align, nbytes, writes) = instr.args[0], instr.attrs.values()
            test = self._aligned(builder, pointer, align)
            self._stop_unless(builder, test, pointer, Const(I64, nbytes), writes, (align, False))
        if not (accesses := self.subject.accesses(instr)):
            return
        size = access_size(instr)
        align = instr.attrs.get("align") or (size.bits if isinstance(size, Const) else 1)
        if run := self.runs.get(instr):
            if run.first is not instr:
                return
            size = Const(I64, run.size)
        for pointer, writes in reversed(accesses):
            tests = [self._inside(builder, pointer, size)]
            if self.checks_alignment and align > 1:
                tests.append(self._aligned(builder, pointer, align))
            for test in tests:
                check = self._stop_unless(builder, test, pointer, size, writes, (align, "order" in instr.attrs))
                self.subject.guards[check] = instr
            if self.heap.may_hold(builder, pointer):
                start, offset = self.starts[True](builder, pointer), self.regions.offset(builder, pointer)
                self.heap.guard(builder, builder.emit(ops.ADD, start, offset), size, writes)

    def _stop_unless(
        self, builder: Builder, test: Value, pointer: Value, size: Value, writes: bool, data: tuple[int, bool]
    ) -> Instr:
        """`data` is the alignment that is needed, and whether the access is atomic."""
        site = self.subject.site(builder, "write" if writes else "read", data)
        root = self.regions.root_of(base) if (base := base_of(pointer)) not in self.regions.joins else None
        details = [*self.regions.place(builder, pointer), size]
        return self.subject.stop_unless(builder, test, site, details, str(root.number) if root else "")

    def _inside(self, builder: Builder, pointer: Value, size: Value) -> Value:
        emit, offset, limit = builder.emit, self.regions.offset(builder, pointer), self.regions.size(builder, pointer)
        if not isinstance(size, Const) or not size.bits:
            fits = emit(ops.AND, emit(ops.ULE, size, limit), emit(ops.ULE, offset, emit(ops.SUB, limit, size)))
            return emit(ops.OR, fits, emit(ops.EQ, size, _ZERO))
        terms, constant = _as_sum(offset)
        step = gcd(*(scale for _, scale in terms))
        step = step & -step or 1
        index: Value = _ZERO
        for value, scale in [*terms, (Const(I64, constant // step), step)]:
            index = emit(ops.ADD, emit(ops.MUL, value, Const(I64, scale // step), nsw=True), index, nsw=True)
        early = self.subject.after(builder.function, base_of(pointer)).emit  # and so outside of most loops
        room = early(ops.ADD, limit, Const(I64, step - constant % step - size.bits), nsw=True)
        return emit(ops.ULT, index, early(ops.SMAX, early(ops.ASHR, room, Const(I64, step.bit_length() - 1)), _ZERO))

    def _aligned(self, builder: Builder, pointer: Value, align: int) -> Value:
        """Only the terms that may break the alignment are looked at, so mostly nothing is left to test."""
        (terms, constant), emit = _as_sum(self.regions.offset(builder, pointer)), builder.emit
        total = emit(ops.ADD, self.starts[align > COMMON_ALIGNMENT](builder, pointer), Const(I64, constant % align))
        for value, scale in terms:
            if scale % align:
                total = emit(ops.ADD, total, emit(ops.MUL, value, Const(I64, scale)))
        return emit(ops.EQ, emit(ops.AND, total, Const(I64, align - 1)), _ZERO)

    def _start_of(self, is_wide: bool, builder: Builder, root: Root) -> Value:
        """A number that is as aligned as the region's start."""
        info = root.info
        if info.offset is not None:
            return Const(I64, info.offset)
        if info.parameter is not None and self.subject.bounds.aligned and not is_wide:
            return _ZERO
        return self.regions.start_of(builder, root)
