"""Fast variants for float32, which use the hardware's approximations where there are some.

They give up relative accuracy near the zeros of sines and logarithms, and for large arguments. Other types and targets
get the ordinary function, less its care for huge angles.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ndrange.language.primitives import has_feature, op
from ndrange.library.math.base import is_single
from ndrange.library.math.exponential import exp, exp2, exp10
from ndrange.library.math.logarithm import log, log2, log10
from ndrange.library.math.power import powr
from ndrange.library.math.trigonometric import sincos_moderate, tan

_LOG2_E, _LOG2_10 = math.log2(math.e), math.log2(10)


def _native(ordinary: Callable[..., Any], hardware: Callable[..., Any]) -> Callable[..., Any]:
    def native(*arguments: Any) -> Any:
        if is_single(arguments[0]) and has_feature("approx"):
            return hardware(*arguments)
        return ordinary(*arguments)

    return native


def native_divide(x: Any, y: Any) -> Any:
    return op("fdiv", x, y, fast=True)


def native_recip(x: Any) -> Any:
    return native_divide(1.0, x)


def native_powr(x: Any, y: Any) -> Any:
    return native_exp2(y * native_log2(x)) if is_single(x) else powr(x, y)


def native_tan(x: Any) -> Any:
    return native_divide(native_sin(x), native_cos(x)) if is_single(x) else tan(x)


native_exp = _native(exp, lambda x: op("approx_exp2", x * _LOG2_E))
native_exp2 = exp2
native_exp10 = _native(exp10, lambda x: op("approx_exp2", x * _LOG2_10))
native_log = _native(log, lambda x: op("approx_log2", x) * (1 / _LOG2_E))
native_log2 = _native(log2, lambda x: op("approx_log2", x))
native_log10 = _native(log10, lambda x: op("approx_log2", x) * (1 / _LOG2_10))
native_sin = _native(lambda x: sincos_moderate(x)[0], lambda x: op("approx_sin", x))
native_cos = _native(lambda x: sincos_moderate(x)[1], lambda x: op("approx_cos", x))
