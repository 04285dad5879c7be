"""What the runtime itself costs: launches, copies, allocation and graphs. On CUDA, beside the bare driver and CuPy.

python benchmarks/runtime.py [DEVICE]
"""

import ctypes
import sys
import time

import numpy as np

import ndrange as nd
from ndrange.language.primitives import host_call, pointer

ROUNDS = 15
COPY_BYTES = 256 << 20
GRAPH_KERNELS = 100
SOURCE = 'extern "C" __global__ void increment(float *x) { x[threadIdx.x] += 1; }'


@nd.kernel
def increment(x):
    x[nd.global_id(0)] += 1


def best(contenders, count, finish):
    """The least seconds per call of each contender. They take turns, so that all see the same machine."""
    times = dict.fromkeys(contenders, float("inf"))
    for _ in range(ROUNDS):
        for name, call in contenders.items():
            finish()
            start = time.perf_counter()
            for _ in range(count):
                call()
            times[name] = min(times[name], (time.perf_counter() - start) / count)
    finish()
    return times


def show(title, figures, unit):
    print(f"{title:44}", "   ".join(f"{name} {figure:.2f} {unit}" for name, figure in figures.items()), flush=True)


def show_times(title, times):
    show(title, {name: seconds * 1e6 for name, seconds in times.items()}, "µs")


def launches(queue, cupy):
    x = nd.zeros(32, np.float32, queue=queue)
    contenders = {"ndrange": lambda: increment(x, global_size=32)}
    if cupy:
        theirs, kernel = cupy.zeros(32, "f4"), cupy.RawKernel(SOURCE, "increment")
        contenders["CuPy"] = lambda: kernel((1,), (32,), (theirs,))
        # The driver gets the very kernel and arguments that ndrange gives it.
        command = increment.prepare((x,), {"global_size": 32}, queue)
        block = (ctypes.c_char * len(command.binding.block)).from_buffer(command.binding.block)
        parameters, threads = (ctypes.c_void_p * 1)(ctypes.addressof(block)), command.variant.threads
        function, stream = ctypes.c_void_p(command.variant.function.handle), ctypes.c_void_p(queue.native_handle)
        arguments, launch = (function, 1, 1, 1, *threads, 0, stream, parameters, None), driver().cuLaunchKernel
        contenders["driver through ctypes"] = lambda: launch(*arguments)
        contenders["driver from native code"] = native_launch(function, threads[0], stream, parameters)
    times = best(contenders, 500, queue.wait)
    show_times("launch", times)
    show_times("launch and wait", best({"ndrange": lambda: increment(x, global_size=32).wait()}, 500, queue.wait))
    large = nd.zeros(1 << 18, np.float32, queue=queue)
    waited = {"ndrange": lambda: increment(large, global_size=1 << 18).wait()}
    show_times("launch and wait, 262,144 items", best(waited, 200, queue.wait))


def driver():
    return ctypes.CDLL("libcuda.so.1")


def bare_launch(packed, unused):
    request = pointer(host_call("PyBytes_AsString", np.int64, packed), np.int64)
    width, one, none = np.uint32(request[2]), np.uint32(1), np.uint32(0)
    host_call(request[0], np.int32, request[1], one, one, one, width, one, one, none, request[3], request[4], 0)
    host_call("Py_IncRef", None, packed)
    return packed


def native_launch(function, width, stream, parameters):
    """The least that any extension could do: a built-in function that calls `cuLaunchKernel` with fixed arguments."""
    from ndrange.adapters.jit import keep_forever, load_native

    launch, name = ctypes.cast(driver().cuLaunchKernel, ctypes.c_void_p), keep_forever(ctypes.create_string_buffer(1))
    request = np.array([launch.value, function.value, width, stream.value, ctypes.addressof(parameters)]).tobytes()
    without_arguments = 4
    method = (ctypes.c_int64 * 4)(ctypes.addressof(name), *load_native({bare_launch: 2}), without_arguments, 0)
    create = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    built_in = create(("PyCFunction_NewEx", ctypes.pythonapi))(keep_forever(method), request, None)
    return lambda: built_in()


