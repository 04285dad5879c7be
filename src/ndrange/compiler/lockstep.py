"""For devices whose lanes run in step and cannot wait for each other: those of OpenCL, Level Zero and HIP."""

from __future__ import annotations

from math import prod

from ndrange.analysis.loops import Loops
from ndrange.analysis.waiting import may_spin
from ndrange.compiler.artifacts import Note, Size
from ndrange.compiler.link import link_library
from ndrange.compiler.pipeline import Lowered, prepare
from ndrange.errors import UnsupportedError
from ndrange.ir import (
    I1,
    I32,
    I64,
    POINTER,
    Block,
    Builder,
    Const,
    Function,
    Instr,
    Module,
    Param,
    Value,
    Variable,
    abi,
    compile_error,
    ops,
)
from ndrange.ir.graph import Graph
from ndrange.passes.expand_copies import expand_copies
from ndrange.passes.inline import inline_calls
from ndrange.passes.keep_arriving import keep_arriving
from ndrange.passes.keep_in_workspace import keep_in_workspace
from ndrange.passes.lower_collectives import lower_collectives
from ndrange.passes.lower_launch import lower_context
from ndrange.passes.lower_reports import insert_polls, lower_checks
from ndrange.passes.promote import promote_variables
from ndrange.passes.resumable import make_resumable
from ndrange.passes.rewrite import rewrite

_RESUME, _RUN_ITEM = "ndrange.resume", "ndrange.run_item"


def refuse_code(lowered: Lowered, target: str) -> None:
    if lowered.callees:
        raise UnsupportedError(f"`{lowered.callees[0].name}` is recursive, which is not supported on {target}")
    for instr in lowered.kernel.instrs():
        if instr.op is ops.PTX:
            raise compile_error(instr.location, f"the PTX `{instr.attrs['text']}` runs only on CUDA devices")
        if instr.op is ops.CLOCK:
            raise UnsupportedError(f"`{lowered.kernel.name}` reads a clock, which is not supported on {target}")


def may_wait(kernel: Function) -> bool:
    return any(map(may_spin, Loops(Graph(kernel)).all))


def synchronize(
    lowered: Lowered, group: Size, sub_group_size: int, has_lanes: bool, in_step: bool, fenced: bool = False
) -> tuple[Function, tuple[Note, ...]]:
    """The kernel without checks or calls, with barriers that every item reaches. Requires lowered positions.

    Unless it is right `in_step`, its items become state machines, and the note says so.
    """
    kernel = lowered.kernel
    if not (in_step and keep_arriving(kernel, lowered.fault_words, fenced)):
        note = Note(kernel.location, "work-items run as state machines, which meet at barriers")
        kernel = _state_machine(lowered, group, sub_group_size, has_lanes, pauses=False)
        promote_variables(kernel)
        return kernel, (note,)
    lower_collectives(kernel)
    if any(instr.op is ops.CHECK for instr in kernel.instrs()):  # else it would return after each call to the recorder
        lower_checks(kernel, lowered.fault_words)
    inline(kernel, *lowered.helpers)
    return kernel, ()


def pause_at_grid_barriers(lowered: Lowered, group: Size, sub_group_size: int, has_lanes: bool) -> tuple[Function, int]:
    """As `synchronize`, where groups need not run at once. Also returns the bytes that one keeps; see `Call`."""
    kernel = _state_machine(lowered, group, sub_group_size, has_lanes, pauses=True)
    builder = Builder(kernel, Block())
    number: Value = Const(I64, 0)
    for dim in (2, 1, 0):
        before = builder.emit(ops.MUL, number, builder.emit(ops.NUM_GROUPS, dim=dim))
        number = builder.emit(ops.ADD, before, builder.emit(ops.GROUP_ID, dim=dim))
    parts = builder.offset(_workspace(builder, lowered, "address"), abi.DYNAMIC_LOCAL_ALIGNMENT)
    start = builder.emit(ops.PTR_ADD, parts, builder.emit(ops.MUL, number, _workspace(builder, lowered, "stride")))
    nbytes = keep_in_workspace(builder, start, _item(builder, group), prod(group))
    kernel.blocks[0].instrs[:0] = builder.block.instrs
    return kernel, nbytes


def _state_machine(lowered: Lowered, group: Size, sub_group_size: int, has_lanes: bool, pauses: bool) -> Function:
    """A kernel that runs this one up to each place where it waits, and has the only barriers; see `run_item`."""
    resume, paused = lowered.kernel, Variable("paused", "local", 4, 4)
    yields = insert_polls(resume, may_spin)

    def wait(builder: Builder, instr: Instr) -> None:
        # Volatile local memory marks code that counts on a warp running in step.
        if has_lanes and instr.attrs.get("volatile") and instr.args[0].type.space == "local":
            builder.emit(ops.ACTIVE_MASK)
        if pauses and instr.op is ops.PAUSE:
            builder.emit(ops.STORE, paused, Const(I32, 1), align=4)
            yields.add(builder.emit(ops.POLL))

    rewrite(resume, wait)
    frame_bytes, alignment = make_resumable(resume, Param(I64, "item"), yields)
    resume.name = _RESUME
    lower_checks(resume, lowered.fault_words)
    builder = Builder(Function(_RUN_ITEM, [Block()]))
    frame = builder.emit(ops.ALLOCA, size=frame_bytes, align=alignment)
    literals = (pauses, abi.ITEM_FRAME.itemsize if has_lanes else 8, prod(group), sub_group_size, _RESUME)
    callee = f"scheduler.run_item(private*u1,i8,local*u4,{','.join(f'={each!r}' for each in literals)})"
    (is_unfinished,) = builder.call(callee, [frame, _item(builder, group), paused], [I1])
    if pauses:
        again, done = builder.new_block(), builder.new_block()
        builder.branch(is_unfinished, again, done)
        builder.block = again
        builder.emit(ops.STORE, _workspace(builder, lowered, "address"), Const(I32, 1), align=4)
        builder.jump(done)
        builder.block = done
    builder.emit(ops.RETURN)
    module = Module({_RUN_ITEM: builder.function}, {paused.name: paused})
    kernel = prepare(module, [_RUN_ITEM], external=[_RESUME]).functions[_RUN_ITEM]
    inline(kernel, resume, *lowered.helpers)
    lower_context(kernel)
    expand_copies(kernel)
    return kernel


def _item(builder: Builder, group: Size) -> Value:
    item: Value = Const(I64, 0)
    for dim in (dim for dim in range(3) if group[dim] > 1):
        before = builder.emit(ops.MUL, builder.emit(ops.LOCAL_ID, dim=dim), Const(I64, prod(group[:dim])), nsw=True)
        item = builder.emit(ops.ADD, item, before, nsw=True)
    return item


def _workspace(builder: Builder, lowered: Lowered, field: str) -> Value:
    offset = abi.align_up(lowered.block_bytes, 8) + abi.field_offset(abi.WORKSPACE, field)
    return builder.emit(ops.ARGUMENT, type=POINTER["global"] if field == "address" else I64, offset=offset)


def inline(kernel: Function, *callees: Function) -> None:
    """Inline `callees`, and the library."""
    module = Module({function.name: function for function in (kernel, *callees)})
    for instr in (instr for function in callees for instr in function.instrs() if instr.op is ops.UNREACHABLE):
        instr.op = ops.RETURN
    link_library(module)
    inline_calls(module, [kernel.name], lambda function: None if function is kernel else promote_variables(function))
