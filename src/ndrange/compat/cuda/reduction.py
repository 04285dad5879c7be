"""`cuda.reduce`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ndrange.compat.cuda.arrays import device_array, to_device
from ndrange.compat.cuda.dispatcher import jit
from ndrange.compat.cuda.intrinsics import blockIdx, grid, gridsize, shared, syncthreads, threadIdx

BLOCK = 256


@jit
def _reduce_blocks(combine: Callable[[Any, Any], Any], values: Any, totals: Any, start: Any) -> None:
    """Each block leaves one total, which begins with `start` unless that is None."""
    parts, me = shared.array(BLOCK, values.dtype), threadIdx.x
    count = min(len(values) - blockIdx.x * BLOCK, BLOCK)
    if me < count:
        total = values[grid(1)]
        for index in range(grid(1) + gridsize(1), len(values), gridsize(1)):
            total = values.dtype.type(combine(total, values[index]))
        parts[me] = total
    step = BLOCK // 2
    while step:
        syncthreads()
        if me < step and me + step < count:
            parts[me] = combine(parts[me], parts[me + step])
        step //= 2
    if me == 0:
        totals[blockIdx.x] = parts[0] if start is None else combine(start, parts[0])


class Reduce:
    """Reduces a 1-D array with an associative and commutative function of two numbers."""

    def __init__(self, functor: Callable[[Any, Any], Any]) -> None:
        self._functor = functor

    def __call__(self, arr: Any, size: int | None = None, res: Any = None, init: Any = 0, stream: Any = 0) -> Any:
        """The result of the first `size` elements and `init`. With `res`, it goes to `res[0]` and is not returned."""
        if arr.ndim != 1:
            raise TypeError("`reduce` takes a 1-D array")
        values = to_device(arr[:size], stream)
        start, blocks = np.dtype(values.dtype).type(init), min(-(-len(values) // BLOCK), BLOCK)
        result = device_array(1, values.dtype, stream=stream) if res is None else res[:1]
        if blocks > 1:
            values, whole = device_array(blocks, values.dtype, stream=stream), values
            _reduce_blocks[blocks, BLOCK, stream](self._functor, whole, values, None)
        if blocks:
            _reduce_blocks[1, BLOCK, stream](self._functor, values, result, start)
        else:
            result[0] = start
        return result[0] if res is None else None
