"""Operations on float16. Each converts its operands to that type."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ndrange.language import rsqrt
from ndrange.language.primitives import op


def _on_halves(function: Any) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        return function(*[np.float16(operand) for operand in operands])

    return apply


hadd, hsub, hmul, hdiv = map(_on_halves, (operator.add, operator.sub, operator.mul, operator.truediv))
heq, hne, hge = map(_on_halves, (operator.eq, operator.ne, operator.ge))
hgt, hle, hlt = map(_on_halves, (operator.gt, operator.le, operator.lt))
hneg, habs, hmin, hmax = map(_on_halves, (operator.neg, operator.abs, np.fmin, np.fmax))
hsin, hcos, hexp, hexp2 = map(_on_halves, (np.sin, np.cos, np.exp, np.exp2))
hlog, hlog2, hlog10, hsqrt = map(_on_halves, (np.log, np.log2, np.log10, np.sqrt))
hfloor, hceil, hrint, htrunc = map(_on_halves, (np.floor, np.ceil, np.rint, np.trunc))
hfma = _on_halves(lambda a, b, c: op("fma", a, b, c))
hrcp = _on_halves(lambda x: np.float16(1) / x)
hrsqrt = _on_halves(lambda x: np.float16(rsqrt(np.float32(x))))
hexp10 = _on_halves(lambda x: np.float16(np.float32(10) ** np.float32(x)))
