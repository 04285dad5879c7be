"""Finding kernels and variables by name, passing arguments, and the C++ inside kernels."""

import numpy as np
import pytest

import ndrange as nd

ONE = {"num_groups": 1, "local_size": 1}
NAMES = """
extern "C" __global__ void plain(int *out) { *out = 1; }
static __global__ void hidden(int *out) { *out = 2; }
namespace outer { namespace inner { __global__ void deep(int *out) { *out = 3; } } }
namespace { __global__ void nameless(int *out) { *out = 4; } }
__global__ void twice(int *out) { *out = 5; }
__global__ void twice(int *out, float x) { *out = x; }
namespace a { __global__ void same(int *out) { *out = 6; } }
namespace b { __global__ void same(int *out) { *out = 7; } }
template <class T, unsigned N> __global__ void sized(int *out) { *out = sizeof(T) * N; }
template __global__ void sized<short, 4>(int *);
"""


def cuda(source, **keywords):
    return nd.Program.from_source(source, language="cuda", **keywords)


def test_kernels_have_their_source_names():
    assert set(cuda(NAMES).kernel_names) == {
        "plain", "hidden", "outer::inner::deep", "nameless", "twice(int*)", "twice(int*, float)", "a::same", "b::same",
        "sized<short, 4U>",
    }  # fmt: skip


def test_a_kernel_is_found_by_enough_of_its_name(queue):
    program, out = cuda(NAMES), np.zeros(1, np.int32)
    expected = {
        "plain": 1, "hidden": 2, "deep": 3, "inner::deep": 3, "nameless": 4, "twice(int *)": 5, "_Z5twicePi": 5,
        "b::same": 7, "sized": 8, "sized<short,4>": 8, "sized<double, (1 << 4) + 1>": 136,
    }  # fmt: skip
    for name, value in expected.items():
        program.kernel(name)(out, queue=queue, **ONE)
        assert out[0] == value, name


def test_names_that_do_not_pick_one_kernel():
    program = cuda(NAMES)
    with pytest.raises(ValueError, match=r"'twice' is ambiguous; give one of 'twice\(int\*\)', 'twice\(int\*, float"):
        program.kernel("twice")
    with pytest.raises(ValueError, match="ambiguous; give one of 'a::same', 'b::same'"):
        program.kernel("same")
    with pytest.raises(ValueError, match=r"no kernel 'absent'.*name a template with its arguments"):
        program.kernel("absent")
    with pytest.raises(nd.CompileError, match="undeclared identifier 'quad'"):
        program.kernel("sized<quad, 2>")
    with pytest.raises(nd.CompileError, match="is not a template's name followed by its arguments"):
        program.kernel("sized<int, 1>; __global__ void more() {} auto p = &sized<int, 2>")
    with pytest.raises(TypeError, match="must be a string"):
        program.kernel(3)


def test_a_template_is_instantiated_once(monkeypatch):
    program = cuda(NAMES)
    first = program.kernel("sized<int, 2>")
    monkeypatch.setattr("subprocess.run", None)
    assert program.kernel("sized<int, 2>").name == cuda(NAMES).kernel("sized<int, 2>").name == first.name


VARIABLES = """
struct Pair { short tag; double weight; };
__device__ int count = 5;
static __constant__ float table[2][3];
namespace config { __managed__ Pair pair = {1, 2.5}; }
__device__ float4 rows[2];
__device__ int *pointer = &count;
static __device__ long only_in_templates;
__constant__ const int fixed[2] = {1, 2};
__global__ void use(double *out) { out[0] = table[1][2] + config::pair.weight + rows[1].z + fixed[1]; ++*pointer; }
template <int N> __global__ void bump(int *out) {
    static int calls = 10 * N;
    *out = calls++;
    count += N, only_in_templates -= N;
}
template <int N> __global__ void greedy(char *out) { static char big[N]; *out = big[*out]++; }
"""


def test_variables_are_arrays(queue):
    program, out = cuda(VARIABLES), np.zeros(1)
    count, table, pair, rows = (program.variable(name, queue=queue) for name in ("count", "table", "pair", "rows"))
    assert [(x.shape, x.dtype) for x in (count, table, rows)] == [((), "i4"), ((2, 3), "f4"), ((2, 4), "f4")]
    assert pair.numpy().item() == (1, 2.5)
    table[...] = np.arange(6).reshape(2, 3)
    rows[1, 2] = 100
    program.kernel("use")(out, queue=queue, **ONE)
    assert (out[0], count.numpy()) == (109.5, 6)
    count.free()
    assert program.variable("count", queue=queue).numpy() == 6
    assert cuda(VARIABLES).variable("count", queue=queue).numpy() == 5
    with pytest.raises(ValueError, match=r"no variable 'fixed'.*apart from `const` ones, it has .*config::pair"):
        program.variable("fixed", queue=queue)


