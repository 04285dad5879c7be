"""The back ends. Each is a module whose `discover()` returns its adapters, or raises `DeviceError` with the reason."""

from __future__ import annotations

import importlib

from ndrange.adapters.protocol import Adapter

BACKENDS = ("cpu", "cuda")


def discover(backend: str) -> list[Adapter]:
    """Load one back end's driver, and no other's."""
    adapters: list[Adapter] = importlib.import_module(f"{__name__}.{backend}").discover()
    return adapters
