"""Finds the premises that would make a kernel faster, and spends those that a launch has proved.

Before:  for k in range(n): check k < len(a);  total += a[k]
After:   for k in range(n): total += a[k]                      given that n <= len(a)
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

from ndrange.analysis import intervals
from ndrange.analysis.intervals import Interval
from ndrange.analysis.launch_ranges import LaunchRanges, Scope, core_of
from ndrange.analysis.sums import as_sum
from ndrange.ir import I1, I32, I64, Block, Builder, Const, Function, Instr, Param, Value, make, ops, premises
from ndrange.ir.graph import passed_values
from ndrange.ir.nodes import conjuncts, made_by
from ndrange.ir.premises import LIMIT, MOST_STEPS, Premises
from ndrange.passes.rewrite import rewrite

_SMALL, _NOT_NEGATIVE, _POSITIVE = (1 - LIMIT, LIMIT - 1), (0, LIMIT - 1), (1, LIMIT - 1)
_DIVISIONS = (ops.SDIV, ops.SREM, ops.UDIV, ops.UREM)
_MOST_TURNS = 2


class _Wish(NamedTuple):
    """With `key` true, the check `subject` needs no `test`, the remainder `subject` takes at most `turns`
    subtractions, or `subject` stays `within` a range.
    """

    key: int
    subject: Value
    test: Value | None = None
    turns: int = 0
    within: Interval | None = None


def find_premises(kernel: Function, sub_group_size: int) -> Premises:
    return _Wishes(kernel, sub_group_size).premises()


def use_premises(kernel: Function, sub_group_size: int, proved: Collection[int]) -> dict[Value, Interval]:
    """`kernel` is as `find_premises` saw it. Returns ranges for `use_ranges`, which must run before code is moved."""
    if not (proved := set(proved)):
        return {}
    known: dict[Value, Interval] = {}
    passing: set[tuple[Value, Value]] = set()
    turns: dict[Value, int] = {}
    for wish in (wish for wish in _Wishes(kernel, sub_group_size).all if wish.key in proved):
        if wish.test is not None:
            passing.add((wish.subject, wish.test))
        elif wish.within:
            known[wish.subject] = intervals.meet(wish.within, known.get(wish.subject, wish.within))
        else:
            turns.setdefault(wish.subject, wish.turns)

    def lower(builder: Builder, instr: Instr) -> Value | None:
        if instr.op is ops.CHECK:
            tests = conjuncts(instr.args[0])
            if (left := [test for test in tests if (instr, test) not in passing]) != tests:
                instr.args[0] = builder.all_of(left)
        return _by_subtracting(builder, instr, turns[instr], known) if instr in turns else None

    rewrite(kernel, lower)
    _bound_parameters(kernel, known)
    return known


def _by_subtracting(builder: Builder, remainder: Instr, turns: int, known: dict[Value, Interval]) -> Value:
    """Adds the ranges of what it emits to `known`."""
    rest, divisor = remainder.args
    for _ in range(turns):
        before = _before_adding(builder, rest, divisor)
        less = builder.emit(ops.SUB, rest, divisor) if before is None else before
        # Both tests say the same. In C's `(i + n - 1) % n` the first shows that the edge is at zero.
        was_added = before is not None or core_of(divisor) in as_sum((rest, 1))[0]
        is_short = builder.emit(ops.SLT, *((less, Const(less.type, 0)) if was_added else (rest, divisor)))
        rest = builder.emit(ops.SELECT, is_short, rest, builder.emit(ops.BOUNDED, less, low=0, high=LIMIT - 1))
        known[less], known[rest] = _SMALL, known.get(remainder, _SMALL)
    return rest


def _before_adding(builder: Builder, total: Value, term: Value) -> Value | None:
    """`i + k` for `i + term + k`, as an optimiser orders it."""
    if made_by(total, ops.ADD) and made_by(inner := total.args[0], ops.ADD) and term in inner.args:
        return builder.emit(ops.ADD, inner.args[inner.args[0] is term], total.args[1])
    if made_by(total, ops.ADD) and term in total.args:
        return builder.emit(ops.SUB, total, term)
    return None


def _bound_parameters(kernel: Function, known: dict[Value, Interval]) -> None:
    """Moves their ranges from `known` into the code, where later passes find them too."""
    ranges = {param: known.pop(param) for param in kernel.params if param in known}
    promises: dict[Value, Instr] = {
        param: make(ops.BOUNDED, param, low=low, high=high) for param, (low, high) in ranges.items()
    }
    kernel.substitute(promises)
    kernel.blocks[0].instrs[:0] = promises.values()


class _Wishes:
    """Only premises that nearly every launch meets are wished for, since each that fails costs another variant."""

    def __init__(self, kernel: Function, sub_group_size: int) -> None:
        self.all: list[_Wish] = []
        self._claims: dict[int, int] = {}
        self._ranges = LaunchRanges(kernel, sub_group_size)
        self._steps, blocks = self._ranges.steps, self._ranges.graph.order
        self._homes = {value: block for block in blocks for value in (*block.params, *block.instrs)}
        for block in blocks:
            for check in (instr for instr in block.instrs if instr.op is ops.CHECK and not self._ranges.is_spent):
                for test in conjuncts(check.args[0]):
                    self._wish(self._ranges.of(test, self._ranges.scope(block)), check, test=test)
        for value in _indices(blocks):
            if not self._ranges.is_spent:
                self._wish_for_arithmetic(value)

    def premises(self) -> Premises:
        """As many as a launch can test quickly. Checks come first."""
        everything, keys = Premises(tuple(self._steps.all), tuple(self._claims.items())), list(self._claims)
        while len((kept := everything.keeping(set(keys))).steps) > MOST_STEPS:
            del keys[len(keys) * 3 // 4 :]
        return kept

    def _wish(
        self, truth: int, subject: Value, test: Value | None = None, turns: int = 0, within: Interval | None = None
    ) -> None:
        verdict = self._steps.constant(truth)
        if verdict is None or (test is not None and premises.is_true(verdict[0])):
            key = int.from_bytes(self._steps.digests[truth])
            self._claims[key] = truth
            self.all.append(_Wish(key, subject, test, turns, within))

    def _scope(self, value: Value) -> Scope:
        return self._ranges.scope(self._homes[value])

    def _wish_within(self, value: Value, interval: Interval) -> None:
        value, steps = core_of(value), self._steps
        if value in self._homes and value.type in (I32, I64) and not made_by(value, *ops.POSITIONS):
            step = self._ranges.of(value, self._scope(value))
            self._wish(steps.less(steps.number(interval[0] - 1), steps.finite(step)), value, within=interval)

    def _wish_for_arithmetic(self, value: Value) -> None:
        may_wrap = made_by(value, ops.ADD, ops.SUB, ops.MUL) and (value.type is I64 or "nsw" not in value.attrs)
        if may_wrap or (isinstance(value, Param) and value.type is I64):
            self._wish_within(value, _SMALL)
        elif made_by(value, ops.ZEXT, ops.LSHR) or (made_by(value, ops.SLT) and _is_zero(value.args[1])):
            self._wish_within(value.args[0], _NOT_NEGATIVE)
        elif made_by(value, ops.SELECT) and value.type is I1 and made_by(direction := value.args[0], ops.SLT):
            if _is_zero(direction.args[0]):
                self._wish_within(direction.args[1], _POSITIVE)
        elif made_by(value, ops.ULT, ops.ULE):
            for arg in value.args:
                self._wish_within(arg, _NOT_NEGATIVE)
        elif made_by(value, *_DIVISIONS):
            self._wish_within(value.args[0], _NOT_NEGATIVE)
            self._wish_within(_unless_zero(value.args[1]), _POSITIVE)
            if value.op in (ops.SREM, ops.UREM) and not isinstance(value.args[1], Const):
                self._wish_for_few_turns(value)

    def _wish_for_few_turns(self, remainder: Instr) -> None:
        """As where a neighbour's index wraps around the edge."""
        steps = self._steps
        operands = remainder.args[0], _unless_zero(remainder.args[1])
        dividend, divisor = (self._ranges.of(arg, self._scope(remainder)) for arg in operands)
        is_signed = remainder.op is ops.SREM
        floor = steps.combine(premises.SUBTRACT, steps.number(0), divisor) if is_signed else steps.number(-1)
        above = steps.combine(premises.MIN, steps.less(floor, dividend), steps.less(steps.number(0), divisor))
        for turns in range(1, _MOST_TURNS + 1) if remainder.type in (I32, I64) else ():
            ceiling = steps.combine(premises.MULTIPLY, divisor, steps.number(turns + 1))
            self._wish(steps.combine(premises.MIN, above, steps.less(dividend, ceiling)), remainder, turns=turns)


