"""Keeps each item's time and knowledge up to date at barriers, fences and atomics."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import Any

from ndrange.ir import I64, POINTER, Builder, Const, Function, Instr, Value, ops
from ndrange.sanitize.race.accesses import Access
from ndrange.sanitize.race.calls import Operand, call, ends_item, group_memory
from ndrange.sanitize.race.device import barriers, knowledge, state
from ndrange.sanitize.race.model import GROUP, REACH
from ndrange.sanitize.race.plan import ENTER_GRID_BARRIER, LEAVE_GRID_BARRIER, Plan
from ndrange.sanitize.regions import Companion, Root
from ndrange.sanitize.subject import Subject

_ACQUIRES = ("acquire", "acq_rel", "seq_cst")
_RELEASES = ("release", "acq_rel", "seq_cst")


class Ordering:
    def __init__(self, subject: Subject, plan: Plan, states: Mapping[Function, Value], accesses: list[Access]) -> None:
        self.subject, self.model, self.states = subject, plan.model, states
        self.atomics = {access.instr: access for access in accesses if access.is_atomic and self.model.releases}
        self.start = Companion(subject.regions, I64, self._start_of).of

    def begin(self, builder: Builder) -> bool:
        """Return whether a barrier must follow."""
        model = self.model
        self._call(builder, state.begin_item)
        shares = (model.barriers and model.times_differ) or (model.sub_group_barriers and model.releases)
        if shares:
            call(self.subject, builder, state.clear, (), self._group(builder), Const(I64, state.group_bytes(model)))
        return shares

    def before(self, builder: Builder, instr: Instr) -> None:
        model = self.model
        if model.barriers and (instr.op is ops.BARRIER or ends_item(self.subject, builder, instr)):
            self._call(builder, barriers.before_barrier, self._group(builder))
        if (model.barriers or model.times_differ) and ends_item(self.subject, builder, instr):
            (is_late,) = self._call(builder, state.has_run_out_of_time)
            builder.location = self.subject.kernel.location
            self.subject.report_if(builder, is_late, self.subject.site(builder, "time"))
        elif instr.op is ENTER_GRID_BARRIER and model.barriers:
            self._call(builder, barriers.before_grid_barrier, self._group(builder), self._grid_times(builder))
        elif instr in self.atomics and instr.op is not ops.ATOMIC_LOAD:
            self._atomic(builder, knowledge.before_atomic, instr, _RELEASES)

    def after(self, builder: Builder, instr: Instr) -> None:
        model = self.model
        if instr.op is ops.BARRIER and model.barriers:
            self._call(builder, barriers.after_barrier, self._group(builder))
        elif instr.op is ops.SUB_GROUP_BARRIER and model.sub_group_barriers:
            self._call(builder, barriers.sub_group_barrier, self._group(builder), (instr.args[0], "u8"))
        elif instr.op is LEAVE_GRID_BARRIER and model.barriers:
            self._call(builder, barriers.after_grid_barrier, self._grid_times(builder))
        elif instr.op is ops.FENCE and model.releases:
            order = instr.attrs["order"]
            fixed = REACH[instr.attrs["scope"]], order in _ACQUIRES, order in _RELEASES
            self._call(builder, knowledge.fence, fixed=fixed)
        elif instr in self.atomics and instr.op is not ops.ATOMIC_STORE:
            self._atomic(builder, knowledge.after_atomic, instr, _ACQUIRES)

    def _call(
        self, builder: Builder, function: Callable[..., Any], *operands: Operand, fixed: tuple[Hashable, ...] = ()
    ) -> list[Value]:
        return call(self.subject, builder, function, (self.model, *fixed), self.states[builder.function], *operands)

    def _group(self, builder: Builder) -> Value:
        return group_memory(self.subject, builder, "times", state.group_bytes(self.model))

    def _grid_times(self, builder: Builder) -> Operand:
        return self.subject.word(builder, "grid_times", POINTER["global"]), "u4"

    def _atomic(self, builder: Builder, function: Callable[..., Any], instr: Instr, orders: tuple[str, ...]) -> None:
        pointer, reach = instr.args[0], self.atomics[instr].kind.reach
        reach = min(reach, GROUP) if pointer.type.space == "local" and self.model.near_releases else reach
        key = builder.emit(ops.ADD, self.start(builder, pointer), self.subject.regions.offset(builder, pointer))
        mailboxes = self.subject.word(builder, "mailboxes", POINTER["global"])
        self._call(builder, function, mailboxes, key, fixed=(reach, instr.attrs["order"] in orders))

    def _start_of(self, builder: Builder, root: Root) -> Value:
        """All names for the launch's dynamic local memory have the same."""
        if root.info.kind == "global":
            return self.subject.regions.start_of(builder, root)
        number = 0 if root.info.size is root.info.parameter is None else root.number
        return call(self.subject, builder, knowledge.local_key, (), Const(I64, number))[0]
