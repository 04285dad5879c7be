"""The range of a kernel's integers in terms of its launch, as steps of `ir.premises`.

A value is worked out anew in each scope that asks for it, so that a test narrows what was computed before the test.
"""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from typing import NamedTuple

from ndrange.analysis.loops import Loop, Loops
from ndrange.ir import I1, I32, I64, TRUE, Block, Const, Edge, Function, Instr, Param, Value, abi, ops, premises
from ndrange.ir.graph import Graph
from ndrange.ir.nodes import made_by
from ndrange.ir.premises import ANY, LIMIT, Step

_MOST_EVALUATIONS = 3000
_DEEPEST = 200

_ACTIONS = {
    ops.ADD: premises.ADD, ops.SUB: premises.SUBTRACT, ops.MUL: premises.MULTIPLY, ops.SDIV: premises.DIVIDE,
    ops.SREM: premises.REMAINDER, ops.AND: premises.AND, ops.OR: premises.OR, ops.XOR: premises.OR,
    ops.SMIN: premises.MIN, ops.SMAX: premises.MAX, ops.SHL: premises.SHIFT_LEFT, ops.ASHR: premises.SHIFT_RIGHT,
}  # fmt: skip
_UNSIGNED_ACTIONS = {
    ops.UDIV: premises.DIVIDE, ops.UREM: premises.REMAINDER, ops.UMIN: premises.MIN, ops.UMAX: premises.MAX,
    ops.LSHR: premises.SHIFT_RIGHT,
}  # fmt: skip
_ORDERINGS = (ops.SLT, ops.SLE, ops.ULT, ops.ULE)


class Steps:
    """Each step is made once, and known by its number."""

    def __init__(self) -> None:
        self.all: list[Step] = []
        self.digests: list[bytes] = []
        self._numbers: dict[Step, int] = {}

    def add(self, action: int, first: int, second: int = 0, gap: int = 0) -> int:
        step = Step(action, first, second, gap)
        if step not in self._numbers:
            operands = (self.digests[first], self.digests[second]) if action >= premises.JOIN else (first, second)
            self._numbers[step] = len(self.all)
            self.all.append(step)
            self.digests.append(hashlib.blake2b(repr((action, gap, operands)).encode(), digest_size=12).digest())
        return self._numbers[step]

    def number(self, number: int) -> int:
        return self.add(premises.CONSTANT, *premises.point(number))

    def constant(self, step: int) -> tuple[int, int] | None:
        action, low, high, _ = self.all[step]
        return (low, high) if action == premises.CONSTANT else None

    def combine(self, action: int, first: int, second: int, gap: int = 0) -> int:
        a, b = self.constant(first), self.constant(second)
        if a and b:
            return self.add(premises.CONSTANT, *premises.combine(action, gap, *a, *b))
        is_endless = any(known and LIMIT in map(abs, known) for known in (a, b))
        if (action >= premises.ADD and is_endless) or (action == premises.JOIN and ANY in (a, b)):
            return self.add(premises.CONSTANT, *ANY)
        if action == premises.LESS and ((a and a[1] == LIMIT) or (b and b[0] == -LIMIT)):
            return self.add(premises.CONSTANT, 0, 1)
        if (action == premises.JOIN and first == second) or (
            premises.AT_MOST <= action <= premises.EXCEPT and b == ANY
        ):
            return first
        return self.add(action, first, second, gap)

    def less(self, first: int, second: int) -> int:
        return self.combine(premises.LESS, first, second)

    def negated(self, truth: int) -> int:
        return self.less(truth, self.number(1))

    def unsigned(self, step: int) -> int:
        return self.combine(premises.UNSIGNED, step, step)

    def finite(self, step: int) -> int:
        """The same if it fits in 32 bits, and else anything."""
        return step if self.all[step].action >= premises.ADD else self.combine(premises.ADD, step, self.number(0))


class _Bound(NamedTuple):
    """What a test says of a value: how it compares with `other`, as seen in `scope`, where `provisos` come out so."""

    action: int
    gap: int
    other: Value
    scope: Scope
    provisos: tuple[tuple[Value, bool], ...] = ()


