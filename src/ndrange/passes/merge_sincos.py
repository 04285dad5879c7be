"""Computes the sine and the cosine of one angle together. Once inlined, their branches would hide what they share.

Before:  %s = call math.sin(%x);  %c = call math.cos(%x)
After:   %s, %c = call math.sincos(%x)
"""

from __future__ import annotations

import re

from ndrange.ir import Function, Instr, Value, ops
from ndrange.passes.inline import callees
from ndrange.passes.promote import promote_variables

_CALLEE = re.compile(r"math\.(sin|cos)(\(f[48]\))")


def merge_sincos(function: Function) -> None:
    """Runs before the library is linked."""
    if len({match[1] for callee in callees(function) if (match := _CALLEE.fullmatch(callee))}) < 2:
        return
    promote_variables(function)
    merged: dict[Value, tuple[Instr, int]] = {}
    for block in function.blocks:
        calls: dict[tuple[Value, str], dict[Instr, int]] = {}
        for instr in block.instrs:
            if instr.op is ops.CALL and (match := _CALLEE.fullmatch(instr.attrs["callee"])):
                calls.setdefault((instr.args[0], match[2]), {})[instr] = int(match[1] == "cos")
        for (angle, types), results in calls.items():
            if len(set(results.values())) == 2:
                first = next(iter(results))
                first.attrs = {"callee": f"math.sincos{types}", "returns": (angle.type, angle.type)}
                merged.update((call, (first, index)) for call, index in results.items())
        block.instrs = [instr for instr in block.instrs if instr not in merged or merged[instr][0] is instr]
    for instr in function.instrs():
        if instr.op is ops.RESULT and instr.args[0] in merged:
            call, index = merged[instr.args[0]]
            instr.args, instr.attrs = [call], {"index": index}
