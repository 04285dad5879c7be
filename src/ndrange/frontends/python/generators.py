"""Rewrites generator expressions as functions: one for an item, or a loop for all of them that takes any length."""

from __future__ import annotations

import ast
import functools
from typing import Any

_TOTAL, _ITEM, _SEEN = "the result", "the item", "any item"  # variables that no user's can clash with


@functools.lru_cache(maxsize=1024)
def as_function(generator: ast.GeneratorExp) -> ast.FunctionDef | None:
    """A function that takes an item of each clause's sequence, and computes one of the generator's."""
    if _assigns(generator):
        return None
    names = [f"{_ITEM} {number}" for number in range(len(generator.generators))]
    pairs = zip(generator.generators, names, strict=True)
    body: list[ast.stmt] = [ast.Assign([clause.target], _read(name)) for clause, name in pairs]
    return _define("generator", names, [*body, ast.Return(generator.elt)], generator)


def as_loop(callee: Any, call: ast.Call) -> ast.FunctionDef | None:
    """A function with no parameters that computes `call`, if that is `sum` or the like of a generator."""
    if len(call.args) == 1 and isinstance(call.args[0], ast.GeneratorExp) and not call.keywords:
        for function in (sum, min, max, any, all):
            if callee is function and not _assigns(call):
                return _rewrite(function.__name__, call.args[0])
    return None


def _assigns(expression: ast.expr) -> bool:
    """Then it must be evaluated in place."""
    return any(isinstance(node, ast.NamedExpr) for node in ast.walk(expression))


def _read(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _assign(name: str, value: ast.expr) -> ast.Assign:
    return ast.Assign([ast.Name(name, ast.Store())], value)


@functools.lru_cache(maxsize=1024)
def _rewrite(name: str, generator: ast.GeneratorExp) -> ast.FunctionDef:
    before: list[ast.stmt] = []
    steps: list[ast.stmt]
    after: list[ast.stmt] = [ast.Return(_read(_TOTAL))]
    if name == "sum":
        before.append(_assign(_TOTAL, ast.Constant(0)))
        steps = [ast.AugAssign(ast.Name(_TOTAL, ast.Store()), ast.Add(), generator.elt)]
    elif name in ("min", "max"):
        before.append(_assign(_SEEN, ast.Constant(False)))
        better = ast.Compare(_read(_ITEM), [ast.Lt() if name == "min" else ast.Gt()], [_read(_TOTAL)])
        wins = ast.BoolOp(ast.Or(), [ast.UnaryOp(ast.Not(), _read(_SEEN)), better])
        keep = ast.If(wins, [_assign(_TOTAL, _read(_ITEM))], [])
        steps = [_assign(_ITEM, generator.elt), keep, _assign(_SEEN, ast.Constant(True))]
        after.insert(0, ast.Assert(_read(_SEEN), ast.Constant(f"`{name}` needs at least one value")))
    else:
        decides = generator.elt if name == "any" else ast.UnaryOp(ast.Not(), generator.elt)
        steps = [ast.If(decides, [ast.Return(ast.Constant(name == "any"))], [])]
        after = [ast.Return(ast.Constant(name == "all"))]
    for clause in reversed(generator.generators):
        for test in reversed(clause.ifs):
            steps = [ast.If(test, steps, [])]
        steps = [ast.For(clause.target, clause.iter, steps, [])]
    return _define(name, [], [*before, *steps, *after], generator)


def _define(name: str, parameters: list[str], body: list[ast.stmt], place: ast.expr) -> ast.FunctionDef:
    definition = ast.parse(f"def {name}(): pass").body[0]
    assert isinstance(definition, ast.FunctionDef)
    definition.args.args, definition.body = list(map(ast.arg, parameters)), body
    return ast.fix_missing_locations(ast.copy_location(definition, place))
