"""The built-ins that compute, against exact references. The accuracy of the math library has its own tests."""

import itertools
import math
import random
from fractions import Fraction

import numpy as np
import pytest

INTEGERS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]
MODES = ["rte", "rtz", "rtp", "rtn"]


def edge_values(code):
    info, rng = np.iinfo(code), random.Random(2)
    edges = {info.min, info.min + 1, 0, 1, 3, info.max // 2 + 1, info.max - 1, info.max, -1 if info.min else 2}
    return sorted(edges | {rng.randint(info.min, info.max) for _ in range(3)})


def clamped(number, code):
    return max(np.iinfo(code).min, min(np.iinfo(code).max, number))


def rounded(exact, code, mode):
    """A number as a float, by searching among the neighbours of NumPy's answer."""
    if not math.isfinite(exact) or exact == 0:
        return np.dtype(code).type(exact)
    with np.errstate(over="ignore"):
        guess = np.dtype(code).type(float(exact))
        near = [np.nextafter(guess, guess.dtype.type(side)) for side in (-np.inf, np.inf)] + [guess]
    below, above = max(x for x in near if float(x) <= exact), min(x for x in near if float(x) >= exact)
    if mode == "rte":
        limit = 2 ** np.finfo(code).maxexp
        return min(
            below,
            above,
            key=lambda x: (
                abs(Fraction(max(-limit, min(limit, float(x)))) - Fraction(exact)),
                x.view(f"u{x.itemsize}") & 1,
            ),
        )
    return below if mode == "rtn" or (mode == "rtz" and exact > 0) else above


def assert_same_floats(got, wanted, message):
    wanted = np.array(wanted, got.dtype)
    np.testing.assert_array_equal(got, wanted, message)
    np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(wanted[got == 0]), message)


@pytest.mark.parametrize("code", INTEGERS)
def test_integer_functions(evaluate, code):
    bits = np.iinfo(code).bits
    mask = (1 << bits) - 1
    cases = {
        "abs(a)": lambda a, b, c: abs(a),
        "abs_diff(a, b)": lambda a, b, c: abs(a - b),
        "add_sat(a, b)": lambda a, b, c: clamped(a + b, code),
        "sub_sat(a, b)": lambda a, b, c: clamped(a - b, code),
        "hadd(a, b)": lambda a, b, c: (a + b) >> 1,
        "rhadd(a, b)": lambda a, b, c: (a + b + 1) >> 1,
        "clamp(a, min(b, c), max(b, c))": lambda a, b, c: sorted((a, b, c))[1],
        "clz(a)": lambda a, b, c: bits - (a & mask).bit_length(),
        "ctz(a)": lambda a, b, c: (a & -a).bit_length() - 1 if a else bits,
        "popcount(a)": lambda a, b, c: (a & mask).bit_count(),
        "mul_hi(a, b)": lambda a, b, c: a * b >> bits,
        "mad_hi(a, b, c)": lambda a, b, c: (a * b >> bits) + c,
        "mad_sat(a, b, c)": lambda a, b, c: clamped(a * b + c, code),
        "rotate(a, b)": lambda a, b, c: (a & mask) * ((1 << bits) + 1) << b % bits >> bits,
        "bitselect(a, b, c)": lambda a, b, c: a & ~c | b & c,
        "select(a, b, c)": lambda a, b, c: b if c else a,
        "bitfield_insert(a, b, 2, c & 3)": lambda a, b, c: a & ~(m := (1 << (c & 3)) - 1 << 2) | b << 2 & m,
        "bitfield_extract_unsigned(a, 0, sizeof a * 8)": lambda a, b, c: a,
        "bitfield_extract_signed(a, 3, c & 1)": lambda a, b, c: -(a >> 3 & c & 1),
    }
    rows = list(itertools.product(edge_values(code), repeat=3))
    got = evaluate(dict.fromkeys(cases, code), **dict(zip("abc", np.array(rows, code).T, strict=True)))
    for case, reference in cases.items():
        assert [x & mask for x in got[case].tolist()] == [reference(*row) & mask for row in rows], case


