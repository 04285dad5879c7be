"""Math functions for every language and device, named as in C and OpenCL. docs/math.md gives their accuracy.

They are inlined and vectorized across work-items, so the common path of each is straight-line code in the argument's
own type, with no tables, and what is rare stands behind one `if`. Results that C returns through a pointer come last
in a tuple. Functions that are a single operation, such as `sqrt` and `floor`, are in `ir.ops` instead.
"""

import importlib
from typing import Any

_FUNCTIONS = {
    "bessel": "cyl_bessel_i0 cyl_bessel_i1 j0 j1 jn y0 y1 yn",
    "error_function": "erf erfc erfcinv erfcx erfinv normcdf normcdfinv",
    "exact": "fdim fract frexp ilogb ldexp logb maxmag minmag modf nan nextafter round ulp",
    "exponential": "exp exp2 exp10 expm1",
    "gamma": "lgamma lgamma_r tgamma",
    "hyperbolic": "acosh asinh atanh cosh sinh tanh",
    "inverse_trigonometric": "acos acospi asin asinpi atan atan2 atan2pi atanpi",
    "logarithm": "log log1p log2 log10",
    "native": "native_cos native_divide native_exp native_exp2 native_exp10 native_log native_log2 native_log10"
    " native_powr native_recip native_sin native_tan",
    "power": "pow pown powr rootn",
    "remainders": "fmod remainder remquo",
    "roots": "cbrt hypot rcbrt rhypot",
    "trigonometric": "cos cospi sin sincos sincospi sinpi tan tanpi",
}
_MODULE_OF = {name: module for module, names in _FUNCTIONS.items() for name in names.split()}

__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    """A kernel's first compilation imports only the functions that it calls."""
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
