"""Folding, value numbering and dead-code removal, repeated with control-flow clean-up until nothing changes."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from ndrange.analysis.pointers import spaces_differ
from ndrange.ir import TRUE, Block, Const, Function, Instr, Location, Op, Type, Value, make, ops, resolve
from ndrange.ir.graph import Graph, passed_values
from ndrange.ir.nodes import made_by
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
    incoming = passed_values(function.blocks)
    waiting: list[Value] = [*function.params, *(instr for instr in function.instrs() if not instr.removable)]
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


class _Memory:
    """The values that memory is known to hold: by the pointer's type, then its base, then a constant offset."""

    def __init__(self) -> None:
        self._known: dict[Type, dict[Value, dict[int, Value]]] = {}

    def load(self, instr: Instr) -> Value:
        cells, offset = self._cells(instr.args[0])
        if offset not in cells or cells[offset].type is not instr.type:
            cells[offset] = instr
        return cells[offset]

    def store(self, pointer: Value, value: Value) -> None:
        cells, offset = self._cells(pointer)
        for start in range(offset - 7, offset + value.type.size):
            if start in cells and start + cells[start].type.size > offset:
                del cells[start]
        cells[offset] = value
        self._known = {type: bases for type, bases in self._known.items() if spaces_differ(type, pointer.type)}
        self._known[pointer.type] = {_split(pointer)[0]: cells}

    def _cells(self, pointer: Value) -> tuple[dict[int, Value], int]:
        base, offset = _split(pointer)
        return self._known.setdefault(pointer.type, {}).setdefault(base, {}), offset


def _split(pointer: Value) -> tuple[Value, int]:
    if made_by(pointer, ops.PTR_ADD) and isinstance(offset := pointer.args[1], Const):
        return pointer.args[0], offset.signed
    return pointer, 0


class _Numbering:
    """One walk down the dominator tree. Loads are reused only within a block, up to a write that may change them."""

    def __init__(self) -> None:
        self.replacements: dict[Value, Value] = {}
        self.available: dict[Hashable, Value] = {}
        self.memory = _Memory()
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
        self.kept, self.memory = [], _Memory()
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
            known = self.memory.load(instr)
        elif op is ops.STORE and not instr.attrs.get("volatile"):
            self.memory.store(*args)
        else:
            self.memory = _Memory()
        if known is instr:
            self.kept.append(instr)
        return known
