"""Times OpenCL C's math functions on our CPU device, and on an OpenCL platform's CPU if one is named.

Each work-item sums a function over 64 arguments, so memory plays no part. Figures are nanoseconds per result.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from suites import Case
from timing import measure

ITEMS, STEPS = 1 << 14, 64
# `v` runs from 0.1 to 0.9.
EXPRESSIONS = (
    "exp(v)", "exp2(v)", "expm1(v)", "log(v)", "log10(v)", "log1p(v)", "pow(v, w)", "sin(v * 9)", "cos(v * 9)",
    "tan(v * 9)", "sinpi(v)", "asin(v)", "acos(v)", "atan(v * 3)", "atan2(v, w)", "sinh(v * 3)", "tanh(v * 3)",
    "asinh(v)", "atanh(v)", "cbrt(v)", "hypot(v, w)", "erf(v * 3)", "erfc(v * 3)", "fmod(v * 9, w)", "tgamma(v * 9)",
    "lgamma(v * 9)",
)  # fmt: skip
TYPES = {"float": np.float32, "double": np.float64}
SOURCE = """
kernel void {name}_{type}(global const {type} *x, global {type} *out) {{
    size_t i = get_global_id(0);
    {type} v = x[i], w = 1 - v, total = 0;
    for (int step = 0; step < {steps}; step++, v += 0.001f)
        total += {expression};
    out[i] = total;
}}
"""


def nanoseconds(engines: list[str], expressions: dict[str, str]) -> dict[str, list[float]]:
    """By function, each type's time on each engine. The results are not checked; math_accuracy.py does that."""
    sources, cases = [], {}
    for type, dtype in TYPES.items():
        x = np.random.default_rng(0).uniform(0.1, 0.83, ITEMS).astype(dtype)
        for name, expression in expressions.items():
            sources.append(SOURCE.format(name=name, type=type, steps=STEPS, expression=expression))
            cases[f"{name}_{type}"] = Case([x, x], (ITEMS,), (256,), 1, reference=None)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernels.cl").write_text("".join(sources))
        times = measure(engines, Path(folder), cases, rounds=3, seconds=0.02, checked=False)
    return {
        name: [times[engine][f"{name}_{type}"] * 1e6 / (ITEMS * STEPS) for type in TYPES for engine in engines]
        for name in expressions
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the functions to time; by default all")
    parser.add_argument("--peer", help="part of an OpenCL platform's name, such as Intel")
    options = parser.parse_args()
    expressions = {expression.partition("(")[0]: expression for expression in EXPRESSIONS}
    engines = ["ndrange:cpu", *([f"opencl:{options.peer}"] if options.peer else [])]
    for name, times in nanoseconds(engines, {name: expressions[name] for name in options.names or expressions}).items():
        print(f"| `{name}` | {' | '.join(f'{time:.2f}' for time in times)} |")


if __name__ == "__main__":
    main()
