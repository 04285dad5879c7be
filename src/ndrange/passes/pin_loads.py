"""Keeps a driver from repeating a load after a barrier, when another item may have changed what it read.

Private memory is pinned too: where PoCL 7.1 moves it into registers, it may keep one copy for all the items.

Before:  %v = load %p; barrier
After:   %v = load %p volatile; barrier
"""

from __future__ import annotations

from ndrange.ir import Function, ops


def pin_loads(function: Function) -> None:
    if any(instr.op is ops.BARRIER for instr in function.instrs()):
        for instr in function.instrs():
            if instr.op is ops.LOAD and instr.args[0].type.space != "constant" and not instr.attrs.get("unchanging"):
                instr.attrs = {**instr.attrs, "volatile": True}
