"""Where in the user's program something happens."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from types import FrameType
from typing import NamedTuple

_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
_RUNTIME = tuple(os.path.join(_PACKAGE, folder, "") for folder in ("runtime", "compat"))


class CallSite(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


# Each knows the line that the calling thread has reached in a program of another language, if it runs one.
foreign_sites: list[Callable[[], CallSite | None]] = []


def call_site() -> CallSite:
    """The line of a program in C that made the present call; else the innermost frame that is not the runtime's."""
    for ask in foreign_sites:
        if site := ask():
            return site
    frame: FrameType = sys._getframe(1)
    while frame.f_code.co_filename.startswith(_RUNTIME) and frame.f_back is not None:
        frame = frame.f_back
    return CallSite(frame.f_code.co_filename, frame.f_lineno)
