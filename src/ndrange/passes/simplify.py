"""Folding, value numbering and dead-code removal, repeated with control-flow clean-up until nothing changes."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from ndrange.ir import TRUE, Block, Function, Instr, Location, Op, Type, Value, make, ops, resolve
from ndrange.ir.graph import Graph
from ndrange.passes.control_flow import clean_control_flow
from ndrange.passes.fold import fold


def simplify(function: Function) -> None:
    clean_control_flow(function)
    while True:
        with np.errstate(all="ignore"):
            _Numbering().run(function)
        remove_dead_code(function)
        if not clean_control_flow(function):
            return


def remove_dead_code(function: Function) -> None:
    """Drop unused instructions and block parameters, also where they only feed each other."""
    incoming: dict[Value, list[Value]] = {}
    waiting: list[Value] = list(function.params)
    for block in function.blocks:
        waiting += [instr for instr in block.instrs if not instr.removable]
        for edge in block.terminator.edges:
            for param, value in zip(edge.block.params, edge.args, strict=True):
                incoming.setdefault(param, []).append(value)
    live = set(waiting)
    while waiting:
        value = waiting.pop()
        for operand in value.args if isinstance(value, Instr) else incoming.get(value, ()):
            if operand not in live:
                live.add(operand)
                waiting.append(operand)
    for block in function.blocks:
        block.instrs = [instr for instr in block.instrs if instr in live]
        for edge in block.terminator.edges:
            edge.args = [value for param, value in zip(edge.block.params, edge.args, strict=True) if param in live]
    for block in function.blocks:
        block.params = [param for param in block.params if param in live]


class _Numbering:
    """One walk down the dominator tree. Loads are reused only within a block, up to the next write."""

    def __init__(self) -> None:
        self.replacements: dict[Value, Value] = {}
        self.available: dict[Hashable, Value] = {}
        self.loaded: dict[tuple[Value, Type], Value] = {}
        self.kept: list[Instr] = []
        self.location: Location | None = None

    def run(self, function: Function) -> None:
        depths = []
        for block, entering in Graph(function).walk():
            if entering:
                depths.append(len(self.available))
                self._visit_block(block)
            else:
                for _ in range(len(self.available) - depths.pop()):
                    self.available.popitem()

    def _visit_block(self, block: Block) -> None:
        replacements = self.replacements
        self.kept, self.loaded = [], {}
        for instr in block.instrs:
            instr.args = [replacements.get(value, value) for value in instr.args]
            self.location = instr.location
            if (simpler := self._visit(instr)) is not instr:
                replacements[instr] = simpler
        for edge in block.terminator.edges:
            edge.args = [resolve(value, replacements) for value in edge.args]
        block.instrs = self.kept

    def _emit(self, op: Op, *args: Value, type: Type | None = None, **attrs: Any) -> Value:
        return self._visit(make(op, *args, type=type, location=self.location, **attrs))

    def _visit(self, instr: Instr) -> Value:
        op, args = instr.op, instr.args
        if instr.removable and (simpler := fold(instr, self._emit)) is not None:
            return simpler
        known: Value = instr
        if op.pure:
            operands = frozenset(args) if op.commutes else tuple(args)
            known = self.available.setdefault((op, instr.type, operands, *instr.attrs.items()), instr)
        elif op is ops.CHECK:
            known = TRUE if args[0] == TRUE else self.available.setdefault((op, args[0]), instr)
        elif op is ops.LOAD and instr.removable:
            known = self.loaded.setdefault((args[0], instr.type), instr)
        elif op is ops.STORE and not instr.attrs.get("volatile"):
            self.loaded = {(args[0], args[1].type): args[1]}
        else:
            self.loaded = {}
        if known is instr:
            self.kept.append(instr)
        return known
