"""Statements other than loops."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from typing import Any

from ndrange.frontends.python import attributes, expressions, indexing, loops, memory, sequences
from ndrange.frontends.python.emitter import NoResultYet
from ndrange.frontends.python.frame import RESULT, Frame
from ndrange.frontends.python.merging import Path
from ndrange.frontends.python.operators import BINARY
from ndrange.frontends.python.values import UNBOUND, Array, Memory, OneShot, Record, describe
from ndrange.ir import FALSE, Const, ops

_UNSUPPORTED: dict[type[ast.AST], tuple[str, str]] = {
    ast.Try: ("`try`", "test for the problem with `if`"),
    ast.With: ("`with`", ""),
    ast.Match: ("`match`", "use `if` and `elif`"),
    ast.Delete: ("`del`", ""),
    ast.ClassDef: ("a class definition", "use a tuple or a structured dtype"),
    ast.Import: ("`import`", "import it outside the kernel"),
    ast.ImportFrom: ("`import`", "import it outside the kernel"),
    ast.Global: ("`global`", "a global can be read without it; write results to an array"),
    ast.Nonlocal: ("`nonlocal`", "return the new value, or keep it in an nd.private_array"),
}


def run(frame: Frame, body: Sequence[ast.stmt]) -> None:
    for node in body:
        if not frame.reachable:
            return
        frame.at(node)
        handler = _STATEMENTS.get(type(node))
        if handler is None:
            name, hint = _UNSUPPORTED.get(type(node), ("this statement", ""))
            raise frame.emit.error(f"a kernel cannot use {name}", hint)
        try:
            handler(frame, node)
        except NoResultYet:
            frame.reachable, frame.lacks_result = False, True


def branch(frame: Frame, test: ast.expr) -> tuple[list[Path], list[Path]]:
    """Evaluate a condition, and return the paths on which it is true and those on which it is false."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return branch(frame, test.operand)[::-1]
    if isinstance(test, ast.BoolOp):
        is_and, decided, going_on = isinstance(test.op, ast.And), [], frame.leave()
        for operand in test.values:
            if frame.resume(going_on):
                if_true, if_false = branch(frame, operand)
                going_on = if_true if is_and else if_false
                decided += if_false if is_and else if_true
        return (going_on, decided) if is_and else (decided, going_on)
    condition = expressions.condition(frame, test)
    if isinstance(condition, Const):
        return (frame.leave(), []) if condition.bits else ([], frame.leave())
    true_block, false_block = frame.emit.fork(condition)
    (path,) = frame.leave()
    return [Path(true_block, path.variables)], [Path(false_block, path.variables)]


def _if(frame: Frame, node: ast.If) -> None:
    ends, live = [], frame.liveness.after[node]
    while True:
        if_true, if_false = branch(frame, node.test)
        if frame.resume(if_true):
            run(frame, node.body)
            ends += frame.leave()
        # A long chain of `elif` must not exhaust Python's stack.
        if frame.resume(if_false) and len(node.orelse) == 1 and isinstance(node.orelse[0], ast.If):
            node = node.orelse[0]
        else:
            break
    run(frame, node.orelse)
    ends += frame.leave()
    frame.at(node.test)
    frame.resume(ends, live)


def assign(frame: Frame, target: ast.expr, value: Any, bind: Callable[[str, Any], None] | None = None) -> None:
    """`target = value`. Names go to `bind`, or else to the frame's variables."""
    frame.at(target)
    if isinstance(target, ast.Name):
        (bind or frame.write)(target.id, value)
    elif isinstance(target, ast.Tuple | ast.List):
        for element, item in zip(target.elts, _unpack(frame, target.elts, value), strict=True):
            assign(frame, element.value if isinstance(element, ast.Starred) else element, item, bind)
    else:
        memory.store(frame.emit, _place(frame, target), value)


def _unpack(frame: Frame, targets: list[ast.expr], value: Any) -> tuple[Any, ...]:
    star = next((index for index, target in enumerate(targets) if isinstance(target, ast.Starred)), None)
    items = sequences.unpack(frame.emit, value, len(targets) if star is None else None)
    if len(items) < len(targets) - (star is not None) or (star is None and len(items) > len(targets)):
        raise frame.emit.error(f"cannot unpack {len(items)} values into {len(targets)} targets")
    if star is None:
        return items
    end = len(items) - (len(targets) - star - 1)
    return (*items[:star], items[star:end], *items[end:])


def _place(frame: Frame, target: ast.expr) -> Memory:
    """The memory that a subscript or an attribute names."""
    assert isinstance(target, ast.Subscript | ast.Attribute)
    emit, base, name = frame.emit, expressions.evaluate(frame, target.value), expressions.text_of(target.value)
    key = expressions.index(frame, target.slice) if isinstance(target, ast.Subscript) else target.attr
    frame.at(target)
    if not isinstance(base, Memory) or (isinstance(target, ast.Attribute) and not attributes.has_field(base, key)):
        if isinstance(base, Record):
            memory.field(emit, base, key)
        hint = "use nd.private_array for items that change" if isinstance(base, tuple) else ""
        raise emit.error(f"cannot assign to part of {describe(base)}", hint)
    memory.require_writable(emit, base, name)
    return indexing.locate(emit, base, key, name)


