"""Every exception that ndrange defines. Bad arguments raise the built-in `TypeError` and `ValueError`."""

from __future__ import annotations

import contextlib
import linecache
import os
import weakref
import zlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

# The name and the bytes of what is being compiled, which may be in no file, or no longer.
_source: ContextVar[tuple[str, bytes] | None] = ContextVar("source", default=None)
_nameless: weakref.WeakValueDictionary[str, NamelessSource] = weakref.WeakValueDictionary()


class Error(Exception):
    """The base of all errors of ours."""


class CompileError(Error):
    """A kernel cannot be compiled. `log` holds the compiler's whole output."""

    def __init__(self, message: str, file: str | None = None, line: int | None = None, log: str | None = None) -> None:
        super().__init__(message)
        self.file = file
        self.line = line
        self.log = message if log is None else log


class ArgumentError(CompileError, ValueError):
    """A kernel cannot be compiled because of what it was passed."""


class KernelError(Error):
    """A work-item faulted: a bad index, a failed `assert` or an integer division by zero."""

    def __init__(
        self,
        message: str,
        file: str | None = None,
        line: int | None = None,
        work_item: tuple[int, ...] | None = None,
        index: tuple[int, ...] | None = None,
        shape: tuple[int, ...] | None = None,
    ) -> None:
        super().__init__(message)
        self.file = file
        self.line = line
        self.work_item = work_item
        self.index = index
        self.shape = shape


class SanitizerError(KernelError):
    """The sanitizers found faults. The attributes of `KernelError` are those of the first of `findings`."""

    findings: list[Any]


class UnsupportedError(Error):
    """The device or target cannot do what was asked."""


class DeviceError(Error):
    """A device is missing, was lost, or its driver reported a failure."""


class OutOfMemoryError(Error, MemoryError):
    """The device has too little memory left."""


class InternalError(Error):
    """A bug in ndrange itself."""


class NamelessSource:
    """Source that is in no file. While this lives, messages about its `name` quote its lines."""

    def __init__(self, name: str, content: bytes) -> None:
        self.name, self.content = name, content


def nameless_source(source: str | bytes) -> NamelessSource:
    """The name follows from the text, so that it tells programs apart and is the same in every process."""
    content = source.encode(errors="replace") if isinstance(source, str) else source
    name = f"<source-{zlib.crc32(content):08x}>"
    return _nameless.setdefault(name, NamelessSource(name, content))


@contextlib.contextmanager
def quoting(source: tuple[str, bytes] | None) -> Iterator[None]:
    """Meanwhile `quote_source` takes the lines of that file from those bytes."""
    token = _source.set(source)
    try:
        yield
    finally:
        _source.reset(token)


def _read_line(file: str, line: int, column: int) -> tuple[str, int]:
    """The line's text, and the column in characters. C's columns count bytes, which need not be UTF-8."""
    name, content = _source.get() or (None, b"")
    if nameless := _nameless.get(file):
        content = nameless.content
    elif name != file:
        if file.endswith(".py") or not os.path.isfile(file):
            return linecache.getline(file, line), column
        content = b""
        with contextlib.suppress(OSError), open(file, "rb") as opened:
            content = opened.read()
    text = b"".join(content.splitlines()[line - 1 : line])
    return text.decode("utf-8-sig", "replace"), column and len(text[: column - 1].decode("utf-8-sig", "replace")) + 1


def quote_source(file: str, line: int, column: int = 0, end_column: int = 0) -> str:
    """Return the source line, indented, with carets under the 1-based columns; empty if it cannot be read."""
    text, column = _read_line(file, line, column)
    text = text.rstrip()
    code = text.lstrip()
    if not code:
        return ""
    if not column:
        return f"\n    {code}"
    padding = " " * (column - 1 - (len(text) - len(code)))
    return f"\n    {code}\n    {padding}{'^' * max(1, end_column - column)}"
