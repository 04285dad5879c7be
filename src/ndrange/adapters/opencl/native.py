"""A stream's `launch`, in the kernel language."""

from __future__ import annotations

from typing import Any

import numpy as np

from ndrange.adapters.arguments import KERNEL, set_arguments
from ndrange.adapters.opencl import api
from ndrange.adapters.opencl.memory import ALLOCATIONS
from ndrange.adapters.protocol import COMMAND
from ndrange.ir.abi import HEADER
from ndrange.language.primitives import address, field_pointer, host_call, pointer

STREAM = np.dtype(
    [
        *[(name, "i8") for name in ("queue", "allocations", "report")],
        *[(name, "i8") for name in ("set_value", "set_pointer", "set_information", "enqueue", "flush")],
        ("submitted", "i8"),  # counts commands
        ("may_have_reported", "i8"),
        ("global_size", "i8", 3),
    ]
)


def submit(stream_address: Any, command_address: Any) -> Any:
    """See `Shortcut`. OpenCL's statuses are negative, so they are returned negated."""
    stream, command = pointer(stream_address, STREAM)[0], pointer(command_address, COMMAND)[0]
    kernel, allocations = pointer(command.function, KERNEL)[0], pointer(stream.allocations, ALLOCATIONS)[0]
    if stream.set_pointer != 0:  # else the block has been translated, and has the device's report already
        pointer(command.block, HEADER)[0].report = np.uint64(stream.report)
    status = np.int32(0)
    if kernel.indirect and allocations.count and kernel.epoch != allocations.epoch:
        name, nbytes = api.KERNEL_EXEC_INFO_SVM_PTRS, 8 * allocations.count
        status = host_call(stream.set_information, np.int32, kernel.handle, name, nbytes, allocations.listed)
    if status == 0:
        status = set_arguments(kernel, command, allocations.epoch, stream.set_value, stream.set_pointer)
    if status == 0:
        for axis in range(3):
            stream.global_size[axis] = command.tiles[axis] * kernel.threads[axis]
        rank = 3 if stream.global_size[2] > 1 else 2 if stream.global_size[1] > 1 else 1
        sizes, threads = address(field_pointer(stream, "global_size")), address(field_pointer(kernel, "threads"))
        status = host_call(stream.enqueue, np.int32, stream.queue, kernel.handle, rank, 0, sizes, threads, 0, 0, 0)
        stream.submitted += 1
        stream.may_have_reported |= kernel.reports
    if status == 0:
        status = host_call(stream.flush, np.int32, stream.queue)
    return np.int64(abs(status))
