"""Prints the table in docs/math.md: the greatest error of each math function, in ULP. Fails if one is over its bound.

The references need a `long double` wider than `double`, as on x86-64 and AArch64 Linux.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

import ndrange as nd
from ndrange.library import math

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "math"))
from math_cases import CASES, errors, sample_arguments
from math_runners import on_device

# How many times fewer samples a function gets when its reference comes from mpmath.
SLOW_SHARE = 400


def greatest_error(queue, case, dtype, count):
    arguments = sample_arguments(case, dtype, count // SLOW_SHARE if case.slow else count)
    error = errors(case, arguments, on_device(queue, getattr(math, case.name), arguments)[0])
    worst = np.argmax(error)
    if error[worst] > case.bound:
        print(f"{case.name} is over its bound at {[column[worst] for column in arguments]}", file=sys.stderr)
    return error[worst]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the functions to measure; by default all")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--samples", type=int, default=2_000_000)
    options = parser.parse_args()
    queue, failed = nd.Queue(options.device), False
    print("| function | float32 | float64 | bound |\n| --- | --- | --- | --- |")
    for case in CASES:
        if case.name in options.names or not options.names:
            single, double = (greatest_error(queue, case, dtype, options.samples) for dtype in ("f4", "f8"))
            failed |= max(single, double) > case.bound
            print(f"| `{case.name}` | {single:.2f} | {double:.2f} | {case.bound:.2g} |", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
