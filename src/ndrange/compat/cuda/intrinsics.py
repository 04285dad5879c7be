"""What `numba.cuda` kernels call, written on ndrange's kernel language. None of it can be called from the host."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ndrange import language as nd
from ndrange.language.primitives import bitcast, dtype_of, only_in_kernels, op
from ndrange.library.cuda import clocks, warp


class Register:
    """A name that stands for `function(*arguments)` wherever a kernel reads it."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.function, self.arguments = function, arguments


def _as_int32(function: Callable[..., Any], *arguments: Any) -> Any:
    return np.int32(function(*arguments))


def _register(function: Callable[..., Any], *arguments: Any) -> Any:
    return Register(_as_int32, function, *arguments)


class Dim3:
    """A position or a size, as three `int32`."""

    def __init__(self, function: Callable[[int], int]) -> None:
        self.x: int = _register(function, 0)
        self.y: int = _register(function, 1)
        self.z: int = _register(function, 2)


threadIdx, blockIdx, blockDim, gridDim = map(Dim3, (nd.local_id, nd.group_id, nd.local_size, nd.num_groups))
laneid: int = _register(nd.sub_group.lane)
warpsize = np.int32(32)


def _along(function: Callable[[int], int], ndim: int) -> Any:
    if ndim not in (1, 2, 3):
        raise ValueError("the number of dimensions must be a constant 1, 2 or 3")
    return function(0) if ndim == 1 else tuple([function(axis) for axis in range(ndim)])


def grid(ndim: int) -> Any:
    """The thread's position in the whole grid: a number for one dimension, else a tuple."""
    return _along(nd.global_id, ndim)


def gridsize(ndim: int) -> Any:
    """The grid's size in threads: a number for one dimension, else a tuple."""
    return _along(nd.global_size, ndim)


class shared:
    @staticmethod
    def array(shape: Any, dtype: Any, alignment: int | None = None) -> Any:
        """An uninitialised array that a block shares. With `shape` 0, it is the launch's dynamic shared memory."""
        only_in_kernels()


class local:
    @staticmethod
    def array(shape: Any, dtype: Any, alignment: int | None = None) -> Any:
        """An uninitialised array that belongs to one thread."""
        only_in_kernels()


class const:
    @staticmethod
    def array_like(ndarray: Any) -> Any:
        """A read-only copy of an array, made when the kernel is compiled, as for any array that it captures."""
        return ndarray


def syncthreads() -> None:
    """Wait for the block. Threads that have returned count as arrived."""
    nd.barrier()


def syncthreads_count(predicate: Any) -> Any:
    """`syncthreads`, which returns the number of threads whose `predicate` is true."""
    nd.barrier()
    return np.int32(nd.group.sum(np.int32(bool(predicate))))


def syncthreads_and(predicate: Any) -> Any:
    """`syncthreads`, which returns 1 if `predicate` is true in all threads."""
    nd.barrier()
    return np.int32(nd.group.all(predicate))


def syncthreads_or(predicate: Any) -> Any:
    """`syncthreads`, which returns 1 if `predicate` is true in any thread."""
    nd.barrier()
    return np.int32(nd.group.any(predicate))


def threadfence_block() -> None:
    """Order this thread's accesses, as its block sees them."""
    nd.fence("group")


def threadfence() -> None:
    """Order this thread's accesses, as the device sees them."""
    nd.fence("device")


def threadfence_system() -> None:
    """Order this thread's accesses, as the host and other devices see them."""
    nd.fence("system")


def _lanes(mask: Any) -> Any:
    if dtype_of(mask).kind not in "iu":
        raise TypeError(f"a mask must be an integer, not {dtype_of(mask)}")
    return np.uint32(mask)


def syncwarp(mask: Any = 0xFFFFFFFF) -> None:
    """Wait for the lanes in `mask`."""
    nd.sub_group.barrier(mask=_lanes(mask))


def shfl_sync(mask: Any, value: Any, src_lane: Any) -> Any:
    """The `value` of lane `src_lane`."""
    return nd.sub_group.shuffle(value, src_lane, mask=_lanes(mask))


def shfl_up_sync(mask: Any, value: Any, delta: Any) -> Any:
    """The `value` of lane `laneid - delta`, or the thread's own if there is none."""
    return nd.sub_group.shuffle_up(value, delta, mask=_lanes(mask))


