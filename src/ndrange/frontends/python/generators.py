"""Rewrites `sum`, `min`, `max`, `any` and `all` of a generator expression as a loop, so that they take any length."""

from __future__ import annotations

import ast
import functools
from typing import Any

_TOTAL, _ITEM, _SEEN = "the result", "the item", "any item"  # variables that no user's can clash with


def as_loop(callee: Any, call: ast.Call) -> ast.FunctionDef | None:
    """A function with no parameters that computes `call`, if it has that form."""
    if len(call.args) == 1 and isinstance(call.args[0], ast.GeneratorExp) and not call.keywords:
        for function in (sum, min, max, any, all):
            if callee is function and not any(isinstance(node, ast.NamedExpr) for node in ast.walk(call)):
                return _rewrite(function.__name__, call.args[0])
    return None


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
    definition = ast.parse(f"def {name}(): pass").body[0]
    assert isinstance(definition, ast.FunctionDef)
    definition.body = [*before, *steps, *after]
    return ast.fix_missing_locations(ast.copy_location(definition, generator))
