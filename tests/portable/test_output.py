"""What `ndrange compile` writes for `spirv` and `opencl-c`, held against other people's compilers."""

import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from differential.c_generator import generate

import ndrange as nd
from ndrange.analysis.loops import Loops
from ndrange.compiler.artifacts import Facts, Target
from ndrange.compiler.pipeline import prepare
from ndrange.compiler.targets import parse_target
from ndrange.frontends.clang.driver import ZIG
from ndrange.ir.graph import Graph
from ndrange.ir.interpreter import interpret
from ndrange.ir.verify import verify
from ndrange.passes.make_reducible import make_reducible
from ndrange.runtime.geometry import pad

WORKLOADS = Path(__file__).parents[2] / "benchmarks" / "workloads" / "kernels.cl"
AWKWARD = """
constant short table[5] = {1, 2, 3, 5, 8};
typedef struct __attribute__((packed)) { char tag; double value; } Packed;
kernel void awkward(global Packed *packed, global half *halves, global atomic_long *total, local float *scratch) {
    int i = get_global_id(0);
    Packed mine[40];
    mine[i % 40] = packed[i];
    scratch[get_local_id(0)] = vload_half(i, halves) + table[i % 5];
    if (i > 70) return;
    barrier(CLK_LOCAL_MEM_FENCE);
    vstore_half(sub_group_reduce_add(scratch[0]) / sqrt(mine[i % 7].value), i, halves);
    atomic_fetch_min(total, (long)scratch[1] / i);
    printf("%d\\n", i);
}"""
INTEL_GPU = Target("spirv", "gpu", features="fma,fp16,fp64,generic,lanes_32,program_variables")
TARGETS = [parse_target("spirv"), INTEL_GPU, Target("spirv", "cpu", features="fp64,generic,lanes_32,no_wrap")]


def modules(target, seeds):
    cases = [(AWKWARD, "awkward", (64, 1, 1))]
    cases += [(case.source, "generated", pad(case.local_size)) for case in map(generate, seeds)]
    for source, name, local_size in cases:
        unit = nd.Program.from_source(source, options="-cl-std=CL3.0 -w").unit
        yield unit.compile(name, target, Facts(3, local_size)).code


def run(*words, **keywords):
    if not shutil.which(words[0]):
        pytest.skip(f"needs {words[0]}")
    result = subprocess.run(words, capture_output=True, **keywords)
    assert result.returncode == 0, (result.stdout + result.stderr).decode()
    return result.stdout


def compiled_workloads(target):
    return run(sys.executable, "-m", "ndrange", "compile", str(WORKLOADS), "--target", target)


@pytest.mark.parametrize("target", TARGETS, ids=["any", "gpu", "cpu"])
def test_spirv_is_valid(target):
    for code in modules(target, range(3)):
        run("spirv-val", "-", input=code)


@pytest.mark.parametrize("seed", range(20))
def test_any_graph_becomes_reducible_and_means_the_same(seed):
    rng, size = random.Random(seed), 7
    steps = "".join(
        f"b{n}: x = x * 3 + {n}; if (++count > 40) goto end; if (x >> 3 & 1) goto b{rng.randrange(size)};"
        for n in range(size)
    )
    source = f"kernel void k(global uint *out) {{ uint x = get_global_id(0), count = 0; if (x & 1) goto b3; {steps}"
    module = prepare(nd.Program.from_source(source + " end: out[get_global_id(0)] = x; }").unit.module, ["k"])
    before, after = np.zeros((2, 6), np.uint32)
    interpret(module, "k", [before], global_size=(6, 1, 1), local_size=(1, 1, 1))
    make_reducible(module.functions["k"])
    verify(module)
    interpret(module, "k", [after], global_size=(6, 1, 1), local_size=(1, 1, 1))
    assert Loops(Graph(module.functions["k"])).reducible and before.tolist() == after.tolist()


def test_spirv_for_any_driver_keeps_to_opencl_s_rules():
    run("spirv-val", "--target-env", "opencl2.0", "-", input=compiled_workloads("spirv"))


def test_intel_s_gpu_compiler_takes_it(tmp_path):
    for code in modules(INTEL_GPU, range(2)):
        (tmp_path / "kernel.spv").write_bytes(code)
        options = "-ze-opt-greater-than-4GB-buffer-required -ze-fp32-correctly-rounded-divide-sqrt"
        run("ocloc", "-spirv_input", "-file", "kernel.spv", "-device", "pvc", "-options", options, cwd=tmp_path)


def test_spirv_keeps_names_and_parameters():
    x, y = np.arange(100, dtype=np.float32), np.ones(100, np.float32)
    kernel = nd.Program.from_il(compiled_workloads("spirv")).kernel("saxpy")
    kernel(2.0, x.view(np.uint8), y.view(np.uint8), 100, global_size=100, queue=nd.Queue("cpu"))
    np.testing.assert_array_equal(y, 2 * x + 1)


def test_opencl_c_is_of_version_1_2():
    for code in (compiled_workloads("opencl-c"), *modules(parse_target("opencl-c"), range(2))):
        names = nd.Program.from_source(code.decode(), options="-cl-std=CL1.2").kernel_names
        assert names and all(name.startswith("nd_") for name in names)


def test_the_fences_for_nvidia_s_driver_assemble():
    source = "kernel void k(global atomic_int *x) { atomic_fetch_add(x, 1); }"
    unit = nd.Program.from_source(source, options="-cl-std=CL3.0").unit
    code = unit.compile("k", Target("opencl-c", "gpu", features="membar"), Facts()).code
    code = b"typedef unsigned char uchar; typedef unsigned short ushort;\n" + code
    flags = "-cc1 -triple nvptx64-nvidia-nvcl -x cl -cl-std=CL1.2 -fdeclare-opencl-builtins -S -o - -"
    types = ["-Duint=unsigned", "-Dulong=unsigned long"]
    assert run(str(ZIG), "clang", *flags.split(), *types, input=code).count(b"membar.gl;") == 2


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("out[0] = out[1] * 0.1;", "uses float64"),
        ("int own = 1, *p = out[1] ? &own : (int *)out; out[0] = *p;", "address space is not known"),
        ("constant int *p = out[1] ? table : given; out[0] = p[out[2]];", "the address of a constant"),
    ],
)
def test_what_a_device_lacks_is_refused(body, reason):
    source = f"constant int table[] = {{1, 2}}; kernel void k(global int *out, constant int *given) {{ {body} }}"
    with pytest.raises(nd.UnsupportedError, match=reason):
        nd.Program.from_source(source, options="-cl-std=CL3.0").unit.compile("k", Target("opencl-c", "gpu"), Facts())
