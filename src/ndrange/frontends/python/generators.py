"""Rewrites `sum`, `any` and `all` of a generator expression as a loop, so they take any length and stop early."""

from __future__ import annotations

import ast
import functools
from typing import Any

_TOTAL = "the sum"  # a variable that no user's can clash with


def as_loop(callee: Any, call: ast.Call) -> ast.FunctionDef | None:
    """A function with no parameters that computes `call`, if it has that form."""
    if len(call.args) == 1 and isinstance(call.args[0], ast.GeneratorExp) and not call.keywords:
        for function in (sum, any, all):
            if callee is function and not any(isinstance(node, ast.NamedExpr) for node in ast.walk(call)):
                return _rewrite(function.__name__, call.args[0])
    return None


@functools.lru_cache(maxsize=1024)
def _rewrite(name: str, generator: ast.GeneratorExp) -> ast.FunctionDef:
    before: list[ast.stmt] = []
    step: ast.stmt
    if name == "sum":
        before.append(ast.Assign([ast.Name(_TOTAL, ast.Store())], ast.Constant(0)))
        step = ast.AugAssign(ast.Name(_TOTAL, ast.Store()), ast.Add(), generator.elt)
        after = ast.Return(ast.Name(_TOTAL, ast.Load()))
    else:
        decides = generator.elt if name == "any" else ast.UnaryOp(ast.Not(), generator.elt)
        step = ast.If(decides, [ast.Return(ast.Constant(name == "any"))], [])
        after = ast.Return(ast.Constant(name == "all"))
    for clause in reversed(generator.generators):
        for test in reversed(clause.ifs):
            step = ast.If(test, [step], [])
        step = ast.For(clause.target, clause.iter, [step], [])
    definition = ast.parse(f"def {name}(): pass").body[0]
    assert isinstance(definition, ast.FunctionDef)
    definition.body = [*before, step, after]
    return ast.fix_missing_locations(ast.copy_location(definition, generator))
