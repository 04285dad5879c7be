"""The CPU device."""

from __future__ import annotations

from ndrange.adapters.cpu.adapter import CpuAdapter
from ndrange.adapters.protocol import Adapter


def discover() -> list[Adapter]:
    return [CpuAdapter()]
