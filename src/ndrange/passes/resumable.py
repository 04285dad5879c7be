"""Turns a kernel into a state machine that runs one item until it has to wait, for `library.scheduler` to drive.

Before:  %a = ...;  barrier;  use %a
After:   ^start:   %a = ...;  store %frame.a, %a;  store %frame.state, 1;  return
         ^state_1: use (load %frame.a)
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ndrange.analysis.paths import live_across
from ndrange.ir import I32, I64, POINTER, Block, Builder, Const, Function, Instr, Param, Undef, Value, abi, make, ops
from ndrange.passes.promote import demote_values
from ndrange.passes.reinterpret import from_word, to_word
from ndrange.passes.rejoin_lanes import rejoin_lanes
from ndrange.passes.rewrite import rewrite

_WAITS = {
    ops.POLL: abi.READY,
    ops.BARRIER: abi.BARRIER,
    ops.SUB_GROUP_BARRIER: abi.SUB_GROUP_BARRIER,
    ops.SHUFFLE: abi.SHUFFLE,
    ops.BALLOT: abi.BALLOT,
    ops.ACTIVE_MASK: abi.ACTIVE_MASK,
}


def make_resumable(kernel: Function, item: Param, yields: set[Instr]) -> tuple[int, int]:
    """Give the kernel, which has none left, two parameters: a frame and `item`.

    Return the frame's size and alignment. `yields` are polls at which the item gives the others a turn.
    """
    frame, states = Param(POINTER["private"], "frame"), [kernel.blocks[0]]
    pauses: list[Block] = []

    def field(builder: Builder, name: str) -> Value:
        return builder.offset(frame, abi.field_offset(abi.ITEM_FRAME, name))

    def note(builder: Builder, name: str, value: Value) -> None:
        builder.emit(ops.STORE, field(builder, name), value, align=value.type.size)

    def lower(builder: Builder, instr: Instr) -> Value | None:
        if instr.op in (ops.RETURN, ops.UNREACHABLE):
            note(builder, "waits_for", Const(I32, abi.DONE))
        if instr.op not in _WAITS or (instr.op is ops.POLL and instr not in yields):
            return None
        for name, operand in zip(("mask", "value", "lane"), instr.args, strict=False):
            note(builder, name, to_word(builder, operand))
        if instr.op is ops.ACTIVE_MASK:
            note(builder, "mask", Const(I64, 0))
            note(builder, "lane", Const(I64, 0))  # counts the turns that it has waited
        note(builder, "state", Const(I32, len(states)))
        note(builder, "waits_for", Const(I32, _WAITS[instr.op]))
        pauses.append(builder.block)
        states.append(builder.new_block())
        builder.jump(states[-1])
        builder.block = states[-1]
        if instr.type.kind == "void":
            return Undef(instr.type)
        return from_word(builder, builder.emit(ops.LOAD, field(builder, "result"), type=I64, align=8), instr.type)

    rejoin_lanes(kernel)
    rewrite(kernel, lower)
    entry = Builder(kernel, Block([frame, item]))
    entry.block.instrs = _take(kernel, lambda instr: instr.op.pure and not instr.args)
    allocas = _take(kernel, lambda instr: instr.op is ops.ALLOCA)
    demote_values(kernel, live_across(kernel, set(states[1:])))
    for block in pauses:
        block.instrs[-1] = make(ops.RETURN)
    layout = _place(entry, frame, allocas + _take(kernel, lambda instr: instr.op is ops.ALLOCA))
    kernel.blocks.insert(0, entry.block)
    _dispatch(entry, entry.emit(ops.LOAD, field(entry, "state"), type=I32, align=4), states, 0)
    kernel.signature = None
    return layout


def _take(function: Function, wanted: Callable[[Instr], bool]) -> list[Instr]:
    taken = [instr for instr in function.instrs() if wanted(instr)]
    for block in function.blocks:
        block.instrs = [instr for instr in block.instrs if not wanted(instr)]
    return taken


def _place(entry: Builder, frame: Value, allocas: list[Instr]) -> tuple[int, int]:
    end, alignment, places = abi.ITEM_FRAME.itemsize, 8, dict[Value, Value]()
    for alloca in allocas:
        start, alignment = abi.align_up(end, alloca.attrs["align"]), max(alignment, alloca.attrs["align"])
        places[alloca], end = entry.offset(frame, start), start + alloca.attrs["size"]
    entry.function.substitute(places)
    return abi.align_up(end, alignment), alignment


def _dispatch(builder: Builder, state: Value, targets: Sequence[Block], first: int) -> None:
    if len(targets) == 1:
        builder.jump(targets[0])
        return
    half, lower, upper = len(targets) // 2, builder.new_block(), builder.new_block()
    builder.branch(builder.emit(ops.ULT, state, Const(I32, first + half)), lower, upper)
    _dispatch(Builder(builder.function, lower), state, targets[:half], first)
    _dispatch(Builder(builder.function, upper), state, targets[half:], first + half)
