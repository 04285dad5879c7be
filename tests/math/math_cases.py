"""Each math function with its bound, a reference in extended precision, and the arguments worth trying."""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import mpmath as mp
import numpy as np

WIDE = np.longdouble
PI = 4 * np.arctan(WIDE(1))
INF, NAN = math.inf, math.nan


class Case(NamedTuple):
    """`domain` is where the function is most interesting; a `range` marks an integer argument."""

    name: str
    bound: float  # in ULP; 0 is exact, and 0.5 is correctly rounded
    reference: Callable
    domain: tuple
    slow: bool = False
    floor: Callable | None = None  # a result smaller than this has its error measured in the ULP of this


def precise(function, special):
    """A reference from mpmath. `special` gives the result where it returns one."""

    def one(x):
        if (known := NAN if x != x else special(float(x))) is not None:
            return WIDE(known)
        with mp.workprec(100):
            fraction, exponent = mp.frexp(function(mp.mpf(float(x))))
            wide = WIDE(float(fraction)) + WIDE(float(fraction - float(fraction)))
        return np.ldexp(wide, max(-5000, min(5000, exponent)))

    return lambda xs: np.array([one(x) for x in xs], WIDE)


def erfcinv(c):
    if c > 1:
        return -erfcinv(2 - c)
    return mp.erfinv(1 - c) if c > 1e-3 else mp.findroot(lambda y: mp.log(mp.erfc(y) / c), mp.sqrt(-mp.log(c)))


def erfcx(x):
    with mp.extraprec(100):
        return mp.erfc(x) * mp.exp(x * x) if x < 1e12 else 1 / (x * mp.sqrt(mp.pi))


def saturating(low, high):
    return lambda x: low if x < -50 else high if x > 50 else None


def on_interval(low, high, sign):
    return lambda x: NAN if not low <= x <= high else {low: -sign * INF, high: sign * INF}.get(x)


def gamma_special(x):
    if x == 0 or x == INF:
        return math.copysign(INF, x)
    return NAN if x < 0 and np.rint(x) == x else None


def sinpi(x):
    n = np.rint(x)
    return np.where(x - n == 0, np.copysign(0, x), np.sin(PI * (x - n)) * np.where(n % 2 == 0, 1, -1))


def cospi(x):
    return sinpi(abs(abs(x) % 2 - 1) - 0.5) + 0


def powr(x, y):
    undefined = (x < 0) | np.isnan(x + 0 * np.sign(y)) | np.isnan(y * np.log(x))
    return np.where(undefined, NAN, abs(x) ** y)


def rootn(x, n):
    root = abs(x) ** (1 / n)
    return np.where(n % 2 == 1, np.copysign(root, x), np.where((x < 0) | (n == 0), NAN, root))


@np.vectorize(otypes=[WIDE])
def remainder(x, y):
    return NAN if y == 0 or np.isinf(x) else math.remainder(x, y)


def magnitude(prefers, tie):
    return lambda x, y: np.where(prefers(abs(x), abs(y)), x, np.where(prefers(abs(y), abs(x)), y, tie(x, y)))


def logb(x):
    return np.where(x == 0, -INF, np.where(np.isfinite(x), np.frexp(x)[1] - 1, abs(x)))


def bessel(name, bound, function, order, special, oscillates_from=INF):
    def amplitude(x):
        return np.where(abs(x) > oscillates_from, 1 / np.sqrt(abs(x)), 0)

    return Case(name, bound, precise(lambda x: function(order, x), special), ((-20, 20),), slow=True, floor=amplitude)


def odd_limits(x):
    return x if x == 0 else 1 / x if abs(x) == INF else None


def second_kind_limits(x):
    return NAN if x < 0 else {0: -INF, INF: 0}.get(x)


