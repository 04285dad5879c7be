"""From an optimised kernel to LLVM text for the CPU: in gangs of SIMD lanes, or else as state machines."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from math import prod

from ndrange.analysis.loops import Loop
from ndrange.analysis.waiting import is_counted, may_spin
from ndrange.backends.llvm.cpu import CpuDialect, HostDialect, Machine, Scratch
from ndrange.backends.llvm.cpu_entry import emit_kernel
from ndrange.backends.llvm.scalar import emit_function, symbol
from ndrange.backends.llvm.writer import ModuleWriter
from ndrange.backends.simd.group import emit_group
from ndrange.compiler.artifacts import Compiled, Facts, Note, Size, Target
from ndrange.compiler.gangs import Layout, choose_layout
from ndrange.compiler.pipeline import Lowered, optimize, prepare
from ndrange.ir import I64, Block, Builder, Function, Module, Param, Value, Variable, compile_error, make, ops
from ndrange.passes.lower_launch import ItemOrder, lower_context, lower_positions, return_unless, within_range
from ndrange.passes.lower_reports import RECORD_FAULT, insert_polls, lower_checks
from ndrange.passes.place_private import private_bytes
from ndrange.passes.resumable import make_resumable
from ndrange.passes.simplify import simplify
from ndrange.passes.split_joins import split_joins

_ENTRY = "ndrange_kernel"
_CYCLES_PER_NANOSECOND = 3
_RESUME, _RUN_GROUP = "ndrange.resume", "ndrange.run_group"


def machine_of(target: Target) -> Machine:
    return Machine(frozenset(feature[1:] for feature in target.features.split(",") if feature.startswith("+")))


def host_text(module: Module, entries: list[str], machine: Machine) -> str:
    writer = ModuleWriter()
    for name, function in module.functions.items():
        emit_function(function, HostDialect(writer, machine), machine.attributes, name if name in entries else "")
    return writer.text()


def kernel_text(lowered: Lowered, facts: Facts, machine: Machine) -> tuple[str, Compiled]:
    """The text, and all but the code of what it compiles to."""
    machine = replace(machine, flush_subnormals=lowered.flush_subnormals)
    for function in (lowered.kernel, *lowered.callees):
        for instr in function.instrs():
            if instr.op is ops.PTX:
                raise compile_error(instr.location, f"the PTX `{instr.attrs['text']}` runs only on CUDA devices")
        insert_polls(function, _may_run_long)
    for function in lowered.helpers:
        lower_context(function)
    if lowered.callees:
        return _state_machines(lowered, facts, machine, Note(lowered.callees[0].location, "this function is recursive"))
    split_joins(lowered.kernel)
    layout = choose_layout(lowered.kernel, facts, machine)
    return (
        _gangs(lowered, layout, facts, machine)
        if isinstance(layout, Layout)
        else _state_machines(lowered, facts, machine, layout)
    )


def _may_run_long(loop: Loop) -> bool:
    return bool(loop.children) or not is_counted(loop)


def _gangs(lowered: Lowered, layout: Layout, facts: Facts, machine: Machine) -> tuple[str, Compiled]:
    scratch, tile, estimate, lanes = Scratch([layout.function]), layout.items.tile, layout.estimate, layout.shapes.lanes
    order = (0, 1, 2) if facts.local_size or lanes == 1 else (layout.items.order[0], *sorted(layout.items.order[1:]))

    def body(dialect: CpuDialect) -> None:
        emit_group(dialect, layout.nodes, layout.shapes, lowered.recorder, layout.unrolls_gangs)

    text = _text(machine, scratch, lowered.helpers, tile, order, body)
    summary = f"{lanes} work-items run at once, along dimension {layout.items.order[0]}"
    if lanes == 1 and prod(facts.local_size or (2,)) > 1:
        summary = "work-items run one at a time, as scalar code, because gathers and divergence would cost more"
    notes = [Note(lowered.kernel.location, summary), *dict.fromkeys(Note(*note) for note in estimate.notes)]
    cost = estimate.per_item * layout.items.items / _CYCLES_PER_NANOSECOND
    compiled = Compiled(b"", _ENTRY, tile, scratch.local_bytes, private_bytes(lowered.kernel), scratch.size, cost)
    return text, replace(compiled, unbounded=estimate.unbounded, is_scalar=lanes == 1, notes=tuple(notes))


def _state_machines(lowered: Lowered, facts: Facts, machine: Machine, reason: Note) -> tuple[str, Compiled]:
    kernel, tile = lowered.kernel, facts.local_size or (64, 1, 1)
    items, item, running = ItemOrder(tile, (0, 1, 2), tile), Param(I64, "item"), Variable("item", "private", 8, 8)
    private, size = private_bytes(kernel), sum(len(block.instrs) for block in kernel.blocks)
    for function in lowered.callees:
        _refuse_waiting(function)

    def local_id(builder: Builder, dim: int) -> Value:
        number = item if builder.function is kernel else builder.emit(ops.LOAD, running, type=I64, align=8)
        return items.local_id(builder, dim, number)

    for function in (kernel, *lowered.callees):
        lower_positions(function, tile, facts.has_offset, local_id)
    if facts.local_size is None:
        return_unless(kernel, lambda builder: within_range(builder, tile, False, local_id))
    simplify(kernel)
    frame_bytes, alignment = make_resumable(kernel, item, insert_polls(kernel, may_spin))
    kernel.blocks[0].instrs.insert(0, make(ops.STORE, running, item, align=8))
    kernel.name = _RESUME
    frames = Variable("frames", "private", frame_bytes * items.items, alignment)
    functions = [kernel, *lowered.callees]
    for function in functions:
        lower_checks(function, lowered.fault_words)
    functions.append(_scheduler(frames, frame_bytes, items.items, facts.sub_group_size, machine))
    for function in functions:
        lower_context(function)
    scratch = Scratch(functions)

    def body(dialect: CpuDialect) -> None:
        dialect.writer.emit("void", f"call void {symbol(_RUN_GROUP)}({', '.join(map(str, dialect.hidden))})")
        dialect.writer.lines.append(f"ret {dialect.stopped()}")

    text = _text(machine, scratch, functions + lowered.helpers, tile, (0, 1, 2), body)
    note = replace(reason, message=f"work-items run one at a time, as state machines, because {reason.message}")
    cost = size * items.items / _CYCLES_PER_NANOSECOND
    compiled = Compiled(b"", _ENTRY, tile, scratch.local_bytes, private, scratch.size, cost, True, notes=(note,))
    return text, replace(compiled, recursive=bool(lowered.callees))


def _refuse_waiting(function: Function) -> None:
    for instr in function.instrs():
        if instr.op.converges or instr.op is ops.IN_SPACE:
            message = f"the CPU cannot run a {instr.op.name.replace('_', ' ')} in a recursive function"
            raise compile_error(instr.location, message, "turn the recursion into a loop")


def _scheduler(frames: Variable, frame_bytes: int, items: int, sub_group_size: int, machine: Machine) -> Function:
    function = Function(_RUN_GROUP, [Block([Param(frames.type)])])
    builder = Builder(function)
    builder.call(
        f"scheduler.run_group(private*u1,={frame_bytes},={items},={sub_group_size},={_RESUME!r})", function.params
    )
    builder.emit(ops.RETURN)
    module = prepare(Module({_RUN_GROUP: function}), [_RUN_GROUP], external=[_RESUME])
    optimize(module, machine.ir_features, None)
    function = module.functions[_RUN_GROUP]
    function.substitute({function.params.pop(): frames})
    return function


def _text(
    machine: Machine,
    scratch: Scratch,
    functions: list[Function],
    tile: Size,
    order: tuple[int, ...],
    body: Callable[[CpuDialect], None],
) -> str:
    writer = ModuleWriter()
    for function in functions:
        rarely = " cold noinline" * (function.name == RECORD_FAULT)
        emit_function(function, CpuDialect(writer, machine, scratch), machine.attributes + rarely)
    emit_kernel(lambda: CpuDialect(writer, machine, scratch), _ENTRY, tile, order, body)
    return writer.text()
