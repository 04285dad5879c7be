"""What is compiled for AMD's chips, which no test can run. LLVM ends the process over code that it cannot select.

NDRANGE_TEST_SEEDS=START:END compiles more generated kernels, and everything for every chip.
"""

import ctypes
import itertools
import math
import os
import re

import numpy as np
import pytest
from compiler.test_operations import apply_all
from differential.c_generator import generate
from hip import code_objects
from language.harness import three, translate
from math_cases import CASES
from math_runners import apply
from typer.testing import CliRunner

import ndrange as nd
from ndrange.adapters.jit import load_object
from ndrange.backends.llvm import amdgpu
from ndrange.cli import app
from ndrange.compiler import llvm
from ndrange.compiler.artifacts import Facts
from ndrange.compiler.build import compile_together
from ndrange.compiler.targets import AMD_CHIPS, host_target, parse_target
from ndrange.ir import abi, ops
from ndrange.ir.text import parse_module
from ndrange.library import math as library

CHIPS = ("gfx90a", "gfx942", "gfx1100", "gfx1201")
THOROUGH = "NDRANGE_TEST_SEEDS" in os.environ
SEEDS = range(*map(int, os.environ.get("NDRANGE_TEST_SEEDS", "0:4").split(":")))
DTYPES = [np.dtype(code) for code in ("u1", "u2", "u4", "u8", "f2", "f4", "f8")]
GROUP = Facts(1, (128, 1, 1))


def with_chips(cases):
    """The cases take turns among the chips, unless the run is thorough."""
    pairs = itertools.product(cases, CHIPS) if THOROUGH else zip(cases, itertools.cycle(CHIPS))
    return pytest.mark.parametrize(("case", "chip"), list(pairs), ids=str)


def build(chip, *jobs):
    """Compile, and hold each kernel's metadata against what a launch will pass."""
    code, results = compile_together(jobs, parse_target(f"hip:{chip}"))
    assert code_objects.metadata(code)["amdhsa.target"] == f"amdgcn-amd-amdhsa--{chip}"
    described = list(code_objects.kernels(code).values())
    for (module, name, _), compiled, kernel in zip(jobs, results, described, strict=True):
        nbytes = abi.parameter_offsets(param.type for param in module.functions[name].params)[1]
        block, *hidden = kernel[".args"]
        assert (block[".offset"], block[".size"], block[".value_kind"]) == (0, nbytes, "by_value")
        assert not hidden and kernel[".kernarg_segment_size"] == abi.align_up(nbytes, 4)
        assert kernel[".name"].partition("$")[0] == compiled.entry and not kernel[".uses_dynamic_stack"]
        assert tuple(kernel[".reqd_workgroup_size"]) == compiled.threads
        assert kernel[".max_flat_workgroup_size"] == math.prod(compiled.threads)
        assert kernel[".wavefront_size"] == AMD_CHIPS[chip].wave_size
        assert kernel[".group_segment_fixed_size"] <= abi.align_up(compiled.local_bytes, abi.DYNAMIC_LOCAL_ALIGNMENT)
    return results


def python_job(kernel, *arguments):
    translation = translate(kernel.__wrapped__, *arguments)
    return translation.module, translation.name, Facts()


def c_job(source, facts=GROUP, language="opencl", name="k"):
    options = "-cl-std=CL3.0 -w" * (language == "opencl")
    return nd.Program.from_source(source, language=language, options=options).unit.module, name, facts


def ir_job(lines, facts=GROUP):
    start = "kernel @k(%global: ptr.global, %local: ptr.local, %n: i64) {\n%i = global_id dim=0"
    return parse_module("\n".join([start, *lines, "return\n}"])), "k", facts


@with_chips(DTYPES)
def test_every_operation(case, chip):
    kinds = ("float", "f32")[: 1 + (case == "f4")] if case.kind == "f" else ("int", "bits")
    usable = (op for op in ops.OPS.values() if op.evaluate and op.operands[0] in kinds)
    results = {"same": [case], "f32": [case], "i1": [np.dtype(bool)], "int": DTYPES[:4], "float": DTYPES[4:]}
    allowed = {
        ops.TRUNC: lambda other: other.itemsize < case.itemsize,
        **dict.fromkeys((ops.ZEXT, ops.SEXT), lambda other: other.itemsize > case.itemsize),
        ops.FCONVERT: lambda other: other != case,
        **dict.fromkeys((ops.FSCALE, ops.BOUNDED), lambda other: False),
    }
    pairs = [(op, other) for op in usable for other in filter(allowed.get(op, np.dtype), results[op.result])]
    steps, column = tuple((op.name, len(op.operands)) for op, _ in pairs), np.zeros(1, case)
    build(chip, python_job(apply_all, steps, column, column, column, tuple(np.zeros(1, other) for _, other in pairs)))