UNIT, ANGLES, SMALL, POSITIVE = (-1, 1), (-100, 100), (-5, 5), (0, 4)
CASES = [
    Case("acos", 4, np.arccos, (UNIT,)),
    Case("acosh", 4, np.arccosh, ((1, 4),)),
    Case("acospi", 5, lambda x: np.arccos(x) / PI, (UNIT,)),
    Case("asin", 4, np.arcsin, (UNIT,)),
    Case("asinh", 4, np.arcsinh, (SMALL,)),
    Case("asinpi", 5, lambda x: np.arcsin(x) / PI, (UNIT,)),
    Case("atan", 5, np.arctan, (SMALL,)),
    Case("atan2", 6, np.arctan2, (SMALL, SMALL)),
    Case("atan2pi", 6, lambda y, x: np.arctan2(y, x) / PI, (SMALL, SMALL)),
    Case("atanh", 5, np.arctanh, (UNIT,)),
    Case("atanpi", 5, lambda x: np.arctan(x) / PI, (SMALL,)),
    Case("cbrt", 2, np.cbrt, (ANGLES,)),
    Case("cos", 4, np.cos, (ANGLES,)),
    Case("cosh", 4, np.cosh, (SMALL,)),
    Case("cospi", 4, cospi, (SMALL,)),
    bessel("cyl_bessel_i0", 8, mp.besseli, 0, lambda x: INF if abs(x) > 800 else None),
    bessel("cyl_bessel_i1", 8, mp.besseli, 1, lambda x: x * INF if abs(x) > 800 else x if x == 0 else None),
    Case("erf", 16, precise(mp.erf, lambda x: x if x == 0 else saturating(-1, 1)(x)), ((-6, 6),), slow=True),
    Case("erfc", 16, precise(mp.erfc, saturating(2, 0)), ((-3, 28),), slow=True),
    Case("erfcinv", 6, precise(erfcinv, on_interval(0, 2, -1)), ((0, 2),), slow=True),
    Case("erfcx", 6, precise(erfcx, lambda x: INF if x < -50 else 0 if x == INF else None), ((-9, 30),), slow=True),
    Case("erfinv", 6, precise(mp.erfinv, lambda x: x if x == 0 else on_interval(-1, 1, 1)(x)), (UNIT,), slow=True),
    Case("exp", 3, np.exp, (ANGLES,)),
    Case("exp2", 3, np.exp2, (ANGLES,)),
    Case("exp10", 3, lambda x: 10**x, ((-50, 50),)),
    Case("expm1", 3, np.expm1, (SMALL,)),
    Case("fdim", 0.501, lambda x, y: np.where(x <= y, 0, x - y), (SMALL, SMALL)),
    Case("fmod", 0, np.fmod, (ANGLES, SMALL)),
    Case("hypot", 4, np.hypot, (SMALL, SMALL)),
    bessel("j0", 6, mp.besselj, 0, lambda x: 0 if abs(x) == INF else None, 1),
    bessel("j1", 6, mp.besselj, 1, odd_limits, 1),
    Case("ldexp", 0.5, lambda x, n: np.ldexp(x, n.astype(np.int32)), (SMALL, range(-1100, 1100))),
    Case(
        "lgamma",
        16,
        precise(lambda x: mp.loggamma(x).real, lambda x: None if gamma_special(x) is None else INF),
        ((-14, 20),),
        slow=True,
        floor=lambda x: 8 * (x < -2),
    ),
    Case("log", 3, np.log, (POSITIVE,)),
    Case("log1p", 2, np.log1p, ((-1, 3),)),
    Case("log2", 3, np.log2, (POSITIVE,)),
    Case("log10", 3, np.log10, (POSITIVE,)),
    Case("logb", 0, logb, (SMALL,)),
    Case("maxmag", 0, magnitude(np.greater, np.fmax), (SMALL, SMALL)),
    Case("minmag", 0, magnitude(np.less, np.fmin), (SMALL, SMALL)),
    Case("normcdf", 6, precise(mp.ncdf, saturating(0, 1)), ((-39, 6),), slow=True),
    Case("normcdfinv", 8, precise(lambda p: -mp.sqrt(2) * erfcinv(2 * p), on_interval(0, 1, 1)), ((0, 1),), slow=True),
    Case("pow", 16, np.power, (POSITIVE, (-250, 250))),
    Case("pown", 16, np.power, (SMALL, range(-250, 250))),
    Case("powr", 16, powr, (POSITIVE, (-2000, 2000))),
    Case("rcbrt", 2, lambda x: 1 / np.cbrt(x), (ANGLES,)),
    Case("remainder", 0, remainder, (ANGLES, SMALL)),
    Case("rhypot", 4, lambda x, y: 1 / np.hypot(x, y), (SMALL, SMALL)),
    Case("rootn", 16, rootn, (ANGLES, range(-20, 20))),
    Case("round", 0, lambda x: np.where(abs(np.modf(x)[0]) == 0.5, x + np.copysign(0.5, x), np.rint(x)), (ANGLES,)),
    Case("sin", 4, np.sin, (ANGLES,)),
    Case("sinh", 4, np.sinh, (SMALL,)),
    Case("sinpi", 4, sinpi, (SMALL,)),
    Case("tan", 5, np.tan, (ANGLES,)),
    Case("tanh", 5, np.tanh, (SMALL,)),
    Case("tanpi", 6, lambda x: sinpi(x) / cospi(x), (SMALL,)),
    Case("tgamma", 16, precise(mp.gamma, gamma_special), ((-45, 45),), slow=True),
    bessel("y0", 6, mp.bessely, 0, second_kind_limits, 0.5),
    bessel("y1", 6, mp.bessely, 1, second_kind_limits, 0.5),
]