def _is_zero(value: Value) -> bool:
    return value == Const(value.type, 0)


def _unless_zero(divisor: Value) -> Value:
    """Without the guard of a language in which dividing by zero is no fault."""
    if not (made_by(divisor, ops.SELECT) and made_by(test := divisor.args[0], ops.NE) and _is_zero(test.args[1])):
        return divisor
    return divisor.args[1] if core_of(test.args[0]) is core_of(divisor.args[1]) else divisor


def _indices(blocks: list[Block]) -> Iterator[Value]:
    """The integers that addresses and branches are computed from, but for the offsets in bytes themselves."""
    incoming = passed_values(blocks)
    users = (instr for block in blocks for instr in block.instrs if instr.op in (ops.PTR_ADD, ops.BRANCH))
    waiting = [index for user in users for index in _unscaled(user.args[-1])][::-1]
    seen: set[Value] = set()
    while waiting:
        if (value := waiting.pop()) not in seen and value.type.kind == "int":
            seen.add(value)
            yield value
            waiting += value.args if isinstance(value, Instr) and value.op.pure else incoming.get(value, ())


def _unscaled(offset: Value) -> list[Value]:
    if made_by(offset, ops.ADD) and "nsw" in offset.attrs:
        return [index for term in offset.args for index in _unscaled(term)]
    return offset.args if made_by(offset, ops.MUL) else [offset]
