"""The steps of a plan that stand for a Python kernel's argument types and captured values."""

from __future__ import annotations

import types as python_types
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ndrange.frontends.python.arguments import (
    ABSENT,
    SMALL,
    ArgumentType,
    ArrayType,
    Capture,
    ConstantType,
    Translation,
    TupleType,
    WeakType,
    cell_contents,
    natural_alignment,
)
from ndrange.runtime.code import Code
from ndrange.runtime.launcher import objects, tables
from ndrange.runtime.launcher.plan import INT64, PlanWriter, Source, Unplannable

MAX_CLOSURE_DEPTH = 3


def guard_arguments(
    plan: PlanWriter, arranged: Sequence[Any], types: Sequence[ArgumentType], translation: Translation, code: Code
) -> None:
    """`arranged` has per parameter its source, its default, or for `*args` a tuple of sources."""
    for capture in translation.captures:
        _guard_capture(plan, capture)
    guards = _Guards(plan, translation, code, len(arranged))
    arguments = zip((*arranged, *translation.arrays), (*types, *translation.array_types), strict=True)
    for position, (given, type) in enumerate(arguments):
        if isinstance(given, tuple) and any(isinstance(item, Source) for item in given):
            if not isinstance(type, TupleType):
                raise Unplannable
            for index, item in enumerate(given):
                guards.value(item, type.items[index], (position, index))
        else:
            guards.value(given if isinstance(given, Source) else Source.constant(given), type, (position,))
    for slot, _ in translation.baked:
        plan.unchanged(code.offsets[translation.slots.index(slot)], slot.type.size)


def _guard_capture(plan: PlanWriter, capture: Capture) -> None:
    """The plan tests identity, so it takes the object that is there now, which may only be equal to the first."""
    holder = Source.constant(capture.holder)
    if capture.kind == "items":
        plan.word(holder, objects.LENGTH, len(capture.holder))
        for index, item in enumerate(capture.holder):
            plan.word(holder.follow(objects.LIST_ITEMS), 8 * index, plan.keep(item))
    elif capture.kind == "cell":
        _guard_cell(plan, capture.holder)
    elif type(capture.holder) is python_types.ModuleType and capture.key in vars(capture.holder):
        entries = vars(capture.holder)  # which is quicker to ask than the module
        found = entries[capture.key]
        plan.step(tables.ENTRY, Source.constant(entries), first=plan.keep(found), second=plan.keep(capture.key))
    else:
        is_entry = capture.kind == "entry"
        found = capture.holder.get(capture.key, ABSENT) if is_entry else getattr(capture.holder, capture.key, ABSENT)
        action = tables.ENTRY if is_entry else tables.ATTRIBUTE
        plan.step(action, holder, first=_address(plan, found), second=plan.keep(capture.key))
    if not capture.holds():
        raise Unplannable


def _address(plan: PlanWriter, found: Any) -> int:
    return 0 if found is ABSENT else plan.keep(found)


def _guard_cell(plan: PlanWriter, cell: python_types.CellType) -> None:
    plan.word(Source.constant(cell), objects.PAYLOAD, _address(plan, cell_contents(cell)))


def _guard_closures(plan: PlanWriter, value: Any, depth: int = MAX_CLOSURE_DEPTH) -> None:
    """A function that is passed may be a twin of the translated one, whose cells are the ones captured."""
    if isinstance(value, tuple):
        for item in value:
            _guard_closures(plan, item, depth)
    elif isinstance(value, python_types.FunctionType) and depth:
        for cell in value.__closure__ or ():
            _guard_cell(plan, cell)
            _guard_closures(plan, cell_contents(cell), depth - 1)


class _Guards:
    def __init__(self, plan: PlanWriter, translation: Translation, code: Code, argument_count: int) -> None:
        self._plan, self._code, self._slots = plan, code, translation.slots
        self._argument_count = argument_count
        self._parameters: dict[tuple[int, ...], list[int]] = defaultdict(list)
        for parameter, slot in enumerate(translation.slots):
            self._parameters[slot.path].append(parameter)

    def value(self, source: Source, type: ArgumentType, path: tuple[int, ...]) -> None:
        plan, parameters = self._plan, self._parameters[path]
        if isinstance(type, ConstantType):
            plan.equal(source)
            _guard_closures(plan, source.value)
        elif isinstance(type, TupleType):
            for index, item in enumerate(plan.items(source)):
                self.value(item, type.items[index], (*path, index))
        elif isinstance(type, ArrayType):
            self._array(source, type, parameters, is_captured=path[0] >= self._argument_count)
        elif isinstance(type, WeakType) and type.kind == "float":
            plan.real(source, self._code.offsets[parameters[0]], 8)
        elif isinstance(type, WeakType) and type.kind != "complex":
            low, high = -SMALL - 1, SMALL
            if type.kind == "int" and not type.small:
                low, high = (high + 1, INT64[1]) if source.value > 0 else (INT64[0], low - 1)
            plan.integer(source, low, high, self._code.offsets[parameters[0]], self._slots[parameters[0]].type.size)
        else:
            slots = [(self._slots[parameter], self._code.offsets[parameter]) for parameter in parameters]
            plan.raw(source, [(8 if slot.part == "imag" else slot.index, at, slot.type.size) for slot, at in slots])

    def _array(self, source: Source, type: ArrayType, parameters: list[int], is_captured: bool) -> None:
        layouts = {"contiguous": objects.C_CONTIGUOUS, "rows": tables.DENSE_ROWS, "strided": 0}
        mask = objects.C_CONTIGUOUS | objects.WRITEABLE | tables.SMALL
        self._plan.array(
            source,
            self._code.offsets[parameters[0]],
            type.dtype,
            layouts[type.layout] | objects.WRITEABLE * type.writable | tables.SMALL * type.small,
            mask if type.layout == "contiguous" else mask | tables.DENSE_ROWS,
            alignment=type.alignment,
            natural=natural_alignment(type.dtype),
            chooses_queue=not is_captured,
            rank=type.rank,
            width=self._slots[parameters[-1]].type.size,
            stride_count=len(parameters) - 1 - type.rank,
            written=parameters[0] in self._code.traits.written,
        )
