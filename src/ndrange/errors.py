"""Every exception that ndrange defines, and the quoting of source lines in their messages.

Bad arguments raise the built-in `TypeError` and `ValueError`.
"""

from __future__ import annotations

import codecs
import contextlib
import linecache
import os
import weakref
import zlib
from dataclasses import dataclass
from typing import Any

_MOST_QUOTED_BYTES = 64 << 20
_sources: weakref.WeakValueDictionary[str, Source] = weakref.WeakValueDictionary()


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


@dataclass(frozen=True, eq=False)
class Source:
    """Text that was given to a compiler, and may be in no file, or no longer. While it lives, messages quote it."""

    name: str
    content: bytes

    def prefer(self) -> None:
        """Quote this one from now on, if several have its name."""
        _sources[self.name] = self

    def __reduce__(self) -> tuple[object, tuple[bytes, str]]:
        return keep_source, (self.content, self.name)


def keep_source(text: str | bytes, name: str | os.PathLike[str] | None = None) -> Source:
    """A missing name follows from the text, so that it tells programs apart and is the same in every process."""
    content = text.encode(errors="surrogateescape") if isinstance(text, str) else text
    source = Source(f"<source-{zlib.crc32(content):08x}>" if name is None else os.fsdecode(name), content)
    if (known := _sources.setdefault(source.name, source)).content == content:
        return known
    source.prefer()
    return source


def _read_line(file: str, line: int, column: int) -> tuple[str, int]:
    """The line's text, and the column in characters. C's columns count bytes, which need not be UTF-8."""
    source = _sources.get(file)
    if file.endswith(".py") or not (source or os.path.exists(file)):
        return linecache.getline(file, line), column
    text = b"".join((source.content if source else _read_file(file)).splitlines()[line - 1 : line])
    if line == 1:
        text = text.removeprefix(codecs.BOM_UTF8)
    return text.decode(errors="replace"), column and len(text[: column - 1].decode(errors="replace")) + 1


def _read_file(file: str) -> bytes:
    """A module may name anything as its source, such as the standard input, which a message must not wait for."""
    if os.path.isfile(file):
        with contextlib.suppress(OSError), open(file, "rb") as opened:
            return opened.read(_MOST_QUOTED_BYTES)
    return b""


def quote_source(file: str, line: int, column: int = 0, end_column: int = 0) -> str:
    """Return the source line, indented, with carets under the 1-based columns; empty if it cannot be read."""
    text, column = _read_line(file, line, column) if "\0" not in file else ("", 0)
    text = text.rstrip()
    code = text.lstrip()
    if not code:
        return ""
    if not 0 < column <= len(text) + 1:
        return f"\n    {code}"
    padding = " " * (column - 1 - (len(text) - len(code)))
    return f"\n    {code}\n    {padding}{'^' * max(1, min(end_column - column, len(code)))}"
