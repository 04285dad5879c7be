"""Starts the loads of a block together and early, so that their latencies overlap.

A GPU's assembler will not move a load over a branch, and both checks and IEEE division are branches. So the checks that
guard the loads move up too, but a check never passes a write that outlives the group.

Before:  check %i;  %a = load %p;  %r = sqrt %a;  check %j;  %b = load %q
After:   check %i;  check %j;  %a = load %p;  %b = load %q;  %r = sqrt %a
"""

from __future__ import annotations

from ndrange.analysis.pointers import base_of, lie_apart
from ndrange.ir import Function, Instr, Value, ops
from ndrange.ir.nodes import made_by
from ndrange.passes.lower_reports import details_of

_WINDOW = 300  # instructions looked at in one go
_MOST_LOADS = 16


def load_early(function: Function, move_loads: bool = True) -> None:
    """The CPU moves only the checks, which leaves the loads side by side."""
    for block in (block for block in function.blocks if move_loads or any(i.op is ops.CHECK for i in block.instrs)):
        waiting, block.instrs = block.instrs, []
        while waiting:
            window, rest = waiting[:_WINDOW], waiting[_WINDOW:]
            ready = _with_operands([i for i in _movable(window) if move_loads or i.op is ops.CHECK], window)
            if not ready:
                ready = window[: next((at + 1 for at, instr in enumerate(window) if not instr.op.pure), _WINDOW)]
            block.instrs += ready
            placed = set(ready)
            waiting = [instr for instr in window if instr not in placed] + rest


def _is_temporary(pointer: Value) -> bool:
    return pointer.type.space in ("local", "private")


def _indices(check: Instr) -> list[Value]:
    """What a check of bounds compares with the extents of its array; nothing for any other check."""
    if check.attrs["kind"] == "index":
        details = details_of(check)
        return details[: len(details) // 2]
    is_bounds = check.attrs["kind"] == "finding" and check.attrs["message"]
    return check.args[0].args[:1] if is_bounds and made_by(check.args[0], ops.ULT, ops.SLT) else []


def _movable(window: list[Instr]) -> list[Instr]:
    """The checks, then the loads, that can move to the start."""
    checks: list[Instr] = []
    loads: list[Instr] = []
    late: set[Value] = set()
    passed: set[str] = set()  # the arrays whose checks stay behind, waiting for a load
    behind: set[Value] = set()  # where those arrays start, known once the access that is `awaited` has come
    writes: list[Instr] = []  # those that outlive the group
    guarded = awaited = False
    for instr in window:
        op, is_early = instr.op, late.isdisjoint(instr.args)
        if op is ops.CHECK:
            array, is_index = instr.attrs["message"], bool(indices := _indices(instr))
            # Later checks may count on what this one proves, so it stays behind only if that is about late values.
            if writes or not ((is_early and not passed) or (is_index and (is_early or late.issuperset(indices)))):
                break
            if is_early and array in passed:
                break
            if is_early:
                checks.append(instr)
            else:
                passed.add(array)
        elif op is ops.LOAD and instr.removable:
            is_undisturbed = "unchanging" in instr.attrs or all(lie_apart(write, instr) for write in writes)
            may_pass = instr.args[0].type.space in ("global", "constant") and is_undisturbed
            # A load with no check of its own may be relying on one that stays behind, for the same array.
            is_safe = guarded or not passed or not (awaited or base_of(instr.args[0]) in behind)
            if is_early and may_pass and is_safe and len(loads) < _MOST_LOADS:
                loads.append(instr)
        elif op in (ops.STORE, ops.ATOMIC_UPDATE) and instr.attrs.get("order", "relaxed") == "relaxed":
            writes += [] if _is_temporary(instr.args[0]) else [instr]
        elif not op.pure:
            break
        if not op.pure:
            guarded = checks[-1:] == [instr]
            behind.update([base_of(instr.args[0])] if op is not ops.CHECK and not is_early else ())
            awaited = awaited if is_early else op is ops.CHECK
        if not (op.pure and is_early):
            late.add(instr)
    return checks + loads


def _with_operands(chosen: list[Instr], window: list[Instr]) -> list[Instr]:
    """Operands come first, so that the checks stand together; those that only loads need follow the checks."""
    ordered: dict[Instr, None] = {}
    for kind in (ops.CHECK, ops.LOAD):
        group = [instr for instr in chosen if instr.op is kind]
        needed = {arg for instr in group for arg in instr.args}
        for instr in reversed(window) if group else ():
            if instr in needed:
                needed.update(instr.args)
        ordered |= dict.fromkeys([*(instr for instr in window if instr in needed), *group])
    return list(ordered)
