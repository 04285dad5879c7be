"""Splits each private object that is only accessed at constant offsets into scalars, for `promote` to lift.

Before:  %pair = alloca 8;  copy %pair, %source, 8;  %y = load f32 (%pair + 4)
After:   %a = alloca 4;  %b = alloca 4;  store %a, (load %source);  store %b, (load %source + 4);  %y = load f32 %b
"""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from ndrange.analysis.pointers import addresses, base_and_offset
from ndrange.ir import INT, Builder, Const, Function, Instr, Type, Value, abi, ops
from ndrange.passes.reinterpret import from_word, reinterpret, to_word

_LARGEST_OBJECT = 2048


class _Piece(NamedTuple):
    start: int
    type: Type
    slot: Instr


@dataclass
class _Object:
    size: int
    cuts: set[int] = field(default_factory=set)
    types: dict[tuple[int, int], Type] = field(default_factory=dict)  # what the bytes of a span are accessed as
    pieces: list[_Piece] = field(default_factory=list)

    def within(self, start: int, size: int) -> list[_Piece]:
        first, end = (bisect_left(self.pieces, at, key=lambda piece: piece.start) for at in (start, start + size))
        return self.pieces[first:end]


def split_allocas(function: Function) -> list[Instr]:
    """Return the new slots. Each is only loaded, stored and forgotten, whole and as one type."""
    objects = _splittable(function)
    if not objects:
        return []
    _share_cuts_across_copies(function, objects)
    entry = function.blocks[0]
    rewriter = _Rewriter(function, objects)
    original = {block: block.instrs for block in function.blocks}
    entry.instrs = []
    for whole in objects.values():
        whole.pieces = _cut(whole, rewriter.builder)
    for block, instrs in original.items():
        rewriter.builder.block, block.instrs = block, entry.instrs if block is entry else []
        for instr in instrs:
            rewriter.rewrite(instr)
    function.substitute(rewriter.replacements)
    return [piece.slot for whole in objects.values() for piece in whole.pieces]


def _access(instr: Instr) -> tuple[int | None, Type | None]:
    """How many bytes a plain access covers, if that is constant, and as what type."""
    if instr.op is ops.FORGET:
        return 0, None
    if instr.op in (ops.COPY, ops.FILL):
        return (size.bits if isinstance(size := instr.args[2], Const) else None), None
    if instr.op in (ops.LOAD, ops.STORE):
        type = instr.type if instr.op is ops.LOAD else instr.args[1].type
        return type.size, type
    return None, None


def _splittable(function: Function) -> dict[Value, _Object]:
    allocas = (instr for instr in function.instrs() if instr.op is ops.ALLOCA)
    objects: dict[Value, _Object] = {a: _Object(a.attrs["size"]) for a in allocas if a.attrs["size"] <= _LARGEST_OBJECT}
    for instr in function.instrs() if objects else ():
        if instr.op is ops.SPACE_CAST or (instr.op is ops.PTR_ADD and isinstance(instr.args[1], Const)):
            continue
        for position, value in enumerate(instr.uses()):
            if value.type.kind != "pointer":
                continue
            base, start = base_and_offset(value)
            if base not in objects:
                continue
            size, type = _access(instr)
            if size is None or position >= len(addresses(instr)) or not 0 <= start <= objects[base].size - size:
                del objects[base]
            elif size:
                objects[base].cuts |= {start, start + size}
                if type:
                    objects[base].types.setdefault((start, start + size), type)
    return objects


def _share_cuts_across_copies(function: Function, objects: dict[Value, _Object]) -> None:
    """Make both sides of a copy agree on their pieces, so that floats and pointers move as themselves."""
    links = []
    for instr in function.instrs():
        if instr.op is ops.COPY and isinstance(size := instr.args[2], Const):
            (first, first_at), (second, second_at) = map(base_and_offset, instr.args[:2])
            if first in objects and second in objects:
                links.append((objects[first], first_at, objects[second], second_at, size.bits))
                links.append((objects[second], second_at, objects[first], first_at, size.bits))
    changed = True
    while changed:
        changed = False
        for source, start, target, target_start, length in links:
            before, shift = len(target.cuts) + len(target.types), target_start - start
            target.cuts |= {cut + shift for cut in source.cuts if start <= cut <= start + length}
            for (low, high), type in list(source.types.items()):
                if start <= low and high <= start + length:
                    target.types.setdefault((low + shift, high + shift), type)
            changed |= before != len(target.cuts) + len(target.types)
        links.reverse()


