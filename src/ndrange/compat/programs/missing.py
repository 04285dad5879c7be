"""What programs ask for that ndrange lacks, and what to do about it."""

from __future__ import annotations

import re

from ndrange.errors import CompileError

_WRITE_IT = "is not part of ndrange; write that step as a kernel, or do it on the host"

# By the name of a header, a library, a function or a type; the first that matches counts.
_ADVICE = {
    r"(cu|hip|roc)(?i:blas)": f"cuBLAS {_WRITE_IT}",
    r"(cu|hip|roc)(?i:fft)": f"cuFFT {_WRITE_IT}",
    r"(cu|hip|roc)(?i:sparse)": f"cuSPARSE {_WRITE_IT}",
    r"(cu|hip|roc)(?i:solver)": f"cuSOLVER {_WRITE_IT}",
    r"(cu|hip|roc)(?i:rand)": "cuRAND is not part of ndrange; use <random> on the host, or hash a counter in a kernel",
    r"cudnn|nccl|npp[ics.]|nvjpeg|cutlass": f"this library of NVIDIA's {_WRITE_IT}",
    r"thrust\b": "Thrust is not part of ndrange; use <algorithm> and <numeric> on managed memory, or write a kernel",
    r"(hip)?cub\b": "CUB is not part of ndrange; <cooperative_groups/reduce.h> and scan.h have reductions and scans",
    r"texture$|surface$|tex[123]D|texCubemap|surf[123]D"
    r"|(cuda|hip)\w*(Texture|Surface|Array|Channel|ReadMode|ResourceDesc)": (
        "ndrange has no textures, surfaces or CUDA arrays; pass a `const T *` from cudaMalloc, and index it"
    ),
    r"GL/|cuda_gl_|(cuda|hip)(Graphics|GL)": "ndrange has no graphics interoperation; copy the result to the host",
    r"nvrtc|hiprtc": "ndrange has no NVRTC; name the kernel's source on the command line, or use `nd.Program`",
    r"cu[A-Z]|CU[a-z_]|cuda$": "ndrange has no driver API; use the runtime API, and launch with <<<...>>>",
    r"(cuda|hip)[A-Z]": "ndrange lacks this part of the runtime API; docs/whole-programs.md lists what it has",
    r"main$": "the program has no `main`; name all of its source files",
    r"(thread|block)Idx$|(block|grid)Dim$|__global__$": "give CUDA source the suffix .cu, or pass -x cu",
    r"helper_\w+\.h": "this header belongs to NVIDIA's samples; name their Common folder with -I",
}
_MISSED = re.compile(
    r"error: (?:'([^']+)' file not found"
    r"|(?:use of undeclared identifier|unknown type name|no template named|call to undeclared function) '(\w+)'"
    r"|undefined symbol: (\w+))"
)


def _advice(name: str) -> str | None:
    return next((advice for pattern, advice in _ADVICE.items() if re.match(pattern, name)), None)


def refuse_library(name: str) -> None:
    if advice := _advice(name):
        raise CompileError(f"error: cannot link -l{name}\nhint: {advice}")


def with_advice(error: CompileError) -> CompileError:
    """The error, followed by what to do about each thing that it misses."""
    hints = {_advice("".join(names)): None for names in _MISSED.findall(error.log)}
    text = "".join(f"\nhint: {hint}" for hint in hints if hint)
    return CompileError(f"{error}{text}", error.file, error.line, error.log)
