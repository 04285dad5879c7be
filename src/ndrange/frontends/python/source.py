"""Finds the syntax tree of a Python function, wherever `linecache` can see its source: files, archives, notebooks."""

from __future__ import annotations

import ast
import functools
import inspect
import linecache
import os
import re
import sys
import warnings
import weakref
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from ndrange.errors import CompileError
from ndrange.frontends.python import texts
from ndrange.frontends.python.arguments import IMPORT_TIME
from ndrange.frontends.python.liveness import FunctionNode, Liveness
from ndrange.ir import Location, compile_error

_UNINDENTED = re.compile(r"[\w@]")


class SourceFile:
    def __init__(self, name: str, lines: tuple[str, ...]) -> None:
        self.name = name
        self.lines = lines
        self._trees: dict[tuple[int, int], ast.Module] = {}
        self._liveness: dict[FunctionNode, Liveness] = {}

    def location(self, node: ast.expr | ast.stmt) -> Location:
        """The part of the node that is on its first line. The parser counts bytes, and locations count characters."""
        text = self.lines[node.lineno - 1]
        start, end = node.col_offset, node.end_col_offset if node.end_lineno == node.lineno else None
        if not text.isascii():
            start, end = (len(text.encode()[:offset].decode(errors="ignore").rstrip("\n")) for offset in (start, end))
        return Location(self.name, node.lineno, start + 1, (end or len(text.rstrip())) + 1)

    def liveness(self, node: FunctionNode) -> Liveness:
        if node not in self._liveness:
            self._liveness[node] = Liveness(node)
        return self._liveness[node]

    def find(self, code: CodeType) -> FunctionNode | None:
        """Parsing is a large part of a first compile, so the statement around the code is tried before the file."""
        spans = self._around(code), (0, len(self.lines))
        nodes = (node for span in spans for node in _near(self._tree(*span), code.co_firstlineno))
        return next((node for node in nodes if _defines(node, code)), None)

    def compiles_to(self, code: CodeType) -> bool:
        # The test runner rewrites assertions, and with them the bytecode.
        if any(name.startswith("@") for name in code.co_names):
            return True
        with warnings.catch_warnings(action="ignore"):
            compiled = compile(self._tree(0, len(self.lines)), self.name, "exec", dont_inherit=True)
        return any(_fingerprint(code) == _fingerprint(other) for other in _nested_code(compiled))

    def _around(self, code: CodeType) -> tuple[int, int]:
        """From the unindented line where the code starts, or the last before it, up to the first after its end."""
        count, last = len(self.lines), max(line or 0 for _, line, _, _ in code.co_positions())
        before, after = reversed(range(min(code.co_firstlineno, count))), range(last, count)
        start = next((number for number in before if _UNINDENTED.match(self.lines[number])), 0)
        return start, next((number for number in after if _UNINDENTED.match(self.lines[number])), count)

    def _tree(self, start: int, end: int) -> ast.Module:
        """Empty if these lines are not Python."""
        if (start, end) not in self._trees:
            text = "\n" * start + "".join(self.lines[start:end]).removeprefix("\ufeff")
            try:
                with warnings.catch_warnings(action="ignore"):
                    self._trees[start, end] = ast.parse(text, self.name)
            except (SyntaxError, ValueError):
                self._trees[start, end] = ast.Module([], [])
        return self._trees[start, end]


_source_file = functools.lru_cache(maxsize=128)(SourceFile)

# By the identity of the code object, since those of two lambdas can compare equal.
_definitions: dict[int, tuple[SourceFile, FunctionNode]] = {}


def definition_of(function: FunctionType) -> tuple[SourceFile, FunctionNode]:
    key = id(function.__code__)
    if key not in _definitions:
        _remember(function.__code__, *_search(function))
    return _definitions[key]


def source_lines(function: Any) -> tuple[str, ...]:
    """All the text that the function was defined in, or nothing if that cannot be had."""
    try:
        return definition_of(function)[0].lines
    except CompileError:
        return ()


def supply_source(code: CodeType, lines: tuple[str, ...]) -> None:
    """Take `lines` for the source of code that came from another process."""
    source = _source_file(code.co_filename, lines)
    if (node := source.find(code)) is not None:
        _remember(code, source, node)


def _remember(code: CodeType, source: SourceFile, node: FunctionNode) -> None:
    _definitions[id(code)] = source, node
    weakref.finalize(code, _definitions.pop, id(code), None)


def _search(function: FunctionType) -> tuple[SourceFile, FunctionNode]:
    code = function.__code__
    place = Location(code.co_filename, code.co_firstlineno)
    if code.co_flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        raise compile_error(place, f"a kernel cannot use `{code.co_name}`, which is a generator or coroutine")
    for _ in ("as cached", "as it is now"):
        lines = tuple(linecache.getlines(code.co_filename, function.__globals__) or _command_line(code))
        source = _source_file(code.co_filename, lines)
        if (node := source.find(code)) and (_is_untouched(code.co_filename) or source.compiles_to(code)):
            return source, node
        linecache.checkcache(code.co_filename)
    if lines and os.path.exists(code.co_filename) and not _is_untouched(code.co_filename):
        message = f"the source of `{code.co_name}` has changed since it was imported"
        raise compile_error(place, message, "reload the module, or start Python again")
    for text in texts.candidates(code):
        source = _source_file(code.co_filename, tuple(text.splitlines(keepends=True)))
        if (node := source.find(code)) and source.compiles_to(code):
            texts.kept.append(text)
            return source, node
    hint = "define it in a file or notebook; for `exec`, keep the text in a variable until the kernel is made"
    raise compile_error(place, f"cannot find the source of `{code.co_name}`", hint)


def _command_line(code: CodeType) -> list[str]:
    """The text of `python -c`, which `linecache` does not keep before Python 3.13."""
    if code.co_filename != "<string>" or sys.argv[:1] != ["-c"]:
        return []
    return sys.orig_argv[-len(sys.argv)].splitlines(keepends=True)


def _is_untouched(name: str) -> bool:
    """Whether the text cannot differ from what was compiled. Every `exec` shares the name `<string>`."""
    try:
        return os.stat(name).st_mtime < IMPORT_TIME
    except (OSError, ValueError):
        return name != "<string>"


def _near(tree: ast.Module, line: int) -> list[FunctionNode]:
    """The definitions that span `line`, innermost first."""
    found, stack = [], list[ast.AST](tree.body)
    while stack:
        node = stack.pop()
        if _first_line(node, line) <= line <= (getattr(node, "end_lineno", None) or line):
            if isinstance(node, FunctionNode):
                found.append(node)
            stack.extend(ast.iter_child_nodes(node))
    return found[::-1]


def _first_line(node: ast.AST, default: int) -> int:
    return int(getattr((getattr(node, "decorator_list", None) or [node])[0], "lineno", default))


def _defines(node: FunctionNode, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef):
        return node.name == code.co_name and _first_line(node, 0) == code.co_firstlineno
    if code.co_name != "<lambda>" or node.lineno != code.co_firstlineno:
        return False
    body = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    spans = [span for span in code.co_positions() if span[3]]
    return all(start <= (line, column) and (last, stop) <= end for line, last, column, stop in spans)


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested_code(constant)


def _fingerprint(code: CodeType) -> tuple[object, ...]:
    constants = tuple(_fingerprint(item) if isinstance(item, CodeType) else item for item in code.co_consts)
    return code.co_firstlineno, code.co_code, code.co_names, code.co_varnames, constants
