"""Waits for a driver whose own waits are deaf to signals."""

from __future__ import annotations

import time
from collections.abc import Callable

SPIN_SECONDS = 0.2  # after this long a wait, a millisecond more is not felt


def wait_until(is_done: Callable[[], bool]) -> None:
    deadline = time.perf_counter() + SPIN_SECONDS
    while not is_done():
        if time.perf_counter() > deadline:
            time.sleep(0.001)
