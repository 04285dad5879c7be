"""The math API, the intrinsics with their rounding modes, and the 16-bit floats."""

import math
import operator
from fractions import Fraction

import numpy as np
import pytest

MODES = ("rn", "rz", "ru", "rd")
RANDOM = np.random.default_rng(0)


def rounded(exact, mode, precision, least, most):
    """A `Fraction` as a float with `precision` bits and normal exponents from `least` to `most`."""
    if exact == 0:
        return 0.0
    size = abs(exact)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    unit = Fraction(2) ** (max(exponent - (size < Fraction(2) ** exponent), least) - precision + 1)
    away = mode == ("ru" if exact > 0 else "rd")
    result = (round if mode == "rn" else math.ceil if away else math.floor)(size / unit) * unit
    limit = (2 - Fraction(2) ** (1 - precision)) * 2**most
    result = float(result) if result <= limit else math.inf if away or mode == "rn" else float(limit)
    return result if exact > 0 else -result


def to_type(exact, mode, dtype):
    if dtype == "bf16":
        return np.float32([rounded(x, mode, 8, -126, 127) for x in exact])
    info = np.finfo(dtype)
    return np.array([rounded(x, mode, info.nmant + 1, info.minexp, info.maxexp - 1) for x in exact], dtype)


def fractions(array):
    return [Fraction(x) for x in array.tolist()]


def spread(dtype, count=96):
    """Finite, nonzero floats: a third near 1, a third with few bits, and a third of any size."""
    info, third = np.finfo(dtype), count // 3
    exponents = RANDOM.integers(info.minexp - info.nmant + 1, info.maxexp - 1, third)
    parts = [
        RANDOM.uniform(0.5, 2, third),
        RANDOM.integers(1, 9, third),
        RANDOM.uniform(1, 1.9, third) * 2.0**exponents,
    ]
    return (np.concatenate(parts) * RANDOM.choice([-1, 1], count)).astype(dtype)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_directed_arithmetic(check, dtype):
    a, b, c = (np.concatenate([spread(dtype), RANDOM.permutation(spread(dtype))]) for _ in range(3))
    c[:8] = -(a[:8] * b[:8])
    prefix, fma = ("__f", "__fmaf") if dtype == "f4" else ("__d", "__fma")
    x, y, z = map(fractions, (a, b, c))
    roots = [Fraction(math.isqrt(int(abs(v) * 4**1200)), 2**1200) for v in x]
    exact = {
        f"{prefix}add_@(a, b)": list(map(operator.add, x, y)),
        f"{prefix}sub_@(a, b)": list(map(operator.sub, x, y)),
        f"{prefix}mul_@(a, b)": list(map(operator.mul, x, y)),
        f"{prefix}div_@(a, b)": list(map(operator.truediv, x, y)),
        f"{prefix}rcp_@(a)": [1 / v for v in x],
        f"{prefix}sqrt_@(fabs(a))": roots,
        f"{fma}_@(a, b, c)": [p * q + r for p, q, r in zip(x, y, z, strict=True)],
    }
    expected = {}
    for mode in MODES:
        for text, values in exact.items():
            expected[text.replace("@", mode)] = result = to_type(values, mode, dtype)
            result[[v == 0 and mode == "rd" for v in values]] = -0.0
    check(expected, a=a, b=b, c=c)


def test_directed_arithmetic_on_special_values(check):
    a, b = np.float32(np.meshgrid(*[[0.0, -0.0, 2, np.inf]] * 2)).reshape(2, -1)
    with np.errstate(all="ignore"):
        expected = {"__fmul_rd(a, b)": a * b, "__fmul_ru(a, b)": a * b, "__fdiv_rz(a, b)": a / b}
        expected |= {"__fadd_rz(a, b)": a + b, "__fsub_rd(a, b)": -(b - a), "__fsqrt_ru(a * a)": abs(a)}
    check(expected, a=a, b=b)


def test_conversions(check):
    wide = RANDOM.integers(-(2**63), 2**63, 96) >> RANDOM.integers(0, 60, 96)
    wide[:2] = 2**60 + 2**52 + 1, -(2**60 + 2**52 + 1)  # just past a tie of bfloat16
    single, double = spread("f4"), spread("f8")
    double[:2] = 1 + 2**-8 + 2**-40, 1 + 2**-11 + 2**-40
    expected = {
        "__double2half(double_)": to_type(fractions(double), "rn", "f2"),
        "__double2bfloat16(double_)": to_type(fractions(double), "rn", "bf16"),
    }
    for mode, whole in zip(MODES, (round, math.trunc, math.ceil, math.floor), strict=True):
        expected |= {
            f"__double2float_{mode}(double_)": to_type(fractions(double), mode, "f4"),
            f"__float2half_{mode}(single)": to_type(fractions(single), mode, "f2"),
            f"__float2bfloat16_{mode}(single)": to_type(fractions(single), mode, "bf16"),
            f"__ll2bfloat16_{mode}(wide)": to_type(fractions(wide), mode, "bf16"),
            f"__ull2double_{mode}(wide)": to_type(fractions(wide.view("u8")), mode, "f8"),
            f"__int2float_{mode}(wide)": to_type(fractions(wide.astype("i4")), mode, "f4"),
            f"__float2int_{mode}(single)": np.int32([min(max(whole(x), -(2**31)), 2**31 - 1) for x in single.tolist()]),
            f"__double2ull_{mode}(double_)": np.uint64([min(max(whole(x), 0), 2**64 - 1) for x in double.tolist()]),
        }
    check(expected, prelude="#include <cuda_bf16.h>", wide=wide, single=single, double_=double)


