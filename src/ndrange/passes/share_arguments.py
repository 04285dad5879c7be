"""Lets all items read a struct that was passed by value where the launch put it, unless they change their copies.

Before:  %s = alloca 8;  store %s, %first;  store %s + 4, %second;  %x = load %s + %offset
After:   %s = argument offset=72 address;  %x = load %s + %offset
"""

from __future__ import annotations

from collections.abc import Mapping

from ndrange.analysis.pointers import base_and_offset, base_of
from ndrange.ir import POINTER, Function, Instr, Value, abi, ops
from ndrange.ir.nodes import made_by

_BLOCK_ALIGNMENT = 8


def share_arguments(kernel: Function) -> None:
    """For targets whose kernels take the launch's block whole. Run last before the parameters are lowered."""
    if not (writes := _writes_to_plain_allocas(kernel)):
        return
    offsets, end = abi.parameter_offsets(param.type for param in kernel.params)
    # Where in the block each parameter lies, and the contents of each alloca that is to be shared.
    places: dict[Value, int] = {p: at for p, at in zip(kernel.params, offsets, strict=True) if p.type.space != "local"}
    shared: dict[Value, int] = {}
    for alloca, instrs in writes.items():
        start, *others = {_start(instr, places, shared) for instr in instrs} or {None}
        if start is not None and not others and 0 <= start <= end - alloca.attrs["size"]:
            shared[alloca] = start
    if shared:
        _redirect(kernel, shared)


def _writes_to_plain_allocas(kernel: Function) -> dict[Instr, list[Instr]]:
    """For each whose address is used only to load, store and copy."""
    writes: dict[Instr, list[Instr]] = {instr: [] for instr in kernel.instrs() if instr.op is ops.ALLOCA}
    for instr in kernel.instrs() if writes else ():
        for position, value in enumerate(instr.uses()):
            if not (made_by(base := base_of(value), ops.ALLOCA) and base in writes):
                continue
            if position == 0 and instr.op in (ops.STORE, ops.COPY):
                writes[base].append(instr)
            elif instr.op not in (ops.PTR_ADD, ops.LOAD, ops.COPY, ops.FORGET):
                del writes[base]
    return writes


def _start(write: Instr, places: Mapping[Value, int], shared: Mapping[Value, int]) -> int | None:
    """Where its target would have to start in the block, for the write to change nothing."""
    (target, offset), source = base_and_offset(write.args[0]), write.args[1]
    if not made_by(target, ops.ALLOCA):
        return None
    if write.op is ops.COPY:
        source, start = base_and_offset(source)
        return shared[source] + start - offset if source in shared else None
    while made_by(source, ops.BOUNDED, ops.SPACE_CAST):
        source = source.args[0]
    return places[source] - offset if source in places else None


def _redirect(kernel: Function, shared: Mapping[Value, int]) -> None:
    starts = {instr: shared.get(base_of(instr)) for instr in kernel.instrs() if instr.type.kind == "pointer"}
    moved: dict[Value, int] = {pointer: start for pointer, start in starts.items() if start is not None}
    for block in kernel.blocks:
        writers = (ops.STORE, ops.COPY, ops.FORGET)
        block.instrs = [instr for instr in block.instrs if not (instr.op in writers and instr.args[0] in moved)]
    for instr in kernel.instrs():
        if instr in shared:
            instr.op, instr.attrs = ops.ARGUMENT, {"offset": shared[instr], "address": True}
        if instr in moved:
            instr.type = POINTER["generic"]
        elif instr.op in (ops.LOAD, ops.COPY) and (source := instr.args[-1 if instr.op is ops.LOAD else 1]) in moved:
            bits = instr.attrs["align"] | moved[source] | _BLOCK_ALIGNMENT
            kept = {name: value for name, value in instr.attrs.items() if name != "sides"}
            instr.attrs = kept | {"align": bits & -bits} | ({"unchanging": True} if instr.op is ops.LOAD else {})
