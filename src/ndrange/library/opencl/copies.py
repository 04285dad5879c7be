"""Copies between global and local memory that a whole group shares. They end at the barrier of `wait_group_events`."""

from __future__ import annotations

from typing import Any

from ndrange.language.primitives import Pointer, op


def group_copy(target: Pointer, source: Pointer, count: Any, target_step: Any, source_step: Any, lanes: int) -> None:
    """Copy `count` vectors of `lanes` elements. The steps are counted in vectors."""
    width, height = op("local_size", dim=0), op("local_size", dim=1)
    index = (op("local_id", dim=2) * height + op("local_id", dim=1)) * width + op("local_id", dim=0)
    while index < count:
        for lane in range(lanes):
            target[index * target_step * lanes + lane] = source[index * source_step * lanes + lane]
        index += width * height * op("local_size", dim=2)
