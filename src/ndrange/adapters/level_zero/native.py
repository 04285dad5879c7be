"""A stream's `launch`, in the kernel language."""

from __future__ import annotations

from typing import Any

import numpy as np

from ndrange.adapters.arguments import KERNEL, set_arguments
from ndrange.adapters.protocol import COMMAND
from ndrange.language.primitives import address, field_pointer, host_call, pointer

STREAM = np.dtype(
    [*[(name, "i8") for name in ("list", "epoch", "set_value", "launch", "launch_cooperative")], ("groups", "u4", 4)]
)


def submit(stream_address: Any, command_address: Any) -> Any:
    """See `Shortcut`. It appends to the stream's `list`. `epoch` is the address of that of the device's memory."""
    stream, command = pointer(stream_address, STREAM)[0], pointer(command_address, COMMAND)[0]
    kernel = pointer(command.function, KERNEL)[0]
    status = set_arguments(kernel, command, pointer(stream.epoch, np.int64)[0], stream.set_value, 0)
    if status == 0:
        for axis in range(3):
            stream.groups[axis] = command.tiles[axis]
        launch = stream.launch_cooperative if command.cooperative else stream.launch
        status = host_call(
            launch, np.int32, stream.list, kernel.handle, address(field_pointer(stream, "groups")), 0, 0, 0
        )
    return np.int64(status)
