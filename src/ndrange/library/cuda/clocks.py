"""Time, as device code sees it. Off CUDA a cycle is a nanosecond."""

from __future__ import annotations

from typing import Any

import numpy as np

from ndrange.language.primitives import has_feature, op


def cycles() -> Any:
    if has_feature("ptx"):
        return op("ptx", dtype=np.int64, text="mov.u64 $0, %clock64;", constraints="=l")
    return nanoseconds()


def nanoseconds() -> Any:
    return op("clock")


def sleep(duration: Any) -> None:
    """CUDA allows any time from none to twice that asked for."""
    if has_feature("ptx"):
        op("ptx", duration, text="nanosleep.u32 $0;", constraints="r")