def copies(queue, cupy):
    first, second, pinned = (
        nd.zeros(COPY_BYTES, "u1", queue=queue, kind=kind) for kind in ("device", "device", "host")
    )
    paged = np.ones(COPY_BYTES, np.uint8)
    rows = [array.reshape(-1, 8192)[:, :4096] for array in (first, second)]
    cases = {
        "device to device": (first, second),
        "pinned to device": (first, pinned),
        "device to pinned": (pinned, first),
        "NumPy to device": (first, paged),
        "device to NumPy": (paged, first),
        "2-D, device to device": rows,
    }
    for title, (target, source) in cases.items():
        to, at = (array.ctypes.data if isinstance(array, np.ndarray) else array.ptr for array in (target, source))
        bare = bare_copy(cupy, queue, to, at, target)
        count = 10 if cupy and title.endswith("device to device") else 1

        def timed(copy, count=count):
            return lambda: ([copy() for _ in range(count)], queue.wait())

        ours = timed(lambda target=target, source=source: queue.copy(target, source))
        times = best({"ndrange": ours, "driver" if cupy else "NumPy": timed(bare)}, 1, queue.wait)
        show(f"copy, {title}", {name: count * target.nbytes / seconds / 1e9 for name, seconds in times.items()}, "GB/s")


def bare_copy(cupy, queue, to, at, target):
    if not cupy:
        memories = ((ctypes.c_char * COPY_BYTES).from_address(address) for address in (to, at))
        views = [np.ndarray(target.shape, "u1", memory, 0, target.strides) for memory in memories]
        return lambda: np.copyto(*views)
    runtime, stream = cupy.cuda.runtime, queue.native_handle
    if target.ndim == 1:
        return lambda: runtime.memcpyAsync(to, at, target.nbytes, runtime.memcpyDefault, stream)
    pitch, (height, width) = target.strides[0], target.shape
    return lambda: runtime.memcpy2DAsync(to, pitch, at, pitch, width, height, runtime.memcpyDefault, stream)


def allocation(queue, cupy):
    for shape in (1024, (1024, 1024)):
        contenders = {
            "ndrange": lambda shape=shape: nd.empty(shape, np.float32, queue=queue),
            "ndrange with free()": lambda shape=shape: nd.empty(shape, np.float32, queue=queue).free(),
        }
        if cupy:
            contenders["CuPy"] = lambda shape=shape: cupy.empty(shape, np.float32)
        show_times(f"allocate and free {shape}", best(contenders, 2000, queue.wait))


def graphs(queue, cupy):
    x = nd.zeros(32, np.float32, queue=queue)
    with queue.record() as graph:
        for _ in range(GRAPH_KERNELS):
            increment(x, global_size=32)
    contenders = {
        "graph": lambda: graph.run().wait(),
        "one by one": lambda: [increment(x, global_size=32) for _ in range(GRAPH_KERNELS)][-1].wait(),
    }
    if cupy:
        theirs, kernel, stream = cupy.zeros(32, "f4"), cupy.RawKernel(SOURCE, "increment"), cupy.cuda.Stream.null
        contenders["CuPy"] = lambda: (
            [kernel((1,), (32,), (theirs,)) for _ in range(GRAPH_KERNELS)],
            stream.synchronize(),
        )
    show_times(f"{GRAPH_KERNELS} small kernels and a wait", best(contenders, 20, queue.wait))


def main(device=None):
    queue, cupy = nd.Queue(device), None
    if queue.device.backend == "cuda":
        import cupy
    print(repr(queue.device))
    for measure in (launches, allocation, graphs, copies):
        measure(queue, cupy)


if __name__ == "__main__":
    main(*sys.argv[1:])
