#!/usr/bin/env python3
"""Time the way to a first result in a new process, cold and cached, from before the engine's import.

Each engine builds the whole of its source in workloads/ and runs one kernel once. Times are the best, in milliseconds.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from suites import WORKLOADS

ENGINES = ("ndrange:cpu", "python:cpu", "opencl:Intel", "framework:taichi")
KERNELS = ("saxpy", "mandelbrot", "option_price")
_CACHES = ("NDRANGE_CACHE_DIR", "XDG_CACHE_HOME", "TI_OFFLINE_CACHE_FILE_PATH", "POCL_CACHE_DIR")

# It imports little, so that each engine pays for the modules that it needs.
_PROGRAM = """
import sys, time, numpy, engines, suites

engine, name, *folders = sys.argv[1:]
for folder in map(suites.Path, folders):
    case = suites.makers(folder)[name](numpy.random.default_rng(0), 0.001)
    start = time.perf_counter()
    launch, read = engines.prepare(engine, folder, name, case)
    launch(1)
    result, end = read(), time.perf_counter()
    assert suites.check(result, case), f"{engine}: wrong result in {name}"
    print("took", 1e3 * (end - start))
"""


def first_results(engine: str, name: str, folders: Iterable[Path], cache: str) -> list[float]:
    """In one new process, the milliseconds to the result of each folder's kernel of that name."""
    path = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]))
    # An installed package has its bytecode, and after the first round so has a checkout.
    environment = os.environ | dict.fromkeys(_CACHES, cache) | {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": ""}
    command = [sys.executable, "-W", "ignore", "-c", _PROGRAM, engine, name, *folders]
    lines = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    return [float(line.split()[1]) for line in lines if line.startswith("took ")]


def cold_and_cached(engine: str, name: str, rounds: int) -> list[float]:
    runs = []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as cache:
            runs.append([first_results(engine, name, [WORKLOADS], cache)[0] for _ in ("cold", "cached")])
    return [min(times) for times in zip(*runs, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("engines", nargs="*", default=ENGINES)
    parser.add_argument("--only", type=lambda text: text.split(","), default=KERNELS, help="kernels, with commas")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print(f"{'ms':34}{'cold':>8}{'cached':>8}")
    for name in options.only:
        for engine in options.engines:
            cold, cached = cold_and_cached(engine, name, options.rounds)
            print(f"{name:14}{engine:20}{cold:8.0f}{cached:8.0f}", flush=True)


if __name__ == "__main__":
    main()
