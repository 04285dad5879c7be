"""The memory layouts that compiled kernels and the runtime share, the same on every device."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from ndrange.ir.nodes import Module
from ndrange.ir.types import Type

# A launch passes one block of bytes: this header, then the kernel's parameters at `parameter_offsets`.
HEADER = np.dtype(
    [
        ("global_size", "i8", 3),
        ("global_offset", "i8", 3),
        ("control", "u8"),
        ("report", "u8"),
        ("variables", "u8"),  # the program's block of mutable variables on this device
    ]
)

# Per queue, in the device's own memory, zero at first. The host clears it after reading a fault or printed output.
CONTROL = np.dtype(
    [
        ("stop", "u4"),  # set by the first faulting item, or by the host on Ctrl-C
        ("grid_arrivals", "u4"),
        ("print_cursor", "u8"),  # words asked for so far; may pass PRINT_WORDS
    ]
)

FAULT_DETAILS = 16
PRINT_WORDS = 1 << 20

# Per queue, in memory that the host can read without a copy, zero at first. A printed record is its site's key, then
# one word per operand holding its bits; a zero key ends the output.
REPORT = np.dtype(
    [
        ("fault_site", "u8"),
        ("work_item", "i8", 3),
        ("details", "i8", FAULT_DETAILS),
        ("findings", "u8"),  # set when a sanitizer has recorded something in memory of its own
        ("print_overflowed", "u8"),
        ("printed", "u8", PRINT_WORDS),
    ]
)

# Follows the parameters, at a multiple of 8, for a kernel that takes several launches to pass its grid barriers.
# The memory starts as zeros. The groups' parts lie `stride` apart, from DYNAMIC_LOCAL_ALIGNMENT on.
WORKSPACE = np.dtype([("address", "u8"), ("stride", "i8")])

DYNAMIC_LOCAL_ALIGNMENT = 128
MAX_OBJECT_BYTES = 1 << 40  # of one variable, so that no sum or multiple of sizes overflows
MAX_GROUP_SIZE = 4096  # on any device; the collectives size their local memory by it
MOST_CPU_LOCAL_BYTES = 4 << 20  # a thread's scratch always has this much room after `scratch_bytes`


def field_offset(layout: np.dtype[Any], name: str) -> int:
    assert layout.fields is not None
    return int(layout.fields[name][1])


def align_up(offset: int, alignment: int) -> int:
    return -(-offset // alignment) * alignment


def aligned_after(align: int, offset: int) -> int:
    """What is left of an alignment once `offset` is added."""
    bits = align | offset
    return bits & -bits


def parameter_offsets(types: Iterable[Type]) -> tuple[list[int], int]:
    """Where each parameter lies in a launch's block, and the block's size.

    No parameter is an `i1`. A `ptr.local` is passed as its 64-bit offset into the launch's dynamic local memory, which
    begins with the launch's `local_memory` bytes.
    """
    offsets, end = [], HEADER.itemsize
    for type in types:
        offsets.append(align_up(end, type.size))
        end = offsets[-1] + type.size
    return offsets, end


def variable_offsets(module: Module) -> tuple[dict[str, int], int]:
    """Where each variable lies in the program's block, and the block's size.

    The block holds the mutable variables and, because they need addresses, all that point or are pointed to.
    """
    linked = {target for variable in module.variables.values() for _, target, _ in variable.pointers}
    offsets, end = {}, 0
    for name, variable in module.variables.items():
        if variable.space != "local" and (variable.mutable or variable.pointers or variable in linked):
            offsets[name] = align_up(end, variable.align)
            end = offsets[name] + variable.size
    return offsets, end


# On the CPU, an item that runs as a state machine keeps this at the start of its frame.
ITEM_FRAME = np.dtype(
    [("state", "u4"), ("waits_for", "u4"), ("mask", "i8"), ("value", "i8"), ("lane", "i8"), ("result", "i8")]
)
READY, DONE, BARRIER, SUB_GROUP_BARRIER, SHUFFLE, BALLOT, ACTIVE_MASK = range(7)
