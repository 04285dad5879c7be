import ctypes

import numpy as np
import pytest

import ndrange as nd

SOURCE = """
global int calls = 0;
kernel void add(global int *x, int n) { x[get_global_id(0)] += n + get_local_id(0); }
kernel void count(global int *x) { *x = ++calls; }
"""
# x[thread] = first + pair.y, where `first` is a byte and `pair` two `int`.
PTX = b"""
.version 7.0
.target sm_50
.address_size 64
.visible .entry fill(.param .u8 first, .param .align 4 .b8 pair[8], .param .u64 x) {
    .reg .u32 %r<4>;
    .reg .u64 %a<2>;
    ld.param.u8 %r0, [first];
    ld.param.u32 %r1, [pair+4];
    ld.param.u64 %a0, [x];
    mov.u32 %r2, %tid.x;
    add.u32 %r3, %r0, %r1;
    mad.wide.u32 %a1, %r2, 4, %a0;
    st.u32 [%a1], %r3;
    ret;
}
"""
PARAMETERS = ["uint8", np.dtype("i4,i4"), "int32*"]

needs_cuda = pytest.mark.skipif(not any(each.backend == "cuda" for each in nd.devices()), reason="needs a CUDA device")


@pytest.fixture
def program():
    return nd.Program.from_source(SOURCE, options="-cl-std=CL2.0")


@pytest.fixture
def cuda():
    """Calls the driver as another library would, in the device's primary context."""
    library = ctypes.CDLL("libcuda.so.1")

    def call(name, *arguments):
        assert library[name](*arguments) == 0

    call("cuCtxSetCurrent", ctypes.c_void_p(nd.Context("cuda").native_handle))
    return call


@pytest.mark.parametrize("owned", [False, True])
def test_our_own_handles_come_back(program, queue, owned):
    x, handle = np.zeros(1, np.int32), program.native_handle_on(queue.device)
    program.kernel("count")(x, global_size=1, queue=queue)
    with nd.Program.from_native(handle, queue.device, owned=owned) as twin:
        assert twin.native_handle_on(queue.device) == handle
        twin.kernel("count")(x, global_size=1, queue=queue)
    kernel = program.kernel("count")
    with nd.Kernel.from_native(kernel.native_handle_on(queue.device), owned=owned) as twin:
        twin(x, global_size=1, queue=queue)
    kernel(x, global_size=1, queue=queue)
    assert x[0] == 4
    assert nd.Program.from_native(handle, queue.device).kernel_names == ("add", "count")


def test_the_cpu_knows_no_other_handles():
    with pytest.raises(ValueError, match="not the handle of an open program"):
        nd.Program.from_native(8, "cpu")
    with pytest.raises(ValueError, match="not the handle of an open kernel"):
        nd.Kernel.from_native(8, "cpu", parameters=[])
    with pytest.raises(TypeError, match="a native handle is an integer"):
        nd.Program.from_native("8")


@needs_cuda
def test_others_can_launch_our_kernels(program, cuda):
    queue, function = nd.Queue("cuda"), ctypes.c_void_p()
    for name in program.kernel_names:
        cuda(
            "cuModuleGetFunction",
            ctypes.byref(function),
            ctypes.c_void_p(program.native_handle_on("cuda")),
            f"nd_{name}".encode(),
        )
    x = nd.zeros(8, np.int32, queue=queue)
    launch = program.kernel("add").native_launch(x, 10, global_size=8, local_size=4)
    sizes, stream = (*launch.grid, *launch.group, launch.local_memory), ctypes.c_void_p(queue.native_handle)
    block = ctypes.create_string_buffer(launch.block)
    parameters = (ctypes.c_void_p * 1)(ctypes.addressof(block))
    cuda("cuLaunchKernel", ctypes.c_void_p(launch.function), *sizes, stream, parameters, None)
    assert x.numpy().tolist() == [10, 11, 12, 13] * 2


@needs_cuda
@pytest.mark.parametrize("owned", [False, True])
def test_we_can_launch_the_kernels_of_others(cuda, owned):
    queue, module, x = nd.Queue("cuda"), ctypes.c_void_p(), np.zeros(4, np.int32)
    cuda("cuModuleLoadData", ctypes.byref(module), PTX)
    with nd.Program.from_native(module.value, "cuda", owned=owned) as program:
        kernel = program.kernel("fill", PARAMETERS)
        borrowed = nd.Kernel.from_native(kernel.native_handle_on("cuda"), "cuda", parameters=PARAMETERS)
        for number, each in enumerate([kernel, borrowed] * 3):
            each(number, (0, 100), x, num_groups=1, local_size=4, queue=queue)
            assert x.tolist() == [100 + number] * 4
        with pytest.raises(ValueError, match=r"parameters have \[1, 8, 8\] bytes"):
            program.kernel("fill", ["int32*"])
        with pytest.raises(ValueError, match="no kernel 'empty'"):
            program.kernel("empty", [])
        with pytest.raises(ValueError, match="cannot run on cpu"):
            kernel(1, (0, 0), x, global_size=4, queue=nd.Queue("cpu"))
        with pytest.raises(nd.UnsupportedError, match="has no IR"):
            program.binary()
    with pytest.raises(ValueError, match="is closed"):
        kernel(1, (0, 0), x, global_size=4, queue=queue)
    if not owned:
        cuda("cuModuleUnload", module)
