"""The options of nvcc, NVRTC and hipcc that mean something for device code, or that do no harm."""

from __future__ import annotations

import os
import re

from ndrange.frontends.clang.options import COMMON_FLAGS, Flags, clang_arguments, split_options
from ndrange.ir import compile_error

_FLUSH = ("-fdenormal-fp-math-f32=preserve-sign",)
_FAST = ("-D__NDRANGE_FAST_MATH__", *_FLUSH)

# Each asks for what always holds, allows what we never do, or concerns only the host or a report.
_WITHOUT_EFFECT = (
    "-G", "-device-debug", "-debug", "-lineinfo", "-generate-line-info", "-m64", "-Wextra",
    "-extended-lambda", "-expt-extended-lambda", "-expt-relaxed-constexpr", "-restrict", "-fPIC", "-device-int128",
    "-extra-device-vectorization", "-Wno-deprecated-gpu-targets", "-resource-usage", "-res-usage", "-dc", "-c",
    "-rdc=true", "-rdc=false", "-relocatable-device-code=true", "-relocatable-device-code=false", "-fgpu-rdc",
    "-ftz=false", "-fmad=true", "-prec-div=true", "-prec-div=false", "-prec-sqrt=true", "-prec-sqrt=false",
    "-munsafe-fp-atomics", "-std=c++11", "-std=c++14", "-std=c++17",
)  # fmt: skip
_FLAGS: Flags = {
    **COMMON_FLAGS,
    **dict.fromkeys(_WITHOUT_EFFECT, ()),
    "-std=c++20": ("-std=c++20",),
    "-use_fast_math": _FAST,
    "-ffast-math": _FAST,
    "-ftz=true": _FLUSH,
    "-fmad=false": ("-ffp-contract=off",),
    "-disable-warnings": ("-w",),
    "-Werror=all-warnings": ("-Werror",),
}
_SHORT = {
    "-define-macro": "-D", "-undefine-macro": "-U", "-include-path": "-I", "-isystem": "-I", "-system-include": "-I",
    "-gpu-architecture": "-arch", "-generate-code": "-gencode", "-pre-include": "-include",
}  # fmt: skip
_IGNORED_WITH_VALUE = (
    "-code", "-gpu-code", "-offload-arch", "-maxrregcount", "-Xptxas", "-ptxas-options", "-Xcompiler",
    "-compiler-options", "-Xcudafe", "-diag-suppress", "-dopt", "-ccbin",
)  # fmt: skip
_WITH_VALUE = (
    "-D", "-U", "-I", "-arch", "-gencode", "-include", "-std", "-ftz", "-fmad", "-prec-div", "-prec-sqrt", "-rdc",
    *_IGNORED_WITH_VALUE,
)  # fmt: skip
_ARCHITECTURE = re.compile(r"(?:arch=)?(?:sm|compute)_(\d{2,3})[af]?(?:,.*)?")


def nvcc_arguments(options: str) -> list[str]:
    """As in nvcc, an option has one dash or two, and its value follows `=` or a space."""
    words, plain, arguments = iter(split_options(options)), list[str](), list[str]()
    for word in words:
        name, equals, value = word.removeprefix("-" * word.startswith("--")).partition("=")
        name = _SHORT.get(name, name)
        if name not in _WITH_VALUE:
            plain.append(name + equals + value if name + equals + value in _FLAGS else word)
        elif not (value := value if equals else next(words, "")):
            raise compile_error(None, f"the build option {word} needs a value")
        elif name in ("-arch", "-gencode"):
            arguments += _architecture(value)
        elif name == "-include":
            # Clang reads more options from a bare `@name`, and cannot take the quotes that an absolute path may have.
            arguments += ["-include", os.path.join(os.curdir, value)]
        elif name not in _IGNORED_WITH_VALUE:
            plain.append(name + "=" * (len(name) > 2) + value)
    return arguments + clang_arguments(plain, _FLAGS)


def _architecture(value: str) -> list[str]:
    """It sets `__CUDA_ARCH__` alone: code is compiled for whichever device runs it."""
    if value in ("native", "all", "all-major"):
        return []
    match = _ARCHITECTURE.fullmatch(value)
    if match is None:
        raise compile_error(None, f"unknown architecture {value!r}", "write it as sm_90 or compute_90")
    return ["-U__CUDA_ARCH__", f"-D__CUDA_ARCH__={match[1]}0"]
