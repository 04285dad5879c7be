import gc
import weakref

import numpy as np
import pytest

import ndrange as nd

PUT = "kernel void put(global int *x) { x[get_global_id(0)] = N + get_local_size(0) * 100; }"
MAIN = """
int scaled(int); extern constant int shift;
static int helper(int x) { return x + 1; }
kernel void put(global int *x) { *x = helper(scaled(5)) + shift; printf("main\\n"); }
"""
LIBRARY = """
constant int shift = 1000;
static int helper(int x) { return 10 * x; }
int scaled(int x) { printf("library\\n"); return helper(x); }
"""


def first_result(kernel, queue, count=1):
    x = np.zeros(count, np.int32)
    kernel(x, global_size=count, queue=queue)
    return x[0]


def test_status_log_and_options(device, queue):
    program = nd.Program.from_source("#warning look\n" + PUT, defer=True)
    assert program.build_info(device) == nd.BuildInfo("none", "", "")
    with pytest.raises(nd.CompileError, match="undeclared identifier 'N'"):
        program.compile()
    info = program.build_info(device)
    assert info.status == "error" and "undeclared identifier" in info.log
    old = program.compile("-DN=1 -O2").kernel("put")
    info = program.build_info(device)
    assert (info.status, info.options) == ("compiled", "-DN=1 -O2") and "look" in info.log
    assert program.build("-DN=2", device).build_info(device).status == "built"
    assert [first_result(kernel, queue) for kernel in (old, program.kernel("put"))] == [101, 102]
    with pytest.raises(nd.CompileError, match="unknown build option '-fast'"):
        program.compile("-fast")


def test_a_build_fails_for_one_device(device):
    program = nd.Program.from_source(PUT, options="-DN=1", properties={"put": {"sub_group_size": 3}})
    with pytest.raises(nd.UnsupportedError, match="no sub-groups of 3"):
        program.build(device=device)
    info = program.build_info(device)
    assert info.status == "error" and "no sub-groups of 3" in info.log


def test_properties(queue):
    program = nd.Program.from_source(PUT, options="-DN=1", properties={"put": {"required_local_size": 4}})
    assert program.signatures["put"].required_local_size == (4, 1, 1)
    assert [(each.name, each.type_name) for each in program.kernel("put").signature.arguments] == [("x", "int*")]
    assert first_result(program.kernel("put"), queue, 64) == 401
    with pytest.raises(ValueError, match=r"declares `required_local_size` as \(4, 1, 1\)"):
        nd.Program.from_binary(program.binary(), properties={"put": {"required_local_size": 8}})


@pytest.mark.parametrize(
    ("properties", "error", "message"),
    [
        ({"get": {}}, ValueError, "names 'get', but the kernels are put"),
        ({"put": {"size": 1}}, ValueError, "unknown property 'size'"),
        ({"put": {"sub_group_size": 0}}, ValueError, "must be positive"),
        ({"put": {"required_local_size": 8, "max_local_size": 4}}, ValueError, "more than its `max_local_size`"),
        ({"put": 4}, TypeError, "maps names of kernels"),
    ],
)
def test_wrong_properties(properties, error, message):
    with pytest.raises(error, match=message):
        nd.Program.from_source(PUT, options="-DN=1", properties=properties)


def test_linking_keeps_static_names_apart(queue, capfd):
    main, library = map(nd.Program.from_source, (MAIN, LIBRARY))
    partial = nd.Program.link([main], library=True)
    linked = nd.Program.link([nd.Program.from_binary(library.binary()), partial])
    library.close()
    assert first_result(linked.kernel("put"), queue) == 1051
    assert capfd.readouterr().out == "library\nmain\n"


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ([MAIN], "unresolved symbols `shift`, `scaled`"),
        ([MAIN, LIBRARY, "int scaled(int x) { return x; }"], r"duplicate symbol `scaled`.*program 1.*program 2"),
        ([MAIN, MAIN], "duplicate symbol `put`"),
        ([MAIN, "float scaled(float x) { return x; }"], r"`scaled` is declared as a function \(i32\) -> i32, but"),
        ([MAIN, "constant char shift = 1;"], "`shift` is declared as a constant variable of 4 bytes, but"),
        (
            [
                LIBRARY,
                "#pragma OPENCL EXTENSION __cl_clang_function_pointers : enable\nint f(int (*g)()) { return g(); }",
            ],
            "calls through a function pointer",
        ),
    ],
)
def test_what_cannot_be_linked_is_named(sources, message):
    with pytest.raises(nd.CompileError, match=message):
        nd.Program.link(map(nd.Program.from_source, sources))


def test_an_unlinked_program_neither_builds_nor_runs():
    program = nd.Program.from_source(MAIN)
    for use in (program.build, lambda: program.kernel("put")):
        with pytest.raises(nd.CompileError, match="unresolved symbols"):
            use()
    with pytest.raises(ValueError, match="at least one"):
        nd.Program.link([])
    with pytest.raises(TypeError, match="list of programs"):
        nd.Program.link(program)


def test_a_kernel_keeps_its_program_alive_until_that_is_closed(queue):
    kernel = nd.Program.from_source(PUT, options="-DN=1").kernel("put")
    gc.collect()
    program = weakref.ref(kernel.program)
    assert [first_result(kernel, queue) for _ in range(4)] == [101] * 4
    with program():
        program().compile("-DN=2")
    for use in (nd.Program.binary, nd.Program.build, nd.Program.build_info, lambda each: nd.Program.link([each])):
        with pytest.raises(ValueError, match="the program is closed"):
            use(program())
    with pytest.raises(ValueError, match="the program of `put` is closed"):
        first_result(kernel, queue)
    kernel.close()
    gc.collect()
    assert program() is None


def test_cuda_programs_link_and_are_saved(queue):
    main = "__device__ int twice(int); extern __device__ int shift; __global__ void put(int *x) { *x = twice(shift); }"
    library = "__device__ int shift = 21; __device__ int twice(int x) { return 2 * x; }"
    linked = nd.Program.link(nd.Program.from_source(each, language="cuda") for each in (main, library))
    program = nd.Program.from_binary(linked.binary())
    assert first_result(program.kernel("put"), queue) == 42
    assert program.variable("shift", queue=queue).numpy() == 21
