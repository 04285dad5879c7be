"""Generated kernels: the interpreter against CPython, and each device against the interpreter.

`NDRANGE_TEST_SEEDS=100:600` runs another range of seeds.
"""

import functools
import os

import numpy as np
import pytest
from language.generator import generate, run_in_python
from language.harness import define, interpreted, on_device

import ndrange as nd


def seeds(default):
    return range(*map(int, os.environ.get("NDRANGE_TEST_SEEDS", default).split(":")))


def results(program, run):
    _, outputs, bins, *_ = arguments = program.arguments()
    try:
        run(arguments)
    except (nd.KernelError, IndexError):
        assert program.may_fault, program.source
        return ("a fault",) * 4
    return *outputs, bins


@functools.lru_cache(maxsize=64)
def reference(seed):
    program = generate(seed)
    return results(program, lambda arguments: interpreted(define(program.source), *arguments, **program.launch()))


def assert_same(program, actual):
    for one, other in zip(actual, reference(program.seed), strict=True):
        np.testing.assert_array_equal(one, other, program.source)


@pytest.mark.parametrize("seed", seeds("0:30"))
def test_the_interpreter_agrees_with_python(seed):
    program = generate(seed)
    assert_same(program, results(program, lambda arguments: run_in_python(program, arguments)))


@pytest.mark.parametrize("seed", seeds("0:10"))
def test_a_device_agrees_with_the_interpreter(queue, seed):
    program = generate(seed)
    kernel = define(program.source)
    assert_same(
        program, results(program, lambda arguments: on_device(queue, kernel, *arguments, **program.free_launch()))
    )
