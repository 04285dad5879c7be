"""How the lanes of a gang reach memory: through windows of neighbouring elements, or one by one."""

from __future__ import annotations

from collections.abc import Callable, Container
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from ndrange.analysis.pointers import accessed_type
from ndrange.analysis.shapes import VARYING, Shape, equal_run
from ndrange.analysis.uniformity import Uniformity
from ndrange.ir import I1, Const, Instr, Value, ops
from ndrange.ir.nodes import made_by

_WIDEST_WINDOW = 4  # elements fetched per lane; beyond that a gather is no slower
_WIDEST_SHARED_WINDOW = 8
_SHORTEST_SEGMENT = 4


class Windows(NamedTuple):
    """Each `segment` of lanes touches elements `steps[lane]` away from that of its first lane."""

    segment: int
    steps: tuple[int, ...]
    span: int  # the most elements from the lowest to the highest of a segment
    repeats: bool  # some lanes of a segment share an element

    @property
    def dense(self) -> bool:
        return self.span <= self.segment


def shared_run(address: Shape, width: int) -> int:
    """How many neighbouring lanes have one address, if they are enough to make one access for all; else 0."""
    run = equal_run(address) if address.level != VARYING else 0
    return run if run >= min(_SHORTEST_SEGMENT, width, len(address.pattern)) else 0


def windows_of(access: Instr, shapes: Uniformity, width: int, offsets: tuple[int, ...] = (0,)) -> Windows | None:
    """None where the access needs a gather or scatter. If the address is `VARYING`, the windows are only a guess.

    Each lane touches the elements at `offsets` from its address.
    """
    windows = _windows(shapes[access.args[0]], accessed_type(access).size, min(width, shapes.lanes), offsets)
    return None if windows and windows.repeats and access.op is not ops.LOAD else windows


@lru_cache(maxsize=1024)
def _windows(address: Shape, size: int, width: int, offsets: tuple[int, ...]) -> Windows | None:
    options = []
    segment, widest = min(address.run, width), max(_WIDEST_WINDOW, min(2 * len(offsets), _WIDEST_SHARED_WINDOW))
    while segment >= min(_SHORTEST_SEGMENT, width):
        distances = [step - address.pattern[lane - lane % segment] for lane, step in enumerate(address.pattern)]
        if not any(distance % size for distance in distances):
            steps = tuple(distance // size for distance in distances)
            segments = (steps[start : start + segment] for start in range(0, len(steps), segment))
            touched = [{step + offset for step in own for offset in offsets} for own in segments]
            span = max(max(own) - min(own) for own in touched) + 1
            if span <= widest * segment:
                options.append(Windows(segment, steps, span, any(len(own) < segment * len(offsets) for own in touched)))
        segment //= 2
    # Broadcasts and plain runs need no permutation, and so are worth one more split.
    return min(options, key=lambda w: (not w.dense, w.repeats and w.span > 1, -w.segment), default=None)


class Term(NamedTuple):
    """An integer, extended to 64 bits, times a constant."""

    value: Value
    scale: int
    signed: bool = True


@dataclass
class Address:
    """`base` plus `shared` terms, which are equal across each vector, plus the `own` terms of each lane."""

    base: Value
    shared: list[Term] = field(default_factory=list)
    own: list[Term] = field(default_factory=list)


def decompose(pointer: Value, shapes: Uniformity, width: int, closed: Container[Value]) -> Address | None:
    """None if the lanes of a vector do not share a base. The operands of `closed` values are not to be had."""

    def is_shared(value: Value) -> bool:
        return shapes[value].level != VARYING and equal_run(shapes[value]) >= width

    def add(term: Term) -> None:
        value = term.value
        if is_shared(value):
            address.shared.append(term)
        elif (parts := _parts(term, is_shared) if value not in closed else None) is None:
            address.own.append(term)
        else:
            for part in parts:
                add(part)

    address = Address(pointer)
    while not is_shared(address.base):
        step = address.base
        if not made_by(step, ops.PTR_ADD, ops.SPACE_CAST) or step in closed:
            return None
        address.base = step.args[0]
        if step.op is ops.PTR_ADD:
            add(Term(step.args[1], 1))
    return address


def _parts(term: Term, is_shared: Callable[[Value], bool]) -> list[Term] | None:
    """Split a term only where that leaves one part that differs between lanes."""
    value, scale, signed = term
    if not isinstance(value, Instr) or not value.args or value.args[0].type is I1:
        return None
    if value.op is ops.BOUNDED or (value.op is ops.SEXT and signed):
        return [term._replace(value=value.args[0])]
    if value.op is ops.ZEXT:
        return [Term(value.args[0], scale, signed=False)]
    if value.type.bits < 64 and not (signed and "nsw" in value.attrs):
        return None
    if value.op is ops.MUL and isinstance(factor := value.args[1], Const):
        return [Term(value.args[0], scale * factor.signed)]
    if value.op in (ops.ADD, ops.SUB) and any(map(is_shared, value.args)):
        return [Term(value.args[0], scale), Term(value.args[1], -scale if value.op is ops.SUB else scale)]
    return None
