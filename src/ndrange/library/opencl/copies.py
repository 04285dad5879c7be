"""Copies between global and local memory that a whole group shares. They end at the barrier of `wait_group_events`."""

from __future__ import annotations

from typing import Any

from ndrange.language.primitives import Pointer
from ndrange.library.collectives import group_size, linear_local_id


def group_copy(target: Pointer, source: Pointer, count: Any, target_step: Any, source_step: Any, lanes: int) -> None:
    """Copy `count` vectors of `lanes` elements. The steps are counted in vectors."""
    index = linear_local_id()
    while index < count:
        for lane in range(lanes):
            target[index * target_step * lanes + lane] = source[index * source_step * lanes + lane]
        index += group_size()
