"""Every function is within its bound on each device, and with each set of hardware features."""

import numpy as np
import pytest
from math_cases import CASES, errors, sample_arguments
from math_runners import interpreted, on_device

from ndrange.library import math

BY_FEATURE = ("exp", "exp2", "exp10", "sinh", "tanh", "pow", "erfc", "ldexp")


def assert_accurate(case, arguments, results):
    error = errors(case, arguments, results)
    # Where long double is no wider than double, the reference itself rounds.
    slack = 2 * (np.finfo(np.longdouble).eps == np.finfo(results.dtype).eps and case.bound > 0)
    wrong = np.flatnonzero(error > case.bound + slack)[:5]
    assert not [(*(column[i] for column in arguments), results[i], error[i]) for i in wrong]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_on_devices(queue, case, dtype):
    arguments = sample_arguments(case, dtype, 60 if case.slow else 4000)
    assert_accurate(case, arguments, on_device(queue, getattr(math, case.name), arguments)[0])


@pytest.mark.parametrize(
    "case", [case for case in CASES if case.name in ("exp", "pown", "atan2")], ids=lambda c: c.name
)
def test_half(queue, case):
    arguments = sample_arguments(case, "f2", 4000)
    assert_accurate(case._replace(bound=0.51), arguments, on_device(queue, getattr(math, case.name), arguments)[0])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("features", ["fma", "fma scale", "fma approx"])
@pytest.mark.parametrize("case", [case for case in CASES if case.name in BY_FEATURE], ids=lambda case: case.name)
def test_with_each_feature(case, features, dtype):
    arguments = sample_arguments(case, dtype, 20)
    arguments = [column[:: 1 + len(column) // 100] for column in arguments]
    assert_accurate(case, arguments, interpreted(case.name, arguments, features.split()))
