"""Marks the atomic updates of global memory that nobody can see until the launch ends.

A CPU thread adds those up in a small table of its own, and applies each sum later, so cores do not fight over lines.
"""

from __future__ import annotations

from ndrange.analysis.pointers import Origins, addresses, may_be_an_argument
from ndrange.ir import Function, Instr, Value, ops

_ASSOCIATIVE = frozenset({"add", "and", "or", "xor", "smin", "smax", "umin", "umax", "fadd"})


def defer_atomics(kernel: Function) -> None:
    """Requires disjoint parameters. Marks updates of one kind and type only, since there is one table."""
    instrs = list(kernel.instrs())
    if any(i.attrs.get("order", "relaxed") != "relaxed" or i.op in (ops.CALL, ops.PAUSE, ops.FENCE) for i in instrs):
        return
    used, origins = {value for instr in instrs for value in instr.uses()}, Origins(kernel)
    parameters = {param for param in kernel.params if param.type.space == "global"}
    updates = [
        instr
        for instr in instrs
        if instr.op is ops.ATOMIC_UPDATE and instr not in used and instr.attrs["update"] in _ASSOCIATIVE
        if instr.attrs["scope"] != "system" and instr.type.bits >= 32 and origins.of(instr.args[0]) <= parameters
    ]
    updates = [instr for instr in updates if _kind(instr) == _kind(updates[0])]
    watched: set[Value] = set()
    for instr in set(instrs).difference(updates) if updates else ():
        for pointer in addresses(instr):
            if pointer.type.space in ("global", "generic"):
                watched |= origins.of(pointer)
    if any(map(may_be_an_argument, watched)):
        return
    for instr in updates:
        if watched.isdisjoint(origins.of(instr.args[0])):
            instr.attrs = {**instr.attrs, "deferred": True}


def _kind(update: Instr) -> tuple[object, ...]:
    return update.attrs["update"], update.type
