"""What translation reports, without running anything."""

import codecs

import numpy as np
import pytest

from ndrange.errors import CompileError
from ndrange.frontends.clang import translate
from ndrange.frontends.clang.mangling import demangle
from ndrange.ir import Const, ops
from ndrange.ir.verify import verify

STORE_N = "kernel void k(global int *out) { *out = N; }"


def opencl(source, options="", **keywords):
    translation = translate(source, language="opencl", options=options, **keywords)
    verify(translation.module)
    return translation


def instrs(source, op, options=""):
    return [instr for instr in opencl(source, options).module.functions["k"].instrs() if instr.op is op]


def stored(translation):
    values = (instr.args[1] for instr in translation.module.functions["k"].instrs() if instr.op is ops.STORE)
    return [value.signed for value in values if isinstance(value, Const)]


def test_signature_has_names_types_and_requirements():
    source = """
    typedef float real;
    typedef struct { char tag; float3 at; ushort n[2][3]; global int *next; } Body;
    __attribute__((reqd_work_group_size(8, 2, 1), intel_reqd_sub_group_size(16)))
    kernel void k(global const real *x, constant Body *bodies, local uint4 *tile, Body one, short3 v,
                  global void *raw) {}
    """
    signature = opencl(source, "-cl-std=CL2.0").module.functions["k"].signature
    body = np.dtype(
        {
            "names": ["tag", "at", "n", "next"],
            "formats": ["i1", ("f4", 4), ("u2", (2, 3)), "u8"],
            "offsets": [0, 16, 32, 48],
            "itemsize": 64,
        }
    )
    assert [(a.name, a.kind, a.type_name, a.dtype, a.lanes) for a in signature.arguments] == [
        ("x", "pointer", "real*", np.dtype("f4"), 1),
        ("bodies", "pointer", "Body*", body, 1),
        ("tile", "local", "uint4*", np.dtype(("u4", 4)), 4),
        ("one", "value", "Body", body, 1),
        ("v", "value", "short3", np.dtype(("i2", 4)), 3),
        ("raw", "pointer", "void*", None, 1),
    ]
    assert signature.arguments[4].offsets == (0, 2, 4)
    assert (signature.required_local_size, signature.sub_group_size) == ((8, 2, 1), 16)


def test_every_instruction_has_the_users_place_and_variables_their_names():
    source = "kernel void k(global int *out) {\n  int total = out[0];\n  out[1] = total * 3;\n}"
    function = opencl(source, file="sum.cl").module.functions["k"]
    assert {instr.location.file for instr in function.instrs()} == {"sum.cl"}
    assert [instr.location[1:3] for instr in function.instrs() if instr.op is ops.MUL] == [(3, 18)]
    assert [instr.attrs["name"] for instr in function.instrs() if instr.op is ops.ALLOCA] == ["out", "total"]


def test_a_variable_starts_a_new_life_at_its_declaration_but_a_parameter_does_not():
    source = "kernel void k(global int *out, int n) { while (n--) { int fresh; if (n) fresh = 1; out[n] = fresh; } }"
    assert [instr.args[0].attrs["name"] for instr in instrs(source, ops.FORGET)] == ["fresh"]


def test_lanes_keep_the_alignment_of_their_vector():
    loads = instrs("kernel void k(global float4 *v) { v[0] = v[1]; }", ops.LOAD)
    assert [load.attrs["align"] for load in loads if load.type.kind == "float"] == [16, 4, 8, 4]


def test_no_access_promises_more_alignment_than_numpy_gives():
    source = "typedef struct { double8 v; } S; kernel void k(global S *s) { s[0] = s[1]; s[2].v = s[3].v; }"
    assert {instr.attrs["align"] for op in (ops.LOAD, ops.STORE, ops.COPY) for instr in instrs(source, op)} == {8, 16}


def test_assigning_lanes_writes_no_others():
    stores = instrs("kernel void k(global float4 *v) { v->y = 1; v->wx = (float2)(2, 3); }", ops.STORE)
    assert [store.attrs["align"] for store in stores if store.args[0].type.space == "global"] == [4, 16, 4]


def test_the_promises_of_c_are_kept():
    source = (
        "kernel void k(volatile global float *x, int n, uint u) { x[(int)x[0]] = x[1] * x[2] + (n + 1) + (u + 1); }"
    )
    assert [add.attrs for add in instrs(source, ops.ADD)] == [{"nsw": True}, {}]
    assert instrs(source, ops.FPTOSI)[0].attrs == {"fits": True}
    assert instrs(source, ops.FMUL)[0].attrs == {"contract": True}
    assert instrs(source, ops.FMUL, "-cl-fast-relaxed-math")[0].attrs == {"contract": True, "fast": True}
    assert instrs("#pragma OPENCL FP_CONTRACT OFF\n" + source, ops.FMUL)[0].attrs == {}
    assert sum("volatile" in load.attrs for load in instrs(source, ops.LOAD)) == 3


@pytest.mark.parametrize("options", ["-DN=7", "-D N=7", "-D 'N=3 + 4'", '-DN=1 -UN -D"N=(7)" -w -g -cl-mad-enable'])
def test_macros_come_from_options(options):
    assert stored(opencl(STORE_N, options)) == [7]


