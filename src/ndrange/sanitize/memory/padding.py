"""Tells data from the padding of records, which nobody need ever write."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

_LONGEST_PADDING = 15


def undefined_data(tags: NDArray[np.uint8], offset: int, dtype: np.dtype[Any] | None) -> NDArray[np.bool_]:
    """Which of some shadow bytes are undefined and matter. They start `offset` bytes into an array of `dtype`.

    Where the type is not known, a hole counts as padding if it is short enough and follows defined bytes.
    """
    undefined: NDArray[np.bool_] = tags != 0
    if dtype is not None:
        data = _data_bytes(dtype)
        return undefined if data.all() else undefined & np.resize(np.roll(data, -offset), len(tags))
    edges = np.flatnonzero(np.diff(undefined, prepend=False, append=False)).reshape(-1, 2)
    holes = edges[(edges[:, 0] > 0) & (edges[:, 1] - edges[:, 0] <= _LONGEST_PADDING)]
    steps = np.zeros(len(tags) + 1, np.int8)
    steps[holes[:, 0]], steps[holes[:, 1]] = 1, -1
    undefined &= steps.cumsum(dtype=np.int8)[:-1] == 0
    return undefined


def _data_bytes(dtype: np.dtype[Any]) -> NDArray[np.bool_]:
    """Of a union, only the bytes that every member has."""
    if dtype.subdtype is not None:
        return np.resize(_data_bytes(dtype.base), dtype.itemsize)
    if not dtype.fields:
        return np.full(dtype.itemsize, dtype.kind != "V")
    by_start: dict[int, NDArray[np.bool_]] = {}
    for member, start, *_ in dtype.fields.values():
        own = np.zeros(dtype.itemsize, bool)
        own[start : start + member.itemsize] = _data_bytes(member)
        by_start[start] = own & by_start.get(start, own)
    data: NDArray[np.bool_] = np.any(list(by_start.values()), axis=0)
    return data
