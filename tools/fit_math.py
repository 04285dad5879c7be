"""Derives every constant of the math library: `python tools/fit_math.py` rewrites `library/math/coefficients.py`.

Each polynomial minimises the greatest weighted error. Its coefficients are rounded one at a time, lowest first, and
the rest are fitted again to make up for each rounding.
"""

import textwrap
from pathlib import Path

import mpmath as mp
import numpy as np

OUTPUT = Path(__file__).parents[1] / "src/ndrange/library/math/coefficients.py"
TYPES = {4: np.float32, 8: np.float64}
SAMPLES = 300
mp.mp.dps = 60


def chebyshev_basis(low, high, count):
    """The Chebyshev polynomials of an interval, as arrays of `count` exact coefficients."""
    basis = [np.array([mp.mpf(1)] + [0] * count)]
    for degree in range(count - 1):
        product = (2 * np.roll(basis[-1], 1) - (low + high) * basis[-1]) / (high - low)
        basis.append(2 * product - basis[-2] if degree else product)
    return np.array(basis)[:, :count]


def minimax(matrix, target):
    """Lawson's iteration: least squares, with ever more emphasis where the error is large."""
    emphasis = np.ones(len(target))
    for _ in range(40):
        root = np.sqrt(emphasis + 1e-6)
        solution = np.linalg.lstsq(matrix * root[:, None], target * root)[0]
        emphasis *= abs(matrix @ solution - target) + 1e-100
        emphasis /= emphasis.max()
    return solution


def fit(function, weight, low, high, count, type):
    """Corrections are solved for in float64, but residuals are exact, so the result converges to full precision."""
    low, high = mp.mpf(low), mp.mpf(high)
    nodes = np.cos((np.arange(SAMPLES) + 0.5) * np.pi / SAMPLES)
    points = (nodes.astype(object) * (high - low) + high + low) / 2
    values = np.array([function(x) for x in points])
    weights = np.array([abs(float(weight(x))) for x in points])
    basis, coefficients = chebyshev_basis(low, high, count), np.zeros(count, object)

    def residual():
        return weights * (values - np.polynomial.polynomial.polyval(points, coefficients)).astype(float)

    for fixed in (0, 0, *range(count)):
        free = count - fixed
        matrix = (
            np.polynomial.chebyshev.chebvander(nodes, free - 1) * (weights * points.astype(float) ** fixed)[:, None]
        )
        coefficients[fixed:] += minimax(matrix, residual()).astype(object) @ basis[:free, :free]
        coefficients[fixed] = mp.mpf(float(type(coefficients[fixed])))
    return [type(coefficient) for coefficient in coefficients], abs(residual()).max()


def remainder(function, head, power, *, squared=False):
    """The P, and its weight, in `function(x) = head(x) + x**power * P(x)`, or with `P(x**2)` if `squared`."""
    root = mp.sqrt if squared else mp.mpf
    return (
        lambda t: (function(root(t)) - head(root(t))) / root(t) ** power,
        lambda t: root(t) ** power / function(root(t)),
    )


def relative(function):
    return function, lambda x: 1 / function(x)


def odd(function):
    return remainder(function, lambda x: x, 3, squared=True)


def exponential(base):
    return remainder(lambda x: mp.power(base, x), lambda x: 1, 1)


def log1p_remainder(f):
    return (mp.log1p(f) - f) / f**2


def log1p_weight(f):
    """The same polynomial serves `(1 + f) / 2`, whose logarithm may be the smaller one."""
    return f**2 / min(abs(mp.log1p(f)), mp.ln2 - mp.log1p(f))


def erfcx(x):
    return mp.erfc(x) * mp.exp(x * x)


def erfcx_slope(q):
    x = 3 * (1 + q) / (1 - q)
    return (1 / erfcx(x) - 1) / (2 * x)


def erfinv_ratio(v):
    w = v + 3
    x = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x


def erfinv_tail(v):
    w = mp.exp(v + 4)
    complement = mp.exp(-w) / (1 + mp.sqrt(-mp.expm1(-w)))
    return mp.findroot(lambda y: mp.log(mp.erfc(y) / complement), mp.sqrt(w)) / mp.sqrt(w)


def stirling(t):
    x = 1 / mp.sqrt(t)
    return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)


