"""Source that is valid, or nearly, and that asks for too much or for something odd."""

import re

import numpy as np
import pytest
from spirv import assembler

import ndrange as nd
from ndrange.compiler.artifacts import Facts
from ndrange.compiler.targets import parse_target
from ndrange.frontends.clang.cuda.spelling import respell
from ndrange.ir import ops


def opencl(declarations, body):
    source = f"{declarations}\nkernel void k(global int *x) {{ {body} }}"
    return nd.Program.from_source(source, options="-cl-std=CL2.0")


def for_cuda(program):
    return program.unit.compile("k", parse_target("cuda:sm_90"), Facts(1, (32, 1, 1)))


REFUSED = {
    "a variable of over 1 TiB": ("", "int a[1L << 58]; a[*x] = 1;"),
    "of over 1 TiB": ("global int a[1L << 50];", "a[*x] = 1;"),
    "not zero after 256 MiB": ("global struct { char a[1L << 33]; int b; } s = {.b = 1};", ""),
    "`_Z3maxiii` with these arguments": ("__attribute__((overloadable)) int max(int, int, int);", "max(1, 2, 3);"),
    "`os.system(i4)` is not supported": ('int f(int) __asm__("os.system(i4)");', "f(1);"),
    "`f` is defined with other types": ('void f(int a) {} void g(float) __asm__("f");', "g(1);"),
    "`nodebug` on the kernel `j`": ("__attribute__((nodebug)) kernel void j(int n) {}", ""),
}


@pytest.mark.parametrize("message", REFUSED)
def test_the_cause_is_named(message):
    with pytest.raises(nd.CompileError, match=re.escape(message)):
        opencl(*REFUSED[message])


@pytest.mark.parametrize(
    ("operands", "message"),
    [
        ('%0;" :: "n"(*x)', "needs a constant integer"),
        ('%0;" :: "m"(*x)', "not one register"),
        ('%0;" : "=m"(*x)', "not one register"),
        ('%0;" :: "q"(*(__int128 *)x)', "not one register"),
        ('%z0;" :: "r"(*x)', "has no operand"),
    ],
)
def test_ptx_that_llvm_would_abort_at(operands, message):
    program = nd.Program.from_source(f'__global__ void k(int *x) {{ asm("pmevent {operands}); }}', "cuda")
    with pytest.raises(nd.CompileError, match=message):
        for_cuda(program)


def test_an_option_names_no_file_of_options(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "more").write_text("cuda_fp16.h")
    with pytest.raises(nd.CompileError, match="@more' file not found"):
        nd.Program.from_source("", "cuda", options="-include @more")


def test_a_long_chain_of_constants_and_a_billion_empty_structs():
    chain = "".join(f"constant void *constant p{n + 1} = &p{n};\n" for n in range(5000))
    empties = "typedef struct { struct {} none[1 << 30]; int n; } S; kernel void j(S s) {}"
    program = opencl(f"constant int p0 = 1; {chain} {empties}", "*x = (long)p5000;")
    assert len(program.unit.variables.pointers) == 5000
    assert program.signatures["j"].arguments[0].offsets == (0,)


def test_tables_of_integers(queue):
    tables = """constant uchar a[2][2] = {{1, 255}, {0, 3}}; constant short b[] = {-1, 0, 300};
        constant struct { char c; ulong d[2]; int e; } s = {4, {~0ul, 5}, 6};"""
    x = np.int32([1, 2, 0, 1, 0])
    body = "x[0] = a[0][x[0]], x[1] = b[x[1]] + b[x[2]], x[2] = s.d[x[2]] >> 40, x[3] = s.d[x[3]], x[4] = s.c + s.e;"
    opencl(tables, body).kernel("k")(x, global_size=1, queue=queue)
    assert x.tolist() == [255, 299, 2**24 - 1, 5, 10]


@pytest.mark.parametrize("piece", [b"<<<", b"/* ", b"asm ", b'R"(', b'\\"', b"\\'"])
def test_what_is_never_closed_is_not_searched_again(piece):
    assert respell(source := b"asm " + piece * 50_000) == source


def test_known_strings_go_into_the_format():
    prints = opencl("", 'printf("%-4s|%3.1s", "a%", "bc");').unit.module.functions["k"].instrs()
    assert [instr.attrs["format"] for instr in prints if instr.op is ops.PRINT] == ["a%%  |  b"]


STRUCTS = """
    struct Table { char tag; int *base; float rows[COUNT]; short last; };
    __device__ float at(Table table, int i) { return table.rows[i]; }
    __global__ void k(char before, Table table, float *out) {
        CHANGE;
        out[threadIdx.x] = at(table, threadIdx.x) + table.rows[COUNT - 1 - threadIdx.x] + table.base[table.tag];
        out[threadIdx.x] += before + table.last;
    }"""


@pytest.mark.parametrize(("count", "changes"), [(80, False), (900, False), (900, True), (8000, False)])
def test_a_large_struct_is_copied_only_to_be_changed(queue, count, changes):
    if 4 * count > queue.device.properties.max_parameter_bytes - 200:
        pytest.skip("the device passes fewer bytes")
    options = f"-DCOUNT={count} -DCHANGE={'table.rows[threadIdx.x]++' * changes}"
    program, out = nd.Program.from_source(STRUCTS, "cuda", options=options), np.zeros(32, np.float32)
    base, rows = nd.full(3, 5, np.int32, queue=queue), np.arange(count) ** 2 % 1000
    for _ in range(3):
        program.kernel("k")(1, (2, base.ptr, rows, 7), out, global_size=32, local_size=32, queue=queue)
        np.testing.assert_array_equal(out, rows[:32] + rows[::-1][:32] + 13 + changes)
    if count > 512:
        assert len(program.code("k").parameters) < count // 2 + 10
        assert bool(for_cuda(program).private_bytes) == changes


def hints(program):
    return [i.attrs["unroll"] for i in program.unit.module.functions["k"].instrs() if "unroll" in i.attrs]


def test_requests_to_unroll_reach_the_ir():
    loops = ["", "#pragma unroll", "#pragma unroll 4", "#pragma nounroll", "__attribute__((opencl_unroll_hint(3)))"]
    body = "".join(f"\n{hint}\nfor (int i = 0; i < *x; i++) x[i]++;" for hint in loops)
    assert hints(opencl("", body + "\n#pragma unroll 2\ndo --*x; while (*x);")) == [0, 4, 1, 3, 2]
    loop = """Branch %head; %head = Label; %y = Load %int %mine; %more = IEqual %bool %y %0
        LoopMerge %done %head {}; BranchConditional %more %head %done; %done = Label"""
    controls = ("0", "1", "2", "0x110 9 4")
    assert [hints(nd.Program.from_il(assembler.kernel(loop.format(each)))) for each in controls] == [[], [0], [1], [4]]
