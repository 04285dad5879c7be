"""Resolves generic pointers to the one address space that they can point to, where there is one.

Before:  %g = space_cast %tile to generic;  %v = load (%g + %i)
After:   %v = load (%tile + %i)
"""

from __future__ import annotations

from ndrange.analysis.pointers import Origins, addresses
from ndrange.ir import POINTER, Builder, Function, Instr, Param, Type, Value, make, ops
from ndrange.ir.nodes import made_by
from ndrange.passes.rewrite import rewrite

_GENERIC = POINTER["generic"]


def resolve_address_spaces(function: Function) -> None:
    """A kernel's generic parameters point to global memory. Casts are left for `simplify` to cancel."""
    if not any(value.type is _GENERIC for value in (*function.params, *function.instrs())):
        return
    if function.signature is not None:
        _retype(function, {param: POINTER["global"] for param in function.params if param.type is _GENERIC})
    origins = Origins(function)
    candidates = [value for block in function.blocks[1:] for value in block.params if value.type is _GENERIC]
    resolved: dict[Value, Type] = {}
    for value in (*candidates, *function.instrs()):
        if value.type is _GENERIC and (isinstance(value, Param) or made_by(value, ops.PTR_ADD, ops.SELECT)):
            types = {origin.type for origin in origins.of(value)}
            if len(types) == 1 and _GENERIC not in types:
                resolved[value] = types.pop()
    _retype(function, resolved)
    rewrite(function, _access_directly)


def _retype(function: Function, types: dict[Value, Type]) -> None:
    """Give each value its new type, casting its operands down and its uses back to generic."""
    if not types:
        return
    as_generic: dict[Value, Value] = {value: make(ops.SPACE_CAST, value, type=_GENERIC) for value in types}
    function.substitute(as_generic)
    for value, type in types.items():
        value.type = type
    builder = Builder(function)

    def cast(value: Value, type: Type) -> Value:
        return (
            builder.emit(ops.SPACE_CAST, value, type=type) if value.type is _GENERIC and type is not _GENERIC else value
        )

    for block in function.blocks:
        instrs, block.instrs, builder.block = block.instrs, [], block
        for value in (*block.params, *instrs):
            if isinstance(value, Instr):
                if value in types:
                    value.args = [cast(arg, value.type) for arg in value.args]
                for edge in value.edges:
                    edge.args = [cast(arg, p.type) for p, arg in zip(edge.block.params, edge.args, strict=True)]
                block.instrs.append(value)
            if isinstance(upcast := as_generic.get(value), Instr):
                block.instrs.append(upcast)


def _access_directly(_: Builder, instr: Instr) -> None:
    for position, pointer in enumerate(addresses(instr)):
        if pointer.type is _GENERIC and made_by(pointer, ops.SPACE_CAST):
            instr.args[position] = pointer.args[0]
