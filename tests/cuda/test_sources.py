"""Files as people have them, build options, HIP, and what is refused."""

import shutil
import string
import subprocess

import numpy as np
import pytest
from typer.testing import CliRunner

import ndrange as nd
from ndrange.cli import app
from ndrange.compiler.artifacts import Facts
from ndrange.compiler.build import compile_kernel
from ndrange.compiler.targets import parse_target
from ndrange.frontends import clang

WHOLE_PROGRAM = """\ufeff// caf\xe9\r
#include <iostream>
#include <vector>
template <class T> __global__ void scale(T *x, T by) { x[threadIdx.x] *= by; }
int main() {
    std::vector<float> host(4, sqrt(2.f));
    float *x;
    if (cudaMalloc(&x, 16) != cudaSuccess) throw std::runtime_error(cudaGetErrorString(cudaGetLastError()));
    dim3 blockDim(4);
    scale<<<1, blockDim>>>(x, 2.f);
    std::cout << max(1, 2u) << std::endl;
}
"""


def test_a_whole_program_loads(queue, tmp_path):
    path, x = tmp_path / "an app.cu", np.ones(4, np.float32)
    path.write_bytes(WHOLE_PROGRAM.encode().replace(b"\xc3\xa9", b"\xe9"))
    program = nd.Program.from_file(path)
    assert (program.kernel_names, program.log) == (("scale<float>",), "")
    program.kernel("scale")(x, 3, num_groups=1, local_size=4, queue=queue)
    assert (x == 3).all()


@pytest.mark.parametrize("language", ["cuda", "hip"])
def test_device_code_alone_reads_no_standard_header(language):
    source = "#include <cuda_fp16.h>\n#if defined _LIBCPP_VERSION || defined __GLIBC__\n#error\n#endif"
    assert clang.translate(source, language=language).log == ""


def test_programs_may_define_what_cuda_lacks(check):
    prelude = """
    __device__ long long atomicAdd(long long *p, long long x) { return 7; }
    __device__ float atomicMax(float *p, float x) { return 8; }
    __device__ float3 operator+(float3 a, float3 b) { return b; }
    __device__ float2 fminf(float2 a, float2 b) { return a; }
    typedef long long int64_t;"""
    x = np.zeros(1, np.int64)
    check({"atomicAdd(p0, x) + atomicMax((float *)p0, 1) + (float3{} + float3{1}).x": x + 16}, prelude=prelude, x=x)


def test_short_macros_do_not_disturb_our_headers(check):
    headers = ("mma.h", "cuComplex.h", "cuda/pipeline", "cooperative_groups/reduce.h", "hip/device_functions.h")
    options = " ".join(f"-D{name}=2" for name in (*string.ascii_uppercase, "Size", "Type", "Result"))
    check({"N": np.int32([2])}, prelude="".join(f"#include <{name}>\n" for name in headers), options=options)


def test_complex_numbers_and_volatile_halves(check):
    prelude = "#include <cuComplex.h>\n#include <cuda_fp16.h>\n#define Z(x, y) make_cuDoubleComplex(x, y)"
    x = np.arange(1.0, 17)
    expected = {
        "cuCimag(cuCdiv(cuCmul(Z(x, 1), Z(2, 3)), Z(1e200, -1e200)))": ((x + 1j) * (2 + 3j) / (1e200 - 1e200j)).imag,
        "cuCabs(Z(x, 2)) + fma(x, 2.f, 1)": abs(x + 2j) + 2 * x + 1,
        "({ volatile half a, b; half c; a = x; c = a; b = c + c; (float)b; })": 2 * x,
    }
    check(expected, prelude=prelude, ulps=8, x=x)


def test_the_command_line_instantiates_templates(tmp_path):
    (tmp_path / "k.cu").write_text("namespace ns { template <int N> __global__ void k(int *x) { *x = N; } }")
    result = CliRunner().invoke(
        app, ["compile", str(tmp_path / "k.cu"), "--kernel", "ns::k<4321>", "--target", "cuda:sm_90"]
    )
    assert (result.exit_code, "4321;" in result.output) == (0, True)


