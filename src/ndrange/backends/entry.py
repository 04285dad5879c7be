"""A kernel as the SPIR-V and OpenCL C writers take it, and what both need to know of it."""

from __future__ import annotations

from dataclasses import dataclass

from ndrange.ir import Const, Function, Instr, Type, Value, Variable, ops
from ndrange.ir.nodes import made_by


@dataclass
class Entry:
    """`function` calls nothing and has been legalised. Its `argument` instructions read `arguments`, by offset.

    The kernel's parameters are the `arguments` in order, then a pointer to dynamic local memory if it uses that.
    """

    name: str
    function: Function
    arguments: dict[int, Type]
    group: tuple[int, int, int] | None  # None if any will do
    sub_group_size: int | None = None  # None if it uses no sub-groups of the device
    is_scalar: bool = False  # vectorizing it takes long, and gains little

    @property
    def variables(self) -> list[Variable]:
        values = dict.fromkeys(value for instr in self.function.instrs() for value in instr.uses())
        return [value for value in values if isinstance(value, Variable)]

    @property
    def has_dynamic_local(self) -> bool:
        return any(is_dynamic(variable) for variable in self.variables)


def is_dynamic(variable: Variable) -> bool:
    return variable.space == "local" and not variable.size


def scaled_index(addition: Instr) -> tuple[Value, int]:
    """The offset of a `ptr_add`, as an index and the size of an integer. Drivers analyse elements better than bytes."""
    offset = addition.args[1]
    if made_by(offset, ops.MUL) and isinstance(scale := offset.args[1], Const) and scale.bits in (2, 4, 8):
        return offset.args[0], scale.bits
    return offset, 1


def words_of(size: int, align: int) -> tuple[int, int]:
    """The length and the element size of an array of integers that holds a variable."""
    element = min(align, 4)
    return max(1, -(-size // element)), element