def bessel_series(function, order):
    return relative(lambda t: function(order, mp.sqrt(t)) / mp.sqrt(t) ** order)


def bessel_y_series(order):
    def regular(t):
        x = mp.sqrt(t)
        return (mp.bessely(order, x) - 2 / mp.pi * (mp.besselj(order, x) * mp.log(x) - order / x)) / x**order

    return regular, lambda t: 1


def bessel_wave(order, part):
    def factor(t):
        x = 4 / (t + 1)
        both = mp.sqrt(mp.pi * x) * mp.mpc(mp.besselj(order, x), -mp.bessely(order, x)) * mp.expj(x)
        return part(both)

    return factor, lambda t: 1


def bessel_growth(order):
    return relative(lambda t: mp.besseli(order, 16 / (t + 1)) * mp.exp(-16 / (t + 1)) * mp.sqrt(16 / (t + 1)))


def bessel_polynomials(n):
    waves = f"J{n}(x) - i Y{n}(x) = (U(4 / x - 1) + i V(4 / x - 1)) exp(-i x) / sqrt(pi x)"
    second_kind = f"Y{n}(x) = (J{n}(x) log(x) - {n} / x) 2 / pi + x**{n} P(x**2)"
    return {
        f"J{n}": (f"J{n}(x) = x**{n} P(x**2)", bessel_series(mp.besselj, n), (0, 4), {4: 6, 8: 9}),
        f"Y{n}": (second_kind, bessel_y_series(n), (0, 4), {4: 6, 8: 10}),
        f"BESSEL_U{n}": (waves, bessel_wave(n, mp.re), (-1, 1), {4: 9, 8: 27}),
        f"BESSEL_V{n}": (waves, bessel_wave(n, mp.im), (-1, 1), {4: 9, 8: 27}),
        f"I{n}": (f"I{n}(x) = x**{n} P(x**2)", bessel_series(mp.besseli, n), (0, 64), {4: 10, 8: 15}),
        f"I{n}_LARGE": (f"I{n}(x) = P(16 / x - 1) exp(x) / sqrt(x)", bessel_growth(n), (-1, 1), {4: 6, 8: 24}),
    }


# Each has a formula, (P, weight), the interval or one per size, and the number of coefficients per size.
POLYNOMIALS = {
    "EXP": ("e**r = 1 + r P(r)", exponential(mp.e), (-0.3467, 0.3467), {4: 5, 8: 11}),
    "EXP2": ("2**r = 1 + r P(r)", exponential(2), (-0.5, 0.5), {4: 5, 8: 11}),
    "EXP10": ("10**r = 1 + r P(r)", exponential(10), (-0.1506, 0.1506), {4: 6, 8: 11}),
    "EXPM1": ("e**r - 1 = r + r**2 P(r)", remainder(mp.expm1, lambda r: r, 2), (-0.351, 0.351), {4: 5, 8: 10}),
    "LOG1P": ("log(1 + f) = f + f**2 P(f)", (log1p_remainder, log1p_weight), (-0.25, 0.5), {4: 8}),
    "LOG_RATIO": (
        "log((2 + s) / (2 - s)) = s + s**3 P(s**2)",
        odd(lambda s: 2 * mp.atanh(s / 2)),
        {4: (0, 0.1178), 8: (0, 0.16)},
        {4: 4, 8: 8},
    ),
    "SIN": ("sin(r) = r + r**3 P(r**2)", odd(mp.sin), (0, 0.632), {4: 3, 8: 6}),
    "COS": ("cos(r) = 1 + r**2 P(r**2)", remainder(mp.cos, lambda r: 1, 2, squared=True), (0, 0.632), {4: 3, 8: 6}),
    "TANPI": (
        "tan(pi r) = 3 r + r P(r**2)",
        remainder(lambda r: mp.tan(mp.pi * r), lambda r: 3 * r, 1, squared=True),
        (0, 1 / 16),
        {4: 7, 8: 15},
    ),
    "ASIN": ("asin(s) = s + s**3 P(s**2)", odd(mp.asin), (0, 0.25), {4: 5, 8: 12}),
    "ATAN": ("atan(t) = t + t**3 P(t**2)", odd(mp.atan), (0, 1), {4: 8, 8: 19}),
    "TANH": ("tanh(x) = x + x**3 P(x**2)", odd(mp.tanh), (0, 0.36), {4: 4}),
    "ERF": (
        "erfc(x) = exp(-x - x P(x))",
        (lambda x: -mp.log(mp.erfc(x)) / x - 1, lambda x: x * (mp.erfc(x) + mp.erfc(5)) / mp.erf(x)),
        {4: (0, 4), 8: (0, 6)},
        {4: 8, 8: 24},
    ),
    "ERFCX": (
        "erfcx(x) = 1 / (1 + 2 x P((x - 3) / (x + 3)))",
        (erfcx_slope, lambda q: 6 * (1 + q) / (1 - q) * erfcx(3 * (1 + q) / (1 - q))),
        (-1, 1),
        {4: 11, 8: 27},
    ),
    "ERFINV": ("erfinv(x) = x P(w - 3), w = -log(1 - x**2)", relative(erfinv_ratio), (-3, 3), {4: 10, 8: 24}),
    "ERFINV_TAIL": (
        "erfinv(x) = sqrt(w) P(log(w) - 4)",
        relative(erfinv_tail),
        {4: (-2.21, 0.64), 8: (-2.21, 2.62)},
        {4: 11, 8: 44},
    ),
    "GAMMA": (
        "1 / gamma(1 + r) = 1 + r P(r)",
        (lambda r: (mp.rgamma(1 + r) - 1) / r, lambda r: r / (mp.rgamma(1 + r) - 1)),
        (-0.5, 0.5),
        {4: 8, 8: 14},
    ),
    "STIRLING": (
        "log(gamma(x)) = (x - 1/2) log(x) - x + log(2 pi) / 2 + P(1 / x**2) / x",
        (stirling, mp.sqrt),
        (0, 1 / 144),
        {4: 2, 8: 5},
    ),
    **bessel_polynomials(0),
    **bessel_polynomials(1),
}

