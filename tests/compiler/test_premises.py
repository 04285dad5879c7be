"""What a launch proves is true, removes checks, and is tested again by every later launch."""

import operator
import random

import numpy as np
import pytest

import ndrange as nd
from ndrange.compiler.build import optimized_text
from ndrange.ir import premises
from ndrange.ir.premises import LIMIT, combine, point
from ndrange.runtime import code

EDGES = (-(2**40), -LIMIT - 1, -LIMIT, 1 - LIMIT, -50_000, -3, -1, 0, 1, 2, 7, 31, 32, 50_000, LIMIT - 1, LIMIT, 2**40)


def quotient(a, b):
    return abs(a) // abs(b or 1) * (1 if (a < 0) == (b < 0) else -1)


def given(test):
    return lambda a, b: a if test(a, b) else None


MEANINGS = {
    premises.MIN: min,
    premises.MAX: max,
    premises.LESS: operator.lt,
    premises.MEET: given(operator.eq),
    premises.EXCEPT: given(operator.ne),
    premises.AT_MOST: given(operator.lt),
    premises.AT_LEAST: given(operator.gt),
    premises.UNSIGNED_AT_MOST: given(lambda a, b: a % 2**64 < b % 2**64),
    premises.UNSIGNED_AT_LEAST: given(lambda a, b: a % 2**64 > b % 2**64),
    premises.UNSIGNED: lambda a, _: a % 2**64,
    premises.ONWARD: lambda a, b: a + 5 * b,
    premises.AND: operator.and_,
    premises.OR: lambda a, b: a | b if a % 2 else a ^ b,
    premises.ADD: operator.add,
    premises.SUBTRACT: operator.sub,
    premises.MULTIPLY: operator.mul,
    premises.DIVIDE: quotient,
    premises.REMAINDER: lambda a, b: a - quotient(a, b) * (b or 1),
    premises.SHIFT_LEFT: lambda a, b: a << b % 64,
    premises.SHIFT_RIGHT: lambda a, b: a >> b % 64,
}


@pytest.mark.parametrize("action", MEANINGS)
def test_a_step_covers_every_result(action):
    chance = random.Random(action)
    for _ in range(2000):
        (a_low, a, a_high), (b_low, b, b_high) = (sorted(chance.choices(EDGES, k=3)) for _ in range(2))
        ends = (point(end)[0] for end in (a_low, a_high, b_low, b_high))
        low, high = combine(action, 1, *ends)
        if (result := MEANINGS[action](a, b)) is not None:
            assert low <= point(result)[0] <= high, (a_low, a, a_high, b_low, b, b_high)


@pytest.fixture
def checks_left(queue, monkeypatch):
    """The number of checks in each variant that gets loaded."""
    counts, target = [], queue.device.adapter.target

    def listen(loaded, facts):
        counts.append(optimized_text(loaded.unit.module, loaded.name, target, facts).count(" check "))

    monkeypatch.setattr(code, "variant_listeners", [listen])
    return counts


def tiled_sums(a, out, n):
    row, total = nd.global_id(0), 0
    for base in range(0, n, 4):
        for k in range(base, base + 4):
            total += a[row, k]
    out[row] = total


def wrapped_neighbours(a, out, n):
    i = nd.global_id(0)
    out[i] = a[i, (i - 1) % n] + a[i, (i + n + 1) % n] + a[i, min(max(i - 3, 0), n - 1)]


def guarded_later(a, out, n):
    i = nd.global_id(0)
    before = i - 1
    if i != 0 and i < n:
        for k in range(n - 1, -1, -(n // 4)):
            out[i] += a[before, k]


def walking(a, out, n):
    i, place = nd.global_id(0), 1
    for _ in range(n, 0, -2):
        out[i] += a[i, place]
        place += 2


@pytest.mark.parametrize("function", [walking, tiled_sums, wrapped_neighbours, guarded_later])
def test_checks_go_only_while_the_arguments_prove_them(queue, checks_left, function, monkeypatch):
    kernel, a = nd.kernel(function), np.arange(64, dtype=np.int32).reshape(4, 16) ** 2
    expected, on_device = np.zeros(4, np.int32), nd.asarray(a, queue=queue)
    for _ in range(4):  # the last are the native launcher's
        kernel(on_device, out := nd.zeros(4, np.int32, queue=queue), 16, global_size=4, queue=queue)
    assert checks_left == [0]
    with pytest.raises(nd.KernelError, match="out of range for `a`"):
        kernel(on_device, nd.zeros(4, np.int32, queue=queue), 17, global_size=4, queue=queue).wait()
    with pytest.raises(nd.KernelError, match="out of range"):
        kernel(on_device, nd.zeros(4, np.int32, queue=queue), 16, global_size=5, queue=queue).wait()
    assert checks_left[0] < checks_left[1]
    for item in range(4):
        monkeypatch.setattr(nd, "global_id", lambda _, item=item: item)
        function(a, expected, 16)
    np.testing.assert_array_equal(out.numpy(), expected)


def test_arithmetic_is_narrowed_only_while_it_fits(queue):
    source = (
        "kernel void k(global long *out, ulong scale) { size_t i = get_global_id(0); out[i * scale % 7] = i * scale; }"
    )
    kernel = nd.Program.from_source(source, language="opencl").kernel("k")
    for scale in (1, 1, 1, 1, 2**30, 2**40, 1):
        out = np.zeros(7, np.int64)
        kernel(out, np.uint64(scale), global_size=7, queue=queue)
        assert sorted(out) == [i * scale for i in range(7)]


def test_arguments_that_keep_changing_need_few_variants(queue, checks_left):
    @nd.kernel
    def shifted(flags, a, x, y, z):
        if flags[0]:
            a[0] = a[x] + a[y] + a[z]

    flags, a = np.zeros(1, np.int8), np.zeros(4)
    for bits in (*range(8), *range(8)):
        shifted(flags, a, *(9 * (bits >> k & 1) for k in range(3)), global_size=1, queue=queue)
    assert checks_left == [0, 1, 2, 3]


def test_a_choice_is_not_taken_for_its_first_option(queue):
    source = """kernel void k(global uint *out, int n, int wraps, int low) {
        uint i = get_global_id(0);
        out[(low < 0 ? low : 0) + i + (i + 1) % (wraps > 0 ? n : 1) * 4] += 1;
    }"""
    kernel = nd.Program.from_source(source, language="opencl").kernel("k")
    kernel(out := np.zeros(16, np.uint32), *np.int32([4, 0, 5]), global_size=4, queue=queue)
    assert out.tolist() == [1] * 4 + [0] * 12
