"""What only a real GPU can show."""

import numpy as np
import pytest

import ndrange as nd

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
