"""Texts that may be the source of a function that `exec` made, of which Python keeps no record.

They are only candidates: one counts if it compiles to the function's very bytecode.
"""

from __future__ import annotations

import collections
import functools
import inspect
import sys
import textwrap
from collections.abc import Iterator
from types import CodeType
from typing import Any

MAX_KEPT = 1024

kept: collections.deque[str | bytes] = collections.deque(maxlen=MAX_KEPT)


@functools.cache
def keep_executed_text() -> None:
    """Note the text of each function compiled from a string from now on. This cannot be undone, so it is on request."""

    def note(event: str, details: tuple[Any, ...]) -> None:
        if event == "compile" and isinstance(text := details[0], bytes) and str(details[1]).startswith("<"):  # noqa: SIM102
            if b"def " in text or b"lambda" in text:
                kept.append(text)

    sys.addaudithook(note)


def candidates(code: CodeType) -> Iterator[str]:
    """Those that were kept, then the strings that the running functions hold."""
    sign = "lambda" if code.co_name == "<lambda>" else f"def {code.co_name}"
    for text in (*reversed(kept.copy()), *_strings_in_frames()):
        text = text.decode(errors="replace") if isinstance(text, bytes) else text
        if sign in text:
            yield from dict.fromkeys((text, textwrap.dedent(text), textwrap.dedent(text).strip()))


def _strings_in_frames() -> Iterator[str]:
    frame = inspect.currentframe()
    while frame is not None:
        values = (*frame.f_locals.values(), *frame.f_code.co_consts, *frame.f_globals.values())
        yield from (value for value in values if type(value) is str)
        frame = frame.f_back
