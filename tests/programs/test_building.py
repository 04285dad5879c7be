import pytest

from ndrange.compat.programs.build import build
from ndrange.compat.programs.recipe import read_recipe
from ndrange.errors import CompileError

FILES = {
    "include/scale.h": "#define SCALE (FACTOR * 2)\n",
    "main.cpp": """
        #include <cuda_runtime.h>
        #include <iostream>
        #include <memory>
        #include <stdexcept>
        #include <string>
        #include <thread>
        extern "C" int length(const char *);
        void first(int *), second(int *);
        int main(int count, char **arguments) try {
            int *x, value;
            std::cin >> value;
            cudaMallocManaged(&x, 4);
            std::unique_ptr<int, decltype(&cudaFree)> owner(x, cudaFree);
            *x = value;
            std::thread([=] { first(x), second(x), cudaDeviceSynchronize(); }).join();
            std::cout << *x << ' ' << count << ' ' << arguments[1] << ' ' << length(arguments[2]) << std::endl;
            throw std::runtime_error(std::to_string(42));
        } catch (const std::exception &error) {
            return std::stoi(error.what());
        }""",
    "a b.cu": b"""\xef\xbb\xbf// caf\xe9\r
        #include "scale.h"\r
        static __device__ int own = 1;\r
        static __global__ void step(int *x) { *x = *x * SCALE + own; }\r
        void first(int *x) { step<<<1, 1>>>(x); }\r
    """,
    "second.cu": """
        static __device__ int own;
        static __global__ void step(int *x) { *x += own; }
        void second(int *x) { int v = 100; cudaMemcpyToSymbol(own, &v, 4); step<<<1, 1>>>(x); }""",
    "plain.c": "#include <string.h>\nint length(const char *new) { return strlen(new); }",
}


def test_several_languages_options_arguments_and_input(run, tmp_path):
    options = ["-O2", "-arch=sm_90", "-std=c++17", "-I", "include", "-DFACTOR=3", "-Xcompiler", "-Wall,-fPIC", "-lm"]
    words = [*options, "main.cpp", "a b.cu", "second.cu", "plain.c", "-o", "app", "--", "--help", "a b"]
    result = run(*words, files=FILES, stdin="7")
    assert (result.returncode, result.stdout) == (42, "143 3 --help 3\n"), result.stderr
    result = run(*words, files={"include/scale.h": "#define SCALE FACTOR\n"}, stdin="7")
    assert (result.stdout, result.stderr) == ("122 3 --help 3\n", "")


def test_plain_cplusplus_may_use_small_floats_and_complex_numbers(run):
    source = """
        #include <cuComplex.h>
        #include <cuda_bf16.h>
        #include <cuda_fp16.h>
        int main(int count, char **) {
            cuComplex z = cuCdivf(make_cuComplex(-10, 20), make_cuComplex(count, 2));
            float rounded = __half2float(__float2half(2048 + count)) + __bfloat162float(__float2bfloat16(256 + count));
            return rounded - 2048 - 256 + roundf(cuCabsf(z));
        }"""
    result = run("app.cpp", files={"app.cpp": source})
    assert result.returncode == 10, result.stderr


def test_device_code_links_across_files(run):
    files = {
        "a.cu": """
            __device__ int twice(int);
            extern __constant__ int factor;
            static __device__ int result;
            static __global__ void k() { result = twice(21); }
            int other();
            int main() {
                int r = 2;
                cudaMemcpyToSymbol(factor, &r, 4);
                k<<<1, 1>>>();
                cudaMemcpyFromSymbol(&r, result, 4);
                return r + other();
            }""",
        "b.cu": """
            static __device__ int result;
            __constant__ int factor;
            __device__ int twice(int x) { return factor * x; }
            static __global__ void k() { result = twice(4); }
            int other() { int r; k<<<1, 1>>>(); cudaMemcpyFromSymbol(&r, result, 4); return r; }""",
    }
    result = run("-rdc=true", *files, files=files)
    assert result.returncode == 50, result.stderr


def test_an_unchanged_program_needs_no_compiler(tmp_path, monkeypatch):
    (tmp_path / "app.cu").write_text("int main() {}")
    recipe = read_recipe([str(tmp_path / "app.cu")])
    library = build(recipe).library
    monkeypatch.delattr("subprocess.run")
    assert build(recipe).library == library


@pytest.mark.parametrize(
    ("source", "named", "advice"),
    [
        ("#include <thrust/sort.h>", "thrust/sort.h", "Thrust is not part of ndrange"),
        ("#include <cublas_v2.h>\ncublasHandle_t h;", "cublasHandle_t", "cuBLAS is not part of ndrange"),
        ("texture<float, 2> image;", "texture", "no textures"),
        ("int main() { cudaIpcCloseMemHandle(0); }", "cudaIpcCloseMemHandle", "lacks this part of the runtime API"),
        ('extern "C" int cuInit(int);\nint main() { return cuInit(0); }', "cuInit", "no driver API"),
        ("void mine(int);\nint main() { mine(1); }", "mine(int)", "app.cu:2"),
        ("void helper() {}", "main", "no `main`"),
    ],
)
def test_what_is_missing_is_named_with_what_to_do(tmp_path, source, named, advice):
    (tmp_path / "app.cu").write_text(source)
    with pytest.raises(CompileError) as caught:
        build(read_recipe([str(tmp_path / "app.cu")]))
    assert named in str(caught.value) and advice in str(caught.value)


def test_pasted_options():
    recipe = read_recipe(
        [
            *(
                "-gencode",
                "arch=compute_90,code=sm_90",
                "-D",
                "FILE=x.c",
                "-o",
                "out.c",
                "-lineinfo",
                "-x",
                "cu",
                "a.cpp",
            ),
            *("-Xcompiler=-fopenmp,-DX", "--default-stream", "per-thread", "-O3", "-lcudart", "-lz", "-Wno-unused"),
        ]
    )
    assert recipe.sources == [("a.cpp", "cuda")] and recipe.stream_per_thread
    assert recipe.options == "-gencode arch=compute_90,code=sm_90 -D FILE=x.c -lineinfo -DX"
    assert (recipe.optimization, recipe.libraries) == ("3", ["z"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["absent.cu"], "No such file"),
        (["app.cu", "100"], "give arguments after `--`"),
        (["app.cu", "-lcublas"], "cuBLAS is not part of ndrange"),
        (["app.cu", "--frobnicate"], "unknown build option '--frobnicate'"),
        (["-O2"], "no source file"),
    ],
)
def test_a_bad_command_line_gets_one_message(run, words, message):
    result = run(*words, files={"app.cu": "int main() {}"})
    assert result.returncode == 1 and message in result.stderr and "Traceback" not in result.stderr
