"""Marks new memory that the host may write unseen, where a shadow would soon be out of date."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from ndrange.sanitize.memory import POISON
from ndrange.sanitize.protocol import Block


def _words(block: Block) -> Any:
    """The last may reach into the unused bytes that follow each allocation."""
    return np.ctypeslib.as_array((ctypes.c_uint64 * -(-block.size // 8)).from_address(block.address))


def poison(block: Block) -> None:
    _words(block).fill(POISON)
    block.state["poison"] = 0  # the launches that it has been passed to


def is_poisoned(block: Block) -> bool:
    return "poison" in block.state


def review(block: Block) -> None:
    """See whether all poison has been overwritten. Looking takes time, so that gets rarer as long as it has not."""
    if is_poisoned(block):
        block.state["poison"] += 1
        if block.state["poison"].bit_count() == 1 and POISON not in _words(block):
            del block.state["poison"]
