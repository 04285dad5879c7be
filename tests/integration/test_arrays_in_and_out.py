"""Other libraries' arrays are used in place, and ours by them."""

import array
import sys

import ml_dtypes
import numpy as np
import pytest

import ndrange as nd
from ndrange.compat import cuda

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
DOUBLE_IN_C = (
    "kernel void twice(global float *out, global const float *x) { out[get_global_id(0)] = 2 * x[get_global_id(0)]; }"
)


def double(out, x):
    out[nd.global_id(0)] = 2 * x[nd.global_id(0)]


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def place(device, torch):
    """PyTorch's name for the device."""
    if device.backend != "cpu" and not (device.backend == "cuda" and torch.cuda.is_available()):
        pytest.skip(f"PyTorch does not have {device}")
    return device.name


@pytest.fixture
def natively(monkeypatch):
    """Makes a launch, which must not take the Python path."""

    def natively(launch):
        with monkeypatch.context() as patch:
            patch.setattr(nd.Kernel, "prepare", None)
            launch()

    return natively


def test_buffers_are_arrays(queue):
    out, kernel = array.array("f", [0, 0]), nd.kernel(double)
    kernel(out, bytearray([1, 2]), global_size=2, queue=queue)
    assert out.tolist() == [2, 4]
    with pytest.raises(nd.CompileError, match="read-only"):
        kernel(memoryview(b"12"), out, global_size=2, queue=queue)
    ours = nd.asarray(out, queue=nd.default_queue("cpu"))
    assert (memoryview(ours) if sys.version_info >= (3, 12) else ours.__buffer__(0)).tolist() == [2, 4]


def test_bfloat16_is_computed_as_float32_and_rounded_to_even(queue):
    @nd.kernel
    def convert(narrow, wide, source, offset):
        i = nd.global_id(0)
        narrow[i] = source[i]
        wide[i] = narrow[i] * ml_dtypes.bfloat16(1.001) + offset

    bits = np.random.default_rng(0).integers(0, 2**32, 4096, np.uint32)
    bits[:1024] = bits[:1024] & 0xFFFF0000 | 0x8000
    source = np.append(bits.view(np.float32), np.array([0x7F800001, 0x7F7FFFFF], np.uint32).view(np.float32))
    narrow, wide = nd.empty(len(source), BFLOAT16, queue=queue), np.zeros_like(source)
    convert(narrow, wide, source, ml_dtypes.bfloat16(0), global_size=len(source))
    with np.errstate(all="ignore"):
        expected = source.astype(BFLOAT16).astype(np.float32)
    np.testing.assert_array_equal(narrow.numpy().astype(np.float32), expected)
    np.testing.assert_array_equal(wide, expected)


def test_bfloat16_goes_to_pytorch_and_back(torch, place, queue):
    x = torch.arange(6, dtype=torch.bfloat16, device=place, requires_grad=True)
    out = nd.zeros(3, BFLOAT16, queue=queue)
    nd.kernel(double)(out, x[::2], global_size=3)
    shared = torch.from_dlpack(out)
    assert (shared.dtype, shared.tolist(), shared.data_ptr()) == (torch.bfloat16, [0, 4, 8], out.ptr)


@pytest.mark.parametrize("language", ["python", "opencl"])
def test_tensors_reach_the_native_launcher(torch, place, device, natively, language):
    kernel = nd.kernel(double) if language == "python" else nd.Program.from_source(DOUBLE_IN_C).kernel("twice")
    keywords = {"queue": nd.default_queue(device)} if place == "cpu" else {}
    out, x = torch.zeros(64, device=place), torch.arange(64.0, device=place)
    for _ in range(3):
        kernel(out, x, global_size=8, **keywords)
    tail, counts = out[32:], sys.getrefcount(x)
    natively(lambda: kernel(tail, x, global_size=4, **keywords))
    assert out[30:37].tolist() == [0, 0, 0, 2, 4, 6, 0] and sys.getrefcount(x) == counts
    with pytest.raises(ValueError, match="resolve_neg"):
        kernel(out, torch._neg_view(x), global_size=8, **keywords)
    for other in (x[::2], x.int()):  # these need other code, or a refusal
        with pytest.raises(TypeError, match="'NoneType' object is not callable"):
            natively(lambda: kernel(out, other, global_size=4, **keywords))  # noqa: B023


def libraries(name):
    """A library's way to make zeros on the GPU, and its streams as context managers."""
    library = pytest.importorskip(name)
    if not any(device.backend == "cuda" for device in nd.devices()) or not library.cuda.is_available():
        pytest.skip("needs a GPU")
    if name == "cupy":
        return lambda n: library.zeros(n, "f4"), [library.cuda.Stream.null, library.cuda.Stream(non_blocking=True)]
    streams = [library.cuda.default_stream(), library.cuda.Stream()]
    return lambda n: library.zeros(n, device="cuda"), list(map(library.cuda.stream, streams))


@pytest.mark.parametrize("name", ["torch", "cupy"])
@pytest.mark.parametrize("way", ["on their stream", "on our queue", "in the dialect"])
def test_warm_launches_keep_the_order_of_streams(name, way, natively):
    zeros, streams = libraries(name)
    kernel, queue, n = nd.kernel(double), nd.Queue("cuda"), 1 << 24
    dialect = cuda.jit(double)
    launch = {
        "on their stream": lambda x: kernel(x, x, global_size=n),
        "on our queue": lambda x: kernel(x, x, global_size=n, queue=queue),
        "in the dialect": lambda x: dialect[n // 256, 256](x, x),
    }[way]
    for stream in streams:
        with stream:
            x = zeros(n)
            for turn in range(20):
                x += 1
                launch(x) if turn < 3 else natively(lambda: launch(x))  # noqa: B023
            assert bool((x == 2**21 - 2).all())


@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_a_fault_on_a_librarys_stream_is_raised_by_a_later_launch(name):
    zeros, _ = libraries(name)
    kernel, x = nd.kernel(double), zeros(32)
    for _ in range(3):
        kernel(x, x, global_size=32)
    with pytest.raises(nd.KernelError, match="out of range"):
        kernel(x, x, global_size=64)
        float(x[0])
        kernel(x, x, global_size=32)
    kernel(x, x, global_size=32).wait()
