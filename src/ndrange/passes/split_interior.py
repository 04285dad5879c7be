"""For the CPU: gives the gangs that are far from every edge a copy of the kernel with no tests for edges.

Before:  total += a[max(x - 1, 0)];  if x + 1 < width: total += a[x + 1]
After:   if all lanes have 0 <= x - 1 and x + 1 < width: total += a[x - 1];  total += a[x + 1]
         else: as before

There, too, a flat position is split into its row and column by one scalar division.
"""

from __future__ import annotations

from typing import NamedTuple

from ndrange.analysis.uniformity import FIRST_LANE, FOR_ALL_LANES
from ndrange.ir import I1, I32, I64, Block, Builder, Const, Function, Instr, Op, Value, ops
from ndrange.ir.clone import clone_blocks, clone_value
from ndrange.ir.nodes import made_by

_FEWEST_CHOICES = 4
_MOST_INSTRUCTIONS = 900
_NEAR_EDGE = 64  # a constant up to this is taken for a low edge, and all else for a high one

_SIGNED = (ops.SLT, ops.SLE, ops.EQ, ops.NE, ops.SMIN, ops.SMAX)
_UNSIGNED = (ops.ULT, ops.ULE, ops.UMIN, ops.UMAX)
_STEADY = (ops.ADD, ops.SUB, ops.MUL, ops.SEXT, ops.ZEXT, ops.TRUNC, ops.BOUNDED)
_DIVISIONS = (ops.SDIV, ops.UDIV, ops.SREM, ops.UREM)


class _Guess(NamedTuple):
    """In the interior `op` holds for `low` and `high`, which makes the instruction's `result` known."""

    op: Op
    low: Value
    high: Value
    result: Value


def split_interior(kernel: Function) -> bool:
    """Requires lowered positions, and no barriers. Leaves work for `simplify`; returns whether it did anything."""
    instrs = list(kernel.instrs())
    guesses = _guesses(instrs) if len(instrs) <= _MOST_INSTRUCTIONS else {}
    if _choices(instrs, guesses) < _FEWEST_CHOICES and None not in guesses.values():
        return False
    entry = _Entry(kernel, set(instrs))
    for instr, guess in guesses.items():
        entry.early[instr] = entry.in_one_row(instr) if guess is None else entry.guessed(guess)
    copied: dict[Value, Value] = {}
    interior, builder = clone_blocks(kernel.blocks, copied), entry.builder
    builder.branch(builder.emit(FOR_ALL_LANES, *entry.tests), interior[kernel.blocks[0]], kernel.blocks[0])
    kernel.blocks = [builder.block, *interior.values(), *kernel.blocks]
    kernel.substitute({copied[instr]: entry.early[instr] for instr in guesses})
    return True


class _Entry:
    """The block that tests for the interior, with `early` copies of the values that it needs."""

    def __init__(self, kernel: Function, instrs: set[Instr]) -> None:
        self.builder, self.instrs = Builder(kernel, Block()), instrs
        self.early: dict[Value, Value] = {}
        self.tests: list[Value] = []
        self._firsts: dict[Value, Value] = {}

    def guessed(self, guess: _Guess) -> Value:
        self.tests.append(self.builder.emit(guess.op, self._copy(guess.low), self._copy(guess.high)))
        return self._copy(guess.result)

    def in_one_row(self, division: Instr) -> Value:
        """The lanes share the first one's quotient, if that leaves each a remainder below the divisor."""
        emit, (position, width) = self.builder.emit, map(self._copy, division.args)
        first, zero = self._firsts.setdefault(position, emit(FIRST_LANE, position)), Const(width.type, 0)
        row = emit(ops.UDIV, first, width)
        start = emit(ops.MUL, row, width)
        column = emit(ops.SUB, position, start, nsw=True)
        self.tests += emit(ops.SLE, zero, first), emit(ops.SLE, start, position), emit(ops.SLT, column, width)
        return row if division.op in (ops.SDIV, ops.UDIV) else column

    def _copy(self, value: Value) -> Value:
        return clone_value(self.builder, value, self.instrs, self.early)


def _guesses(instrs: list[Instr]) -> dict[Instr, _Guess | None]:
    """A division of a position into its row and column has None."""
    fixed: set[Value] = set()
    coordinates: set[Value] = set()  # they change steadily with the item's place in the launch
    local: set[Value] = set()  # they change with its place in the tile alone
    guesses: dict[Instr, _Guess | None] = {}
    for instr in (instr for instr in instrs if instr.op.pure):
        moving = [arg for arg in instr.args if not (arg in fixed or isinstance(arg, Const))]
        if instr.op in (ops.GROUP_ID, ops.LOCAL_ID):
            (coordinates if instr.op is ops.GROUP_ID else local).add(instr)
        elif not moving:
            fixed.add(instr)
        elif local.issuperset(moving):
            local.add(instr)
        elif all(arg in coordinates or arg in local for arg in moving):
            if instr.op in _STEADY:
                coordinates.add(instr)
            elif instr.op in _DIVISIONS and moving == instr.args[:1] and not _is_small(instr.args[1]):
                coordinates.add(instr)
                guesses[instr] = None
            elif len(moving) == 1 and instr.op in (*_SIGNED, *_UNSIGNED) and moving[0].type in (I32, I64):
                guesses[instr] = guess = _guess(instr, moving[0])
                coordinates.update([instr] if guess.result in coordinates else [])
        elif instr.op is ops.SELECT and isinstance(test := instr.args[0], Instr) and (decided := guesses.get(test)):
            chosen = instr.args[1 if decided.result == Const(I1, 1) else 2]
            if chosen in coordinates:
                guesses[instr] = decided._replace(result=chosen)
                coordinates.add(instr)
    return guesses


def _is_small(value: Value) -> bool:
    return isinstance(value, Const) and value.signed <= _NEAR_EDGE


def _guess(instr: Instr, coordinate: Value) -> _Guess:
    edge = instr.args[instr.args[0] is coordinate]
    low, high = (edge, coordinate) if _is_small(edge) else (coordinate, edge)
    less, at_most = (ops.SLT, ops.SLE) if instr.op in _SIGNED else (ops.ULT, ops.ULE)
    if instr.op in (ops.EQ, ops.NE):
        return _Guess(less, low, high, Const(I1, instr.op is ops.NE))
    if instr.type is not I1:
        return _Guess(at_most, low, high, low if instr.op in (ops.SMIN, ops.UMIN) else high)
    if instr.args[0] is low:
        return _Guess(instr.op, low, high, Const(I1, 1))
    return _Guess(at_most if instr.op is less else less, low, high, Const(I1, 0))


def _choices(instrs: list[Instr], guesses: dict[Instr, _Guess | None]) -> int:
    """How many branches and clamps the guesses would decide."""
    decided: set[Value] = set(guesses)
    for instr in instrs:
        if made_by(instr, ops.AND, ops.OR, ops.XOR) and instr.type is I1 and not decided.isdisjoint(instr.args):
            decided.add(instr)
    deciders = (instr for instr in instrs if instr.op in (ops.BRANCH, ops.SELECT) and instr.args[0] in decided)
    return len({*deciders, *(instr for instr in guesses if instr.type is not I1)})
