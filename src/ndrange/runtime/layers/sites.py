"""Where in the user's program something happens."""

from __future__ import annotations

import os
import sys
from types import FrameType
from typing import NamedTuple

_RUNTIME = os.path.dirname(os.path.dirname(__file__)) + os.sep


class CallSite(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def call_site() -> CallSite:
    """The innermost frame of this thread that is not the runtime's."""
    frame: FrameType = sys._getframe(1)
    while frame.f_code.co_filename.startswith(_RUNTIME) and frame.f_back is not None:
        frame = frame.f_back
    return CallSite(frame.f_code.co_filename, frame.f_lineno)