def test_hip(queue, tmp_path):
    source = """#include <hip/hip_runtime.h>
    #include <hip/hip_fp16.h>
    __global__ void k(float4 *x, uint64_t *votes) {
        HIP_DYNAMIC_SHARED(float, largest)
        int i = hipBlockIdx_x * hipBlockDim_x + hipThreadIdx_x;
        *largest = 0;
        __syncthreads();
        atomicMax(largest, x[i].x);
        __syncthreads();
        float4 v = 2 * x[i] - make_float4(1, 2, 3, __shfl_down(x[i].x, 1));
        v += *largest;
        x[i] = v == v ? -v : v;
        votes[i] = __ballot(i % 2) & __ballot_sync(~0ull, i < 8);
    }
    int main() {
        hipStream_t stream;
        hipDeviceProp_t properties;
        hipLaunchKernelGGL(k, 1, 32, 4, stream, nullptr, nullptr);
        return hipDeviceSynchronize() != hipSuccess;
    }"""
    (tmp_path / "k.hip").write_text(source)
    x, votes = np.arange(128, dtype=np.float32).reshape(32, 4), np.zeros(32, np.uint64)
    expected = -(2 * x - [[1, 2, 3, min(4 * i + 4, 124)] for i in range(32)] + 124)
    kernel = nd.Program.from_file(tmp_path / "k.hip").kernel("k")
    kernel(x, votes, num_groups=1, local_size=32, local_memory=4, queue=queue)
    np.testing.assert_array_equal(x, expected)
    assert (votes == 0b10101010).all()


def test_options_that_people_paste(run, tmp_path):
    (tmp_path / "first.h").write_text("#define FIRST 3")
    options = f"""-O3 --std c++20 -arch=sm_86 --use_fast_math -lineinfo --expt-relaxed-constexpr -Xptxas -v,-O3
        -Xcompiler=-fPIC --maxrregcount 64 --define-macro=A=1 -D B=2 --pre-include {tmp_path}/first.h -I {tmp_path}"""
    out = np.zeros(3, np.int32)
    source = "__global__ void k(int *out) { out[0] = __CUDA_ARCH__, out[1] = __cplusplus, out[2] = A + B + FIRST; }"
    run(source, out, options=options)
    assert out.tolist() == [860, 202002, 6]
    run(source, out, options="-gencode arch=compute_75,code=sm_75 -DA=0 -DB -DFIRST")
    assert out.tolist() == [750, 201703, 2]


def test_a_new_header_in_an_earlier_folder_is_seen(check, tmp_path):
    options = f"--include-path={tmp_path}/first --include-path {tmp_path}/second"
    for value, folder in enumerate(("second", "first")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "value.h").write_text(f"#define VALUE {value}")
        check({"VALUE": np.int32([value])}, prelude="#include <value.h>", options=options)


def test_fusing_can_be_turned_off(check):
    x = np.float32([1 + 2**-12])
    check({"x * x - 1": x * x - 1}, options="--fmad=false", x=x)
    check({"__fmul_rn(x, x) - 1": x * x - 1, "__fadd_rn(x * x, -1)": x * x - 1}, x=x)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--cubin", "unknown build option '--cubin'"),
        ("-arch=gfx90a", "unknown architecture 'gfx90a'"),
        ("-arch", "-arch needs a value"),
        ("-std=c++03", r"unknown build option '-std=c\+\+03'"),
        ("-Xclang -load", "unknown build option '-Xclang'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(nd.CompileError, match=message):
        nd.Program.from_source("", language="cuda", options=options)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("__global__ void k() { missing(); }", "undeclared identifier 'missing'"),
        ("int host(); __global__ void k() { host(); }", "host"),
        ("__global__ void k() { throw 1; }", "cannot use 'throw'"),
        ("#include <thrust/sort.h>", "'thrust/sort.h' file not found"),
        ("__global__ void c() {} __global__ void k() { c<<<1, 1>>>(); }", "launch|__global__ function"),
    ],
)
def test_errors_have_the_users_line(line, message):
    with pytest.raises(nd.CompileError, match=message) as raised:
        nd.Program.from_source(f"\n\n{line}", language="cuda")
    assert raised.value.file.startswith("<source-") and raised.value.line == 3


def test_an_error_inside_our_headers_has_the_users_line():
    source = "#include <cooperative_groups.h>\nusing namespace cooperative_groups;\n"
    with pytest.raises(nd.CompileError, match="power of two") as raised:
        nd.Program.from_source(
            source + "__global__ void k() { tiled_partition<24>(this_thread_block()); }", language="cuda"
        )
    assert raised.value.file.startswith("<source-") and raised.value.line == 3


