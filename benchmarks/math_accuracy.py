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
SHARES = 2**16


def greatest_error(queue, case, dtype, count):
    arguments = sample_arguments(case, dtype, count // SLOW_SHARE if case.slow else count)
    error = errors(case, arguments, on_device(queue, getattr(math, case.name), arguments)[0])
    worst = np.argmax(error)
    if error[worst] > case.bound:
        print(f"{case.name} is over its bound at {[column[worst] for column in arguments]}", file=sys.stderr)
    return error[worst]


@nd.kernel
def compare_with_float64(function, worst):
    """Each item takes a share of all the float32 there are."""
    greatest = 0.0
    for high in range(2**32 // SHARES):
        x = np.uint32(high * SHARES + nd.global_id(0)).view(np.float32)
        result, exact = np.float64(function(x)), function(np.float64(x))
        if result != np.float32(exact) and (result == result or exact == exact):
            size = np.float64(min(max(abs(exact), 2.0**-126), 2.0**127))
            unit = (size.view(np.int64) >> 52 << 52).view(np.float64) * 2.0**-23
            error = abs(within_range(result) - within_range(exact)) / unit
            greatest = max(greatest, error) if error == error else np.inf
    worst[nd.global_id(0)] = greatest


def within_range(x):
    return np.copysign(2.0**128, x) if abs(x) > 2.0**128 else x


def exhaustive_error(queue, case):
    worst = np.zeros(SHARES)
    compare_with_float64(getattr(math, case.name), worst, global_size=SHARES, queue=queue)
    return worst.max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the functions to measure; by default all")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--samples", type=int, default=2_000_000)
    parser.add_argument("--exhaustive", action="store_true", help="also try every float32 against our own float64")
    options = parser.parse_args()
    queue, failed = nd.Queue(options.device), False
    print("| function | float32 | float64 | bound |\n| --- | --- | --- | --- |")
    for case in CASES:
        if case.name in options.names or not options.names:
            single, double = (greatest_error(queue, case, dtype, options.samples) for dtype in ("f4", "f8"))
            if options.exhaustive and len(case.domain) == 1 and case.floor is None:
                single = max(single, exhaustive_error(queue, case))
            failed |= max(single, double) > case.bound
            print(f"| `{case.name}` | {single:.2f} | {double:.2f} | {case.bound:.2g} |", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
