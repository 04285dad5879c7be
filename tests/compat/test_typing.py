"""Numbers follow Numba's rules. Where Numba is installed, its own compiler checks what is expected here."""

import cmath
import itertools
import math

import numpy as np
import pytest
from language.harness import define

import ndrange as nd
from ndrange.compat import cuda
from ndrange.compat.cuda import intrinsics
from ndrange.language.primitives import dtype_of

OPERANDS = {
    "b": np.True_, "i1": np.int8(-100), "i4": np.int32(2**31 - 1), "i8": np.int64(-7), "u1": np.uint8(200),
    "u4": np.uint32(2**32 - 1), "u8": np.uint64(2**63 + 5), "f4": np.float32(0.1), "f8": np.float64(2.5),
    "c8": np.complex64(1 + 2j), "zero": np.int64(0),
}  # fmt: skip
RULES = [
    ("i4 + i4", np.int64(2**32 - 2)), ("u4 + u4", np.uint64(2**33 - 2)), ("u1 - u4", np.uint64(2**64 - 2**32 + 201)),
    ("u8 + 1", np.int64(-(2**63) + 6)), ("u8 >> 1", np.uint64(2**62 + 2)), ("i1 << u1 // 100", np.int64(-400)),
    ("u8 ^ 0x8000000000000000", np.uint64(5)), ("b + b", np.int64(2)), ("~(i8 < 0)", np.False_),
    ("f4 * 2.0", np.float64(np.float32(0.1)) * 2), ("f4 * i1", np.float32(0.1) * np.float32(-100)),
    ("f4 + i4", np.float64(np.float32(0.1)) + (2**31 - 1)), ("f4 ** 2", np.float32(0.1) * np.float32(0.1)),
    ("i8 / 2", np.float64(-3.5)), ("i8 // 2", np.int64(-4)), ("i8 % 3", np.int64(2)), ("i8 // zero", np.int64(0)),
    ("i8 % zero", np.int64(0)), ("i8 / zero", np.float64(-np.inf)), ("c8 * f8", np.complex128(2.5 + 5j)),
    ("i8 if b else u8", np.float64(-7)), ("i1 if b else i4", np.int32(-100)), ("-u1", np.uint64(56)),
    ("np.uint8(300)", np.uint8(44)), ("abs(i1)", np.int8(100)), ("float(f4)", np.float32(0.1)),
    ("int(f8)", np.int64(2)), ("round(f8)", np.int64(2)), ("round(f8 / 3, i8 + 9)", np.float64(0.83)),
    ("complex(f4, f4)", np.complex64(0.1 + 0.1j)), ("math.copysign(f4, f4)", np.float32(0.1)),
    ("(u8 & (1 << 64) - 1) >> 62", np.uint64(2)), ("2**63 + 5", np.uint64(2**63 + 5)), ("-2**63", np.int64(-(2**63))),
    ("u8 * 3", np.int64(-(2**63) + 15)), ("u8 % u4", np.uint64((2**63 + 5) % (2**32 - 1))),
    ("u8 // 2", np.int64(-(2**62) + 2)), ("u1 * b", np.int64(200)),
]  # fmt: skip
# Numba's CUDA target differs from its CPU target in these.
CUDA_RULES = [
    ("math.floor(f8)", np.float64(2)), ("math.ceil(f4)", np.float32(1)), ("max(math.nan * f8, f8)", np.float64(2.5)),
    ("math.hypot(f4 - f4, i8)", np.float64(7)), ("cuda.threadIdx.x", np.int32(0)), ("cuda.gridsize(1)", np.int64(1)),
    ("cuda.popc(i1)", np.int8(4)), ("cuda.clz(u1 >> 1)", np.uint64(57)), ("cuda.ffs(u1)", np.uint32(4)),
    ("cuda.brev(np.uint32(1))", np.uint32(2**31)), ("cuda.fma(f8, f4 - f4, 1)", np.float64(1)),
    ("cuda.fp16.hadd(f8, 1)", np.float16(3.5)), ("cuda.libdevice.exp10f(2)", np.float32(100)),
    ("cuda.float32x3(cuda.int2(1, 2), i8).z", np.float32(-7)), ("cuda.uint16(i8)", np.uint16(65529)),
]  # fmt: skip


