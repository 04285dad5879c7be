"""The `numba.cuda` dialect: Numba's names, typing and negative indices, on any of ndrange's devices.

It needs no Numba, and takes Numba's types. `ndrange.compat.substitute` puts it in the place of `numba.cuda`.
"""

from __future__ import annotations

import contextlib
import importlib
import sys
from types import SimpleNamespace
from typing import Any

from ndrange.compat.cuda import arrays, atomic, cg, fp16, random, streams, type_system, vectors
from ndrange.compat.cuda.arrays import (
    DeviceNDArray,
    In,
    InOut,
    Out,
    as_cuda_array,
    device_array,
    device_array_like,
    from_cuda_array_interface,
    is_cuda_array,
    managed_array,
    mapped,
    mapped_array,
    mapped_array_like,
    pinned,
    pinned_array,
    pinned_array_like,
    to_device,
)
from ndrange.compat.cuda.dispatcher import compile_ptx, jit
from ndrange.compat.cuda.intrinsics import (
    activemask,
    all_sync,
    any_sync,
    ballot_sync,
    blockDim,
    blockIdx,
    brev,
    carray,
    cbrt,
    clz,
    const,
    eq_sync,
    farray,
    ffs,
    fma,
    grid,
    gridDim,
    gridsize,
    laneid,
    lanemask_lt,
    ldca,
    ldcg,
    ldcs,
    ldlu,
    literal_unroll,
    local,
    match_all_sync,
    match_any_sync,
    nanosleep,
    popc,
    selp,
    shared,
    shfl_down_sync,
    shfl_sync,
    shfl_up_sync,
    shfl_xor_sync,
    stcg,
    stcs,
    stwb,
    stwt,
    syncthreads,
    syncthreads_and,
    syncthreads_count,
    syncthreads_or,
    syncwarp,
    threadfence,
    threadfence_block,
    threadfence_system,
    threadIdx,
    warpsize,
)
from ndrange.compat.cuda.reduction import Reduce
from ndrange.compat.cuda.streams import (
    Event,
    close,
    current_context,
    default_stream,
    detect,
    event,
    external_stream,
    get_current_device,
    gpus,
    is_available,
    list_devices,
    select_device,
    stream,
    synchronize,
)
from ndrange.errors import DeviceError

__all__ = [
    "CudaSupportError", "DeviceNDArray", "Event", "In", "InOut", "Out", "Reduce", "activemask", "all_sync", "any_sync",
    "as_cuda_array", "atomic", "ballot_sync", "blockDim", "blockIdx", "brev", "carray", "cbrt", "cg", "close", "clz",
    "compile_ptx", "compile_ptx_for_current_device", "const", "current_context", "default_stream", "defer_cleanup",
    "detect", "device_array", "device_array_like", "eq_sync", "event", "event_elapsed_time", "external_stream",
    "farray", "ffs", "fma", "fp16", "from_cuda_array_interface", "get_current_device", "gpus", "grid", "gridDim",
    "gridsize", "is_available", "is_cuda_array", "is_float16_supported", "jit", "laneid", "lanemask_lt", "ldca", "ldcg",
    "ldcs", "ldlu", "legacy_default_stream", "list_devices", "literal_unroll", "local", "managed_array", "mapped",
    "mapped_array", "mapped_array_like", "match_all_sync", "match_any_sync", "nanosleep", "per_thread_default_stream",
    "pinned", "pinned_array", "pinned_array_like", "popc", "random", "reduce", "select_device", "selp", "shared",
    "shfl_down_sync", "shfl_sync", "shfl_up_sync", "shfl_xor_sync", "stcg", "stcs", "stream", "stwb", "stwt",
    "synchronize", "syncthreads", "syncthreads_and", "syncthreads_count", "syncthreads_or", "syncwarp", "threadIdx",
    "threadfence", "threadfence_block", "threadfence_system", "to_device", "warpsize",
]  # fmt: skip

reduce = Reduce
legacy_default_stream = per_thread_default_stream = default_stream
event_elapsed_time = Event.elapsed_time
compile_ptx_for_current_device = compile_ptx
defer_cleanup = contextlib.nullcontext  # releasing memory never waits
CudaSupportError = DeviceError
devicearray = arrays
cudadrv = SimpleNamespace(devicearray=arrays, devices=streams, driver=streams)


def is_float16_supported() -> bool:
    return True


def __getattr__(name: str) -> Any:
    """The types. They are Numba's own where it is in use, so that the two can meet in a signature."""
    types = sys.modules.get("numba.core.types", type_system)
    if name == "types":
        return types
    if name in type_system.__all__:
        return getattr(types, name, getattr(type_system, name))
    if (constructor := vectors.find(name)) is not None:
        return constructor
    if name == "libdevice":
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"ndrange's `cuda` dialect has no `{name}`")
