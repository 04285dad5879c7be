"""Puts a faster copy before a simple counting loop: several trips in one block, with no checks of the counter.

Before:  while i < n: check i < len(a); body(i); i += 1
After:   while i + 3 < min(n, len(a)): body(i); body(i + 1); body(i + 2); body(i + 3); i += 4
         while i < n: check i < len(a); body(i); i += 1
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from ndrange.analysis.loops import Loop, Loops
from ndrange.ir import TRUE, Builder, Const, Edge, Function, Instr, Param, Value, ops
from ndrange.ir.graph import Graph
from ndrange.ir.nodes import made_by

_LONGEST_BODY = 96


def unroll_partly(function: Function, factor_for: Callable[[list[Instr]], int]) -> bool:
    """`factor_for` chooses the trips in a block, given the instructions of a loop. Returns whether a loop changed."""
    changed = False
    for counting in filter(None, map(_Counting.of, Loops(Graph(function)).all)):
        factor = factor_for([*counting.header.instrs, *counting.body.instrs])
        if factor > 1 or counting.bounds:
            counting.copy_into(Builder(function), factor)
            changed = True
    return changed


class _Counting:
    """A loop of a pure header and one short block, whose counter rises by a fixed step to a fixed limit."""

    def __init__(self, loop: Loop, test: Instr, position: int, step: Value) -> None:
        self.loop, (self.header, self.body) = loop, loop.blocks
        self.entry, self.inside = loop.entries[0][1], set(loop.values())
        self.test, self.position, self.step = test, position, step
        self.values: dict[Value, Value] = {}
        tests = [instr.args[0] for instr in self.body.instrs if instr.op is ops.CHECK and test.op is ops.SLT]
        self.bounds = [bound for each in tests for bound in self._bounds_on_counter(each)]

    @classmethod
    def of(cls, loop: Loop) -> _Counting | None:
        if len(loop.blocks) != 2 or len(loop.entries) != 1:
            return None
        header, body = loop.blocks
        branch = header.terminator
        if branch.op is not ops.BRANCH or branch.edges[0].block is not body or body.terminator.op is not ops.JUMP:
            return None
        if len(body.instrs) > _LONGEST_BODY or any(i.op.converges or i.op is ops.CALL for i in body.instrs):
            return None
        is_pure, test = all(instr.op.pure for instr in header.instrs[:-1]), branch.args[0]
        if not (is_pure and made_by(test, ops.SLT, ops.SLE, ops.ULT, ops.ULE)):
            return None
        counter = test.args[0]
        if not (isinstance(counter, Param) and counter in header.params and counter.type.name in ("i32", "i64")):
            return None
        position = header.params.index(counter)
        following = body.terminator.edges[0].args[position]
        if not (made_by(following, ops.ADD) and following.args[0] is counter):
            return None
        counting = cls(loop, test, position, following.args[1])
        return counting if loop.is_fixed(test.args[1]) and loop.is_fixed(counting.step) else None

    def _bounds_on_counter(self, test: Value) -> list[Instr]:
        if made_by(test, ops.AND):
            return [bound for part in test.args for bound in self._bounds_on_counter(part)]
        is_bound = made_by(test, ops.SLT, ops.ULT) and test.args[0] is self.test.args[0] and test in self.inside
        return [test] if isinstance(test, Instr) and is_bound and self.loop.is_fixed(test.args[1]) else []

    def copy_into(self, builder: Builder, factor: int) -> None:
        head, trips = builder.new_block(*(param.type for param in self.header.params)), builder.new_block()
        builder.block, passed = head, list[Value](head.params)
        self.values = dict(zip(self.header.params, passed, strict=True))
        builder.branch(self._has_room(builder, head.params[self.position], factor), trips, Edge(self.header, passed))
        builder.block = trips
        for _ in range(factor):
            self.values.update(dict.fromkeys(self.bounds, TRUE))
            for instr in self.body.instrs[:-1]:
                self._copy(builder, instr)
            passed = [self._copy(builder, value) for value in self.body.terminator.edges[0].args]
            self.values = dict(zip(self.header.params, passed, strict=True))
        builder.jump(head, *passed)
        self.entry.block = head

    def _has_room(self, builder: Builder, counter: Value, factor: int) -> Value:
        emit, type, step = builder.emit, counter.type, self._copy(builder, self.step)
        limits = [self._copy(builder, test.args[1]) for test in (self.test, *self.bounds)]
        limit = reduce(lambda a, b: emit(ops.SMIN, a, b), limits)
        if self.bounds:
            start = self.entry.args[self.position]
            limit = emit(ops.SELECT, emit(ops.SLT, start, Const(type, 0)), start, limit)
        # The distance to the limit cannot overflow as an unsigned number, nor can a few small steps.
        tests = [emit(self.test.op, counter, limit), emit(ops.ULT, step, Const(type, 1 << type.bits - 5))]
        if factor > 1 or not (isinstance(step, Const) and step.bits == 1):
            below = ops.ULT if self.test.op in (ops.SLT, ops.ULT) else ops.ULE
            # Without its checks, the counter must not wrap on the last step either.
            span = emit(ops.MUL, step, Const(type, factor if self.bounds and step != Const(type, 1) else factor - 1))
            tests.append(emit(below, span, emit(ops.SUB, limit, counter)))
        return reduce(lambda a, b: emit(ops.AND, a, b), tests)

    def _copy(self, builder: Builder, value: Value) -> Value:
        if value in self.inside and value not in self.values:
            assert isinstance(value, Instr)
            args = [self._copy(builder, arg) for arg in value.args]
            builder.location = value.location
            self.values[value] = builder.emit(value.op, *args, type=value.type, **value.attrs)
        return self.values.get(value, value)
