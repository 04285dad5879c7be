"""The built-ins that need a loop, written in the kernel language. They follow the typing rules of their caller."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

Combine = Callable[[Any, Any], Any]


def fold(combine: Combine, items: Any, result: Any) -> Any:
    for item in items:
        result = combine(result, item)
    return result


def fold_from_first(combine: Combine, items: Any, result: Any) -> Any:
    """`result` starts as the first of the items."""
    for position, item in enumerate(items):
        if position:
            result = combine(result, item)
    return result


def total(items: Any, start: Any) -> Any:
    return fold(operator.add, items, start)


def any_is(wanted: bool, items: Any) -> bool:
    for item in items:  # noqa: SIM110
        if bool(item) == wanted:
            return True
    return False
