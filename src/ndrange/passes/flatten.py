"""Turns small, pure branches into selects, and short-circuit conditions into one test.

Before:  branch %a, ^more, ^no
  ^more: %b = slt %i, %n
         branch %b, ^yes, ^no
After:   %b = slt %i, %n
         branch (and %a, %b), ^yes, ^no
"""

from __future__ import annotations

from collections.abc import Iterable

from ndrange.ir import TRUE, Block, Edge, Function, Instr, Op, Value, make, ops
from ndrange.passes.control_flow import clean_control_flow, incoming_edges, merge_edges

_MOST_SPECULATED = 8
_COSTLY = frozenset({ops.SDIV, ops.SREM, ops.UDIV, ops.UREM, ops.FDIV, ops.SQRT, ops.RSQRT, ops.RESULT})
_FREE = frozenset({ops.TRUNC, ops.SEXT, ops.ZEXT, ops.BITCAST, ops.BOUNDED, *ops.POSITIONS})


def flatten_branches(function: Function) -> None:
    """Run after `specialize`: operations behind `has_feature` must not be speculated."""
    changed = True
    while changed:
        incoming, changed = incoming_edges(function), False
        for block in reversed(function.blocks):
            if block.terminator.op is ops.BRANCH:
                arms = [target if _can_speculate(target, incoming) else None for target in block.successors]
                changed |= _flatten_diamond(block, arms) or _merge_conditions(block, arms)
        if changed:
            clean_control_flow(function)


def is_cheap(instrs: Iterable[Instr]) -> bool:
    """Whether they may as well run when they are not needed."""
    body = [instr for instr in instrs if instr.op not in _FREE]
    return len(body) <= _MOST_SPECULATED and all(instr.op.pure and instr.op not in _COSTLY for instr in body)


def _can_speculate(block: Block, incoming: dict[Block, list[Edge]]) -> bool:
    return is_cheap(block.instrs[:-1]) and len(incoming[block]) == 1 and not block.params


def _hoist(arm: Block, block: Block) -> None:
    block.instrs[-1:-1] = arm.instrs[:-1]
    del arm.instrs[:-1]


def _flatten_diamond(block: Block, arms: list[Block | None]) -> bool:
    branch = block.terminator
    arms = [arm if arm and arm.terminator.op is ops.JUMP else None for arm in arms]
    edges = [arm.terminator.edges[0] if arm else edge for arm, edge in zip(arms, branch.edges, strict=True)]
    if not any(arms) or edges[0].block is not edges[1].block:
        return False
    for arm in filter(None, arms):
        _hoist(arm, block)
    branch.op, branch.args, branch.edges = ops.JUMP, [], [merge_edges(block, branch.args[0], *edges)]
    return True


def _merge_conditions(block: Block, arms: list[Block | None]) -> bool:
    branch = block.terminator

    def emit(op: Op, *args: Value) -> Value:
        block.instrs.insert(-1, make(op, *args, location=branch.location))
        return block.instrs[-2]

    for side, arm in enumerate(arms):
        shared = branch.edges[1 - side]
        if arm and arm.terminator.op is ops.BRANCH and shared.block in arm.successors:
            _hoist(arm, block)
            inner, inner_side = arm.terminator, 1 - arm.successors.index(shared.block)
            enters = emit(ops.XOR, branch.args[0], TRUE) if side else branch.args[0]
            goes_on = emit(ops.XOR, inner.args[0], TRUE) if inner_side else inner.args[0]
            otherwise = merge_edges(block, enters, inner.edges[1 - inner_side], shared)
            branch.args, branch.edges = [emit(ops.AND, enters, goes_on)], [inner.edges[inner_side], otherwise]
            return True
    return False
