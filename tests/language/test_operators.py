"""Operators and conversions, on every pair of types, against NumPy's scalars."""

import itertools
import operator
import random

import numpy as np
import pytest
from language.harness import assert_like_python, interpreted

import ndrange as nd

INTEGERS = [np.dtype(code) for code in ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8")]
DTYPES = [np.dtype(bool), *INTEGERS, *map(np.dtype, ("f2", "f4", "f8", "c8", "c16"))]
ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "lshift", "rshift", "and_", "or_", "xor")
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


def samples(dtype):
    if dtype.kind in "iu":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        return np.array([value for value in (low, -7, -1, 0, 1, 2, 7, 31, 33, 64, high) if value >= low], dtype)
    if dtype.kind == "c":
        return np.array([1, -2j, 1.5 + 2j, -0.25 + 8j], dtype)
    return np.array([0, 1] if dtype.kind == "b" else [-np.inf, -7.5, -1, -0.0, 0, 0.1, 1, 3, 1000, np.nan], dtype)


def apply_binary(function, a, b, out):
    i = nd.global_id(0)
    result = function(a[i], b[i])
    assert result.dtype == out.dtype or out.dtype == np.int64
    out[i] = result


def numpy_result(function, x, y):
    """NumPy's result, with narrow integers widened first; None if a kernel should refuse."""
    try:
        result = function(x, y)
    except TypeError:
        return None
    kinds = {x.dtype.kind, y.dtype.kind}
    if function.__name__ in COMPARISONS:
        return None if "c" in kinds and function not in (operator.eq, operator.ne) else result
    if kinds == {"i", "u"} and np.result_type(x, y).kind == "f":
        return None
    if result.dtype.kind in "iu" and result.dtype.itemsize < 4:
        return None if kinds == {"b"} else function(np.int64(x), np.int64(y))
    return result


@pytest.mark.parametrize("name", ARITHMETIC + COMPARISONS)
def test_binary_operators_follow_numpy(name):
    function, chance = getattr(operator, name), random.Random(name)
    mixed = [pair for pair in itertools.product(DTYPES, repeat=2) if pair[0] != pair[1]]
    for first, second in [(dtype, dtype) for dtype in DTYPES] + chance.sample(mixed, 30):
        pairs = list(itertools.product(samples(first), samples(second)))
        if name in ("floordiv", "mod") and {first.kind, second.kind} <= set("biu"):
            pairs = [(x, y) for x, y in pairs if y]
        a, b = map(np.array, zip(*chance.sample(pairs, min(len(pairs), 24)), strict=True))
        with np.errstate(all="ignore"):
            expected = [numpy_result(function, x, y) for x, y in zip(a, b, strict=True)]
        if expected[0] is None:
            with pytest.raises(nd.CompileError):
                interpreted(apply_binary, function, a, b, np.zeros(1))
            continue
        out = np.zeros_like(expected)
        interpreted(apply_binary, function, a, b, out, global_size=len(a))
        if out.dtype.kind == "c" and name == "truediv":
            np.testing.assert_allclose(out, expected, rtol=1e-6)
        elif out.dtype.kind != "c" or np.isfinite(expected).all():
            np.testing.assert_array_equal(out, expected, f"{first} {name} {second}: {a}, {b}")


@pytest.mark.parametrize("source", DTYPES[:-2], ids=str)
def test_a_store_converts_as_astype_does(source):
    def copy(values, outputs):
        for out in outputs:
            out[nd.global_id(0)] = values[nd.global_id(0)]

    values = np.array([0, 0.9, 1, 100.5, 127], source) if source.kind == "f" else samples(source)
    outputs = tuple(np.zeros(len(values), dtype) for dtype in DTYPES)
    interpreted(copy, values, outputs, global_size=len(values))
    for out in outputs:
        with np.errstate(all="ignore"):
            np.testing.assert_array_equal(out, values.astype(out.dtype))


def test_python_numbers_are_weak():
    def kernel(x, scale, count, out):
        total = 0.0
        for k in range(count):
            total += x[k] * 0.1 * scale + k / 3 + nd.global_id(0)
        out[0] = total
        out[1] = isinstance(total, np.float32)

    assert_like_python(kernel, np.float32([1, 2, 3]), 0.7, 3, np.zeros(2))


