"""What all work-items of one interpreted launch share."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ndrange.ir import abi, arithmetic
from ndrange.ir.interpreter.memory import Memory
from ndrange.ir.nodes import Function, Module, Value, Variable

Size = int | Sequence[int]


class Launch:
    def __init__(
        self,
        module: Module,
        kernel: Function,
        global_size: Size,
        local_size: Size,
        global_offset: Size,
        sub_group_size: int,
    ) -> None:
        self.module = module
        self.kernel = kernel
        self.rank = np.size(global_size)
        self.global_size = _three(global_size, 1)
        self.local_size = _three(local_size, 1)
        self.global_offset = _three(global_offset, 0)
        self.num_groups = tuple(-(-size // self.local_size[axis]) for axis, size in enumerate(self.global_size))
        self.sub_group_size = sub_group_size
        self.features: Collection[str] = ()
        self.printed: list[str] = []
        self.memory = Memory()
        self.context = {
            "control": self.memory.allocate(abi.CONTROL.itemsize, 8, "global"),
            "report": self.memory.allocate(abi.REPORT.itemsize, 8, "global"),
        }
        self.values: dict[Value, arithmetic.Number] = {}  # of parameters and variables, except those in local memory
        self.local_offsets: dict[Value, int] = {}  # of the others, within a group's dynamic local memory
        self.dynamic_local_bytes = 0
        self._place_variables()

    def bind(self, params: Sequence[Any], local_memory: int) -> None:
        if len(params) != len(self.kernel.params):
            raise TypeError(f"`{self.kernel.name}` has {len(self.kernel.params)} parameters, not {len(params)}")
        self.dynamic_local_bytes = local_memory
        for param, given in zip(self.kernel.params, params, strict=True):
            if param.type.space == "local":
                self.local_offsets[param] = abi.align_up(self.dynamic_local_bytes, abi.DYNAMIC_LOCAL_ALIGNMENT)
                self.dynamic_local_bytes = self.local_offsets[param] + given
            elif isinstance(given, np.ndarray) and param.type.kind == "pointer":
                self.values[param] = self.memory.adopt(given)
            else:
                bits = 0 if given is None else arithmetic.to_bits(param.type, given)
                self.values[param] = arithmetic.from_bits(param.type, bits)

    def allocate_group(self) -> tuple[dict[Value, arithmetic.Number], list[int]]:
        """The values of all parameters and variables in a new group, and the allocations to free after it."""
        allocations = [self.memory.allocate(self.dynamic_local_bytes, abi.DYNAMIC_LOCAL_ALIGNMENT, "local")]
        values = self.values | {value: allocations[0] + offset for value, offset in self.local_offsets.items()}
        for variable in self.module.variables.values():
            if variable.space == "local" and variable.size:
                values[variable] = self.memory.allocate(variable.size, variable.align, "local")
                allocations.append(values[variable])
        return values, allocations

    def _place_variables(self) -> None:
        variables = self.module.variables.values()
        offsets, size = abi.variable_offsets(self.module)
        align = max((variable.align for variable in variables), default=1)
        block = self.context["variables"] = self.memory.allocate(size, align, "global")
        for variable in variables:
            if variable.name in offsets:
                self.values[variable] = block + offsets[variable.name]
            elif variable.space != "local":
                self.values[variable] = self.memory.allocate(variable.size, variable.align, "global")
            elif not variable.size:
                self.local_offsets[variable] = 0
        for variable in variables:
            if variable.space != "local":
                self._initialize(variable)
                if variable.name not in offsets:
                    self.memory.protect(self.values[variable])

    def _initialize(self, variable: Variable) -> None:
        self.memory.write(self.values[variable], variable.data)
        for offset, target, addend in variable.pointers:
            self.memory.store(target.type, self.values[variable] + offset, self.values[target] + addend, 1, "global")


def _three(size: Size, filler: int) -> tuple[int, ...]:
    return (*map(int, np.atleast_1d(size)), filler, filler)[:3]
