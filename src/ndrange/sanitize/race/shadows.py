"""Finds each access its shadow, and reports what it meets there."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from ndrange.ir import I64, POINTER, Builder, Const, Function, Instr, Value, ops
from ndrange.sanitize.checked import TABLE
from ndrange.sanitize.race.accesses import Access
from ndrange.sanitize.race.calls import call, ends_item, group_memory
from ndrange.sanitize.race.device import cells, packed, state
from ndrange.sanitize.race.plan import Plan
from ndrange.sanitize.regions import Companion, Root
from ndrange.sanitize.subject import Subject, access_size

_GLOBAL = POINTER["global"]


class Shadows:
    def __init__(self, subject: Subject, plan: Plan, states: Mapping[Function, Value]) -> None:
        self.subject, self.plan, self.states = subject, plan, states
        self.shadow = Companion(subject.regions, POINTER["generic"], self._shadow_of).of
        self.plane_bytes = Companion(subject.regions, I64, self._plane_bytes_of).of
        self.accesses: dict[Instr, list[Access]] = defaultdict(list)
        for access in plan.probes:
            self.accesses[access.instr].insert(0, access)  # a copy reads first

    def begin(self, builder: Builder) -> bool:
        """Return whether a barrier must follow."""
        subject, plan = self.subject, self.plan
        if plan.pooled:
            pool = self._owners(builder), subject.word(builder, "slots"), subject.word(builder, "local_bytes")
            item, tenancy = self.states[builder.function], self._tenancy(builder)
            (has_slot,) = call(subject, builder, state.claim_slot, (), item, tenancy, *pool)
            builder.emit(ops.CHECK, has_slot, kind="assert", message="the launch has been stopped")
        if plan.has_local:
            is_static = all(plan.roots[root].size for root in plan.layouts if plan.roots[root].kind == "local")
            nbytes = Const(I64, plan.static_shadow_bytes) if is_static else subject.word(builder, "local_bytes")
            call(subject, builder, state.clear, (), self._local_shadow(builder), nbytes)
        return plan.has_local

    def before(self, builder: Builder, instr: Instr) -> None:
        for access in self.accesses.get(instr, ()):
            if access.may_be_private or access.roots & self.plan.may_lack_shadow:
                checked, onward = builder.new_block(), builder.new_block()
                has_shadow = builder.emit(ops.NE, self.plane_bytes(builder, access.pointer), Const(I64, 0))
                builder.branch(has_shadow, checked, onward)
                builder.block = checked
                self._check(builder, access)
                builder.jump(onward)
                builder.block = onward
            else:
                self._check(builder, access)
        if ends_item(self.subject, builder, instr):
            self._end(builder)

    def _end(self, builder: Builder) -> None:
        subject, plan = self.subject, self.plan
        if plan.pooled:
            call(subject, builder, state.leave_slot, (), self._tenancy(builder), self._owners(builder))
        for root in map(min, plan.families if plan.model.time_bits else ()):
            if (layout := plan.layouts[root]).anchor_shift:
                fixed = plan.model, layout
                (is_late,) = call(subject, builder, packed.has_run_out_of_time, fixed, self.states[builder.function])
                subject.report_if(builder, is_late, subject.site(builder, "packed time", root))

    def _check(self, builder: Builder, access: Access) -> None:
        subject, pointer, item = self.subject, access.pointer, self.states[builder.function]
        model, (probe, site) = self.plan.model, self.plan.probes[access]
        place = [part(builder, pointer) for part in (self.shadow, self.plane_bytes, subject.regions.offset)]
        extent = access_size(access.instr), (Const(I64, site), "u8")
        culprit, track = call(subject, builder, cells.access, (model, probe), item, *place, *extent)

        def details() -> list[Value]:
            identity, record = call(subject, builder, state.identity, (), item), culprit
            if probe.layout.anchor_shift:
                (record,) = call(subject, builder, packed.anchor_of, (model, probe.layout), item, (culprit, "u8"))
            return [*subject.regions.place(builder, pointer), culprit, track, record, *identity]

        if probe.rivals:
            races = builder.emit(ops.NE, culprit, Const(I64, 0))
            subject.report_if(builder, races, subject.site(builder, "race", access.source), details)

    def _tenancy(self, builder: Builder) -> Value:
        return group_memory(self.subject, builder, "tenancy", state.TENANCY.itemsize)

    def _owners(self, builder: Builder) -> tuple[Value, str]:
        return self.subject.word(builder, "owners", _GLOBAL), "u4"

    def _local_shadow(self, builder: Builder) -> Value:
        if not self.plan.pooled:
            return self.subject.word(builder, "local_shadow", POINTER["local"])
        pool = self.subject.word(builder, "pool", _GLOBAL)
        return call(self.subject, builder, state.slot_of, (), self.states[builder.function], pool)[0]

    def _shadow_of(self, builder: Builder, root: Root) -> Value:
        if root.number not in self.plan.layouts:
            return Const(POINTER["generic"], 0)
        if root.number == TABLE:
            return self.subject.regions.word(builder, root, "shadow", _GLOBAL)
        if root.info.kind == "global":
            return self.subject.word(builder, f"shadow {root.number}", _GLOBAL)
        offset = self.plan.local_offsets.get(root.number)
        distance = self.subject.word(builder, f"shadow {root.number}") if offset is None else Const(I64, offset)
        return builder.emit(ops.PTR_ADD, self._local_shadow(builder), distance)

    def _plane_bytes_of(self, builder: Builder, root: Root) -> Value:
        """Zero where there is no shadow."""
        if (layout := self.plan.layouts.get(root.number)) is None:
            return Const(I64, 0)
        if root.number == TABLE:
            return self.subject.regions.word(builder, root, "plane_bytes")
        if root.number in self.plan.local_offsets:
            return Const(I64, layout.plane_bytes(root.info.size or 0))
        return self.subject.word(builder, f"plane_bytes {root.number}")
