"""Each pure operation on each device against the op table, on the values where hardware likes to differ."""

import itertools

import numpy as np
import pytest

import ndrange as nd
from ndrange.ir import FLOAT, I1, INT, ops
from ndrange.language.primitives import op

INEXACT = (ops.RSQRT, ops.FSCALE, ops.APPROX_EXP2, ops.APPROX_LOG2, ops.APPROX_SIN, ops.APPROX_COS, ops.BOUNDED)


def edge_values(dtype):
    if dtype.kind == "f":
        info = np.finfo(dtype)
        magnitudes = [0, 0.5, 1.5, 2.5, 1 + 2**-11 + 2**-30, 255.9, 2.0**31, 2.0**63, info.max, info.smallest_subnormal]
        with np.errstate(over="ignore"):
            return np.array([*magnitudes, np.inf, *(-x for x in magnitudes), -np.inf, np.nan], np.float64).astype(dtype)
    top = 1 << 8 * dtype.itemsize - 1
    return np.array([0, 1, 2, 3, 7, 31, 64, 100, top // 3, top - 1, top, top + 1, 2 * top - 3, 2 * top - 1], dtype)


def ir_type(dtype):
    return I1 if dtype.kind == "b" else (FLOAT if dtype.kind == "f" else INT)[8 * dtype.itemsize]


@nd.kernel
def apply_all(steps: nd.Const, a, b, c, outs):
    i = nd.global_id(0)
    for (name, count), out in zip(steps, outs):  # noqa: B905
        out[i] = op(name, *(a[i], b[i], c[i])[:count], dtype=out.dtype)


def compare(queue, source, cases):
    """`cases` pairs each operation with its result's dtype."""
    a, b = map(np.array, zip(*itertools.product(edge_values(source), repeat=2), strict=True))
    columns = (a, b, np.roll(b, 5))
    outs = tuple(np.zeros(len(a), result) for _, result in cases)
    steps = tuple((operation.name, len(operation.operands)) for operation, _ in cases)
    apply_all(steps, *columns, outs, global_size=len(a), queue=queue)
    for (operation, result), out in zip(cases, outs, strict=True):
        operands = (column if source.kind == "f" else column.tolist() for column in columns[: len(operation.operands)])
        with np.errstate(all="ignore"):
            wanted = [operation.evaluate(ir_type(result), ir_type(source), *row) for row in zip(*operands, strict=True)]
        wanted = wanted if result.kind == "f" else [ir_type(result).wrap(int(number)) for number in wanted]
        np.testing.assert_array_equal(out, np.array(wanted, result), f"{operation} to {result}")


@pytest.mark.parametrize("code", ["u1", "u2", "u4", "u8", "f2", "f4", "f8"])
def test_arithmetic(queue, code):
    dtype = np.dtype(code)
    kinds = ("float",) if dtype.kind == "f" else ("int", "bits")
    exact = (each for each in ops.OPS.values() if each.evaluate and each not in INEXACT and each.operands[0] in kinds)
    results = {"same": dtype, "i1": np.dtype(bool)}
    compare(queue, dtype, [(each, results[each.result]) for each in exact if each.result in results])


@pytest.mark.parametrize("code", ["u1", "u2", "u4", "u8", "f2", "f4", "f8"])
def test_conversions(queue, code):
    dtype = np.dtype(code)
    integers, floats = ([np.dtype(each) for each in codes.split()] for codes in ("u1 u2 u4 u8", "f2 f4 f8"))
    if dtype.kind == "f":
        cases = [*itertools.product((ops.FPTOSI, ops.FPTOUI), integers)]
        cases += [(ops.FCONVERT, other) for other in floats if other != dtype]
    else:
        cases = [*itertools.product((ops.SITOFP, ops.UITOFP), floats)]
        cases += [(ops.TRUNC, other) for other in integers if other.itemsize < dtype.itemsize]
        cases += itertools.product(
            (ops.SEXT, ops.ZEXT), [other for other in integers if other.itemsize > dtype.itemsize]
        )
    compare(queue, dtype, cases)


def test_division_through_floats_is_exact_next_to_every_multiple(queue):
    @nd.kernel
    def divide(a, b, out):
        i = nd.global_id(0)
        out[i] = op("udiv", a[i], b[i])

    rng = np.random.default_rng(0)
    b = rng.integers(1, 2**32, 30_000) >> rng.integers(0, 32, 30_000) | 1
    a = ((2**32 - 1) // b * b - rng.integers(0, 2, b.size)).astype(np.uint32)
    divide(a, b.astype(np.uint32), out := np.zeros_like(a), global_size=a.size, queue=queue)
    np.testing.assert_array_equal(out, a // b)
