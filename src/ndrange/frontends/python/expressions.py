"""Expressions, evaluated in Python's order."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from ndrange.frontends.python import (
    attributes,
    calls,
    comprehensions,
    generators,
    indexing,
    memory,
    operators,
    sequences,
    statements,
)
from ndrange.frontends.python.arguments import ABSENT
from ndrange.frontends.python.conversion import convert, static, truth
from ndrange.frontends.python.emitter import Emitter
from ndrange.frontends.python.frame import RESULT, Frame
from ndrange.frontends.python.liveness import FunctionNode
from ndrange.frontends.python.merging import Path
from ndrange.frontends.python.promotion import BOOL
from ndrange.frontends.python.values import (
    Closure,
    Conflict,
    Keywords,
    Memory,
    Pointer,
    Range,
    Scalar,
    Symbolic,
    Text,
    describe,
    is_static,
    known,
    type_of,
)
from ndrange.ir import FALSE, TRUE, Block, Const, Value, ops

MAX_SPECULATED = 8  # instructions in an arm of a conditional expression that is computed without a branch

_COMPARISONS = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_UNARY = {ast.USub: "-", ast.UAdd: "+", ast.Invert: "~"}


def evaluate(frame: Frame, node: ast.expr) -> Any:
    handler = _EXPRESSIONS.get(type(node))
    if handler is None:
        frame.at(node)
        hint = "use a tuple, or define it outside the kernel" if isinstance(node, ast.Dict | ast.DictComp) else ""
        raise frame.emit.error("a kernel cannot use this kind of expression", hint)
    return handler(frame, node)


def condition(frame: Frame, node: ast.expr) -> Value:
    """`bool(node)` as an `i1`. The operands of `and` and `or` need no common type here."""
    if isinstance(node, ast.BoolOp):
        operands = [functools.partial(as_bool, frame, operand) for operand in node.values]
        value = _short_circuit(frame, node, operands, isinstance(node.op, ast.And))
    else:
        value = evaluate(frame, node)
    frame.at(node)
    return truth(frame.emit, value)


def as_bool(frame: Frame, node: ast.expr) -> Scalar:
    return Scalar(BOOL, condition(frame, node))


def text_of(node: ast.expr) -> str:
    return node.id if isinstance(node, ast.Name) else ast.unparse(node)


def _name(frame: Frame, node: ast.Name) -> Any:
    frame.at(node)
    return frame.dialect.read(frame.emit, frame.read(node.id))


def _walrus(frame: Frame, node: ast.NamedExpr) -> Any:
    statements.assign(frame, node.target, evaluate(frame, node.value))
    return frame.read(node.target.id)


def _items(frame: Frame, nodes: Sequence[ast.expr]) -> tuple[Any, ...]:
    items: list[Any] = []
    for node in nodes:
        if isinstance(node, ast.Starred):
            items += sequences.unpack(frame.emit, evaluate(frame, node.value))
        else:
            items.append(evaluate(frame, node))
    return tuple(items)


def _binary(frame: Frame, node: ast.BinOp) -> Any:
    # A long sum is a deep tree that leans left, so walk down it without recursion.
    chain = [node]
    while isinstance(chain[-1].left, ast.BinOp):
        chain.append(chain[-1].left)
    value = evaluate(frame, chain[-1].left)
    for link in reversed(chain):
        right = evaluate(frame, link.right)
        frame.at(link)
        value = binary(frame.emit, operators.BINARY[type(link.op)].symbol, value, right)
    return value


def binary(emit: Emitter, symbol: str, left: Any, right: Any) -> Any:
    """An operator on numbers, tuples, strings or pointers."""
    if isinstance(left, Pointer) and symbol in "+-":
        moved = indexing.advance(emit, left, right if symbol == "+" else operators.binary(emit, "-", 0, right))
        return Pointer(moved.dtype, moved.address, moved.align, moved.writable, moved.birth)
    for kind in (tuple, str):
        if symbol == "+" and isinstance(left, kind) and isinstance(right, kind):
            return left + right  # type: ignore[operator]
        if symbol == "*" and isinstance(left, kind) != isinstance(right, kind):
            items, count = (left, right) if isinstance(left, kind) else (right, left)
            count = static(emit, count, "the number of repeats")
            if not hasattr(count, "__index__") or count * len(items) > sequences.MAX_UNROLLED:
                raise emit.error(f"cannot repeat {describe(items)} {count} times", "use nd.private_array")
            return items * int(count)
    if symbol in emit.dialect.operators and type_of(left) and type_of(right):
        return emit.dialect.operators[symbol](emit, left, right)
    return operators.binary(emit, symbol, left, right)


def unary(emit: Emitter, symbol: str, operand: Any) -> Any:
    if (handler := emit.dialect.operators.get(f"unary {symbol}")) is not None:
        return handler(emit, operand)
    return operators.unary(emit, symbol, operand)


def _unary(frame: Frame, node: ast.UnaryOp) -> Any:
    if isinstance(node.op, ast.Not):
        return _boolean(frame.emit.negate(condition(frame, node.operand)))
    operand = evaluate(frame, node.operand)
    frame.at(node)
    return unary(frame.emit, _UNARY[type(node.op)], operand)


def _boolean(value: Value) -> Any:
    return bool(value.bits) if isinstance(value, Const) else Scalar(BOOL, value)


def _compare(frame: Frame, node: ast.Compare) -> Any:
    operands = [evaluate(frame, node.left)]

    def link(operator: ast.cmpop, right: ast.expr) -> Any:
        is_set = isinstance(operator, ast.In | ast.NotIn) and isinstance(right, ast.Set)
        operands.append(_items(frame, getattr(right, "elts", ())) if is_set else evaluate(frame, right))
        frame.at(node)
        return _relate(frame.emit, operator, *operands[-2:])

    # Each link is evaluated inside the one before, where its left operand is available.
    links = [functools.partial(link, *pair) for pair in zip(node.ops, node.comparators, strict=True)]
    return _short_circuit(frame, node, links, True)


def _relate(emit: Emitter, operator: ast.cmpop, left: Any, right: Any) -> Any:
    if isinstance(operator, ast.Is | ast.IsNot):
        if all(isinstance(side, Symbolic | tuple) or type_of(side) for side in (left, right)):
            if not all(isinstance(side, bool) for side in known((left, right))):
                raise emit.error(f"`is` cannot compare {describe(left)} and {describe(right)}", "use `==`")
            left, right = known((left, right))
        return (left is right) == isinstance(operator, ast.Is)
    if isinstance(operator, ast.In | ast.NotIn):
        found = _contains(emit, right, left)
        return _boolean(found if isinstance(operator, ast.In) else emit.negate(found))
    return compare(emit, _COMPARISONS[type(operator)], left, right)


def compare(emit: Emitter, symbol: str, left: Any, right: Any) -> Any:
    if type_of(left) and type_of(right):
        return operators.compare(emit, symbol, left, right)
    if isinstance(left, tuple) and isinstance(right, tuple):
        return _boolean(_compare_tuples(emit, symbol, left, right))
    for one, other in ((left, right), (right, left)):
        if symbol in ("==", "!=") and isinstance(one, str | None) and isinstance(other, Scalar | tuple):
            return symbol == "!="
    if is_static((left, right)) and not any(isinstance(side, dict | set) for side in (left, right)):
        try:
            return bool(operators.COMPARISONS[symbol](left, right))
        except TypeError:
            pass
    raise emit.error(f"cannot compare {describe(left)} and {describe(right)}")


def _compare_tuples(emit: Emitter, symbol: str, left: tuple[Any, ...], right: tuple[Any, ...]) -> Value:
    """The first pair that differs decides, and failing that the lengths."""
    result: Value = TRUE if operators.COMPARISONS[symbol](len(left), len(right)) else FALSE
    if symbol in ("==", "!=") and len(left) != len(right):
        return result
    for pair in reversed(list(zip(left, right, strict=False))):
        same, verdict = (truth(emit, compare(emit, test, *pair)) for test in ("==", symbol))
        result = emit.op(ops.SELECT, same, result, verdict)
    return result


def _contains(emit: Emitter, container: Any, item: Any) -> Value:
    if isinstance(container, str) and isinstance(item, str):
        return TRUE if item in container else FALSE
    if isinstance(container, dict):
        return FALSE if emit.captures.entry(container, static(emit, item, "a key")) is ABSENT else TRUE
    if isinstance(container, Range) and known(container.step) == 1 and (type := type_of(item)) and type.is_integer:
        tests = compare(emit, "<=", container.start, item), compare(emit, "<", item, container.stop)
        return emit.all_of([truth(emit, test) for test in tests])
    items = sequences.unpack(emit, container)
    return emit.negate(emit.all_of([truth(emit, compare(emit, "!=", item, other)) for other in items]))


def _and_or(frame: Frame, node: ast.BoolOp) -> Any:
    operands = [functools.partial(evaluate, frame, operand) for operand in node.values]
    return _short_circuit(frame, node, operands, isinstance(node.op, ast.And))


def _short_circuit(frame: Frame, node: ast.expr, operands: Sequence[Callable[[], Any]], is_and: bool) -> Any:
    first = operands[0]()
    if len(operands) == 1:
        return first
    frame.at(node)
    test, type = truth(frame.emit, first), type_of(first)
    if type is not None and type.kind == "b" and not isinstance(test, Const):
        first = Scalar(type, FALSE if is_and else TRUE)
    arms = (lambda: _short_circuit(frame, node, operands[1:], is_and)), (lambda: first)
    return _choose(frame, node, test, *(arms if is_and else arms[::-1]))


def _conditional(frame: Frame, node: ast.IfExp) -> Any:
    test = condition(frame, node.test)
    return _choose(frame, node, test, lambda: evaluate(frame, node.body), lambda: evaluate(frame, node.orelse))


def _choose(frame: Frame, node: ast.expr, test: Value, *arms: Callable[[], Any]) -> Any:
    if isinstance(test, Const):
        return arms[0]() if test.bits else arms[1]()
    emit, before, paths = frame.emit, frame.path(), []
    starts = emit.fork(test)
    for block, arm in zip(starts, arms, strict=True):
        frame.resume([Path(block, before.variables)])
        value = arm()
        paths.append(Path(emit.builder.block, frame.variables | {RESULT: value}))
    frame.at(node)
    values = [path.variables[RESULT] for path in paths]
    first, second = map(type_of, values)
    type = first and second and emit.dialect.promotion.common(first, second)
    if type and all(_is_cheap(path, start, before) for path, start in zip(paths, starts, strict=True)):
        before.block.instrs[-1:] = starts[0].instrs + starts[1].instrs
        frame.resume([before])
        pairs = zip(*(convert(emit, value, type).parts for value in values), strict=True)
        return Scalar(type, *(_select(emit, test, *pair) for pair in pairs))
    frame.resume(paths)
    result = frame.variables.pop(RESULT)
    if isinstance(result, Conflict):
        raise emit.error(f"this is {result.reason}", result.hint)
    return result


def _is_cheap(path: Path, start: Block, before: Path) -> bool:
    """Whether an arm is a few instructions that cannot fault, and assigns nothing."""
    if path.block is not start or len(start.instrs) > MAX_SPECULATED or not all(i.op.pure for i in start.instrs):
        return False
    return all(name == RESULT or value is before.variables.get(name) for name, value in path.variables.items())


def _select(emit: Emitter, test: Value, if_true: Value, if_false: Value) -> Value:
    if if_false == FALSE:
        return emit.all_of((test, if_true))
    return emit.op(ops.OR, test, if_false) if if_true == TRUE else emit.op(ops.SELECT, test, if_true, if_false)


def _attribute(frame: Frame, node: ast.Attribute) -> Any:
    value = evaluate(frame, node.value)
    frame.at(node)
    return frame.dialect.read(frame.emit, attributes.attribute(frame.emit, value, node.attr))


def index(frame: Frame, node: ast.expr) -> Any:
    """What stands between square brackets."""
    if isinstance(node, ast.Slice):
        return slice(*(part and evaluate(frame, part) for part in (node.lower, node.upper, node.step)))
    if isinstance(node, ast.Tuple) and not any(isinstance(element, ast.Starred) for element in node.elts):
        return tuple(index(frame, element) for element in node.elts)
    return indexing.mark_literals(node, evaluate(frame, node))


def _subscript(frame: Frame, node: ast.Subscript) -> Any:
    emit, base = frame.emit, evaluate(frame, node.value)
    key = (index if isinstance(base, Memory | tuple) or isinstance(node.slice, ast.Slice) else evaluate)(
        frame, node.slice
    )
    frame.at(node)
    if isinstance(base, Memory):
        return memory.load(emit, indexing.locate(emit, base, key, text_of(node.value)))
    if isinstance(base, tuple):
        return indexing.tuple_item(emit, base, key, text_of(node.value))
    if isinstance(base, str):
        return "".join(indexing.tuple_item(emit, tuple(base), key, text_of(node.value)))
    if not isinstance(base, dict | np.dtype | MappingProxyType):
        raise emit.error(f"cannot index {describe(base)}")
    key = static(emit, key, "a key")
    if isinstance(base, dict):
        value = emit.captures.entry(base, key)
    else:
        value = base[key] if key in (base.names or () if isinstance(base, np.dtype) else base) else ABSENT
    if value is ABSENT:
        raise emit.error(f"`{text_of(node.value)}` has no key {key!r}")
    return value


def call(frame: Frame, node: ast.Call) -> Any:
    """The result, which is a `Conflict` if the function returns different types."""
    callee = evaluate(frame, node.func)
    if not frame.dialect.trusted and (loop := generators.as_loop(callee, node)) is not None:
        frame.at(node)
        return apply(frame.emit, closure(frame, loop))
    args, kwargs = _items(frame, node.args), dict[str, Any]()
    for keyword in node.keywords:
        value = evaluate(frame, keyword.value)
        if keyword.arg is None and not isinstance(value, Keywords):
            raise frame.emit.error("`**` can only pass on the function's own `**kwargs`")
        kwargs |= value.items if keyword.arg is None else {keyword.arg: value}
    frame.at(node)
    return calls.call(frame.emit, callee, args, kwargs)


def apply(emit: Emitter, function: Any, *args: Any) -> Any:
    return calls.require_one_type(emit, calls.call(emit, function, args, {}))


def closure(frame: Frame, node: FunctionNode) -> Closure:
    pairs = zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)
    defaults = _items(frame, node.args.defaults)
    keyword_defaults = {arg.arg: evaluate(frame, default) for arg, default in pairs if default is not None}
    return Closure(node, frame, frame.temporaries, defaults, keyword_defaults)


def _f_string(frame: Frame, node: ast.JoinedStr) -> Any:
    pieces: list[str | tuple[Any, str]] = []
    for part in node.values:
        if not isinstance(part, ast.FormattedValue):
            pieces.append(evaluate(frame, part))
            continue
        value = known(evaluate(frame, part.value))
        spec = static(frame.emit, evaluate(frame, part.format_spec), "a format") if part.format_spec else ""
        frame.at(node)
        if part.conversion == ord("r") and isinstance(value, str):
            value = repr(value)
        pieces.append(apply(frame.emit, format, value, spec) if is_static(value) else (value, spec))
    return "".join(map(str, pieces)) if all(isinstance(piece, str) for piece in pieces) else Text(pieces)


_EXPRESSIONS: dict[type[ast.AST], Callable[[Frame, Any], Any]] = {
    ast.Constant: lambda frame, node: frame.dialect.read(frame.emit, node.value),
    ast.Name: _name,
    ast.NamedExpr: _walrus,
    ast.Tuple: lambda frame, node: _items(frame, node.elts),
    ast.List: lambda frame, node: _items(frame, node.elts),
    ast.BinOp: _binary,
    ast.UnaryOp: _unary,
    ast.Compare: _compare,
    ast.BoolOp: _and_or,
    ast.IfExp: _conditional,
    ast.Attribute: _attribute,
    ast.Subscript: _subscript,
    ast.Call: lambda frame, node: calls.require_one_type(frame.emit, call(frame, node)),
    ast.Lambda: closure,
    ast.GeneratorExp: lambda frame, node: comprehensions.generator(frame, node),
    ast.ListComp: lambda frame, node: comprehensions.unroll(frame, node),
    ast.JoinedStr: _f_string,
}
