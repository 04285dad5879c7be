"""Real calls, for helpers whose recursion does not end at compile time.

A kernel is first translated with every helper inlined. If that nests too deeply, it is translated again with the
function that repeats among `Routines.recursive`. Such a function becomes one IR function for each form of arguments.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from ndrange.frontends.python.arguments import ConstantType, constant_type
from ndrange.frontends.python.captures import Captures
from ndrange.frontends.python.conversion import convert
from ndrange.frontends.python.emitter import Emitter, NoResultYet
from ndrange.frontends.python.merging import Variables
from ndrange.frontends.python.parameters import Parameters
from ndrange.frontends.python.promotion import BOOL, NumberType
from ndrange.frontends.python.values import Array, Conflict, Memory, Scalar, Symbolic, describe, like, type_of
from ndrange.ir import I64, Function, Param, Type, Value, ops

MAX_ATTEMPTS = 16

# Translates the function's body with the given emitter and parameters, and returns its result.
Body = Callable[[Emitter, Variables], Any]

_UNKNOWN = object()


@dataclass(frozen=True, slots=True)
class _View:
    """The form of an array or a record."""

    kind: type[Memory]
    dtype: np.dtype[Any]
    pointer: Type
    align: int
    writable: bool
    rank: int


@dataclass(eq=False, slots=True)
class _Routine:
    """`captured` arrays belong to the kernel, so each call passes them on."""

    name: str
    result: Any = _UNKNOWN
    captured: list[Any] = field(default_factory=list)


class Routines:
    def __init__(self, recursive: set[CodeType]) -> None:
        self.recursive = recursive
        self._routines: dict[tuple[Any, ...], _Routine] = {}

    def call(self, emit: Emitter, function: FunctionType, arguments: Variables, body: Body) -> Any:
        forms = {name: _form(emit, value) for name, value in sorted(arguments.items())}
        key = (function, *forms.values())
        if key not in self._routines:
            self._routines[key] = _Routine(f"{function.__name__.strip('<>')}.{len(self._routines)}")
            self._define(emit, self._routines[key], forms, body)
        routine = self._routines[key]
        if routine.result is _UNKNOWN:
            raise NoResultYet
        values = (*(arguments[name] for name in forms), *map(emit.captures.adopt, routine.captured))
        passed = list(_flatten(emit, _form(emit, values), values))
        results = iter(emit.builder.call(routine.name, passed, _types(routine.result)))
        return _build(routine.result, lambda type: next(results))

    def _define(self, outer: Emitter, routine: _Routine, forms: dict[str, Any], body: Body) -> None:
        """Translate until the result that recursive calls are taken to give is the one that the function gives."""
        known = len(self._routines)
        try:
            for _ in range(MAX_ATTEMPTS):
                if self._attempt(outer, routine, forms, body):
                    return
                self._forget(outer, known)
            raise outer.error("the result of this recursive function never settles on one type")
        except BaseException:
            self._forget(outer, known - 1)
            raise

    def _forget(self, emit: Emitter, kept: int) -> None:
        while len(self._routines) > kept:
            emit.module.functions.pop(self._routines.popitem()[1].name, None)

    def _attempt(self, outer: Emitter, routine: _Routine, forms: dict[str, Any], body: Body) -> bool:
        emit = Emitter(outer.module, routine.name, outer.dialect, outer.library)
        emit.routines, emit.frames, emit.parameters = self, outer.frames.copy(), Parameters(emit)
        emit.captures = Captures(emit, outer.captures.foreign, outer.captures.recorded)
        emit.function.location = emit.builder.location = outer.builder.location

        def parameter(type: Type) -> Value:
            emit.function.params.append(param := Param(type))
            return param

        variables = {name: _build(form, parameter) for name, form in forms.items()}
        for array in routine.captured:
            emit.captures.assume(array, _build(_form(outer, outer.captures.adopt(array)), parameter))
        try:
            result = body(emit, variables)
        except NoResultYet:
            if routine.result is not _UNKNOWN:
                raise
            # Each `return` has a recursive call in it. A bool is a guess that any number can widen.
            routine.result = BOOL
            return False
        routine.captured += emit.parameters.arguments
        before, routine.result = routine.result, _joined(emit, routine.result, result)
        if before != routine.result or emit.parameters.arguments:
            return False
        values = list(_flatten(emit, routine.result, result)) if emit.has_returned else []
        emit.function.returns = tuple(_types(routine.result))
        emit.op(ops.RETURN if emit.has_returned else ops.UNREACHABLE, *values)
        if not _can_end(emit.finish()):
            raise outer.error("this function calls itself on every path, so it would never end")
        return True


def _can_end(function: Function) -> bool:
    waiting, seen = [function.blocks[0]], set()
    while waiting:
        block = waiting.pop()
        if block in seen or any(i.op is ops.CALL and i.attrs["callee"] == function.name for i in block.instrs):
            continue
        if not block.successors:
            return True
        seen.add(block)
        waiting += block.successors
    return False


def _joined(emit: Emitter, before: Any, result: Any) -> Any:
    if isinstance(result, Conflict):
        raise emit.error(f"the result of this recursive function is {result.reason}", result.hint)
    if not emit.has_returned:
        return constant_type(None) if before is _UNKNOWN else before
    return _form(emit, result) if before is _UNKNOWN else _join(emit, before, _form(emit, result))


def _join(emit: Emitter, first: Any, second: Any) -> Any:
    if isinstance(first, tuple) and isinstance(second, tuple) and len(first) == len(second):
        return like(first, [_join(emit, *pair) for pair in zip(first, second, strict=True)])
    both_numbers = isinstance(first, NumberType) and isinstance(second, NumberType)
    joined = emit.dialect.promotion.common(first, second) if both_numbers else first if first == second else None
    if joined is None:
        raise emit.error("the result of this recursive function never settles on one type")
    return joined


def _form(emit: Emitter, value: Any) -> Any:
    """What all calls that share an IR function have in common."""
    if (number := type_of(value)) is not None:
        return number
    if isinstance(value, tuple):
        return like(value, [_form(emit, item) for item in value])
    if isinstance(value, Memory):
        rank = len(value.shape) if isinstance(value, Array) else 0
        return _View(type(value), value.dtype, value.address.type, value.align, value.writable, rank)
    if not isinstance(value, Symbolic):
        with contextlib.suppress(TypeError):
            return constant_type(value)
    raise emit.error(f"a recursive function cannot take or return {describe(value)}")


def _build(form: Any, part: Callable[[Type], Value]) -> Any:
    if isinstance(form, NumberType):
        return Scalar(form, *[part(form.held) for _ in range(2 if form.kind == "c" else 1)])
    if isinstance(form, tuple):
        return like(form, [_build(item, part) for item in form])
    if isinstance(form, ConstantType):
        return form.value
    view = form.kind(form.dtype, part(form.pointer), form.align, form.writable)
    if isinstance(view, Array):
        view.shape, view.strides = (tuple(part(I64) for _ in range(form.rank)) for _ in range(2))
    return view


def _types(form: Any) -> Sequence[Type]:
    types: list[Type] = []

    def note(type: Type) -> Value:
        types.append(type)
        return Param(type)

    _build(form, note)
    return types


def _flatten(emit: Emitter, form: Any, value: Any) -> Iterator[Value]:
    if isinstance(form, NumberType):
        yield from convert(emit, value, form).parts
    elif isinstance(form, tuple):
        for pair in zip(form, value, strict=True):
            yield from _flatten(emit, *pair)
    elif isinstance(value, Memory):
        yield value.address
        yield from value.shape + value.strides if isinstance(value, Array) else ()
