"""Puts a faster copy before a simple counting loop: several trips in one block, with no checks of the counter.

Before:  while i < n: check i < len(a); body(i); i += 1
After:   while i + 3 < min(n, len(a)): body(i); body(i + 1); body(i + 2); body(i + 3); i += 4
         while i < n: check i < len(a); body(i); i += 1
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple, TypeGuard

from ndrange.analysis.loops import Loop, Loops
from ndrange.ir import I64, TRUE, Builder, Const, Edge, Function, Instr, Op, Value, ops
from ndrange.ir.clone import clone_value
from ndrange.ir.graph import Graph
from ndrange.ir.nodes import conjuncts, made_by

_LONGEST_BODY = 96
_SWAPPED_OPPOSITE = {ops.SLT: ops.SLE, ops.SLE: ops.SLT, ops.ULT: ops.ULE, ops.ULE: ops.ULT, ops.EQ: ops.NE}


def unroll_partly(function: Function, factor_for: Callable[[list[Instr]], int]) -> bool:
    """`factor_for` chooses the trips in a block, given the instructions of a loop. Returns whether a loop changed."""
    changed = False
    for loop in filter(_is_straight, Loops(Graph(function)).all):
        if count := _count_of(loop):
            copier = _Copier(loop, count)
            if (factor := factor_for(copier.instrs)) > 1 or copier.bounds:
                copier.copy_into(Builder(function), factor)
                changed = True
    return changed


class _Count(NamedTuple):
    """The loop goes on while `counter` is short of `limit`, as `op` compares them."""

    op: Op
    counter: Value  # a parameter of the loop, or its next value
    limit: Value
    step: Value
    rises: bool


def _is_straight(loop: Loop) -> bool:
    """Whether it is a short block or two with one test, at the start or at the end."""
    branches = [block for block in loop.blocks if block.terminator.op is ops.BRANCH]
    if len(loop.blocks) > 2 or len(branches) != 1 or branches != loop.exiting_blocks():
        return False
    if any(block.params for block in loop.blocks if block is not loop.header):
        return False
    instrs = [instr for block in loop.blocks for instr in block.instrs]
    return len(instrs) <= _LONGEST_BODY and not any(i.op.converges or i.op is ops.CALL for i in instrs)


def _count_of(loop: Loop) -> _Count | None:
    branch = loop.exiting_blocks()[0].terminator
    test, stays = branch.args[0], branch.edges[0].block in loop.blocks
    if not made_by(test, *_SWAPPED_OPPOSITE, ops.NE) or test.args[0].type.bits < 32:
        return None
    op, sides = (test.op, test.args) if stays else (_SWAPPED_OPPOSITE.get(test.op, ops.EQ), test.args[::-1])
    for param, following in zip(loop.header.params, loop.back_edges[0][1].args, strict=True):
        if not (made_by(following, ops.ADD, ops.PTR_ADD) and following.args[0] is param) or op is ops.EQ:
            continue
        step = following.args[1]
        rises = not (isinstance(step, Const) and step.signed < 0)
        for counter, limit in (sides, sides[::-1]) if op is ops.NE else (sides if rises else sides[::-1],):
            if counter in (param, following) and loop.is_fixed(limit) and loop.is_fixed(step):
                return _Count(op, counter, limit, step, rises)
    return None


class _Copier:
    def __init__(self, loop: Loop, count: _Count) -> None:
        self.loop, self.count, self.header = loop, count, loop.header
        self.instrs = [instr for block in loop.blocks for instr in block.instrs]
        self.inside = set(loop.values())
        self.values: dict[Value, Value] = {}
        counts_up = count.op is ops.SLT and count.rises and count.counter in loop.header.params
        tests = [instr.args[0] for instr in self.instrs if instr.op is ops.CHECK and counts_up]
        self.bounds = [part for test in tests for part in conjuncts(test) if self._bounds_counter(part)]

    def _bounds_counter(self, test: Value) -> TypeGuard[Instr]:
        return (
            made_by(test, ops.SLT, ops.ULT) and test.args[0] is self.count.counter and self.loop.is_fixed(test.args[1])
        )

    def copy_into(self, builder: Builder, factor: int) -> None:
        head, trips = builder.new_block(*(param.type for param in self.header.params)), builder.new_block()
        builder.block, passed = head, list[Value](head.params)
        self.values = dict(zip(self.header.params, passed, strict=True))
        builder.branch(self._has_room(builder, factor), trips, Edge(self.header, passed))
        builder.block = trips
        for trip in range(factor):
            self.values.update(dict.fromkeys(self.bounds, TRUE))
            for instr in self.instrs:
                if not instr.edges and not (trip and instr.op is ops.POLL):
                    self._copy(builder, instr)
            passed = [self._copy(builder, value) for value in self.loop.back_edges[0][1].args]
            self.values = dict(zip(self.header.params, passed, strict=True))
        builder.jump(head, *passed)
        for _, entry in self.loop.entries:
            entry.block = head

    def _has_room(self, builder: Builder, factor: int) -> Value:
        """Whether the next `factor` tests will all say to go on."""
        emit, (op, *operands, rises) = builder.emit, self.count
        counter, limit, step = (self._number(builder, operand) for operand in operands)
        type, is_single_step = counter.type, step == Const(step.type, 1)
        if self.bounds:
            extents = (self._copy(builder, test.args[1]) for test in self.bounds)
            start = self._start(counter)
            limit = reduce(lambda a, b: emit(ops.SMIN, a, b), extents, limit)
            limit = emit(ops.SELECT, emit(ops.SLT, start, Const(type, 0)), start, limit)
        low, high, size = (counter, limit, step) if rises else (limit, counter, emit(ops.SUB, Const(type, 0), step))
        # The distance to the limit cannot overflow as an unsigned number, nor can a few small steps.
        tests = [emit(op, low, high), emit(ops.ULT, size, Const(type, 1 << type.bits - 5))]
        if factor > 1 or not is_single_step:
            # Without its checks, the counter must not wrap on the last step either.
            span = emit(ops.MUL, size, Const(type, factor if self.bounds and not is_single_step else factor - 1))
            tests.append(emit(ops.ULE if op in (ops.SLE, ops.ULE) else ops.ULT, span, emit(ops.SUB, high, low)))
        return builder.all_of(tests)

    def _start(self, counter: Value) -> Value:
        """A value that is negative if the counter is: its first, if there is just one, which the loop cannot change."""
        (_, entry), *others = self.loop.entries
        passed = zip(self.header.params, entry.args, strict=True)
        return counter if others else next(value for param, value in passed if param is self.count.counter)

    def _number(self, builder: Builder, value: Value) -> Value:
        copy = self._copy(builder, value)
        return builder.emit(ops.PTR_TO_INT, copy, type=I64) if value.type.kind == "pointer" else copy

    def _copy(self, builder: Builder, value: Value) -> Value:
        return clone_value(builder, value, self.inside, self.values)
