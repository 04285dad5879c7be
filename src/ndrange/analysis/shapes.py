"""How a value differs between the lanes of a gang, the work-items that run together in SIMD registers.

A gang's lanes fall into runs of equal length. Unless a value is `VARYING`, each run has one scalar, the value of its
first lane, and the other lanes add a constant `pattern` to it. So `local_id` is one scalar plus 0, 1, 2, ...; with
groups 16 wide, `row * n + column` is a scalar for every 16 lanes; and `id ^ 4` is a scalar plus 0, 1, 2, 3, -4, ...
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import lru_cache
from math import gcd
from typing import NamedTuple

from ndrange.ir import I1, Op, Type, ops

GROUP, GANG, VARYING = range(3)  # the scalars are the same in the whole group; differ between gangs; do not exist
KNOWN = 1 << 64  # the modulus of a constant
MOST_RUNS = 8

Pattern = tuple[int, ...]


class Shape(NamedTuple):
    """Each run's scalar is `residue` modulo `modulus`, a power of two.

    `exact` says that scalar plus pattern, without wrapping, is the signed value of each active lane.
    For a `VARYING` value the pattern is a guess worth testing at run time, or empty.
    """

    level: int
    run: int
    pattern: Pattern
    modulus: int = 1
    residue: int = 0
    exact: bool = True

    @property
    def uniform(self) -> bool:
        return self.level != VARYING and self.run == len(self.pattern) and not any(self.pattern)

    @property
    def flat(self) -> bool:
        return not any(self.pattern)

    @property
    def known(self) -> bool:
        return self.modulus == KNOWN

    def in_block(self, size: int) -> bool:
        """Whether the lanes of each run agree in all bits from `size` up."""
        low = self.residue % size
        return self.flat or (size <= self.modulus and low + min(self.pattern) >= 0 and low + max(self.pattern) < size)


UNKNOWN = Shape(VARYING, 0, ())


def uniform(lanes: int, level: int = GROUP) -> Shape:
    return Shape(level, lanes, (0,) * lanes)


def constant(lanes: int, number: int) -> Shape:
    return Shape(GROUP, lanes, (0,) * lanes, KNOWN, number)


def guessed(shape: Shape) -> Shape:
    return Shape(VARYING, shape.run, shape.pattern)


def _lowest_bit(number: int) -> int:
    return gcd(number, KNOWN)


def _relative(values: Sequence[int], run: int) -> Pattern:
    return tuple(value - values[lane - lane % run] for lane, value in enumerate(values))


def split(shape: Shape, run: int) -> Shape:
    """The same value, described with shorter runs."""
    if run == shape.run:
        return shape
    pattern = _relative(shape.pattern, run)
    modulus = gcd(shape.modulus, *shape.pattern[::run])
    residue = shape.residue if modulus == KNOWN else shape.residue % modulus
    return Shape(shape.level, run, pattern, modulus, residue, shape.exact or not any(pattern))


def equal_run(shape: Shape) -> int:
    """The longest runs within which all lanes are equal."""
    run = shape.run
    while any(_relative(shape.pattern, run)):
        run //= 2
    return run


@lru_cache(maxsize=4096)
def join(a: Shape, b: Shape) -> Shape:
    """The shape of a value that is `a` or `b`, for all active lanes alike."""
    if not (a.pattern and b.pattern):
        return UNKNOWN
    run = min(a.run, b.run)
    a, b = split(a, run), split(b, run)
    if a.pattern != b.pattern:
        return UNKNOWN
    modulus = gcd(a.modulus, b.modulus, a.residue - b.residue)
    residue = a.residue if modulus == KNOWN else a.residue % modulus
    return Shape(max(a.level, b.level), run, a.pattern, modulus, residue, a.exact and b.exact)


def mixed(shapes: Sequence[Shape]) -> Shape:
    """The shape of a value that each lane picks from `shapes`. At a clamped edge, most lanes pick the sloped one."""
    sloped = {guessed(shape) for shape in shapes if not shape.flat}
    return sloped.pop() if len(sloped) == 1 and all(shape.pattern for shape in shapes) else UNKNOWN


@lru_cache(maxsize=16384)
def transfer(op: Op, type: Type, source: Type, no_wrap: bool, operands: tuple[Shape, ...]) -> Shape:
    """The shape of a pure instruction's result; `source` is its first operand's type."""
    if op is ops.SELECT:
        return _select(type, *operands)
    if not all(shape.pattern for shape in operands):
        return UNKNOWN
    lanes, level = len(operands[0].pattern), max(shape.level for shape in operands)
    if type.kind == "float" or source.kind == "float":
        return uniform(lanes, level) if all(shape.uniform for shape in operands) else UNKNOWN
    if op.evaluate and type.kind == "int" and all(shape.known for shape in operands):
        return _evaluate(op, type, source, operands)
    for run in (min(shape.run for shape in operands), min(map(equal_run, operands))):
        if run * MOST_RUNS >= lanes and (run > 1 or lanes == 1):
            alike = [split(shape, run) for shape in operands]
            result = _RULES[op](op, type, source, no_wrap, alike) if op in _RULES else None
            if result is None and all(shape.flat for shape in alike):
                result = Shape(level, run, alike[0].pattern)
            if result is not None:
                return guessed(result) if level == VARYING else _normalized(result, type, level)
    return _guess(op, operands)


def _normalized(shape: Shape, type: Type, level: int) -> Shape:
    if type is I1:
        return Shape(level, shape.run, shape.pattern) if shape.flat else UNKNOWN
    if shape.modulus >> type.bits and type.kind == "int":
        return _from_lanes([type.signed(shape.residue + step) for step in shape.pattern], type)
    modulus = min(shape.modulus, 1 << type.bits - 1)
    pattern = shape.pattern if shape.exact else tuple(map(type.signed, shape.pattern))
    return Shape(level, shape.run, pattern, modulus, shape.residue % modulus, shape.exact or not any(pattern))


def _from_lanes(values: Sequence[int], type: Type) -> Shape:
    if type is I1 and len(set(values)) > 1:
        return UNKNOWN
    return Shape(GROUP, len(values), _relative(values, len(values)), KNOWN, values[0])


def _evaluate(op: Op, type: Type, source: Type, operands: Sequence[Shape]) -> Shape:
    assert op.evaluate
    columns = [[shape.residue + step for step in shape.pattern] for shape in operands]
    results = (op.evaluate(type, source, *map(source.wrap, lane)) for lane in zip(*columns, strict=True))
    return _from_lanes([type.signed(int(result)) for result in results], type)


def _select(type: Type, test: Shape, a: Shape, b: Shape) -> Shape:
    if not test.uniform:
        both = join(a, b)
        if type.kind != "float" and test.level != VARYING and both.level != VARYING and test.flat:
            return split(both, min(both.run, test.run))._replace(level=max(both.level, test.level))
        return guessed(both) if test.pattern and both.pattern and type.kind != "float" else mixed((a, b))
    both = join(a, b)
    return both if both.known else both._replace(level=max(both.level, test.level))


def _add(op: Op, type: Type, source: Type, no_wrap: bool, operands: list[Shape]) -> Shape | None:
    a, b = operands
    combine = operator.sub if op is ops.SUB else operator.add
    pattern = tuple(map(combine, a.pattern, b.pattern))
    exact = no_wrap and a.exact and b.exact
    return Shape(0, a.run, pattern, min(a.modulus, b.modulus), combine(a.residue, b.residue), exact)


def _multiply(op: Op, type: Type, source: Type, no_wrap: bool, operands: list[Shape]) -> Shape | None:
    a, b = operands if operands[1].known and operands[1].flat else operands[::-1]
    if not (b.flat and (b.known or a.flat)):
        return None
    modulus = min(a.modulus * b.modulus, a.modulus * _lowest_bit(b.residue), b.modulus * _lowest_bit(a.residue), KNOWN)
    pattern = tuple(step * b.residue for step in a.pattern)
    return Shape(0, a.run, pattern, modulus, a.residue * b.residue, no_wrap and a.exact)


def _bitwise(op: Op, type: Type, source: Type, no_wrap: bool, operands: list[Shape]) -> Shape | None:
    a, b = operands
    combine = {ops.AND: operator.and_, ops.OR: operator.or_, ops.XOR: operator.xor}[op]
    size = min(a.modulus, b.modulus, 1 << type.bits - 1)
    low = [combine(a.residue + x, b.residue + y) % size for x, y in zip(a.pattern, b.pattern, strict=True)]
    masks = op is ops.AND and b.known and b.flat
    if masks and 0 <= b.residue < size:
        return _from_lanes(low, type)
    if not (a.in_block(size) and b.in_block(size)):
        return None
    modulus = max(size, _lowest_bit(b.residue)) if masks else size
    return _with_low_bits(low, a.run, modulus)


def _with_low_bits(low: Sequence[int], run: int, modulus: int) -> Shape:
    modulus = gcd(modulus, *(first - low[0] for first in low[::run]))
    return Shape(0, run, _relative(low, run), modulus, low[0])


def _shift_right(op: Op, type: Type, source: Type, no_wrap: bool, operands: list[Shape]) -> Shape | None:
    a, b = operands
    if not (b.known and b.flat):
        return None
    count = b.residue % type.bits
    size = min(a.modulus, 1 << type.bits - 1)
    if not (a.in_block(size) or (op is ops.ASHR and a.exact and size >> count)):
        return None
    return _with_low_bits([a.residue % size + step >> count for step in a.pattern], a.run, max(1, size >> count))


def _cast(op: Op, type: Type, source: Type, no_wrap: bool, operands: list[Shape]) -> Shape | None:
    a = operands[0]
    size = min(a.modulus, 1 << min(source.bits, type.bits) - 1)
    if source is I1:
        return None
    if op is ops.ZEXT and not a.in_block(size):
        return None
    if op is ops.SEXT and not (a.exact or a.in_block(size)):
        return None
    exact = a.in_block(size) or (a.exact and (no_wrap or op is not ops.TRUNC))
    return Shape(0, a.run, a.pattern, size, a.residue, exact)


def _order(op: Op, type: Type, source: Type, no_wrap: bool, operands: list[Shape]) -> Shape | None:
    """A run that lies within an aligned block is all on one side of an aligned limit."""
    a, b = operands
    strict = op in (ops.SLT, ops.ULT)
    for moving, limit, edge in ((a, b, b.residue + (not strict)), (b, a, a.residue + strict)):
        size = min(limit.modulus, _lowest_bit(edge), moving.modulus, 1 << source.bits - 1)
        if limit.flat and moving.in_block(size):
            return Shape(0, a.run, limit.pattern)
    return None


_Rule = Callable[[Op, Type, Type, bool, list[Shape]], Shape | None]
_CASTS = (ops.TRUNC, ops.SEXT, ops.ZEXT, ops.BOUNDED, ops.PTR_TO_INT, ops.INT_TO_PTR, ops.SPACE_CAST)
_RULES: dict[Op, _Rule] = {
    **dict.fromkeys((ops.ADD, ops.SUB, ops.PTR_ADD), _add),
    ops.MUL: _multiply,
    **dict.fromkeys((ops.AND, ops.OR, ops.XOR), _bitwise),
    **dict.fromkeys((ops.LSHR, ops.ASHR), _shift_right),
    **dict.fromkeys(_CASTS, _cast),
    **dict.fromkeys((ops.SLT, ops.SLE, ops.ULT, ops.ULE), _order),
}
_COMPARISONS = (ops.EQ, ops.NE, ops.SLT, ops.SLE, ops.ULT, ops.ULE)
_SHORTEST_PERIOD = 31  # with a shorter one, a vector of lanes usually straddles a wrap-around


def _guess(op: Op, operands: Sequence[Shape]) -> Shape:
    """Away from the edges, clamps and wrap-arounds change nothing, and neighbours share a quotient or a verdict."""
    a, b = operands[0], operands[-1]
    if op in _CASTS:
        return guessed(a)
    if op in (ops.SMIN, ops.SMAX, ops.UMIN, ops.UMAX):
        return mixed(operands)
    if op in _COMPARISONS:
        return Shape(VARYING, min(a.run, b.run), (0,) * len(a.pattern))
    if len(operands) != 2 or not b.flat:
        return UNKNOWN
    period = (1 << b.residue % 64 if op in (ops.LSHR, ops.ASHR) else b.residue) if b.known else _SHORTEST_PERIOD
    if period >= _SHORTEST_PERIOD and op in (ops.SREM, ops.UREM, ops.AND):
        return guessed(split(a, min(a.run, b.run)))
    if period >= _SHORTEST_PERIOD and op in (ops.SDIV, ops.UDIV, ops.LSHR, ops.ASHR):
        return Shape(VARYING, min(a.run, b.run), b.pattern)
    return UNKNOWN
