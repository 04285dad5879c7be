"""`math`, `cmath` and NumPy's functions, against the real ones. The library's own tests measure their accuracy."""

import cmath
import itertools
import math

import numpy as np
import pytest
from language.harness import interpreted

import ndrange as nd
from ndrange.frontends.python.functions import HANDLERS

REALS = [-2.5, -0.75, 0, 0.5, 3, 40.25]
COMPLEXES = [0.3 + 0.9j, -4 + 0j, -1.5 - 2j, 3j, 20 - 0.25j]
UFUNCS = sorted((callee for callee in HANDLERS if isinstance(callee, np.ufunc)), key=lambda ufunc: ufunc.__name__)


def apply(function, inputs, outputs):
    i = nd.global_id(0)
    results = function(*[column[i] for column in inputs])
    for out, result in zip(outputs, results if isinstance(results, tuple) else (results,), strict=True):
        assert not isinstance(function, np.ufunc) or result.dtype == out.dtype
        out[i] = result


def compare(function, *columns):
    rows, expected = [], []
    for row in itertools.product(*columns):
        try:
            with np.errstate(all="ignore"):
                result = function(*row)
        except (ValueError, ZeroDivisionError):
            continue
        rows.append(row)
        expected.append(result if isinstance(result, tuple) else (result,))
    inputs, expected = (tuple(map(np.array, zip(*table, strict=True))) for table in (rows, expected))
    outputs = tuple(map(np.zeros_like, expected))
    interpreted(apply, function, inputs, outputs, global_size=len(rows))
    tolerance = 1e-5 if columns[0].dtype.char in "fF" else 1e-13
    for actual, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=tolerance)


@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda ufunc: ufunc.__name__)
def test_ufuncs(ufunc):
    signatures = {signature.partition("->")[0] for signature in ufunc.types}
    floats, integers = np.float32(REALS), np.int32([-7, 2, 12])
    cases = {"f": [floats], "ff": [floats] * 2, "fi": [floats, integers], "i": [integers], "ii": [integers] * 2}
    cases["dd"] = [np.float64(REALS)] * 2
    assert signatures & set(cases)
    for signature in sorted(signatures & set(cases)):
        compare(ufunc, *cases[signature])


@pytest.mark.parametrize(
    "name",
    "acos acosh asin asinh atan atanh cbrt ceil cos cosh degrees erf erfc exp exp2 expm1 fabs floor frexp gamma"  # noqa: SIM905
    " isfinite isinf isnan lgamma log log10 log1p log2 modf radians sin sinh sqrt tan tanh trunc".split(),
)
def test_math_of_one_number(name):
    compare(getattr(math, name), np.float64(REALS))


@pytest.mark.parametrize("name", ["atan2", "copysign", "fmod", "hypot", "log", "nextafter", "pow", "remainder"])
def test_math_of_two_numbers(name):
    compare(getattr(math, name), np.float64(REALS), np.int32([-2, 3]))


def test_math_of_integers():
    compare(math.gcd, np.int64([0, -12, 2**62]), np.int64([0, 18]))
    compare(math.isqrt, np.int64([0, 15, 16, (2**31 + 1) ** 2 - 1, 2**63 - 1]))
    compare(math.floor, np.int64([-3, 2**40]))
    compare(lambda n: (int(n).bit_length(), int(n).bit_count(), math.ldexp(1.5, int(n))), np.int64([0, -5, 255]))


@pytest.mark.parametrize("name", ["sqrt", "exp", "log", "log10", "sin", "cos", "tan", "sinh", "cosh", "tanh"])
def test_complex_functions(name):
    compare(getattr(cmath, name), np.complex128(COMPLEXES))
    compare(getattr(np, name), np.complex64(COMPLEXES))


def test_complex_arithmetic():
    numbers = np.complex128(COMPLEXES)
    compare(lambda z: (abs(z), z.conjugate(), np.angle(z), cmath.rect(*cmath.polar(z)).real + 1, z**-2), numbers)
    compare(lambda z, w: (z**w, complex(z.imag, w.real)), numbers, numbers[:3])


def test_other_functions():
    def several(x):
        return round(x), np.round(x, 1), np.clip(x, -1, 2), np.where(x > 0, x, 7), x.view(np.int32), *divmod(x, 0.7)

    compare(several, np.float32(REALS))


def test_math_keeps_float32_and_does_not_raise():
    def kernel(x, out):
        out[0] = isinstance(math.exp(x[0]) * math.sqrt(len(x)) * math.pi, np.float32)
        out[1], out[2], out[3] = math.sqrt(x[0]), math.log(x[1]), 1.0 / float(x[1])

    out = np.zeros(4)
    interpreted(kernel, np.float32([-1, 0]), out)
    np.testing.assert_array_equal(out, [1, np.nan, -np.inf, np.inf])
