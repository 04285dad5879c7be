import os
import re
import subprocess
import sys

import pytest

KERNELS = """
kernel void gather(global float *out, global const float *x, global const int *places) {
    size_t i = get_global_id(0);
    out[i] = x[places[i]] * FACTOR;
}
kernel void reverse(global int *data) {
    local int part[256];
    part[get_local_id(0)] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = part[255 - get_local_id(0)];
}
"""
SCRIPT = """\
import sys
import numpy as np
import ndrange as nd

@nd.kernel
def gather(out, x, places):
    out[nd.global_id(0)] = x[places[nd.global_id(0)]]

gather(np.zeros(64), np.ones(64), np.arange(64) + ("bad" in sys.argv), global_size=64)
print(nd.default_queue().device, sys.argv[1:])
sys.exit(len(sys.argv) - 1)
"""


@pytest.fixture
def ndrange(tmp_path):
    (tmp_path / "my kernels.cl").write_text(KERNELS)
    (tmp_path / "script.py").write_text(SCRIPT)

    def run(*words, **environment):
        command = [sys.executable, "-m", "ndrange", *words]
        environment = os.environ | environment
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=45)

    return run


def test_devices(ndrange):
    result = ndrange("devices", ONEAPI_DEVICE_SELECTOR="!cuda:*", NDRANGE_DEVICE="")
    assert re.search(r"^cpu .* default", result.stdout, re.MULTILINE)
    assert "cuda is missing: ONEAPI_DEVICE_SELECTOR leaves it out" in result.stdout


def test_compile_makes_one_ptx_module(ndrange, tmp_path):
    result = ndrange("compile", "my kernels.cl", "--target", "cuda:sm_90", "-D", "FACTOR=2", "-o", "out.ptx")
    assert result.returncode == 0, result.stderr
    ptx = (tmp_path / "out.ptx").read_text()
    assert ptx.count(".target sm_90") == 1
    assert len(set(re.findall(r"\.entry ([\w$]+)", ptx))) == 2


@pytest.mark.parametrize(("file", "line"), [("my kernels.cl", 4), ("script.py", 7)])
def test_explain_names_the_line(ndrange, file, line):
    result = ndrange("compile", file, "--explain", "-DFACTOR=2", "--kernel", "gather")
    assert re.search(rf"{file}:{line}:\d+: note: .*gather", result.stdout), result.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["compile", "my kernels.cl"], "my kernels.cl:4:29: error: use of undeclared identifier 'FACTOR'"),
        (["compile", "my kernels.cl", "--target", "z80"], "error: unknown target 'z80'"),
        (["run", "--device", "abacus", "script.py"], "error: unknown device 'abacus'"),
    ],
)
def test_failures_have_no_traceback(ndrange, words, message):
    result = ndrange(*words)
    assert result.returncode == 1
    assert result.stderr.startswith(message)


def test_run_passes_the_device_arguments_and_status(ndrange):
    result = ndrange("run", "--device", "cpu", "script.py", "--", "--flag", "two words")
    assert (result.stdout, result.returncode) == ("cpu ['--flag', 'two words']\n", 2)


def test_run_shows_a_fault_from_the_scripts_own_line(ndrange):
    result = ndrange("run", "script.py", "bad")
    assert result.returncode == 1
    assert "script.py" in result.stderr.splitlines()[1]
    assert "KernelError" in result.stderr


def test_compile_picks_groups_from_the_kernels_own_axes_and_bounds(ndrange, tmp_path):
    (tmp_path / "warps.cu").write_text("""
        __global__ void row(int *x) { x[threadIdx.x] = __shfl_xor_sync(~0u, x[threadIdx.x], 1); }
        __global__ void tile(int *x) { x[threadIdx.y] = __shfl_xor_sync(~0u, x[threadIdx.x], 1); }
        __global__ void __launch_bounds__(96) bounded(int *x) { x[threadIdx.x] = __ballot_sync(~0u, *x); }""")
    groups = re.findall(r"groups of ([\d x]+),", ndrange("compile", "warps.cu").stdout)
    assert groups == ["256 x 1 x 1", "16 x 16 x 1", "96 x 1 x 1"]
    assert "hold 96" in ndrange("compile", "warps.cu", "--kernel", "bounded", "--local-size", "128").stderr
