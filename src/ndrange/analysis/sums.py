"""An integer or an address as a sum of other values times constants."""

from __future__ import annotations

from collections import Counter

from ndrange.ir import I1, Const, Value, ops
from ndrange.ir.nodes import made_by

_DEEPEST = 12


def as_sum(*scaled: tuple[Value, int]) -> tuple[dict[Value, int], int]:
    """The terms with their factors, and the constant, of the values times their scales, all extended to 64 bits."""
    terms: Counter[Value] = Counter()
    constant, waiting = 0, [(value, scale, _DEEPEST) for value, scale in scaled]
    while waiting:
        value, scale, depth = waiting.pop()
        if isinstance(value, Const) and value.type.kind == "int":
            constant += scale * value.signed
        elif depth and (parts := _parts(value)):
            waiting += [(part, scale * factor, depth - 1) for part, factor in parts]
        else:
            terms[value] += scale
    return {value: scale for value, scale in terms.items() if scale}, constant


def _parts(value: Value) -> list[tuple[Value, int]]:
    if not made_by(value, ops.ADD, ops.SUB, ops.PTR_ADD, ops.MUL, ops.SEXT, ops.TRUNC, ops.BOUNDED):
        return []
    first, last = value.args[0], value.args[-1]
    if first.type is I1 or not (value.type.bits == 64 or "nsw" in value.attrs or value.op in (ops.SEXT, ops.BOUNDED)):
        return []
    if value.op is ops.MUL:
        return [(first, last.signed)] if isinstance(last, Const) else []
    return [(first, 1), (last, -1 if value.op is ops.SUB else 1)][: len(value.args)]