def shfl_down_sync(mask: Any, value: Any, delta: Any) -> Any:
    """The `value` of lane `laneid + delta`, or the thread's own if there is none."""
    return nd.sub_group.shuffle_down(value, delta, mask=_lanes(mask))


def shfl_xor_sync(mask: Any, value: Any, lane_mask: Any) -> Any:
    """The `value` of lane `laneid ^ lane_mask`."""
    return nd.sub_group.shuffle_xor(value, lane_mask, mask=_lanes(mask))


def all_sync(mask: Any, predicate: Any) -> bool:
    """Whether `predicate` is true in all lanes of `mask`."""
    return nd.sub_group.all(predicate, mask=_lanes(mask))


def any_sync(mask: Any, predicate: Any) -> bool:
    """Whether `predicate` is true in any lane of `mask`."""
    return nd.sub_group.any(predicate, mask=_lanes(mask))


def eq_sync(mask: Any, predicate: Any) -> Any:
    """Whether the lanes of `mask` agree on `predicate`."""
    return warp.vote(bool(predicate), _lanes(mask), "uni")


def ballot_sync(mask: Any, predicate: Any) -> Any:
    """An `int32` with a bit for each lane whose `predicate` is true."""
    return np.int32(nd.sub_group.ballot(predicate, mask=_lanes(mask)))


def match_any_sync(mask: Any, value: Any) -> Any:
    """An `int32` with a bit for each lane that has the same `value`."""
    width = np.uint64 if dtype_of(value).itemsize == 8 else np.uint32
    bits = bitcast(value, width) if dtype_of(value).kind == "f" else width(value)
    return np.int32(warp.match_any(bits, _lanes(mask)))


def match_all_sync(mask: Any, value: Any) -> tuple[Any, bool]:
    """The lanes that take part if all have the same `value`, else 0; and whether they have."""
    everyone = ballot_sync(mask, True)
    agree = match_any_sync(mask, value) == everyone
    return (everyone if agree else np.int32(0)), agree


def activemask() -> Any:
    """A `uint32` with a bit for each lane that is here with this one."""
    return np.uint32(op("active_mask"))


def lanemask_lt() -> Any:
    """A `uint32` with a bit for each lane below this one."""
    return np.uint32((1 << laneid) - 1)


def popc(x: Any) -> Any:
    """The number of set bits."""
    return op("popcount", dtype_of(x).type(x))


def clz(x: Any) -> Any:
    """The number of zero bits above the highest set one."""
    return op("clz", dtype_of(x).type(x))


def ffs(x: Any) -> Any:
    """The position of the lowest set bit, from 1; or 0."""
    return np.uint32(0 if x == 0 else op("ctz", dtype_of(x).type(x)) + 1)


def brev(x: Any) -> Any:
    """The bits of a 32- or 64-bit integer in reverse order."""
    return op("reverse_bits", np.uint64(x) if dtype_of(x).itemsize == 8 else np.uint32(x))


def fma(a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, rounded once."""
    real = dtype_of(np.float32(0) * a * b * c).type
    return op("fma", real(a), real(b), real(c))


def cbrt(x: Any) -> Any:
    """The cube root."""
    return math.cbrt(x)


def selp(test: Any, a: Any, b: Any) -> Any:
    """`a if test else b`, with both already computed."""
    return a if test else b


def nanosleep(nanoseconds: Any) -> None:
    """Pause for at most twice that long."""
    clocks.sleep(np.uint32(nanoseconds))


def literal_unroll(items: Any) -> Any:
    """A loop over a tuple is always unrolled, so this returns its argument."""
    return items


def _load(array: Any, index: Any) -> Any:
    """`array[index]`. The cache hint is left to the compiler."""
    return array[index]


def _store(array: Any, index: Any, value: Any) -> None:
    """`array[index] = value`. The cache hint is left to the compiler."""
    array[index] = value


ldca = ldcg = ldcs = ldlu = _load
stcg = stcs = stwb = stwt = _store


def carray(pointer: Any, shape: Any, dtype: Any = None) -> Any:
    """The C-ordered array at a `CPointer`."""
    only_in_kernels()


def farray(pointer: Any, shape: Any, dtype: Any = None) -> Any:
    """The Fortran-ordered array at a `CPointer`."""
    only_in_kernels()
