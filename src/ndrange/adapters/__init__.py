"""The back ends. Each is a module whose `discover()` returns its adapters, or raises `DeviceError` with the reason.

Another package adds one by naming such a module in an entry point of the group `ndrange.adapters`.
"""

from __future__ import annotations

import functools
import importlib

from ndrange.adapters.protocol import Adapter
from ndrange.errors import DeviceError

BACKENDS = ("cpu", "cuda", "hip", "opencl", "level_zero", "offload")
DEFAULT_BACKENDS = ("cpu", "cuda")  # whose devices may be picked unasked
ENTRY_POINT_GROUP = "ndrange.adapters"


@functools.cache
def plugins() -> dict[str, str]:
    """The module of each installed back end that is not ours. The search is slow, so ours are used without it."""
    from importlib.metadata import entry_points

    found = {entry.name.lower(): entry.module for entry in entry_points(group=ENTRY_POINT_GROUP)}
    return {name: module for name, module in sorted(found.items()) if name not in BACKENDS}


def discover(backend: str) -> list[Adapter]:
    """Load one back end's driver, and no other's."""
    if backend in BACKENDS:
        return list(importlib.import_module(f"{__name__}.{backend}").discover())
    try:
        return list(importlib.import_module(plugins()[backend]).discover())
    except DeviceError:
        raise
    except Exception as error:
        raise DeviceError(f"its adapter, {plugins()[backend]}, failed: {error!r}") from error
