"""For lanes that run in step: reduces `active_mask` and masked ballots to a ballot of all active lanes."""

from __future__ import annotations

from ndrange.ir import I64, TRUE, Builder, Const, Function, Instr, Value, ops
from ndrange.passes.rewrite import rewrite

_EVERYONE = Const(I64, -1)


def lower_collectives(function: Function) -> None:
    def lower(builder: Builder, instr: Instr) -> Value | None:
        if instr.op is ops.ACTIVE_MASK:
            return builder.emit(ops.BALLOT, _EVERYONE, TRUE)
        if instr.op is ops.BALLOT:
            return builder.emit(ops.AND, builder.emit(ops.BALLOT, _EVERYONE, instr.args[1]), instr.args[0])
        return None

    rewrite(function, lower)
