"""Writes kernels as OpenCL C, for drivers that take no SPIR-V."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ndrange.backends.entry import Entry
from ndrange.backends.opencl_c.expressions import NUMBERS
from ndrange.backends.opencl_c.kernel import KernelWriter

_EXTENSIONS = ("cl_khr_fp64", "cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics")


def emit_module(entries: Sequence[Entry], features: Collection[str]) -> bytes:
    """OpenCL C 1.2; or with the features `memory_model`, `generic` or `program_variables`, 2.0 or 3.0."""
    lines = [f"#ifdef {name}\n#pragma OPENCL EXTENSION {name} : enable\n#endif" for name in _EXTENSIONS]
    lines += ["#pragma OPENCL FP_CONTRACT OFF", "", "// Memory has no type."]
    for type, name in NUMBERS.items():
        if name != "double" or "fp64" in features:
            lines.append(f"typedef {name} __attribute__((may_alias)) {type};")
    for entry in entries:
        lines += ["", *KernelWriter(entry, features).write()]
    return "\n".join([*lines, ""]).encode()
