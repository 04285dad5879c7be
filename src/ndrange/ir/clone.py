"""Copies of blocks, functions and modules."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import replace

from ndrange.ir.builder import Builder
from ndrange.ir.nodes import Block, Edge, Function, Instr, Location, Module, Param, Value


def clone_blocks(
    blocks: Sequence[Block], values: dict[Value, Value], fallback: Location | None = None
) -> dict[Block, Block]:
    """Copy `blocks`, adding each copied value to `values`. Edges that leave them keep their targets."""
    copies = {block: Block([Param(param.type, param.name) for param in block.params]) for block in blocks}
    for block, copy in copies.items():
        values.update(zip(block.params, copy.params, strict=True))
        copy.instrs = [Instr(i.op, i.type, i.args, i.attrs, i.location or fallback, i.edges) for i in block.instrs]
        values.update(zip(block.instrs, copy.instrs, strict=True))
    for copy in copies.values():
        for instr in copy.instrs:
            instr.args = [values.get(value, value) for value in instr.args]
        copy.terminator.edges = [
            Edge(copies.get(edge.block, edge.block), [values.get(value, value) for value in edge.args])
            for edge in copy.terminator.edges
        ]
    return copies


def clone_value(builder: Builder, value: Value, inside: Container[Value], copies: dict[Value, Value]) -> Value:
    """Emit `value` again, after those of its operands that are `inside` and not yet among the `copies`."""
    if value in inside and value not in copies:
        assert isinstance(value, Instr)
        args = [clone_value(builder, arg, inside, copies) for arg in value.args]
        builder.location = value.location
        copies[value] = builder.emit(value.op, *args, type=value.type, **value.attrs)
    return copies.get(value, value)


def clone_function(function: Function) -> Function:
    return replace(function, blocks=list(clone_blocks(function.blocks, {}).values()))


def clone_module(module: Module) -> Module:
    """The variables stay shared: no pass changes one."""
    return Module({name: clone_function(f) for name, f in module.functions.items()}, dict(module.variables))
