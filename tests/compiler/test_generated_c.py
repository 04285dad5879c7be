"""Each device against the interpreter, on generated OpenCL C. NDRANGE_TEST_SEEDS=START:END runs more."""

import functools
import os

import numpy as np
import pytest
from compiler.c_generator import PLANES, REACH, Generator

import ndrange as nd
from ndrange.compiler.link import link_library
from ndrange.frontends.clang import translate
from ndrange.ir.interpreter import interpret

SEEDS = range(*map(int, os.environ.get("NDRANGE_TEST_SEEDS", "0:30").split(":")))
OPTIONS = "-cl-std=CL3.0 -w"


def arguments(case):
    table = np.random.default_rng(0).integers(0, 2**32, 2 * REACH, np.uint32)
    return [np.zeros(PLANES * (case.items + 64), np.uint32), table, np.zeros(24, np.uint32), *case.scalars]


@functools.cache
def interpreted(seed):
    case = Generator(seed).case()
    module, args = translate(case.source, language="opencl", options=OPTIONS).module, arguments(case)
    link_library(module)
    interpret(module, "generated", args, global_size=case.global_size, local_size=case.local_size)
    return case, args


@pytest.mark.parametrize("seed", SEEDS)
def test_device_agrees_with_interpreter(queue, seed):
    case, expected = interpreted(seed)
    kernel, args = (
        nd.Program.from_source(case.source, language="opencl", options=OPTIONS).kernel("generated"),
        arguments(case),
    )
    kernel(*args, global_size=case.global_size, local_size=case.local_size, queue=queue)
    np.testing.assert_array_equal(args[0], expected[0], case.source)
    np.testing.assert_array_equal(args[2], expected[2], case.source)