@pytest.mark.parametrize(("type", "dtype"), [("half", "f2"), ("nv_bfloat16", "bf16")])
def test_small_floats(check, type, dtype):
    source = "f2" if dtype == "f2" else "f4"
    a, b, c = (np.float32(to_type(fractions(RANDOM.permutation(spread(source))), "ru", dtype)) for _ in range(3))
    a, b, c = (np.where(v == 0, np.float32(1), v) for v in (a, b, c))
    a[0], b[0], c[0] = (1 + 2**-5, 1 + 2**-6, 2**-24) if dtype == "f2" else (1 + 2**-4, 1 + 2**-4, 2**-100)
    x, y, z = map(fractions, (a, b, c))
    exact = {
        "H(a) + H(b)": map(operator.add, x, y),
        "__hmul2_rn(P(1, a), P(1, b)).y": map(operator.mul, x, y),
        "({ P p(a, 1); p /= P(b, 1); p.x; })": map(operator.truediv, x, y),
        "__hfma(H(a), H(b), H(c))": (p * q + r for p, q, r in zip(x, y, z, strict=True)),
        "__hmax(__habs(H(a)), -H(b))": (max(abs(p), -q) for p, q in zip(x, y, strict=True)),
        "hfloor(H(a)) + H(0)": (Fraction(math.floor(p)) for p in x),
    }
    expected = {text: np.float32(to_type(list(values), "rn", dtype)) for text, values in exact.items()}
    expected |= {
        "__hlt2_mask(P(a, b), P(b, NAN))": np.uint32(a < b) * 0xFFFF,
        "__hgeu(H(a), H(NAN)) + 2 * __hne(H(a), H(NAN)) + 4 * __hisinf(H(-INFINITY))": np.full(96, -3),
        "__high2float(__shfl_xor_sync(~0u, P(a, b), 1))": b[np.arange(96) ^ 1],
    }
    check(expected, prelude=f"#include <cuda_bf16.h>\nusing H = {type}; using P = {type}2;", threads=32, a=a, b=b, c=c)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_math_functions_are_the_ones_named(check, dtype):
    x = np.linspace(0.1, 0.9, 16).astype(dtype)
    y, suffix = x[::-1] + 1, "f" * (dtype == "f4")
    of_one = (
        "acos asin asinh atan atanh cbrt cos cosh erf erfc exp exp2 expm1 log log10 log1p log2 sin sinh sqrt tan tanh"
    )
    functions = {f"{name}@(x)": lambda x, y, name=name: getattr(math, name)(x) for name in of_one.split()}
    functions |= {f"{name}@(x, y)": getattr(math, name) for name in ("atan2", "fmod", "hypot", "pow", "remainder")}
    functions |= {
        "tgamma@(x) + rsqrt@(y) + sinpi@(x)": lambda x, y: math.gamma(x) + y**-0.5 + math.sin(math.pi * x),
        "erf@(erfinv@(x)) + normcdf@(normcdfinv@(x))": lambda x, y: 2 * x,
        "norm3d@(x, y, 2) + norm@(2, p0)": lambda a, b: math.hypot(a, b, 2) + math.hypot(x[0], x[1]),
        "ldexp@(x, 3) + lround@(10 * y) + ilogb@(x)": lambda x, y: 8 * x + round(10 * y) + math.frexp(x)[1] - 1,
        "({ int e; auto m = frexp@(x, &e); m - e; })": lambda x, y: operator.sub(*math.frexp(x)),
        "({ decltype(x) s, c; sincos@(x, &s, &c); s + 2 * c; })": lambda x, y: math.sin(x) + 2 * math.cos(x),
        "pow(x, 2) + pow(2, y) + sqrt(4) + max(x, 0.5) + min(i, 0u)": lambda x, y: x * x + 2**y + 2 + max(x, 0.5),
    }
    expected = {
        k.replace("@", suffix): np.array(list(map(f, x.tolist(), y.tolist())), dtype) for k, f in functions.items()
    }
    check(expected, ulps=8, x=x, y=y)


