#!/usr/bin/env python3
"""Time the way to a first result in a new process, cold and cached, beside PyOpenCL and Taichi.

Each engine builds the 140 lines of workloads/kernels.cl and runs one kernel once. `build` starts when NumPy, the
engine and its device are ready; `total` starts before the engine's import. Times are the best, in milliseconds.
"""

import argparse
import importlib
import json
import os
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import compare
import numpy as np

FOLDER = Path(__file__).parent / "workloads"


def open_device(engine):
    kind, _, where = engine.partition(":")
    if kind == "opencl":
        import pyopencl.array

        return next(platform for platform in pyopencl.get_platforms() if where in platform.name).get_devices()
    if kind == "framework":
        return importlib.import_module(f"frameworks.with_{where}")
    import ndrange

    return ndrange.Queue(where)


def measure(engine, name):
    kind, _, where = engine.partition(":")
    case = runpy.run_path(str(FOLDER / "cases.py"))[name](np.random.default_rng(0), 0.001)
    start = time.perf_counter()
    open_device(engine)
    ready = time.perf_counter()
    launch, read = compare.ENGINES[kind](where, FOLDER, name, case)
    launch(1)
    result, end = read(), time.perf_counter()
    assert compare.check(result, case)
    return {"build": 1e3 * (end - ready), "total": 1e3 * (end - start)}


def in_new_process(engine, name, cache):
    caches = {
        "NDRANGE_CACHE_DIR": cache,
        "XDG_CACHE_HOME": cache,
        "TI_OFFLINE_CACHE_FILE_PATH": cache,
        "PYTHONWARNINGS": "ignore",
    }
    command = [sys.executable, __file__, engine, "--only", name, "--child"]
    return json.loads(
        subprocess.run(command, env=os.environ | caches, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("engines", nargs="*", default=["ndrange:cpu", "python:cpu", "opencl:Intel", "framework:taichi"])
    parser.add_argument(
        "--only", default="saxpy,mandelbrot,nbody,option_price", help="kernel names, separated by commas"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        print(json.dumps(measure(args.engines[0], args.only)))
        return
    print(f"{'ms':28}{'cold build':>12}{'cold total':>12}{'cached build':>14}{'cached total':>14}")
    for name in args.only.split(","):
        for engine in args.engines:
            runs = []
            for _ in range(args.rounds):
                with tempfile.TemporaryDirectory() as cache:
                    runs.append(
                        [*in_new_process(engine, name, cache).values(), *in_new_process(engine, name, cache).values()]
                    )
            cold_build, cold_total, build, total = np.min(runs, axis=0)
            print(f"{name:14}{engine:14}{cold_build:12.0f}{cold_total:12.0f}{build:14.0f}{total:14.0f}")


if __name__ == "__main__":
    main()
