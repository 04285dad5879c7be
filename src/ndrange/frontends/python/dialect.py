"""What may differ between dialects of the kernel language: its typing rules, its checks and the functions it knows."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ndrange.frontends.python.promotion import Promotion

# Takes the emitter, then a call's arguments as `values` describes them, and returns its result likewise.
Handler = Callable[..., Any]


@dataclass(frozen=True, eq=False, slots=True)
class Dialect:
    """`handlers` is keyed by the objects that kernels call.

    With `one_type`, a variable has the promotion of all that is assigned to it; otherwise types meet only where paths
    do. With `wraps_indices`, a computed negative index counts from the end. `trusted` code is our own: it has no
    locations and no checks, its literals wrap, its captured arrays are constant tables, and it may call any compiled
    function at compile time.
    """

    promotion: Promotion
    handlers: Mapping[Any, Handler]
    float_attributes: tuple[str, ...]
    one_type: bool = True
    wraps_indices: bool = False
    check_bounds: bool = True
    trusted: bool = False
