"""Checks that a group waits at one barrier, and that a sub-group operation has the lanes that it names and reads."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ndrange.ir import I32, I64, Builder, Const, Instr, Location, Value, ops
from ndrange.sanitize.race.calls import Operand, call, ends_item, group_memory, private_state
from ndrange.sanitize.race.device import meetings, state
from ndrange.sanitize.subject import Subject

_NAMES_LANES = (ops.SHUFFLE, ops.BALLOT, ops.SUB_GROUP_BARRIER)
_ALL_LANES = Const(I64, -1)
_LANES_BYTES = meetings.MOST_SUB_GROUPS * meetings.LANES.itemsize


class Divergence:
    """`meetings` has the location of each barrier and sub-group operation, by the number that findings give."""

    def __init__(self, subject: Subject, instrs: list[Instr]) -> None:
        self.subject = subject
        barriers = [instr for instr in instrs if instr.op is ops.BARRIER]
        operations = [instr for instr in instrs if instr.op in _NAMES_LANES]
        self.numbers = {instr: number for number, instr in enumerate([*barriers, *operations])}
        self.meetings: list[Location | None] = [instr.location for instr in self.numbers]
        self.compares_barriers, self.may_deadlock = len(barriers) > 1, bool(barriers and operations)
        self.states = private_state(subject, meetings.VISITOR.itemsize)
        self.leaders = self._find_leaders()
        self.present: dict[Instr, Value] = {}

    def begin(self, builder: Builder) -> bool:
        """Return whether a barrier must follow."""
        self._call(builder, meetings.begin)
        if self.may_deadlock:
            call(self.subject, builder, state.clear, (), self._lanes(builder), Const(I64, _LANES_BYTES))
        return self.may_deadlock

    def before(self, builder: Builder, instr: Instr) -> None:
        if instr.op is ops.BARRIER and self.compares_barriers:
            self._call(builder, meetings.sign_in, self._book(builder), Const(I32, self.numbers[instr]))
        if instr.op is ops.BARRIER and self.may_deadlock:
            self._call(builder, meetings.park, self._lanes(builder))
        if self.leaders.get(instr) is instr:
            self._gather(builder, instr)
        if instr.op is ops.SHUFFLE:
            present = self.present[self.leaders[instr]]
            lane, is_absent = call(self.subject, builder, meetings.source_lane, (), (present, "u8"), instr.args[2])
            site = self.subject.site(builder, "absent lane")
            self.subject.report_if(builder, is_absent, site, lambda: [lane, instr.args[0]])
        if self.may_deadlock and ends_item(self.subject, builder, instr):
            call(self.subject, builder, meetings.leave, (), self._lanes(builder))

    def after(self, builder: Builder, instr: Instr) -> None:
        if instr.op is not ops.BARRIER:
            return
        if self.compares_barriers:
            (other,) = self._call(builder, meetings.last_signed, self._book(builder))
            agrees = builder.emit(ops.EQ, other, Const(I32, self.numbers[instr]))
            self.subject.stop_unless(builder, agrees, self.subject.site(builder, "barrier"), [other])
        if self.may_deadlock:
            self._stop_if_stuck(builder, *self._call(builder, meetings.unpark, self._lanes(builder)))
        self._call(builder, meetings.next_barrier)

    def _gather(self, builder: Builder, instr: Instr) -> None:
        subject, mask = self.subject, instr.args[0]
        if mask != _ALL_LANES:
            (is_named,) = call(subject, builder, meetings.is_named, (), (mask, "u8"))
            subject.stop_unless(builder, is_named, subject.site(builder, "unnamed lane"), [mask])
        if self.may_deadlock:
            number = Const(I64, self.numbers[instr])
            (stuck,) = self._call(builder, meetings.gather, self._lanes(builder), (mask, "u8"), number)
            self._stop_if_stuck(builder, stuck, number)
        (self.present[instr],) = call(subject, builder, meetings.present_lanes, (), (mask, "u8"))

    def _stop_if_stuck(self, builder: Builder, lanes: Value, number: Value) -> None:
        none = builder.emit(ops.EQ, lanes, Const(I64, 0))
        self.subject.stop_unless(builder, none, self.subject.site(builder, "stuck lanes"), [lanes, number])

    def _find_leaders(self) -> dict[Instr, Instr]:
        """For each sub-group operation, the first in its block with that mask. The same lanes take part in both."""
        leaders = {}
        for block in (block for function in self.subject.functions for block in function.blocks):
            firsts: dict[Value, Instr] = {}
            for instr in block.instrs:
                if instr.op in _NAMES_LANES and instr in self.numbers:
                    leaders[instr] = firsts.setdefault(instr.args[0], instr)
        return leaders

    def _book(self, builder: Builder) -> Operand:
        return group_memory(self.subject, builder, "book", 8), "i4"

    def _lanes(self, builder: Builder) -> Value:
        return group_memory(self.subject, builder, "lanes", _LANES_BYTES)

    def _call(self, builder: Builder, function: Callable[..., Any], *operands: Operand) -> list[Value]:
        return call(self.subject, builder, function, (), self.states[builder.function], *operands)
