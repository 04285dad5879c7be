"""Keeps a driver from running an inner loop for all items in step, by making its end seem to differ between them.

Before:  for ...: while k < n: ...
After:   for ...: while (k < n) ^ (global_id == -1): ...
"""

from __future__ import annotations

from ndrange.analysis.loops import Loops
from ndrange.ir import I64, Builder, Const, Function, ops
from ndrange.ir.graph import Graph


def vary_inner_loops(function: Function) -> None:
    for loop in Loops(Graph(function)).all:
        if loop.parent and not any(instr.op.converges for block in loop.blocks for instr in block.instrs):
            for block in loop.exiting_blocks():
                builder, branch = Builder(function, block), block.instrs.pop()
                never = builder.emit(ops.EQ, builder.emit(ops.GLOBAL_ID, dim=0), Const(I64, -1))
                branch.args = [builder.emit(ops.XOR, branch.args[0], never)]
                block.instrs.append(branch)
