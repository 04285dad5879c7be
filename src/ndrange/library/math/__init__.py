"""Math functions for every language and device, named as in C and OpenCL. docs/math.md gives their accuracy.

They are inlined and vectorized across work-items, so the common path of each is straight-line code in the argument's
own type, with no tables, and what is rare stands behind one `if`. Results that C returns through a pointer come last
in a tuple. Functions that are a single operation, such as `sqrt` and `floor`, are in `ir.ops` instead.
"""

from ndrange.library.math.bessel import cyl_bessel_i0, cyl_bessel_i1, j0, j1, jn, y0, y1, yn
from ndrange.library.math.error_function import erf, erfc, erfcinv, erfcx, erfinv, normcdf, normcdfinv
from ndrange.library.math.exact import (
    fdim,
    fract,
    frexp,
    ilogb,
    ldexp,
    logb,
    maxmag,
    minmag,
    modf,
    nan,
    nextafter,
    round,
    ulp,
)
from ndrange.library.math.exponential import exp, exp2, exp10, expm1
from ndrange.library.math.gamma import lgamma, lgamma_r, tgamma
from ndrange.library.math.hyperbolic import acosh, asinh, atanh, cosh, sinh, tanh
from ndrange.library.math.inverse_trigonometric import acos, acospi, asin, asinpi, atan, atan2, atan2pi, atanpi
from ndrange.library.math.logarithm import log, log1p, log2, log10
from ndrange.library.math.native import (
    native_cos,
    native_divide,
    native_exp,
    native_exp2,
    native_exp10,
    native_log,
    native_log2,
    native_log10,
    native_powr,
    native_recip,
    native_sin,
    native_tan,
)
from ndrange.library.math.power import pow, pown, powr, rootn
from ndrange.library.math.remainders import fmod, remainder, remquo
from ndrange.library.math.roots import cbrt, hypot, rcbrt, rhypot
from ndrange.library.math.trigonometric import cos, cospi, sin, sincos, sincospi, sinpi, tan, tanpi

__all__ = [
    "acos", "acosh", "acospi", "asin", "asinh", "asinpi", "atan", "atan2", "atan2pi", "atanh", "atanpi", "cbrt", "cos",
    "cosh", "cospi", "cyl_bessel_i0", "cyl_bessel_i1", "erf", "erfc", "erfcinv", "erfcx", "erfinv", "exp", "exp2",
    "exp10", "expm1", "fdim", "fmod", "fract", "frexp", "hypot", "ilogb", "j0", "j1", "jn", "ldexp", "lgamma",
    "lgamma_r", "log", "log1p", "log2", "log10", "logb", "maxmag", "minmag", "modf", "nan", "native_cos",
    "native_divide", "native_exp", "native_exp2", "native_exp10", "native_log", "native_log2", "native_log10",
    "native_powr", "native_recip", "native_sin", "native_tan", "nextafter", "normcdf", "normcdfinv", "pow", "pown",
    "powr", "rcbrt", "remainder", "remquo", "rhypot", "rootn", "round", "sin", "sincos", "sincospi", "sinh", "sinpi",
    "tan", "tanh", "tanpi", "tgamma", "ulp", "y0", "y1", "yn",
]  # fmt: skip
