"""List comprehensions, which are unrolled to tuples, and generator expressions, whose items wait for their turn."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ndrange.frontends.python import expressions, generators, sequences, statements
from ndrange.frontends.python.conversion import static
from ndrange.frontends.python.frame import Frame
from ndrange.frontends.python.values import Mapped, Zip

Items = tuple[Any, ...]


def unroll(frame: Frame, node: ast.GeneratorExp | ast.ListComp) -> Items:
    return _expand(frame, node.generators, lambda items: expressions.evaluate(frame, node.elt))


def generator(frame: Frame, node: ast.GeneratorExp) -> Any:
    if frame.dialect.trusted or (definition := generators.as_function(node)) is None:
        return unroll(frame, node)
    function, (first, *others) = expressions.closure(frame, definition), node.generators
    if others or first.ifs:
        return Mapped(function, _expand(frame, node.generators, lambda items: items))
    return Mapped(function, Zip((_sequence(frame, first),)))


def _sequence(frame: Frame, clause: ast.comprehension) -> Any:
    value = expressions.evaluate(frame, clause.iter)
    frame.at(clause.iter)
    return sequences.as_sequence(frame.emit, value)


def _expand(frame: Frame, clauses: Sequence[ast.comprehension], result: Callable[[Items], Any]) -> Items:
    """The `result` of each choice of one item a clause that passes their tests. The clauses' variables are set."""

    def expand(chosen: Items) -> Iterator[Any]:
        if len(chosen) == len(clauses):
            yield result(chosen)
            return
        clause = clauses[len(chosen)]
        for item in sequences.unpack(frame.emit, _sequence(frame, clause)):
            statements.assign(frame, clause.target, item, frame.temporaries.__setitem__)
            if all(
                static(frame.emit, expressions.as_bool(frame, test), "a comprehension's `if`") for test in clause.ifs
            ):
                yield from expand((*chosen, item))

    outer, frame.temporaries = frame.temporaries, frame.temporaries.new_child()
    try:
        return tuple(expand(()))
    finally:
        frame.temporaries = outer
