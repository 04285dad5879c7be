"""Results that must be exact, functions with several results, and the fast variants."""

import math as python_math

import mpmath as mp
import numpy as np
import pytest
from math_cases import landmarks
from math_runners import interpreted, on_device

from ndrange.frontends.python import translate_function
from ndrange.ir import F64, Module
from ndrange.library import math

INF, NAN = python_math.inf, python_math.nan
each_type = pytest.mark.parametrize("dtype", ["f4", "f8"])


def assert_same(actual, expected):
    assert list(map(str, actual)) == list(map(str, np.asarray(expected, actual.dtype)))


def values_of(dtype):
    with np.errstate(over="ignore"):
        return np.concatenate([landmarks(dtype), np.random.default_rng(0).normal(0, 50, 100).astype(dtype)])


def exact_cases(x, y):
    return math.pow(x, y), math.cbrt(x * x * x), math.hypot(3 * x, 4 * x), math.log2(math.exp2(y)), math.tgamma(x)


def round_numbers(x):
    return math.log10(x), math.cos(0 * x), math.exp(0 * x), math.erfc(0 * x), math.atan2pi(x, -x), math.acospi(-x / x)


def parts(x):
    return *math.frexp(x), math.ilogb(x), *math.modf(x), *math.fract(x), math.ulp(x)


@each_type
def test_whole_results_are_exact(queue, dtype):
    x, y = (grid.ravel() for grid in np.meshgrid(np.arange(1, 11), np.arange(8)))
    results = on_device(queue, exact_cases, [x.astype(dtype), y.astype(dtype)], [dtype] * 5)
    for actual, expected in zip(results, [x**y, x, 5 * x, y, [python_math.factorial(n - 1) for n in x]], strict=True):
        assert_same(actual, expected)
    powers = np.arange(11)
    results = on_device(queue, round_numbers, [(10**powers).astype(dtype)], [dtype] * 6)
    for actual, expected in zip(results, [powers, 1, 1, 1, 0.75, 1], strict=True):
        assert_same(actual, np.broadcast_to(expected, 11))


@each_type
def test_tanpi_of_quarters_is_exact(queue, dtype):
    assert_same(on_device(queue, math.tanpi, [np.array([0.25, -0.25, 0.75, 100.25], dtype)])[0], [1, -1, -1, 1])


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_taking_floats_apart(queue, dtype):
    x = values_of(dtype)
    results = on_device(queue, parts, [x], [dtype, "i4", "i4", *[dtype] * 5])
    with np.errstate(all="ignore"):
        fraction, exponent = np.frexp(x)
        exponent = np.where(np.isfinite(x), exponent, 0)
        ilogb = np.select([x == 0, np.isfinite(x)], [-(2**31), exponent - 1], 2**31 - 1)
        fract = np.where(
            (x == 0) | np.isinf(x), np.copysign(0, x), np.minimum(x - np.floor(x), 1 - np.finfo(dtype).epsneg)
        )
        below_largest = np.minimum(abs(x), np.nextafter(np.finfo(dtype).max, 0))
        ulp = np.where(np.isinf(x), INF, np.spacing(below_largest))
    for actual, expected in zip(
        results, [fraction, exponent, ilogb, *np.modf(x), fract, np.floor(x), ulp], strict=True
    ):
        assert_same(actual, expected)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_nextafter_and_nan(queue, dtype):
    x, y = (grid.ravel() for grid in np.meshgrid(landmarks(dtype)[:21], landmarks(dtype)[:21]))
    with np.errstate(all="ignore"):
        assert_same(on_device(queue, math.nextafter, [x, y])[0], np.where(x == y, y, np.nextafter(x, y)))
    codes = np.array([0, 5], f"u{dtype[1]}")
    assert_same(
        on_device(queue, math.nan, [codes], [dtype])[0].view(codes.dtype),
        np.array(NAN, dtype).view(codes.dtype) + codes,
    )


@each_type
def test_second_results(queue, dtype):
    x, y = np.array([[7, 5, -7, 1000, 2.0**70, 1, INF], [2, 2, 2, -1, 3, 0, 1]], dtype)
    rest, quotient = on_device(queue, math.remquo, [x, y], [dtype, "i4"])
    assert_same(rest, [-1, 1, 1, 0, 1, NAN, NAN])
    assert_same(quotient, [4, 2, -4, -104, 2**70 // 3 % 128, 0, 0])
    x = np.array([0.5, -0.5, -1.5, -30.5, 0, -2], dtype)
    assert_same(on_device(queue, math.lgamma_r, [x], [dtype, "i4"])[1], [1, -1, 1, -1, 0, 0])
    np.testing.assert_allclose(on_device(queue, math.sincos, [x], [dtype] * 2), [np.sin(x), np.cos(x)], rtol=1e-6)


@each_type
def test_lengths_of_many_sides(queue, dtype):
    scales = np.array([1, np.finfo(dtype).max / 8, np.finfo(dtype).smallest_subnormal], dtype)
    (length,) = on_device(queue, math.hypot, [scales * side for side in (1, 2, 2, 4)])
    np.testing.assert_allclose(length, scales * 5, rtol=2 * np.finfo(dtype).eps)


@each_type
@pytest.mark.parametrize(("function", "reference"), [(math.jn, mp.besselj), (math.yn, mp.bessely)], ids=["jn", "yn"])
def test_bessel_functions_of_any_order(queue, dtype, function, reference):
    n, x = (grid.ravel() for grid in np.meshgrid([-3, 0, 1, 2, 7, 20], [0.5, 3, 19.5, 100]))
    (results,) = on_device(queue, function, [n.astype("i4"), x.astype(dtype)], [dtype])
    expected = np.array([reference(int(order), float(place)) for order, place in zip(n, x, strict=True)], float)
    assert (abs(results - expected) <= 16 * np.finfo(dtype).eps * np.maximum(abs(expected), (x > n) / np.sqrt(x))).all()


NATIVE = {
    **{name: getattr(np, name) for name in ("cos", "exp", "exp2", "log", "log2", "log10", "sin", "tan", "divide")},
    "exp10": lambda x: 10**x,
    "powr": np.power,
    "recip": np.reciprocal,
}


@pytest.mark.parametrize("features", [["fma"], ["fma", "approx"]])
@pytest.mark.parametrize("name", NATIVE)
def test_native_variants(name, features):
    x = np.array([0.01, 0.7, 1, 2.5, 9], "f4")
    arguments = [x, x[::-1]] if name in ("divide", "powr") else [x]
    np.testing.assert_allclose(interpreted(f"native_{name}", arguments, features), NATIVE[name](*arguments), rtol=1e-5)


def test_float32_never_needs_float64():
    """Some devices have none, and on most it is slow."""
    types = dict.fromkeys(("ldexp", "pown", "rootn"), "f4,i4") | {"jn": "i4,f4", "yn": "i4,f4", "nan": "u4"}
    binary = "atan2 atan2pi fdim fmod maxmag minmag native_divide native_powr nextafter pow powr remainder remquo"
    types |= dict.fromkeys(binary.split(), "f4,f4")
    for name in math.__all__:
        function = translate_function(Module(), getattr(math, name), types.get(name, "f4").split(","), name)
        assert F64 not in {instr.type for instr in function.instrs()}, name
