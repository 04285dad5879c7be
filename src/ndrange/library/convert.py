"""Conversions that saturate or round in a chosen direction. Targets are NumPy codes; modes are `rtz`, `rtp`, `rtn`."""

from __future__ import annotations

from typing import Any

import numpy as np

from ndrange.language.primitives import bitcast, dtype_of, op
from ndrange.library.math.base import bits_of


def saturate(x: Any, target: str) -> Any:
    """From one integer type to another."""
    have, want = np.iinfo(dtype_of(x)), np.iinfo(target)
    if want.min > have.min:
        x = op("smax", x, want.min)
    if want.max < have.max:
        x = op("umin" if have.min == 0 else "smin", x, want.max)
    return np.dtype(target).type(x)


def round_float(x: Any, target: str, mode: str) -> Any:
    """To a narrower float."""
    nearest = op("fconvert", x, dtype=target)
    back = op("fconvert", nearest, dtype=dtype_of(x))
    return corrected(nearest, back > x, back < x, mode)


def round_integer(x: Any, target: str, mode: str) -> Any:
    """To a float that may not hold it exactly."""
    signed, limits = dtype_of(x).kind == "i", np.iinfo(dtype_of(x))
    nearest = op("sitofp" if signed else "uitofp", x, dtype=target)
    wide = np.float32(nearest) if target == "f2" else nearest
    back = op("fptosi" if signed else "fptoui", wide, dtype=dtype_of(x))
    # Converting back saturates, which hides a step past the ends of the integer type.
    return corrected(nearest, (back > x) | (wide >= limits.max + 1.0), (back < x) | (wide < limits.min + 0.0), mode)


def corrected(nearest: Any, too_high: Any, too_low: Any, mode: str) -> Any:
    """Step to the neighbour if rounding to nearest went the wrong way. Floats of one sign are ordered as their bits."""
    bits = bits_of(nearest)
    if mode == "rtz":
        step = -1 if (too_low if bits < 0 else too_high) else 0
    elif mode == "rtp":
        step = (-1 if bits < 0 else 1) if too_low else 0
    else:
        step = (1 if bits < 0 else -1) if too_high else 0
    return bitcast(op("add", bits, dtype_of(bits).type(step)), dtype_of(nearest))
