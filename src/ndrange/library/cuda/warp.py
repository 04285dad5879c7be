"""The warp functions that `collectives` lacks. A `mask` is a `uint32`."""

from __future__ import annotations

from typing import Any

import numpy as np

from ndrange import language as nd
from ndrange.language.primitives import address, dtype_of, has_feature, op, pointer
from ndrange.library.collectives import lane, read_lane, sub_group_reduce
from ndrange.library.cuda.hardware import instruction

_MATCH = {4: "match.any.sync.b32", 8: "match.any.sync.b64"}
_WARP = np.uint64(2**32 - 1)


def match_any(value: Any, mask: Any) -> Any:
    """The lanes that hold the same bits. Each round settles all that agree with the first lane left."""
    if has_feature("ptx"):
        return instruction(_MATCH[dtype_of(value).itemsize], dtype_of(mask), value, mask)
    lanes, mine = np.uint64(mask), np.uint32(0)
    left = op("ballot", lanes, True, dtype=np.uint64)
    while left:
        agrees = value == read_lane(value, np.int32(op("ctz", left)), lanes)
        equals = op("ballot", lanes, agrees, dtype=np.uint64)
        mine = np.uint32(equals) if agrees else mine
        left &= ~equals
    return mine


def reduce(value: Any, mask: Any, operation: str) -> Any:
    return sub_group_reduce(value, lambda a, b: op(operation, a, b), np.uint64(mask))


def vote(holds: Any, mask: Any, kind: str) -> Any:
    ayes = op("ballot", np.uint64(mask), holds, dtype=np.uint64)
    if kind == "ballot":
        return np.uint32(ayes)
    everyone = ayes == op("ballot", np.uint64(mask), True, dtype=np.uint64)
    return everyone if kind == "all" else ayes != 0 if kind == "any" else everyone | (ayes == 0)


def shuffle(value: Any, step: Any, limits: Any, mask: Any, mode: str) -> tuple[Any, Any]:
    """PTX's `shfl`, and whether its source was in range. `limits` has the last lane, below the mask of a segment."""
    me, step, segment = np.int32(lane()), np.int32(step & 31), np.int32(limits >> 8 & 31)
    first = me & segment
    bound = first | np.int32(limits & 31) & ~segment
    source = me - step if mode == "up" else me + step if mode == "down" else me ^ step
    source = first | step & ~segment if mode == "idx" else source
    in_range = source >= bound if mode == "up" else source <= bound
    return read_lane(value, source if in_range else me, np.uint64(mask)), in_range


def lane_mask(test: str) -> Any:
    """The lanes that compare so with this one."""
    me = np.uint64(1) << lane()
    lanes = (me - 1 if test in ("lt", "le") else ~(2 * me - 1) if test in ("gt", "ge") else me) & _WARP
    return lanes | me if test in ("le", "ge") else lanes


def shared_pointer(low: Any) -> Any:
    """The pointer into local memory whose low half is `low`."""
    near = address(pointer(nd.local_array(1, np.uint8), np.uint8))
    return op("int_to_ptr", np.int64(near) + np.int64(np.int32(low - np.uint32(near))), to="local")
