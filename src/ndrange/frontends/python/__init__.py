"""The front end for kernels written in Python. `arguments` describes what goes in and comes out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ndrange.frontends.python.arguments import ArgumentType, ForeignArrays, Options, Translation


def translate_kernel(
    function: Callable[..., Any],
    types: Sequence[ArgumentType],
    arguments: Sequence[Any],
    *,
    local_size: tuple[int, int, int],
    options: Options | None = None,
    foreign: ForeignArrays | None = None,
) -> Translation:
    """Specialise `function` on `types`, or raise `CompileError`.

    There is one type and one argument per parameter, in order, keyword-only ones included, with defaults filled in;
    a `*args` parameter takes one tuple. `arguments` and `local_size` are read only where the shape of a local or
    private array depends on them, and the result says so.
    """
    raise NotImplementedError