ORDINARY = """
#include <cooperative_groups/reduce.h>
#include <cuda/atomic>
#include <cuda_bf16.h>
namespace cg = cooperative_groups;
__global__ void strided(float *y, const float *x, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        y[i] += __expf(__ldg(x + i));
}
__global__ void wide(half *y, const __nv_bfloat16 *x, size_t n) {
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    assert(n % 2 == 0);
    if (i < n) y[i] = __hfma(y[i], y[i], __float2half(x[i] * x[i]));
}
__global__ void summed(int *total, const int *x) {
    __shared__ int part[128];
    cg::thread_block block = cg::this_thread_block();
    part[block.thread_rank()] = x[cg::this_grid().thread_rank()];
    for (unsigned step = block.size() / 2; step >= 32; step /= 2) {
        cg::sync(block);
        assert(part[threadIdx.x] >= 0);
        if (threadIdx.x < step) part[threadIdx.x] += part[threadIdx.x + step];
    }
    auto warp = cg::tiled_partition<32>(block);
    int sum = cg::reduce(warp, part[threadIdx.x], cg::plus<int>());
    if (threadIdx.x == 0) cuda::atomic_ref<int, cuda::thread_scope_device>(*total).fetch_add(sum);
}
"""


@pytest.mark.parametrize("name", ["strided", "wide", "summed"])
def test_ordinary_kernels_are_vectorized_without_gathers(name):
    unit = nd.Program.from_source(ORDINARY, language="cuda").unit
    notes = [note.message for note in unit.compile(name, parse_target("cpu"), Facts(1, (128, 1, 1))).notes]
    assert "run at once" in notes[0]
    assert not [note for note in notes if "only where" not in note and ("gather" in note or "scatter" in note)]


def test_shuffles_by_constants_are_permutations(monkeypatch):
    source = """__global__ void k(float *x) {
        float v = x[threadIdx.x];
        x[threadIdx.x] = __shfl_down_sync(~0u, v, 4) + __shfl_up_sync(~0u, v, 1, 8) + __shfl_xor_sync(~0u, v, 2, 16);
    }"""
    monkeypatch.setattr("ndrange.backends.simd.gang.Gang.spill", None)
    compiled = compile_kernel(
        clang.translate(source, language="cuda").module, "k", parse_target("cpu"), Facts(1, (64, 1, 1))
    )
    assert "run at once" in compiled.notes[0].message


def test_loops_over_private_arrays_leave_no_memory(run):
    source = """struct Cell { float value; __device__ Cell() : value(2) {} };
    __global__ void k(float *x) {
        Cell cells[4];
        float partly[6] = {x[0], x[1]}, sum = 0;
        for (float &each : partly) each += 1;
        for (float *p = partly + 5; p > partly; p -= 2) sum += *p;
        for (Cell cell : cells) sum *= cell.value;
        *x = sum;
    }"""
    x = np.float32([3, 4])
    run(source, x)
    assert x[0] == 7 * 16
    assert (
        nd.Program.from_source(source, language="cuda").unit.compile("k", parse_target("cpu"), Facts()).private_bytes
        == 0
    )


def test_ptx_has_the_hardwares_instructions(tmp_path):
    source = """#include <mma.h>
    using namespace nvcuda::wmma;
    __global__ void k(half *x, float *y, int *z) {
        fragment<matrix_a, 16, 16, 16, half, row_major> a;
        fragment<matrix_b, 16, 16, 16, half, row_major> b;
        fragment<accumulator, 16, 16, 16, float> c;
        load_matrix_sync(a, x, 16), load_matrix_sync(b, x, 16), fill_fragment(c, __fadd_rd(y[0], y[1]));
        mma_sync(c, a, b, c);
        store_matrix_sync(y, c, 16, mem_row_major);
        *z = __dp4a(z[0], z[1], z[2]) + __match_any_sync(~0u, z[threadIdx.x]) + __byte_perm(z[0], z[1], z[2]);
    }"""
    unit = nd.Program.from_source(source, language="cuda").unit
    ptx = unit.compile("k", parse_target("cuda:sm_90"), Facts(1, (32, 1, 1))).code.decode()
    assert all(name in ptx for name in ("mma.sync", "add.rm.f32", "dp4a.s32.s32", "match.any", "prmt"))
    assert "shfl" not in ptx
    assert ".local" not in ptx
    if shutil.which("ptxas"):
        (tmp_path / "k.ptx").write_text(ptx)
        subprocess.run(["ptxas", "-arch=sm_90", "k.ptx"], cwd=tmp_path, check=True)
