"""One call being inlined: its variables, and the paths that wait to leave its loops or to return."""

from __future__ import annotations

import ast
from collections import ChainMap
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

from ndrange.frontends.python.arguments import ABSENT
from ndrange.frontends.python.conversion import convert
from ndrange.frontends.python.emitter import Emitter
from ndrange.frontends.python.liveness import FunctionNode
from ndrange.frontends.python.merging import Path, Variables, merge
from ndrange.frontends.python.promotion import LITERAL, NumberType
from ndrange.frontends.python.source import SourceFile
from ndrange.frontends.python.values import UNBOUND, Closure, Conflict, MaybeUnbound, OneShot, Scalar, describe, type_of
from ndrange.ir import I64, Block, Location, Undef

RESULT = "return"  # the variable that holds an expression's or a function's result; no user's can have this name
_USED_UP = Conflict("an iterator that may have been used up", "make it again for each use, or wrap it in `tuple()`")


@dataclass(slots=True)
class Loop:
    start: Block
    assigned: frozenset[str]
    breaks: list[Path] = field(default_factory=list)
    continues: list[Path] = field(default_factory=list)


class Frame:
    """`function` supplies the globals, and `closure` is set for a function defined in translated code.

    Where each variable has one type, `types` holds those found so far. Widening one that has already been read makes
    the frame `stale`, and its body is translated again.
    """

    def __init__(
        self, emit: Emitter, function: FunctionType, source: SourceFile, node: FunctionNode, closure: Closure | None
    ) -> None:
        self.emit = emit
        self.dialect = emit.dialect
        self.function = function
        self.source = source
        self.definition = node
        self.closure = closure
        self.is_built_in = function.__globals__.get("__name__", "").startswith(self.dialect.preludes)
        self.liveness = source.liveness(node)
        self.node: ast.expr | ast.stmt = node
        self.assigning = ""  # the variable that the current statement assigns, to name an array after
        self.types: dict[str, NumberType] = {}
        self.reset()

    def reset(self) -> None:
        self.variables: Variables = {}
        self.temporaries: ChainMap[str, Any] = ChainMap()  # the variables of comprehensions
        self.reachable = True
        self.loops: list[Loop] = []
        self.returns: list[Path] = []
        self.stale = False
        self.lacks_result = False  # a path was left out; see `NoResultYet`
        self._read: set[str] = set()
        self._others: dict[str, str] = {}

    def at(self, node: ast.expr | ast.stmt) -> None:
        """Blame `node` for the instructions and errors that follow."""
        self.node = node
        if not self.dialect.trusted and not self.is_built_in:
            self.emit.builder.location = self.source.location(node)

    def location(self) -> Location:
        return self.source.location(self.node)

    def call_argument(self, position: int) -> ast.expr | None:
        """The source of an argument of the call being translated, where that is plain to see."""
        args = self.node.args[: position + 1] if isinstance(self.node, ast.Call) else []
        return args[-1] if len(args) > position and not any(isinstance(arg, ast.Starred) for arg in args) else None

    def path(self) -> Path:
        return Path(self.emit.builder.block, dict(self.variables))

    def leave(self) -> list[Path]:
        """The path that has got here, if any, for the caller to continue."""
        paths = [self.path()] if self.reachable else []
        self.reachable = False
        return paths

    def resume(self, paths: list[Path], names: frozenset[str] | None = None) -> bool:
        """Continue where `paths` meet. Returns whether there are any."""
        self.reachable = bool(paths)
        if paths:
            self.variables = merge(self.emit, paths, names)
        return self.reachable

    def read(self, name: str) -> Any:
        if len(self.temporaries.maps) > 1 and name in self.temporaries:
            return self.temporaries[name]
        return self._read_outside_comprehensions(name)

    def _read_outside_comprehensions(self, name: str) -> Any:
        if name in self.liveness.locals:
            return self._read_local(name)
        if self.closure is not None:
            if name in self.closure.temporaries:
                return self.closure.temporaries[name]
            return self.closure.frame._read_outside_comprehensions(name)
        value = self.emit.captures.name(self.function, name)
        if value is ABSENT:
            raise self.emit.error(f"name `{name}` is not defined")
        return value

    def write(self, name: str, value: Any, *, unrolled: bool = False) -> None:
        """Assign a variable. The variable of an `unrolled` loop takes each item's own type."""
        if self.dialect.one_type and not unrolled:
            value = self._declare(name, value)
        elif self.types.pop(name, None) is not None:
            self._read.discard(name)
        self.variables[name] = value

    def _read_local(self, name: str) -> Any:
        value = self.variables.get(name, UNBOUND)
        unassigned = f"`{name}` is used before it is assigned"
        if value is UNBOUND and self._may_come_round(name):
            # A stand-in gets this attempt at the loop to its end, so that the next one knows the variable's type.
            self.emit.defer(unassigned)
            return Scalar(LITERAL, Undef(I64))
        if value is UNBOUND:
            raise self.emit.error(unassigned)
        if isinstance(value, Conflict):
            raise self.emit.error(f"`{name}` is {value.reason}", value.hint)
        if isinstance(value, MaybeUnbound):
            self.emit.check(value.bound, "assert", unassigned)
            value = value.value
        if isinstance(value, OneShot):
            self._use_up(name)
        self._read.add(name)
        declared, type = self.types.get(name), type_of(value)
        return value if None in (declared, type) or declared is type else convert(self.emit, value, self.types[name])

    def _use_up(self, name: str) -> None:
        self.variables[name] = _USED_UP
        if self.loops and name not in self.loops[-1].assigned:
            raise self.emit.error(f"`{name}` is {_USED_UP.reason}", _USED_UP.hint)

    def _may_come_round(self, name: str) -> bool:
        """Whether the read is under a condition, in a loop that may have assigned the variable on an earlier turn."""
        block = self.emit.builder.block
        return any(name in loop.assigned and block is not loop.start for loop in self.loops)

    def _declare(self, name: str, value: Any) -> Any:
        type, before = type_of(value), self.types.get(name)
        hint = "a variable has one type; use another name"
        if type is None:
            if value is not None and before is not None:
                raise self.emit.error(f"`{name}` holds {before} elsewhere, and cannot take {describe(value)}", hint)
            if value is not None:
                self._others[name] = describe(value)
            return value
        if name in self._others:
            raise self.emit.error(f"`{name}` holds {self._others[name]} elsewhere, and cannot take {type}", hint)
        joined = self.dialect.promotion.common(before or type, type)
        if joined is None:
            hint = "convert one of them with np.uint64() or np.int64()"
            raise self.emit.error(f"`{name}` holds {before} elsewhere, and cannot take {type}", hint)
        self.stale |= before not in (None, joined) and name in self._read
        self.types[name] = joined
        return value if joined is type else convert(self.emit, value, joined)
