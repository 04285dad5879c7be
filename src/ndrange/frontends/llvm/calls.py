"""Calls: of defined functions, through pointers, of intrinsics, of the language's built-ins, and inline assembly."""

from __future__ import annotations

from ndrange.frontends.llvm.arithmetic import float_attributes
from ndrange.frontends.llvm.dialect import Call, Passed
from ndrange.frontends.llvm.intrinsics import lower_intrinsic
from ndrange.frontends.llvm.scope import FLAGS, Scope, handles, starts_value
from ndrange.frontends.llvm.shapes import Shape, starts_shape
from ndrange.frontends.llvm.tokens import Tokens, UnsupportedConstructError, string_text, symbol_name
from ndrange.ir import Value, ops

_ASSEMBLY_FLAGS = frozenset(("sideeffect", "alignstack", "inteldialect", "unwind"))


def read_result(scope: Scope, tokens: Tokens) -> Shape:
    """Read past linkage, a calling convention and attributes, then the result's shape."""
    while not starts_shape(tokens[-1]):
        tokens.pop()
        tokens.skip_parentheses()
    return scope.shape(tokens)


def read_passed(scope: Scope, tokens: Tokens) -> Passed:
    """Read an argument or a parameter up to its value or name."""
    shape, align, copied = scope.shape(tokens), 1, None
    while not starts_value(tokens[-1]):
        attribute = tokens.pop()
        if attribute == "align":
            align = int(tokens.pop())
        elif attribute == "byval":
            _, copied, _ = tokens.pop(), scope.shape(tokens), tokens.pop()
        else:
            tokens.skip_parentheses()
    return Passed(shape, [], align, copied)


def _read_arguments(scope: Scope, tokens: Tokens) -> list[Passed]:
    arguments = []
    tokens.pop()
    while not tokens.accept(")"):
        argument = read_passed(scope, tokens)
        argument.values.extend(scope.value(tokens, argument.shape))
        arguments.append(argument)
    return arguments


@handles("call", "tail", "notail", "musttail")
def _call(scope: Scope, _: str, tokens: Tokens) -> list[Value]:
    tokens.accept("call")
    fast = "fast" in float_attributes(tokens.take(FLAGS))
    result, builder, module = read_result(scope, tokens), scope.builder, scope.module
    tokens.skip_parentheses()  # the parameters of a variadic function
    if tokens.accept("asm"):
        tokens.take(_ASSEMBLY_FLAGS)
        text, constraints = string_text(tokens.pop()), string_text(tokens.pop())
        return module.dialect.assembly(Call(builder, text, _read_arguments(scope, tokens), result), constraints)
    if tokens[-1][0] != "@":
        target = scope.emit(ops.PTR_TO_INT, *scope.value(tokens, scope.shape(Tokens("ptr"))))
        values = [value for argument in _read_arguments(scope, tokens) for value in argument.values]
        dispatcher = module.dispatcher([value.type for value in values], result.types)
        return builder.call(dispatcher, [target, *values], result.types)
    name = module.follow_aliases(symbol_name(tokens.pop()))
    call = Call(builder, name, _read_arguments(scope, tokens), result, fast)
    is_defined = name in module.listing.definitions
    if not is_defined and (lowered := _lower(scope, call)) is not None:
        return lowered
    results = builder.call(name, call.values, result.types)
    if is_defined:
        module.require(name)
        module.calls.append(builder.block.instrs[-1 - len(results)])
    return results


def _lower(scope: Scope, call: Call) -> list[Value] | None:
    """A program may declare a function that has a built-in's name and other parameters."""
    try:
        lowered = scope.module.dialect.builtin(call)
        if lowered is None and call.name.startswith("llvm."):
            lowered = lower_intrinsic(call)
    except (LookupError, ValueError) as error:
        raise UnsupportedConstructError(f"the built-in `{call.name}` with these arguments") from error
    if lowered is None and (call.name.startswith("llvm.") or call.name.endswith(")")):  # as the library's names do
        raise UnsupportedConstructError(f"the compiler built-in `{call.name}`")
    return lowered
