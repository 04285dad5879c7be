"""Runs the examples of the README and the manual. A block's language says how; `text` is for what is not code."""

import ctypes
import os
import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import ndrange as nd
from ndrange.sanitize.report import parse_suppressions

ROOT = Path(__file__).parents[1]
RUN_ELSEWHERE = {"language", "tutorial", "porting", "numba", "interop"}  # see tests/language and tests/integration


def blocks(page, language):
    return re.findall(
        rf"^```{re.escape(language)}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
HAS_CUDA = any(device.backend == "cuda" for device in nd.devices())


def block(page, language):
    (found,) = blocks(ROOT / "docs" / f"{page}.md", language)
    return found


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_no_example_is_left_out(page):
    fences = re.findall(r"^ *```(.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    own = {"ir": "ir", "adapters": "toml", "cuda": "c++", "programs": "python cuda"}.get(page.stem)
    assert set(fences[::2]) <= {"python", "python excerpt", "console", "sh", "text", own}
    for text in blocks(page, "text"):
        assert not re.search(r"^(\$ |ndrange |python |import |(\w+ = )?[\w.]+\((?!.*\.\.\.))", text, re.MULTILINE)
    sources = [path.read_text(encoding="utf-8") for path in (ROOT / "src").rglob("*.py") if "python excerpt" in fences]
    for excerpt in blocks(page, "python excerpt"):
        assert any(excerpt in source for source in sources)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python") and page.stem not in RUN_ELSEWHERE], ids=lambda p: p.stem
)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (script := tmp_path / "page.py").write_text("\n".join(blocks(page, "python")), encoding="utf-8")
    text = blocks(page, "ir")  # the module that the page on the IR interprets
    runpy.run_path(str(script), {"text": text[0]} if text else {})


SCALE = """.version 7.0
.target sm_50
.address_size 64
.visible .entry scale(.param .u64 y, .param .u64 x, .param .u32 n) { ret; }"""


@pytest.mark.skipif(not HAS_CUDA, reason="needs a CUDA device")
def test_native_handles():
    driver, queue = ctypes.CDLL("libcuda.so.1"), nd.Queue("cuda")
    x, module, function = nd.zeros(1024, np.int32, queue=queue), ctypes.c_void_p(), ctypes.c_void_p()
    kernel = nd.Program.from_source("kernel void k(global int *x, int n) { x[get_global_id(0)] = n; }").kernel("k")
    assert not driver.cuModuleLoadData(ctypes.byref(module), SCALE.encode())
    assert not driver.cuModuleGetFunction(ctypes.byref(function), module, b"scale")

    def launch(function, *words):
        *sizes, stream, (parameter,) = words
        parameters = (ctypes.c_char_p * 1)(parameter)
        assert not driver.cuLaunchKernel(ctypes.c_void_p(function), *sizes, ctypes.c_void_p(stream), parameters, None)

    names = {"nd": nd, "kernel": kernel, "x": x, "queue": queue, "module": module.value, "function": function.value}
    exec("".join(blocks(ROOT / "docs/programs.md", "python cuda")), names | {"cuLaunchKernel": launch})
    assert (x.numpy() == 10).all()


def test_adding_to_the_cuda_headers(queue):
    kernel = "__global__ void k(float *x) { x[0] = mine::__popc(x[0]), x[1] = mine::erfinvf(x[1]); }"
    x = np.float32([7, 0.5204999])
    source = f"namespace mine {{ {block('cuda', 'c++')} }} {kernel}"
    nd.Program.from_source(source, "cuda").kernel("k")(x, global_size=1, queue=queue)
    np.testing.assert_allclose(x, [3, 0.5], rtol=1e-5)


def test_suppressions():
    (text,) = (each for each in blocks(ROOT / "docs/sanitizers.md", "text") if "leak:" in each)
    assert len(parse_suppressions(text.splitlines(), "example")) == 3


# What the commands name. The two faulty kernels have the lines that the manual shows in findings.
LAUNCH = "int main() { int *x; cudaMalloc(&x, 256); %s; cudaDeviceSynchronize(); cudaFree(x); }"
FILES = {
    "app.cu": "__global__ void k(int *x) { *x = 1; }" + LAUNCH % "k<<<1, 1>>>(x)",
    "kernels.cl": "kernel void k(global int *x) { *x = 1; }",
    "kernels.cu": "__global__ void k(int *x) { *x = 1; }",
    "kernels.hip": "__global__ void k(int *x) { *x = 1; }",
    "main.cpp": 'extern "C" int util(); int main(int count, char **) { return util() * count - 96; }',
    "util.c": "int util(void) { return TILE; }",
    "script.py": "from numba import cuda",
    "double.py": block("architecture", "python"),
}
OUT_OF_BOUNDS = """#define SEGMENTS 64
__global__ void segment_sums(int *x, int end) {
    __shared__ int start[SEGMENTS];
    int t = threadIdx.x;
    start[t + 1] = end;
}""" + (LAUNCH % "segment_sums<<<1, 64>>>(x, 1)")
RACE = """const int N = 16, T = 16, base = 0;
__global__ void matmul(float *a) {
    __shared__ float left[T][T], right[T][T];
    int tx = threadIdx.x, ty = threadIdx.y, row = ty; float sum = 0;
    right[ty][tx] = 1;
    for (int tile = 0; tile < 2; tile++) {
    left[ty][tx] = a[row * N + base + tx];
    __syncthreads();
    for (int k = 0; k < T; k++) sum += left[ty][k] * right[k][tx];
    }
    a[row * N + tx] = sum;
}"""


def sessions():
    """Each command once, with the output that is shown for it."""
    found = {}
    for page in PAGES:
        for text in blocks(page, "console"):
            found |= dict.fromkeys(re.findall(r"^\$ (.*?)(?: +#.*)?\n((?:[^$].*\n)*)", text, re.MULTILINE))
        for text in blocks(page, "sh"):  # `.ci/` installs the package and runs the tests
            found |= {(part, ""): None for part in re.split(" && |\n", text) if not re.match("pip |.*pytest|$", part)}
    return list(found)


def without_numbers(text):
    return re.sub(r"\d[\d,]*", "0", text)


@pytest.mark.parametrize(("command", "output"), sessions(), ids=lambda text: text[:50].partition(":2")[0])
def test_commands(command, output, tmp_path):
    for name, text in (FILES | ({"app.cu": OUT_OF_BOUNDS} if output else {})).items():
        (tmp_path / name).write_text(text)
    for name in ("examples", "benchmarks"):
        (tmp_path / name).symlink_to(ROOT / name)
    install_plugin(tmp_path)
    program, *words = shlex.split(command if HAS_CUDA else re.sub(r"(--device |ndrange:)cuda", r"\1cpu", command))
    words += ["--match", "fill"] * ("conformance" in words)  # tests/conformance runs all of the checks
    words += ["--only", "saxpy", "--scale", "0.01", "--seconds", "0"] * ("benchmarks/compare.py" in words)
    start = {"ndrange": [sys.executable, "-m", "ndrange"], "python": [sys.executable]}[program]
    environment = os.environ | {"ONEAPI_DEVICE_SELECTOR": "", "NDRANGE_DEVICE": "cpu"}
    result = subprocess.run([*start, *words], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == (66 if output else 0), result.stderr
    assert without_numbers(output) in without_numbers(result.stderr)


def install_plugin(folder):
    ((group, points),) = tomllib.loads(block("adapters", "toml"))["project"]["entry-points"].items()
    ((name, module),) = points.items()
    (info := folder / "plugin-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: plugin\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[{group}]\n{name} = {module}\n")
    adapter = (ROOT / "tests/conformance/bare_adapter.py").read_text()
    (folder / f"{module}.py").write_text(adapter.replace('"bare"', repr(name)))


def test_the_report_of_a_race():
    kernel = nd.Program.from_source(RACE, "cuda", file="matmul.cu").kernel("matmul")
    with pytest.raises(nd.SanitizerError) as caught, nd.Context("cpu", sanitize="race") as context:
        kernel(np.ones(256, np.float32), num_groups=(1, 1), local_size=(16, 16), queue=context.default_queue())
    for part in re.split(" by work-item .*", block("races", "text").strip()):  # a packed cell names no item
        assert without_numbers(part) in without_numbers(str(caught.value))


def test_the_architecture_names_files_that_exist():
    text = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    paths = re.findall(r"`((?:\w+/)+(?:[\w*]+\.py)?)`", text)
    assert not [path for path in paths if not any(ROOT.glob(path)) and not any((ROOT / "src/ndrange").rglob(path))]
    assert len(paths) > 30


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([\w./-]+\.\w+)?(?:#([\w-]+))?\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
