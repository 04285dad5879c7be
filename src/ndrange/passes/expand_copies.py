"""Turns short copies and fills into loads and stores, which vectorize across items and merge again on GPUs."""

from __future__ import annotations

from ndrange.ir import INT, Builder, Const, Function, Instr, Undef, Value, abi, ops
from ndrange.passes.rewrite import rewrite

_MOST_PIECES = 32


def expand_copies(function: Function) -> None:
    rewrite(function, _expand)


def _expand(builder: Builder, instr: Instr) -> Value | None:
    if instr.op not in (ops.COPY, ops.FILL) or not isinstance(size := instr.args[2], Const):
        return None
    align = instr.attrs["align"]
    piece = min(4, align, size.bits & -size.bits or 1)
    if size.bits > piece * _MOST_PIECES:
        return None
    (target, source), type = instr.args[:2], INT[8 * piece]
    places = [(offset, abi.aligned_after(align, offset)) for offset in range(0, size.bits, piece)]
    if instr.op is ops.COPY:
        values = [builder.emit(ops.LOAD, builder.offset(source, at), type=type, align=known) for at, known in places]
    else:
        repeated = builder.emit(ops.MUL, builder.resize(source, type, signed=False), Const(type, 0x01010101))
        values = [repeated] * len(places)
    for (at, known), value in zip(places, values, strict=True):
        builder.emit(ops.STORE, builder.offset(target, at), value, align=known)
    return Undef(instr.type)
