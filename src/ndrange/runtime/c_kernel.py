"""Checks a launch's arguments against the signature of a kernel in C."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ndrange.compiler.artifacts import Size
from ndrange.ir import Argument, abi
from ndrange.runtime import foreign
from ndrange.runtime.array import Array
from ndrange.runtime.c_values import describe, encode, pointee_alignment, same_layout
from ndrange.runtime.code import Binding, Code, Pointer
from ndrange.runtime.geometry import Geometry
from ndrange.runtime.launcher import Plans
from ndrange.runtime.layout import address_of
from ndrange.runtime.options import read_count
from ndrange.runtime.queue import Queue

if TYPE_CHECKING:
    from ndrange.runtime.launcher.plan import PlanWriter


@dataclass(frozen=True, slots=True)
class Local:
    """The argument for a `local T*` parameter: this many bytes of local memory for each group."""

    nbytes: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "nbytes", read_count(self.nbytes, "Local"))


class CBinder:
    def __init__(self, name: str, code: Code) -> None:
        self.name, self.code, self.signature = name, code, code.signature
        self.plans = Plans()
        self.closed = False
        # Each argument, with the positions of its parameters among the IR's.
        self.arguments: list[tuple[Argument, range]] = []
        first = 0
        for argument in self.signature.arguments:
            count = len(argument.offsets) if argument.kind == "value" else 1
            self.arguments.append((argument, range(first, first + count)))
            first += count

    def parts(self, argument: Argument, parameters: range) -> list[tuple[int, int, int]]:
        """For each parameter of a value: its start in the value, its offset in the block, and its size."""
        offsets, types = self.code.offsets, self.code.parameters
        return [(start, offsets[at], types[at].size) for start, at in zip(argument.offsets, parameters, strict=True)]

    def _arrange(self, arguments: tuple[Any, ...], named: Mapping[str, Any]) -> tuple[Any, ...]:
        rest = [argument.name for argument in self.signature.arguments[len(arguments) :]]
        if unknown := [name for name in named if name not in rest]:
            raise TypeError(f"{self.name}() got an unexpected or repeated argument `{unknown[0]}`")
        if len(arguments) + len(named) != len(self.arguments):
            declared = ", ".join(f"{argument.type_name} {argument.name}" for argument in self.signature.arguments)
            count = len(arguments) + len(named)
            raise TypeError(f"{self.name}({declared}) takes {len(self.arguments)} arguments, not {count}")
        return (*arguments, *(named[name] for name in rest))

    def bind(self, arguments: tuple[Any, ...], named: Mapping[str, Any], queue: Queue, geometry: Geometry) -> Binding:
        def guard(plan: PlanWriter) -> None:
            from ndrange.runtime.launcher.c_guards import guard_argument

            for source, (argument, parameters) in zip(self._arrange(*plan.kernel_arguments(named)), self.arguments):  # noqa: B905
                guard_argument(plan, self, source, argument, parameters)

        code = self.describe(None, geometry.local_size)
        binding = Binding(code, bytearray(code.block_size), [], geometry.local_memory, guard)
        for value, (argument, parameters) in zip(self._arrange(arguments, named), self.arguments, strict=True):
            try:
                self._bind_argument(binding, value, argument, parameters, queue)
            except (TypeError, ValueError) as error:
                raise type(error)(f"{self.name}(), argument `{argument.type_name} {argument.name}`: {error}") from None
        return binding

    def _bind_argument(self, binding: Binding, value: Any, argument: Argument, parameters: range, queue: Queue) -> None:
        if argument.kind == "value":
            assert argument.dtype is not None
            image = encode(value, argument.dtype, argument.lanes, argument.signless)
            for start, offset, size in self.parts(argument, parameters):
                binding.block[offset : offset + size] = image[start : start + size]
            return
        offset = self.code.offsets[parameters[0]]
        if argument.kind == "local":
            if not isinstance(value, Local):
                raise TypeError(f"expected `nd.Local(nbytes)`, not {describe(value)}")
            start = abi.align_up(binding.local_memory, abi.DYNAMIC_LOCAL_ALIGNMENT)
            struct.pack_into("<Q", binding.block, offset, min(start, 2**63))
            binding.local_memory, binding.local_sizes[offset] = start + value.nbytes, value.nbytes
        elif value is not None:
            array = foreign.adopt(value, queue) if foreign.is_foreign(value) else value
            if not isinstance(array, Array | np.ndarray) or hasattr(array, "mask"):
                raise TypeError(f"expected an array or None, not {describe(value)}")
            pointer = Pointer(offset, array, parameters[0] in self.code.traits.written, pointee_alignment(argument))
            _check_pointer(pointer, argument)
            binding.pointers.append(pointer)

    def describe(self, subject: Any, local_size: Size) -> Code:
        if self.closed:
            raise ValueError(f"the program of `{self.name}` is closed")
        return self.code


def _check_pointer(pointer: Pointer, argument: Argument) -> None:
    layout, wanted = pointer.layout, argument.dtype
    is_raw = wanted is None or layout.dtype == np.uint8
    fits = is_raw or wanted is None or same_layout(layout.dtype, wanted.base, argument.signless)
    fits = fits or (wanted is not None and same_layout(layout.dtype, wanted))  # a vector as a record
    if layout.dtype.hasobject or not fits:
        expected = "plain data" if wanted is None else wanted.base
        raise TypeError(f"expected an array of {expected}, not of {layout.dtype}")
    if not layout.flags.c_contiguous:
        order = "in Fortran order" if layout.flags.f_contiguous else "a strided view"
        raise ValueError(f"expected a contiguous array, and this is {order}")
    if pointer.written and not layout.flags.writeable:
        raise ValueError("the kernel writes to it, and the array is read-only")
    if isinstance(pointer.array, Array) and address_of(layout) % pointer.alignment:
        raise ValueError(f"the array must start at a multiple of {pointer.alignment} bytes")
