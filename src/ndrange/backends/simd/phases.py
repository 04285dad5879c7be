"""Cuts a structured kernel at its barriers into phases, each a loop over the group's gangs.

Ifs and loops that hold a barrier stay outside the phases and run once for the group. A value that outlives its phase is
computed again if that is cheap, and saved otherwise.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ndrange.analysis.pointers import addresses
from ndrange.analysis.shapes import GROUP, VARYING
from ndrange.analysis.strides import Strides
from ndrange.analysis.structure import Break, If, Loop, Node, Retire, descendants, has_barrier, operands, results
from ndrange.analysis.uniformity import FIRST_LANE, FOR_ALL_LANES, Uniformity
from ndrange.backends.simd.gang import COSTLY
from ndrange.ir import Instr, Param, Undef, Value, ops

Move = tuple[Value, Value]  # target, source
_ADDRESS_STEPS = frozenset(
    {ops.PTR_ADD, ops.SPACE_CAST, ops.ADD, ops.SUB, ops.MUL, ops.SEXT, ops.ZEXT, ops.TRUNC, ops.BOUNDED}
    | {ops.AND, ops.XOR, ops.SLT, ops.SLE, ops.ULT, ops.ULE}
)


@dataclass
class Phase:
    nodes: list[Node]
    moves: list[Move] = field(default_factory=list)


@dataclass
class Assign:
    """Moves of values that are the same for the whole group."""

    moves: list[Move]


@dataclass
class Choose:
    test: Value
    arms: tuple[list[Step], list[Step]]


@dataclass
class Repeat:
    steps: list[Step]


Step = Phase | Assign | Choose | Repeat | Literal["break", "return", "poll"]


def strides_in(loop: Loop) -> Strides:
    inner = list(descendants(loop.nodes))
    inside = {value for node in (loop, *inner) for value in defined_by(node)}
    return Strides(inside, dict(zip(loop.params, loop.next, strict=True)))


def defined_by(node: Node) -> Sequence[Value]:
    return [*node.params, *node.results] if isinstance(node, Loop) else results(node)


def deferrable(nodes: list[Node]) -> set[Value]:
    """The steps that lead only to addresses, checks and the ends of loops, whose vectors are seldom needed."""
    forced: set[Value] = set()
    deferred: set[Value] = set()
    everything = list(descendants(nodes))
    for node in everything:
        if not isinstance(node, Instr):
            forced.update(operands(node)[isinstance(node, Break) :])
    for node in reversed(everything):
        if isinstance(node, Instr):
            if node.op in _ADDRESS_STEPS and node not in forced:
                deferred.add(node)
            elif node.op not in (ops.CHECK, FOR_ALL_LANES, FIRST_LANE):
                forced.update(node.args[len(addresses(node)) :])
    return deferred


class Plan:
    """Requires that the whole group agrees on every test that leads to a barrier."""

    def __init__(self, nodes: list[Node], shapes: Uniformity) -> None:
        self.shapes = shapes
        self.deferred = deferrable(nodes)
        self.steps = self._cut(nodes, [], [])
        self.saved: dict[Value, None] = {}
        for step in walk(self.steps):
            if isinstance(step, Phase):
                inner = list(descendants(step.nodes))
                own = {value for node in inner for value in defined_by(node)}
                self._need([*(value for node in inner for value in operands(node)), *(s for _, s in step.moves)], own)
            elif isinstance(step, Assign):
                self._need([source for _, source in step.moves], set())
            elif isinstance(step, Choose):
                self._need([step.test], set())

    def is_idle(self, phase: Phase) -> bool:
        pure = all(isinstance(node, Instr) and node.op.pure and node not in self.saved for node in phase.nodes)
        return pure and not any(target in self.saved for target, _ in phase.moves)

    def _cut(self, nodes: list[Node], moves: Iterable[Move], loop_results: Sequence[Param]) -> list[Step]:
        steps: list[Step] = []
        run: list[Node] = []
        for node in nodes:
            if isinstance(node, Break):
                self._close(steps, run, [])
                steps.append(
                    Choose(node.test, ([*self._cut([], zip(loop_results, node.values, strict=True), []), "break"], []))
                )
            elif isinstance(node, Retire) and self.shapes.same_for_group(node.test):
                self._close(steps, run, [])
                steps.append(Choose(node.test, ([*self._cut(node.nodes, [], []), "return"], [])))
            elif isinstance(node, Instr) and node.op is ops.POLL:
                steps.append("poll")
            elif not has_barrier(node):
                run.append(node)
            elif isinstance(node, Loop):
                self._close(steps, run, zip(node.params, node.initial, strict=True))
                steps.append(Repeat(self._cut(node.nodes, zip(node.params, node.next, strict=True), node.results)))
            else:
                self._close(steps, run, [])
                if isinstance(node, If):
                    yes, no = (
                        self._cut(arm.nodes, zip(node.results, arm.values, strict=True), []) for arm in node.arms
                    )
                    steps.append(Choose(node.test, (yes, no)))
        self._close(steps, run, moves)
        return steps

    def _close(self, steps: list[Step], run: list[Node], moves: Iterable[Move]) -> None:
        """End the phase made of `run`. Code that touches no memory need not wait for the barrier before it."""
        last = steps[-1] if steps else None
        if not (isinstance(last, Phase) and all(isinstance(node, Instr) and node.op.pure for node in run)):
            steps.append(last := Phase([]))
        last.nodes += run
        run.clear()
        real = [(target, source) for target, source in moves if target is not source and not isinstance(source, Undef)]
        last.moves += [move for move in real if self.shapes[move[0]].level != GROUP]
        if shared := [move for move in real if self.shapes[move[0]].level == GROUP]:
            steps.append(Assign(shared))

    def _need(self, values: list[Value], available: set[Value]) -> None:
        while values:
            value = values.pop()
            if value in available or not isinstance(value, Instr | Param) or self.shapes[value].known:
                continue
            available.add(value)
            if isinstance(value, Instr) and self._is_cheap(value):
                values += value.args
            else:
                self.saved[value] = None

    def _is_cheap(self, instr: Instr) -> bool:
        if instr in self.deferred:
            return True
        from_scalars = all(self.shapes[arg].level != VARYING for arg in instr.args)
        return instr.op.pure and instr.op not in COSTLY and from_scalars


def walk(steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        if isinstance(step, Repeat):
            yield from walk(step.steps)
        elif isinstance(step, Choose):
            yield from walk(step.arms[0] + step.arms[1])