def test_instances_share_the_programs_variables(queue):
    program, out, seen = cuda(VARIABLES), np.zeros(1, np.int32), []
    program.variable("count", queue=queue)[...] = 100
    for name in ("bump<1>", "bump<2>", "bump<1>", "bump<1 + 1>"):
        program.kernel(name)(out, queue=queue, **ONE)
        seen.append(out[0])
    assert seen == [10, 20, 11, 21]
    assert [program.variable(name, queue=queue).numpy() for name in ("count", "only_in_templates")] == [106, -6]
    with pytest.raises(nd.UnsupportedError, match="ask for the kernel before launching any"):
        program.kernel("greedy<1000000>")
    cuda(VARIABLES).kernel("greedy<1000000>")(np.ones(1, np.int8), queue=queue, **ONE)


def test_opencl_variables_are_arrays_too(queue):
    source = "global int2 cells[3] = {(int2)(1, 2)}; kernel void k() { cells[2] = cells[0] + cells[1]; }"
    program = nd.Program.from_source(source, options="-cl-std=CL2.0")
    cells = program.variable("cells", queue=queue)
    cells[1] = [10, 20]
    program.kernel("k")(global_size=1, queue=queue)
    assert cells.numpy().tolist() == [[1, 2], [10, 20], [11, 22]]


def test_a_binary_keeps_names_and_variables(queue):
    program = nd.Program.from_binary(cuda(VARIABLES + "__global__ void k() { count += clock() >= 0; }").binary())
    program.kernel("k")(queue=queue, **ONE)
    assert program.variable("count", queue=queue).numpy() == 6


ARGUMENTS = """
#include <cuda_bf16.h>
enum class Mode : short { off, on };
struct Box { bool flag; float3 corner; Mode mode; __device__ float sum() const { return corner.x + corner.z + flag; } };
__global__ void __launch_bounds__(64, 2)
k(double *out, const float4 *__restrict__ v, const half2 *h, const __nv_bfloat16 *b,
  Box box, int2 at, half scale, bool on) {
    out[0] = v[1].y, out[1] = h[1].y, out[2] = *b, out[3] = box.sum() + int(box.mode), out[4] = at.y, out[5] = scale;
    out[6] = on;
}
"""


def test_arguments_follow_the_signature(queue):
    kernel, out = cuda(ARGUMENTS).kernel("k"), np.zeros(7)
    vectors, halves = np.arange(8, dtype=np.float32), np.arange(4, dtype=np.float16)
    good = [out, vectors, halves, np.uint16([0x4020]), (True, (1, 2, 4), 1), (8, 9), 0.5, True]
    for good[1] in (vectors, vectors.view([(axis, "f4") for axis in "xyzw"])):
        kernel(*good, queue=queue, **ONE)
        assert out.tolist() == [5, 3, 2.5, 7, 9, 0.5, 1]
    for position, bad in ((1, np.zeros(8)), (2, vectors), (3, halves), (4, (1, 2)), (5, (1.5, 2)), (6, 1e6)):
        with pytest.raises((TypeError, ValueError), match=r"k\(\), argument"):
            kernel(*good[:position], bad, *good[position + 1 :], queue=queue, **ONE)
    with pytest.raises(ValueError, match="64"):
        kernel(*good, num_groups=1, local_size=128, queue=queue)


def test_positions(run):
    out = np.zeros((2, 1, 3, 2, 3, 4, 12), np.uint32)
    source = """__global__ void k(uint3 *out) {
        dim3 size = blockDim;
        int block = blockIdx.z * gridDim.x + blockIdx.x;
        out += 4 * ((block * size.z + threadIdx.z) * 12 + threadIdx.y * 4 + threadIdx.x);
        out[0] = threadIdx, out[1] = blockIdx, out[2] = size, out[3] = gridDim;
    }"""
    run(source, out, blocks=(3, 1, 2), threads=(4, 3, 2))
    for index in np.ndindex(out.shape[:-1]):
        assert out[index].tolist() == [*index[::-1], 4, 3, 2, 3, 1, 2]


