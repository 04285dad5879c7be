"""The targets that code can be compiled for."""

from __future__ import annotations

import os
from functools import cache
from typing import NamedTuple

from ndrange.compiler.artifacts import Target
from ndrange.errors import UnsupportedError

_X86 = "x86_64-unknown-linux-gnu"
_AVX2 = "+avx2,+fma,+f16c,+bmi,+bmi2,+lzcnt,+popcnt"
_PORTABLE_CPUS = {
    "avx512": Target("cpu", "x86-64-v4", _X86, f"{_AVX2},+avx512f,+avx512vl,+avx512bw,+avx512dq"),
    "avx2": Target("cpu", "x86-64-v3", _X86, _AVX2),
    "sse4": Target("cpu", "x86-64-v2", _X86, "+sse4.2,+popcnt,+f16c"),
    "neon": Target("cpu", "generic", "aarch64-unknown-linux-gnu", "+neon"),
}
_ANY_DRIVER = {
    "spirv": Target("spirv", "", features="fma,fp64,generic,exact_division,program_variables,cooperative"),
    "opencl-c": Target("opencl-c", "", features="fma,fp64,exact_division,cooperative"),
}

# NVIDIA's chips. Earlier ones run a warp's lanes in step, and lack the memory model that atomics need.
CUDA_CHIPS = (70, 72, 75, 80, 86, 87, 88, 89, 90, 100, 101, 103, 110, 120, 121)
_CUDA_NAMES = {f"sm_{chip}{end}" for chip in CUDA_CHIPS for end in ("", "a" * (chip >= 90), "f" * (chip >= 100))}


class AmdChip(NamedTuple):
    wave_size: int
    local_bytes: int

    @property
    def sub_group_sizes(self) -> tuple[int, ...]:
        return tuple(1 << power for power in range(self.wave_size.bit_length()))


_RDNA = (*range(1030, 1037), *range(1100, 1104), *range(1150, 1154), 1200, 1201)
AMD_CHIPS = {
    **dict.fromkeys(("gfx908", "gfx90a", "gfx942"), AmdChip(64, 64 << 10)),
    "gfx950": AmdChip(64, 160 << 10),
    **{f"gfx{number}": AmdChip(32, 64 << 10) for number in _RDNA},
}


def amd_chip(name: str) -> AmdChip:
    if name not in AMD_CHIPS:
        raise UnsupportedError(f"AMD's {name} is not supported; these chips are: {', '.join(AMD_CHIPS)}")
    return AMD_CHIPS[name]


@cache
def host_target() -> Target:
    """This processor, or the narrower instruction set that `NDRANGE_CPU` names."""
    import llvmlite.binding as llvm

    triple, features = llvm.get_process_triple(), llvm.get_host_cpu_features().flatten()
    if not (chosen := os.environ.get("NDRANGE_CPU")):
        return Target(
            "cpu", llvm.get_host_cpu_name(), triple, features + ",+neon" * triple.startswith(("aarch64", "arm64"))
        )
    usable = {name: t for name, t in _PORTABLE_CPUS.items() if set(t.features.split(",")) <= set(features.split(","))}
    if chosen not in usable:
        raise ValueError(
            f"NDRANGE_CPU={chosen!r} is not an instruction set of this processor: choose from {list(usable)}"
        )
    return Target("cpu", usable[chosen].processor, triple, usable[chosen].features)


def parse_target(text: str) -> Target:
    kind, _, detail = text.partition(":")
    if kind == "cpu" and (not detail or detail in _PORTABLE_CPUS):
        return _PORTABLE_CPUS[detail] if detail else host_target()
    if kind == "cuda" and detail in _CUDA_NAMES:
        return Target("cuda", detail)
    if kind == "hip" and detail in AMD_CHIPS:
        return Target("hip", detail)
    if text in _ANY_DRIVER:
        return _ANY_DRIVER[text]
    amd = [f"hip:{name}" for name in AMD_CHIPS] if kind == "hip" else ["hip:gfx908 to hip:gfx1201"]
    cpus = ["cpu", *(f"cpu:{name}" for name in _PORTABLE_CPUS)]
    choices = ", ".join([*cpus, "cuda:sm_70 to cuda:sm_121", *amd, *_ANY_DRIVER])
    raise ValueError(f"unknown target {text!r}: choose from {choices}")
