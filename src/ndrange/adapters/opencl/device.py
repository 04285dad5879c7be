"""What an OpenCL device says that it can do, as features: those of `compiler.for_opencl`, and the adapter's own."""

from __future__ import annotations

import functools
import os
import re
from ctypes import byref, c_void_p
from typing import Literal

from ndrange.adapters.opencl import api, quirks
from ndrange.adapters.opencl.driver import Platform
from ndrange.compiler.artifacts import Target
from ndrange.errors import DeviceError

DISABLE = "NDRANGE_OPENCL_DISABLE"
OPTIONAL = ("il", "usm", "svm", "fine_svm", "sub_groups", "generic", "memory_model", "program_variables", "fp16")
_FOR_THE_COMPILER = frozenset(
    {"fma", "fp64", "generic", "exact_division", "program_variables", "memory_model", "membar", "buffers"}
    | {"repeats_loads", "splits_joins", "repeats_first", "steps_loops", "early_shifts"}
)
_LANE_EXTENSIONS = {"cl_intel_required_subgroup_size", "cl_khr_subgroup_ballot", "cl_khr_subgroup_shuffle"}


def _version(text: str) -> tuple[int, int]:
    match = re.search(r"(\d+)\.(\d+)", text)
    return (int(match[1]), int(match[2])) if match else (0, 0)


class Device:
    def __init__(self, platform: Platform, handle: int) -> None:
        self.platform, self.handle = platform, handle
        self.version = _version(self.text(api.DEVICE_VERSION))
        type = self.number(api.DEVICE_TYPE)
        self.kind: Literal["cpu", "gpu", "fpga"] = (
            "cpu" if type & api.DEVICE_TYPE_CPU else "gpu" if type & api.DEVICE_TYPE_GPU else "fpga"
        )
        self._refuse_if_unfit()
        self.features = self._reported_features()
        quirks.correct(self.features, platform.name, self.kind)
        self.features -= _disabled()
        self.features.update(["buffers"] * self.features.isdisjoint({"usm", "svm"}))

    def text(self, query: int) -> str:
        return self.platform.text("clGetDeviceInfo", self.handle, query)

    def number(self, query: int) -> int:
        return self.platform.number("clGetDeviceInfo", self.handle, query)

    def sizes(self, query: int) -> list[int]:
        return self.platform.sizes("clGetDeviceInfo", self.handle, query)

    @functools.cached_property
    def context(self) -> int:
        """Made on first use, and kept for the life of the process."""
        made = self.platform.create("clCreateContext", None, 1, byref(c_void_p(self.handle)), None, None)
        return int(vars(self).setdefault("context", made))

    @functools.cached_property
    def target(self) -> Target:
        features, has_lanes = self.features & _FOR_THE_COMPILER, "sub_groups" in self.features
        if "il" in self.features:
            features |= self.features & {"fp16", "no_wrap"}
            features.update(name for name in self.features if name.startswith("lanes_") and has_lanes)
        processor = "cpu" if self.kind == "cpu" else "gpu"
        return Target("spirv" if "il" in self.features else "opencl-c", processor, features=",".join(sorted(features)))

    @property
    def build_options(self) -> str:
        options = ["-cl-fp32-correctly-rounded-divide-sqrt"] * ("exact_division_option" in self.features)
        if self.features & {"il", "generic", "memory_model", "program_variables"}:
            options.append("-cl-std=CL3.0" if self.version >= (3, 0) else "-cl-std=CL2.0")
        return " ".join(options + ["-w"] * ("il" not in self.features))

    def _refuse_if_unfit(self) -> None:
        problems = {
            "is older than OpenCL 1.2": self.version < (1, 2),
            "is not available": not self.number(api.DEVICE_AVAILABLE),
            "has no compiler": not self.number(api.DEVICE_COMPILER_AVAILABLE),
            "does not have 64-bit addresses": self.number(api.DEVICE_ADDRESS_BITS) != 64,
            "has no 64-bit integers": self.text(api.DEVICE_PROFILE) == "EMBEDDED_PROFILE"
            and "cles_khr_int64" not in self.text(api.DEVICE_EXTENSIONS).split(),
            "is big-endian": not self.number(api.DEVICE_ENDIAN_LITTLE),
        }
        for problem in (problem for problem, holds in problems.items() if holds):
            raise DeviceError(f"{self.text(api.DEVICE_NAME)} {problem}")

    def _reported_features(self) -> set[str]:
        extensions, floats = set(self.text(api.DEVICE_EXTENSIONS).split()), self.number(api.DEVICE_SINGLE_FP_CONFIG)
        svm = self.number(api.DEVICE_SVM_CAPABILITIES) if self.version >= (2, 0) else 0
        il = self.text(api.DEVICE_IL_VERSION) if self.version >= (2, 1) else ""
        generic = memory_model = variables = _version(self.text(api.DEVICE_OPENCL_C_VERSION)) >= (2, 0)
        if self.version >= (3, 0):
            strongest = api.DEVICE_ATOMIC_ORDER_SEQ_CST | api.DEVICE_ATOMIC_SCOPE_ALL_DEVICES
            memory_model = self.number(api.DEVICE_ATOMIC_MEMORY_CAPABILITIES) & strongest == strongest
            generic = bool(self.number(api.DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT))
            variables = bool(self.number(api.DEVICE_MAX_GLOBAL_VARIABLE_SIZE))
        has_usm = "cl_intel_unified_shared_memory" in extensions
        found = {
            "il": "SPIR-V_1." in il,
            "no_wrap": "SPIR-V_1.4" in il,
            "sub_groups": extensions >= _LANE_EXTENSIONS and "SPIR-V_1.3" in il,
            "usm": has_usm
            and all(
                map(self.number, (api.DEVICE_HOST_MEM_CAPABILITIES_INTEL, api.DEVICE_DEVICE_MEM_CAPABILITIES_INTEL))
            ),
            "shared_usm": has_usm and self.number(api.DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL),
            "svm": svm & api.DEVICE_SVM_COARSE_GRAIN_BUFFER,
            "fine_svm": svm & api.DEVICE_SVM_FINE_GRAIN_BUFFER,
            "svm_atomics": svm & api.DEVICE_SVM_ATOMICS,
            "fp16": "cl_khr_fp16" in extensions,
            "fp64": "cl_khr_fp64" in extensions,
            "fma": floats & api.FP_FMA,
            "exact_division": floats & api.FP_CORRECTLY_ROUNDED_DIVIDE_SQRT,
            "exact_division_option": floats & api.FP_CORRECTLY_ROUNDED_DIVIDE_SQRT,
            "generic": generic,
            "memory_model": memory_model,
            "program_variables": variables,
        }
        sizes = self.sizes(api.DEVICE_SUB_GROUP_SIZES_INTEL) if found["sub_groups"] else []
        return {name for name, holds in found.items() if holds} | {f"lanes_{size}" for size in sizes}


def _disabled() -> set[str]:
    names = set(os.environ.get(DISABLE, "").replace(",", " ").split())
    if unknown := names.difference(OPTIONAL):
        raise DeviceError(f"{DISABLE} names {', '.join(sorted(unknown))}; choose from {', '.join(OPTIONAL)}")
    return names
