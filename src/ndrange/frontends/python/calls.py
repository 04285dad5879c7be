"""Calls. A function that the dialect knows goes to its handler, and any other Python function is inlined."""

from __future__ import annotations

import ast
import functools
import inspect
import sys
from collections import Counter
from collections.abc import Hashable, Sequence
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from ndrange.errors import CompileError
from ndrange.frontends.python import statements
from ndrange.frontends.python.conversion import from_bfloat16, to_bfloat16
from ndrange.frontends.python.dialect import Handler
from ndrange.frontends.python.emitter import Emitter, NoResultYet
from ndrange.frontends.python.frame import RESULT, Frame
from ndrange.frontends.python.liveness import FunctionNode
from ndrange.frontends.python.merging import Variables
from ndrange.frontends.python.source import definition_of
from ndrange.frontends.python.values import Closure, Conflict, Keywords, Method, Symbolic, describe, is_static, known

MAX_DEPTH = 48
MAX_CALLS = 50_000

_PURE = (np.dtype, np.finfo, np.iinfo, np.result_type, np.promote_types, np.issubdtype, str, format, float.fromhex)
_ADVICE = {
    "empty": "use nd.private_array or nd.local_array",
    "zeros": "use nd.private_array or nd.local_array, and fill it with `a[:] = 0`",
    **dict.fromkeys(("sum", "prod", "mean", "min", "max", "dot", "norm"), "write a loop over the elements"),
    "array": "use a tuple, or make the array outside the kernel",
}


class NeverEnds(Exception):
    """Inlining `code` would go on for ever, so it must be called."""

    def __init__(self, code: CodeType) -> None:
        self.code = code


