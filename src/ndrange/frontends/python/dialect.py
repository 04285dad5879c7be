"""What may differ between dialects of the kernel language: its typing rules, its checks and the functions it knows."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ndrange.frontends.python.promotion import Promotion

if TYPE_CHECKING:
    from ndrange.frontends.python.emitter import Emitter

# Takes the emitter, then a call's arguments as `values` describes them, and returns its result likewise.
Handler = Callable[..., Any]


@dataclass(frozen=True, eq=False)
class Dialect:
    """`handlers` is keyed by the objects that kernels call, and `operators` by the symbols whose meaning differs.

    With `one_type`, a variable has the promotion of all that is assigned to it; otherwise types meet only where paths
    do. With `wraps_indices`, a computed negative index counts from the end. With `frozen`, what a kernel reads from
    outside itself keeps the value that it first had, and is remembered there.

    `trusted` code is our own: it has no locations and no checks, its literals wrap, its captured arrays are constant
    tables, and it may call any compiled function at compile time. Functions of the modules in `preludes` are built-ins
    written in the dialect: their caller is blamed for them, and their `raise` is an error at compile time.
    """

    promotion: Promotion
    handlers: Mapping[Any, Handler]
    float_attributes: tuple[str, ...]
    one_type: bool = True
    wraps_indices: bool = False
    check_bounds: bool = True
    trusted: bool = False
    operators: Mapping[str, Handler] = field(default_factory=dict)
    preludes: tuple[str, ...] = ("ndrange.frontends.",)
    frozen: dict[tuple[int, Any], Any] | None = None

    def read(self, emit: Emitter, value: Any) -> Any:
        """What a literal, a name or an attribute stands for."""
        return value

    def receive(self, emit: Emitter, values: dict[str, Any]) -> dict[str, Any]:
        """What a kernel's parameters hold at its start."""
        return values
