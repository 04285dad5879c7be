"""Lets code that expects Numba's exceptions catch ours."""

from __future__ import annotations

import builtins
import functools
import re
from collections.abc import Mapping
from typing import Any, TypeVar

from ndrange.errors import Error, KernelError

Ours = TypeVar("Ours", bound=Error)

_PYTHON_WOULD_RAISE = {"index": IndexError, "assertion": AssertionError, "division": ZeroDivisionError}


def also_as(error: Ours, other: type[Exception]) -> Ours:
    """The same error, as an instance of `other` too."""
    if isinstance(error, other):
        return error
    classes: Any = type(error), other
    result: Ours = Exception.__new__(_both(*classes), *error.args)
    vars(result).update(vars(error))
    return result


@functools.cache
def _both(ours: Any, other: type[Exception]) -> Any:
    def reduce(error: Error) -> Any:
        return ours, error.args, vars(error)

    return type(other.__name__, (ours, other), {"__module__": ours.__module__, "__reduce__": reduce})


def as_python_error(fault: KernelError, names: Mapping[str, Any]) -> KernelError:
    """The fault, as also what Python would have raised. The class of a `raise` is looked up in `names`."""
    match = re.search(r"error: (\w+)", str(fault))
    word = "index" if fault.index is not None else match[1] if match else ""
    found = _PYTHON_WOULD_RAISE.get(word) or names.get(word) or getattr(builtins, word, None)
    is_plain = isinstance(found, type) and issubclass(found, Exception) and not issubclass(found, OSError)
    return also_as(fault, found) if is_plain else fault  # type: ignore[arg-type]
