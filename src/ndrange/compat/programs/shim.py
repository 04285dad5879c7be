"""Completes `shim.cpp` with a definition for each function that `api` implements, and compiles it."""

from __future__ import annotations

import re
from pathlib import Path

from ndrange.compat.programs.api import FUNCTIONS
from ndrange.compat.programs.toolchain import compile_support
from ndrange.frontends.clang.cuda import CUDA_HEADERS

_DECLARATION = re.compile(r"^cudaError_t (\w+)\(([^;{]*)\);$", re.MULTILINE)


def compile_shim() -> bytes:
    written, header = Path(__file__).with_suffix(".cpp").read_text(), Path(CUDA_HEADERS, "cuda_runtime_api.h")
    declared = dict(_DECLARATION.findall(header.read_text() + written))
    definitions = []
    for number, function in enumerate(FUNCTIONS):
        parameters = re.sub(r" __ND_OR\(\w+\)|^void$", "", declared[function.__name__])
        arguments = ", ".join([str(number), *re.findall(r"(\w+)(?:,|$)", parameters)])
        definitions.append(f'extern "C" cudaError_t {function.__name__}({parameters}) {{ API(forward({arguments})); }}')
    return compile_support("\n".join([written, *definitions]), "shim.cpp", ["-O0"])
