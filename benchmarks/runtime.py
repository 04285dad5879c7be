"""What the runtime itself costs: launches, allocation, graphs and copies, beside Numba, or the CUDA driver and CuPy.

python benchmarks/runtime.py [DEVICE]
"""

from __future__ import annotations

import ctypes
import functools
import math
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from engines import numba_kernels, opencl_source
from suites import WORKLOADS, load
from translations import as_cuda

import ndrange as nd
from ndrange.compat import substitute
from ndrange.language.primitives import host_call, pointer

ROUNDS = 15
COPY_BYTES = 256 << 20
GRAPH_KERNELS = 100
ITEMS = 32
FACTOR, COUNT = np.float32(2), np.int32(ITEMS)
saxpy = load(WORKLOADS / "kernels.py").saxpy

Contenders = dict[str, Callable[[], object]]
Figures = dict[str, dict[str, float]]  # by subject and contender


def microseconds(contenders: Contenders, count: int, finish: Callable[[], object]) -> dict[str, float]:
    """The least time per call of each contender. They take turns, so that all see the same machine."""
    times = dict.fromkeys(contenders, math.inf)
    for _ in range(ROUNDS):
        for name, call in contenders.items():
            finish()
            start = time.perf_counter()
            for _ in range(count):
                call()
            times[name] = min(times[name], (time.perf_counter() - start) / count * 1e6)
    finish()
    return times


def operands(queue: nd.Queue) -> tuple[nd.Array, nd.Array]:
    return nd.zeros(ITEMS, np.float32, queue=queue), nd.zeros(ITEMS, np.float32, queue=queue)


def our_launch(x: Any, y: Any, queue: nd.Queue | None = None) -> Callable[[], nd.Event]:
    if queue is None:
        return lambda: saxpy(FACTOR, x, y, COUNT, global_size=ITEMS)
    return lambda: saxpy(FACTOR, x, y, COUNT, global_size=ITEMS, queue=queue)


def cupy_launch(tensors: tuple[Any, Any] | None = None) -> Callable[[], None]:
    """CuPy takes no tensors, so its cheapest way is to be given their addresses."""
    import cupy

    kernel = cupy.RawKernel(as_cuda(opencl_source(WORKLOADS)), "saxpy")
    x, y = tensors or cupy.zeros((2, ITEMS), np.float32)
    if tensors:
        return lambda: kernel((1,), (ITEMS,), (FACTOR, x.data_ptr(), y.data_ptr(), COUNT))
    return lambda: kernel((1,), (ITEMS,), (FACTOR, x, y, COUNT))


def cpu_launches(queue: nd.Queue) -> Figures:
    from frameworks import with_numba

    (x, y), (ours_x, ours_y) = np.zeros((2, ITEMS), np.float32), operands(queue)
    contenders = {
        "NumPy arrays": lambda: saxpy(FACTOR, x, y, COUNT, global_size=ITEMS, queue=queue).wait(),
        "`nd.Array`": lambda: saxpy(FACTOR, ours_x, ours_y, COUNT, global_size=ITEMS).wait(),
        "Numba `prange`": lambda: with_numba.saxpy(FACTOR, x, y, COUNT),
    }
    return {"launch": microseconds(contenders, 1000, queue.wait)}


def cuda_launches(queue: nd.Queue) -> Figures:
    import cupy
    import torch

    substitute.install()
    dialect = numba_kernels(WORKLOADS)
    jitted, (x, y) = dialect["saxpy"], map(dialect["cuda"].to_device, np.zeros((2, ITEMS), np.float32))
    ours, arrays, tensors = operands(queue), cupy.zeros((2, ITEMS), "f4"), tuple(torch.zeros(2, ITEMS, device="cuda"))
    contenders = {
        "`nd.Array`": our_launch(*ours),
        "CuPy arrays": our_launch(*arrays),
        "PyTorch tensors": our_launch(*tensors),
        "CuPy arrays, on our queue": our_launch(*arrays, queue),
        "PyTorch tensors, on our queue": our_launch(*tensors, queue),
        "the `numba.cuda` dialect": lambda: jitted[1, ITEMS](FACTOR, x, y, COUNT),
        "CuPy": cupy_launch(),
        "CuPy, given tensors' addresses": cupy_launch(tensors),
        "driver": driver_launch(saxpy.native_launch(FACTOR, *ours, COUNT, global_size=ITEMS), queue),
    }
    launch, theirs, synchronize = our_launch(*ours), cupy_launch(), cupy.cuda.Stream.null.synchronize
    waited = {"ndrange": lambda: launch().wait(), "CuPy": lambda: (theirs(), synchronize())}
    return {
        "launch": microseconds(contenders, 500, cupy.cuda.runtime.deviceSynchronize),
        "a launch and a wait, µs": microseconds(waited, 500, queue.wait),
    }


def call_driver(packed, unused):
    request = pointer(host_call("PyBytes_AsString", np.int64, packed), np.int64)
    width, one, none = np.uint32(request[2]), np.uint32(1), np.uint32(0)
    host_call(request[0], np.int32, request[1], one, one, one, width, one, one, none, request[3], request[4], 0)
    host_call("Py_IncRef", None, packed)
    return packed


