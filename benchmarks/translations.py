"""Derives a suite's kernels in CUDA, SPIR-V and Numba's dialect from those in OpenCL C and Python."""

from __future__ import annotations

import re

_CUDA_MACROS = """
typedef unsigned char uchar; typedef unsigned int uint; typedef unsigned long ulong;
#define __kernel extern "C" __global__
#define __global
#define __local __shared__
#define barrier(flags) __syncthreads()
#define AXIS(v, d) ((d) == 0 ? v.x : (d) == 1 ? v.y : v.z)
#define get_local_id(d) AXIS(threadIdx, d)
#define get_local_size(d) AXIS(blockDim, d)
#define get_group_id(d) AXIS(blockIdx, d)
#define get_num_groups(d) AXIS(gridDim, d)
#define get_global_id(d) (get_group_id(d) * get_local_size(d) + get_local_id(d))
#define get_global_size(d) (get_num_groups(d) * get_local_size(d))
#define atomic_add atomicAdd
#define atomic_inc(p) atomicAdd(p, 1u)
#define atomic_max atomicMax
#define get_sub_group_size() 32
#define get_sub_group_local_id() (threadIdx.x % 32)
#define sub_group_shuffle_xor(v, bit) __shfl_xor_sync(~0u, v, bit)
"""
_MIXED_MIN_MAX = """
#undef min
#undef max
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
"""
_NUMBA_PRELUDE = """
from numba import cuda


def warp_sum(value):
    for bit in (16, 8, 4, 2, 1):
        value += cuda.shfl_xor_sync(0xFFFFFFFF, value, bit)
    return value
"""
_NUMBA_REGISTERS = {"local_id": "threadIdx", "group_id": "blockIdx", "local_size": "blockDim", "num_groups": "gridDim"}
_NUMBA_GRIDS = {"global_id": "grid", "global_size": "gridsize"}
# Patterns and their replacements, in order.
_NUMBA_SPELLINGS = {
    r"import ndrange as nd\n": _NUMBA_PRELUDE,
    r"(?m)^(?:@nd\.kernel\n)?def ": "@cuda.jit\ndef ",
    r"nd\.(global_id|global_size)\(0\)": lambda found: f"cuda.{_NUMBA_GRIDS[found[1]]}(1)",
    r"nd\.(global_id|global_size)\((\d)\)": lambda found: f"cuda.{_NUMBA_GRIDS[found[1]]}(3)[{found[2]}]",
    r"nd\.(\w+)\((\d)\)": lambda found: f"cuda.{_NUMBA_REGISTERS[found[1]]}.{'xyz'[int(found[2])]}",
    r"nd\.local_array": "cuda.shared.array",
    r"nd\.private_array": "cuda.local.array",
    r"nd\.barrier": "cuda.syncthreads",
    r"nd\.atomic": "cuda.atomic",
    r"nd\.rsqrt": "cuda.libdevice.rsqrtf",
    r"nd\.sub_group\.size\(\)": "cuda.warpsize",
    r"nd\.sub_group\.lane\(\)": "cuda.laneid",
    r"nd\.sub_group\.sum": "warp_sum",
    # Numba's literals are float64, so its users convert them.
    r"\b(\d+\.\d+|\d+e\d+)\b": r"np.float32(\1)",
}


def as_cuda(opencl: str) -> str:
    return _CUDA_MACROS + opencl


def with_wide_ids(opencl: str) -> str:
    return _MIXED_MIN_MAX + re.sub(r"\bint (?=\w+ = get_(global|local)_id)", "long ", opencl)


def as_spirv(opencl: str) -> bytes:
    """Optimised by clang, and written by LLVM's own SPIR-V target. ndrange only lends its clang and its header."""
    from ndrange.frontends.clang.driver import HEADERS, run_clang

    language = ["-x", "cl", "-cl-std=CL2.0", "-fdeclare-opencl-builtins", "-include", f"{HEADERS}opencl.h"]
    output = run_clang(opencl.encode(), "kernels.cl", language, ["-triple", "spirv64", "-emit-obj", "-O2"])
    return output.text.encode("latin-1")


def as_numba(python: str) -> str:
    """A float32 that meets an integer becomes a float64 there, so the Python kernels do not mix them."""
    for pattern, replacement in _NUMBA_SPELLINGS.items():
        python = re.sub(pattern, replacement, python)
    return python
