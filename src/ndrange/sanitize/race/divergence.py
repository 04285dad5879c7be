"""Checks that a group waits at one barrier, and that a sub-group operation has the lanes that it names and reads."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ndrange.ir import I32, I64, Block, Builder, Const, Instr, Location, Op, Value, ops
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
        runs = self._find_runs()
        self.leaders = {instr: run[0] for run in runs for instr in run}
        self.patterns: dict[tuple[Op, ...], int] = {}
        self.pattern_of = {
            run[0]: self.patterns.setdefault(tuple(instr.op for instr in run), len(self.patterns)) for run in runs
        }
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
        if len(self.patterns) > 1:
            self._compare_runs(builder, instr)

    def _compare_runs(self, builder: Builder, instr: Instr) -> None:
        """Lanes may meet from different places in the code, but a GPU hangs if they do different things there."""
        subject, count = self.subject, Const(I32, len(self.numbers))
        word = Const(I32, self.pattern_of[instr] * count.bits + self.numbers[instr])
        lanes = (self.present[instr], "u8"), (instr.args[0], "u8")
        (theirs,) = call(subject, builder, meetings.first_lanes_word, (), *lanes, word)
        agrees = builder.emit(ops.EQ, builder.emit(ops.UDIV, theirs, count), Const(I32, self.pattern_of[instr]))
        subject.stop_unless(
            builder, agrees, subject.site(builder, "operation"), [builder.emit(ops.UREM, theirs, count)]
        )

    def _stop_if_stuck(self, builder: Builder, lanes: Value, number: Value) -> None:
        none = builder.emit(ops.EQ, lanes, Const(I64, 0))
        self.subject.stop_unless(builder, none, self.subject.site(builder, "stuck lanes"), [lanes, number])

    def _find_runs(self) -> list[list[Instr]]:
        """The sub-group operations of a block that have one mask. The same lanes take part in all of a run."""
        runs: dict[tuple[Block, Value], list[Instr]] = {}
        for block in (block for function in self.subject.functions for block in function.blocks):
            for instr in block.instrs:
                if instr.op in _NAMES_LANES and instr in self.numbers:
                    runs.setdefault((block, instr.args[0]), []).append(instr)
        return list(runs.values())

    def _book(self, builder: Builder) -> Operand:
        return group_memory(self.subject, builder, "book", 8), "i4"

    def _lanes(self, builder: Builder) -> Value:
        return group_memory(self.subject, builder, "lanes", _LANES_BYTES)

    def _call(self, builder: Builder, function: Callable[..., Any], *operands: Operand) -> list[Value]:
        return call(self.subject, builder, function, (), self.states[builder.function], *operands)