@pytest.mark.parametrize(("options", "version"), [("", 120), ("-cl-std=CL1.1", 110), ("-cl-std=CL2.0", 200)])
def test_the_standard_is_1_2_unless_chosen(options, version):
    assert stored(opencl(STORE_N, f"-DN=__OPENCL_C_VERSION__ -Werror {options}")) == [version]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-cl-go-faster", "unknown build option '-cl-go-faster'"),
        ("-cl-std=CL9.0", "unknown build option '-cl-std=CL9.0'"),
        ("-o out.ll", "unknown build option '-o'"),
        ("-I", "-I needs a folder"),
        ("-D 'N=1", "no closing quotation"),
        ("-DN=\0", "null character"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(CompileError, match=message):
        opencl(STORE_N, options)


def test_unknown_languages_are_refused():
    with pytest.raises(ValueError, match="unknown language 'fortran'"):
        translate("", language="fortran")


def test_includes_are_found_and_reported_under_odd_paths(tmp_path):
    home, other = tmp_path / 'mes "noyaux" é', tmp_path / "a b#c$d"
    for folder, name, text in ((home, "near.h", "#define N (M + 1)"), (other, "far.h", "#define M 4")):
        folder.mkdir()
        (folder / name).write_text(text)
    file = str(home / "main.cl")
    translation = opencl(f'#include "near.h"\n#include <far.h>\n{STORE_N}', f"-I '{other}'", file=file)
    assert stored(translation) == [5]
    assert {str(home / "near.h"), str(other / "far.h")} < set(translation.dependencies)
    assert translation.module.functions["k"].location[:2] == (file, 3)


def test_files_work_as_editors_save_them():
    source = codecs.BOM_UTF8 + "// café\r\n#define N \\\r\n 2\r\n".encode("latin-1") + STORE_N.encode()
    translation = opencl(source)
    assert (stored(translation), translation.log) == ([2], "")
    assert translation.module.functions["k"].location.line == 4


def test_names_need_not_be_ascii():
    kernels = opencl("kernel void größe(global int *größen) {}").module.kernels()
    assert kernels["größe"].signature.arguments[0].name == "größen"


def test_warnings_are_logged_or_made_errors():
    source = "#warning mind the gap\nkernel void k() {}"
    assert "k.cl:1:2: warning: mind the gap" in opencl(source, file="k.cl").log
    assert opencl(source, "-w").log == ""
    with pytest.raises(CompileError, match="mind the gap"):
        opencl(source, "-Werror")


def test_extensions_are_announced_and_may_be_enabled():
    names = ["cl_khr_fp16", "cl_khr_fp64", "cl_khr_int64_base_atomics", "cl_khr_subgroups", "cl_khr_subgroup_ballot"]
    source = "".join(f"#pragma OPENCL EXTENSION {name} : enable\n" for name in names) + STORE_N
    assert stored(opencl(source, f"-Werror -DN={'+'.join(names)}")) == [len(names)]


def test_errors_have_the_file_and_line(tmp_path):
    with pytest.raises(CompileError, match="undeclared identifier 'N'") as caught:
        opencl("\n\n" + STORE_N, file="a: b.cl")
    assert (caught.value.file, caught.value.line) == ("a: b.cl", 3)
    assert STORE_N in caught.value.log
    (tmp_path / "bad.h").write_text("\nint f( {")
    with pytest.raises(CompileError) as caught:
        opencl('#include "bad.h"', f"-I{tmp_path}")
    assert (caught.value.file, caught.value.line) == (str(tmp_path / "bad.h"), 2)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("kernel void k(read_only image2d_t picture) {}", "an image is not supported"),
        ("kernel void k() { sampler_t s = CLK_FILTER_NEAREST; }", "an image sampler is not supported"),
        ("kernel void k(read_only pipe int p) {}", "a pipe is not supported"),
        ("kernel void k(queue_t queue) {}", "enqueueing from the device is not supported"),
        ('kernel void k() { __asm__("nop"); }', "inline assembly is not supported"),
        ("kernel void k(global long *t) { *t = __builtin_readcyclecounter(); }", "`llvm.readcyclecounter` is not"),
        ("kernel void k(global int *t) { _BitInt(100) x = *t; *t = x; }", "an integer of 100 bits is not supported"),
        ("constant int big[1 << 28] = {1};", "`big`, of more than 16 MiB, is not supported"),
        ("constant sampler_t s = CLK_FILTER_NEAREST; kernel void k() { sampler_t t = s; }", "an image sampler"),
        ('kernel void k(global char *s) { printf("%s", s); }', "`%s` of `printf` must be a constant string"),
        ('kernel void k(int n) { printf("%d %d", n); }', "no argument for `%d`"),
        ('kernel void k(int n) { printf("%f", n); }', "`%f` has another type"),
        ('kernel void k(int n) { printf("%y", n); }', "no conversion that starts with `%y`"),
    ],
)
def test_what_is_not_supported_is_named_at_its_line(code, message):
    with pytest.raises(CompileError, match=message) as caught:
        opencl("\n" + code, "-cl-std=CL2.0", file="k.cl")
    assert (caught.value.file, caught.value.line) == ("k.cl", 2)


@pytest.mark.parametrize(
    ("symbol", "expected"),
    [
        ("_Z12get_work_dimv", ("get_work_dim", ())),
        ("_Z5clampDv3_hS_S_", ("clamp", (("u1", 3),) * 3)),
        ("_Z6remquoDv2_DhS_PU3AS4Dv2_i", ("remquo", (("f2", 2), ("f2", 2), ("i4", 2)))),
        ("_Z6selectDv4_fS_Dv4_j", ("select", (("f4", 4), ("f4", 4), ("u4", 4)))),
        ("_Z1fPU3AS4VU7_Atomicl12memory_orderS2_", ("f", (("i8", 1), ("", 1), ("", 1)))),
        ("_Z1fPi12memory_orderS1_", ("f", (("i4", 1), ("", 1), ("", 1)))),
        ("printf", None),
    ],
)
def test_mangled_names_give_signs_and_lanes(symbol, expected):
    assert demangle(symbol) == expected
