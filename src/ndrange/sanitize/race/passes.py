"""Gives each access that could race a look at its shadow, and tells the shadow of all synchronisation.

Before:  store (%xs + %i), %v;  barrier
After:   %other = access(%xs.shadow, %i);  report if %other;  store (%xs + %i), %v;  barrier;  after_barrier()
"""

from __future__ import annotations

from ndrange.ir import Builder, Function, Instr, Variable, make, ops
from ndrange.sanitize.race.accesses import find_accesses, find_families
from ndrange.sanitize.race.calls import private_state
from ndrange.sanitize.race.device.state import ITEM_STATE
from ndrange.sanitize.race.divergence import Divergence
from ndrange.sanitize.race.layout import Notes
from ndrange.sanitize.race.model import Variant
from ndrange.sanitize.race.ordering import Ordering
from ndrange.sanitize.race.plan import ENTER_GRID_BARRIER, LEAVE_GRID_BARRIER, Plan
from ndrange.sanitize.race.shadows import Shadows
from ndrange.sanitize.subject import Subject

_LIBRARY_MEMORY = ops.Op("library_memory", (), "void", ("name",))
_MARKS = (_LIBRARY_MEMORY, ENTER_GRID_BARRIER, LEAVE_GRID_BARRIER)


def mark(function: Function, is_library: bool) -> None:
    if not is_library:
        return
    values = (value for instr in function.instrs() for value in instr.uses())
    names = {value.name: None for value in values if isinstance(value, Variable) and value.space == "local"}
    function.blocks[0].instrs[:0] = [make(_LIBRARY_MEMORY, name=name) for name in names]
    if function.name.startswith("collectives.grid_barrier("):
        function.blocks[0].instrs.insert(0, make(ENTER_GRID_BARRIER))
        for block in function.blocks:
            block.instrs[-1:-1] = [make(LEAVE_GRID_BARRIER)] * (block.terminator.op is ops.RETURN)


def instrument(subject: Subject, variant: Variant) -> Notes:
    instrs = [instr for function in subject.functions for instr in function.instrs() if instr in subject.original]
    accesses = find_accesses(subject, {instr.attrs["name"] for instr in instrs if instr.op is _LIBRARY_MEMORY})
    plan = Plan(subject, variant, instrs, accesses, find_families(subject, variant, accesses))
    divergence, states = Divergence(subject, instrs), private_state(subject, ITEM_STATE.itemsize)
    ordering, shadows = Ordering(subject, plan, states, accesses), Shadows(subject, plan, states)
    start = subject.after(subject.kernel, subject.kernel)
    clears_local_memory = [part.begin(start) for part in (divergence, ordering, shadows)]
    if any(clears_local_memory):
        start.emit(ops.BARRIER)

    def before(builder: Builder, instr: Instr) -> None:
        for part in (divergence, shadows, ordering):
            part.before(builder, instr)

    def after(builder: Builder, instr: Instr) -> None:
        for part in (divergence, ordering):
            part.after(builder, instr)

    subject.visit(before, after)
    for block in (block for function in subject.functions for block in function.blocks):
        block.instrs = [instr for instr in block.instrs if instr.op not in _MARKS]
    return plan.notes(divergence.meetings)