@pytest.mark.parametrize(("prefix", "options"), [("__", ""), ("", "--use_fast_math")])
def test_fast_math(check, prefix, options):
    x = np.linspace(2, 3, 16, dtype=np.float32)
    functions = {"expf": np.exp, "logf": np.log, "log2f": np.log2, "sinf": np.sin, "cosf": np.cos, "tanf": np.tan}
    expected = {f"{prefix}{name}(x)": function(x) for name, function in functions.items()}
    expected |= {"__powf(x, 1.5f)": x**1.5, "__fdividef(1, x)": 1 / x, "__saturatef(x - 2.5f)": np.maximum(x - 2.5, 0)}
    check(expected, ulps=100, options=options, x=x)


def words(count=64):
    values = RANDOM.integers(0, 2**32, count, dtype=np.uint32)
    values[:6] = RANDOM.permutation([0, 1, 2**32 - 1, 2**31, 0x80808080, 0x7FFF7F7F])
    return values


def signed(number, bits=32):
    return (number + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def test_integer_intrinsics(check):
    a, b, c = words(), words(), words()

    def nth_set(mask, base, offset):
        found = [bit for bit in (range(base, 32) if offset > 0 else range(base, -1, -1)) if mask >> bit & 1]
        return (base if mask >> base & 1 else -1) if offset == 0 else [*found, *[-1] * 9][abs(offset) - 1]

    functions = {
        "__clz(a) + 100 * __ffs(a) + 10000 * __popc(a)": lambda a, *_: (
            32 - a.bit_length() + 100 * (a & -a).bit_length() + 10000 * a.bit_count()
        ),
        "__brevll(a) >> 32": lambda a, *_: int(f"{a:032b}"[::-1], 2),
        "__mulhi(a, b)": lambda a, b, _: signed(a) * signed(b) >> 32,
        "__mul24(a, b) + __umul24(b, c)": lambda a, b, c: signed(a, 24) * signed(b, 24) + b % 2**24 * (c % 2**24),
        "__hadd(int(a), int(b)) + __urhadd(b, c)": lambda a, b, c: (signed(a) + signed(b) >> 1) + (b + c + 1 >> 1),
        "__sad(a, b, c) + abs(int(a))": lambda a, b, c: abs(signed(a) - signed(b)) + c + abs(signed(a)),
        "__byte_perm(a, b, c)": lambda a, b, c: sum(
            ((b << 32 | a) >> 8 * (c >> 4 * n & 7) & 255) << 8 * n for n in range(4)
        ),
        "__funnelshift_l(a, b, c)": lambda a, b, c: (b << 32 | a) << c % 32 >> 32,
        "__funnelshift_rc(a, b, c % 64)": lambda a, b, c: (b << 32 | a) >> min(c % 64, 32),
        "__fns(a, b % 32, int(c % 17) - 8)": lambda a, b, c: nth_set(a, b % 32, c % 17 - 8),
        "__dp4a(int(a), int(b), int(c))": lambda a, b, c: (
            c + sum(signed(a >> n, 8) * signed(b >> n, 8) for n in (0, 8, 16, 24))
        ),
        "__dp2a_hi(a, b, c)": lambda a, b, c: c + a % 2**16 * (b >> 16 & 255) + (a >> 16) * (b >> 24),
        "__viaddmax_s32_relu(a, b, c)": lambda a, b, c: max(signed(a + b), signed(c), 0),
    }
    rows = list(zip(a.tolist(), b.tolist(), c.tolist(), strict=True))
    check({k: np.uint32([f(*row) % 2**32 for row in rows]) for k, f in functions.items()}, a=a, b=b, c=c)


@pytest.mark.parametrize("count", [2, 4])
def test_packed_intrinsics(check, count):
    a, b, size = words(), words(), 4 // count
    b[8:16] = a[8:16]
    sa, sb, ua, ub = (v.view(f"{kind}{size}").astype(int) for kind in "iu" for v in (a, b))
    top = 2 ** (8 * size - 1)
    parts = {
        "__vadd@(a, b)": ua + ub,
        "__vaddss@(a, b)": np.clip(sa + sb, -top, top - 1),
        "__vsubus@(a, b)": np.maximum(ua - ub, 0),
        "__vabsdiffs@(a, b)": abs(sa - sb),
        "__vabsss@(a)": np.minimum(abs(sa), top - 1),
        "__vneg@(a)": -sa,
        "__vavgu@(a, b)": ua + ub + 1 >> 1,
        "__vavgs@(a, b)": np.sign(sa + sb) * (abs(sa + sb) + 1 >> 1),
        "__vhaddu@(a, b)": ua + ub >> 1,
        "__vmins@(a, b)": np.minimum(sa, sb),
        "__vcmpgeu@(a, b)": -1 * (ua >= ub),
        "__vsetlts@(a, b)": sa < sb,
        "__vcmpne@(a, b)": -1 * (ua != ub),
    }
    expected = {text.replace("@", str(count)): part.astype(f"u{size}").view("u4") for text, part in parts.items()}
    expected[f"__vsadu{count}(a, b)"] = np.uint32(abs(ua - ub).reshape(-1, count).sum(1))
    check(expected, a=a, b=b)
