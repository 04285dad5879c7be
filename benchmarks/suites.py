"""A suite is a folder: `kernels.cl`, the same kernels in `kernels.py`, and `cases.py`, which lists their `CASES`."""

from __future__ import annotations

import functools
import importlib.util
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import numpy as np

WORKLOADS, SHAPES = Path(__file__).parent / "workloads", Path(__file__).parent / "shapes"
_CHUNK = 1 << 16  # elements compared at a time, so that the temporaries stay in the cache


@dataclass
class Case:
    args: list[np.ndarray | np.generic]
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    output: int  # position in args
    reference: Callable[[], np.ndarray] | None  # None if the case is never checked
    outliers: float = 0.0  # share of elements that may differ

    @functools.cached_property
    def expected(self) -> np.ndarray:
        return self.reference().ravel()

    @property
    def groups(self) -> tuple[int, ...]:
        return tuple(whole // part for whole, part in zip(self.global_size, self.local_size, strict=True))


def multiple(size: float, step: int) -> int:
    return max(1, round(size / step)) * step


def check(result: np.ndarray, case: Case) -> bool:
    """Whether `result` is what one launch should have left in the case's output."""
    got, want = result.ravel(), case.expected.reshape(result.size)
    same = np.equal
    if got.dtype.kind == "f":
        same = functools.partial(np.isclose, rtol=1e-3, atol=1e-4 * max(want.max(), -want.min()))
    chunks = (slice(start, start + _CHUNK) for start in range(0, got.size, _CHUNK))
    wrong = sum(np.count_nonzero(~same(got[chunk], want[chunk])) for chunk in chunks)
    return wrong <= case.outliers * got.size


@functools.cache
def load(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"{path.parent.name}_{path.stem}", path)
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def makers(folder: Path) -> dict[str, Callable[..., Case]]:
    """By kernel, the function that takes a generator of random numbers and a scale."""
    return {make.__name__: make for make in load(folder / "cases.py").CASES}
