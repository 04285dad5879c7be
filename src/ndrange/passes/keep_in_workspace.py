"""Moves a kernel's local and private memory into global memory, where it outlasts the launch.

Before:  store @tile, %v
After:   store (ptr_add %workspace_of_this_group, 256), %v
"""

from __future__ import annotations

from ndrange.ir import I64, POINTER, Builder, Const, Instr, Undef, Value, Variable, abi, ops
from ndrange.ir.nodes import all_values, literal_as

_MOVED = (POINTER["local"], POINTER["private"])


def keep_in_workspace(builder: Builder, start: Value, item: Value, items: int) -> int:
    """The builder's block must come first. Return the bytes used from `start` on; dynamic local memory follows."""
    kernel = builder.function
    values = all_values(kernel)
    replacements: dict[Value, Value] = {}
    end = 0
    for value in values:
        if isinstance(value, Variable) and value.space == "local" and value.size:
            end = abi.align_up(end, value.align)
            replacements[value], end = builder.offset(start, end), end + value.size
        elif isinstance(value, Instr) and value.op is ops.ALLOCA:
            size, end = (abi.align_up(nbytes, value.attrs["align"]) for nbytes in (value.attrs["size"], end))
            mine = builder.emit(ops.MUL, item, Const(I64, size), nsw=True)
            replacements[value], end = builder.emit(ops.PTR_ADD, builder.offset(start, end), mine), end + size * items
    end = abi.align_up(end, abi.DYNAMIC_LOCAL_ALIGNMENT)
    for value in (value for value in values if value.type in _MOVED and value not in replacements):
        if isinstance(value, Variable):
            replacements[value] = builder.offset(start, end)
        elif isinstance(value, Const | Undef):
            replacements[value] = literal_as(value, POINTER["global"])
        else:
            value.type = POINTER["global"]
    kernel.substitute(replacements)
    return end
