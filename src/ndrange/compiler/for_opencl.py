"""From an optimised kernel to SPIR-V or OpenCL C, for the drivers of OpenCL and Level Zero.

A target's `processor` is `cpu` or `gpu`; or empty, for code that takes any launch by hand. Its `features` are:

| feature | the device |
| --- | --- |
| `fma`, `fp16`, `fp64`, `generic` | has fused multiply-adds, those types, or generic pointers |
| `exact_division` | rounds float32 quotients and roots correctly |
| `program_variables` | takes variables of the program in global memory |
| `buffers` | has no addresses, so that each pointer parameter is followed by an offset from it |
| `cooperative` | can be made to run all groups at once |
| `lanes_N` | runs sub-groups of N in step, with shuffles and ballots |
| `repeats_loads` | may load again after a barrier, in place of keeping the value |
| `splits_joins` | may send all items the way of the first, between a conditional barrier and the next |
| `repeats_first` | may run the first item twice in a group that is one item wide |
| `steps_loops` | may run an inner loop for all items in step, though they differ on the loop round it |
| `no_wrap` | takes SPIR-V 1.4, where arithmetic can promise not to wrap |
| `early_shifts` | may shift a value before it negates it, and takes PTX |
| `memory_model`, `membar` | takes OpenCL C 2.0's atomics, or PTX's fences |
"""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from math import prod

from ndrange.analysis.pointers import follows_pointers
from ndrange.backends import opencl_c, spirv
from ndrange.backends.entry import Entry
from ndrange.compiler import lockstep
from ndrange.compiler.artifacts import Call, Compiled, Facts, Note, Size, Target
from ndrange.compiler.gangs import lanes_run_in_step, uses_sub_groups
from ndrange.compiler.pipeline import Lowered, Pass
from ndrange.errors import UnsupportedError
from ndrange.ir import F16, F64, I16, I64, POINTER, Builder, Function, Instr, Op, Type, Value, abi, ops
from ndrange.passes.legalize_arithmetic import divide_in_doubles, fuse_multiplies, legalize_arithmetic
from ndrange.passes.legalize_memory import legalize_memory
from ndrange.passes.lower_launch import ItemOrder, header_field, lower_context, lower_positions, return_unless
from ndrange.passes.make_reducible import make_reducible
from ndrange.passes.physical_spaces import assign_physical_spaces
from ndrange.passes.pin_loads import pin_loads
from ndrange.passes.place_private import private_bytes
from ndrange.passes.remove_halves import remove_halves
from ndrange.passes.rewrite import rewrite
from ndrange.passes.simplify import simplify
from ndrange.passes.vary_loops import vary_inner_loops
from ndrange.passes.widen_addresses import widen_addresses

_TILE_ITEMS, _GPU_ROW = 256, 32


def features_of(target: Target) -> frozenset[str]:
    return frozenset(target.features.split(","))


def emit(entries: Sequence[Entry], target: Target) -> bytes:
    """One module. A name that an earlier entry has taken gets the later one's number."""
    for number, entry in enumerate(entries):
        entry.name += f"_{number}" * any(entry.name == earlier.name for earlier in entries[:number])
    write = spirv.emit_module if target.kind == "spirv" else opencl_c.emit_module
    return write(entries, features_of(target))


def kernel_entry(lowered: Lowered, parameters: list[Type], facts: Facts, target: Target) -> tuple[Entry, Compiled]:
    """The kernel as the writers take it, and all but the code of what it compiles to."""
    kernel, features, source_name = lowered.kernel, features_of(target), lowered.kernel.name
    lockstep.refuse_code(lowered, "OpenCL and SPIR-V")
    spins, flushes = lockstep.may_wait(kernel), lowered.flush_subnormals
    has_lanes = facts.local_size is not None and uses_sub_groups(kernel)
    in_step = has_lanes and f"lanes_{facts.sub_group_size}" in features and lanes_run_in_step(kernel, facts)
    is_fixed = bool(facts.local_size or target.processor or spins)
    tile = facts.local_size or _free_tile(facts, target)
    # Where rows are not whole sub-groups, some drivers start a new one with each row.
    is_flat = in_step and tile[0] % facts.sub_group_size
    is_flat = is_flat or ("repeats_first" in features and facts.local_size is not None and tile[0] == 1)
    group = (prod(tile), 1, 1) if is_flat else tile
    _lower_positions(lowered, facts, tile, group, overhangs=is_fixed and not facts.local_size)
    if "cooperative" not in features and any(instr.op is ops.PAUSE for instr in kernel.instrs()):
        kernel, workspace = lockstep.pause_at_grid_barriers(lowered, group, facts.sub_group_size, has_lanes)
        notes: tuple[Note, ...] = (Note(lowered.kernel.location, "each grid barrier takes another launch"),)
    else:
        suits, workspace = not spins and has_lanes == in_step, 0
        fenced = "splits_joins" in features
        kernel, notes = lockstep.synchronize(lowered, group, facts.sub_group_size, has_lanes, suits, fenced)
    in_step = in_step and not notes
    _legalize(kernel, target)
    if "repeats_first" in features and is_fixed and prod(group) == 1:
        for block in kernel.blocks:  # a lone item waits for nobody
            block.instrs = [instr for instr in block.instrs if instr.op is not ops.BARRIER]
    if "repeats_loads" in features:
        pin_loads(kernel)
    if "steps_loops" in features:
        vary_inner_loops(kernel)
    arguments = _arguments(kernel, parameters, features)
    if "buffers" in features:
        arguments = _with_offsets(kernel, arguments, abi.align_up(lowered.block_bytes, 8))
    name = re.sub(r"[^A-Za-z0-9_]+", "_", source_name)[:100]
    name = name if target.kind == "spirv" and not target.processor else f"nd_{name}"
    entry = Entry(name, kernel, arguments, group if is_fixed else None, facts.sub_group_size if in_step else None)
    entry.is_scalar = target.processor == "cpu" and bool(workspace or (has_lanes and not in_step))
    _refuse_features(entry, source_name, features)
    pieces = tuple((offset, type.size, type.kind == "pointer") for offset, type in arguments.items())
    call = Call(
        pieces, entry.has_dynamic_local, follows_pointers(kernel), flushes, in_step, spins and not workspace, workspace
    )
    local_bytes = sum(abi.align_up(v.size, v.align) for v in entry.variables if v.space == "local")
    compiled = Compiled(b"", name, tile, local_bytes, private_bytes(kernel), sites=lowered.sites, notes=notes)
    return entry, replace(compiled, threads=group, call=call)


