"""The front end for code written in Python. `arguments` describes what goes in and comes out.

Helper functions are inlined as they are met, so they can take anything known at compile time. The translator itself is
imported on first use.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ndrange.frontends.python.arguments import ArgumentType, ForeignArrays, Options, Translation
from ndrange.frontends.python.dialect import Dialect
from ndrange.ir import Function, Module, Type


def translate_kernel(
    function: Callable[..., Any],
    types: Sequence[ArgumentType],
    arguments: Sequence[Any],
    *,
    local_size: tuple[int, int, int],
    options: Options | None = None,
    foreign: ForeignArrays | None = None,
    dialect: Dialect | None = None,
) -> Translation:
    """Specialise `function` on `types`, or raise `CompileError`.

    There is one type and one argument per parameter, in order, keyword-only ones included, with defaults filled in;
    a `*args` parameter takes one tuple. `arguments` and `local_size` are read only where the shape of a local or
    private array depends on them, and the result says so.
    """
    from ndrange.frontends.python import translator

    options, dialect = options or Options(), dialect or translator.PYTHON
    return translator.translate_kernel(function, types, arguments, local_size, options, foreign, dialect)


def translate_function(
    module: Module, function: Callable[..., Any], types: Sequence[str], name: str, returns: Sequence[Type] | None = None
) -> Function:
    """Add a function of ndrange's own to `module`, with no locations and no checks.

    Each of `types` is a NumPy code such as `f4`, a vector `f4x4` (a tuple), a pointer `global*f4`, or a literal `=3`
    that has no IR parameter. A tuple result is several IR results; weak ones take the types in `returns`, if given.
    """
    from ndrange.frontends.python import translator

    return translator.translate_function(module, function, types, name, returns)
