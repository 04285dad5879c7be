"""On a GPU, makes a group follow a faulting item out at the next barrier, before it uses what that item never wrote.

The item leaves a mark in local memory. Nothing clears local memory, so a mark counts only if the launch has stopped.
"""

from __future__ import annotations

from collections.abc import Callable

from ndrange.analysis.paths import barriers_after_checks
from ndrange.ir import I32, Block, Builder, Const, Function, Instr, Undef, Value, Variable, make, ops
from ndrange.passes.lower_reports import leave_if_stopped
from ndrange.passes.rewrite import rewrite


def leave_together(kernel: Function, has_room: bool) -> Callable[[Builder], None] | None:
    """Return what a faulting item must do. Without room in local memory, each barrier reads the stop flag itself."""
    barriers = barriers_after_checks(kernel)
    if not barriers:
        return None
    flag, leave = Variable("faulted", "local", 4, 4), Block()
    leave.instrs.append(make(ops.RETURN))

    def mark(builder: Builder) -> Value:
        group = builder.emit(ops.TRUNC, builder.emit(ops.GROUP_ID, dim=0), type=I32)
        return builder.emit(ops.XOR, group, Const(I32, 0x7FA5C3E1))

    def lower(builder: Builder, instr: Instr) -> Value | None:
        if instr not in barriers:
            return None
        builder.emit(ops.BARRIER)
        onward = builder.new_block()
        if has_room:
            seen, marked = builder.emit(ops.LOAD, flag, type=I32, align=4), builder.new_block()
            builder.branch(builder.emit(ops.EQ, seen, mark(builder)), marked, onward)
            builder.block = marked
        leave_if_stopped(builder, leave)
        builder.jump(onward)
        builder.block = onward
        return Undef(instr.type)

    def on_fault(builder: Builder) -> None:
        builder.emit(ops.FENCE, order="acq_rel", scope="group")
        builder.emit(ops.STORE, flag, mark(builder), align=4)

    rewrite(kernel, lower)
    kernel.blocks.append(leave)
    return on_fault if has_room else None