def landmarks(dtype):
    """Where functions change their nature, overflow, underflow or cancel."""
    info = np.finfo(dtype)
    overflow, underflow = math.log(info.max), math.log(info.smallest_subnormal)
    near_quarter_turns = {4: [16367173 * 2.0**72, 252.89820861816406], 8: [6381956970095103 * 2.0**797]}
    sizes = [
        *(0, 0.5, 1, 2, 3, INF, info.max, info.smallest_subnormal, 1 - info.epsneg, 1 / info.eps + 1),
        *(0.25, 0.5 - info.epsneg / 2, 0.75, 1 + info.eps, 1.5, 2.5, 12, 23, 35.03, 38.5, 171.6, 177.5, info.tiny),
        *(math.pi / 2, math.pi, overflow - 1e-4, overflow + 1e-4, overflow + 0.693, underflow, underflow + 3),
        *(info.maxexp, info.maxexp - 0.25, *near_quarter_turns.get(info.dtype.itemsize, ())),
    ]
    return np.array([NAN] + [signed for size in sizes for signed in (float(size), -float(size))], dtype)


def special_arguments(case, dtype):
    values = landmarks(dtype)[: 21 if len(case.domain) > 1 else None]
    integers = np.array([0, 1, -1, 2, -2, 3, -3, 277, -277, 2**24 + 1, 2**31 - 1, -(2**31)], np.int32)
    choices = [integers if isinstance(domain, range) else values for domain in case.domain]
    return [np.array(column) for column in zip(*itertools.product(*choices), strict=True)]


def random_arguments(case, dtype, count, seed=0):
    """A quarter each: within the domain, shrunk towards zero, beside landmarks, and any bits at all."""
    random, size = np.random.default_rng(seed), np.dtype(dtype).itemsize

    def column(domain):
        if isinstance(domain, range):
            return random.integers(domain.start, domain.stop, count, np.int32)
        inside, shrink = random.uniform(*domain, count), 2 ** -random.uniform(0, 8 * size, count)
        with np.errstate(all="ignore"):
            beside = random.choice(landmarks(dtype), count) * (1 + shrink * random.uniform(-1, 1, count))
            anything = random.integers(0, 256, count * size, np.uint8).view(dtype)
            anything[np.isnan(anything)] = NAN
            kinds = [inside, inside * shrink**0.25, beside, anything]
            return np.choose(np.arange(count) % 4, kinds).astype(dtype)

    return [column(domain) for domain in case.domain]


def sample_arguments(case, dtype, count):
    both = zip(special_arguments(case, dtype), random_arguments(case, dtype, count), strict=True)
    return [np.concatenate(pair) for pair in both]


def errors(case, arguments, results):
    """The error of each result in ULP. A wrong NaN, or a wrong sign on an exact zero, is infinitely wrong."""
    info = np.finfo(results.dtype)
    with np.errstate(all="ignore"):
        exact = case.reference(*(argument.astype(WIDE) for argument in arguments))
        size = np.maximum(abs(exact), case.floor(*arguments) if case.floor else 0)
        exponent = np.frexp(np.clip(size, info.tiny, info.max))[1]
        beyond = np.ldexp(WIDE(1), info.maxexp)
        distance = abs(np.clip(results.astype(WIDE), -beyond, beyond) - np.clip(exact, -beyond, beyond))
        error = (distance / np.ldexp(WIDE(1), exponent - info.nmant - 1)).astype(float)
    error[np.isnan(exact) & np.isnan(results)] = 0
    if not case.name.endswith("mag"):
        error[(exact == 0) & ((results != 0) | (np.signbit(results) != np.signbit(exact)))] = INF
    error[np.isnan(error) | (np.isinf(exact) & (results != exact))] = INF
    return error
