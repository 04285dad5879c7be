"""The mathematical functions of `libdevice`: `sin` takes float64, and `sinf` and `fast_sinf` float32."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ndrange.language.primitives import op
from ndrange.library import math

_OPERATIONS = {
    **{name: name for name in ("ceil", "copysign", "fabs", "floor", "fma", "fmax", "fmin", "rint", "rsqrt", "sqrt")},
    "trunc": "ftrunc",
    "nearbyint": "rint",
    "fdivide": "fdiv",
}
_NOT_ALL_FLOATS = frozenset({"jn", "yn", "ldexp", "pown", "rootn", "nan"})


@functools.cache
def __getattr__(name: str) -> Callable[..., Any]:
    bare = name.removeprefix("fast_")
    for stem, real in ((bare, np.float64), (bare.removesuffix("f"), np.float32)):
        if name != bare and f"native_{stem}" in math.__all__:
            return _typed(getattr(math, f"native_{stem}"), real)
        if stem in _OPERATIONS:
            return _typed(functools.partial(op, _OPERATIONS[stem]), real)
        if stem in math.__all__ and stem not in _NOT_ALL_FLOATS:
            return _typed(getattr(math, stem), real)
    raise AttributeError(f"ndrange's `libdevice` has the mathematical functions of floats, and no `{name}`")


def _typed(function: Callable[..., Any], real: Any) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        return function(*[real(operand) for operand in operands])

    return apply