def _free_tile(facts: Facts, target: Target) -> Size:
    """A CPU streams along rows, and a GPU's caches like neighbours in both directions."""
    row = facts.row_width or (_TILE_ITEMS if facts.rank == 1 or target.processor == "cpu" else _GPU_ROW)
    return row, _TILE_ITEMS // row, 1


def _refuse_features(entry: Entry, name: str, features: Collection[str]) -> None:
    types = {value.type for instr in entry.function.instrs() for value in (instr, *instr.args)}
    needs = {
        "fp64": (F64 in types, "float64"),
        "generic": (POINTER["generic"] in types, "a pointer whose address space is not known until it runs"),
        "program_variables": (any(v.space == "global" for v in entry.variables), "the address of a constant"),
    }
    for feature, (is_needed, description) in needs.items():
        if is_needed and feature not in features:
            raise UnsupportedError(f"`{name}` uses {description}, which the device does not support")


def _lower_positions(lowered: Lowered, facts: Facts, tile: Size, group: Size, overhangs: bool) -> None:
    """Drivers' vectorizers know their own global ids best, so those are kept where they mean the same."""
    kernel, items = lowered.kernel, ItemOrder(tile, (0, 1, 2), tile)

    def local_id(builder: Builder, dim: int) -> Value:
        if group == tile:
            return builder.emit(ops.LOCAL_ID, dim=dim)
        return items.local_id(builder, dim, builder.emit(ops.LOCAL_ID, dim=0))

    def within_range(builder: Builder) -> list[Value]:
        axes = (dim for dim in range(3) if tile[dim] > 1)
        sides = ((builder.emit(ops.GLOBAL_ID, dim=dim), header_field(builder, "global_size", dim)) for dim in axes)
        return [builder.emit(ops.SLT, *pair) for pair in sides]

    native: list[Op] = []
    if group == tile and not facts.has_offset:
        native = [ops.GLOBAL_ID] if overhangs else [ops.GLOBAL_ID, ops.GLOBAL_SIZE, ops.NUM_GROUPS]
    for function in (kernel, *lowered.helpers):
        lower_positions(function, tile, facts.has_offset, local_id, native)
    if overhangs:
        return_unless(kernel, within_range)
    simplify(kernel)


def _legalize(kernel: Function, target: Target) -> None:
    features = features_of(target)
    lower_context(kernel)
    passes: list[Pass] = [simplify, assign_physical_spaces, simplify, legalize_memory]
    passes += [fuse_multiplies] * ("fma" in features)
    passes += [remove_halves, lockstep.inline] * ("fp16" not in features)
    passes += [divide_in_doubles] * ("exact_division" not in features and "fp64" in features)
    passes += [widen_addresses] * (target.processor == "cpu")
    for apply in (*passes, legalize_arithmetic, simplify, make_reducible, simplify):
        apply(kernel)


def _arguments(kernel: Function, parameters: list[Type], features: Collection[str]) -> dict[int, Type]:
    """All of the source's parameters, then the fields of the header that are read."""
    offsets, _ = abi.parameter_offsets(parameters)
    arguments = {}
    for offset, type in zip(offsets, parameters, strict=True):
        if type.kind == "pointer":
            type = I64 if type.space == "local" else POINTER["global"]
        arguments[offset] = I16 if type is F16 and "fp16" not in features else type
    read = {instr.attrs["offset"]: instr.type for instr in kernel.instrs() if instr.op is ops.ARGUMENT}
    return arguments | dict(sorted(read.items()))


def _with_offsets(kernel: Function, arguments: dict[int, Type], distance: int) -> dict[int, Type]:
    """Each pointer's offset lies `distance` after it, past the end of the block."""

    def lower(builder: Builder, instr: Instr) -> Value | None:
        if instr.op is not ops.ARGUMENT or instr.type.kind != "pointer":
            return None
        offset = builder.emit(ops.ARGUMENT, type=I64, offset=instr.attrs["offset"] + distance)
        return builder.emit(ops.PTR_ADD, builder.emit(ops.ARGUMENT, type=instr.type, **instr.attrs), offset)

    rewrite(kernel, lower)
    extended: dict[int, Type] = {}
    for offset, type in arguments.items():
        extended |= {offset: type, offset + distance: I64} if type.kind == "pointer" else {offset: type}
    return extended
