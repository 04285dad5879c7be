"""Gives pointers the address spaces that OpenCL means by those names.

There `constant` is memory apart, which no other pointer can reach, and `generic` is optional. So only tables that are
merely read stay `constant`, and generic pointers become global unless local or private memory is among their targets.
"""

from __future__ import annotations

from dataclasses import replace

from ndrange.analysis.pointers import Origins
from ndrange.ir import FALSE, POINTER, TRUE, Const, Function, Instr, Undef, Value, Variable, ops
from ndrange.ir.nodes import all_values, literal_as

_GLOBAL, _CONSTANT, _GENERIC = POINTER["global"], POINTER["constant"], POINTER["generic"]


def assign_physical_spaces(kernel: Function) -> None:
    """Requires that mutable variables are lowered. Leaves casts that change nothing, for `simplify`."""
    pointers = [value for value in all_values(kernel) if value.type.kind == "pointer"]
    casts = (instr for instr in kernel.instrs() if instr.op is ops.SPACE_CAST)
    is_flat = not any({cast.type.space, cast.args[0].type.space} & {"local", "private"} for cast in casts)
    types = {_CONSTANT: _GLOBAL, _GENERIC: _GLOBAL if is_flat else _GENERIC}
    in_tables = _pointers_into_tables(kernel, pointers)
    replacements: dict[Value, Value] = {}
    for value in pointers:
        type = _CONSTANT if value in in_tables else types.get(value.type, value.type)
        if isinstance(value, Variable):
            replacements[value] = replace(value, space=type.space or value.space)
        elif not isinstance(value, Const | Undef):
            value.type = type
        elif type is not value.type:
            replacements[value] = literal_as(value, type)
    for test in (instr for instr in kernel.instrs() if instr.op is ops.IN_SPACE and is_flat):
        replacements[test] = TRUE if test.attrs["space"] == "global" else FALSE
    kernel.substitute(replacements)


def _pointers_into_tables(kernel: Function, pointers: list[Value]) -> set[Value]:
    """Those that point only into immutable variables; or none, if such a pointer is used for more than reading."""
    tables = {value for value in pointers if isinstance(value, Variable) and value.space != "local"}
    origins = Origins(kernel)
    found = {value for value in pointers if tables and not tables.isdisjoint(origins.of(value))}
    if not all(origins.of(value) <= tables for value in found):
        return set()
    return found if all(_only_reads(instr, found) for instr in kernel.instrs()) else set()


def _only_reads(instr: Instr, found: set[Value]) -> bool:
    for edge in instr.edges:
        if any(
            param in found and value not in found for param, value in zip(edge.block.params, edge.args, strict=True)
        ):
            return False
    if instr.op is ops.SELECT:
        return instr not in found or found.issuperset(instr.args[1:])
    if instr.op is ops.COPY:
        return instr.args[0] not in found
    return instr.op in (ops.LOAD, ops.PTR_ADD, ops.SPACE_CAST) or found.isdisjoint(instr.args)