def results_of(expressions):
    """The type and the value of each, from one kernel."""
    lines = "".join(f"    keep(out[{index}], {text})\n" for index, text in enumerate(expressions))

    def keep(place, value):
        place.code = ord_of[dtype_of(value).char]
        if dtype_of(value).kind in "fc":
            place.number = value
        else:
            place.bits = value

    ord_of = {code: ord(code) for code in "?bBhHiIlLefdFD"}
    source = f"def kernel(out, {', '.join(OPERANDS)}):\n{lines}"
    out = np.zeros(len(expressions), np.dtype([("code", "i8"), ("bits", "i8"), ("number", "c16")]))
    cuda.jit(define(source, cuda=cuda, keep=keep))[1, 1](out, *OPERANDS.values())
    results = []
    for code, bits, number in out.tolist():
        dtype = np.dtype(chr(code))
        results.append(np.array({"f": number.real, "c": number}.get(dtype.kind, bits)).astype(dtype)[()])
    return results


def test_results_have_numbas_types_and_values():
    texts, expected = zip(*RULES, *CUDA_RULES, strict=True)
    assert dict(zip(texts, map(repr, results_of(texts)), strict=True)) == dict(
        zip(texts, map(repr, expected), strict=True)
    )


@pytest.mark.parametrize("some", [RULES[:20], RULES[20:]], ids=["first", "second"])  # a tuple's length is limited
def test_the_rules_are_those_of_numba(some):
    numba = pytest.importorskip("numba")
    source = f"def rules({', '.join(OPERANDS)}):\n    return {', '.join(text for text, _ in some)}"
    rules = numba.njit(define(source, "rules"), error_model="numpy")
    pairs = zip(
        rules(*OPERANDS.values()), map(numba.types.unliteral, rules.nopython_signatures[0].return_type), strict=True
    )
    assert [repr(np.dtype(type.name).type(value)) for value, type in pairs] == [repr(result) for _, result in some]


def test_a_loop_variable_widens_as_in_numba():
    @cuda.jit
    def total(out, x):
        double, single = 0.0, np.float32(0)
        for value in x:
            double += value
            single += value
        out[0], out[1] = double, single

    out = np.zeros(2)
    total[1, 1](out, np.array([2**24, 1, 1], np.float32))
    assert out.tolist() == [2**24 + 2, 2**24]


def test_negative_indices_wrap_and_bad_ones_are_caught():
    @cuda.jit
    def put(x, index):
        cuda.atomic.add(x, index, 1)
        x[index] += 10

    put[1, 1](x := np.zeros(3, np.int32), -1)
    assert x.tolist() == [0, 0, 11]
    with pytest.raises(nd.KernelError, match="out of range for `x`") as caught:
        put[1, 1](x, -4)
    assert (caught.value.file, caught.value.index) == (__file__, (-4,))


def test_an_error_in_a_built_in_is_blamed_on_its_caller():
    with pytest.raises(nd.CompileError, match="a constant 1, 2 or 3") as caught:
        cuda.jit("void(int64)")(lambda count: cuda.grid(count))
    assert caught.value.file == __file__ and intrinsics.__file__ not in str(caught.value)


@pytest.mark.parametrize("name", ["asin", "acos", "atan", "asinh", "acosh", "atanh", "tan", "tanh", "log10"])
def test_complex_functions_agree_with_cmath_at_the_edges(name):
    function = getattr(cmath, name)

    @cuda.jit
    def apply(out, z):
        out[cuda.grid(1)] = function(z[cuda.grid(1)])

    parts = [0.0, -0.0, 1e-200, 0.5, -1, 1, -3.5, 1e200, math.inf, -math.inf, math.nan]
    points, expected = [], []
    for z in itertools.starmap(complex, itertools.product(parts, parts)):
        try:
            expected.append(function(z))
        except (ValueError, OverflowError):
            continue
        points.append(z)
    apply[len(points), 1](out := np.zeros(len(points), complex), np.array(points))
    for ours, theirs in ((out.real, np.real(expected)), (out.imag, np.imag(expected))):
        signless = np.isnan(np.array(points))  # where C leaves some signs open
        np.testing.assert_allclose(*(np.where(signless, abs(x), x) for x in (ours, theirs)), rtol=1e-14, atol=1e-300)
