"""Assignment between arrays, views, reductions of any length, and recursion at run time."""

import functools
import operator

import numpy as np
import pytest
from language.harness import assert_like_python, define, interpreted, on_device

import ndrange as nd

WEIGHTS = np.arange(10)


@pytest.mark.parametrize(
    "statement",
    [
        "a[1] = a[2]", "a[1:] = a[:-1]", "a[:-1, 1:] = a[1:, :-1]", "a[0, ::-1][1:] = a[0, ::-1][:-1]",
        "a[:, 0] = a[:, 1]", "a[:] = b", "a[:, :] = b[None]", "a[0, :n - 3] = a[1, 3:n]", "a[2:, :] = b[:1]",
        "a[0, :0] = a[0, ::-1][:0]", "a[0] = b.view(np.uint32)",
        "a.reshape(n, -1)[1, 1] = a[1:].ravel()[0]", "b.view(np.uint8)[5] = 1",
    ],
)  # fmt: skip
def test_assignment_reads_its_source_first(statement):
    a, b = np.arange(30.0).reshape(5, 6), np.arange(6, dtype=np.int32)
    assert_like_python(define(f"def kernel(a, b, n):\n    {statement}"), a, b, 6)


def test_a_small_array_may_overlap_in_any_way(queue):
    def kernel(out, x):
        mine = nd.private_array(6, np.int32)
        mine[:] = x
        mine[:] = mine[::-1]
        out[nd.global_id(0), 1:] = mine[1:]
        out[nd.global_id(0), 1:] = out[nd.global_id(0), :-1]

    on_device(queue, kernel, out := np.zeros((40, 6)), np.arange(6), global_size=40)
    assert (out == [0, 0, 4, 3, 2, 1]).all()


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("a[:] = a[::-1]", "overlap, and differ in layout"),
        ("a[1:] = a", "cannot broadcast"),
        ("a.reshape(4, -1)", "number of elements"),
        ("a.reshape(2**62 + 3, 2, -2**63)", "number of elements"),
        ("a[::2].reshape(3)", "only a contiguous array"),
        ("a[1:].view(np.complex128)", "whole number of complex128"),
        ("a[0] = min(a[:0])", "`min` needs at least one value"),
        ("a[0] = max(v for v in a if v < 0)", "`max` needs at least one value"),
    ],
)
def test_what_numpy_would_refuse_or_copy_is_a_fault(statement, message):
    with pytest.raises(nd.KernelError, match=message) as caught:
        interpreted(define(f"def kernel(a):\n    {statement}"), a := np.arange(6.0))
    assert caught.value.line == 2 and a.tolist() == list(range(6))


def test_reductions_take_any_length():
    def kernel(out, x, n):
        out[0], out[1], out[2], out[3] = sum(x), min(x), max(x[1:]), sum(range(n), 5)
        out[4], out[5], out[6] = any(x[:1]), all(x[1:]), functools.reduce(operator.mul, x[1:])
        out[7], out[8] = min(v * v for v in x if v), max(range(n))

    assert_like_python(kernel, np.zeros(9), np.array([0, 3, -2, 7], np.float32), 100)


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def extremes(values, depth):
    if len(values) > 1:
        left, right = extremes(values[: len(values) // 2], depth + 1), extremes(values[len(values) // 2 :], depth + 1)
        return min(left[0], right[0]), max(left[1], right[1])
    return values[0] * WEIGHTS[depth], depth


def is_even(n):
    return n == 0 or is_odd(n - 1)


def is_odd(n):
    return n != 0 and is_even(n - 1)


def count_down(row, n):
    if n:
        row[0] += n
        count_down(row, n - 1)


@pytest.fixture
def recursing_queue(queue):
    if queue.device.backend not in ("cpu", "cuda"):
        pytest.skip("needs a device with a call stack")
    return queue


def test_recursion_at_run_time(recursing_queue):
    def kernel(out, values):
        i = nd.global_id(0)
        out[i, 1], out[i, 2], out[i, 5] = fibonacci(i), is_even(i), fibonacci(3)
        out[i, 3], out[i, 4] = extremes(values[: i + 1], 0)
        count_down(out[i], i)

    values = np.linspace(3, -1, 12, dtype=np.float32)
    on_device(recursing_queue, kernel, out := np.zeros((12, 6)), values, global_size=12)
    expected = [[sum(range(i + 1)), fibonacci(i), is_even(i), *extremes(values[: i + 1], 0), 2] for i in range(12)]
    np.testing.assert_array_equal(out, expected)


def test_a_fault_deep_in_recursion_is_reported(recursing_queue):
    def walk(x, i):
        return walk(x, i + 1) if x[i] else i

    with pytest.raises(nd.KernelError, match="out of range for `x`"):
        on_device(recursing_queue, lambda x: x.fill(walk(x, nd.global_id(0))), np.ones(5), global_size=1)


def test_endless_recursion_is_refused():
    def forever(n):
        return forever(n) + 1

    with pytest.raises(nd.CompileError, match="calls itself on every path"):
        interpreted(lambda x: x.fill(forever(x[0])), np.ones(1))


def test_groups_that_have_ended_do_not_hold_up_a_grid_barrier(queue):
    @nd.kernel
    def relay(counts, seen):
        group = nd.group_id(0)
        for turn in range(group):
            nd.atomic.add(counts, turn, 1)
            nd.grid_barrier()
            seen[group] += counts[turn] if nd.local_id(0) == 0 else 0

    for _ in range(3):  # each launch must leave the barrier as it found it
        counts, seen = np.zeros(6, np.int32), np.zeros(6, np.int32)
        relay(counts, seen, num_groups=6, local_size=1, cooperative=True, queue=queue)
        assert seen.tolist() == [0, 5, 9, 12, 14, 15]

    @nd.kernel
    def last_item_stays(out):
        if nd.global_id(0) == nd.global_size(0) - 1:
            nd.grid_barrier()
            out[0] = 1

    last_item_stays(out := np.zeros(1), num_groups=5, local_size=48, cooperative=True, queue=queue)
    assert out[0] == 1
