"""For the CPU, where a whole group is on one thread: an atomic store to local memory is a plain one."""

from __future__ import annotations

from ndrange.ir import Function, ops


def make_local_stores_plain(function: Function) -> None:
    for instr in function.instrs():
        if instr.op is ops.ATOMIC_STORE and instr.args[0].type.space == "local":
            instr.op, instr.attrs = ops.STORE, {"align": instr.args[1].type.size}