# Each is a sum of parts. All parts are positive, so that a product with an infinity or a zero keeps its sign.
SUMS = {
    "LN_2": (mp.ln2, 2),
    "LOG2_E": (1 / mp.ln2, 2),
    "LOG2_10": (mp.log(10, 2), 2),
    "LOG10_2": (mp.log10(2), 2),
    "HALF_PI": (mp.pi / 2, 3),
}


def split(number, count, type):
    parts = []
    for _ in range(count):
        parts.append(type(number) if float(type(number)) <= number else np.nextafter(type(number), type(0)))
        number -= float(parts[-1])
    return parts


def two_over_pi(size, type):
    """Two words of zeros, then enough bits for the largest exponent."""
    bits, count = 8 * size, np.finfo(type).maxexp // (8 * size) + 3
    with mp.workprec(bits * count + 64):
        whole = int(mp.ldexp(2 / mp.pi, bits * count))
    return [f"{whole >> bits * index & (1 << bits) - 1:#0{2 * size + 2}x}" for index in range(count + 1, -1, -1)]


def table(name, comment, rows):
    lines = [f"# {comment}"] * bool(comment) + [f"{name} = {{"]
    for size, row in rows.items():
        items = f"{size}: ({', '.join(map(str, row))}),"
        lines.append(textwrap.fill(items, 120, initial_indent=" " * 4, subsequent_indent=" " * 8))
    return "\n".join([*lines, "}"])


def main():
    tables = []
    for name, (formula, (function, weight), interval, counts) in POLYNOMIALS.items():
        rows = {}
        for size, count in counts.items():
            low, high = interval[size] if isinstance(interval, dict) else interval
            rows[size], error = fit(function, weight, low, high, count, TYPES[size])
            print(f"{name} f{size}: {error / np.finfo(TYPES[size]).epsneg:.3g} ULP at worst")
        tables.append(table(name, formula, rows))
    for name, (number, count) in SUMS.items():
        tables.append(table(name, "", {size: split(number, count, type) for size, type in TYPES.items()}))
    words = {size: two_over_pi(size, type) for size, type in TYPES.items()}
    tables.append(table("TWO_OVER_PI", "Two words of zeros, then the bits after the binary point", words))
    header = '"""Generated by tools/fit_math.py. Keys are sizes in bytes; polynomials start at the constant term."""'
    OUTPUT.write_text("\n\n".join([header, "# fmt: off", *tables]) + "\n")


if __name__ == "__main__":
    main()