def call(emit: Emitter, callee: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if isinstance(callee, Method):
        return call(emit, callee.function, (callee.receiver, *args), kwargs)
    if isinstance(callee, Closure):
        frame = callee.frame
        with emit.using(frame.dialect):
            variables = _bind(emit, callee.node, args, kwargs, callee.defaults, callee.keyword_defaults)
            return inline(Frame(emit, frame.function, frame.source, callee.node, callee), variables)
    if isinstance(callee, Symbolic) or not callable(callee):
        raise emit.error(f"cannot call {describe(callee)}")
    if isinstance(callee, Hashable) and (handler := emit.dialect.handlers.get(callee)) is not None:
        return _handle(emit, callee, handler, args, kwargs)
    if (handler := emit.dialect.handlers.get(type(callee).__call__)) is not None:
        return handler(emit, callee, *args, **kwargs)
    if isinstance(callee, FunctionType) and not _is_foreign(callee):
        return _call_function(emit, callee, args, kwargs)
    return _call_object(emit, callee, args, kwargs)


def _handle(emit: Emitter, callee: Any, handler: Handler, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    try:
        return handler(emit, *args, **kwargs)
    except TypeError:
        try:
            inspect.signature(handler).bind(emit, *args, **kwargs)
        except TypeError as error:
            raise emit.error(f"cannot call `{callee.__name__}` this way: {error}") from None
        raise


def _is_foreign(callee: Any) -> bool:
    """Whether it belongs to NumPy or the standard library, whose insides are not kernel code."""
    package = (getattr(callee, "__module__", None) or "").partition(".")[0]
    file = getattr(getattr(callee, "__code__", None), "co_filename", "")
    return package == "numpy" or (package in sys.stdlib_module_names and file.startswith(("<frozen", sys.base_prefix)))


def _call_function(emit: Emitter, function: FunctionType, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    source, node = definition_of(function)
    emit.captures.watch(function)
    is_library = function.__globals__.get("__name__", "").startswith("ndrange.library.")
    with emit.using(emit.library if is_library else emit.dialect):
        defaults = emit.captures.adopt(function.__defaults__ or ())
        keyword_defaults = {name: emit.captures.adopt(value) for name, value in (function.__kwdefaults__ or {}).items()}
        variables = _bind(emit, node, args, kwargs, defaults, keyword_defaults)

        def body(emit: Emitter, variables: Variables) -> Any:
            return inline(Frame(emit, function, source, node, None), variables)

        if emit.routines is not None and function.__code__ in emit.routines.recursive:
            return emit.routines.call(emit, function, variables, body)
        return body(emit, variables)


def _call_object(emit: Emitter, callee: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    adopt = emit.captures.adopt
    if isinstance(callee, functools.partial):
        keywords = {name: adopt(value) for name, value in callee.keywords.items()}
        return call(emit, callee.func, (*adopt(callee.args), *args), keywords | kwargs)
    if isinstance(callee, type) and issubclass(callee, tuple) and hasattr(callee, "_fields"):
        return _evaluate(emit, callee, args, kwargs)
    if isinstance(callee, type) and issubclass(callee, np.generic) and callee.__name__ == "bfloat16" and len(args) == 1:
        return from_bfloat16(emit, to_bfloat16(emit, args[0]))
    values, keywords = known(tuple(args)), {name: known(value) for name, value in kwargs.items()}
    if (emit.dialect.trusted or _is_pure(callee)) and is_static((*values, *keywords.values())):
        return adopt(_evaluate(emit, callee, values, keywords))
    if isinstance(callee, MethodType) and not _is_foreign(callee.__func__):
        return call(emit, callee.__func__, (adopt(callee.__self__), *args), kwargs)
    if not isinstance(callee, type) and not _is_foreign(callee):
        # A cached function, another kernel or the like stands for the function that it wraps.
        if hasattr(callee, "__wrapped__"):
            return call(emit, callee.__wrapped__, args, kwargs)
        if isinstance(method := type(callee).__call__, FunctionType):
            return call(emit, method, (callee, *args), kwargs)
    name = getattr(callee, "__name__", type(callee).__name__)
    raise emit.error(
        f"a kernel cannot call `{name}`", _ADVICE.get(name, "call it before the launch, and pass the result")
    )


def _is_pure(callee: Any) -> bool:
    return callee in _PURE or isinstance(getattr(callee, "__self__", None), str | tuple)


def _evaluate(emit: Emitter, callee: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    try:
        return callee(*args, **kwargs)
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise emit.error(f"this call fails: {error}") from None


def _bind(
    emit: Emitter,
    node: FunctionNode,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    defaults: Sequence[Any],
    keyword_defaults: dict[str, Any],
) -> Variables:
    """Match arguments to parameters, as Python does."""
    spec, title = node.args, f"`{node.name}`" if isinstance(node, ast.FunctionDef) else "the lambda"
    positional = [arg.arg for arg in (*spec.posonlyargs, *spec.args)]
    keyword_only = [arg.arg for arg in spec.kwonlyargs]
    variables: Variables = dict(zip(positional, args, strict=False))
    if spec.vararg is not None:
        variables[spec.vararg.arg] = tuple(args[len(positional) :])
    elif len(args) > len(positional):
        raise emit.error(f"too many arguments: {title} takes {len(positional)}, and has {len(args)} here")
    extra = {}
    for name, value in kwargs.items():
        if name not in positional[len(spec.posonlyargs) :] and name not in keyword_only:
            extra[name] = value
        elif name in variables:
            raise emit.error(f"{title} has two values for `{name}`")
        else:
            variables[name] = value
    if spec.kwarg is not None:
        variables[spec.kwarg.arg] = Keywords(extra)
    elif extra:
        raise emit.error(f"{title} has no parameter `{next(iter(extra))}`")
    variables = dict(zip(reversed(positional), reversed(defaults), strict=False)) | keyword_defaults | variables
    if missing := [name for name in (*positional, *keyword_only) if name not in variables]:
        raise emit.error(f"{title} needs an argument for `{missing[0]}`")
    return variables


def inline(frame: Frame, arguments: Variables) -> Any:
    """Translate a function's body in place, as often as its variables' types need, and return its result."""
    emit = frame.emit
    emit.calls_inlined += 1
    emit.past_limit = len(emit.frames) >= MAX_DEPTH or emit.calls_inlined > MAX_CALLS
    if emit.past_limit and emit.routines is not None:
        counts = Counter(each.function.__code__ for each in emit.frames if not (each.closure or each.is_built_in))
        for code, count in counts.items():
            if count > 1 and code not in emit.routines.recursive:
                raise NeverEnds(code)
    if len(emit.frames) >= MAX_DEPTH:
        hint = "to recurse at run time, define the function outside the kernel, and keep its arguments' types the same"
        raise emit.error(f"calls nest more than {MAX_DEPTH} deep", hint)
    if emit.calls_inlined > MAX_CALLS:
        raise emit.error(f"the kernel makes more than {MAX_CALLS} calls once they are inlined")
    start, location = emit.checkpoint(), emit.builder.location
    emit.frames.append(frame)
    try:
        while not _translate_body(frame, arguments):
            emit.roll_back(start)
            frame.reset()
        emit.has_returned = frame.resume(frame.returns, frame.liveness.captured | {RESULT})
        if not emit.has_returned and frame.lacks_result:
            raise NoResultYet
        if not emit.has_returned:
            emit.builder.block = emit.builder.new_block()
        result = frame.variables.pop(RESULT, None)
    finally:
        emit.frames.pop()
        emit.builder.location = location
    return result


def _translate_body(frame: Frame, arguments: Variables) -> bool:
    """Returns whether every variable was read at its final type. If not, an error may not be a real one."""
    try:
        frame.at(frame.definition)
        for name, value in arguments.items():
            frame.write(name, value)
        statements.run(frame, frame.liveness.body)
    except CompileError:
        if not frame.stale or frame.emit.past_limit:
            raise
    frame.variables[RESULT] = None
    frame.returns += frame.leave()
    return not frame.stale


def require_one_type(emit: Emitter, result: Any) -> Any:
    """The result of a call, where it is used."""
    if isinstance(result, Conflict):
        raise emit.error(f"the result is {result.reason}", result.hint)
    return result