def _assign(frame: Frame, node: ast.Assign | ast.AnnAssign) -> None:
    if node.value is not None:
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        frame.assigning = targets[0].id if isinstance(targets[0], ast.Name) else ""
        value = expressions.evaluate(frame, node.value)
        frame.assigning = ""
        if isinstance(value, OneShot) and len(targets) > 1:
            raise frame.emit.error("an iterator cannot have several names", "wrap it in `tuple()`")
        for target in targets:
            assign(frame, target, value)


def _update(frame: Frame, node: ast.AugAssign) -> None:
    emit, target = frame.emit, node.target
    if isinstance(target, ast.Name) and frame.variables.get(target.id, UNBOUND) is UNBOUND:
        raise emit.error(f"`{target.id}` is used before it is assigned", "give it a first value")
    place = None if isinstance(target, ast.Name) else _place(frame, target)
    old = expressions.evaluate(frame, target) if place is None else memory.load(emit, place)
    operand = expressions.evaluate(frame, node.value)
    frame.at(node)
    if isinstance(old, Array):
        raise emit.error("cannot update a whole array at once", "update its elements in a loop")
    new = expressions.binary(emit, BINARY[type(node.op)].symbol, old, operand)
    if place is None:
        assign(frame, target, new)
    else:
        frame.at(target)
        memory.store(emit, place, new)


def _expression(frame: Frame, node: ast.Expr) -> None:
    if isinstance(node.value, ast.Call):
        expressions.call(frame, node.value)
    else:
        expressions.evaluate(frame, node.value)


def _return(frame: Frame, node: ast.Return) -> None:
    value = None if node.value is None else expressions.evaluate(frame, node.value)
    frame.at(node)
    if value is not None and len(frame.emit.frames) == 1 and frame.emit.function.signature is not None:
        raise frame.emit.error("a kernel cannot return a value", "write it to an array argument")
    frame.variables[RESULT] = value
    frame.returns += frame.leave()


def _assert(frame: Frame, node: ast.Assert) -> None:
    holds = expressions.condition(frame, node.test)
    frame.at(node)
    if holds == FALSE and frame.dialect.trusted:
        raise frame.emit.error("this assertion is false at compile time")
    message = _message(frame, node.msg) if node.msg else ast.unparse(node.test)
    frame.emit.check(holds, "assert", message if frame.is_built_in else f"assertion failed: {message}")


def _raise(frame: Frame, node: ast.Raise) -> None:
    """No code can catch an exception, so it is a fault like a failed `assert`."""
    error = node.exc
    if frame.is_built_in and isinstance(error, ast.Call):
        raise frame.emit.error(expressions.evaluate(frame, error.args[0]))
    if isinstance(error, ast.Call) and len(error.args) == 1:
        message = f"{ast.unparse(error.func)}: {_message(frame, error.args[0])}"
    else:
        message = ast.unparse(error or node)
    if frame.dialect.trusted:
        raise frame.emit.error(message)
    frame.emit.check(FALSE, "assert", message)
    frame.emit.op(ops.UNREACHABLE)
    frame.reachable = False


def _message(frame: Frame, node: ast.expr) -> str:
    """A message is not evaluated, since Python would do so only on failure."""
    value = (
        node.value if isinstance(node, ast.Constant) else frame.read(node.id) if isinstance(node, ast.Name) else None
    )
    return value if isinstance(value, str) else ast.unparse(node)


def _define(frame: Frame, node: ast.FunctionDef) -> None:
    decorators = [expressions.evaluate(frame, decorator) for decorator in node.decorator_list]
    function = expressions.closure(frame, node)
    for decorator in reversed(decorators):
        function = expressions.apply(frame.emit, decorator, function)
    frame.write(node.name, function)


def _break(frame: Frame, _: ast.Break) -> None:
    frame.loops[-1].breaks += frame.leave()


def _continue(frame: Frame, _: ast.Continue) -> None:
    frame.loops[-1].continues += frame.leave()


_STATEMENTS: dict[type[ast.AST], Callable[[Frame, Any], object]] = {
    ast.If: _if,
    ast.While: lambda frame, node: loops.run_while(frame, node),
    ast.For: lambda frame, node: loops.run_for(frame, node),
    ast.Assign: _assign,
    ast.AnnAssign: _assign,
    ast.AugAssign: _update,
    ast.Expr: _expression,
    ast.Return: _return,
    ast.Assert: _assert,
    ast.Raise: _raise,
    ast.FunctionDef: _define,
    ast.Break: _break,
    ast.Continue: _continue,
    ast.Pass: lambda frame, node: None,
}