def test_integer_functions_that_change_width(evaluate):
    a, b = np.array([[-1, 2, -128, 4]], "i1"), np.array([[255, 6, 7, 8]], "u1")
    cases = {
        "upsample(a.x, b.y)": -250,
        "upsample((uint)b.x, 1u) >> 31": 510,
        "mad24((int)a.z, 1000, 1) + mul24(2u, 3u)": -127993,
        "dot(b, a)": -1107,
        "dot_4x8packed_su_int(as_uint(a), as_uint(b))": -1107,
        "dot_acc_sat(a, b, INT_MIN + 5)": -(2**31),
        "dot_acc_sat_4x8packed_uu_uint(as_uint(b), as_uint(b), 0xffffff00)": -1,
    }
    got = evaluate(dict.fromkeys(cases, "i4"), a=a, b=b)
    assert {case: values[0] for case, values in got.items()} == cases


@pytest.mark.parametrize("source", INTEGERS)
def test_conversions_from_integers(evaluate, c_type, source):
    near_ties = [sign * (2**power + step) for sign in (1, -1) for power in (11, 16, 24, 53) for step in (-1, 1, 3)]
    values = edge_values(source) + [clamped(x, source) for x in near_ties]
    saturating = {f"convert_{c_type(code)}_sat(x)": code for code in INTEGERS}
    rounding = {f"convert_{c_type(code)}_{mode}(x)": code for code in ("f2", "f4", "f8") for mode in MODES}
    got = evaluate(saturating | rounding, x=np.array(values, source))
    for case, code in saturating.items():
        assert got[case].tolist() == [clamped(x, code) for x in values], case
    for case, code in rounding.items():
        assert_same_floats(got[case], [rounded(x, code, case[-6:-3]) for x in values], case)


@pytest.mark.parametrize("source", ["f2", "f4", "f8"])
def test_conversions_from_floats(evaluate, c_type, source):
    magnitudes = [0, 1e-300, 1e-46, 1e-8, 0.1, 0.5, 1.5, 2.5, 127.5, 255.5, 65519, 2.0**31, 2.0**63, 1e39, np.inf]
    with np.errstate(over="ignore"):
        x = np.array([*magnitudes, *(-float(m) for m in magnitudes), np.nan, 1 + 2.0**-11 + 2.0**-40]).astype(source)
    integral = {"rte": round, "rtz": math.trunc, "rtp": math.ceil, "rtn": math.floor}
    saturating = {f"convert_{c_type(code)}_sat_{mode}(x)": code for code in INTEGERS for mode in MODES}
    rounding = {f"convert_{c_type(code)}_{mode}(x)": code for code in ("f2", "f4") for mode in MODES}
    got = evaluate(saturating | rounding, x=x)
    for case, code in saturating.items():
        exact = [0 if v != v else integral[case[-6:-3]](max(-1e30, min(1e30, v))) for v in x.tolist()]
        assert got[case].tolist() == [clamped(v, code) for v in exact], case
    for case, code in rounding.items():
        assert_same_floats(got[case], [rounded(v, code, case[-6:-3]) for v in x.tolist()], case)


@pytest.mark.parametrize("code", ["f2", "f4", "f8"])
def test_relational_functions_give_1_for_scalars_and_all_ones_in_vectors(evaluate, code):
    info = np.finfo(code)
    values = [0.0, -0.0, info.smallest_subnormal, -info.smallest_normal, 1.0, np.inf, -np.inf, np.nan]
    a, b = np.array(list(itertools.product(values, repeat=2)), code).T
    cases = {
        "isequal(A, B)": a == b,
        "isnotequal(A, B)": a != b,
        "isgreater(A, B)": a > b,
        "isgreaterequal(A, B)": a >= b,
        "isless(A, B)": a < b,
        "islessequal(A, B)": a <= b,
        "islessgreater(A, B)": (a < b) | (a > b),
        "isordered(A, B)": ~np.isnan(a) & ~np.isnan(b),
        "isunordered(A, B)": np.isnan(a) | np.isnan(b),
        "isfinite(A)": np.isfinite(a),
        "isinf(A)": np.isinf(a),
        "isnan(A)": np.isnan(a),
        "isnormal(A)": np.isfinite(a) & (abs(a) >= info.smallest_normal),
        "signbit(A)": np.signbit(a),
    }
    scalars = {case.replace("A", "a.x").replace("B", "b.x"): "i4" for case in cases}
    vectors = {case.lower(): f"2i{info.bits // 8}" for case in cases}
    got = evaluate(scalars | vectors, a=np.stack([a, a], 1), b=np.stack([b, b], 1))
    for scalar, vector, wanted in zip(scalars, vectors, cases.values(), strict=True):
        assert got[scalar].tolist() == wanted.astype(int).tolist(), scalar
        assert got[vector][:, 1].tolist() == (-wanted.astype(int)).tolist(), vector


