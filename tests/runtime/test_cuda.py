"""What only a real GPU can show."""

import ctypes

import numpy as np
import pytest

import ndrange as nd
from ndrange.adapters.gpu.driver import DeviceContext

pytestmark = pytest.mark.skipif(not any(each.backend == "cuda" for each in nd.devices()), reason="needs a CUDA device")


@nd.kernel
def double(out, x):
    out[nd.global_id(0)] = 2 * x[nd.global_id(0)]


def test_pytorch_tensors_are_ordered_with_their_stream():
    torch = pytest.importorskip("torch")
    for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
        with torch.cuda.stream(stream):
            x = torch.zeros(1 << 24, device="cuda")
            for _ in range(20):
                x += 1
                double(x, x, global_size=len(x))
            assert (x == 2**21 - 2).all()
    shared = nd.asarray(x[::2])
    assert torch.from_dlpack(shared).data_ptr() == shared.ptr == x.data_ptr()
    with pytest.raises(ValueError, match="the queue on cpu"):
        double(x, x, global_size=1, queue=nd.Queue("cpu"))


def test_cupy_arrays_and_the_cuda_array_interface():
    cupy = pytest.importorskip("cupy")

    class Described:
        def __init__(self, array):
            self.array, self.__cuda_array_interface__ = array, array.__cuda_array_interface__

    with cupy.cuda.Stream(non_blocking=True):
        x, out = cupy.arange(10, dtype="f4"), cupy.zeros(5, "f4")
        double(out, x[::2], global_size=5)
        double(Described(out), Described(out), global_size=5)
        assert out.tolist() == [0, 8, 16, 24, 32]
    ours = nd.full(3, 5, np.int32, queue=nd.Queue("cuda"))
    assert cupy.asarray(ours).data.ptr == cupy.from_dlpack(ours).data.ptr == ours.ptr


def test_jax_arrays(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jnp = pytest.importorskip("jax.numpy")
    out = nd.zeros(4, np.float32, queue=nd.Queue("cuda"))
    double(out, jnp.arange(4.0), global_size=4)
    assert jnp.from_dlpack(out).tolist() == [0, 2, 4, 6]


def test_a_gpu_fault_is_reported_as_such(run_script):
    source = """
        program = nd.Program.from_source("kernel void put(global int *x) { *x = 1; }")
        program.kernel("put")(None, global_size=1).wait()
    """
    result = run_script(source, NDRANGE_DEVICE="cuda")
    assert "DeviceError: a kernel faulted on the GPU" in result.stderr.splitlines()[-1]


def test_private_arrays_past_the_limit_are_refused():
    @nd.kernel
    def deep(out):
        table = nd.private_array(200_000, np.int32)
        table[out[0]] = 1
        out[0] = table[out[1]]

    with pytest.raises(nd.UnsupportedError, match="bytes of private memory"):
        deep(np.zeros(2, np.int32), global_size=1, queue=nd.Queue("cuda"))


def test_a_forked_child_is_refused(run_script):
    source = """
        import os
        x = nd.zeros(4)
        if child := os.fork():
            os.waitpid(child, 0)
            print(x.numpy().sum())
        else:
            try:
                x.numpy()
            except nd.DeviceError:
                print("refused", flush=True)
    """
    assert run_script(source, NDRANGE_DEVICE="cuda").stdout == "refused\n0.0\n"


@pytest.fixture
def driver():
    nd.zeros(1, queue=nd.default_queue("cuda"))  # which makes the context current
    return ctypes.CDLL("libcuda.so.1")


def made(function, *arguments):
    handle = ctypes.c_void_p()
    assert function(ctypes.byref(handle), *arguments) == 0
    return handle.value


@pytest.mark.parametrize("owned", [False, True])
def test_the_drivers_own_objects(driver, monkeypatch, owned):
    released, release = [], DeviceContext.release
    monkeypatch.setattr(DeviceContext, "release", lambda *given: (released.append(given[2]), release(*given)))
    stream, event = made(driver.cuStreamCreate, 1), made(driver.cuEventCreate, 0)
    address, pointer = made(driver.cuMemAlloc_v2, ctypes.c_size_t(16)), ctypes.c_void_p
    assert driver.cuStreamBeginCapture_v2(pointer(stream), 2) == 0
    assert driver.cuMemsetD32Async(pointer(address), 21, ctypes.c_size_t(4), pointer(stream)) == 0
    captured = made(lambda result: driver.cuStreamEndCapture(pointer(stream), result))
    executable = made(driver.cuGraphInstantiateWithFlags, pointer(captured), ctypes.c_uint64(0))
    primary = made(driver.cuDevicePrimaryCtxRetain, 0)
    with (
        nd.Context.from_native(primary, "cuda", owned=owned) as context,
        nd.Queue.from_native(stream, owned=owned, context=context) as queue,
        nd.Array.from_native(address, 4, np.int32, queue=queue, owned=owned) as x,
        nd.Graph.from_native(executable, queue, owned=owned) as graph,
    ):
        graph.run()
        assert driver.cuEventRecord(pointer(event), pointer(stream)) == 0
        with nd.Event.from_native(event, "cuda", owned=owned) as filled, nd.Queue(context=context) as other:
            double(x, x, global_size=4, queue=other, wait_for=[filled])
        assert x.numpy().tolist() == [42] * 4
    assert [handle in released for handle in (stream, event, address, executable)] == [owned] * 4


def test_advice_and_prefetch_reach_the_driver(driver):
    queue = nd.default_queue("cuda")
    x = nd.zeros(1 << 20, np.uint8, queue=queue, kind="shared")

    def state():
        """Whether it is read mostly, its preferred location, who accesses it, and where it was last prefetched to."""
        queue.wait()
        values, place = [], (ctypes.c_void_p(x.ptr), ctypes.c_size_t(x.nbytes))
        for attribute in (1, 2, 3, 4):
            value = ctypes.c_int()
            assert driver.cuMemRangeGetAttribute(ctypes.byref(value), ctypes.c_size_t(4), attribute, *place) == 0
            values.append(value.value)
        return values

    host, nowhere = -1, -2
    queue.advise(x, nd.Advice.READ_MOSTLY, nd.Advice.PREFERRED_LOCATION_HOST, nd.Advice.ACCESSED_BY_DEVICE)
    queue.prefetch(x)
    assert state() == [1, host, 0, 0]
    queue.advise(x, nd.Advice.DEFAULT)
    queue.prefetch(x, to_host=True)
    assert state() == [0, nowhere, nowhere, host]


def test_the_driver_runs_out_of_memory_and_carries_on():
    queue = nd.default_queue("cuda")
    with pytest.raises(nd.OutOfMemoryError, match="cuMemAlloc"):
        nd.empty(queue.device.properties.memory_bytes, np.uint8, queue=queue)
    assert nd.full(2, 5, queue=queue).numpy().tolist() == [5, 5]
