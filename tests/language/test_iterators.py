"""Generator expressions, `map`, `zip` and `reversed` are lazy and are used up, as in Python."""

import numpy as np
import pytest
from language.harness import assert_like_python, define, interpreted

import ndrange as nd


def scaled(array, factor):
    step = factor + 1
    return (array[i] * step for i in range(3))


def twice(items):
    return sum(items) + sum(items)


def kernel_of(body):
    return define("def kernel(a, n):\n    " + body.replace("\n", "\n    "), scaled=scaled, twice=twice)


@pytest.mark.parametrize(
    "body",
    [
        "for x in (a[i] for i in range(3)): a[1] += x; a[2] += x",
        "for x in (a[i + j] for i in (0, 1) for j in (0, 1) if i <= j): a[1] += x; a[2] += x",
        "for x in (y + n for y in a): a[3] += x; n += 1",
        "for x in map(lambda i, j: a[i] * j, range(3), (2, 3, 4)): a[1] += x; a[2] += x",
        "for i, x in enumerate(scaled(a, n)): a[i + 1] += x",
        "a[0] = any(map(lambda i: a[i] > 0, (0, 9))) + all(map(lambda i: a[i] < 0, (0, 9)))",
        "items = (x * n for x in (1, 2))\nif a[0]: n = 7\na[0], a[1] = items",
        "items = reversed(a)\nif n: a[0] = sum(items)\nelse: a[0] = max(items)",
        "for i in range(n):\n    pairs = zip(a, reversed(a))\n    for x, y in pairs: a[i] += x - 2 * y",
        "a[0] = isinstance(range(n), range)",
    ],
)
def test_like_python(body):
    assert_like_python(kernel_of(body), np.arange(1, 5), 2)


@pytest.mark.parametrize(
    "body",
    [
        "a[0] = twice(x for x in (1, 2))",
        "a[0] = twice(map(abs, (1, 2)))",
        "a[0] = twice(reversed(a))",
        "pairs = zip(a, a)\nfor i in range(n):\n    for x, y in pairs: a[i] += x",
        "items = reversed(a)\nif n: a[0] = sum(items)\na[1] = sum(items)",
    ],
)
def test_a_second_walk_is_refused(body):
    with pytest.raises(nd.CompileError, match="an iterator that may have been used up"):
        interpreted(kernel_of(body), np.arange(1, 5), 2)


@pytest.mark.parametrize(
    "body", ["a[0] = len(range(0, 4, n))", "for i, j in enumerate(range(0, 4, n)): a[0] = j", "sum(range(0, 4, n))"]
)
def test_a_step_of_zero_is_a_fault_however_the_range_is_used(body):
    with pytest.raises(nd.KernelError, match="the step of `range` is zero"):
        interpreted(kernel_of(body), np.arange(1, 5), 0)
