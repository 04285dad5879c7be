"""A command's own failures end it with one message and no traceback."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator

from ndrange.errors import CompileError, Error


@contextlib.contextmanager
def reported() -> Iterator[None]:
    try:
        yield
    except CompileError as error:
        sys.exit(str(error))
    except (Error, ValueError, OSError) as error:
        sys.exit(f"error: {error}")
