"""The steps of a plan that stand for the checks and conversions of a C kernel's arguments."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ndrange.ir import Argument
from ndrange.runtime.c_values import integer_range, pointee_alignment
from ndrange.runtime.launcher import objects, tables
from ndrange.runtime.launcher.plan import PlanWriter, Source, Unplannable

if TYPE_CHECKING:
    from ndrange.runtime.c_kernel import CBinder


def guard_argument(plan: PlanWriter, binder: CBinder, source: Source, argument: Argument, parameters: range) -> None:
    if argument.kind == "value":
        _guard_value(plan, source, argument, binder.parts(argument, parameters))
    elif argument.kind == "local":
        plan.step(tables.NOTHING, source, typed=True)
        plan.equal(source.slot(type(source.value), "nbytes"))
    elif source.value is None:
        plan.same(source)
    else:
        written, alignment = parameters[0] in binder.code.traits.written, pointee_alignment(argument)
        traits = objects.C_CONTIGUOUS | objects.WRITEABLE * written
        offset = binder.code.offsets[parameters[0]]
        dtype = next(pointer.layout.dtype for pointer in plan.launch.binding.pointers if pointer.offset == offset)
        plan.array(
            source, offset, dtype, traits, traits, alignment=alignment, natural=alignment, rank=-1, written=written
        )


def _guard_value(plan: PlanWriter, source: Source, argument: Argument, parts: list[tuple[int, int, int]]) -> None:
    value, dtype = source.value, argument.dtype
    assert dtype is not None
    if isinstance(value, bytes | np.void) or (isinstance(value, np.generic) and value.dtype == dtype):
        plan.raw(source, parts)
    elif dtype.base.kind not in "biuf" or dtype.ndim > 1:
        raise Unplannable
    else:
        numbers = plan.items(source) if dtype.ndim else [source]
        if len(numbers) != len(parts):
            raise Unplannable
        for number, (_, offset, width) in zip(numbers, parts, strict=True):
            if dtype.base.kind == "f":
                plan.real(number, offset, width)
            else:
                plan.integer(number, *integer_range(dtype.base, argument.signless), offset, width)
