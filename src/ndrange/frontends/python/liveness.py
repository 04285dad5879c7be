"""Which local variables a function assigns, and where each may still be read."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence

FunctionNode = ast.FunctionDef | ast.Lambda
Names = frozenset[str]

_RUN_LATER = (ast.FunctionDef, ast.Lambda, ast.GeneratorExp)


def parameter_names(node: FunctionNode) -> list[str]:
    """In the order of the definition."""
    args = node.args
    every = (*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg)
    return [arg.arg for arg in every if arg is not None]


def body_of(node: FunctionNode) -> list[ast.stmt]:
    if isinstance(node, ast.FunctionDef):
        return node.body
    return [ast.copy_location(ast.Return(node.body), node.body)]


def assigned_names(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """The names that `nodes` bind in their own scope."""
    stack = list(nodes)
    while stack:
        node = stack.pop()
        if isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Load):
                yield node.id
        elif isinstance(node, ast.FunctionDef):
            yield node.name
        elif isinstance(node, ast.comprehension):
            stack.extend((node.iter, *node.ifs))
        elif not isinstance(node, ast.Lambda):
            stack.extend(ast.iter_child_nodes(node))


def _mentioned(node: ast.AST) -> Names:
    return frozenset(name.id for name in ast.walk(node) if isinstance(name, ast.Name))


class Liveness:
    """`after` holds what may be read after each `if` and loop, and `at_head` at the start of each loop's iteration.

    `captured` variables, which a nested function or generator may read at any time, are live everywhere.
    """

    def __init__(self, node: FunctionNode) -> None:
        self.body = body_of(node)
        self.locals = frozenset((*parameter_names(node), *assigned_names(self.body)))
        nested = (n for statement in self.body for n in ast.walk(statement) if isinstance(n, _RUN_LATER))
        self.captured = self.locals & frozenset().union(*map(_mentioned, nested))
        self.after: dict[ast.stmt, Names] = {}
        self.at_head: dict[ast.stmt, Names] = {}
        self.assigned: dict[ast.stmt, Names] = {}
        self._reads: dict[ast.AST, Names] = {}
        if any(isinstance(statement, ast.If | ast.While | ast.For) for statement in self.body):
            self._block(self.body, frozenset(), frozenset(), frozenset())

    def _block(self, statements: Sequence[ast.stmt], live: Names, on_break: Names, on_continue: Names) -> Names:
        for statement in reversed(statements):
            live = self._statement(statement, live, on_break, on_continue)
        return live

    def _statement(self, node: ast.stmt, live: Names, on_break: Names, on_continue: Names) -> Names:
        if isinstance(node, ast.Break | ast.Continue):
            return on_break if isinstance(node, ast.Break) else on_continue
        if isinstance(node, ast.If):
            self.after[node] = live | self.captured
            arms = (self._block(arm, live, on_break, on_continue) for arm in (node.body, node.orelse))
            return self._read_by(node.test).union(*arms)
        if isinstance(node, ast.While | ast.For):
            return self._loop(node, live, self._block(node.orelse, live, on_break, on_continue))
        if isinstance(node, ast.Return):
            return self._read_by(node)
        if isinstance(node, ast.Assign):
            live = live.difference(assigned_names(node.targets))
        return live | self._read_by(node)

    def _loop(self, node: ast.While | ast.For, after: Names, on_finish: Names) -> Names:
        self.after[node] = after | self.captured
        control = node.test if isinstance(node, ast.While) else node.target
        self.assigned[node] = frozenset(assigned_names((control, *node.body)))
        overwritten = frozenset(assigned_names([control]) if isinstance(node, ast.For) else ())
        head = on_finish | self._read_by(control) | self.at_head.get(node, frozenset())
        while not (exposed := self._block(node.body, head, after, head) - overwritten) <= head:
            head |= exposed
        self.at_head[node] = head | self.captured
        return head | self._read_by(node.iter) if isinstance(node, ast.For) else head

    def _read_by(self, node: ast.AST) -> Names:
        if node not in self._reads:
            updated = node.target if isinstance(node, ast.AugAssign) else None
            names = (name for name in ast.walk(node) if isinstance(name, ast.Name))
            read = (name.id for name in names if name is updated or not isinstance(name.ctx, ast.Store))
            self._reads[node] = self.locals.intersection(read)
        return self._reads[node]