@dataclass(eq=False)
class Scope:
    """The places where the same tests are known to have passed."""

    bounds: dict[Value, tuple[_Bound, ...]] = field(default_factory=dict)
    found: dict[Value, int] = field(default_factory=dict)

    def given(self, test: Value, holds: bool) -> Scope:
        learnt = _bounds_from(test, holds, self)
        if not learnt:
            return self
        bounds = dict(self.bounds)
        for value, bound in learnt:
            bounds[value] = (*bounds.get(value, ())[-3:], bound)
        return Scope(bounds)


def core_of(value: Value) -> Value:
    """Without the instructions that leave its number as it is."""
    while made_by(value, ops.SEXT, ops.BOUNDED) and value.args[0].type is not I1:
        value = value.args[0]
    return value


def _bounds_from(test: Value, holds: bool, scope: Scope) -> list[tuple[Value, _Bound]]:
    if made_by(test, ops.AND if holds else ops.OR):
        return [bound for part in test.args for bound in _bounds_from(part, holds, scope)]
    if made_by(test, ops.XOR) and test.args[1] == TRUE:
        return _bounds_from(test.args[0], not holds, scope)
    if made_by(test, ops.SELECT):  # as for a loop that may count either way
        return [
            (value, bound._replace(provisos=(*bound.provisos, (test.args[0], not side))))
            for side, option in enumerate(test.args[1:])
            for value, bound in _bounds_from(option, holds, scope)
        ]
    if not (made_by(test, *_ORDERINGS, ops.EQ, ops.NE) and test.args[0].type in (I32, I64)):
        return []
    a, b = map(core_of, test.args if holds else test.args[::-1])
    gap = int((test.op in (ops.SLT, ops.ULT)) == holds)
    if test.op in (ops.SLT, ops.SLE):
        actions = premises.AT_MOST, premises.AT_LEAST
    elif test.op in _ORDERINGS:
        actions = premises.UNSIGNED_AT_MOST, premises.UNSIGNED_AT_LEAST
    else:
        actions = (premises.MEET, premises.MEET) if (test.op is ops.EQ) == holds else (premises.EXCEPT, premises.EXCEPT)
    pairs = (a, _Bound(actions[0], gap, b, scope)), (b, _Bound(actions[1], gap, a, scope))
    return [(value, bound) for value, bound in pairs if not isinstance(value, Const)]


