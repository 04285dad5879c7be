"""`@kernel`: a Python function, translated once for each combination of argument types and captured values."""

from __future__ import annotations

import functools
import inspect
import struct
import types
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from ndrange.compiler.artifacts import Size
from ndrange.compiler.cached import Unit
from ndrange.frontends.python import translate_kernel
from ndrange.frontends.python.arguments import (
    ArgumentType,
    ArrayType,
    ForeignArrays,
    Options,
    Slot,
    Translation,
    array_type,
    classify,
    constant_parameters,
    constant_type,
)
from ndrange.ir import Signature
from ndrange.runtime import foreign
from ndrange.runtime.array import Array
from ndrange.runtime.code import Binding, Code, Pointer, recall
from ndrange.runtime.geometry import Geometry
from ndrange.runtime.kernel import Kernel
from ndrange.runtime.launcher import Plans
from ndrange.runtime.layout import address_of, make_layout
from ndrange.runtime.options import read_count, read_flag
from ndrange.runtime.queue import Queue, default_queue

if TYPE_CHECKING:
    from ndrange.runtime.launcher.plan import PlanWriter

MAX_TYPE_COMBINATIONS = 64
MAX_TRANSLATIONS = 16  # for one combination of types

Types = tuple[ArgumentType, ...]


@overload
def kernel(function: Callable[..., Any], /) -> Kernel: ...
@overload
def kernel(
    *, sub_group_size: int | None = None, fast_math: bool = False, check_bounds: bool = True
) -> Callable[[Callable[..., Any]], Kernel]: ...
def kernel(
    function: Callable[..., Any] | None = None,
    /,
    *,
    sub_group_size: int | None = None,
    fast_math: bool = False,
    check_bounds: bool = True,
) -> Kernel | Callable[[Callable[..., Any]], Kernel]:
    """Make a kernel of a Python function. It is compiled by its first launch."""
    lanes = None if sub_group_size is None else read_count(sub_group_size, "sub_group_size")
    if lanes not in (None, 1, 2, 4, 8, 16, 32, 64):
        raise ValueError(f"`sub_group_size` must be a power of two from 1 to 64, not {lanes}")
    options = Options(lanes, read_flag(fast_math, "fast_math"), read_flag(check_bounds, "check_bounds"))

    def decorate(function: Callable[..., Any]) -> Kernel:
        if not isinstance(function, types.FunctionType):
            raise TypeError(f"`nd.kernel` takes a Python function, not a `{type(function).__name__}`")
        return _make_kernel(function, options)

    return decorate if function is None else decorate(function)


def _make_kernel(function: Callable[..., Any], options: Options) -> Kernel:
    result = Kernel(PythonBinder(function, options))
    functools.update_wrapper(result, function)
    return result


class Specialization:
    """A translation, with the launches it serves."""

    def __init__(
        self, binder: PythonBinder, types: Types, values: Sequence[Any], local_size: Size, queue: Queue
    ) -> None:
        self.types, self.device = types, queue.device
        self.samples = tuple(map(_without_memory, values))
        self.translation = binder.translate(types, self.samples, local_size, foreign_types(queue))
        self.code = Code(Unit(self.translation.module), self.translation.name)

    def serves(self, values: Sequence[Any], local_size: Size, queue: Queue) -> Sequence[Any] | None:
        """`values` and the captured arrays, if the translation is right for them."""
        translation = self.translation
        if translation.local_size not in (None, local_size) or not all(each.holds() for each in translation.captures):
            return None
        arrays = [_adopt(array, queue) for array in translation.arrays]
        if tuple(classify(array, _array_type) for array in arrays) != translation.array_types:
            return None
        values = (*values, *arrays)
        return values if all(slot.read(values) == number for slot, number in translation.baked) else None