def test_narrow_integers_widen_and_keep_float32():
    def kernel(a, b, x, out):
        out[0], out[1], out[2] = a[0] + a[0], b[0] * b[0], -a[0]
        out[3] = (a[0] << 24) >> 4
        out[4] = ~a[0]
        out[5] = isinstance((a[0] + a[0]) * x[0], np.float32)
        least = 1000
        for value in a:
            least = min(least, value)
        out[6] = least

    out = np.zeros(7, np.int64)
    interpreted(kernel, np.uint8([200]), np.uint16([65535]), np.float32([1]), out)
    assert out.tolist() == [400, 65535**2, -200, 200 << 20, 55, 1, 200]


def test_int32_widens_only_beside_ids_lengths_and_arguments():
    def kernel(a, bytes, n, out):
        big = a[0]
        out[0], out[1], out[2] = big * n, big * len(out), big * (nd.global_id(0) + 8)
        out[3] = big * n + big
        out[4], out[5], out[6] = big * 8, big * big, big * (bytes[0] - 1)
        out[7] = np.uint32(big) * n

    out = np.zeros(8, np.int64)
    interpreted(kernel, np.int32([2**30]), np.uint8([9]), 8, out)
    assert out.tolist() == [2**33, 2**33, 2**33, 2**33 + 2**30, 0, 0, 0, 0]


def test_integers_compare_and_divide_by_value():
    def kernel(u, n, out):
        out[0], out[1], out[2], out[3] = u[0] > -1, u[0] == n, u[0] < 2**70, u[0] % n
        out[4], out[5] = max(np.uint64(u[0]), -n), np.sign(np.uint8(u[0]) - 9)

    out = np.zeros(6, np.int64)
    interpreted(kernel, np.uint32([5]), 2**32 + 5, out)
    assert out.tolist() == [1, 0, 1, 5, 5, -1]


def test_hashes_wrap_like_numpy():
    def kernel(data, out):
        fnv, java = 0xCBF29CE484222325, np.int32(0)
        for byte in data:
            fnv = (fnv ^ np.uint64(byte)) * 0x100000001B3
            java = java * 31 + byte
        out[0], out[1] = fnv >> 1, java // 7

    assert_like_python(kernel, np.frombuffer(b"work-items and sub-groups", np.uint8), np.zeros(2, np.int64))


def test_powers():
    def kernel(n, x, z, out):
        out[0], out[1], out[2], out[3] = n[0] ** 5, n[0] ** n[1], 2 ** int(n[1]), (len(n) + 2) ** -1
        out[4], out[5], out[6], out[7] = x[0] ** 2, x[0] ** 0.5, x[0] ** -1, z[0] ** 3

    assert_like_python(kernel, np.int32([-3, 21]), np.float32([2.25]), np.complex64([1 + 2j]), np.zeros(8, complex))


def test_what_python_leaves_undefined_has_one_result():
    def kernel(x, n, out):
        out[0], out[1], out[2] = int(x[0]), int(x[1]), np.int32(x[2])
        out[3], out[4], out[5], out[6] = 1 << n, -8 >> n, 1 << -n, (-(2**63) + n - 70) // (69 - n)

    out = np.zeros(7, np.int64)
    interpreted(kernel, np.float32([np.nan, np.inf, -1e20]), 70, out)
    assert out.tolist() == [0, 2**63 - 1, -(2**31), 0, -1, 0, -(2**63)]


def test_bools_follow_their_origin():
    def kernel(a, out):
        i = nd.global_id(0)
        out[0], out[1], out[2], out[3] = (a[0] > 0) + (a[1] > 0), (i == 0) + (i < 5), ~(a[0] > 0), (not a[0]) - True
        out[4], out[5], out[6] = a[0] and a[1], (a[0] - 3) or 9, 0 < a[0] < a[1] <= 4

    assert_like_python(kernel, np.int32([3, 4]), np.zeros(7, np.int32))