def test_static_and_dynamic_shared_memory(run):
    source = """
    template <class T> __device__ T *shared() { extern __shared__ unsigned char bytes[]; return (T *)bytes; }
    __global__ void k(double *x) {
        __shared__ double first;
        extern __shared__ double tile[];
        x += blockIdx.x * blockDim.x;
        shared<double>()[threadIdx.x] = x[threadIdx.x];
        if (threadIdx.x == 0) first = x[0];
        __syncthreads();
        x[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x] - first + __isShared(tile) + __isGlobal(&first);
    }"""
    x = np.arange(150.0) ** 2
    expected = x.reshape(3, 50)[:, ::-1] - x[::50, None] + 1
    run(source, x, blocks=3, threads=50, local_memory=400)
    np.testing.assert_array_equal(x, expected.ravel())


def test_lambdas_and_constexpr_standard_library(check):
    prelude = """#include <algorithm>
    #include <array>
    #include <cmath>
    #include <cuda/std/limits>
    template <class F> __device__ auto twice(F f, float x) { return f(f(x)); }"""
    x = np.arange(16, dtype=np.float32)
    expected = {
        "twice([=](auto y) { return y * x + 1; }, 2)": (2 * x + 1) * x + 1,
        "std::min(std::array<float, 2>{x, 3}[i % 2], 9.f)": np.minimum(np.where(x % 2, 3, x), 9),
        "std::sqrt(x) + std::abs(-x) + std::isnan(x)": np.sqrt(x) + x,
        "cuda::std::numeric_limits<short>::max() - x": 32767 - x,
    }
    check(expected, prelude=prelude, x=x)


def test_objects_with_virtual_functions_outlive_their_kernel(queue):
    source = """
    struct Shape { __device__ virtual ~Shape() {} __device__ virtual int area() const = 0; };
    struct Square : Shape {
        int side;
        __device__ Square(int s) : side(s) {}
        __device__ int area() const override { return side * side; }
    };
    struct Line : Shape { __device__ int area() const override { return -1; } };
    __device__ Shape *shapes[64];
    __global__ void make() { int i = threadIdx.x; shapes[i] = i % 3 ? (Shape *)new Square(i) : new Line; }
    template <class T> __global__ void measure(T *out) {
        out[threadIdx.x] = shapes[threadIdx.x]->area();
        delete shapes[threadIdx.x];
    }
    """
    program, out, i = cuda(source), np.zeros(64, np.int32), np.arange(64)
    program.kernel("make")(num_groups=1, local_size=64, queue=queue)
    program.kernel("measure<int>")(out, num_groups=1, local_size=64, queue=queue)
    np.testing.assert_array_equal(out, np.where(i % 3, i * i, -1))


def test_the_heap_reuses_blocks_and_runs_out(run):
    source = """__global__ void k(int *out) {
        int i = blockIdx.x * blockDim.x + threadIdx.x, good = !malloc(1 << 16) && !malloc(-1);
        for (int round = 0; round < 50; round++) {
            int count = (i + round) % 9 + 1;
            volatile int *block = new int[count];
            for (int j = 0; j < count; j++) block[j] = i;
            for (int j = 0; j < count; j++) good &= block[j] == i && size_t(block) % 16 == 0;
            delete[] block;
        }
        free(nullptr);
        out[i] = good;
    }"""
    out = np.zeros(128, np.int32)
    run(source, out, blocks=4, threads=32, options="-DNDRANGE_HEAP_BYTES=65536")
    assert out.all()


def test_printf(run, capsys):
    source = r"""__device__ void say(const char *word) { printf("%s!\n", word); }
    __global__ void k() { printf("%d %5.2f %llu %c %s\n", -3, 1.5f, ~0ull, 'x', __func__); say("done"); }"""
    run(source)
    assert capsys.readouterr().out == "-3  1.50 18446744073709551615 x k\ndone!\n"


@pytest.mark.parametrize("include", ["", "#include <cassert>"])
def test_assert(run, include):
    source = f"""{include}
    constexpr int half(int n) {{ assert(n % 2 == 0); return n / 2; }}
    __global__ void k(int *x) {{
        assert(x[threadIdx.x] < half(4) && "too big");
    }}"""
    with pytest.raises(nd.KernelError, match=r'assertion `x\[threadIdx.x\] < half\(4\) && "too big"` failed') as raised:
        run(source, np.int32([0, 1, 2]), threads=3)
    assert (raised.value.line, raised.value.work_item[0]) == (4, 2)
    run(source, np.int32([0, 1, 2]), threads=3, options="-DNDEBUG")


def test_clocks_advance(run):
    source = """__global__ void k(long long *out) {
        long long start = clock64();
        while (clock64() - start < 20000) __nanosleep(10);
        out[threadIdx.x] = clock64() - start;
    }"""
    out = np.zeros(40, np.int64)
    run(source, out, threads=40)
    assert (out >= 20000).all()