def _cut(whole: _Object, builder: Builder) -> list[_Piece]:
    pieces = []
    for start, end in pairwise(sorted(whole.cuts)):
        while start < end:
            type = whole.types.get((start, end))
            type = type or next(INT[8 * n] for n in (8, 4, 2, 1) if n <= end - start and start % n == 0)
            pieces.append(_Piece(start, type, builder.emit(ops.ALLOCA, size=type.size, align=type.size)))
            start += type.size
    return pieces


class _Rewriter:
    def __init__(self, function: Function, objects: dict[Value, _Object]) -> None:
        self.objects = objects
        self.builder = Builder(function)
        self.replacements: dict[Value, Value] = {}

    def rewrite(self, instr: Instr) -> None:
        places = [base_and_offset(pointer) for pointer in addresses(instr)]
        split = [(self.objects[base], start) for base, start in places if base in self.objects]
        if not split:
            self.builder.block.instrs.append(instr)
            return
        self.builder.location = instr.location
        whole, start = split[0]
        if instr.op is ops.FORGET:
            for piece in whole.pieces:
                self.builder.emit(ops.FORGET, piece.slot)
        elif instr.op is ops.LOAD:
            self.replacements[instr] = self._load(instr.args[0], 0, instr.type, 1)
        elif instr.op is ops.STORE:
            self._store(instr.args[0], 0, instr.args[1], 1)
        else:
            spans = [(piece.start - start, piece.type) for piece in whole.within(start, _access(instr)[0] or 0)]
            target, source, align = instr.args[0], instr.args[1], instr.attrs["align"]
            if instr.op is ops.COPY:
                values = [self._load(source, offset, type, align) for offset, type in spans]
            else:
                values = [self._repeat(source, type) for _, type in spans]
            for (offset, _), value in zip(spans, values, strict=True):
                self._store(target, offset, value, align)

    def _load(self, pointer: Value, offset: int, type: Type, align: int) -> Value:
        emit = self.builder.emit
        base, start = base_and_offset(pointer)
        if base not in self.objects:
            return emit(
                ops.LOAD, self.builder.offset(pointer, offset), type=type, align=abi.aligned_after(align, offset)
            )
        pieces = self.objects[base].within(start + offset, type.size)
        parts = [emit(ops.LOAD, piece.slot, type=piece.type, align=piece.type.size) for piece in pieces]
        if len(parts) == 1:
            return reinterpret(self.builder, parts[0], type)
        bits: Value = Const(INT[type.bits], 0)
        for piece, part in zip(pieces, parts, strict=True):
            wide = to_word(self.builder, part, bits.type)
            bits = emit(ops.OR, bits, emit(ops.SHL, wide, Const(bits.type, 8 * (piece.start - pieces[0].start))))
        return reinterpret(self.builder, bits, type)

    def _store(self, pointer: Value, offset: int, value: Value, align: int) -> None:
        emit = self.builder.emit
        base, start = base_and_offset(pointer)
        if base not in self.objects:
            emit(ops.STORE, self.builder.offset(pointer, offset), value, align=abi.aligned_after(align, offset))
            return
        pieces = self.objects[base].within(start + offset, value.type.size)
        for piece in pieces:
            part = value
            if len(pieces) > 1:
                bits = reinterpret(self.builder, value, INT[value.type.bits])
                shifted = emit(ops.LSHR, bits, Const(bits.type, 8 * (piece.start - pieces[0].start)))
                part = from_word(self.builder, shifted, piece.type)
            emit(ops.STORE, piece.slot, reinterpret(self.builder, part, piece.type), align=piece.type.size)

    def _repeat(self, byte: Value, type: Type) -> Value:
        wide = self.builder.resize(byte, INT[type.bits], signed=False)
        return reinterpret(self.builder, self.builder.emit(ops.MUL, wide, Const(wide.type, 0x0101010101010101)), type)