class PythonBinder:
    def __init__(self, function: Callable[..., Any], options: Options) -> None:
        self.function, self.options = function, options
        self.name = function.__name__
        self.signature = Signature(sub_group_size=options.sub_group_size)
        self.plans = Plans()
        self._parameters = inspect.signature(function, follow_wrapped=False)
        self._constants = constant_parameters(function)
        self._is_plain = all(each.kind <= each.POSITIONAL_OR_KEYWORD for each in self._parameters.parameters.values())
        self._specializations: dict[Types, list[Specialization]] = {}
        if function.__code__.co_filename == "<string>":  # the text that `exec` ran may be gone by the first launch
            from ndrange.frontends.python.source import source_lines

            source_lines(function)

    def translate(self, types: Types, samples: Sequence[Any], local_size: Size, foreign: ForeignArrays) -> Translation:
        """A dialect has its own."""
        options = self.options
        return translate_kernel(self.function, types, samples, local_size=local_size, options=options, foreign=foreign)

    def recipe(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return _make_kernel, (self.function, self.options)

    def arrange(self, arguments: tuple[Any, ...], named: Mapping[str, Any]) -> tuple[Any, ...]:
        """One value per parameter."""
        if self._is_plain and not named and len(arguments) == len(self._parameters.parameters):
            return arguments
        try:
            bound = self._parameters.bind(*arguments, **named)
        except TypeError as error:
            raise TypeError(f"{self.name}(): {error}") from None
        bound.apply_defaults()
        return tuple(bound.arguments.values())

    def _classify(self, name: str, value: Any) -> ArgumentType:
        try:
            return constant_type(value) if name in self._constants else classify(value, _array_type)
        except (TypeError, ValueError) as error:
            raise type(error)(f"{self.name}(), argument `{name}`: {error}") from None

    def _specialize(
        self, types: Types, values: Sequence[Any], local_size: Size, queue: Queue
    ) -> tuple[Specialization, Sequence[Any]]:
        known: list[Specialization] = recall(self._specializations, types, list, MAX_TYPE_COMBINATIONS)
        for specialization in tuple(known):
            if (served := specialization.serves(values, local_size, queue)) is not None:
                return specialization, served
        specialization = Specialization(self, types, values, local_size, queue)
        known[:] = [specialization, *known[: MAX_TRANSLATIONS - 1]]
        return specialization, (*values, *(_adopt(array, queue) for array in specialization.translation.arrays))

    def bind(self, arguments: tuple[Any, ...], named: Mapping[str, Any], queue: Queue, geometry: Geometry) -> Binding:
        given = [_adopt(value, queue) for value in self.arrange(arguments, named)]
        types = tuple(map(self._classify, self._parameters.parameters, given))
        specialization, values = self._specialize(types, given, geometry.local_size, queue)
        code, translation = specialization.code, specialization.translation
        block, pointers = bytearray(code.block_size), []
        for parameter, (slot, offset) in enumerate(zip(translation.slots, code.offsets, strict=True)):
            if slot.part == "data":
                alignment = _type_at((*types, *translation.array_types), slot).alignment
                pointers.append(Pointer(offset, slot.source(values), parameter in code.traits.written, alignment))
            elif slot.part in ("float", "real", "imag"):
                struct.pack_into("<d", block, offset, slot.read(values))
            else:
                bits = slot.type.wrap(int(slot.read(values)))
                block[offset : offset + slot.type.size] = bits.to_bytes(slot.type.size, "little")

        def guard(plan: PlanWriter) -> None:
            from ndrange.runtime.launcher.python_guards import guard_arguments

            guard_arguments(plan, self.arrange(*plan.kernel_arguments(named)), types, translation, code)

        uses_local_size = translation.local_size is not None
        return Binding(code, block, pointers, geometry.local_memory, guard, specialization, uses_local_size)

    def describe(self, subject: Specialization | None, local_size: Size) -> Code:
        if subject is None:
            raise ValueError(f"`{self.name}` has no types yet: launch it, or use `{self.name}.specialize(*arguments)`")
        if subject.translation.local_size in (None, local_size):
            return subject.code
        return self._specialize(subject.types, subject.samples, local_size, default_queue(subject.device))[0].code


def _type_at(types: Types, slot: Slot) -> ArrayType:
    found: Any = types[slot.path[0]]
    for position in slot.path[1:]:
        found = found.items[position]
    assert isinstance(found, ArrayType)
    return found


def _array_type(value: Any) -> ArrayType | None:
    if not isinstance(value, Array | np.ndarray):
        return None
    layout = value.layout if isinstance(value, Array) else value
    return array_type(layout.dtype, layout.shape, layout.strides, address_of(layout), layout.flags.writeable)


def foreign_types(queue: Queue | None) -> ForeignArrays:
    """Gives the types of our arrays and other libraries', as `queue` or else the default queue would use them."""
    return lambda value: _array_type(_adopt(value, queue or default_queue()) if foreign.is_foreign(value) else value)


def map_tuple(function: Callable[[Any], Any], value: tuple[Any, ...]) -> tuple[Any, ...]:
    """The same object if no item changes, else a tuple of the same class."""
    items = [function(item) for item in value]
    return (
        value if all(new is old for new, old in zip(items, value, strict=True)) else tuple.__new__(type(value), items)
    )


def _adopt(value: Any, queue: Queue) -> Any:
    if isinstance(value, tuple):
        return map_tuple(lambda item: _adopt(item, queue), value)
    return foreign.adopt(value, queue) if foreign.is_foreign(value) else value


def _without_memory(value: Any) -> Any:
    """What a translation may read of an argument, which is never an array's elements."""
    if isinstance(value, tuple):
        return map_tuple(_without_memory, value)
    if isinstance(value, Array | np.ndarray):
        return make_layout(0, value.shape, value.dtype, [*value.strides])
    return value.copy() if isinstance(value, np.void) else value