@with_chips([(code, part) for part in range(4 if THOROUGH else 1) for code in ("f2", "f4", "f8")])
def test_math(case, chip):
    code, part = case
    domains = {each.name: each.domain for each in CASES}
    domains |= dict.fromkeys(("remquo", "nextafter", "native_divide", "native_powr"), (None, None))
    domains |= dict.fromkeys(("jn", "yn"), (range(9), None))
    pairs = dict.fromkeys(("sincos", "sincospi", "modf", "fract"), code)
    pairs |= dict.fromkeys(("frexp", "lgamma_r", "remquo"), "i4")
    jobs = []
    for name in library.__all__[part :: 4 if THOROUGH else 13]:
        function, domain = getattr(library, name), domains.get(name, [None])
        codes = [f"u{code[1]}"] if name == "nan" else ["i4" if isinstance(each, range) else code for each in domain]
        outputs = (code, pairs[name]) if name in pairs else (code,)
        jobs.append(
            python_job(apply, function, *(tuple(np.zeros(1, each) for each in row) for row in (codes, outputs)))
        )
    build(chip, *jobs)


def pointer_into(space):
    """Lines that leave `%p`. LLVM cannot tell where the generic one points."""
    lines = ["%private = alloca size=4096 align=8", "%step = mul %i, i64 8"]
    lines += [f"%any_{each}: ptr.generic = space_cast %{each}" for each in ("global", "local", "private")]
    lines += ["%low = slt %i, %n", "%shared = select %low, %any_global, %any_local"]
    lines += ["%same = eq %i, %n", "%generic = select %same, %any_private, %shared"]
    return [*lines, f"%p = ptr_add %{space}, %step"]


@with_chips(["global", "local", "generic", "private"])
def test_atomics(case, chip):
    jobs, orderings = [], itertools.cycle(itertools.product(ops.ORDERS, ops.SCOPES))
    for type in ("i8", "i16", "i32", "i64", "f16", "f32", "f64"):
        updates = [name for name in ops.UPDATES if name == "exchange" or (name[0] == "f") == (type[0] == "f")]
        steps = [f"atomic_update %p, %v update={name}" for name in updates] + ["atomic_load %p"]
        steps += ["atomic_cas %p, %v, %v0"] * (type[0] == "i")
        lines = [*pointer_into(case), f"%v: {type} = load %global align=8"]
        for number, step in enumerate(steps):
            ordering = "order={} scope={}".format(*next(orderings))
            lines += [f"%v{number}: {type} = {step} {ordering}", f"atomic_store %p, %v{number} {ordering}"]
            lines += [f"store %global, %v{number} align=8 volatile", f"fence {ordering}"]
        jobs.append(ir_job(lines))
    build(chip, *jobs)


@with_chips(["global", "local", "generic", "private"])
def test_pointers_copies_and_shuffles(case, chip):
    lines = [*pointer_into(case), "%lane: i32 = trunc %n", "%byte: i8 = trunc %n", "fill %p, %byte, %n align=1"]
    for other in ("global", "local", "generic", "private"):
        lines += [f"copy %p, %{other}, %n align=1", f"copy %{other}, %p, i64 2048 align=8"]
        lines += [f"store %p, %{other} align=8 volatile"]
    for space in ("global", "local", "private"):
        lines += [f"%in_{space} = in_space %generic space={space}", f"%{space}_byte: i8 = zext %in_{space}"]
        lines += [f"store %p, %{space}_byte align=1 volatile"]
    for number, type in enumerate(("i8", "i16", "i64", "f16", "f32", "f64", f"ptr.{case}")):
        lines += [f"%x{number}: {type} = load %p align=1 volatile", f"%y{number} = shuffle i64 -1, %x{number}, %lane"]
        lines += [f"store %p, %y{number} align=1 volatile"]
    build(chip, ir_job(lines))


@with_chips(SEEDS)
def test_generated_kernels(case, chip):
    made = generate(case)
    build(chip, c_job(made.source, Facts(len(made.local_size), three(made.local_size)), name="generated"))


@pytest.mark.parametrize(
    "body",
    [
        "while (atomic_cmpxchg(out, 0, 1)); out[1]++; atomic_xchg(out, 0);",
        "if (get_local_id(0) < 32) barrier(CLK_LOCAL_MEM_FENCE); out[get_local_id(0)] = 1;",
        "int t = get_local_id(0); if (t & 1) out[t] = sub_group_shuffle(t, 0); else out[0] = sub_group_shuffle(1, t);",
    ],
)
def test_what_a_wave_in_step_would_get_wrong_runs_as_state_machines(body):
    (compiled,) = build("gfx942", c_job(f"kernel void k(volatile global int *out) {{ {body} }}"))
    assert "state machines" in compiled.notes[0].message


def test_barriers_have_fences(monkeypatch):
    texts, emit = [], amdgpu.emit_module
    monkeypatch.setattr(amdgpu, "emit_module", lambda kernels: texts.append(emit(kernels)) or texts[0])
    source = "__global__ void k(int *x) { x[threadIdx.x] = 1; __syncthreads(); x[0] += x[99]; __threadfence(); }"
    (compiled,) = build("gfx1201", c_job(source, language="hip"))
    assembly = llvm.build(texts[0], parse_target("hip:gfx1201"), assembly=True).decode()
    assert not compiled.notes
    assert re.search(
        r"global_store.*s_wait_storecnt.*s_barrier_wait.*global_inv.*global_inv.*SCOPE_DEV", assembly, re.S
    )