def driver_launch(launch: Any, queue: nd.Queue) -> Callable[[], object]:
    """The least that any extension could do: a built-in function that calls `cuLaunchKernel` with fixed arguments."""
    from ndrange.adapters.jit import keep_forever, load_native

    block = keep_forever(ctypes.create_string_buffer(keep_forever(launch).block))
    parameters = keep_forever(ctypes.c_void_p(ctypes.addressof(block)))
    entry = ctypes.cast(ctypes.CDLL("libcuda.so.1").cuLaunchKernel, ctypes.c_void_p).value
    request = np.array([entry, launch.function, launch.group[0], queue.native_handle, ctypes.addressof(parameters)])
    name, without_arguments = keep_forever(ctypes.create_string_buffer(1)), 4
    method = (ctypes.c_int64 * 4)(ctypes.addressof(name), *load_native({call_driver: 2}), without_arguments, 0)
    create = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    built_in = create(("PyCFunction_NewEx", ctypes.pythonapi))(keep_forever(method), request.tobytes(), None)
    return lambda: built_in()  # The other contenders pay for a lambda too.


def allocation(queue: nd.Queue, cupy: Any) -> Figures:
    library, name = (cupy, "CuPy") if cupy else (np, "NumPy")
    contenders = {
        "ndrange": lambda: nd.empty(1024, np.float32, queue=queue),
        "ndrange with `free()`": lambda: nd.empty(1024, np.float32, queue=queue).free(),
        name: lambda: library.empty(1024, np.float32),
    }
    return {"allocate and drop 4 KiB, µs": microseconds(contenders, 2000, queue.wait)}


def graphs(queue: nd.Queue, cupy: Any) -> Figures:
    launch, kernels = our_launch(*operands(queue)), range(GRAPH_KERNELS)
    with queue.record() as graph:
        for _ in kernels:
            launch()
    contenders = {
        "ndrange": lambda: graph.run().wait(),
        "ndrange, one by one,": lambda: [launch() for _ in kernels][-1].wait(),
    }
    if cupy:
        theirs = cupy_launch()
        contenders["CuPy, one by one,"] = lambda: ([theirs() for _ in kernels], cupy.cuda.Stream.null.synchronize())
    return {f"{GRAPH_KERNELS} small kernels as a graph, and a wait, µs": microseconds(contenders, 20, queue.wait)}


def copies(queue: nd.Queue, cupy: Any) -> Figures:
    first, second = (nd.zeros(COPY_BYTES, np.uint8, queue=queue) for _ in range(2))
    rows = [array.reshape(-1, 8192)[:, :4096] for array in (first, second)]
    routes = {"on the device": (first, second, 10 if cupy else 1), "in 2-D on the device": (*rows, 10 if cupy else 1)}
    if cupy:
        pinned, paged = nd.zeros(COPY_BYTES, np.uint8, queue=queue, kind="host"), np.ones(COPY_BYTES, np.uint8)
        for name, host in (("pinned memory", pinned), ("NumPy", paged)):
            routes |= {f"from {name}": (first, host, 1), f"to {name}": (host, first, 1)}
    return {f"copy {route}, GB/s": bandwidth(queue, cupy, *copy) for route, copy in routes.items()}


def bandwidth(queue: nd.Queue, cupy: Any, target: Any, source: Any, count: int) -> dict[str, float]:
    def waited(copy: Callable[[], object]) -> Callable[[], object]:
        return lambda: ([copy() for _ in range(count)], queue.wait())

    contenders = {"ndrange": waited(functools.partial(queue.copy, target, source))}
    if cupy:
        contenders["the driver"] = waited(driver_copy(cupy.cuda.runtime, queue.native_handle, target, source))
    else:
        contenders["NumPy"] = functools.partial(np.copyto, np.asarray(target), np.asarray(source))
    return {name: count * target.nbytes / took / 1e3 for name, took in microseconds(contenders, 1, queue.wait).items()}


def driver_copy(runtime: Any, stream: int, target: Any, source: Any) -> Callable[[], None]:
    to, at = (array.ctypes.data if isinstance(array, np.ndarray) else array.ptr for array in (target, source))
    if target.ndim == 1:
        return lambda: runtime.memcpyAsync(to, at, target.nbytes, runtime.memcpyDefault, stream)
    pitch, (height, width) = target.strides[0], target.shape
    return lambda: runtime.memcpy2DAsync(to, pitch, at, pitch, width, height, runtime.memcpyDefault, stream)


def measure(device: str | None = None) -> Figures:
    queue, cupy = nd.Queue(device), None
    if queue.device.backend == "cuda":
        import cupy
    launches = cuda_launches(queue) if cupy else cpu_launches(queue)
    return launches | allocation(queue, cupy) | graphs(queue, cupy) | copies(queue, cupy)


if __name__ == "__main__":
    for subject, figures in measure(*sys.argv[1:]).items():
        print(subject, *(f"{figure:10.2f}  {name}" for name, figure in figures.items()), sep="\n")
