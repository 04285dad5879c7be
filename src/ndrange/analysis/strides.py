"""How far an address moves on each trip of a loop."""

from __future__ import annotations

import math
from collections.abc import Container, Iterable, Mapping

from ndrange.ir import Const, Instr, Value, ops
from ndrange.ir.nodes import made_by

STEADY = math.inf  # the same on every trip, but not known until the kernel runs
_TRANSPARENT = frozenset({ops.SEXT, ops.ZEXT, ops.TRUNC, ops.BOUNDED, ops.SPACE_CAST})


class Strides:
    """A guide for tuning, which ignores wrap-around. `following` gives each loop parameter's next value.

    `counters` are further values that go up by one.
    """

    def __init__(
        self, inside: Container[Value], following: Mapping[Value, Value], counters: Iterable[Value] = ()
    ) -> None:
        self.inside, self.following = inside, following
        self._found: dict[Value, float | None] = dict.fromkeys(counters, 1)

    def of(self, value: Value) -> float | None:
        """None if it moves irregularly."""
        if value not in self.inside:
            return 0
        if value not in self._found:
            self._found[value] = None
            self._found[value] = self._of_param(value) if value in self.following else self._of_instr(value)
        return self._found[value]

    def _of_param(self, param: Value) -> float | None:
        following = self.following[param]
        if not (made_by(following, ops.ADD, ops.PTR_ADD) and following.args[0] is param):
            return None
        step = following.args[1]
        return step.signed if isinstance(step, Const) else STEADY if self.of(step) == 0 else None

    def _of_instr(self, instr: Value) -> float | None:
        if not (isinstance(instr, Instr) and instr.op.pure):
            return None
        steps = [step for arg in instr.args if (step := self.of(arg)) is not None]
        if len(steps) < len(instr.args):
            return None
        if not any(steps) or instr.op in _TRANSPARENT:
            return sum(steps)
        if instr.op in (ops.ADD, ops.PTR_ADD, ops.SUB):
            return STEADY if STEADY in steps else steps[0] + (-steps[1] if instr.op is ops.SUB else steps[1])
        if instr.op is ops.MUL and 0 in steps:
            return (
                steps[0] * factor.signed
                if isinstance(factor := instr.args[1], Const) and STEADY not in steps
                else STEADY
            )
        return None
