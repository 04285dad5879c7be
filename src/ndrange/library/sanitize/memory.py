"""Loops over the shadows of the memory sanitizer."""

from __future__ import annotations

from typing import Any

import numpy as np

from ndrange.library.collectives import group_size, linear_local_id


def set_local(shadow: Any, nbytes: int, tag: Any) -> None:
    """All items of the group call this. The shadow has room for whole words."""
    words = (nbytes + 3) >> 2
    for first in range(0, words, group_size()):
        if first + linear_local_id() < words:
            shadow[first + linear_local_id()] = tag * np.uint32(0x01010101)


def any_undefined(shadow: Any, nbytes: int) -> Any:
    tags = np.uint8(0)
    for index in range(nbytes):
        tags = np.uint8(tags | shadow[index])
    return tags != 0