@pytest.mark.parametrize(("wave", "size"), [(64, 64), (64, 32), (64, 8), (32, 32), (32, 4)])
def test_a_sub_group_sees_only_its_own_part_of_the_wave(wave, size):
    """The dialect's code runs on the CPU, one lane at a time, with the intrinsics as AMD's manuals define them."""
    lines = ["%out: ptr.global = argument offset=0", "%source: i32 = argument offset=8", "%to = ptr_add %out, i64 8"]
    lines += ["%vote = ne %source, i32 0", "%votes = ballot i64 -1, %vote", "store %out, %votes align=8"]
    lines += ["%moved = shuffle i64 -1, i32 0, %source", "store %to, %moved align=4", "return"]
    kernel = parse_module("\n".join(["kernel @k() {", *lines, "}"])).functions["k"]
    text = amdgpu.emit_module([(kernel, amdgpu.Options("k", (64, 1, 1), 16, True, False, wave, size, False))])
    text = re.sub(r"declare .*| addrspace\(\d\)|byref\(.*?\)|protected amdgpu_kernel", "", text)
    votes = 0x9E3779B97F4A7C15 % 2**wave
    model = f"""
        @lane = global i32 0
        define i32 @mbcnt.lo(i32 %mask, i32 %base) {{
          %lane = load i32, ptr @lane  %count = call i32 @llvm.umin(i32 %lane, i32 32)
          %sum = add i32 %base, %count  ret i32 %sum }}
        define i32 @mbcnt.hi(i32 %mask, i32 %base) {{
          %lane = load i32, ptr @lane  %count = call i32 @llvm.usub.sat(i32 %lane, i32 32)
          %sum = add i32 %base, %count  ret i32 %sum }}
        define i{wave} @ballot.i{wave}(i1 %vote) {{ ret i{wave} u0x{votes:x} }}
        define i32 @ds.bpermute(i32 %address, i32 %value) {{ %lane = lshr i32 %address, 2  ret i32 %lane }}"""
    loaded = load_object(llvm.build(text.replace("@llvm.amdgcn.", "@") + model, host_target()), ["k", "lane"])
    run, out = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(loaded["k"]), np.zeros(2, np.uint64)
    for lane, source in itertools.product(range(wave), (0, 5, 31, 40, -1)):
        ctypes.c_int.from_address(loaded["lane"]).value, first = lane, lane - lane % size
        run((ctypes.c_int64 * 2)(out.ctypes.data, source))
        assert out.tolist() == [(votes >> first) % 2**size, first + source % size]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("__shared__ int a[16385]; a[*x] = 1; *x = a[x[1]];", "65,552 bytes of local memory; gfx1100 allows 65,536"),
        ("int a[40000]; a[*x] = 1; *x = a[x[1]];", "bytes of private memory"),
        ("*x = fibonacci(*x);", "recursive"),
        ("*x = clock();", "reads a clock"),
        ('asm volatile("pmevent 1;");', "only on CUDA"),
    ],
)
def test_refusals(source, message):
    helper = "__device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }"
    with pytest.raises((nd.CompileError, nd.UnsupportedError), match=message):
        build("gfx1100", c_job(f"{helper} __global__ void k(int *x) {{ {source} }}", language="hip"))


def test_the_largest_arrays_fit():
    body = (
        "local int a[16384]; int b[24000]; a[*x] = b[x[1]] = 1; barrier(CLK_LOCAL_MEM_FENCE); *x = a[x[2]] + b[x[3]];"
    )
    for chip in CHIPS if THOROUGH else CHIPS[:1]:
        assert build(chip, c_job(f"kernel void k(global int *x) {{ {body} }}"))[0].local_bytes == 65536


def test_sub_groups_of_64_need_a_wave_of_64():
    job = c_job("kernel void k(global int *x) { *x = sub_group_reduce_add(x[1]); }", Facts(1, (64, 1, 1), 64))
    assert not build("gfx90a", job)[0].notes
    with pytest.raises(nd.UnsupportedError, match="gfx1100 has no sub-groups of 64"):
        build("gfx1100", job)


def test_llvm_knows_every_chip():
    job = ir_job(["store %global, %i align=8"])
    for chip in AMD_CHIPS:
        build(chip, job)


def test_the_command_writes_one_code_object(tmp_path):
    source, output = tmp_path / "two.hip", tmp_path / "two.hsaco"
    source.write_text('extern "C" { __global__ void a(int *x) { *x = 1; } __global__ void b(char c) { printf("b"); } }')
    result = CliRunner().invoke(app, ["compile", str(source), "--target", "hip:gfx942", "-o", str(output)])
    assert result.exit_code == 0, result.output
    assert list(code_objects.kernels(output.read_bytes())) == ["nd_a", "nd_b"]
    with pytest.raises(ValueError, match="hip:gfx90a"):
        parse_target("hip:gfx803")
