"""The reference interpreter: slow and plain, it defines what the IR means.

Each work-item is a generator (`item`) that yields when it must wait for others (`schedule`). It works on real
addresses, and every access is checked (`memory`).
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ndrange.ir.interpreter.launch import Launch, Size
from ndrange.ir.interpreter.schedule import run_groups
from ndrange.ir.nodes import Module

__all__ = ["interpret"]


def interpret(
    module: Module,
    kernel_name: str,
    params: Sequence[Any],
    *,
    global_size: Size,
    local_size: Size,
    global_offset: Size = (0, 0, 0),
    sub_group_size: int = 32,
    local_memory: int = 0,
    features: Collection[str] = ("fma",),
) -> str:
    """Run a kernel whose built-ins are linked, and return what it printed.

    `params` has one entry per IR parameter: a number; for a pointer a NumPy array, used in place, or None; for a
    `ptr.local` a size in bytes. The launch's rank is the length of `global_size`. A failed `check`, a stray or
    misaligned access and a deadlock raise `KernelError`.
    """
    launch = Launch(module, module.functions[kernel_name], global_size, local_size, global_offset, sub_group_size)
    launch.features = features
    with np.errstate(all="ignore"):
        launch.bind(params, local_memory)
        run_groups(launch)
    return "".join(launch.printed)
