"""Turns recursion into jumps and a stack in private memory, for devices that have no calls of that kind.

Before:  %y = call @walk(%x);  use %y, %kept
After:   store %frame.kept, %kept;  push a frame with this call's number;  jump ^walk(%x)
         ^back(%y): use %y, (load %frame.kept)          where each return pops a frame, and branches on its number
"""

from __future__ import annotations

from typing import NamedTuple

from ndrange.analysis.paths import live_across
from ndrange.ir import I32, I64, Block, Builder, Const, Edge, Function, Instr, Module, Param, Undef, Value, abi, ops
from ndrange.ir.nodes import made_by
from ndrange.passes.inline import reachable_functions
from ndrange.passes.promote import demote_values, promote_variables
from ndrange.passes.rewrite import rewrite

DEEPEST = 64
MOST_STACK_BYTES = 16 << 10


class _Site(NamedTuple):
    block: Block  # which ends with a jump to `back`
    call: Instr
    back: Block


def remove_recursion(module: Module, name: str) -> None:
    """A call that finds the stack full fails a check."""
    *callees, kernel = (module.functions[each] for each in reachable_functions(module, [name]))
    if not callees:
        return
    sites = [site for function in (kernel, *callees) for site in _cut_at_calls(function)]
    offsets, frame_bytes, alignment = _lay_out(callees)
    stack_bytes = frame_bytes * max(1, min(DEEPEST, MOST_STACK_BYTES // frame_bytes))
    start = Builder(kernel, Block())
    stack = start.emit(ops.ALLOCA, size=stack_bytes, align=alignment)
    top = start.emit(ops.ALLOCA, size=8, align=8)
    start.emit(ops.STORE, top, Const(I64, -frame_bytes), align=8)
    kernel.blocks[0].instrs[:0] = start.block.instrs

    def frame(builder: Builder) -> Value:
        return builder.emit(ops.PTR_ADD, stack, builder.emit(ops.LOAD, top, type=I64, align=8))

    def move(builder: Builder, nbytes: int) -> Value:
        moved = builder.emit(ops.ADD, builder.emit(ops.LOAD, top, type=I64, align=8), Const(I64, nbytes))
        builder.emit(ops.STORE, top, moved, align=8)
        return moved

    def in_frame(builder: Builder, instr: Instr) -> None:
        for values in (instr.args, *(edge.args for edge in instr.edges)):
            values[:] = [builder.offset(frame(builder), offsets[v]) if v in offsets else v for v in values]

    for callee in callees:
        rewrite(callee, in_frame)
        kernel.blocks += callee.blocks
        numbers = [number for number, site in enumerate(sites) if site.call.attrs["callee"] == callee.name]
        for block in (block for block in callee.blocks if block.terminator.op is ops.RETURN):
            builder, results = Builder(kernel, block), block.instrs.pop().args
            caller = builder.emit(ops.LOAD, frame(builder), type=I32, align=4)
            move(builder, -frame_bytes)
            for number in numbers[:-1]:
                is_caller, onward = builder.emit(ops.EQ, caller, Const(I32, number)), builder.new_block()
                builder.branch(is_caller, Edge(sites[number].back, list(results)), onward)
                builder.block = onward
            builder.jump(sites[numbers[-1]].back, *results)
    message = (
        f"calls are nested more than {stack_bytes // frame_bytes} deep, which is all that the device's stack holds"
    )
    for number, (block, call, _) in enumerate(sites):
        builder = Builder(kernel, block)
        builder.location, block.instrs = call.location, [instr for instr in block.instrs[:-1] if instr is not call]
        fits = builder.emit(ops.SLT, move(builder, frame_bytes), Const(I64, stack_bytes))
        builder.emit(ops.CHECK, fits, kind="assert", message=message)
        builder.emit(ops.STORE, frame(builder), Const(I32, number), align=4)
        builder.jump(module.functions[call.attrs["callee"]].blocks[0], *call.args)
    module.functions = {name: kernel}
    promote_variables(kernel)


def _cut_at_calls(function: Function) -> list[_Site]:
    """End a block at each call, and keep in memory all that is needed after one."""
    sites: dict[Value, _Site] = {}

    def cut(builder: Builder, instr: Instr) -> Value | None:
        if instr.op is ops.CALL:
            back = builder.new_block()
            back.params = [Param(type) for type in instr.attrs["returns"]]
            sites[instr] = _Site(builder.block, builder.emit(ops.CALL, *instr.args, **instr.attrs), back)
            builder.jump(back, *(Undef(param.type) for param in back.params))
            builder.block = back
            return Undef(instr.type)
        is_result = instr.op is ops.RESULT and made_by(instr.args[0], ops.CALL)
        return sites[instr.args[0]].back.params[instr.attrs["index"]] if is_result else None

    rewrite(function, cut)
    kept = live_across(function, {site.back for site in sites.values()})
    demote_values(function, [value for value in kept if not made_by(value, ops.ALLOCA)])
    return list(sites.values())


def _lay_out(callees: list[Function]) -> tuple[dict[Value, int], int, int]:
    """Each alloca's place in a frame, after the caller's number; and the size and alignment of any frame."""
    offsets, largest, alignment = dict[Value, int](), 4, 4
    for callee in callees:
        end = 4
        for alloca in (instr for instr in callee.instrs() if instr.op is ops.ALLOCA):
            offsets[alloca], alignment = abi.align_up(end, alloca.attrs["align"]), max(alignment, alloca.attrs["align"])
            end = offsets[alloca] + alloca.attrs["size"]
        largest = max(largest, end)
    return offsets, abi.align_up(largest, alignment), alignment
