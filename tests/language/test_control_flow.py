"""Statements, helper functions and compile-time values, against CPython."""

import collections
import functools
import operator

import numpy as np
import pytest
from language.harness import assert_like_python, define, interpreted

import ndrange as nd

Point = collections.namedtuple("Point", "x y")


def results(*shape):
    return np.zeros(shape, np.int64)


@pytest.mark.parametrize("bounds", [(0, 7, 1), (2, 11, 3), (9, -2, -4), (5, 5, 2), (3, 0, 1), (6, 0, -1)])
def test_ranges(bounds):
    def kernel(start, stop, step, out):
        k = -1
        for k in range(start, stop, step):
            out[0] = out[0] * 3 + k
            k += 100
        out[1], out[2] = k, len(range(start, stop, step))
        for j in reversed(range(start, stop, step)):
            out[3] = out[3] * 3 + j
        for j in reversed(range(start, stop)):
            out[4] = out[4] * 3 + j

    assert_like_python(kernel, *bounds, results(5))


def test_break_continue_else_and_return():
    def kernel(out):
        i = nd.global_id(0)
        for k in range(2, i):
            if i % k:
                continue
            out[i] = k
            break
        else:
            if i < 2:
                return
            out[i] = -1
        n = i
        while True:
            if (n := n // 2) < 2 or not n % 3:
                break
        out[i] += 100 * n

    assert_like_python(kernel, results(20), global_size=20)


def test_sequences():
    def kernel(a, rows, out):
        for i, (x, row) in enumerate(zip(a, rows, strict=False), 1):
            first, *_, last = row[0], row[1], row[2]
            out[i] = x * first + last + sum(row[k] for k in range(len(row)) if k != 1)
        for weight in (1, 2.5, a[0]):
            if weight > 2:
                out[0] += weight
                break
        x, y, z = rows[1]
        out[4] = max(x, y, z) + min((x, 3)) + sum(tuple(v * v for v in (x, y)))
        out[5] = (
            any(a[k] == 3 for k in range(100)) + 2 * all(v > 3 for v in a) + 4 * (x in {1, 3}) + 8 * ((x, y) < (3, 5))
        )

    assert_like_python(kernel, np.int64([2, 3, 4, 5]), np.arange(9).reshape(3, 3), np.zeros(6))


def test_tuples_indexed_at_run_time():
    steps, table = ((0, 1), (1, 0), (0, -1)), tuple(k * k for k in range(100))

    def kernel(arrays, out):
        i = nd.global_id(0)
        dx, dy = steps[i]
        out[i] = dx * 10 + dy + table[i * 30] + (i, 7, out[i])[2 - i]
        for k in range(len(arrays)):
            out[i] += arrays[k][0]
        for square in table:
            out[i] += square

    assert_like_python(kernel, (np.int8([1]), np.int64([20])), results(3), global_size=3)


def test_helpers():
    def clamp(x, /, low=0, *, high=5):
        if x < low:
            return low
        return high if x > high else x

    def traced(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            return function(*args, **kwargs) + 1000

        return wrapper

    def power(x, n):
        return 1 if n == 0 else x * power(x, n - 1)

    def adder(n):
        return lambda x: x + n

    class Scaler:
        factor = 3

        def __call__(self, x):
            return self.times(x)

        def times(self, x):
            return x * self.factor

    wrapped, low, scaler = traced(clamp), functools.partial(clamp, low=2), Scaler()

    def kernel(combine, point, out):
        i = nd.global_id(0)

        def shifted(x, by=i):
            return x + by + late

        late = 7
        moved = Point(point.y, y=i)
        out[i] = clamp(i - 1), wrapped(i, high=2), low(i), power(i, 3), adder(i)(5), shifted(1), scaler(i), 0
        out[i, -1] = combine(moved.x, moved[1])

    for combine in (operator.sub, max, lambda a, b: a * b):
        assert_like_python(kernel, combine, Point(1, 4), results(8, 8), global_size=8)


def test_a_variable_has_the_promotion_of_all_its_values():
    def kernel(x, out):
        t = 0.1
        out[0] = t
        t += x[0]
        n = 7
        for _ in range(2):
            n = n / 2
        out[1] = n

    out = np.zeros(2)
    interpreted(kernel, np.float32([1]), out)
    assert out.tolist() == [np.float32(0.1), 1.75]


def test_types_settle_through_nested_loops_and_calls():
    def total(row):
        t = 0
        for value in row:
            t += value
        return t

    def kernel(a, out):
        previous, current, pair = 0, 0, (0, 0)
        for row in a:
            previous, current = current, previous + np.sqrt(total(row))
            pair = (pair[1], current)
        out[0], out[1] = previous, pair[0]

    assert_like_python(kernel, np.float32([[1, 2], [3, 4.5], [5, 6]]), np.zeros(2))


def test_arrays_can_be_swapped_and_chosen():
    def kernel(a, b, out):
        source, target = a, b[::2]
        for _ in range(3):
            target[0] = source[0] + len(source)
            source, target = target, source
        scratch = nd.private_array(1, np.int64)
        scratch[0] = 5
        out[0] = (scratch if a[0] > 100 else source)[0]

    a, b, out = np.int64([1, 0, 0]), results(4), results(1)
    interpreted(kernel, a, b, out)
    assert (a[0], b[0], out[0]) == (6, 9, 9)


def test_a_compile_time_condition_skips_the_other_branch():
    def kernel(mode, weights, rank: nd.Const, out):
        if weights is not None:
            out[0] = weights[0]
        if mode == "twice" and out.dtype == np.int64:
            out[1] = 2
        out[2] = out[0, 0] if rank == 2 else rank

    out = results(3)
    interpreted(kernel, "twice", None, 1, out)
    assert out.tolist() == [0, 2, 1]


def test_an_unassigned_variable_faults_as_in_python():
    def kernel(a, out):
        for value in a:
            if value > 0:
                last = value
        out[0] = last

    assert_like_python(kernel, np.int32([1, 2, -3]), results(1))
    with pytest.raises(nd.KernelError, match="`last` is used before it is assigned"):
        interpreted(kernel, np.int32([-1]), results(1))


def test_a_variable_that_only_some_paths_assign_can_meet_again():
    def kernel(a, n, out):
        for k in range(n):
            if k > 5:
                view = a[k:]
            if k == 7:
                view = view.T
                break
            if k == 8:
                break
        if n > 6:
            out[0] = view[0]

    assert_like_python(kernel, np.arange(10), 9, results(1))


def test_a_variable_may_be_assigned_by_an_earlier_iteration():
    def kernel(a, out):
        for k, value in enumerate(a):
            out[k] = value - previous if k else 0  # noqa: F821
            previous = value  # noqa: F841

    assert_like_python(kernel, np.float32([1, 2.1, 4.3]), np.zeros(3))


def test_long_sums_and_chains_fit_the_stack():
    chain = "".join(f"    elif n == {k}:\n        out[1] = {k}\n" for k in range(1, 300))
    kernel = define(f"def kernel(n, out):\n    out[0] = {' + '.join('n' * 900)}\n    if n == 0:\n        pass\n{chain}")
    assert_like_python(kernel, 250, results(2))


def test_print():
    def kernel(x, n):
        print("{x} =", x[0], n, x[0] > 0, (n, 1.5), None, x.dtype, 1j * n, x[0] - 1j, sep=" ")
        print(f"{n:04d}|{x[0]:.2f}|{n}%s", end="")

    assert (
        interpreted(kernel, np.float32([0.1]), 7) == "{x} = 0.1 7 True (7, 1.5) None float32 7j (0.1-1j)\n0007|0.10|7%s"
    )


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("assert n > 1", "assertion failed: n > 1"),
        ("assert n > 1, 'too few'", "assertion failed: too few"),
        ("raise ValueError('no')", "ValueError: no"),
        ("a[0] = 1 // n", "integer division by zero"),
        ("a[0] = a[1] % a[2]", "integer division by zero"),
        ("a[0] = 1 / n", "integer division by zero"),
        ("a[0] = 2 ** (n - 1)", "negative power"),
        ("for k in range(0, 5, n): pass", "the step of `range` is zero"),
        ("for k in range(2**63 - 3, 2**63 - 1, n + 5): pass", "64-bit limit"),
        ("x, y = a", "expected 2 values to unpack"),
        ("a[0] = (1, 2)[n + 2]", "index out of range"),
    ],
)
def test_faults(statement, message):
    with pytest.raises(nd.KernelError, match=message) as raised:
        interpreted(define(f"def kernel(a, n):\n    {statement}\n"), results(3), 0)
    assert raised.value.line == 2
