"""Writes kernels as SPIR-V for OpenCL and Level Zero drivers."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ndrange.backends.entry import Entry
from ndrange.backends.spirv.kernel import KernelWriter
from ndrange.backends.spirv.module import ModuleWriter


def emit_module(entries: Sequence[Entry], features: Collection[str]) -> bytes:
    """The oldest version that serves: 1.4 with the feature `no_wrap`, else 1.3 for sub-groups, else 1.0."""
    module = ModuleWriter(4 if "no_wrap" in features else 3 if any(entry.sub_group_size for entry in entries) else 0)
    for entry in entries:
        KernelWriter(module, entry).write()
    return module.finish()
