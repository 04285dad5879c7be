"""Options and dialects, and the manual's example."""

import dataclasses
import pathlib
import re

import numpy as np
from language.harness import define, interpreted, translate

from ndrange.frontends.python.promotion import FLOAT64
from ndrange.frontends.python.translator import PYTHON


def test_only_fast_math_loosens_division():
    def kernel(x):
        x[0] = x[1] * x[2] / x[3]

    for fast_math in (False, True):
        instrs = translate(kernel, np.zeros(4), fast_math=fast_math).module.functions["kernel"].instrs()
        licences = {instr.op.name: set(instr.attrs) for instr in instrs}
        fast = {"fast"} if fast_math else set()
        assert (licences["fmul"], licences["fdiv"]) == ({"contract"} | fast, fast)


def test_a_dialect_can_change_the_rules():
    class Doubles(type(PYTHON.promotion)):
        def division(self, first, second):
            return FLOAT64

    def answer():
        raise NotImplementedError

    def kernel(x, n, out):
        out[n] = x[n] / 3 + answer()

    handlers = {**PYTHON.handlers, answer: lambda emit: 42}
    dialect = dataclasses.replace(PYTHON, promotion=Doubles(), handlers=handlers, wraps_indices=True)
    out = np.zeros(2)
    interpreted(kernel, np.float32([0, 1]), -1, out, dialect=dialect)
    assert out.tolist() == [0, 1 / 3 + 42]


def test_the_example_in_the_manual():
    text = (pathlib.Path(__file__).parents[2] / "docs" / "language.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert define(example, "sums").sum() == 1000
