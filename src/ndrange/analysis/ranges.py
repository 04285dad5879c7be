"""The range of each integer at each point, using the branches and checks that lead there.

Besides intervals it keeps differences such as `x - width <= -2`, which prove `x + 1 < width`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ndrange.analysis import intervals
from ndrange.analysis.intervals import ALWAYS, MAYBE, NEVER, Interval
from ndrange.ir import I1, I8, I16, I32, I64, TRUE, Block, Const, Function, Instr, Value, ops
from ndrange.ir.graph import Graph
from ndrange.ir.nodes import made_by

_ORDERINGS = (ops.SLT, ops.SLE, ops.ULT, ops.ULE)
_NARROWING_ROUNDS = 2


class Ranges:
    """Iterate over `walk()`; at each instruction, `of` answers for the point just before it.

    `defined` has what holds wherever a value is used.
    """

    def __init__(self, function: Function, given: Mapping[Value, Interval] | None = None) -> None:
        """Arithmetic whose range is `given` does not wrap."""
        self.graph, self._given = Graph(function), given or {}
        self.defined: dict[Value, Interval] = {}
        self._known: dict[Any, Any] = {}  # a value's interval, or for a pair of values the most that a - b can be
        self._undo: list[list[tuple[Any, Any]]] = []
        self._passed: dict[Value, dict[int, Interval]] = {}
        self._never_wraps: set[Value] = set()
        self._widening = True
        self._changed = True
        self._headers = {
            block
            for block, incoming in self.graph.incoming.items()
            if any(self.graph.index[source] >= self.graph.index[block] for source, _ in incoming)
        }
        while self._headers and self._changed:
            self._round()
        self._widening = False
        for _ in range(_NARROWING_ROUNDS - 1 if self._headers else 0):
            self._round()

    def of(self, value: Value) -> Interval:
        if isinstance(value, Const):
            return intervals.of_constant(value)
        return self._known.get(value) or self.defined.get(value) or intervals.whole(value.type)

    def walk(self) -> Iterator[Instr]:
        for block, entering in self.graph.walk():
            if not entering:
                self._leave_scope()
                continue
            self._undo.append([])
            self._enter(block)
            for instr in block.instrs:
                if instr.type.kind == "int":
                    self.defined[instr] = self._held_to_given(instr, self._evaluate(instr))
                yield instr
                if instr.op is ops.CHECK:
                    self._assume(instr.args[0], True)
            self._pass_arguments(block.terminator)

    def never_wraps(self, instr: Instr) -> bool:
        return instr in self._never_wraps

    def _round(self) -> None:
        self._changed = False
        for _ in self.walk():
            pass

    def _held_to_given(self, value: Value, found: Interval) -> Interval:
        return intervals.meet(self._given[value], found) if value in self._given else found

    def _evaluate(self, instr: Instr) -> Interval:
        operands = [self.of(arg) for arg in instr.args]
        if instr.op in (ops.ADD, ops.SUB, ops.MUL, ops.TRUNC):
            exact = intervals.unwrapped(instr, operands)
            if exact and instr.type is not I1 and (instr in self._given or intervals.fits(exact, instr.type)):
                self._never_wraps.add(instr)
                return exact
            self._never_wraps.discard(instr)
        result = intervals.transfer(instr, operands)
        if result == MAYBE and instr.op in _ORDERINGS and instr.args[0].type.kind == "int":
            return self._compare(instr, operands)
        return result

    def _enter(self, block: Block) -> None:
        if (way := self.graph.only_way_in(block)) and (branch := way[0].terminator).op is ops.BRANCH:
            self._assume(branch.args[0], way[1] is branch.edges[0])
        for param in block.params:
            if passed := self._passed.get(param):
                joined = min(low for low, _ in passed.values()), max(high for _, high in passed.values())
                if self._widening and block in self._headers and param in self.defined:
                    joined = _widen(self.defined[param], joined, intervals.whole(param.type))
                self.defined[param] = self._held_to_given(param, joined)

    def _pass_arguments(self, terminator: Instr) -> None:
        for side, edge in enumerate(terminator.edges):
            self._undo.append([])
            if edge.args and terminator.op is ops.BRANCH:
                self._assume(terminator.args[0], side == 0)
            for param, value in zip(edge.block.params, edge.args, strict=True):
                if param.type.kind == "int":
                    passed = self._held_to_given(param, self.of(value))
                    self._passed.setdefault(param, {})[id(edge)] = passed
                    if edge.block in self._headers:
                        held = self.defined.get(param)
                        self._changed |= held is None or intervals.join(held, passed) != held
            self._leave_scope()

    def _leave_scope(self) -> None:
        for key, before in reversed(self._undo.pop()):
            self._known[key] = before

    def _learn(self, key: Any, fact: Any) -> None:
        self._undo[-1].append((key, self._known.get(key)))
        self._known[key] = fact

    def _assume(self, test: Value, holds: bool) -> None:
        if isinstance(test, Const) or self._known.get(test):
            return
        self._learn(test, ALWAYS if holds else NEVER)
        if made_by(test, ops.AND if holds else ops.OR):
            for part in test.args:
                self._assume(part, holds)
        elif made_by(test, ops.XOR) and test.args[1] == TRUE:
            self._assume(test.args[0], not holds)
        elif made_by(test, *_ORDERINGS, ops.EQ, ops.NE) and test.args[0].type in (I8, I16, I32, I64):
            self._assume_comparison(test, holds)

    def _assume_comparison(self, test: Instr, holds: bool) -> None:
        a, b = test.args if holds else test.args[::-1]
        if test.op in _ORDERINGS:
            if test.op in (ops.ULT, ops.ULE):
                if self.of(b)[0] < 0:
                    return
                self._restrict(a, (0, self.of(b)[1]))
            self._assume_difference(a, b, -1 if (test.op in (ops.SLT, ops.ULT)) == holds else 0)
        elif (test.op is ops.EQ) == holds:
            self._assume_difference(a, b, 0)
            self._assume_difference(b, a, 0)
            if made_by(test.args[0], ops.AND) and self.of(test.args[1]) == (0, 0):
                self._assume_clear(*test.args[0].args)
        elif isinstance(excluded := test.args[1], Const):
            low, high = self.of(test.args[0])
            self._restrict(test.args[0], (low + (low == excluded.signed), high - (high == excluded.signed)))

    def _assume_clear(self, value: Value, mask: Value) -> None:
        (low, high), (bits, most) = self.of(value), self.of(mask)
        if low >= 0 and bits == most >= 0:
            is_low_bits = not bits & (bits + 1)
            self._restrict(value, (low, (high if is_low_bits else (1 << high.bit_length()) - 1) & ~bits))

    def _assume_difference(self, a: Value, b: Value, most: int) -> None:
        (a_low, _), (_, b_high) = self.of(a), self.of(b)
        self._restrict(a, (a_low, b_high + most))
        self._restrict(b, (a_low - most, b_high))
        (a, a_offset), (b, b_offset) = self._split(a), self._split(b)
        most += b_offset - a_offset
        if (before := self._known.get((a, b))) is None or most < before:
            self._learn((a, b), most)

    def _restrict(self, value: Value, interval: Interval) -> None:
        """Also restricts what `value` was computed from."""
        while not isinstance(value, Const) and (tighter := intervals.meet(self.of(value), interval)) != self.of(value):
            self._learn(value, tighter)
            if (step := self._step_back(value)) is None:
                return
            value, interval = step[0], (tighter[0] - step[1], tighter[1] - step[1])

    def _step_back(self, value: Value) -> tuple[Value, int] | None:
        """The operand that `value` exceeds by a constant, with no wrapping."""
        if not isinstance(value, Instr):
            return None
        if value.op is ops.BOUNDED or (value.op is ops.SEXT and value.args[0].type is not I1):
            return value.args[0], 0
        if value in self._never_wraps or value.attrs.get("nsw"):
            if value.op is ops.TRUNC:
                return value.args[0], 0
            if value.op is ops.ADD and isinstance(offset := value.args[1], Const):
                return value.args[0], offset.signed
        return None

    def _split(self, value: Value) -> tuple[Value, int]:
        total = 0
        while step := self._step_back(value):
            value, total = step[0], total + step[1]
        return value, total

    def _most(self, a: Value, b: Value) -> int | None:
        """The most that `a - b` can be."""
        (a, a_offset), (b, b_offset) = self._split(a), self._split(b)
        most: int | None = 0 if a is b else self._known.get((a, b))
        if most is None and made_by(a, ops.SMIN):
            most = min((m for part in a.args if (m := self._most(part, b)) is not None), default=None)
        elif most is None and made_by(a, ops.SREM, ops.UREM) and self.of(a.args[1])[0] > 0:
            most = None if (divisor := self._most(a.args[1], b)) is None else divisor - 1
        return None if most is None else most + a_offset - b_offset

    def _compare(self, test: Instr, operands: list[Interval]) -> Interval:
        a, b = test.args
        if a.type is I1 or (test.op in (ops.ULT, ops.ULE) and min(operands)[0] < 0):
            return MAYBE
        strict = test.op in (ops.SLT, ops.ULT)
        if (most := self._most(a, b)) is not None and most <= -strict:
            return ALWAYS
        return NEVER if (most := self._most(b, a)) is not None and most < strict else MAYBE


def _widen(before: Interval, now: Interval, whole: Interval) -> Interval:
    """Jump to the next of a few bounds, so that loops settle quickly."""
    small = intervals.whole(I32)
    low = before[0] if now[0] >= before[0] else max(b for b in (0, -1, whole[0]) if b <= now[0])
    high = before[1] if now[1] <= before[1] else min(b for b in (small[1], whole[1]) if b >= now[1])
    return low, high
