"""Hands a launch's block to a driver that takes it piece by piece, as OpenCL and Level Zero do.

A kernel object remembers its arguments, so only those that changed are set. It is shared by all streams, so the GIL is
held from the first argument to the launch.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from ndrange.adapters.jit import Records, load_native
from ndrange.adapters.protocol import COMMAND
from ndrange.compiler.artifacts import Call, Size
from ndrange.language.primitives import host_call, pointer

ARGUMENT = np.dtype([(name, "i8") for name in ("offset", "size", "is_pointer", "latest")])
KERNEL = np.dtype(
    [
        *[(name, "i8") for name in ("handle", "arguments", "length", "dynamic_local", "indirect", "reports")],
        ("threads", "i8", 3),
        ("local_memory", "i8"),  # as it was set last
        ("epoch", "i8"),  # that of the memory when all arguments were set; a driver may tie an address to an allocation
    ]
)

Submit = Callable[[int, int], int]


class KernelTable:
    """A `KERNEL` at `address`."""

    def __init__(self, handle: int, call: Call, threads: Size, **values: Any) -> None:
        self._arguments = Records(ARGUMENT, len(call.arguments) + 1)
        self._arguments.all[:-1] = [(*piece, 0) for piece in call.arguments]
        self._kernel = Records(KERNEL, handle=handle, arguments=self._arguments.address, length=len(call.arguments))
        self._kernel.update(dynamic_local=call.dynamic_local, indirect=call.indirect, threads=threads, **values)
        self.address, self.fields = self._kernel.address, self._kernel.fields
        self.command_word = None if call.workspace else self.address  # a kernel that runs in rounds takes no shortcut


def set_arguments(kernel: Any, command: Any, epoch: Any, set_value: Any, set_pointer: Any) -> Any:
    """In the kernel language; returns the driver's status. With no `set_pointer`, a pointer is a value too."""
    is_fresh, kernel.epoch = kernel.epoch == epoch, 0
    for index in range(kernel.length):
        argument = pointer(kernel.arguments, ARGUMENT)[index]
        place, value = command.block + argument.offset, np.int64(0)
        for byte in range(argument.size):
            value |= np.int64(pointer(place, np.uint8)[byte]) << 8 * byte
        if is_fresh and value == argument.latest:
            continue
        argument.latest = value
        # Null goes as a null buffer: NVIDIA's driver 580 takes a null SVM pointer for an argument that was never set.
        if argument.is_pointer and set_pointer != 0 and value != 0:
            status = host_call(set_pointer, np.int32, kernel.handle, index, value)
        else:
            status = host_call(set_value, np.int32, kernel.handle, index, argument.size, place)
        if status != 0:
            return status
    if kernel.dynamic_local and not (is_fresh and kernel.local_memory == command.local_memory):
        kernel.local_memory = command.local_memory
        status = host_call(set_value, np.int32, kernel.handle, kernel.length, max(command.local_memory, 1), 0)
        if status != 0:
            return status
    kernel.epoch = epoch
    return np.int32(0)


def load_submit(submit: Callable[..., Any]) -> tuple[int, Submit]:
    """The address of a `Shortcut.submit` in the kernel language, and a way to call it that keeps the GIL."""
    address = load_native({submit: 2})[0]
    return address, ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)(address)


def submit_now(
    submit: Submit,
    state: int,
    table: KernelTable,
    block: bytearray,
    tiles: Size,
    local_memory: int,
    cooperative: bool = False,
) -> int:
    """`Stream.launch`, through its shortcut."""
    command = np.zeros(1, COMMAND)
    command["function"], command["block"] = table.address, ctypes.addressof(ctypes.c_char.from_buffer(block))
    command["tiles"], command["local_memory"], command["cooperative"] = tiles, local_memory, cooperative
    return submit(state, command.ctypes.data)
