"""Keeps a driver from repeating a load after a barrier, when another item may have changed what it read.

Before:  %v = load %p; barrier
After:   %v = load %p volatile; barrier
"""

from __future__ import annotations

from ndrange.ir import Function, ops


def pin_loads(function: Function) -> None:
    if any(instr.op is ops.BARRIER for instr in function.instrs()):
        for instr in function.instrs():
            is_shared = instr.op is ops.LOAD and instr.args[0].type.space not in ("private", "constant")
            if is_shared and not instr.attrs.get("unchanging"):
                instr.attrs = {**instr.attrs, "volatile": True}