def test_selection_among_lanes(evaluate):
    v, m = np.array([[10, 20, 30, 40]], "f4"), np.array([[7, 0x80000000, 1, 14]], "u4")
    cases = {
        "select(v, -v, m)": [10, -20, 30, 40],
        "shuffle(v, m)": [40, 10, 20, 30],
        "shuffle2(v, -v, m)": [-40, 10, 20, -30],
        "shuffle(v.lo, (uint4)(1, 0, 3, 2))": [20, 10, 20, 10],
        "(float4)(any(as_int4(m)), all(as_int4(m)), all(~as_int2(m.zw)), any((int)m.x))": [1, 0, 1, 0],
    }
    got = evaluate(dict.fromkeys(cases, "4f4"), v=v, m=m)
    assert {case: values[0].tolist() for case, values in got.items()} == cases


@pytest.mark.parametrize("code", ["f2", "f4", "f8"])
def test_geometric_functions_at_every_scale(evaluate, code):
    info = np.finfo(code)
    scales = np.array([1, info.max / 16, info.smallest_normal, info.smallest_subnormal * 4], code)
    special = [[0, -0.0, 0], [-np.inf, 5, np.inf], [np.nan, 1, np.inf]]
    v = np.concatenate([scales[:, None] * np.array([2, -3, 6], code), np.array(special, code)])
    w = np.resize(np.array([1, 4, 0.5], code), v.shape)
    cases = {"length(v)": code, "normalize(v)": f"3{code}", "dot(v, w)": code, "cross(v, w)": f"3{code}"}
    length, unit, dot, cross, distance = evaluate(cases | {"distance(v.xy, w.xy)": code}, v=v, w=w).values()
    np.testing.assert_allclose(length, [*(scales * 7), 0, np.inf, np.nan], rtol=2 * info.eps)
    half = math.sqrt(0.5)
    wanted = [*[[2 / 7, -3 / 7, 6 / 7]] * 4, [0, 0, 0], [-half, 0, half], [np.nan] * 3]
    np.testing.assert_allclose(unit, wanted, rtol=3 * info.eps)
    assert (dot[0], cross[0].tolist()) == (-7, [-25.5, 5, 11])
    np.testing.assert_allclose(distance[0], math.sqrt(50), rtol=2 * info.eps)


def test_math_and_common_functions_map_over_lanes(evaluate):
    x = np.array([[0.75, -2.5, 6.0]], "f4")
    cases = {
        "exp(x)": np.exp(x),
        "native_exp2(x) + half_recip(x) + native_divide(x, x)": np.exp2(x) + 1 / x + 1,
        "native_powr(fabs(x), x) + native_log10(x * x)": abs(x) ** x + np.log10(x * x),
        "fmax(x, 1.0f)": np.fmax(x, 1),
        "ldexp(x, 3)": x * 8,
        "pown(x, (int3)(2, 3, -1))": x ** [2, 3, -1],
        "frexp(x, &n)": [[0.75, -0.625, 0.75]],
        "convert_float3(n)": [[0, 2, 3]],
        "sincos(x, &y)": np.sin(x),
        "y": np.cos(x),
        "degrees(x) + radians(x)": np.degrees(x) + np.radians(x),
        "mix(x, -x, 0.25f)": x / 2,
        "step(0.75f, x)": [[1, 0, 1]],
        "smoothstep(0.5f, 1.5f, x)": [[0.15625, 0, 1]],
        "sign(x) + sign((float3)(NAN, 0, -0.0f))": [[1, -1, 1]],
        "mad(x, x, x) + clamp(x, 0.0f, 1.0f)": x * x + x + np.clip(x, 0, 1),
        "fast_normalize(x) * fast_length(x) + fast_distance(x, x)": x,
    }
    got = evaluate(dict.fromkeys(cases, "3f4"), x=x, y=x, n=np.zeros((1, 3), "i4"))
    for case, wanted in cases.items():
        np.testing.assert_allclose(got[case], wanted, rtol=1e-5, err_msg=case)
