"""Times engines side by side. Each has its own process, and they take turns, because memory bandwidth drifts.

The processes are forked, and so share the cases and their references. The caller must not have imported any engine's
library.
"""

from __future__ import annotations

import contextlib
import functools
import math
import multiprocessing
import os
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from engines import prepare
from suites import Case, check, makers

Times = dict[str, dict[str, float]]  # milliseconds, by engine and kernel

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
FORK = multiprocessing.get_context("fork")


class EngineError(Exception):
    pass


def make_cases(folder: Path, names: Iterable[str] = (), seed: int = 0, **size: float) -> dict[str, Case]:
    """The cases of the kernels named, or of all. `size` goes to their makers."""
    chosen = makers(folder)
    if unknown := set(names) - set(chosen):
        raise EngineError(f"{folder} has no kernel {', '.join(sorted(unknown))}")
    chosen = {name: make for name, make in chosen.items() if not names or name in names}
    cases = _in_threads(lambda make: make(np.random.default_rng(seed), **size), chosen.values())
    return dict(zip(chosen, cases, strict=True))


def _in_threads(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    with ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(function, items))


def best_time(launch: Callable[[int], None], seconds: float) -> float:
    """Milliseconds per launch; launches under a millisecond are timed in batches."""
    best, batch, deadline = math.inf, 1, time.perf_counter() + seconds
    while best == math.inf or time.perf_counter() < deadline:
        start = time.perf_counter()
        launch(batch)
        best = min(best, (time.perf_counter() - start) / batch)
        batch = max(1, int(1e-3 / best))
    return best * 1e3


def _serve(pipe: Connection, engine: str, folder: Path, cases: Mapping[str, Case], checked: bool) -> None:
    """A kernel's name is answered by whether its first result is right, and a number of seconds by its time."""
    while (request := pipe.recv()) is not None:
        if isinstance(request, str):
            launch = read = None  # The last kernel's data goes first.
            launch, read = prepare(engine, folder, request, cases[request])
            launch(1)
            pipe.send(not checked or check(read(), cases[request]))
        else:
            pipe.send(best_time(launch, request))


class _Worker:
    def __init__(self, engine: str, folder: Path, cases: Mapping[str, Case], checked: bool) -> None:
        self.engine, (self.pipe, theirs) = engine, FORK.Pipe()
        self.process = FORK.Process(target=_serve, args=(theirs, engine, folder, cases, checked), name=engine)
        self.process.start()
        theirs.close()

    def answer(self, kernel: str) -> Any:
        try:
            return self.pipe.recv()
        except EOFError:
            raise EngineError(f"{self.engine}: failed in {kernel}") from None

    def close(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            self.pipe.send(None)
        self.process.join()


def measure(
    engines: Iterable[str], folder: Path, cases: Mapping[str, Case], rounds: int, seconds: float, checked: bool = True
) -> Times:
    """The best of `rounds` turns of `seconds` each. All engines have compiled a kernel before any is timed on it."""
    if checked:
        _in_threads(lambda case: case.expected, cases.values())
    with contextlib.ExitStack() as stack:
        workers = [stack.enter_context(contextlib.closing(_Worker(each, folder, cases, checked))) for each in engines]
        times: Times = {worker.engine: {} for worker in workers}
        for name in cases:
            for worker in workers:
                worker.pipe.send(name)
            if wrong := [worker.engine for worker in workers if not worker.answer(name)]:
                raise EngineError(f"{', '.join(wrong)}: wrong result in {name}")
            for worker in workers * rounds:
                worker.pipe.send(seconds)
                times[worker.engine][name] = min(worker.answer(name), times[worker.engine].get(name, math.inf))
    return times


def _launch_once(folder: Path, name: str, engine: str, scale: float) -> None:
    prepare(engine, folder, name, makers(folder)[name](np.random.default_rng(0), scale))[0](1)


def fill_caches(engines: Iterable[str], folders: Iterable[Path], scale: float) -> None:
    """Compile on all cores, where `measure` uses one for each engine. The engines must be able to share a process."""
    jobs = [(folder, name, engine) for engine in engines for folder in folders for name in makers(folder)]
    with ProcessPoolExecutor(CORES, FORK) as pool:
        list(pool.map(functools.partial(_launch_once, scale=scale), *zip(*jobs, strict=True), chunksize=2))


def speeds(times: Times, ours: str, peers: Iterable[str]) -> dict[str, float]:
    """By kernel, the speed of `ours` over the best of `peers`."""
    return {kernel: min(times[peer][kernel] for peer in peers) / took for kernel, took in times[ours].items()}


def mean_and_worst(ratios: Mapping[str, float]) -> tuple[float, str]:
    return geometric_mean(ratios.values()), min(ratios, key=ratios.__getitem__)
