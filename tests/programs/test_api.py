import re
from pathlib import Path

import pytest

from ndrange.compat.programs.api.calls import Code
from ndrange.frontends.clang.cuda import CUDA_HEADERS

SOURCES = Path(__file__).parent / "sources"
HEADERS = Path(CUDA_HEADERS)
DECLARED = re.findall(r"^(?:cudaError_t |const char \*)(cuda\w+)\(", (HEADERS / "cuda_runtime_api.h").read_text(), re.M)


@pytest.mark.parametrize("part", ["errors", "memory", "streams", "graphs", "devices"])
def test_the_api_behaves_as_documented(run, device, part):
    if part == "memory" and device.backend not in ("cpu", "cuda"):
        pytest.skip("the device cannot register host memory")
    result = run(SOURCES / "api.cu", "--", part, device=device)
    assert (result.returncode, result.stdout) == (0, "PASS\n"), result.stdout + result.stderr
    assert ("assertion `x > 0` failed" in result.stderr) == (part == "errors")


@pytest.mark.parametrize("name", ["cg_solver", "route_trie"])
def test_a_program_passes_unchanged(run, device, name):
    if not (device.properties.cooperative if name == "cg_solver" else device.properties.stored_pointers):
        pytest.skip("the device cannot run such kernels")
    result = run(SOURCES / f"{name}.cu", device=device)
    assert (result.returncode, result.stdout.split()[-1:]) == (0, ["PASS"]), result.stdout + result.stderr


def test_hip_is_the_same_code_under_other_names(run, device):
    source = (SOURCES / "jacobi_graph.cu").read_text().replace("<cuda_runtime.h>", "<hip/hip_runtime.h>")
    source = "#include <hip/hip_runtime.h>\n" + re.sub(r"\bcuda(?=[A-Z])", "hip", source)
    result = run("--offload-arch=gfx942", "jacobi.cpp", files={"jacobi.cpp": source}, device=device)
    assert (result.returncode, result.stdout.split()[-1:]) == (0, ["PASS"]), result.stdout + result.stderr


def test_c_can_link_every_declared_function(run):
    table = ", ".join(f"(void *){name}" for name in DECLARED)
    source = f"#include <cuda_runtime.h>\nvoid *volatile all[] = {{{table}}};\nint main(int n) {{ return !all[n]; }}"
    result = run("all.c", files={"all.c": source})
    assert len(DECLARED) > 100 and result.returncode == 0, result.stderr


def test_every_function_has_a_hip_name_and_is_documented():
    renamed = set(re.findall(r"#define \w+ (\w+)", (HEADERS / "hip/hip_runtime_api.h").read_text()))
    assert {name for name in DECLARED if not re.search("_v2|cudaThread", name)} <= renamed
    page = (Path(__file__).parents[2] / "docs/whole-programs.md").read_text()
    assert {name.removeprefix("cuda").removesuffix("_v2") for name in DECLARED} <= set(re.findall(r"\w+", page))


def test_the_error_codes_are_the_headers():
    numbers = dict(re.findall(r"cudaError(\w+), (\d+)", (HEADERS / "ndrange/api_tables.h").read_text()))
    assert {code.name: str(code.value) for code in Code}.items() <= numbers.items()
