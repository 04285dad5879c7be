"""The parts of the report. Each takes a device and gives plain data, by the titles that its table will have."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import growth
import startup
from suites import SHAPES, WORKLOADS, Case
from timing import CORES, FORK, Times, fill_caches, make_cases, measure

SUITES = (WORKLOADS, SHAPES)
LARGE, SMALL = {"cpu": 1, "cuda": 8}, 0.01  # scales
SHORT_TURN = 0.008  # seconds; enough for small launches, and for a GPU's steady times
TURN = {"cpu": 0.08, "cuda": SHORT_TURN}
ROUNDS = 3
COMPUTE_BOUND = ("mandelbrot", "nbody", "option_price")
SIZED, HUGE = ("saxpy", "reduce", "option_price"), 100_000_000

INTERFACES = {"OpenCL C": "ndrange", "Python": "python", "dialect": "numba", "CUDA": "cuda-source", "SPIR-V": "spirv"}
SAME_SOURCE = {"Intel": "opencl:Intel", "PoCL": "opencl:Portable"}
PEERS = {"cpu": SAME_SOURCE | {"Intel, 64-bit ids": "opencl:Intel+wide"}, "cuda": {"CuPy": "cupy"}}
FRAMEWORKS = {"Numba": "framework:numba", "Taichi": "framework:taichi", "Warp": "framework:warp"}
SANITIZERS = ("address", "memory", "race", "all")
# PyOpenCL's cache would mix up the binaries for the two targets.
WITH_AVX2 = {
    "OpenCL C": "NDRANGE_CPU=avx2 ndrange:cpu",
    "Intel": "CL_CONFIG_CPU_TARGET_ARCH=core-avx2 PYOPENCL_NO_CACHE=1 opencl:Intel",
    "PoCL": "POCL_LLVM_CPU_NAME=haswell POCL_KERNELLIB_NAME=avx2 opencl:Portable",
}


def _ours(device: str, *titles: str) -> dict[str, str]:
    return {title: f"{INTERFACES[title]}:{device}" for title in titles or INTERFACES}


@functools.cache
def _cases(folder: Path, scale: float) -> dict[str, Case]:
    return make_cases(folder, scale=scale)


def _times(
    engines: Mapping[str, str], folder: Path, cases: Mapping[str, Case], seconds: float, checked: bool = True
) -> Times:
    times = measure(engines.values(), folder, cases, ROUNDS, seconds, checked)
    return {title: times[engine] for title, engine in engines.items()}


def _large(device: str, engines: Mapping[str, str], suites: tuple[Path, ...] = SUITES) -> dict[str, Times]:
    """At a GPU's scale NumPy's references would take minutes, so there only the small runs are checked."""
    return {
        folder.name: _times(engines, folder, _cases(folder, LARGE[device]), TURN[device], checked=device == "cpu")
        for folder in suites
    }


def _compile_first(engines: Mapping[str, str]) -> None:
    if len(engines) < CORES:
        fill_caches(engines.values(), SUITES, SMALL)


def large(device: str) -> dict[str, Times]:
    engines = _ours(device) | PEERS[device]
    _compile_first(engines)
    return _large(device, engines)


def small(device: str) -> dict[str, Times]:
    engines = _ours(device) | PEERS[device]
    return {folder.name: _times(engines, folder, _cases(folder, SMALL), SHORT_TURN) for folder in SUITES}


def sizes(device: str) -> Times:
    engines = _ours(device, "OpenCL C", "Python") | PEERS[device]
    engines |= {"Numba": FRAMEWORKS["Numba"]} if device == "cpu" else {}
    times: Times = {title: {} for title in engines}
    for items in (1, 1000, HUGE):
        cases = make_cases(WORKLOADS, SIZED, items=items)
        if items == HUGE and device == "cpu":
            found = _one_by_one(engines, cases)
        else:
            found = _times(engines, WORKLOADS, cases, TURN[device], checked=items != HUGE)
        for title, column in found.items():
            times[title] |= {f"{name}, {items:,}": took for name, took in column.items()}
    return times


def _one_by_one(engines: Mapping[str, str], cases: Mapping[str, Case]) -> Times:
    """For data of which the host's memory may not hold a copy for every engine."""
    return {title: measure([each], WORKLOADS, cases, rounds=1, seconds=0.2)[each] for title, each in engines.items()}


def _compute_bound(engines: Mapping[str, str], scale: float) -> Times:
    return _times(engines, WORKLOADS, make_cases(WORKLOADS, COMPUTE_BOUND, scale=scale), TURN["cpu"], scale == 1)


def frameworks(device: str) -> Times:
    return _compute_bound(_ours(device, "Python") | FRAMEWORKS, 1)


def scaling(device: str) -> Times:
    """Always of the host's cores, since a machine with a GPU tends to have more of them."""
    counts = sorted({1, min(4, CORES), CORES})
    return _compute_bound({str(count): f"NDRANGE_NUM_THREADS={count} ndrange:cpu" for count in counts}, CORES / 2)


def avx2(device: str) -> dict[str, Times]:
    return _large(device, WITH_AVX2)


def dialect(device: str) -> dict[str, Times]:
    if device == "cuda":
        return _large(device, _ours(device, "dialect") | {"numba-cuda": "numba-cuda"}, (WORKLOADS,))
    engines = {"all sanitizers": "numba:cpu+all", "Numba's simulator": "NUMBA_ENABLE_CUDASIM=1 numba-cuda"}
    cases = make_cases(WORKLOADS, ["matmul"], scale=(32 / 800) ** 3)
    return {WORKLOADS.name: _times(engines, WORKLOADS, cases, TURN[device])}


def sanitizers(device: str) -> dict[str, Times]:
    engines = {"none": f"ndrange:{device}"} | {name: f"ndrange:{device}+{name}" for name in SANITIZERS}
    _compile_first(engines)
    return _large(device, engines)


def _measure_runtime(device: str) -> Times:
    return importlib.import_module("runtime").measure(device)


def launch(device: str) -> Times:
    with ProcessPoolExecutor(1, FORK) as pool:
        return pool.submit(_measure_runtime, device).result()


def start(device: str) -> dict[str, dict[str, list[float]]]:
    engines = _ours(device, "OpenCL C", "Python") | {"Intel": SAME_SOURCE["Intel"], "Taichi": FRAMEWORKS["Taichi"]}
    return {
        name: {title: startup.cold_and_cached(engine, name, ROUNDS) for title, engine in engines.items()}
        for name in startup.KERNELS
    }


def compiling(device: str) -> dict[str, dict[str, list[float]]]:
    engines = _ours(device, "OpenCL C", "Python") | {"Intel": SAME_SOURCE["Intel"]}
    return {
        shape: {title: growth.usual_and_tenfold(engine, shape) for title, engine in engines.items()}
        for shape in growth.STEPS
    }
