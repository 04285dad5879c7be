"""Write a GPU-style kernel once; run it fast on the CPU or a GPU."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from ndrange.compiler import forks as _forks  # noqa: F401 (its handlers must precede the first lazy import)
from ndrange.errors import (
    CompileError,
    DeviceError,
    Error,
    InternalError,
    KernelError,
    OutOfMemoryError,
    SanitizerError,
    UnsupportedError,
)

if TYPE_CHECKING:
    from ndrange.adapters.protocol import Advice
    from ndrange.language import (
        Const,
        atomic,
        barrier,
        fence,
        global_id,
        global_size,
        grid_barrier,
        group,
        group_id,
        local_array,
        local_id,
        local_size,
        num_groups,
        private_array,
        rsqrt,
        sub_group,
    )
    from ndrange.runtime.array import Array
    from ndrange.runtime.building import BuildInfo
    from ndrange.runtime.c_kernel import Local
    from ndrange.runtime.context import Context
    from ndrange.runtime.creation import asarray, empty, full, zeros
    from ndrange.runtime.device import Device, Platform, devices, platforms
    from ndrange.runtime.event import Event, UserEvent
    from ndrange.runtime.graph import Graph
    from ndrange.runtime.kernel import Kernel, KernelInfo
    from ndrange.runtime.layers import Layer
    from ndrange.runtime.layers.leaks import LeakCheck
    from ndrange.runtime.layers.log import Log
    from ndrange.runtime.layers.trace import Trace
    from ndrange.runtime.program import Program
    from ndrange.runtime.python_kernel import kernel
    from ndrange.runtime.queue import Queue, default_queue

__all__ = [
    "Advice", "Array", "BuildInfo", "CompileError", "Const", "Context", "Device", "DeviceError", "Error", "Event",
    "Graph", "InternalError", "Kernel", "KernelError", "KernelInfo", "Layer", "LeakCheck", "Local", "Log",
    "OutOfMemoryError", "Platform", "Program", "Queue", "SanitizerError", "Trace", "UnsupportedError", "UserEvent",
    "asarray", "atomic", "barrier", "default_queue", "devices", "empty", "fence", "full", "global_id", "global_size",
    "grid_barrier", "group", "group_id", "kernel", "local_array", "local_id", "local_size", "num_groups", "platforms",
    "private_array", "rsqrt", "sub_group", "zeros",
]  # fmt: skip

# Where the names are that `language` does not have. Each module is imported when one of its names is first used.
_HOMES = {
    "array": ("Array",),
    "building": ("BuildInfo",),
    "c_kernel": ("Local",),
    "context": ("Context",),
    "creation": ("asarray", "empty", "full", "zeros"),
    "device": ("Advice", "Device", "Platform", "devices", "platforms"),
    "event": ("Event", "UserEvent"),
    "graph": ("Graph",),
    "kernel": ("Kernel", "KernelInfo"),
    "layers": ("Layer",),
    "layers.leaks": ("LeakCheck",),
    "layers.log": ("Log",),
    "layers.trace": ("Trace",),
    "program": ("Program",),
    "python_kernel": ("kernel",),
    "queue": ("Queue", "default_queue"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'ndrange' has no attribute {name!r}")
        home = next((f"runtime.{module}" for module, names in _HOMES.items() if name in names), "language")
        return globals().setdefault(name, getattr(importlib.import_module(f"ndrange.{home}"), name))


def __dir__() -> list[str]:
    return __all__
