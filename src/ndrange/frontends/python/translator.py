"""Translates a whole kernel, or a function of the library or the runtime."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from ndrange.errors import InternalError
from ndrange.frontends.python import calls
from ndrange.frontends.python.arguments import ArgumentType, ForeignArrays, Options, Translation
from ndrange.frontends.python.captures import Captures
from ndrange.frontends.python.conversion import convert, number
from ndrange.frontends.python.dialect import Dialect
from ndrange.frontends.python.emitter import Emitter
from ndrange.frontends.python.frame import Frame
from ndrange.frontends.python.functions import HANDLERS
from ndrange.frontends.python.liveness import parameter_names
from ndrange.frontends.python.parameters import Parameters
from ndrange.frontends.python.promotion import Promotion, number_type
from ndrange.frontends.python.recursion import Routines
from ndrange.frontends.python.source import definition_of
from ndrange.frontends.python.values import Memory, Pointer, Scalar
from ndrange.ir import I1, POINTER, Function, Location, Module, Param, Signature, Type, Value, compile_error, ops
from ndrange.ir.types import SPACES

PYTHON = Dialect(Promotion(), HANDLERS, ("contract",))
LIBRARY = Dialect(Promotion(), HANDLERS, (), one_type=False, check_bounds=False, trusted=True)

_TYPE = re.compile(rf"(?:({'|'.join(SPACES)})\*)?([biufc]\d+)(?:x(\d+))?")


def translate_kernel(
    function: Callable[..., Any],
    types: Sequence[ArgumentType],
    arguments: Sequence[Any],
    local_size: tuple[int, int, int],
    options: Options,
    foreign: ForeignArrays | None,
    dialect: Dialect,
) -> Translation:
    if not isinstance(function, FunctionType):
        raise TypeError(f"a kernel must be a Python function, not a `{type(function).__name__}`")
    licence = dialect.float_attributes + ("fast",) * options.fast_math
    dialect = replace(dialect, check_bounds=options.check_bounds, float_attributes=licence)
    recursive: set[CodeType] = set()
    while True:
        emit = Emitter(Module(), function.__name__.strip("<>"), dialect, LIBRARY)
        emit.captures, emit.routines = Captures(emit, foreign), Routines(recursive)
        emit.parameters = Parameters(emit, arguments, local_size, options.sub_group_size)
        try:
            _translate_body(emit, function, types)
        except calls.NeverEnds as found:
            recursive.add(found.code)
        else:
            return _finish_kernel(emit, len(arguments))


def _translate_body(emit: Emitter, function: FunctionType, types: Sequence[ArgumentType]) -> None:
    source, node = definition_of(function)
    emit.function.location = emit.builder.location = Location(source.name, node.lineno)
    emit.function.signature = Signature()
    variables = emit.dialect.receive(emit, emit.parameters.add_arguments(parameter_names(node), types))
    try:
        calls.inline(Frame(emit, function, source, node, None), variables)
    except RecursionError:
        raise compile_error(emit.function.location, "the kernel nests too deeply", "split it into statements") from None
    emit.op(ops.RETURN)


def _finish_kernel(emit: Emitter, argument_count: int) -> Translation:
    kernel, parameters = emit.finish(), emit.parameters
    kernel.substitute(parameters.replacements())
    kernel.signature = Signature(sub_group_size=parameters.sub_group_size)
    return Translation(
        emit.module,
        kernel.name,
        tuple(parameters.slots.values()),
        tuple(emit.captures.recorded.values()),
        tuple(parameters.arguments[argument_count:]),
        tuple(parameters.captured_types),
        tuple((parameters.slots[param], number) for param, number in parameters.baked.items()),
        parameters.local_size if parameters.uses_local_size else None,
    )


def translate_function(
    module: Module, function: Callable[..., Any], types: Sequence[str], name: str, returns: Sequence[Type] | None
) -> Function:
    emit = Emitter(module, name, LIBRARY, LIBRARY)
    emit.captures, emit.parameters = Captures(emit), Parameters(emit)
    arguments = [_parameter(emit, type) for type in types]
    results = list(_flatten(calls.require_one_type(emit, calls.call(emit, function, arguments, {}))))
    expected = returns if returns is not None and len(returns) == len(results) else [None] * len(results)
    values = [part for pair in zip(results, expected, strict=True) for part in _returned(emit, *pair)]
    emit.function.returns = tuple(value.type for value in values)
    if returns is not None and emit.function.returns != tuple(returns):
        raise InternalError(f"`{name}` returns {emit.function.returns}, but its caller expects {tuple(returns)}")
    emit.op(ops.RETURN, *values)
    return emit.finish()


def _parameter(emit: Emitter, text: str) -> Any:
    if text.startswith("="):
        return ast.literal_eval(text[1:])
    if (match := _TYPE.fullmatch(text)) is None:
        raise InternalError(f"`{text}` is not a type")
    space, code, lanes = match.groups()
    dtype, params = np.dtype(code), emit.function.params
    if space is not None:
        params.append(Param(POINTER[space]))  # type: ignore[index]
        return Pointer(np.dtype((dtype, (int(lanes),))) if lanes else dtype, params[-1], dtype.itemsize)
    type = number_type(dtype)
    scalars = [Scalar(type, Param(type.held)) for _ in range(int(lanes or 1))]
    params.extend(scalar.value for scalar in scalars)  # type: ignore[misc]
    return tuple(scalars) if lanes else scalars[0]


def _flatten(result: Any) -> Iterator[Any]:
    if isinstance(result, tuple):
        for item in result:
            yield from _flatten(item)
    elif result is not None:
        yield result


def _returned(emit: Emitter, result: Any, expected: Type | None) -> Sequence[Value]:
    """A weak or widened number takes the type that the caller expects, or else its dtype."""
    if isinstance(result, Memory):
        return [result.address]
    type = number(emit, result)
    if (type.weak or type.wide) and expected is not None and expected.kind != "pointer":
        code = "b1" if expected is I1 else f"{expected.kind[0]}{expected.size}"
        return convert(emit, result, number_type(np.dtype(code))).parts
    return convert(emit, result, number_type(type.dtype)).parts
