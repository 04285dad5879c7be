"""Runs a kernel that pauses at its grid barriers, by launching it until all groups have ended. See `Call.workspace`."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable

import numpy as np

from ndrange.adapters.protocol import Adapter, Stream
from ndrange.compiler.artifacts import Call, Size
from ndrange.ir import abi

GROUPS_PER_UNIT = 8  # any number would be right; this many keep the device busy
_MOST_ROUNDS = 32  # between two looks at whether the kernel has ended


def resident_groups(call: Call, adapter: Adapter) -> int:
    """For a driver that promises only that one group runs."""
    return 1 if call.spins else GROUPS_PER_UNIT * adapter.properties.compute_units


def launch_in_rounds(
    adapter: Adapter,
    stream: Stream,
    submit: Callable[[bytearray], None],
    call: Call,
    block: bytearray,
    tiles: Size,
    local_memory: int,
) -> None:
    """Returns when the kernel has ended. A round too many does nothing."""
    stride = call.workspace + abi.align_up(local_memory, abi.DYNAMIC_LOCAL_ALIGNMENT)
    nbytes = abi.DYNAMIC_LOCAL_ALIGNMENT + stride * math.prod(tiles)
    workspace, again, rounds = adapter.allocate(nbytes, "device"), ctypes.c_uint32(1), 2
    block = block.ljust(abi.align_up(len(block), 8), b"\0") + np.array((workspace, stride), abi.WORKSPACE).tobytes()
    try:
        stream.fill(workspace, bytes(4), nbytes // 4)
        while again:
            for _ in range(rounds - 1):
                submit(block)
            stream.fill(workspace, bytes(4), 1)
            submit(block)
            stream.copy(ctypes.addressof(again), workspace, 4)
            stream.synchronize()
            rounds = min(2 * rounds, _MOST_ROUNDS)
    finally:
        stream.synchronize()
        adapter.free(workspace, "device")