class LaunchRanges:
    def __init__(self, kernel: Function, sub_group_size: int) -> None:
        self.steps, self.graph, self._sub_group_size = Steps(), Graph(kernel), sub_group_size
        self._loops = Loops(self.graph)
        self._offsets = dict(zip(kernel.params, abi.parameter_offsets(p.type for p in kernel.params)[0], strict=True))
        self._homes = {param: block for block in self.graph.order[1:] for param in block.params}
        self._params: dict[Value, int] = {}
        self._scopes = {kernel.blocks[0]: Scope()}
        self._budget, self._depth = _MOST_EVALUATIONS, 0

    @property
    def is_spent(self) -> bool:
        return self._budget <= 0

    def scope(self, block: Block) -> Scope:
        if block not in self._scopes:
            way = self.graph.only_way_in(block)
            self._scopes[block] = self._along(*way) if way else self.scope(self.graph.dominator[block])
        return self._scopes[block]

    def of(self, value: Value, scope: Scope) -> int:
        """The step that gives the range of an integer. An `i1` counts 0 to 1."""
        value = core_of(value)
        if isinstance(value, Const):
            return self.steps.number(value.bits if value.type is I1 else value.signed)
        if value not in scope.found:
            if self.is_spent or self._depth > _DEEPEST:
                return self._unknown(value)
            self._budget -= 1
            self._depth += 1
            step = self._bounded(value, self._computed(value, scope), scope)
            if isinstance(value, Param) and (loop := self._carrier(value)):
                step = self._in_step(value, loop, step, scope)
            scope.found[value] = step
            self._depth -= 1
        return scope.found[value]

    def _carrier(self, param: Param) -> Loop | None:
        """The loop that passes it from trip to trip."""
        return self._loops.headed_by(self._homes[param]) if param in self._homes else None

    def _along(self, source: Block, edge: Edge) -> Scope:
        branch = source.terminator
        scope = self.scope(source)
        return scope.given(branch.args[0], edge is branch.edges[0]) if branch.op is ops.BRANCH else scope

    def _bounded(self, value: Value, step: int, scope: Scope) -> int:
        for action, gap, other, outer, provisos in scope.bounds.get(value, ()):
            limit = self.of(other, outer)
            for test, holds in provisos:
                truth = self.of(test, outer)
                limit = self.steps.combine(premises.WHEN, limit, truth if holds else self.steps.negated(truth))
            step = self.steps.combine(action, step, limit, gap)
        return step

    def _unknown(self, value: Value) -> int:
        half = min(1 << value.type.bits - 1, LIMIT)
        return self.steps.add(premises.CONSTANT, *((0, 1) if value.type is I1 else (-half, half - (half < LIMIT))))

    def _computed(self, value: Value, scope: Scope) -> int:
        if value.type not in (I1, I32, I64):
            return self._unknown(value)
        if value in self._offsets:
            return self.steps.add(premises.FIELD, self._offsets[value], value.type.size)
        if isinstance(value, Param):
            if value not in self._params:
                self._params[value] = self._unknown(value)
                self._params[value] = self._of_param(value)
            return self._params[value]
        if not (isinstance(value, Instr) and value.op.pure):
            return self._unknown(value)
        if value.op in ops.POSITIONS:
            return self._position(value)
        if value.op is ops.SUB_GROUP_SIZE:
            return self.steps.number(self._sub_group_size)
        if value.op is ops.SELECT:
            return self._choice(value, scope)
        if not value.args or value.args[0].type.kind != "int":
            return self._unknown(value)
        step = self._truth(value, scope) if value.type is I1 else self._arithmetic(value, scope)
        return self._unknown(value) if step is None else step

    def _choice(self, select: Instr, scope: Scope) -> int:
        steps, (test, *options) = self.steps, select.args
        ranges = [self.of(option, scope.given(test, not side)) for side, option in enumerate(options)]
        if any(isinstance(option, Const) for option in options):
            # The test may say nothing of such options, and still rule one out.
            truths = self.of(test, scope), steps.negated(self.of(test, scope))
            chosen = (steps.combine(premises.MEET, truth, steps.number(1)) for truth in truths)
            ranges = [steps.combine(premises.WHEN, *pair) for pair in zip(ranges, chosen, strict=True)]
        return steps.combine(premises.JOIN, *ranges)

    def _arithmetic(self, instr: Instr, scope: Scope) -> int | None:
        steps, op, source = self.steps, instr.op, instr.args[0].type
        if op in _ACTIONS:
            return steps.combine(_ACTIONS[op], *(self.of(arg, scope) for arg in instr.args))
        if op in _UNSIGNED_ACTIONS:
            operands = (steps.unsigned(self.of(arg, scope)) for arg in instr.args)
            return steps.finite(steps.combine(_UNSIGNED_ACTIONS[op], *operands))
        if op is ops.ZEXT and 1 < source.bits < 32:
            return steps.add(premises.CONSTANT, 0, source.wrap(-1))
        if op is ops.ZEXT:
            return steps.unsigned(self.of(instr.args[0], scope))
        return steps.finite(self.of(instr.args[0], scope)) if op is ops.TRUNC else None

    def _truth(self, instr: Instr, scope: Scope) -> int | None:
        steps, op = self.steps, instr.op
        if op is ops.XOR and instr.args[1] == TRUE:
            return steps.negated(self.of(instr.args[0], scope))
        if op not in (ops.AND, ops.OR) and (op not in (*_ORDERINGS, ops.EQ, ops.NE) or instr.args[0].type is I1):
            return None
        a, b = (self.of(arg, scope) for arg in instr.args)
        if op in (ops.AND, ops.OR):
            return steps.combine(premises.MIN if op is ops.AND else premises.MAX, a, b)
        if op in (ops.EQ, ops.NE):
            differ = steps.combine(premises.MAX, steps.less(a, b), steps.less(b, a))
            return differ if op is ops.NE else steps.negated(differ)
        if op in (ops.ULT, ops.ULE):
            if instr.args[0].type.bits < 32:
                return None
            a, b = steps.unsigned(a), steps.unsigned(b)
        return steps.less(a, b) if op in (ops.SLT, ops.ULT) else steps.negated(steps.less(b, a))

    def _position(self, instr: Instr) -> int:
        steps, op, dim = self.steps, instr.op, instr.attrs["dim"]
        size, offset = (
            steps.add(premises.FIELD, abi.field_offset(abi.HEADER, name) + 8 * dim, 8)
            for name in ("global_size", "global_offset")
        )
        if op in (ops.LOCAL_ID, ops.LOCAL_SIZE):
            size = steps.add(premises.LOCAL_SIZE, dim)
        elif op in (ops.GROUP_ID, ops.NUM_GROUPS):
            size = steps.combine(premises.DIVIDE, size, steps.add(premises.LOCAL_SIZE, dim))
        if op not in (ops.GLOBAL_ID, ops.LOCAL_ID, ops.GROUP_ID):
            return offset if op is ops.GLOBAL_OFFSET else size
        position = steps.combine(premises.AT_MOST, steps.add(premises.CONSTANT, 0, LIMIT), size, 1)
        return steps.combine(premises.ADD, position, offset) if op is ops.GLOBAL_ID else position

    def _of_param(self, param: Param) -> int:
        block = self._homes[param]
        position, loop = block.params.index(param), self._carrier(param)
        first = self._joined(loop.entries if loop else self.graph.incoming[block], position)
        if loop is None:
            return first
        if (stride := _stride_of(loop, param)) is None:
            return self._unknown(param)
        # If the test keeps the counter from wrapping, it never turns back, and so ends at most a stride past the test.
        steps, scope = self.steps, self._along(*loop.back_edges[0])
        passing = self._bounded(param, steps.combine(premises.ONWARD, first, self.of(stride, scope)), scope)
        return steps.combine(premises.JOIN, first, steps.combine(premises.ADD, passing, self.of(stride, scope)))

    def _joined(self, edges: list[tuple[Block, Edge]], position: int) -> int:
        first, *others = (self.of(edge.args[position], self._along(source, edge)) for source, edge in edges)
        for other in others:
            first = self.steps.combine(premises.JOIN, first, other)
        return first

    def _in_step(self, param: Param, loop: Loop, step: int, scope: Scope) -> int:
        """What moves by a fixed stride has made as many as the loop's counter has, and no part of one."""
        stride, combine = _stride_of(loop, param), self.steps.combine
        if stride is None or not loop.is_fixed(stride) or len(loop.entries) != 1:
            return step
        tested = self._along(*loop.back_edges[0]).bounds
        counters = [each for each in loop.header.params if each in tested and _stride_of(loop, each)]
        counter = param if param in counters else next(iter(counters), None)
        if counter is None or (counter is param and not _may_stop_short(loop, param)):
            return step
        trips = self._trips(counter, loop, step if counter is param else self.of(counter, scope))
        travelled = combine(premises.MULTIPLY, trips, self.of(stride, Scope()))
        return combine(premises.MEET, step, combine(premises.ADD, self._first(param, loop), travelled))

    def _trips(self, counter: Param, loop: Loop, reached: int) -> int:
        steps, stride = self.steps, _stride_of(loop, counter)
        if stride is None or not loop.is_fixed(stride):
            return steps.add(premises.CONSTANT, *ANY)
        ends, size = [reached, self._first(counter, loop)], self.of(stride, Scope())
        if isinstance(stride, Const) and stride.signed < 0:
            ends, size = ends[::-1], steps.number(-stride.signed)
        trips = steps.combine(premises.DIVIDE, steps.combine(premises.SUBTRACT, *ends), size)
        # A counter that wraps says nothing of the trips, and its own range is then not finite.
        whole = self._params.get(counter, self._unknown(counter))
        unless_wrapped = steps.combine(premises.MULTIPLY, whole, steps.number(0))
        return steps.combine(premises.ADD, steps.combine(premises.MAX, trips, steps.number(0)), unless_wrapped)

    def _first(self, param: Param, loop: Loop) -> int:
        return self._joined(loop.entries, loop.header.params.index(param))


def _may_stop_short(loop: Loop, counter: Param) -> bool:
    """Whether its start and stride may keep it from some of the numbers that pass its test."""
    stride, start = _stride_of(loop, counter), loop.entries[0][1].args[loop.header.params.index(counter)]
    return isinstance(start, Const) and not (isinstance(stride, Const) and abs(stride.signed) == 1)


def _stride_of(loop: Loop, param: Param) -> Value | None:
    """What the loop's one back edge adds to it."""
    following = loop.back_edges[0][1].args[loop.header.params.index(param)]
    if (
        len(loop.back_edges) != 1
        or param.type not in (I32, I64)
        or not made_by(following, ops.ADD)
        or param not in following.args
    ):
        return None
    return following.args[following.args[0] is param]
